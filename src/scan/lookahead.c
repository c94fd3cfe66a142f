/*
 * lookahead.c
 *		Prefetches the table rows that a scan's coming matches point to.
 *
 * While the backend is reading blocks, the coming rows go to the advisor; otherwise to the CPU's
 * pipeline. To see past the current leaf, a scout runs the same scan further ahead. What it finds
 * is only advice: the scan reads each leaf again for itself when it gets there, so pins, hints and
 * predicate locks are exactly as without it.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/visibilitymap.h"

#include "scan/lookahead.h"
#include "settings.h"

/* The most rows between two looks. */
#define IDLE_INTERVAL 64

/* The blocks of some coming rows. */
typedef struct Gathering
{
	IndexScanDesc descriptor;
	Buffer map_buffer;
	int count;
	BlockNumber blocks[MAX_DISTANCE];
} Gathering;

void
stride_lookahead_free(Lookahead *lookahead)
{
	if (lookahead->scout != NULL)
	{
		stride_reader_free(lookahead->scout);
		pfree(lookahead->scout);
	}
}

/* Takes rows from a batch, from item "first" on, until the lead is full. Returns how many. */
static int
gather(Lookahead *lookahead, Gathering *gathering, const Batch *batch, int first)
{
	IndexScanDesc descriptor = gathering->descriptor;
	int rows = Min(batch->count - first, lookahead->advisor.distance - lookahead->lead);

	for (int i = first; i < first + rows; i++)
	{
		BlockNumber block = ItemPointerGetBlockNumberNoCheck(&batch->tids[i]);

		if (!descriptor->xs_want_itup ||
			!VM_ALL_VISIBLE(descriptor->heapRelation, block, &gathering->map_buffer))
			gathering->blocks[gathering->count++] = block;
	}
	rows = Max(rows, 0);
	lookahead->lead += rows;
	return rows;
}

/* Sends the scout on from the end of the scan's own leaf. */
static void
send_scout(Lookahead *lookahead, Reader *reader)
{
	if (lookahead->scout == NULL)
		lookahead->scout = stride_reader_create_scout(reader);
	stride_reader_follow(lookahead->scout, reader);
}

static int
advise_coming_rows(Lookahead *lookahead, Reader *reader, ScanDirection direction)
{
	const Batch *batch = &reader->batch;
	int in_batch = batch->count - batch->current - 1;
	int leaves_allowed = lookahead->advisor.distance;
	Gathering gathering;

	gathering.descriptor = reader->descriptor;
	gathering.map_buffer = InvalidBuffer;
	gathering.count = 0;

	/* A lead that reaches past this leaf is the scout's. */
	if (lookahead->lead <= in_batch || lookahead->scout == NULL)
	{
		gather(lookahead, &gathering, batch, batch->current + 1 + lookahead->lead);
		if (lookahead->lead < lookahead->advisor.distance)
			send_scout(lookahead, reader);
	}

	while (lookahead->lead < lookahead->advisor.distance && leaves_allowed-- > 0)
	{
		Batch *ahead = &lookahead->scout->batch;

		if (ahead->current == ahead->count &&
			(!batch_is_on_leaf(ahead) || !stride_reader_advance(lookahead->scout, direction)))
			break;
		ahead->current += gather(lookahead, &gathering, ahead, ahead->current);
	}

	if (BufferIsValid(gathering.map_buffer))
		ReleaseBuffer(gathering.map_buffer);
	return stride_advise(&lookahead->advisor, reader->descriptor->heapRelation, gathering.blocks,
						 gathering.count);
}

/* Other table access methods need not keep a row in the block that its TID names. */
static bool
can_look_ahead(const Reader *reader, ScanDirection direction)
{
	Relation heap = reader->descriptor->heapRelation;

	return stride_enable_prefetch && !reader->leaves_groups &&
		   direction == reader->batch.leaf.direction && !RelationUsesLocalBuffers(heap) &&
		   heap->rd_tableam == GetHeapamTableAmRoutine();
}

int
stride_look_ahead(Lookahead *lookahead, Reader *reader, ScanDirection direction)
{
	Advisor *advisor = &lookahead->advisor;
	Relation heap = reader->descriptor->heapRelation;
	const Batch *batch = &reader->batch;
	int rows = lookahead->interval;
	int interval = IDLE_INTERVAL;
	int advised = 0;

	advisor->rest = Max(advisor->rest - rows, 0);
	lookahead->lead = advisor->distance > 0 ? Max(lookahead->lead - rows, 0) : 0;

	if (!can_look_ahead(reader, direction))
		advisor->distance = 0;
	else if (advisor->distance > 0 || (pgBufferUsage.shared_blks_read != lookahead->reads &&
									   stride_advisor_start(advisor, heap)))
	{
		advised = advise_coming_rows(lookahead, reader, direction);
		if (advisor->distance > 0)
			interval = Max(Min(lookahead->lead, advisor->distance) / 4, 1);
	}
	else if (!reader->descriptor->xs_want_itup)
		interval =
			stride_pipeline_advance(&lookahead->pipeline, heap, rows, batch->tids + batch->current,
									batch->count - batch->current);

	lookahead->reads = pgBufferUsage.shared_blks_read;
	lookahead->countdown = lookahead->interval = Min(interval, IDLE_INTERVAL);
	return advised;
}

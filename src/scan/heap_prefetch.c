/*
 * heap_prefetch.c
 *		Prefetches the table rows that a scan's coming matches point to.
 *
 * While the backend is reading blocks, the coming rows go to the advisor; otherwise to the CPU's
 * pipeline. A scout finds those beyond the current leaf.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/tableam.h"
#include "access/visibilitymap.h"

#include "base/settings.h"
#include "scan/heap_prefetch.h"
#include "scan/scout.h"

/* The most rows between two looks. */
#define IDLE_INTERVAL 64

/* The most rows to look ahead by, however many share a block. */
#define LONGEST_LEAD 16384

/* The blocks of some coming rows. */
typedef struct Gathering
{
	IndexScanDesc descriptor;
	Buffer map_buffer;
	int wanted_lead;
	BlockNumber last_block;
	int nspared; /* all-visible, so an index-only scan will not read them */
	int count;
	BlockNumber blocks[MAX_DISTANCE];
} Gathering;

void
stride_lookahead_free(Lookahead *lookahead)
{
	if (lookahead->scout != NULL)
		stride_scout_free(lookahead->scout);
}

static inline bool
wants_more(const Lookahead *lookahead, const Gathering *gathering)
{
	return lookahead->lead < gathering->wanted_lead &&
		   gathering->count + gathering->nspared < lookahead->advisor.distance;
}

/* Takes rows from a batch, from item "first" on, until the lead is full. Returns how many. */
static int
gather(Lookahead *lookahead, Gathering *gathering, const Batch *batch, int first)
{
	IndexScanDesc descriptor = gathering->descriptor;
	int item;

	for (item = first; item < batch->count && wants_more(lookahead, gathering); item++)
	{
		BlockNumber block = ItemPointerGetBlockNumberNoCheck(&batch->tids[item]);

		lookahead->lead++;
		if (block == gathering->last_block)
			continue;
		gathering->last_block = block;
		if (descriptor->xs_want_itup &&
			VM_ALL_VISIBLE(descriptor->heapRelation, block, &gathering->map_buffer))
			gathering->nspared++;
		else
			gathering->blocks[gathering->count++] = block;
	}
	return item - first;
}

/* Sends the scout on from the end of the scan's own leaf. */
static void
send_scout(Lookahead *lookahead, Reader *reader)
{
	if (lookahead->scout == NULL)
		lookahead->scout = stride_scout_create(reader);
	stride_scout_send(lookahead->scout, reader);
}

/* Never more rows than the scan has returned, so a LIMIT wastes at most as much as it used. */
static int
wanted_lead(const Lookahead *lookahead)
{
	return Min(lookahead->advisor.distance * Max(lookahead->density, 1), lookahead->returned);
}

static int
advise_coming_rows(Lookahead *lookahead, Reader *reader, ScanDirection direction)
{
	const Batch *batch = &reader->batch;
	int in_batch = batch->count - batch->current - 1;
	int leaves_allowed = lookahead->advisor.distance;
	int old_lead = lookahead->lead;
	Gathering gathering;

	gathering.descriptor = reader->descriptor;
	gathering.map_buffer = InvalidBuffer;
	gathering.wanted_lead = wanted_lead(lookahead);
	gathering.last_block = lookahead->advisor.last_block;
	gathering.count = gathering.nspared = 0;

	/* A lead that reaches past this leaf is the scout's. */
	if (lookahead->lead <= in_batch || lookahead->scout == NULL)
	{
		gather(lookahead, &gathering, batch, batch->current + 1 + lookahead->lead);
		if (wants_more(lookahead, &gathering))
			send_scout(lookahead, reader);
	}

	while (wants_more(lookahead, &gathering) && leaves_allowed-- > 0)
	{
		Batch *ahead = stride_scout_batch(lookahead->scout, direction);

		if (ahead == NULL)
			break;
		ahead->current += gather(lookahead, &gathering, ahead, ahead->current);
	}
	if (BufferIsValid(gathering.map_buffer))
		ReleaseBuffer(gathering.map_buffer);

	/* Rows that all lay in one block show only that blocks hold more than so many. */
	if (gathering.count + gathering.nspared > 0)
		lookahead->density = (lookahead->lead - old_lead) / (gathering.count + gathering.nspared);
	else
		lookahead->density = Max(lookahead->density, lookahead->lead - old_lead);
	lookahead->density = Min(lookahead->density, MaxHeapTuplesPerPage);

	return stride_advise(&lookahead->advisor, reader->descriptor->heapRelation, gathering.blocks,
						 gathering.count, gathering.nspared);
}

/* Other table access methods need not keep a row in the block that its TID names. */
static bool
can_look_ahead(const Reader *reader, ScanDirection direction)
{
	Relation heap = reader->descriptor->heapRelation;

	return stride_enable_prefetch && reader->group_columns == 0 &&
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

	advisor->rest = Max(advisor->rest - Max(rows / Max(lookahead->density, 1), 1), 0);
	lookahead->lead = advisor->distance > 0 ? Max(lookahead->lead - rows, 0) : 0;
	lookahead->returned = Min(lookahead->returned + rows, LONGEST_LEAD);

	if (!can_look_ahead(reader, direction))
		advisor->distance = 0;
	else if (advisor->distance > 0 ||
			 (reads_outside_index(reader) != lookahead->reads &&
			  stride_advisor_start(advisor, heap,
								   ItemPointerGetBlockNumberNoCheck(&batch->tids[batch->current]))))
	{
		/* Topping up by a good part of the lead at a time lets neighbours share a call. */
		if (lookahead->lead <= wanted_lead(lookahead) * 3 / 4)
			advised = advise_coming_rows(lookahead, reader, direction);
		if (advisor->distance > 0)
			interval = Max(lookahead->lead / 4, 2);
	}
	else if (!reader->descriptor->xs_want_itup)
		interval =
			stride_pipeline_advance(&lookahead->pipeline, heap, rows, batch->tids + batch->current,
									batch->count - batch->current);

	lookahead->reads = reads_outside_index(reader);
	lookahead->countdown = lookahead->interval = Min(interval, IDLE_INTERVAL);
	return advised;
}

/*
 * heap_prefetch.c
 *		Prefetches the table rows that a scan's coming matches point to.
 *
 * While the backend is reading blocks, the coming rows go to the advisor; otherwise, once
 * first_rows.c is done with them, to the CPU's pipeline. A scout finds those beyond the current
 *leaf.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/visibilitymap.h"

#include "base/settings.h"
#include "prefetch/rows.h"
#include "scan/first_rows.h"
#include "scan/heap_prefetch.h"
#include "scan/scout.h"

/* The most rows between two looks. Chosen so that a look adds under 1% to cached rows. */
#define IDLE_INTERVAL 64

/* The most rows to look ahead by. Derived: the greatest distance, in blocks of 32 rows. */
#define LONGEST_LEAD (32 * MAX_DISTANCE)

/*
 * The lead is topped up in so many parts, with at least so many rows between two looks. Chosen so
 * that neighbours can share a call while most of the lead is still in flight.
 */
#define TOP_UPS_PER_LEAD 4
#define SHORTEST_INTERVAL 2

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
stride_heap_prefetch_free(HeapPrefetch *prefetch)
{
	if (prefetch->scout != NULL)
		stride_scout_free(prefetch->scout);
}

static inline bool
wants_more(const HeapPrefetch *prefetch, const Gathering *gathering)
{
	return prefetch->lead < gathering->wanted_lead &&
		   gathering->count + gathering->nspared < prefetch->advisor.distance;
}

/* Takes rows from a batch, from item "first" on, until the lead is full. Returns how many. */
static int
gather(HeapPrefetch *prefetch, Gathering *gathering, const Batch *batch, int first)
{
	IndexScanDesc descriptor = gathering->descriptor;
	int item;

	for (item = first; item < batch->count && wants_more(prefetch, gathering); item++)
	{
		BlockNumber block = ItemPointerGetBlockNumberNoCheck(&batch->tids[item]);

		prefetch->lead++;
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
send_scout(HeapPrefetch *prefetch, Reader *reader)
{
	if (prefetch->scout == NULL)
		prefetch->scout = stride_scout_create(reader);
	stride_scout_send(prefetch->scout, reader);
}

/* Never more rows than the scan has returned, so a LIMIT wastes at most as much as it used. */
static int
wanted_lead(const HeapPrefetch *prefetch)
{
	return Min(prefetch->advisor.distance * Max(prefetch->density, 1), prefetch->returned);
}

static int
advise_coming_rows(HeapPrefetch *prefetch, Reader *reader, ScanDirection direction)
{
	const Batch *batch = &reader->batch;
	int in_batch = batch->count - batch->current - 1;
	int leaves_allowed = prefetch->advisor.distance;
	int old_lead = prefetch->lead;
	Gathering gathering;

	gathering.descriptor = reader->descriptor;
	gathering.map_buffer = InvalidBuffer;
	gathering.wanted_lead = wanted_lead(prefetch);
	gathering.last_block = prefetch->advisor.last_block;
	gathering.count = gathering.nspared = 0;

	/* A lead that reaches past this leaf is the scout's. */
	if (prefetch->lead <= in_batch || prefetch->scout == NULL)
	{
		gather(prefetch, &gathering, batch, batch->current + 1 + prefetch->lead);
		if (wants_more(prefetch, &gathering) && reader->shared == NULL)
			send_scout(prefetch, reader);
	}

	/* A process of a parallel scan cannot know which leaves will be its own. */
	while (reader->shared == NULL && wants_more(prefetch, &gathering) && leaves_allowed-- > 0)
	{
		Batch *ahead = stride_scout_batch(prefetch->scout, direction);

		if (ahead == NULL)
			break;
		ahead->current += gather(prefetch, &gathering, ahead, ahead->current);
	}
	if (BufferIsValid(gathering.map_buffer))
		ReleaseBuffer(gathering.map_buffer);

	/* Rows that all lay in one block show only that blocks hold more than so many. */
	if (gathering.count + gathering.nspared > 0)
		prefetch->density = (prefetch->lead - old_lead) / (gathering.count + gathering.nspared);
	else
		prefetch->density = Max(prefetch->density, prefetch->lead - old_lead);
	prefetch->density = Min(prefetch->density, MaxHeapTuplesPerPage);

	return stride_advise(&prefetch->advisor, reader->descriptor->heapRelation, gathering.blocks,
						 gathering.count, gathering.nspared);
}

static bool
can_prefetch(const Reader *reader, ScanDirection direction)
{
	return stride_enable_prefetch && reader_fetches_every_match(reader) &&
		   direction == reader->batch.leaf.direction &&
		   stride_rows_can_be_requested(reader->descriptor->heapRelation);
}

int
stride_prefetch_heap(HeapPrefetch *prefetch, Reader *reader, ScanDirection direction)
{
	Advisor *advisor = &prefetch->advisor;
	Relation heap = reader->descriptor->heapRelation;
	const Batch *batch = &reader->batch;
	int rows = prefetch->interval - prefetch->countdown;
	int interval = IDLE_INTERVAL;
	int advised = 0;

	Assert(!reader->is_scout && heap != NULL);
	Assert(batch_is_consistent(batch) && batch->current < batch->count);
	advisor->backoff = Max(advisor->backoff - Max(rows / Max(prefetch->density, 1), 1), 0);
	prefetch->lead = advisor->distance > 0 ? Max(prefetch->lead - rows, 0) : 0;
	prefetch->returned = Min(prefetch->returned + rows, LONGEST_LEAD);

	if (!can_prefetch(reader, direction))
		advisor->distance = 0;
	else if (advisor->distance > 0 ||
			 (reads_outside_index(reader) != prefetch->reads &&
			  stride_advisor_start(advisor, heap,
								   ItemPointerGetBlockNumberNoCheck(&batch->tids[batch->current]))))
	{
		if (prefetch->lead <= wanted_lead(prefetch) * (TOP_UPS_PER_LEAD - 1) / TOP_UPS_PER_LEAD)
			advised = advise_coming_rows(prefetch, reader, direction);
		if (advisor->distance > 0)
			interval = Max(prefetch->lead / TOP_UPS_PER_LEAD, SHORTEST_INTERVAL);
	}
	else if (!reader->descriptor->xs_want_itup && prefetch->returned >= ROWS_BEFORE_PIPELINE)
		interval =
			stride_pipeline_advance(&prefetch->pipeline, heap, rows, batch->tids + batch->current,
									batch->count - batch->current);

	prefetch->reads = reads_outside_index(reader);
	prefetch->countdown = prefetch->interval = Min(interval, IDLE_INTERVAL);
	return advised;
}

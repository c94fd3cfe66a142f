/*
 * leaves.c
 *		Advises the kernel of the leaves that a scan is coming to.
 *
 * The level above the leaves lists them in order, with their key ranges. We run the scan's own
 * logic over its pivots, a page at a time, and queue the downlinks whose range can hold a
 * match. The queue is only advice: the scan follows sibling links, and if the two part ways the
 * queue is started again.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/rel.h"

#include "bounds/target.h"
#include "prefetch/advisor.h"
#include "prefetch/leaves.h"

/* Refilled only below the greatest distance, by at most a page of downlinks. */
#define QUEUE_SIZE (MAX_DISTANCE + MaxIndexTuplesPerPage)

/*
 * Leaves that the scan may visit without their being queued, before we look again where it is.
 * Chosen to equal the advisor's first distance.
 */
#define MOST_STRAYS 8

/* Derived: a full parent has more downlinks than this unless its keys take over 500 bytes. */
#define SMALL_FANOUT 16

/* How the queue is to be refilled. */
typedef enum Refill
{
	REFILL_NEVER,
	REFILL_FROM_SIBLING,
	REFILL_FROM_TARGET
} Refill;

struct LeafPrefetch
{
	Btree *btree;
	Bounds *bounds;
	Advisor advisor;
	ScanDirection direction;

	bool on_course; /* the queue follows on from the scan's position */
	Refill refill;
	BlockNumber sibling;
	Target target;

	int strays;
	int nadvised; /* at the queue's front */
	int nqueued;
	BlockNumber queue[QUEUE_SIZE];
	KeyValue target_values[FLEXIBLE_ARRAY_MEMBER];
};

LeafPrefetch *
stride_leaves_create(Btree *btree, Bounds *bounds)
{
	LeafPrefetch *prefetch =
		MemoryContextAlloc(bounds->scan_context, offsetof(LeafPrefetch, target_values) +
													 btree->layout.ncolumns * sizeof(KeyValue));

	memset(prefetch, 0, offsetof(LeafPrefetch, queue));
	prefetch->btree = btree;
	prefetch->bounds = bounds;
	prefetch->target.key.values = prefetch->target_values;
	return prefetch;
}

void
stride_leaves_free(LeafPrefetch *prefetch)
{
	target_free(&prefetch->target);
	pfree(prefetch);
}

void
stride_leaves_forget(LeafPrefetch *prefetch)
{
	prefetch->on_course = false;
	prefetch->advisor.distance = 0;
}

/* The block may have come from the cache, so it may be anything. */
static Buffer
lock_parent(LeafPrefetch *prefetch, BlockNumber block)
{
	Relation index = prefetch->btree->layout.index;
	Buffer buffer;
	Page page;

	CHECK_FOR_INTERRUPTS();
	if (block == P_NONE || !stride_advisor_has_block(&prefetch->advisor, index, block))
		return InvalidBuffer;

	buffer = ReadBuffer(index, block);
	_bt_lockbuf(index, buffer, BT_READ);
	page = BufferGetPage(buffer);
	if (page_is_live(page, 1) && page_start(page) < page_end(page) &&
		page_end(page) - page_start(page) <= MaxIndexTuplesPerPage)
		return buffer;
	_bt_relbuf(index, buffer);
	return InvalidBuffer;
}

/* The pivot between a child and the next one, or NULL if this page does not have it. */
static IndexTuple
pivot_after(Page page, int offset, ScanDirection direction)
{
	if (ScanDirectionIsBackward(direction))
		return offset > page_start(page) ? page_tuple(page, offset) : NULL;
	if (offset + 1 < page_end(page))
		return page_tuple(page, offset + 1);
	return P_RIGHTMOST(BTPageGetOpaque(page)) ? NULL : page_tuple(page, P_HIKEY);
}

/* Whether the scan needs the child beyond a pivot, a later one, or none. */
static Verdict
judge_pivot(LeafPrefetch *prefetch, IndexTuple pivot)
{
	Bounds *bounds = prefetch->bounds;
	ScanDirection direction = prefetch->direction;
	int natts = Min(BTreeTupleGetNAtts(pivot, bounds->layout->index), bounds->nsought);
	Verdict verdict;

	if (stride_pivot_precedes(bounds->layout, &bounds->ends[far_side(direction)], pivot,
							  opposite_direction(direction)) != ScanDirectionIsForward(direction))
		return VERDICT_END;
	if (bounds->nsought <= bounds->nproven)
		return VERDICT_MATCH;

	verdict = stride_target_examine(&prefetch->target, bounds, pivot, natts, direction);
	if (verdict != VERDICT_MATCH || natts == bounds->nsought)
		return verdict;

	/* A truncated pivot stands just before every tuple with its leading values. */
	if (ScanDirectionIsBackward(direction))
		return stride_target_advance(&prefetch->target, bounds, natts, direction);
	stride_bounds_extend(bounds, &prefetch->target.key, natts, SIDE_LOW);
	return VERDICT_SEEK;
}

static void
enqueue(LeafPrefetch *prefetch, Page page, int offset)
{
	Assert(prefetch->nqueued < QUEUE_SIZE);
	prefetch->queue[prefetch->nqueued++] = BTreeTupleGetDownLink(page_tuple(page, offset));
}

/* Queues the children needed after the one at "offset", and says how to go on. */
static Refill
queue_children(LeafPrefetch *prefetch, Page page, int offset)
{
	const KeyLayout *layout = &prefetch->btree->layout;
	ScanDirection direction = prefetch->direction;

	Assert(!P_ISLEAF(BTPageGetOpaque(page)));
	Assert(offset >= page_start(page) && offset < page_end(page));
	prefetch->sibling = sibling_of(page, direction);
	for (;;)
	{
		IndexTuple pivot = pivot_after(page, offset, direction);
		Verdict verdict = pivot != NULL ? judge_pivot(prefetch, pivot) : VERDICT_MATCH;
		int next = offset + direction;

		if (verdict == VERDICT_END)
			return REFILL_NEVER;
		if (verdict == VERDICT_SEEK)
		{
			int found =
				stride_search_inner(layout, &prefetch->target.key, page, direction, NO_GUESS);

			/* The first child has no low key, so a target in it may as well lie further left. */
			if (ScanDirectionIsForward(direction)
					? key_is_right_of_page(layout, &prefetch->target.key, page, direction)
					: found == page_start(page))
			{
				stride_target_detach(&prefetch->target, prefetch->bounds);
				return REFILL_FROM_TARGET;
			}
			if ((found - next) * direction > 0)
				next = found;
		}

		if (next < page_start(page) || next >= page_end(page))
			return REFILL_FROM_SIBLING;
		enqueue(prefetch, page, next);
		offset = next;
	}
}

static void
refill_queue(LeafPrefetch *prefetch)
{
	bool from_target = prefetch->refill == REFILL_FROM_TARGET;
	Buffer buffer = from_target ? stride_btree_find_parent(prefetch->btree, &prefetch->target.key,
														   prefetch->direction)
								: lock_parent(prefetch, prefetch->sibling);
	Page page;
	int offset;

	prefetch->refill = REFILL_NEVER;
	if (!BufferIsValid(buffer))
		return;

	page = BufferGetPage(buffer);
	if (page_end(page) - page_start(page) <= MaxIndexTuplesPerPage)
	{
		if (from_target)
			offset = stride_search_inner(&prefetch->btree->layout, &prefetch->target.key, page,
										 prefetch->direction, NO_GUESS);
		else
			offset = offset_ahead(page_exit(page, opposite_direction(prefetch->direction)),
								  prefetch->direction);
		enqueue(prefetch, page, offset);
		prefetch->refill = queue_children(prefetch, page, offset);
	}
	_bt_relbuf(prefetch->btree->layout.index, buffer);
}

/* Finds the leaf's downlink, which the scan's steps may have taken some parents along. */
static void
start_queue(LeafPrefetch *prefetch, BlockNumber leaf, LeafPlace *place)
{
	ScanDirection toward = place->slot < 0 ? BackwardScanDirection : ForwardScanDirection;
	BlockNumber block = place->parent;

	prefetch->on_course = true;
	prefetch->refill = REFILL_NEVER;
	prefetch->nqueued = prefetch->nadvised = prefetch->strays = 0;

	for (int tries = abs(place->slot) / SMALL_FANOUT + 2; tries > 0; tries--)
	{
		Buffer buffer = lock_parent(prefetch, block);
		Page page;
		int offset;

		if (!BufferIsValid(buffer))
			break;
		page = BufferGetPage(buffer);
		offset = find_downlink(page, leaf);
		if (offset != 0)
		{
			*place =
				(LeafPlace){block, offset - page_start(page), page_end(page) - page_start(page)};
			prefetch->refill = queue_children(prefetch, page, offset);
			_bt_relbuf(prefetch->btree->layout.index, buffer);
			return;
		}
		block = sibling_of(page, toward);
		_bt_relbuf(prefetch->btree->layout.index, buffer);
	}

	/* Lost until the scan's next descent. */
	place->parent = P_NONE;
}

/* Drops the queue's front up to the leaf that the scan has reached. */
static void
follow_scan(LeafPrefetch *prefetch, BlockNumber leaf)
{
	int reach = Min(prefetch->nqueued, prefetch->nadvised + MOST_STRAYS);

	for (int i = 0; i < reach; i++)
	{
		if (prefetch->queue[i] == leaf)
		{
			prefetch->nqueued -= i + 1;
			prefetch->nadvised = Max(prefetch->nadvised - (i + 1), 0);
			prefetch->strays = 0;
			memmove(prefetch->queue, prefetch->queue + i + 1,
					prefetch->nqueued * sizeof(BlockNumber));
			return;
		}
	}
	prefetch->on_course = ++prefetch->strays < MOST_STRAYS;
}

int
stride_leaves_advance(LeafPrefetch *prefetch, BlockNumber leaf, LeafPlace *place,
					  ScanDirection direction, bool was_read)
{
	Advisor *advisor = &prefetch->advisor;
	Relation index = prefetch->btree->layout.index;
	BlockNumber blocks[MAX_DISTANCE];
	int count;

	if (advisor->distance == 0)
	{
		advisor->backoff -= advisor->backoff > 0;
		if (!was_read || !stride_advisor_start(advisor, index, leaf))
			return 0;
		prefetch->on_course = false;
	}

	if (prefetch->on_course && direction == prefetch->direction)
		follow_scan(prefetch, leaf);
	if (!prefetch->on_course || direction != prefetch->direction)
	{
		prefetch->direction = direction;
		start_queue(prefetch, leaf, place);
	}

	/* Topping up by half the distance at a time lets neighbours share a call. */
	if (prefetch->nadvised > advisor->distance / 2)
		return 0;
	while (prefetch->nqueued < advisor->distance && prefetch->refill != REFILL_NEVER)
		refill_queue(prefetch);

	count = Min(prefetch->nqueued, advisor->distance) - prefetch->nadvised;
	if (count <= 0)
		return 0;
	memcpy(blocks, prefetch->queue + prefetch->nadvised, count * sizeof(BlockNumber));
	prefetch->nadvised += count;
	return stride_advise(advisor, index, blocks, count, 0);
}

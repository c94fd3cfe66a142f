/*
 * leaves.c
 *		Read-ahead of the leaves that a scan is coming to.
 *
 * The level above the leaves lists them in order, with their key ranges. We run the scan's own
 * logic over its separators, a page at a time, and queue the downlinks whose range can hold a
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

/* Leaves that the scan may visit without their being queued, before we look again where it is. */
#define MOST_STRAYS 8

/* Fewer downlinks than a parent ever has unless its keys are huge. */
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
	Tree *tree;
	Bounds *bounds;
	Advisor advisor;
	ScanDirection direction;

	bool planned; /* the queue follows on from the scan's position */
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
stride_leaves_create(Tree *tree, Bounds *bounds)
{
	LeafPrefetch *ahead =
		MemoryContextAlloc(bounds->scan_context, offsetof(LeafPrefetch, target_values) +
													 tree->layout.ncolumns * sizeof(KeyValue));

	memset(ahead, 0, offsetof(LeafPrefetch, queue));
	ahead->tree = tree;
	ahead->bounds = bounds;
	ahead->target.key.values = ahead->target_values;
	return ahead;
}

void
stride_leaves_free(LeafPrefetch *ahead)
{
	target_free(&ahead->target);
	pfree(ahead);
}

void
stride_leaves_forget(LeafPrefetch *ahead)
{
	ahead->planned = false;
	ahead->advisor.distance = 0;
}

/* The block may have come from the cache, so it may be anything. */
static Buffer
lock_parent(LeafPrefetch *ahead, BlockNumber block)
{
	Relation index = ahead->tree->layout.index;
	Buffer buffer;
	Page page;

	CHECK_FOR_INTERRUPTS();
	if (block == P_NONE || !stride_advisor_has_block(&ahead->advisor, index, block))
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

static BlockNumber
sibling_of(Page page, ScanDirection direction)
{
	BTPageOpaque opaque = BTPageGetOpaque(page);

	return ScanDirectionIsForward(direction) ? opaque->btpo_next : opaque->btpo_prev;
}

/* The separator between a child and the next one, or NULL if this page does not have it. */
static IndexTuple
separator_after(Page page, int offset, ScanDirection direction)
{
	if (ScanDirectionIsBackward(direction))
		return offset > page_start(page) ? page_tuple(page, offset) : NULL;
	if (offset + 1 < page_end(page))
		return page_tuple(page, offset + 1);
	return P_RIGHTMOST(BTPageGetOpaque(page)) ? NULL : page_tuple(page, P_HIKEY);
}

/* Whether the scan needs the child beyond a separator, a later one, or none. */
static Verdict
judge_separator(LeafPrefetch *ahead, IndexTuple separator)
{
	Bounds *bounds = ahead->bounds;
	ScanDirection direction = ahead->direction;
	int natts = Min(BTreeTupleGetNAtts(separator, bounds->layout->index), bounds->nsought);
	Verdict verdict;

	if (stride_pivot_precedes(bounds->layout, &bounds->ends[far_side(direction)], separator,
							  opposite_direction(direction)) != ScanDirectionIsForward(direction))
		return VERDICT_END;
	if (bounds->nsought <= bounds->nproven)
		return VERDICT_MATCH;

	verdict = stride_target_examine(&ahead->target, bounds, separator, natts, direction);
	if (verdict != VERDICT_MATCH || natts == bounds->nsought)
		return verdict;

	/* A truncated separator stands just before every tuple with its leading values. */
	if (ScanDirectionIsBackward(direction))
		return stride_target_advance(&ahead->target, bounds, natts, direction);
	stride_bounds_extend(bounds, &ahead->target.key, natts, SIDE_LOW);
	return VERDICT_SEEK;
}

static void
enqueue(LeafPrefetch *ahead, Page page, int offset)
{
	Assert(ahead->nqueued < QUEUE_SIZE);
	ahead->queue[ahead->nqueued++] = BTreeTupleGetDownLink(page_tuple(page, offset));
}

/* Queues the children needed after the one at "offset", and says how to go on. */
static Refill
plan_children(LeafPrefetch *ahead, Page page, int offset)
{
	const KeyLayout *layout = &ahead->tree->layout;
	ScanDirection direction = ahead->direction;

	ahead->sibling = sibling_of(page, direction);
	for (;;)
	{
		IndexTuple separator = separator_after(page, offset, direction);
		Verdict verdict = separator != NULL ? judge_separator(ahead, separator) : VERDICT_MATCH;
		int next = offset + direction;

		if (verdict == VERDICT_END)
			return REFILL_NEVER;
		if (verdict == VERDICT_SEEK)
		{
			int found = stride_search_inner(layout, &ahead->target.key, page, direction, NO_GUESS);

			/* The first child has no low key, so a target in it may as well lie further left. */
			if (ScanDirectionIsForward(direction)
					? key_is_right_of_page(layout, &ahead->target.key, page, direction)
					: found == page_start(page))
			{
				stride_target_detach(&ahead->target, ahead->bounds);
				return REFILL_FROM_TARGET;
			}
			if ((found - next) * direction > 0)
				next = found;
		}

		if (next < page_start(page) || next >= page_end(page))
			return REFILL_FROM_SIBLING;
		enqueue(ahead, page, next);
		offset = next;
	}
}

static void
refill_queue(LeafPrefetch *ahead)
{
	bool from_target = ahead->refill == REFILL_FROM_TARGET;
	Buffer buffer = from_target
						? stride_tree_find_parent(ahead->tree, &ahead->target.key, ahead->direction)
						: lock_parent(ahead, ahead->sibling);
	Page page;
	int offset;

	ahead->refill = REFILL_NEVER;
	if (!BufferIsValid(buffer))
		return;

	page = BufferGetPage(buffer);
	if (page_end(page) - page_start(page) <= MaxIndexTuplesPerPage)
	{
		if (from_target)
			offset = stride_search_inner(&ahead->tree->layout, &ahead->target.key, page,
										 ahead->direction, NO_GUESS);
		else
			offset = offset_ahead(page_exit(page, opposite_direction(ahead->direction)),
								  ahead->direction);
		enqueue(ahead, page, offset);
		ahead->refill = plan_children(ahead, page, offset);
	}
	_bt_relbuf(ahead->tree->layout.index, buffer);
}

/* Finds the leaf's downlink, which the scan's steps may have taken some parents along. */
static void
start_plan(LeafPrefetch *ahead, BlockNumber leaf, LeafPlace *place)
{
	ScanDirection toward = place->slot < 0 ? BackwardScanDirection : ForwardScanDirection;
	BlockNumber block = place->parent;

	ahead->planned = true;
	ahead->refill = REFILL_NEVER;
	ahead->nqueued = ahead->nadvised = ahead->strays = 0;

	for (int tries = abs(place->slot) / SMALL_FANOUT + 2; tries > 0; tries--)
	{
		Buffer buffer = lock_parent(ahead, block);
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
			ahead->refill = plan_children(ahead, page, offset);
			_bt_relbuf(ahead->tree->layout.index, buffer);
			return;
		}
		block = sibling_of(page, toward);
		_bt_relbuf(ahead->tree->layout.index, buffer);
	}

	/* Lost until the scan's next descent. */
	place->parent = P_NONE;
}

/* Drops the queue's front up to the leaf that the scan has reached. */
static void
follow_scan(LeafPrefetch *ahead, BlockNumber leaf)
{
	int reach = Min(ahead->nqueued, ahead->nadvised + MOST_STRAYS);

	for (int i = 0; i < reach; i++)
	{
		if (ahead->queue[i] == leaf)
		{
			ahead->nqueued -= i + 1;
			ahead->nadvised = Max(ahead->nadvised - (i + 1), 0);
			ahead->strays = 0;
			memmove(ahead->queue, ahead->queue + i + 1, ahead->nqueued * sizeof(BlockNumber));
			return;
		}
	}
	ahead->planned = ++ahead->strays < MOST_STRAYS;
}

int
stride_leaves_advance(LeafPrefetch *ahead, BlockNumber leaf, LeafPlace *place,
					  ScanDirection direction, bool was_read)
{
	Advisor *advisor = &ahead->advisor;
	Relation index = ahead->tree->layout.index;
	BlockNumber blocks[MAX_DISTANCE];
	int count;

	if (advisor->distance == 0)
	{
		advisor->rest -= advisor->rest > 0;
		if (!was_read || !stride_advisor_start(advisor, index, leaf))
			return 0;
		ahead->planned = false;
	}

	if (ahead->planned && direction == ahead->direction)
		follow_scan(ahead, leaf);
	if (!ahead->planned || direction != ahead->direction)
	{
		ahead->direction = direction;
		start_plan(ahead, leaf, place);
	}

	/* Topping up by half the distance at a time lets neighbours share a call. */
	if (ahead->nadvised > advisor->distance / 2)
		return 0;
	while (ahead->nqueued < advisor->distance && ahead->refill != REFILL_NEVER)
		refill_queue(ahead);

	count = Min(ahead->nqueued, advisor->distance) - ahead->nadvised;
	if (count <= 0)
		return 0;
	memcpy(blocks, ahead->queue + ahead->nadvised, count * sizeof(BlockNumber));
	ahead->nadvised += count;
	return stride_advise(advisor, index, blocks, count, 0);
}

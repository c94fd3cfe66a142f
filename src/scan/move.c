/*
 * move.c
 *		The ways in which a reader reaches its next leaf: starting, stepping, jumping and resuming.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/predicate.h"

#include "base/pause.h"
#include "btree/step.h"
#include "compat/btree.h"
#include "scan/move.h"
#include "scan/target_prefetch.h"

/* An index without a root has no page to predicate-lock. */
static pg_noinline bool
descend_again_under_lock(Reader *reader, const SearchKey *key, ScanDirection direction,
						 Landing *landing)
{
	if (!IsolationIsSerializable())
		return false;
	stride_pause_point("empty-index");
	PredicateLockRelation(reader->descriptor->indexRelation, reader->descriptor->xs_snapshot);

	/* An insert just before we took the lock met no conflict, so we must meet its tuple. */
	return stride_btree_descend(reader->btree, key, direction, landing);
}

/* At least this many leaves lie between two places; under different parents there may be more. */
static int
leaves_between(LeafPlace from, LeafPlace to, ScanDirection direction)
{
	int distance;

	if (from.parent == to.parent)
		distance = (to.slot - from.slot) * direction;
	else if (ScanDirectionIsForward(direction))
		distance = from.nslots - from.slot + to.slot;
	else
		distance = from.slot + to.nslots - to.slot;
	return Max(distance - 1, 0);
}

static inline bool
start(Reader *reader, ScanDirection direction, Landing *landing)
{
	const SearchKey *key = &reader->bounds->ends[near_side(direction)];

	if (unlikely(reader->tracks_visits))
		stride_forget_visits(&reader->visited);
	if (!reader->is_scout)
		count_index_search(reader->descriptor);
	if (!stride_btree_descend(reader->btree, key, direction, landing) &&
		!descend_again_under_lock(reader, key, direction, landing))
		return false;
	reader->place = landing->place;
	return true;
}

static inline PagePosition
near_edge(Reader *reader, Page page, ScanDirection direction)
{
	if (ScanDirectionIsBackward(direction))
		return (PagePosition){page_end(page), false, false};

	/* This leaf may have inherited a deleted one's key range, and new keys below our low end. */
	return stride_search_leaf(reader->bounds->layout, &reader->bounds->ends[SIDE_LOW], page,
							  page_start(page), page_end(page), page_start(page));
}

static PagePosition
find_target(Reader *reader, Page page, ScanDirection direction)
{
	Skipper *skipper = &reader->skipper;
	int position = target_needs_watching(skipper) ? near_edge(reader, page, direction).offset
												  : page_exit(page, opposite_direction(direction));

	Assert(skipper->target.source == NULL);
	return approach_target(skipper, page, position,
						   search_ahead(reader->bounds->layout, &skipper->target.key, page,
										position, page_exit(page, direction), NO_GUESS));
}

static bool
climb_to_target(Reader *reader, BlockNumber from, ScanDirection direction, Landing *landing)
{
	Skipper *skipper = &reader->skipper;
	Climb climb = {&skipper->watch, &reader->ancestors, &skipper->target.key,
				   skipper->target.nshared, direction};

	landing->buffer = stride_btree_climb(&climb, from, &landing->place);
	if (!BufferIsValid(landing->buffer))
		return false;
	landing->position = find_target(reader, BufferGetPage(landing->buffer), direction);
	return true;
}

/* Returns false if the reader has to step instead. */
static pg_noinline bool
jump(Reader *reader, const BatchLeaf *from, ScanDirection direction, Landing *landing)
{
	BlockNumber block;

	/* The target must not point into the page that it came from, which is no longer locked. */
	Assert(reader->skipper.target.source == NULL);

	/* A descent could land on a leaf that another process has read. A climb only goes on. */
	if (target_needs_watching(&reader->skipper) ||
		(reader->tracks_visits && reader->shared != NULL))
	{
		if (!climb_to_target(reader, from->block, direction, landing))
			return false;
	}
	else
	{
		stride_prefetch_targets(reader, direction);
		if (!stride_btree_descend(reader->btree, &reader->skipper.target.key, direction, landing))
			return false;
	}
	if (!reader->is_scout)
		count_index_search(reader->descriptor);

	block = BufferGetBlockNumber(landing->buffer);
	reader->short_jumps = block == from->links[far_side(direction)] || block == from->block;
	if (unlikely(reader->tracks_visits) && stride_was_visited(&reader->visited, block))
	{
		_bt_relbuf(reader->descriptor->indexRelation, landing->buffer);
		return false;
	}

	if (!reader->is_scout)
		reader->counters->counts[COUNTER_PAGES_SKIPPED] +=
			leaves_between(reader->place, landing->place, direction);
	reader->place = landing->place;
	return true;
}

/* Whether the tuple behind a landing is the one at which the reader was cut short. */
static bool
lands_at_cut(Reader *reader, const Landing *landing, ScanDirection direction)
{
	const KeyLayout *layout = reader->bounds->layout;
	Page page = BufferGetPage(landing->buffer);
	ScanDirection back = opposite_direction(direction);

	return landing->position.offset != page_exit(page, back) &&
		   stride_columns_in_common(
			   layout, layout->ncolumns, reader->cut_tuple,
			   page_tuple(page, offset_ahead(landing->position.offset, back))) == layout->ncolumns;
}

static pg_noinline bool
resume(Reader *reader, ScanDirection direction, Landing *landing)
{
	const KeyLayout *layout = reader->bounds->layout;
	KeyValue values[INDEX_MAX_KEYS];
	SearchKey key =
		search_key_of(layout, reader->cut_tuple, ScanDirectionIsForward(direction), values);

	if (!stride_btree_descend(reader->btree, &key, direction, landing))
		return false;
	count_index_search(reader->descriptor);
	reader->place = landing->place;

	/* Only a merge cuts where the order can change, and it can leave the query to stock's plan. */
	if (layout->nfixed == layout->ncolumns || lands_at_cut(reader, landing, direction))
		return true;
	_bt_relbuf(reader->descriptor->indexRelation, landing->buffer);
	meter_stop(reader->meter, "place in the index lost");
	return false;
}

static pg_noinline bool
step(Reader *reader, Move move, const BatchLeaf *from, ScanDirection direction, Landing *landing)
{
	Page page;

	landing->buffer =
		stride_btree_step(reader->descriptor->indexRelation, from->block,
						  from->links[far_side(direction)], reader->sibling.buffer, direction);
	reader->sibling.buffer = InvalidBuffer;
	if (!BufferIsValid(landing->buffer))
		return false;
	reader->place.slot += direction;

	page = BufferGetPage(landing->buffer);
	if (unlikely(reader->tracks_visits) &&
		stride_was_visited(&reader->visited, BufferGetBlockNumber(landing->buffer)))
		landing->position = (PagePosition){page_exit(page, direction), false, false};
	else if (move == MOVE_STEP_TO_TARGET)
		landing->position = find_target(reader, page, direction);
	else
		landing->position = near_edge(reader, page, direction);
	return true;
}

bool
stride_move(Reader *reader, Move *move, const BatchLeaf *from, ScanDirection direction,
			Landing *landing)
{
	Assert(!batch_is_on_leaf(&reader->batch) && !reader->bounds->empty);
	Assert((*move == MOVE_START) == (from->block == P_NONE));
	if (*move == MOVE_START)
		return start(reader, direction, landing);
	if (*move == MOVE_RESUME)
		return resume(reader, direction, landing);
	if (*move == MOVE_JUMP)
	{
		if (jump(reader, from, direction, landing))
			return true;
		*move = target_needs_watching(&reader->skipper) ? MOVE_STEP_TO_TARGET : MOVE_STEP;
	}
	return step(reader, *move, from, direction, landing);
}

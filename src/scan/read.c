/*
 * read.c
 *		Takes a scan from leaf to leaf, and reads each one's matches into its batch.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/predicate.h"

#include "compat/engine.h"
#include "scan/filter.h"
#include "scan/state.h"
#include "testing/pause.h"

/* Where, from the scan's position, the span between its ends stops on this page. */
static inline int
find_limit(StrideScan *scan, Page page, PagePosition position, Move move, ScanDirection direction)
{
	const SearchKey *end = &scan->bounds.ends[far_side(direction)];
	int exit = page_exit(page, direction);
	int from = position.offset;
	int guess = exit;

	if (from == exit)
		return exit;

	if (move == MOVE_START && scan->bounds.point)
	{
		/* The search for the start has already compared the first tuple. */
		if (!(ScanDirectionIsForward(direction) ? position.tie_after : position.tie_before))
			return from;
		from += direction;
		guess = from;
	}
	else if (move == MOVE_START && end->ncolumns > 0 && !end->values[end->ncolumns - 1].isnull)
		guess = NO_GUESS;
	return search_ahead(&scan->tree.layout, end, page, from, exit, guess).offset;
}

static inline bool
span_continues(StrideScan *scan, Page page, int limit, ScanDirection direction)
{
	if (limit != page_exit(page, direction))
		return false;
	if (ScanDirectionIsBackward(direction))
		return !P_LEFTMOST(BTPageGetOpaque(page));
	return key_is_right_of_page(&scan->tree.layout, &scan->bounds.ends[SIDE_HIGH], page,
								BackwardScanDirection);
}

/*
 * A descent must not come back to tuples that the scan has passed, so the target has to lie
 * outside this page: past its high key, or before its first tuple.
 */
static Move
choose_move_to_target(StrideScan *scan, Page page, ScanDirection direction)
{
	const KeyLayout *layout = &scan->tree.layout;
	Target *target = &scan->skipper.target;

	if (ScanDirectionIsForward(direction)
			? !key_is_right_of_page(layout, &target->key, page, direction)
			: page_start(page) < page_end(page) &&
				  stride_tuple_precedes(layout, &target->key, page_tuple(page, page_start(page))))
		return MOVE_STEP;

	stride_target_detach(target, &scan->bounds);
	return scan->short_jumps ? MOVE_STEP_TO_TARGET : MOVE_JUMP;
}

static inline PageOutcome
select_matches(StrideScan *scan, Page page, int position, int limit, Move move,
			   ScanDirection direction, Selection *selection)
{
	Bounds *bounds = &scan->bounds;
	PageOutcome outcome = OUTCOME_CONTINUE;

	selection->count = 0;
	if (bounds->nsought <= bounds->nproven)
		select_span(selection, position, limit, direction);
	else if (position != limit)
		outcome =
			stride_skip_page(&scan->skipper, bounds, page, position, limit, direction, selection);
	else if (move == MOVE_STEP_TO_TARGET)
	{
		scan->short_jumps = false;
		outcome = OUTCOME_TARGET;
	}

	if (bounds->nsought < bounds->ntested)
		stride_filter_columns(bounds, bounds->nsought, bounds->ntested, page, selection, 0);
	if (bounds->rows != NULL)
		stride_filter_rows(bounds, page, selection);
	return outcome;
}

/* Fills the batch from a locked leaf, and unlocks it. */
static inline void
read_leaf(StrideScan *scan, Buffer buffer, PagePosition position, Move move,
		  ScanDirection direction)
{
	IndexScanDesc descriptor = scan->descriptor;
	Relation index = descriptor->indexRelation;
	Page page = BufferGetPage(buffer);
	BatchLeaf *leaf = &scan->batch.leaf;
	int limit = find_limit(scan, page, position, move, direction);
	BlockNumber block = BufferGetBlockNumber(buffer);
	Selection selection;
	PageOutcome outcome;

	/* Even a leaf without a match covers keys that a later insert could make one. */
	PredicateLockPage(index, block, descriptor->xs_snapshot);

	outcome = select_matches(scan, page, position.offset, limit, move, direction, &selection);
	stride_batch_fill(&scan->batch, &scan->tree.layout, page, &selection,
					  descriptor->ignore_killed_tuples,
					  descriptor->xs_want_itup || scan->group_columns > 0);
	scan->batch.current = 0;

	leaf->block = block;
	leaf->direction = direction;
	leaf->links[SIDE_LOW] = BTPageGetOpaque(page)->btpo_prev;
	leaf->links[SIDE_HIGH] = BTPageGetOpaque(page)->btpo_next;
	leaf->more[near_side(direction)] = move != MOVE_START;
	leaf->more[far_side(direction)] =
		outcome != OUTCOME_END && span_continues(scan, page, limit, direction);

	scan->next_move = MOVE_STEP;
	if (outcome == OUTCOME_TARGET && leaf->more[far_side(direction)])
		scan->next_move = choose_move_to_target(scan, page, direction);

	if (scan->keeps_pins && scan->batch.count > 0)
	{
		leaf->buffer = buffer;
		_bt_unlockbuf(index, buffer);
		return;
	}
	if (scan->batch.count > 0 && descriptor->heapRelation != NULL)
		leaf->lsn = BufferGetLSNAtomic(buffer);
	_bt_relbuf(index, buffer);
}

/* An index without a root has no page to predicate-lock. */
static pg_noinline bool
descend_again_under_lock(StrideScan *scan, const SearchKey *key, ScanDirection direction,
						 Landing *landing)
{
	if (!IsolationIsSerializable())
		return false;
	stride_pause_point("empty-index");
	PredicateLockRelation(scan->descriptor->indexRelation, scan->descriptor->xs_snapshot);

	/* An insert just before we took the lock met no conflict, so we must meet its tuple. */
	return stride_tree_descend(&scan->tree, key, direction, landing);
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

/* While this element's leaf is read, the CPU can fetch the next one's. */
static void
anticipate_next_element(StrideScan *scan, ScanDirection direction)
{
	const SearchKey *target = &scan->skipper.target.key;
	int n = scan->bounds.nproven;
	KeyArray *array = n < target->ncolumns ? scan->bounds.columns[n].array : NULL;
	KeyValue values[INDEX_MAX_KEYS];
	SearchKey key = {target->ncolumns, target->after, values};

	if (array == NULL || array->current + direction < 0 ||
		array->current + direction >= array->count)
		return;
	memcpy(values, target->values, key.ncolumns * sizeof(KeyValue));
	array_element(array, array->current + direction, &values[n]);
	stride_tree_anticipate(&scan->tree, &key, direction);
}

static inline bool
descend(StrideScan *scan, Move move, const BatchLeaf *from, ScanDirection direction,
		Landing *landing)
{
	const SearchKey *key =
		move == MOVE_START ? &scan->bounds.ends[near_side(direction)] : &scan->skipper.target.key;

	if (move == MOVE_JUMP)
		anticipate_next_element(scan, direction);

	count_index_search(scan->descriptor);
	if (!stride_tree_descend(&scan->tree, key, direction, landing) &&
		!descend_again_under_lock(scan, key, direction, landing))
		return false;

	if (move == MOVE_JUMP)
	{
		BlockNumber block = BufferGetBlockNumber(landing->buffer);

		scan->short_jumps = block == from->links[far_side(direction)] || block == from->block;
		scan->counters.counts[COUNTER_PAGES_SKIPPED] +=
			leaves_between(scan->place, landing->place, direction);
	}
	scan->place = landing->place;
	return true;
}

static inline bool
step(StrideScan *scan, Move move, const BatchLeaf *from, ScanDirection direction, Landing *landing)
{
	Page page;

	landing->buffer = stride_tree_step(scan->descriptor->indexRelation, from->block,
									   from->links[far_side(direction)], direction);
	if (!BufferIsValid(landing->buffer))
		return false;
	scan->place.slot += direction;

	page = BufferGetPage(landing->buffer);
	landing->position =
		(PagePosition){page_exit(page, opposite_direction(direction)), false, false};
	if (move == MOVE_STEP_TO_TARGET)
		landing->position = stride_search_leaf(&scan->tree.layout, &scan->skipper.target.key, page,
											   page_start(page), page_end(page), NO_GUESS);
	return true;
}

void
stride_scan_leave_leaf(StrideScan *scan)
{
	if (unlikely(scan->marked_item >= 0))
	{
		if (scan->marked_batch == NULL)
		{
			scan->marked_batch = MemoryContextAlloc(scan->context, sizeof(Batch));
			stride_batch_init(scan->marked_batch, scan->context);
		}
		stride_batch_copy(scan->marked_batch, &scan->batch);
		scan->marked_batch->current = scan->marked_item;
		scan->marked_item = -1;
	}
	batch_release(&scan->batch, scan->descriptor->indexRelation);
}

/* A scan that has run off an end is on no leaf, and starts afresh if asked again, as stock does. */
bool
stride_scan_next_batch(StrideScan *scan, ScanDirection direction)
{
	if (scan->bounds.empty)
		return false;

	do
	{
		BatchLeaf from = scan->batch.leaf;
		Move move = MOVE_START;
		Landing landing;

		if (batch_is_on_leaf(&scan->batch))
		{
			stride_scan_leave_leaf(scan);
			if (!from.more[far_side(direction)])
				return false;
			move = direction == from.direction ? scan->next_move : MOVE_STEP;
			CHECK_FOR_INTERRUPTS();
		}

		if (!(move == MOVE_START || move == MOVE_JUMP
				  ? descend(scan, move, &from, direction, &landing)
				  : step(scan, move, &from, direction, &landing)))
			return false;
		read_leaf(scan, landing.buffer, landing.position, move, direction);
	} while (scan->batch.count == 0);
	return true;
}

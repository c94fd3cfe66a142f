/*
 * read_leaf.c
 *		Copies a locked leaf's matches into the batch, and decides how to reach the next leaf.
 */
#include "postgres.h"

#include "storage/predicate.h"

#include "base/pause.h"
#include "base/settings.h"
#include "bounds/filter.h"
#include "scan/read_leaf.h"

/*
 * Estimated: to select and copy fewer tuples than this takes less than the descent that it risks.
 */
#define LEAST_TUPLES_CUT 32

/* Whether the reader has come to the first rows of a long group, and so will soon leave again. */
static inline bool
wants_few_rows(const Reader *reader, Move move)
{
	if (likely(reader->group_columns == 0))
		return false;
	if (move == MOVE_RESUME)
		return reader->merged_columns > 0;
	return move == MOVE_JUMP && !reader->short_jumps &&
		   (reader->skipper.target.exact || !reader->bounds->skips);
}

/* Where to stop reading a leaf. A cut must lie between two keys, so that a descent can find it. */
static inline int
find_exit(Reader *reader, Page page, int from, Move move, ScanDirection direction)
{
	const KeyLayout *layout = reader->bounds->layout;
	int exit = page_exit(page, direction);
	int cut = from + reader->rows_per_group * direction;

	if (!wants_few_rows(reader, move) || layout->nfixed < layout->ncolumns ||
		(exit - cut) * direction < LEAST_TUPLES_CUT ||
		stride_columns_in_common(layout, layout->ncolumns, page_tuple(page, cut - 1),
								 page_tuple(page, cut)) == layout->ncolumns)
		return exit;
	return cut;
}

/* Where, between the scan's position and "exit", the span between its ends stops. */
static inline int
find_limit(Reader *reader, Page page, int from, int exit, Move move, ScanDirection direction)
{
	const SearchKey *end = &reader->bounds->ends[far_side(direction)];
	int guess = exit;

	Assert(is_span(page, from, exit, direction));
	if (from == exit)
		return exit;

	if (move == MOVE_START && end->ncolumns > 0 && !end->values[end->ncolumns - 1].isnull)
		guess = NO_GUESS;
	return search_ahead(reader->bounds->layout, end, page, from, exit, guess).offset;
}

static inline bool
span_continues(Reader *reader, Page page, int limit, ScanDirection direction)
{
	if (limit != page_exit(page, direction))
		return false;
	if (ScanDirectionIsBackward(direction))
		return !P_LEFTMOST(BTPageGetOpaque(page));
	return key_is_right_of_page(reader->bounds->layout, &reader->bounds->ends[SIDE_HIGH], page,
								BackwardScanDirection);
}

/*
 * A descent must not come back to tuples that the scan has passed, so the target has to lie
 * outside this page: past its high key, or before its first tuple.
 */
static Move
choose_move_to_target(Reader *reader, Page page, ScanDirection direction)
{
	const KeyLayout *layout = reader->bounds->layout;
	Target *target = &reader->skipper.target;

	if (ScanDirectionIsForward(direction)
			? !key_is_right_of_page(layout, &target->key, page, direction)
			: page_start(page) < page_end(page) &&
				  stride_tuple_precedes(layout, &target->key, page_tuple(page, page_start(page))))
		return MOVE_STEP;

	/* Behind another group's high key, this group can only be starting over. */
	if (ScanDirectionIsForward(direction) && target_needs_watching(&reader->skipper) &&
		stride_pass_equal(layout, &target->key, target->nshared, page, P_HIKEY, P_FIRSTKEY) ==
			P_HIKEY)
		return MOVE_STEP;

	stride_target_detach(target, reader->bounds);
	return reader->short_jumps ? MOVE_STEP_TO_TARGET : MOVE_JUMP;
}

/* Selects the matches of plain equalities, and returns whether more may lie beyond the page. */
static inline bool
select_equal(Reader *reader, Page page, PagePosition position, ScanDirection direction,
			 Selection *selection)
{
	const Bounds *bounds = reader->bounds;
	int exit = page_exit(page, direction);
	int next = position.offset;
	KnownPrefix known = {NULL};
	int count = 0;

	Assert(bounds->point && is_span(page, next, exit, direction));

	/* A search infers a tie from the tuple's neighbours only where the key has several columns. */
	if (bounds->nequal == 1 &&
		(ScanDirectionIsForward(direction) ? position.tie_after : position.tie_before))
	{
		selection->offsets[count++] = (OffsetNumber) offset_ahead(next, direction);
		next += direction;
	}

	for (; next != exit; next += direction)
	{
		int offset = offset_ahead(next, direction);

		/* The last tuple is tested even if dead, or the scan would go on through other keys. */
		if (ItemIdIsDead(PageGetItemId(page, offset)) && reader->descriptor->ignore_killed_tuples &&
			next + direction != exit)
			continue;
		if (!tuple_has_prefix(bounds->layout, &bounds->ends[SIDE_LOW], bounds->nequal,
							  page_tuple(page, offset), &known))
			break;
		selection->offsets[count++] = (OffsetNumber) offset;
	}
	selection->count = count;
	return span_continues(reader, page, next, direction);
}

/* The first sample comes before the first skip. */
static inline void
sample_order(Reader *reader, Page page)
{
	if (reader->skipper.watch.ncolumns == 0)
		return;
	stride_sample_order(&reader->skipper.watch, page, reader->has_sampled ? 1 : PAIRS_IN_SAMPLE);
	reader->has_sampled = true;
}

/* In a parallel scan the sibling is probably another process's. */
static inline Page
likely_next_page(const Reader *reader, Buffer buffer, ScanDirection direction)
{
	Page page = BufferGetPage(buffer);
	BlockNumber next = sibling_of(page, direction);
	Buffer likely = likely_buffer_of(next, BufferGetBlockNumber(buffer), buffer);

	if (!stride_enable_prefetch || reader->shared != NULL ||
		!buffer_seems_to_hold(likely, reader->descriptor->indexRelation, next))
		return page;
	return unpinned_page(likely);
}

/* As select_equal, for any other conditions. It also plans the next move. */
static pg_noinline bool
select_matches(Reader *reader, Buffer buffer, int position, Move move, ScanDirection direction,
			   Selection *selection)
{
	Bounds *bounds = reader->bounds;
	Page page = BufferGetPage(buffer);
	int exit = find_exit(reader, page, position, move, direction);
	int limit = find_limit(reader, page, position, exit, move, direction);
	PageOutcome outcome = OUTCOME_CONTINUE;

	sample_order(reader, page);

	selection->count = 0;
	selection->next_page = move == MOVE_STEP ? likely_next_page(reader, buffer, direction) : page;
	if (bounds->nsought <= bounds->nproven)
		select_span(selection, position, limit, direction);
	else if (position != limit)
		outcome =
			stride_skip_page(&reader->skipper, bounds, page, position, limit, direction, selection);
	else if (move == MOVE_STEP_TO_TARGET)
	{
		reader->short_jumps = false;
		outcome = OUTCOME_TARGET;
	}

	stride_filter_unsought(bounds, page, selection, reader->defers_range);

	if (outcome != OUTCOME_END && limit == exit && exit != page_exit(page, direction))
	{
		reader_note_cut(reader,
						page_tuple(page, offset_ahead(exit, opposite_direction(direction))));
		reader->batch.leaf.is_cut = true;
		if (outcome == OUTCOME_TARGET)
		{
			stride_target_detach(&reader->skipper.target, bounds);
			reader->next_move = MOVE_JUMP;
		}
		return true;
	}
	if (outcome == OUTCOME_END || !span_continues(reader, page, limit, direction))
		return false;
	if (outcome == OUTCOME_TARGET)
		reader->next_move = choose_move_to_target(reader, page, direction);
	return true;
}

bool
stride_foresee_move(Reader *reader, Page page, int position, Move *move, ScanDirection direction)
{
	Bounds *bounds = reader->bounds;
	Skipper *skipper = &reader->skipper;
	int exit = page_exit(page, direction);
	bool missed_target = position == exit && *move == MOVE_STEP_TO_TARGET;
	Verdict verdict;

	if (!span_continues(reader, page, find_limit(reader, page, position, exit, *move, direction),
						direction))
		return false;
	*move = MOVE_STEP;
	reader->short_jumps &= !missed_target;

	/* Only a tuple within the scan's ends gives a target. New keys can lie before the near one. */
	if (bounds->nsought <= bounds->nproven || skipper->seek_backoff > 0 ||
		page_start(page) == page_end(page) ||
		stride_tuple_precedes(bounds->layout, &bounds->ends[near_side(direction)],
							  last_tuple(page, direction)) == ScanDirectionIsForward(direction))
		return true;
	sample_order(reader, page);
	if (must_not_seek(skipper, bounds))
		return true;

	verdict = stride_target_examine(&skipper->target, bounds, last_tuple(page, direction),
									bounds->nsought, direction);
	if (verdict == VERDICT_SEEK)
		*move = choose_move_to_target(reader, page, direction);
	return verdict != VERDICT_END;
}

static inline void
describe_leaf(BatchLeaf *leaf, Buffer buffer, Move move, ScanDirection direction)
{
	BTPageOpaque opaque = BTPageGetOpaque(BufferGetPage(buffer));

	leaf->direction = direction;
	leaf->links[SIDE_LOW] = opaque->btpo_prev;
	leaf->links[SIDE_HIGH] = opaque->btpo_next;
	leaf->more[near_side(direction)] = move != MOVE_START;
}

/*
 * The pin still keeps VACUUM from removing these rows and then marking their pages. So the leaf's
 * LSN, which only the hints of rows in doubt will need, is as good now as when they were read.
 */
static inline void
note_visibility(Reader *reader, Buffer pinned, Batch *answer)
{
	IndexScanDesc descriptor = reader->descriptor;
	bool all_visible = true;

	stride_pause_point("before-answer-visibility");
	for (int i = 0; i < answer->count; i++)
	{
		answer->items[i].all_visible = block_is_all_visible(
			&reader->map, descriptor->heapRelation, ItemPointerGetBlockNumber(&answer->tids[i]));
		all_visible &= answer->items[i].all_visible;
	}
	if (likely(all_visible))
		return;
	_bt_lockbuf(descriptor->indexRelation, pinned, BT_READ);
	answer->leaf.lsn = BufferGetLSNAtomic(pinned);
	_bt_unlockbuf(descriptor->indexRelation, pinned);
}

void
stride_read_answer(Reader *reader, const Landing *landing, ScanDirection direction, Batch *answer)
{
	IndexScanDesc descriptor = reader->descriptor;
	Buffer buffer = landing->buffer;
	Page page = BufferGetPage(buffer);
	BlockNumber block = BufferGetBlockNumber(buffer);
	Selection selection;

	Assert(buffer_is_locked(buffer) && RelationNeedsWAL(descriptor->indexRelation));
	PredicateLockPage(descriptor->indexRelation, block, descriptor->xs_snapshot);

	answer->leaf.more[far_side(direction)] =
		select_equal(reader, page, landing->position, direction, &selection);
	stride_batch_fill(answer, reader->bounds->layout, page, &selection,
					  descriptor->ignore_killed_tuples, descriptor->xs_want_itup);
	describe_leaf(&answer->leaf, buffer, MOVE_START, direction);
	answer->leaf.block = block;
	if (answer->count > 0 && !descriptor->xs_want_itup)
		answer->leaf.lsn = BufferGetLSNAtomic(buffer);
	_bt_unlockbuf(descriptor->indexRelation, buffer);

	if (descriptor->xs_want_itup)
		note_visibility(reader, buffer, answer);
	ReleaseBuffer(buffer);
}

void
stride_read_leaf(Reader *reader, Buffer buffer, PagePosition position, Move move,
				 ScanDirection direction)
{
	IndexScanDesc descriptor = reader->descriptor;
	Relation index = descriptor->indexRelation;
	Page page = BufferGetPage(buffer);
	BatchLeaf *leaf = &reader->batch.leaf;
	BlockNumber block = BufferGetBlockNumber(buffer);
	Selection selection;

	Assert(buffer_is_locked(buffer) && is_position(page, position.offset));
	Assert(!batch_is_on_leaf(&reader->batch) && !BufferIsValid(leaf->buffer));
	Assert(!reader->is_scout || !reader->keeps_pins);

	/* Even a leaf without a match covers keys that a later insert could make one. */
	if (!reader->is_scout)
		PredicateLockPage(index, block, descriptor->xs_snapshot);

	if (unlikely(reader->tracks_visits))
		stride_visit(&reader->visited, block, reader->bounds->scan_context);

	reader->next_move = MOVE_STEP;
	leaf->is_cut = false;
	leaf->more[far_side(direction)] =
		reader->bounds->point
			? select_equal(reader, page, position, direction, &selection)
			: select_matches(reader, buffer, position.offset, move, direction, &selection);
	stride_batch_fill(&reader->batch, reader->bounds->layout, page, &selection,
					  descriptor->ignore_killed_tuples,
					  !reader->is_scout && (descriptor->xs_want_itup || reader->group_columns > 0 ||
											reader->defers_range));
	reader->batch.current = 0;

	leaf->block = block;
	describe_leaf(leaf, buffer, move, direction);

	if (reader->batch.count > 0 && descriptor->heapRelation != NULL &&
		(!reader->keeps_pins || reader->merged_columns > 0))
		leaf->lsn = BufferGetLSNAtomic(buffer);
	if (reader->keeps_pins && reader->batch.count > 0)
	{
		leaf->buffer = buffer;
		_bt_unlockbuf(index, buffer);
		return;
	}
	_bt_relbuf(index, buffer);
}

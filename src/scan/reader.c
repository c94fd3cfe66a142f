/*
 * reader.c
 *		Takes a scan from leaf to leaf, and reads each one's matches into a batch.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/instrument.h"
#include "miscadmin.h"
#include "storage/predicate.h"

#include "base/buffer.h"
#include "base/pause.h"
#include "base/settings.h"
#include "bounds/filter.h"
#include "btree/step.h"
#include "compat/btree.h"
#include "prefetch/advisor.h"
#include "scan/reader.h"

/* Where, from the scan's position, the span between its ends stops on this page. */
static inline int
find_limit(Reader *reader, Page page, int from, Move move, ScanDirection direction)
{
	const SearchKey *end = &reader->bounds->ends[far_side(direction)];
	int exit = page_exit(page, direction);
	int guess = exit;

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

/* The same for any other conditions. It also plans the next move. */
static pg_noinline bool
select_matches(Reader *reader, Page page, int position, Move move, ScanDirection direction,
			   Selection *selection)
{
	Bounds *bounds = reader->bounds;
	int limit = find_limit(reader, page, position, move, direction);
	PageOutcome outcome = OUTCOME_CONTINUE;

	if (reader->skipper.watch.ncolumns > 0)
	{
		/* The first sample comes before the first skip. */
		stride_sample_order(&reader->skipper.watch, page,
							reader->has_sampled ? 1 : PAIRS_IN_SAMPLE);
		reader->has_sampled = true;
	}

	selection->count = 0;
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

	if (outcome == OUTCOME_END || !span_continues(reader, page, limit, direction))
		return false;
	if (outcome == OUTCOME_TARGET)
		reader->next_move = choose_move_to_target(reader, page, direction);
	return true;
}

/* Fills the batch from a locked leaf, and unlocks it. */
static inline void
read_leaf(Reader *reader, Buffer buffer, PagePosition position, Move move, ScanDirection direction)
{
	IndexScanDesc descriptor = reader->descriptor;
	Relation index = descriptor->indexRelation;
	Page page = BufferGetPage(buffer);
	BatchLeaf *leaf = &reader->batch.leaf;
	BlockNumber block = BufferGetBlockNumber(buffer);
	Selection selection;

	/* Even a leaf without a match covers keys that a later insert could make one. */
	if (!reader->is_scout)
		PredicateLockPage(index, block, descriptor->xs_snapshot);

	if (unlikely(reader->tracks_visits))
		stride_visit(&reader->visited, block, reader->bounds->scan_context);

	reader->next_move = MOVE_STEP;
	leaf->more[far_side(direction)] =
		reader->bounds->point
			? select_equal(reader, page, position, direction, &selection)
			: select_matches(reader, page, position.offset, move, direction, &selection);
	stride_batch_fill(&reader->batch, reader->bounds->layout, page, &selection,
					  descriptor->ignore_killed_tuples,
					  !reader->is_scout && (descriptor->xs_want_itup || reader->group_columns > 0 ||
											reader->defers_range));
	reader->batch.current = 0;

	leaf->block = block;
	leaf->direction = direction;
	leaf->links[SIDE_LOW] = BTPageGetOpaque(page)->btpo_prev;
	leaf->links[SIDE_HIGH] = BTPageGetOpaque(page)->btpo_next;
	leaf->more[near_side(direction)] = move != MOVE_START;

	if (reader->keeps_pins && reader->batch.count > 0)
	{
		leaf->buffer = buffer;
		_bt_unlockbuf(index, buffer);
		return;
	}
	if (reader->batch.count > 0 && descriptor->heapRelation != NULL)
		leaf->lsn = BufferGetLSNAtomic(buffer);
	_bt_relbuf(index, buffer);
}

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
	return stride_tree_descend(reader->tree, key, direction, landing);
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
anticipate_next_element(Reader *reader, ScanDirection direction)
{
	const SearchKey *target = &reader->skipper.target.key;
	int n = reader->bounds->nproven;
	KeyArray *array = n < target->ncolumns ? reader->bounds->columns[n].array : NULL;
	KeyValue values[INDEX_MAX_KEYS];
	SearchKey key = {target->ncolumns, target->after, values};

	if (array == NULL || array->current + direction < 0 ||
		array->current + direction >= array->count)
		return;
	memcpy(values, target->values, key.ncolumns * sizeof(KeyValue));
	array_element(array, array->current + direction, &values[n]);
	stride_tree_anticipate(reader->tree, &key, direction);
}

static inline bool
start(Reader *reader, ScanDirection direction, Landing *landing)
{
	const SearchKey *key = &reader->bounds->ends[near_side(direction)];

	if (unlikely(reader->tracks_visits))
		stride_forget_visits(&reader->visited);
	if (!reader->is_scout)
		count_index_search(reader->descriptor);
	if (!stride_tree_descend(reader->tree, key, direction, landing) &&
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

	landing->buffer = stride_tree_climb(&climb, from, &landing->place);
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

	if (target_needs_watching(&reader->skipper))
	{
		if (!climb_to_target(reader, from->block, direction, landing))
			return false;
	}
	else
	{
		anticipate_next_element(reader, direction);
		if (!stride_tree_descend(reader->tree, &reader->skipper.target.key, direction, landing))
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

static pg_noinline bool
step(Reader *reader, Move move, const BatchLeaf *from, ScanDirection direction, Landing *landing)
{
	Page page;

	landing->buffer =
		stride_tree_step(reader->descriptor->indexRelation, from->block,
						 from->links[far_side(direction)], reader->coming.buffer, direction);
	reader->coming.buffer = InvalidBuffer;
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

/* While the executor takes this leaf's rows, the CPU can fetch the next leaf. */
static inline void
prefetch_sibling(Reader *reader, Buffer own_buffer, ScanDirection direction)
{
	Relation index = reader->descriptor->indexRelation;
	const Bounds *bounds = reader->bounds;
	BlockNumber sibling = reader->batch.leaf.links[far_side(direction)];
	Buffer buffer;
	Page page;

	if (reader->next_move == MOVE_JUMP || RelationUsesLocalBuffers(index))
		return;

	/* Pages that were read one after another tend to lie in consecutive buffers. */
	buffer = stride_find_buffer_near(
		index, sibling, (Buffer) ((uint32) own_buffer + sibling - reader->batch.leaf.block));
	reader->coming.buffer = buffer;
	if (!BufferIsValid(buffer))
		return;
	page = prefetch_buffer_lines(buffer);

	/* Seeking reads only a few tuples. */
	if (bounds->nsought <= bounds->nproven || reader->skipper.dense_pages > 0)
	{
		int rows = reader->descriptor->heapRelation != NULL ? reader->batch.count : 0;

		reader->coming.page = page;
		reader->coming.fetched = CACHE_LINE;
		reader->coming.bytes_per_row = TYPEALIGN(CACHE_LINE, BLCKSZ / Max(rows, 1));
		if (rows == 0)
			fetch_more_of_leaf(&reader->coming);
	}
}

/* A forward scan of neighbouring blocks is best left to the kernel's own read-ahead. */
static pg_noinline void
read_ahead(Reader *reader, BlockNumber from, Buffer buffer, ScanDirection direction, bool was_read)
{
	const BatchLeaf *leaf = &reader->batch.leaf;

	if (!leaf->more[far_side(direction)] || !stride_enable_prefetch || reader->group_columns > 0)
		return;
	if (!was_read)
		prefetch_sibling(reader, buffer, direction);
	if (reader->next_move != MOVE_JUMP &&
		blocks_ascend(from, leaf->block, leaf->links[far_side(direction)]))
		was_read = false;

	if (reader->read_ahead == NULL && was_read)
		reader->read_ahead = stride_leaves_create(reader->tree, reader->bounds);
	if (reader->read_ahead != NULL)
		reader->counters->counts[COUNTER_PAGES_PREFETCHED] += stride_leaves_advance(
			reader->read_ahead, leaf->block, &reader->place, direction, was_read);
}

/* A scan that has run off an end is on no leaf, and starts afresh if asked again, as stock does. */
bool
stride_reader_advance(Reader *reader, ScanDirection direction)
{
	BatchLeaf from = reader->batch.leaf;
	Move move = MOVE_START;
	Landing landing;
	int64 reads;

	if (batch_is_on_leaf(&reader->batch))
	{
		batch_release(&reader->batch, reader->descriptor->indexRelation);
		if (!from.more[far_side(direction)])
			return false;
		move = direction == from.direction ? reader->next_move : MOVE_STEP;
		if (direction != from.direction)
			stride_forget_visits(&reader->visited);
		CHECK_FOR_INTERRUPTS();
	}
	else if (reader->bounds->empty)
	{
		count_futile_search(reader->descriptor);
		return false;
	}

	reads = pgBufferUsage.shared_blks_read;
	if (move == MOVE_JUMP && !jump(reader, &from, direction, &landing))
		move = target_needs_watching(&reader->skipper) ? MOVE_STEP_TO_TARGET : MOVE_STEP;
	if (move == MOVE_START ? !start(reader, direction, &landing)
						   : move != MOVE_JUMP && !step(reader, move, &from, direction, &landing))
		return false;
	read_leaf(reader, landing.buffer, landing.position, move, direction);

	/* Only a scan that has gone on to a second leaf is likely to want more. */
	if (move != MOVE_START)
		read_ahead(reader, from.block, landing.buffer, direction,
				   pgBufferUsage.shared_blks_read != reads);
	reader->index_reads += pgBufferUsage.shared_blks_read - reads;
	return true;
}

void
stride_reader_forget_course(Reader *reader)
{
	/* The next leaf's first tuple will give the target again. */
	reader->next_move = MOVE_STEP;
	if (reader->tracks_visits)
		stride_forget_visits(&reader->visited);
	if (reader->read_ahead != NULL)
		stride_leaves_forget(reader->read_ahead);
}

void
stride_reader_restart(Reader *reader, int group_columns)
{
	const Bounds *bounds = reader->bounds;
	bool seeks = !bounds->empty && bounds->nsought > bounds->nproven;
	int ncolumns = seeks ? bounds->nsought : 0;

	if (seeks)
		stride_skipper_reset(&reader->skipper, bounds);
	reader->group_columns = bounds->disorder == FALLBACK_NONE ? group_columns : 0;
	reader->defers_range = bounds->costly_range && reader->descriptor->heapRelation != NULL;

	ncolumns = Max(ncolumns, reader->group_columns);
	reader->tracks_visits = ncolumns > bounds->layout->nfixed && !reader->is_scout;
	reader->skipper.watch.layout = bounds->layout;
	reader->skipper.watch.ncolumns =
		reader->tracks_visits && (bounds->skips || reader->group_columns > 0) ? ncolumns : 0;
	reader->short_jumps = false;
	stride_reader_forget_course(reader);
}

Reader *
stride_reader_create_scout(const Reader *reader)
{
	MemoryContext context = reader->bounds->scan_context;
	Reader *scout = MemoryContextAllocZero(
		context, MAXALIGN(sizeof(Reader)) + reader->bounds->layout->ncolumns * sizeof(KeyValue));

	scout->descriptor = reader->descriptor;
	scout->tree = reader->tree;
	scout->bounds = reader->bounds;
	scout->counters = reader->counters;
	scout->is_scout = true;
	scout->skipper.target.key.values = (KeyValue *) ((char *) scout + MAXALIGN(sizeof(Reader)));
	stride_batch_init(&scout->batch, context);
	return scout;
}

void
stride_reader_follow(Reader *scout, const Reader *reader)
{
	stride_reader_restart(scout, 0);
	scout->place = reader->place;
	scout->batch.leaf = reader->batch.leaf;
	scout->batch.leaf.buffer = InvalidBuffer;
	scout->batch.count = scout->batch.current = 0;
}

void
stride_reader_free(Reader *reader)
{
	batch_release(&reader->batch, reader->descriptor->indexRelation);
	stride_batch_free(&reader->batch);
	target_free(&reader->skipper.target);
	stride_forget_visits(&reader->visited);
	if (reader->read_ahead != NULL)
		stride_leaves_free(reader->read_ahead);
}

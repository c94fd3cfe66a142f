/*
 * callbacks.c
 *		The index access method's scan callbacks, each choosing between our engine and stock's.
 *
 * Any of them may be handed a scan that stock code began, which has no state of ours.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "am/callbacks.h"
#include "am/eligibility.h"
#include "am/parallel.h"
#include "am/state.h"
#include "base/cpu.h"
#include "base/features.h"
#include "base/settings.h"
#include "bounds/filter.h"
#include "bounds/preprocess.h"
#include "compat/btree.h"
#include "scan/row_page.h"

/* One allocation holds the scan and everything whose size depends on the index or the keys. */
typedef struct ScanMemory
{
	Size columns;
	Size target_values;
	Size bounds;
	Size total;
} ScanMemory;

static inline ScanMemory
scan_memory(IndexScanDesc descriptor)
{
	int ncolumns = IndexRelationGetNumberOfKeyAttributes(descriptor->indexRelation);
	ScanMemory memory = {.columns = MAXALIGN(sizeof(StrideScan))};

	memory.target_values = memory.columns + MAXALIGN(ncolumns * sizeof(KeyColumn));
	memory.bounds = memory.target_values + MAXALIGN(ncolumns * sizeof(KeyValue));
	/* A course may add one key. */
	memory.total = memory.bounds + stride_bounds_size(ncolumns, descriptor->numberOfKeys + 1);
	return memory;
}

/* The fields that one execution of a statement fills in have been zeroed. */
static inline void
init_reader(StrideScan *scan)
{
	scan->marked_item = -1;
	scan->reader.descriptor = scan->descriptor;
	stride_batch_init(&scan->reader.batch, scan->context);
}

static inline void
connect_reader(StrideScan *scan)
{
	IndexScanDesc descriptor = scan->descriptor;

	scan->reader.btree = &scan->btree;
	scan->reader.bounds = &scan->bounds;
	scan->reader.counters = &scan->counters;
	scan->reader.skipper.target.key.values =
		(KeyValue *) ((char *) scan + scan_memory(descriptor).target_values);

	/*
	 * A pin stops VACUUM from marking all-visible the heap pages of rows that an index-only scan
	 * has yet to return, or another to count. Without WAL it is also the only proof that hints are
	 * still safe.
	 */
	scan->reader.keeps_pins =
		descriptor->heapRelation != NULL && (descriptor->xs_want_itup || scan->reader.counts_rows ||
											 !RelationNeedsWAL(descriptor->indexRelation));
}

void
stride_scan_adopt(IndexScanDesc descriptor)
{
	ScanMemory memory = scan_memory(descriptor);
	MemoryContext context = GetMemoryChunkContext(descriptor);
	StrideScan *scan = MemoryContextAlloc(context, memory.total);

	Assert(scan_of(descriptor) == NULL);
	memset(scan, 0, offsetof(StrideScan, reader.batch));
	memset((char *) scan + memory.bounds, 0, memory.total - memory.bounds);
	scan->descriptor = descriptor;
	scan->context = context;
	init_reader(scan);
	descriptor->xs_hitupdesc = (TupleDesc) scan;
}

/* Stock's state is large, so a scan gets it only if it has to fall back. */
static SHORT_SCAN_PATH IndexScanDesc
begin_scan(Relation index, int nkeys, int norderbys)
{
	IndexScanDesc descriptor;

	if (!stride_enabled)
		return btbeginscan(index, nkeys, norderbys);

	descriptor = RelationGetIndexScan(index, nkeys, norderbys);
	descriptor->xs_itupdesc = RelationGetDescr(index);
	stride_scan_adopt(descriptor);
	return descriptor;
}

static pg_noinline void
start_stock_engine(StrideScan *scan)
{
	IndexScanDesc descriptor = scan->descriptor;
	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	Assert(!batch_is_on_leaf(&scan->reader.batch));
	if (descriptor->opaque == NULL)
	{
		IndexScanDesc donor = btbeginscan(descriptor->indexRelation, descriptor->numberOfKeys, 0);

		descriptor->opaque = donor->opaque;
		IndexScanEnd(donor);
	}
	btrescan(descriptor, NULL, 0, NULL, 0);
	MemoryContextSwitchTo(caller);
	scan->engine = ENGINE_STOCK;
}

pg_noinline SHORT_SCAN_PATH Fallback
stride_scan_open(StrideScan *scan)
{
	IndexScanDesc descriptor = scan->descriptor;
	Relation index = descriptor->indexRelation;
	ScanMemory memory = scan_memory(descriptor);
	Fallback fallback;

	fallback = stride_index_fallback(index);
	if (fallback != FALLBACK_NONE)
		return fallback;

	stride_btree_open(&scan->btree, index, (KeyColumn *) ((char *) scan + memory.columns));
	stride_bounds_init(&scan->bounds, &scan->btree.layout, (char *) scan + memory.bounds);
	scan->bounds.scan_context = scan->context;
	connect_reader(scan);
	scan->opened = true;
	return FALLBACK_NONE;
}

static pg_noinline Fallback
set_bounds_of_course(StrideScan *scan)
{
	const ScanCourse *course = scan->course;
	int nkeys = scan->descriptor->numberOfKeys;
	ScanKey keys = scan->descriptor->keyData;
	Fallback fallback;

	scan->reader.rows_per_group = course->rows_per_group;
	if (course->values == NULL)
		return stride_bounds_set(&scan->bounds, keys, nkeys, course->group_columns);

	keys = palloc((nkeys + 1) * sizeof(ScanKeyData));
	for (int i = 0; i <= nkeys; i++)
		keys[i] = i < nkeys ? scan->descriptor->keyData[i] : *course->values;
	fallback = stride_bounds_set(&scan->bounds, keys, nkeys + 1, course->group_columns);
	pfree(keys);
	return fallback;
}

static inline Fallback
set_bounds(StrideScan *scan)
{
	IndexScanDesc descriptor = scan->descriptor;
	Fallback fallback = FALLBACK_NONE;

	if (descriptor->xs_snapshot->snapshot_type != SNAPSHOT_MVCC)
		return FALLBACK_SNAPSHOT;
	if (unlikely(!scan->opened))
		fallback = stride_scan_open(scan);
	if (fallback != FALLBACK_NONE)
		return fallback;
	if (unlikely(scan->course != NULL))
		return set_bounds_of_course(scan);
	return stride_bounds_set(&scan->bounds, descriptor->keyData, descriptor->numberOfKeys, 0);
}

/* The reader is ready. */
static inline bool
start_our_engine(StrideScan *scan)
{
	Assert(scan->engine == ENGINE_UNDECIDED && scan->marked_item < 0);
	heap_prefetch_restart(&scan->heap_prefetch, &scan->reader);
	first_rows_restart(&scan->first_rows, reader_fetches_every_match(&scan->reader));
	scan->engine = ENGINE_STRIDE;
	scan->counters.counts[COUNTER_SCANS]++;
	note_feature(FEATURE_INDEX_SCAN);
	if (unlikely(scan->bounds.skips))
		note_feature(FEATURE_SKIP_SCAN);
	scan->descriptor->xs_recheck = false;
	return true;
}

static pg_noinline __attribute__((flatten)) bool
start_from_answer(StrideScan *scan)
{
	stride_reader_take_answer(&scan->reader, scan->answer);
	scan->answer = NULL;
	return start_our_engine(scan);
}

static inline bool
runs_on_our_engine(StrideScan *scan)
{
	bool is_parallel;

	if (scan == NULL || scan->engine != ENGINE_UNDECIDED)
		return scan != NULL && scan->engine == ENGINE_STRIDE;
	if (scan->answer != NULL)
		return start_from_answer(scan);

	/*
	 * The planner's look at a column's extreme values is no scan of the user's. A parallel scan
	 * must follow the other processes, whatever has become of the setting.
	 */
	is_parallel = scan->descriptor->parallel_scan != NULL;
	if ((stride_enabled || is_parallel) &&
		scan->descriptor->xs_snapshot->snapshot_type != SNAPSHOT_NON_VACUUMABLE)
	{
		Fallback fallback = set_bounds(scan);

		if (unlikely(is_parallel))
			fallback = stride_agree_on_engine(scan, fallback);
		if (likely(fallback == FALLBACK_NONE))
		{
			stride_reader_restart(&scan->reader,
								  scan->course != NULL ? scan->course->group_columns : 0);
			return start_our_engine(scan);
		}
		scan->counters.counts[COUNTER_FALLBACK_SCANS]++;
		scan->counters.last_fallback = fallback;
	}
	start_stock_engine(scan);
	return false;
}

static inline void
forget_mark(StrideScan *scan)
{
	scan->marked_item = -1;
	if (unlikely(scan->marked_batch != NULL))
		batch_release(scan->marked_batch);
}

static inline void
forget_merge(StrideScan *scan)
{
	if (unlikely(scan->merge != NULL))
		stride_merge_end(scan->merge);
	scan->merge = NULL;
}

static SHORT_SCAN_PATH void
rescan(IndexScanDesc descriptor, ScanKey keys, int nkeys, ScanKey orderbys, int norderbys)
{
	StrideScan *scan = scan_of(descriptor);

	/* This also makes stock write its hints and drop its pins. */
	if (scan == NULL || scan->engine == ENGINE_STOCK)
		btrescan(descriptor, keys, nkeys, orderbys, norderbys);
	else
	{
		forget_mark(scan);
		forget_merge(scan);
		reader_leave_leaf(&scan->reader);
		for (int i = 0; keys != NULL && i < descriptor->numberOfKeys; i++)
			descriptor->keyData[i] = keys[i];
	}
	if (scan != NULL)
		scan->engine = ENGINE_UNDECIDED;
}

static pg_noinline void
save_marked_batch(StrideScan *scan)
{
	Assert(scan->marked_item >= 0 && scan->marked_item < scan->reader.batch.count);
	if (scan->marked_batch == NULL)
	{
		scan->marked_batch = MemoryContextAlloc(scan->context, sizeof(Batch));
		stride_batch_init(scan->marked_batch, scan->context);
	}
	stride_batch_copy(scan->marked_batch, &scan->reader.batch);
	scan->marked_batch->current = scan->marked_item;
	scan->marked_item = -1;
}

/* Moves to the first match of the next leaf that has one. */
static inline bool
next_batch(StrideScan *scan, ScanDirection direction)
{
	if (unlikely(scan->marked_item >= 0))
		save_marked_batch(scan);
	while (stride_reader_advance(&scan->reader, direction))
	{
		if (scan->reader.batch.count > 0)
			return true;
	}
	return false;
}

static pg_noinline bool
prefetch_heap(StrideScan *scan, ScanDirection direction)
{
	scan->counters.counts[COUNTER_HEAP_PAGES_PREFETCHED] +=
		stride_prefetch_heap(&scan->heap_prefetch, &scan->reader, direction);
	return true;
}

static inline bool
return_item(IndexScanDesc descriptor, StrideScan *scan, int item, ScanDirection direction)
{
	Batch *batch = &scan->reader.batch;

	Assert(scan->engine == ENGINE_STRIDE && batch_is_consistent(batch));
	Assert(item >= 0 && item < batch->count);
	batch->current = item;
	if (scan->reader.sibling.page != NULL)
		prefetch_sibling_for_rows(&scan->reader.sibling, 1);
	descriptor->xs_heaptid = batch->tids[item];
	if (descriptor->xs_want_itup)
		descriptor->xs_itup = batch_tuple(batch, item);
	else if (unlikely(scan->reader.rows_are_requested))
		stride_pin_page_of_row(descriptor);
	else if (scan->first_rows.left > 0)
		stride_meet_first_row(&scan->first_rows, &scan->reader, direction);
	return likely(--scan->heap_prefetch.countdown > 0) || prefetch_heap(scan, direction);
}

static inline int
next_item(const Batch *batch, ScanDirection direction)
{
	return batch->current + (direction == batch->leaf.direction ? 1 : -1);
}

/* Returns the first item from this one on, which may lie outside the batch, that is a match. */
static pg_noinline SHORT_SCAN_PATH bool
return_next_match(IndexScanDesc descriptor, int item, ScanDirection direction)
{
	StrideScan *scan = scan_of(descriptor);
	Batch *batch = &scan->reader.batch;

	if (!runs_on_our_engine(scan))
		return btgettuple(descriptor, direction);

	for (;; item = next_item(batch, direction))
	{
		if ((unsigned) item >= (unsigned) batch->count)
		{
			if (!next_batch(scan, direction))
				return false;
			item = 0;
		}
		if (likely(!scan->reader.defers_range) ||
			stride_is_in_costly_range(&scan->bounds, batch_tuple(batch, item), &batch->in_range))
			return return_item(descriptor, scan, item, direction);
		batch->current = item;
	}
}

static pg_attribute_always_inline bool
return_next_entry(IndexScanDesc descriptor, StrideScan *scan, ScanDirection direction)
{
	Batch *batch = &scan->reader.batch;
	int next;

	if (batch->count == 0)
		return return_next_match(descriptor, 0, direction);

	if (unlikely(descriptor->kill_prior_tuple))
		batch->items[batch->current].dead = batch->has_dead = true;
	next = next_item(batch, direction);
	if (likely((unsigned) next < (unsigned) batch->count && !scan->reader.defers_range))
		return return_item(descriptor, scan, next, direction);
	return return_next_match(descriptor, next, direction);
}

/*
 * An index-only scan will ask the visibility map about this entry, though no pin has kept VACUUM
 * from removing its row and then marking the page. So a row that was in doubt is looked at first.
 */
static bool
may_return(IndexScanDesc descriptor, MergedEntry entry, bool *is_dead)
{
	bool all_dead = false;

	if (!descriptor->xs_want_itup || entry.all_visible ||
		table_index_fetch_tuple_check(descriptor->heapRelation, &entry.tid, descriptor->xs_snapshot,
									  &all_dead))
		return true;
	*is_dead = all_dead && !descriptor->xactStartedInRecovery;
	return false;
}

static bool
return_merged_entry(IndexScanDesc descriptor, StrideScan *scan, ScanDirection direction)
{
	const ScanCourse *course = scan->course;
	bool is_dead = descriptor->kill_prior_tuple;
	MergedEntry entry;

	if (!runs_on_our_engine(scan))
	{
		meter_stop(course->meter, "scan left to stock code");
		return false;
	}
	if (scan->merge == NULL)
		scan->merge =
			stride_merge_begin(&scan->reader, course->merge_keys, course->nmerge_keys, direction);
	do
	{
		CHECK_FOR_INTERRUPTS();
		if (!stride_merge_next(scan->merge, is_dead, &entry))
			return false;
	} while (!may_return(descriptor, entry, &is_dead));

	descriptor->xs_heaptid = entry.tid;
	if (descriptor->xs_want_itup)
		descriptor->xs_itup = entry.tuple;
	scan->merged_all_visible = entry.all_visible;
	return true;
}

static pg_noinline bool
return_entry_on_meter(IndexScanDesc descriptor, StrideScan *scan, ScanDirection direction)
{
	Meter *meter = scan->reader.meter;

	if (!meter_charge(meter, meter->entry_cost))
		return false;
	if (scan->reader.merged_columns > 0)
		return return_merged_entry(descriptor, scan, direction);
	return scan->engine == ENGINE_STOCK ? btgettuple(descriptor, direction)
										: return_next_entry(descriptor, scan, direction);
}

static SHORT_SCAN_PATH bool
get_tuple(IndexScanDesc descriptor, ScanDirection direction)
{
	StrideScan *scan = scan_of(descriptor);

	if (unlikely(scan != NULL && scan->reader.meter != NULL))
		return return_entry_on_meter(descriptor, scan, direction);
	if (unlikely(scan == NULL || scan->engine == ENGINE_STOCK))
		return btgettuple(descriptor, direction);
	return return_next_entry(descriptor, scan, direction);
}

static int64
get_bitmap(IndexScanDesc descriptor, TIDBitmap *bitmap)
{
	StrideScan *scan = scan_of(descriptor);
	BitmapRows rows;

	Assert(descriptor->heapRelation == NULL);
	if (!runs_on_our_engine(scan))
		return btgetbitmap(descriptor, bitmap);

	rows.count = 0;
	while (next_batch(scan, ForwardScanDirection))
	{
		tbm_add_tuples(bitmap, scan->reader.batch.tids, scan->reader.batch.count, false);
		stride_note_bitmap_rows(&rows, &scan->reader.batch);
	}
	stride_request_bitmap_rows(&rows, &scan->reader, scan->bitmap_table);
	return rows.count;
}

/* The batch is copied only if the scan leaves it while the mark is still there. */
static void
mark_position(IndexScanDesc descriptor)
{
	StrideScan *scan = scan_of(descriptor);

	if (!runs_on_our_engine(scan))
	{
		btmarkpos(descriptor);
		return;
	}
	forget_mark(scan);
	if (batch_is_on_leaf(&scan->reader.batch))
		scan->marked_item = scan->reader.batch.current;
}

static void
restore_position(IndexScanDesc descriptor)
{
	StrideScan *scan = scan_of(descriptor);

	if (!runs_on_our_engine(scan))
		btrestrpos(descriptor);
	else if (scan->marked_item >= 0)
		scan->reader.batch.current = scan->marked_item;
	else
	{
		reader_leave_leaf(&scan->reader);
		if (scan->marked_batch != NULL && batch_is_on_leaf(scan->marked_batch))
			stride_batch_copy(&scan->reader.batch, scan->marked_batch);
		stride_reader_forget_course(&scan->reader);
		heap_prefetch_restart(&scan->heap_prefetch, &scan->reader);
	}
}

/* Writes any hints and the counts. Only the scan's own memory and its comparators remain. */
static inline void
finish_reading(StrideScan *scan)
{
	forget_mark(scan);
	forget_merge(scan);
	stride_reader_free(&scan->reader);
	if (scan->counters.counts[COUNTER_SCANS] + scan->counters.counts[COUNTER_FALLBACK_SCANS] > 0)
	{
		ScanCounters counters = scan_counters(scan);

		stride_counters_add(RelationGetRelid(scan->descriptor->indexRelation), &counters);
	}

	if (scan->marked_batch != NULL)
	{
		stride_batch_free(scan->marked_batch);
		pfree(scan->marked_batch);
	}
	if (scan->noted != NULL)
		pfree(scan->noted);
	stride_heap_prefetch_free(&scan->heap_prefetch);
	stride_bounds_free(&scan->bounds);
}

static SHORT_SCAN_PATH void
end_scan(IndexScanDesc descriptor)
{
	StrideScan *scan = scan_of(descriptor);

	if (descriptor->opaque != NULL)
		btendscan(descriptor);
	if (scan == NULL)
		return;

	finish_reading(scan);
	pfree(scan);
	descriptor->xs_hitupdesc = NULL;
}

SHORT_SCAN_PATH void
stride_suspend_scan(IndexScanDesc descriptor)
{
	StrideScan *scan = scan_of(descriptor);

	Assert(scan->course == NULL && descriptor->parallel_scan == NULL);
	table_index_fetch_reset(descriptor->xs_heapfetch);
	if (unlikely(descriptor->opaque != NULL))
		btendscan(descriptor);
	descriptor->opaque = NULL;
	finish_reading(scan);
	RelationDecrementReferenceCount(descriptor->indexRelation);
}

SHORT_SCAN_PATH void
stride_resume_scan(IndexScanDesc descriptor, Snapshot snapshot)
{
	StrideScan *scan = scan_of(descriptor);

	RelationIncrementReferenceCount(descriptor->indexRelation);
	descriptor->xs_snapshot = snapshot;

	/* The server may have been promoted. */
	descriptor->xactStartedInRecovery = TransactionStartedDuringRecovery();
	descriptor->ignore_killed_tuples = !descriptor->xactStartedInRecovery;

	memset(&scan->engine, 0, offsetof(StrideScan, reader.batch) - offsetof(StrideScan, engine));
	init_reader(scan);
	if (likely(scan->opened))
	{
		stride_btree_restart(&scan->btree);
		connect_reader(scan);
	}
}

void
stride_install_callbacks(IndexAmRoutine *routine)
{
	routine->ambeginscan = begin_scan;
	routine->amrescan = rescan;
	routine->amgettuple = get_tuple;
	routine->amgetbitmap = get_bitmap;
	routine->ammarkpos = mark_position;
	routine->amrestrpos = restore_position;
	routine->amendscan = end_scan;
}

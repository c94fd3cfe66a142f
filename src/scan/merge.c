/*
 * merge.c
 *		Returns a scan's entries in the order of later columns, by merging its groups.
 *
 * One pass over the groups saves the first few entries of each as a run. A binary heap orders the
 * runs by their next entries, and a run that is used up is replaced by its group's next.
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "scan/groups.h"
#include "scan/merge.h"
#include "scan/reader.h"
#include "scan/run.h"

/* Chosen: a longer run would save under one descent for each 256 entries, and take more memory. */
#define LONGEST_RUN 256

typedef struct OrderColumn
{
	int number;
	KeyColumn column; /* the index's, but sorted as the query wants */
} OrderColumn;

struct Merge
{
	MemoryContext context;
	Reader *reader;
	ScanDirection direction;
	Size room;		  /* what is left of work_mem */
	binaryheap *runs; /* each with an entry left, but for the first while "has_returned" */
	bool has_returned;
	int nkeys;
	OrderColumn keys[FLEXIBLE_ARRAY_MEMBER];
};

static inline const char *
attribute_of(IndexTuple tuple, const KeyLayout *layout, int number)
{
	int offset = layout->columns[number].fixed_offset;
	AttributeCursor cursor = attribute_cursor(tuple);

	if (offset >= 0 && !IndexTupleHasNulls(tuple))
		return (const char *) tuple + offset;
	return seek_attribute(&cursor, layout, number);
}

/* The heap keeps the greatest on top, so this is positive if "a" comes first. */
static int
compare_runs(Datum a, Datum b, void *argument)
{
	const Merge *merge = argument;
	const KeyLayout *layout = merge->reader->bounds->layout;
	IndexTuple left = run_current_tuple((Run *) DatumGetPointer(a));
	IndexTuple right = run_current_tuple((Run *) DatumGetPointer(b));

	for (int i = 0; i < merge->nkeys; i++)
	{
		const OrderColumn *key = &merge->keys[i];
		KeyValue value;
		int order;

		value_set_attribute(&value, &key->column, attribute_of(right, layout, key->number));
		order = compare_attribute(&key->column, attribute_of(left, layout, key->number), &value);
		if (order != 0)
			return -order;
	}
	return 0;
}

static Size
space_of(Run *run)
{
	return GetMemoryChunkSpace(run) + sizeof(ListCell) + sizeof(Datum);
}

static Run *
take_run(Merge *merge, int length)
{
	Run *run = stride_run_take(merge->reader, length, merge->context);
	Size space = space_of(run);

	if (space > merge->room)
		meter_stop(merge->reader->meter, "work_mem");
	merge->room -= Min(space, merge->room);
	return run;
}

static void
free_run(Merge *merge, Run *run)
{
	merge->room += space_of(run);
	pfree(run);
}

/* Moves the reader to its next item, on this leaf or a later one. */
static bool
next_item(Merge *merge)
{
	Batch *batch = &merge->reader->batch;

	if (++batch->current < batch->count)
		return true;
	while (stride_reader_advance(merge->reader, merge->direction))
	{
		if (batch->count > 0)
			return true;
	}
	return false;
}

static bool
is_in_group_of(const Merge *merge, const Run *run)
{
	const Reader *reader = merge->reader;

	return stride_columns_in_common(reader->bounds->layout, reader->merged_columns,
									batch_tuple(&reader->batch, reader->batch.current),
									run_tuple(run, 0)) == reader->merged_columns;
}

/* A group that came twice would have its entries returned twice. */
static bool
follows_group_of(const Merge *merge, const Run *run)
{
	const Reader *reader = merge->reader;
	IndexTuple tuple = batch_tuple(&reader->batch, reader->batch.current);

	return !reader->tracks_visits ||
		   (!reader->skipper.watch.broken &&
			stride_pair_is_in_order(reader->bounds->layout, reader->merged_columns,
									run_tuple(run, 0),
									tuple) == ScanDirectionIsForward(merge->direction));
}

static List *
take_first_runs(Merge *merge)
{
	Reader *reader = merge->reader;
	List *runs = NIL;

	while (meter_charge(reader->meter, reader->meter->entry_cost) && next_item(merge))
	{
		CHECK_FOR_INTERRUPTS();
		if (runs == NIL || !is_in_group_of(merge, llast(runs)))
		{
			if (runs != NIL && !follows_group_of(merge, llast(runs)))
				meter_stop(reader->meter, "index out of order");
			runs = lappend(runs, take_run(merge, reader->rows_per_group));
		}
		stride_reader_leave_group(reader, reader->merged_columns);
	}
	reader_leave_leaf(reader);
	return runs;
}

Merge *
stride_merge_begin(Reader *reader, const MergeKey *keys, int nkeys, ScanDirection direction)
{
	MemoryContext context = AllocSetContextCreate(reader->bounds->scan_context, "pg_stride merge",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Merge *merge = palloc(offsetof(Merge, keys) + nkeys * sizeof(OrderColumn));
	List *runs;
	ListCell *cell;

	*merge = (Merge){context, reader, direction, (Size) work_mem * 1024, NULL, false, nkeys};
	for (int i = 0; i < nkeys; i++)
	{
		OrderColumn *key = &merge->keys[i];

		*key = (OrderColumn){keys[i].column, reader->bounds->layout->columns[keys[i].column]};
		key->column.order_sign = keys[i].descending ? -1 : 1;
		key->column.null_sign = keys[i].nulls_first ? -1 : 1;
	}

	if (!reader->bounds->empty && reader->group_columns == 0)
		meter_stop(reader->meter, "index out of order");
	runs = take_first_runs(merge);
	if (reader->meter->stopped_by != NULL)
		runs = NIL;

	merge->runs = binaryheap_allocate(Max(list_length(runs), 1), compare_runs, merge);
	foreach(cell, runs)
		binaryheap_add_unordered(merge->runs, PointerGetDatum(lfirst(cell)));
	binaryheap_build(merge->runs);
	MemoryContextSwitchTo(caller);
	return merge;
}

/* The run that continues one that is used up, or NULL. A group in demand gets ever longer ones. */
static Run *
take_next_run(Merge *merge, Run *used)
{
	Reader *reader = merge->reader;
	int length = Min(4 * used->count, LONGEST_RUN);
	Run *next = NULL;

	stride_run_set_hints(used, reader);
	if (stride_run_resume(used, reader, length) && next_item(merge) && is_in_group_of(merge, used))
		next = take_run(merge, length);
	reader_leave_leaf(reader);
	free_run(merge, used);
	return next;
}

static void
pass_returned_entry(Merge *merge, bool is_dead)
{
	Run *run = (Run *) DatumGetPointer(binaryheap_first(merge->runs));

	if (is_dead)
		run->items[run->current].dead = run->has_dead = true;
	if (++run->current == run->count)
		run = take_next_run(merge, run);

	if (run != NULL)
		binaryheap_replace_first(merge->runs, PointerGetDatum(run));
	else
		(void) binaryheap_remove_first(merge->runs);
}

bool
stride_merge_next(Merge *merge, bool last_was_dead, MergedEntry *entry)
{
	Run *run;

	if (merge->has_returned)
		pass_returned_entry(merge, last_was_dead);
	merge->has_returned =
		!binaryheap_empty(merge->runs) && merge->reader->meter->stopped_by == NULL;
	if (!merge->has_returned)
		return false;

	run = (Run *) DatumGetPointer(binaryheap_first(merge->runs));
	*entry = (MergedEntry){run->tids[run->current], run_current_tuple(run),
						   run->items[run->current].all_visible};
	return true;
}

void
stride_merge_end(Merge *merge)
{
	for (int i = 0; i < merge->runs->bh_size; i++)
		stride_run_set_hints((Run *) DatumGetPointer(merge->runs->bh_nodes[i]), merge->reader);
	MemoryContextDelete(merge->context);
}

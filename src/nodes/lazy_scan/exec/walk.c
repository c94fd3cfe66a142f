/*
 * walk.c
 *		Returns the rows of a tree's surviving leaves, in the request's order if it has one.
 *
 * Each level's survivors form one or more runs. A run reads its partitions one after another, and
 * starts each only when it gets there. Several runs are merged: one for the partitions whose bounds
 * put them in order, and one for each of the others, such as the default.
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "nodes/lazy_scan/exec/walk.h"

typedef struct Run
{
	const Bitmapset *positions; /* null if the run is only "next_position" */
	int next_position;			/* negative at the end */
	Partition *leaf;			/* being read, or else */
	struct Stream *lower;
	TupleTableSlot *row; /* its first unreturned row, in a merge */
} Run;

/* One scan of one level. It lives in memory that is reset when the scan restarts. */
typedef struct Stream
{
	Level *level;
	const Bitmapset *covering_params; /* limits that the whole level lies within */
	bool is_merged;					  /* here or above */
	binaryheap *merge;				  /* of Runs; null until started */
	int nruns;
	Run runs[FLEXIBLE_ARRAY_MEMBER];
} Stream;

static TupleTableSlot *next_in_stream(Walk *walk, Stream *stream);

static MemoryContext
scan_memory(const Walk *walk)
{
	return walk->tree->setting.values.outer->ecxt_per_tuple_memory;
}

static void
add_run(Stream *stream, const Bitmapset *positions, int first)
{
	if (first >= 0)
		stream->runs[stream->nruns++] = (Run){positions, first};
}

/* The default and the NULL partition have no place in the order of bounds. */
static void
add_ordered_runs(Stream *stream, const Bitmapset *survivors)
{
	int strays[] = {stream->level->default_position, stream->level->null_position};
	Bitmapset *ordered = bms_copy(survivors);

	for (int i = 0; i < (int) lengthof(strays); i++)
	{
		if (strays[i] >= 0 && bms_is_member(strays[i], ordered))
		{
			ordered = bms_del_member(ordered, strays[i]);
			add_run(stream, NULL, strays[i]);
		}
	}
	add_run(stream, ordered, stride_next_position(stream->level, ordered, -1));
}

static Stream *
start_stream(Walk *walk, Level *level, const Bitmapset *covering_params, bool is_merged)
{
	const Bitmapset *survivors = stride_prune_level(walk->tree, level);
	bool needs_order = walk->tree->setting.cache->request.sorts != NIL &&
					   bms_membership(survivors) == BMS_MULTIPLE;
	bool bounds_give_order = needs_order && level->bounds_give_order;
	int most_runs = !needs_order ? 1 : bounds_give_order ? 3 : bms_num_members(survivors);
	MemoryContext caller = MemoryContextSwitchTo(scan_memory(walk));
	Stream *stream = palloc(offsetof(Stream, runs) + most_runs * sizeof(Run));

	stream->level = level;
	stream->covering_params = covering_params;
	stream->merge = NULL;
	stream->nruns = 0;
	if (!needs_order)
		add_run(stream, survivors, stride_next_position(level, survivors, -1));
	else if (bounds_give_order)
		add_ordered_runs(stream, survivors);
	else
	{
		for (int position = -1; (position = bms_next_member(survivors, position)) >= 0;)
			add_run(stream, NULL, position);
	}
	stream->is_merged = is_merged || stream->nruns > 1;
	MemoryContextSwitchTo(caller);
	return stream;
}

static const Bitmapset *
params_covering(const Stream *stream, int position)
{
	const Bitmapset *params = stride_covering_params(stream->level, position);

	return params != NULL ? params : stream->covering_params;
}

static void
enter_next_partition(Walk *walk, Stream *stream, Run *run)
{
	int position = run->next_position;
	Partition *partition;

	run->next_position =
		run->positions != NULL ? stride_next_position(stream->level, run->positions, position) : -1;
	if (!stride_still_survives(walk->tree, stream->level, position))
		return;
	partition = stride_get_partition(walk->tree, stream->level, position);
	if (partition->level != NULL)
		run->lower = start_stream(walk, partition->level, params_covering(stream, position),
								  stream->is_merged);
	if (partition->leaf == NULL)
		return;

	stride_start_leaf(&partition->scan, partition->leaf, &walk->tree->setting,
					  params_covering(stream, position));
	walk->tree->setting.leaves_scanned += !partition->was_scanned;
	partition->was_scanned = true;
	run->leaf = partition;
}

static TupleTableSlot *
next_in_run_leaf(Walk *walk, const Stream *stream, Run *run)
{
	LeafScan *scan = &run->leaf->scan;
	/* We come here for the sole leaf only when stride_next_row() has found it to be finished. */
	TupleTableSlot *slot = walk->sole_leaf == scan ? NULL : stride_next_in_leaf(scan);

	walk->sole_leaf = slot != NULL && !stream->is_merged ? scan : NULL;
	if (slot != NULL)
		return slot;
	if (!walk->keep_leaves)
		stride_close_leaf(scan);
	run->leaf = NULL;
	return NULL;
}

static TupleTableSlot *
next_in_run(Walk *walk, Stream *stream, Run *run)
{
	for (;;)
	{
		TupleTableSlot *slot = NULL;

		if (run->leaf != NULL)
			slot = next_in_run_leaf(walk, stream, run);
		else if (run->lower != NULL && (slot = next_in_stream(walk, run->lower)) == NULL)
			run->lower = NULL;
		if (slot != NULL || run->next_position < 0)
			return slot;
		CHECK_FOR_INTERRUPTS();
		enter_next_partition(walk, stream, run);
	}
}

static void
prepare_sorts(Walk *walk)
{
	const ScanRequest *request = &walk->tree->setting.cache->request;
	MemoryContext for_query = walk->tree->setting.outer->es_query_cxt;
	ListCell *cell;

	walk->sorts =
		MemoryContextAllocZero(for_query, list_length(request->sorts) * sizeof(SortSupportData));
	foreach(cell, request->sorts)
	{
		SortGroupClause *clause = lfirst(cell);
		SortSupport sort = &walk->sorts[foreach_current_index(cell)];

		sort->ssup_cxt = for_query;
		sort->ssup_attno = clause->tleSortGroupRef;
		sort->ssup_collation = exprCollation(list_nth(request->targets, sort->ssup_attno - 1));
		sort->ssup_nulls_first = clause->nulls_first;
		PrepareSortSupportFromOrderingOp(clause->sortop, sort);
	}
}

/* The heap puts its greatest member first, so this calls the earlier row the greater. */
static int
compare_runs(Datum left, Datum right, void *argument)
{
	Walk *walk = argument;
	int nsorts = list_length(walk->tree->setting.cache->request.sorts);

	for (SortSupport sort = walk->sorts; sort < walk->sorts + nsorts; sort++)
	{
		NullableDatum a;
		NullableDatum b;
		int order;

		a.value = slot_getattr(((Run *) DatumGetPointer(left))->row, sort->ssup_attno, &a.isnull);
		b.value = slot_getattr(((Run *) DatumGetPointer(right))->row, sort->ssup_attno, &b.isnull);
		order = ApplySortComparator(b.value, b.isnull, a.value, a.isnull, sort);
		if (order != 0)
			return order;
	}
	return 0;
}

static void
start_merge(Walk *walk, Stream *stream)
{
	MemoryContext caller = MemoryContextSwitchTo(scan_memory(walk));

	stream->merge = binaryheap_allocate(stream->nruns, compare_runs, walk);
	MemoryContextSwitchTo(caller);
	if (walk->sorts == NULL)
		prepare_sorts(walk);
	for (Run *run = stream->runs; run < stream->runs + stream->nruns; run++)
	{
		if ((run->row = next_in_run(walk, stream, run)) != NULL)
			binaryheap_add_unordered(stream->merge, PointerGetDatum(run));
	}
	binaryheap_build(stream->merge);
}

static Run *
leading_run(const Stream *stream)
{
	return binaryheap_empty(stream->merge)
			   ? NULL
			   : (Run *) DatumGetPointer(binaryheap_first(stream->merge));
}

static TupleTableSlot *
next_in_stream(Walk *walk, Stream *stream)
{
	Run *run;

	if (stream->nruns <= 1)
		return stream->nruns == 1 ? next_in_run(walk, stream, stream->runs) : NULL;

	if (stream->merge == NULL)
		start_merge(walk, stream);
	else if ((run = leading_run(stream)) != NULL)
	{
		if ((run->row = next_in_run(walk, stream, run)) != NULL)
			binaryheap_replace_first(stream->merge, PointerGetDatum(run));
		else
			binaryheap_remove_first(stream->merge);
	}
	run = leading_run(stream);
	return run != NULL ? run->row : NULL;
}

/* The slow part of stride_next_row(). */
TupleTableSlot *
stride_walk_on(Walk *walk)
{
	if (walk->top == NULL)
		walk->top = start_stream(walk, &walk->tree->top, NULL, false);
	return next_in_stream(walk, walk->top);
}

void
stride_restart_walk(Walk *walk)
{
	walk->top = NULL;
	walk->sole_leaf = NULL;
	walk->keep_leaves = true;
	stride_reset_outer_values(&walk->tree->setting.values);
}

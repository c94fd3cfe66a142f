/*
 * estimate.c
 *		Guesses, while planning, how much of a partition tree a request will visit.
 *
 * Only one branch is examined, and taken to be like the others. Nothing here affects results.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "access/table.h"
#include "miscadmin.h"
#include "partitioning/partbounds.h"
#include "port/pg_bitutils.h"
#include "storage/bufmgr.h"
#include "utils/array.h"
#include "utils/rel.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"

#include "nodes/lazy_scan/plan/estimate.h"
#include "partition/prune.h"

#define SIZE_CLASSES 31

/* Chosen: partitions hit by an array of unknown length. */
#define LIST_ARRAY_PARTITIONS 3

typedef struct Estimation
{
	const LargeTable *table;
	Relation top;
	KeyConditions conditions;
	List *branch; /* to follow down, if one was chosen before */
} Estimation;

/* Partitions whose pages have one order of magnitude. */
typedef struct SizeClass
{
	double pages;
	int32 largest_pages;
	int largest;
} SizeClass;

static double
count_values(const KeyTests *key, const KeyTest *test)
{
	if (!test->is_array)
		return 1;
	if (IsA(test->value, ArrayExpr))
		return list_length(((ArrayExpr *) test->value)->elements);
	if (IsA(test->value, Const) && !((Const *) test->value)->constisnull)
	{
		ArrayType *array = DatumGetArrayTypeP(((Const *) test->value)->constvalue);

		return ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	}
	/* Elsewhere a leaf's own estimate already stands for all of the array's rows. */
	return key->strategy == PARTITION_STRATEGY_LIST ? LIST_ARRAY_PARTITIONS : 1;
}

/* How many values the tests allow a column, or 0 if they do not list them. */
static double
count_column_values(const KeyTests *key, List *tests, int column)
{
	double fewest = 0;
	ListCell *cell;

	foreach(cell, tests)
	{
		KeyTest *test = lfirst(cell);

		if (test->column == column && (test->kind == KEY_EQUAL || test->kind == KEY_IS_NULL))
			fewest = fewest > 0 ? Min(fewest, count_values(key, test)) : count_values(key, test);
	}
	return fewest;
}

/* How many of the partitions that pass the tests known now will pass the others. */
static double
guess_survivors(const KeyTests *key, const Conjunction *conjunction, double candidates,
				TreeEstimate *estimate)
{
	double survivors = candidates;
	double combinations = 1;
	bool unknown_prefix = false;
	bool unknown_lower = false;
	bool unknown_upper = false;
	int fixed;
	ListCell *cell;

	check_stack_depth();
	for (fixed = 0; fixed < key->ncolumns; fixed++)
	{
		double values = count_column_values(key, conjunction->tests, fixed);

		if (values == 0)
			break;
		combinations *= values;
	}
	foreach(cell, conjunction->tests)
	{
		KeyTest *test = lfirst(cell);

		if (test->value_kind <= VALUE_STABLE)
			continue;
		unknown_prefix |= test->column < fixed && test->kind == KEY_EQUAL;
		unknown_lower |= test->column == fixed && key_test_is_lower_limit(test);
		unknown_upper |= test->column == fixed && key_test_is_upper_limit(test);
	}

	if (fixed == key->ncolumns)
		survivors = combinations;
	else if (key->strategy != PARTITION_STRATEGY_HASH)
	{
		if (unknown_prefix)
			survivors = combinations * pow(candidates, 1.0 - (double) fixed / key->ncolumns);
		/*
		 * Most ranges are narrow. For a wide one, custom plans cost more than this guess, and the
		 * generic plan is chosen either way.
		 */
		if (unknown_lower && unknown_upper)
			survivors = combinations;
		else if (unknown_lower || unknown_upper)
			survivors *= DEFAULT_INEQ_SEL;
		estimate->has_unknown_range |= unknown_lower || unknown_upper;
	}

	foreach(cell, conjunction->choices)
	{
		double in_any = 0;
		ListCell *alternative;

		foreach(alternative, (List *) lfirst(cell))
			in_any += guess_survivors(key, lfirst(alternative), candidates, estimate);
		survivors = Min(survivors, in_any);
	}
	return Max(1, Min(survivors, candidates));
}

/* A partition that is new, or was empty when last analyzed, is measured if it is locked. */
static int32
pages_of(const Estimation *estimation, Oid partition)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(partition));
	int32 pages;
	bool has_file;
	Relation leaf;

	if (!HeapTupleIsValid(tuple))
		return 0;
	pages = ((Form_pg_class) GETSTRUCT(tuple))->relpages;
	has_file = ((Form_pg_class) GETSTRUCT(tuple))->relkind == RELKIND_RELATION &&
			   ((Form_pg_class) GETSTRUCT(tuple))->relpersistence == RELPERSISTENCE_PERMANENT;
	ReleaseSysCache(tuple);
	if (pages > 0 || !has_file || estimation->table->locked == NIL ||
		(leaf = try_table_open(partition, estimation->table->lock_mode)) == NULL)
		return pages;
	pages = (int32) Min(RelationGetNumberOfBlocks(leaf), PG_INT32_MAX);
	table_close(leaf, NoLock);
	return pages;
}

/*
 * Returns a candidate of the size that the median row's partition has. Keys follow the rows, and a
 * plan that suits a small partition can be ruinous in a large one, so a large one is the safer
 * model. The last one that has rows is often the newest, and unlike the rest in its values.
 */
static int
choose_samples(const Estimation *estimation, PartitionDesc partitions, const Bitmapset *candidates,
			   TreeEstimate *estimate)
{
	SizeClass classes[SIZE_CLASSES] = {{0}};
	SizeClass *median = classes;
	SizeClass *largest = classes;
	int first = bms_next_member(candidates, -1);
	int last = bms_prev_member(candidates, -1);
	int default_position = partitions->boundinfo->default_index;
	double total = 0;

	for (int i = first; i >= 0; i = bms_next_member(candidates, i))
	{
		int32 pages = pages_of(estimation, partitions->oids[i]);
		SizeClass *class;

		if (pages <= 0)
			continue;
		class = &classes[pg_leftmost_one_pos32(pages)];
		class->pages += pages;
		total += pages;
		if (pages > class->largest_pages)
			*class = (SizeClass){class->pages, pages, i};
		largest = Max(largest, class);
		last = i != default_position ? i : last;
	}
	estimate->unusual = list_make1_oid(partitions->oids[last]);
	if (total == 0)
		return bms_next_member(candidates, (first + last) / 2 - 1);

	for (uint64 passed = (uint64) median->pages; (double) passed < total / 2;
		 passed += (uint64) median->pages)
		median++;
	estimate->unusual = lappend_oid(estimate->unusual, partitions->oids[largest->largest]);
	estimate->mean_size = Min(1, total / bms_num_members(candidates) / median->largest_pages);
	return median->largest;
}

static int
position_of(PartitionDesc partitions, Oid oid)
{
	for (int i = 0; i < partitions->nparts; i++)
	{
		if (partitions->oids[i] == oid)
			return i;
	}
	return -1;
}

static Bitmapset *
partitioned_among(PartitionDesc partitions, const Bitmapset *candidates)
{
	Bitmapset *partitioned = NULL;

	if (memchr(partitions->is_leaf, false, partitions->nparts) == NULL)
		return NULL;
	for (int i = -1; (i = bms_next_member(candidates, i)) >= 0;)
	{
		if (!partitions->is_leaf[i])
			partitioned = bms_add_member(partitioned, i);
	}
	return partitioned;
}

static TreeEstimate estimate_level(Estimation *estimation, Relation table, int live_children);

/* Extends a level's estimate by that of one child, which stands for "share" of the children. */
static void
add_lower_levels(Estimation *estimation, TreeEstimate *estimate, Oid child, double share)
{
	Relation table = try_table_open(child, estimation->table->lock_mode);
	TreeEstimate lower;

	if (table == NULL)
		return;
	lower = estimate_level(estimation, table, 0);
	/* The planner's directory keeps the table open, so the lock stays too. */
	table_close(table, NoLock);

	estimate->live *= 1 + share * (lower.live - 1);
	estimate->kept *= 1 + share * (lower.kept - 1);
	estimate->opened_first *= 1 + share * (lower.opened_first - 1);
	estimate->value_kinds |= lower.value_kinds;
	estimate->has_unknown_range |= lower.has_unknown_range;
	estimate->mean_size *= lower.mean_size;
	estimate->typical = list_concat(estimate->typical, lower.typical);
	estimate->unusual = list_concat(estimate->unusual, lower.unusual);
}

static Bitmapset *
survivors_by(int value_kinds, const KeyTests *key, PartitionDesc partitions)
{
	return stride_prune(key, partitions, stride_evaluate_key, &value_kinds).members;
}

static TreeEstimate
estimate_level(Estimation *estimation, Relation table, int live_children)
{
	PartitionDesc partitions =
		PartitionDirectoryLookup(estimation->table->root->glob->partition_directory, table);
	KeyTests *key = stride_find_key_tests(&estimation->conditions, table, estimation->top);
	TreeEstimate estimate = {1, 1, 1, key->value_kinds, .mean_size = 1};
	Bitmapset *candidates = survivors_by(VALUE_CONSTANT | VALUE_STABLE, key, partitions);
	Bitmapset *partitioned;
	int typical = -1;

	check_stack_depth();
	if (live_children == 0)
		live_children = bms_num_members(survivors_by(VALUE_CONSTANT, key, partitions));
	estimate.live = Max(live_children, 1);
	if (bms_is_empty(candidates))
		return estimate;
	estimate.kept = guess_survivors(key, key->top, bms_num_members(candidates), &estimate);
	if (estimation->conditions.sorts != NIL && !stride_bounds_give_order(key, partitions))
		estimate.opened_first = estimate.kept;

	partitioned = partitioned_among(partitions, candidates);
	if (estimation->branch != NIL)
	{
		typical = position_of(partitions, linitial_oid(estimation->branch));
		estimation->branch = list_copy_tail(estimation->branch, 1);
	}
	if (typical < 0 || (partitioned != NULL && partitions->is_leaf[typical]))
		typical = choose_samples(estimation, partitions, partitioned ? partitioned : candidates,
								 &estimate);
	estimate.typical = list_make1_oid(partitions->oids[typical]);
	if (partitioned != NULL)
		add_lower_levels(estimation, &estimate, partitions->oids[typical],
						 (double) bms_num_members(partitioned) / bms_num_members(candidates));
	return estimate;
}

/* "typical", from an earlier estimate, saves looking at the size of every candidate again. */
TreeEstimate
stride_estimate_tree(const LargeTable *table, const ScanRequest *request, List *typical)
{
	Estimation estimation = {table, table_open(table->oid, NoLock), stride_key_conditions(request),
							 typical};
	TreeEstimate estimate = estimate_level(&estimation, estimation.top, table->live_children);

	table_close(estimation.top, NoLock);
	return estimate;
}

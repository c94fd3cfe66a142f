/*
 * prune.c
 *		Finds the partitions of one table that can hold rows passing its key tests.
 *
 * The work is a few binary searches, plus a step for each survivor at most. Everything is
 * allocated in the caller's memory context and left there.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "partitioning/partbounds.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "partition/prune.h"

/* Arrays on several columns multiply; beyond this, later columns go unused. */
#define MAX_KEY_COMBINATIONS 100000.0

/* A test whose value is known. A scalar counts as an array of one; nulls are left out. */
typedef struct KnownTest
{
	KeyTest *test;
	Datum *values;
	int nvalues;
	Datum scalar;
} KnownTest;

/* What one conjunction says about a key column. */
typedef struct ColumnLimits
{
	bool is_null;
	bool is_not_null;
	KnownTest *equality;
	List *others; /* KnownTests */
} ColumnLimits;

typedef struct Pruning
{
	const KeyTests *key;
	PartitionBoundInfo bounds;
	int npartitions;
	KeyValueSource source;
	void *state;
	Survivors found;

	/* The conjunction in hand, and the leading values of the key being tried. */
	List *further_equalities; /* KnownTests on columns that have one already */
	ColumnLimits *limits;
	KeyTest *key_tests[PARTITION_MAX_KEYS];
	Datum key_values[PARTITION_MAX_KEYS];
} Pruning;

static void
keep(Pruning *pruning, int position)
{
	if (position >= 0)
		pruning->found.members = bms_add_member(pruning->found.members, position);
	else
		pruning->found.reaches_gap = true;
}

static void
keep_between(Pruning *pruning, int first, int last)
{
	pruning->found.members = bms_add_range(pruning->found.members, first, last);
}

static void
keep_default(Pruning *pruning)
{
	pruning->found.reaches_gap = true;
	keep(pruning, pruning->bounds->default_index);
}

static void
unpack_array(KnownTest *known, Datum datum)
{
	ArrayType *array = DatumGetArrayTypeP(datum);
	int16 length;
	bool by_value;
	char alignment;
	bool *nulls;
	int count;

	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment, &known->values,
					  &nulls, &count);
	known->nvalues = 0;
	for (int i = 0; i < count; i++)
	{
		if (!nulls[i])
			known->values[known->nvalues++] = known->values[i];
	}
}

/* How many leading columns can narrow the search. Stock does not evaluate the others' values. */
static int
count_useful_columns(const KeyTests *key, List *tests)
{
	bool is_fixed[PARTITION_MAX_KEYS] = {false};
	int fixed = 0;
	ListCell *cell;

	foreach(cell, tests)
	{
		KeyTest *test = lfirst(cell);

		is_fixed[test->column] |= test->kind == KEY_EQUAL || test->kind == KEY_IS_NULL;
	}
	while (fixed < key->ncolumns && is_fixed[fixed])
		fixed++;
	return key->strategy == PARTITION_STRATEGY_HASH && fixed < key->ncolumns ? 0 : fixed + 1;
}

/* Sorts a conjunction's tests by column. Returns false if no row can pass them. */
static bool
collect_limits(Pruning *pruning, List *tests)
{
	int useful_columns = count_useful_columns(pruning->key, tests);
	ListCell *cell;

	pruning->further_equalities = NIL;
	pruning->limits = palloc0(pruning->key->ncolumns * sizeof(ColumnLimits));
	foreach(cell, tests)
	{
		KeyTest *test = lfirst(cell);
		ColumnLimits *limits = &pruning->limits[test->column];
		NullableDatum value;
		KnownTest *known;

		/* "<> ALL" of an empty array is true even of a null. */
		if (test->kind == KEY_IS_NULL)
			limits->is_null = true;
		else if (test->kind != KEY_NOT_EQUAL || !test->is_array)
			limits->is_not_null = true;
		if (limits->is_null && limits->is_not_null)
			return false;
		if (test->value == NULL || test->column >= useful_columns ||
			!pruning->source(pruning->state, test, &value))
			continue;
		if (value.isnull)
			return false;

		known = palloc(sizeof(KnownTest));
		*known = (KnownTest){test, &known->scalar, 1, value.value};
		if (test->is_array)
			unpack_array(known, value.value);
		if (test->kind != KEY_EQUAL)
			limits->others = lappend(limits->others, known);
		else if (limits->equality == NULL)
			limits->equality = known;
		else
			pruning->further_equalities = lappend(pruning->further_equalities, known);
	}
	return true;
}

/* The offset of the last list value that is at most "value", or -1. */
static int
search_list(const Pruning *pruning, KeyTest *test, Datum value, bool *is_equal)
{
	*is_equal = false;
	return partition_list_bsearch(&test->support, &test->collation, pruning->bounds, value,
								  is_equal);
}

/* Finds the offsets of list values that pass the inequalities, and of those ruled out by name. */
static Bitmapset *
narrow_list(const Pruning *pruning, int *low, int *high)
{
	Bitmapset *excluded = NULL;
	ListCell *cell;

	*low = 0;
	*high = pruning->bounds->ndatums - 1;
	foreach(cell, pruning->limits->others)
	{
		KnownTest *known = lfirst(cell);
		KeyTestKind kind = known->test->kind;

		for (int i = 0; i < known->nvalues; i++)
		{
			bool is_equal;
			int offset = search_list(pruning, known->test, known->values[i], &is_equal);

			if (key_test_is_lower_limit(known->test))
				*low = Max(*low, is_equal && kind == KEY_GREATER_EQUAL ? offset : offset + 1);
			else if (key_test_is_upper_limit(known->test))
				*high = Min(*high, is_equal && kind == KEY_LESS ? offset - 1 : offset);
			else if (is_equal)
				excluded = bms_add_member(excluded, offset);
		}
	}
	return excluded;
}

static void
prune_list(Pruning *pruning)
{
	PartitionBoundInfo bounds = pruning->bounds;
	KnownTest *equality = pruning->limits->equality;
	Bitmapset *excluded;
	int low;
	int high;

	if (!pruning->limits->is_not_null)
		keep(pruning,
			 partition_bound_accepts_nulls(bounds) ? bounds->null_index : bounds->default_index);
	if (pruning->limits->is_null)
		return;

	excluded = narrow_list(pruning, &low, &high);
	if (equality != NULL)
	{
		for (int i = 0; i < equality->nvalues; i++)
		{
			bool is_equal;
			int offset = search_list(pruning, equality->test, equality->values[i], &is_equal);

			if (!is_equal)
				keep_default(pruning);
			else if (offset >= low && offset <= high && !bms_is_member(offset, excluded))
				keep(pruning, bounds->indexes[offset]);
		}
		return;
	}

	keep_default(pruning);
	/* Partitions are numbered by their first values, so this shows that each has only one. */
	if (excluded == NULL && low <= high && bounds->indexes[high] == high)
		keep_between(pruning, low, high);
	else
	{
		for (int offset = high; offset >= low; offset--)
		{
			if (!bms_is_member(offset, excluded))
				keep(pruning, bounds->indexes[offset]);
		}
	}
}

/* Compares a range bound with the first "ncolumns" of key_values. */
static int
compare_bound(const Pruning *pruning, int offset, int ncolumns)
{
	for (int i = 0; i < ncolumns; i++)
	{
		PartitionRangeDatumKind kind = pruning->bounds->kind[offset][i];
		KeyTest *test = pruning->key_tests[i];
		int order;

		if (kind != PARTITION_RANGE_DATUM_VALUE)
			return kind == PARTITION_RANGE_DATUM_MINVALUE ? -1 : 1;
		order = DatumGetInt32(FunctionCall2Coll(&test->support, test->collation,
												pruning->bounds->datums[offset][i],
												pruning->key_values[i]));
		if (order != 0)
			return order;
	}
	return 0;
}

/* Whether a bound that starts with key_values is at or below the extreme row of the given limit. */
static bool
tie_is_below(const Pruning *pruning, int offset, int ncolumns, KeyTestKind limit)
{
	PartitionRangeDatumKind next;

	if (limit == KEY_GREATER || limit == KEY_LESS)
		return limit == KEY_GREATER;
	if (ncolumns == pruning->key->ncolumns)
		return true;
	next = pruning->bounds->kind[offset][ncolumns];
	return limit == KEY_GREATER_EQUAL ? next == PARTITION_RANGE_DATUM_MINVALUE
									  : next != PARTITION_RANGE_DATUM_MAXVALUE;
}

/*
 * Range bounds cut the keys into slots: a row's slot is the number of bounds at or below it.
 * Returns the first or last slot of rows whose leading columns stand in the relation "limit" to
 * key_values.
 */
static int
extreme_slot(const Pruning *pruning, int ncolumns, KeyTestKind limit)
{
	int low = 0;
	int high = pruning->bounds->ndatums;

	while (low < high)
	{
		int middle = low + (high - low) / 2;
		int order = compare_bound(pruning, middle, ncolumns);

		if (order < 0 || (order == 0 && tie_is_below(pruning, middle, ncolumns, limit)))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Finds the partitions in a run of slots. They are numbered in order, and no two gaps adjoin. */
static bool
partitions_in_slots(PartitionBoundInfo bounds, int low, int high, int *first, int *last)
{
	if (low <= high && bounds->indexes[low] < 0)
		low++;
	if (low <= high && bounds->indexes[high] < 0)
		high--;
	if (low > high)
		return false;
	*first = bounds->indexes[low];
	*last = bounds->indexes[high];
	return true;
}

static void
keep_slots(Pruning *pruning, int low, int high)
{
	PartitionBoundInfo bounds = pruning->bounds;
	int first = 0;
	int last = -1;

	/* No row lies below MINVALUE or above MAXVALUE. */
	if (bounds->ndatums > 0 && bounds->kind[0][0] == PARTITION_RANGE_DATUM_MINVALUE)
		low = Max(low, 1);
	if (bounds->ndatums > 0 &&
		bounds->kind[bounds->ndatums - 1][0] == PARTITION_RANGE_DATUM_MAXVALUE)
		high = Min(high, bounds->ndatums - 1);

	if (partitions_in_slots(bounds, low, high, &first, &last))
		keep_between(pruning, first, last);
	if (high - low > last - first)
		keep_default(pruning);
}

/* Keeps the rows that start with key_values and pass the inequalities on the next column. */
static void
keep_range(Pruning *pruning, int column)
{
	int nbounds = pruning->bounds->ndatums;
	int low = column > 0 ? extreme_slot(pruning, column, KEY_GREATER_EQUAL) : 0;
	int high;
	int first_whole;
	int last_whole;
	ListCell *cell;

	if (column == pruning->key->ncolumns)
	{
		keep_slots(pruning, low, low);
		return;
	}
	high = column > 0 ? extreme_slot(pruning, column, KEY_LESS_EQUAL) : nbounds;
	first_whole = low;
	last_whole = high;
	foreach(cell, pruning->limits[column].others)
	{
		KnownTest *known = lfirst(cell);
		int slot;

		pruning->key_tests[column] = known->test;
		pruning->key_values[column] = known->scalar;
		slot = extreme_slot(pruning, column + 1, known->test->kind);
		if (key_test_is_lower_limit(known->test))
		{
			bool at_edge = slot > 0 && compare_bound(pruning, slot - 1, column + 1) == 0;

			low = Max(low, slot);
			first_whole = Max(first_whole, at_edge ? slot : slot + 1);
		}
		else
		{
			bool at_edge = slot < nbounds && compare_bound(pruning, slot, column + 1) == 0;

			high = Min(high, slot);
			last_whole = Min(last_whole, at_edge ? slot : slot - 1);
		}
	}
	keep_slots(pruning, low, high);
	partitions_in_slots(pruning->bounds, first_whole, last_whole, &pruning->found.first_covered,
						&pruning->found.last_covered);
}

static void
keep_hash(Pruning *pruning)
{
	uint64 hash = 0;

	for (int i = 0; i < pruning->key->ncolumns; i++)
	{
		KeyTest *test = pruning->key_tests[i];

		/* As in core's routing of rows, a null adds nothing. */
		if (test != NULL)
			hash = hash_combine64(hash, DatumGetUInt64(FunctionCall2Coll(
											&test->support, test->collation, pruning->key_values[i],
											UInt64GetDatum(HASH_PARTITION_SEED))));
	}
	keep(pruning, pruning->bounds->indexes[hash % pruning->bounds->nindexes]);
}

/* How many leading columns have values that can be listed. */
static int
count_fixed_columns(const Pruning *pruning)
{
	double combinations = 1;
	int column;

	for (column = 0; column < pruning->key->ncolumns; column++)
	{
		const ColumnLimits *limits = &pruning->limits[column];

		if (limits->is_null)
			continue;
		if (limits->equality == NULL ||
			(combinations > 1 && limits->equality->nvalues > 1 &&
			 combinations * limits->equality->nvalues > MAX_KEY_COMBINATIONS))
			break;
		combinations *= limits->equality->nvalues;
	}
	return column;
}

static void
keep_each_combination(Pruning *pruning, int column, int nfixed)
{
	KnownTest *equality;

	if (column == nfixed)
	{
		CHECK_FOR_INTERRUPTS();
		if (pruning->key->strategy == PARTITION_STRATEGY_HASH)
			keep_hash(pruning);
		else
			keep_range(pruning, nfixed);
		return;
	}
	equality = pruning->limits[column].equality;
	pruning->key_tests[column] = equality ? equality->test : NULL;
	for (int i = 0; i < (equality ? equality->nvalues : 1); i++)
	{
		if (equality)
			pruning->key_values[column] = equality->values[i];
		keep_each_combination(pruning, column + 1, nfixed);
	}
}

static void
prune_range(Pruning *pruning)
{
	/* A row with a null anywhere in its key is in the default partition. */
	for (int i = 0; i < pruning->key->ncolumns; i++)
	{
		if (!pruning->limits[i].is_not_null)
			keep_default(pruning);
		if (pruning->limits[i].is_null)
			return;
	}
	keep_each_combination(pruning, 0, count_fixed_columns(pruning));
}

static void
prune_hash(Pruning *pruning)
{
	if (count_fixed_columns(pruning) == pruning->key->ncolumns)
		keep_each_combination(pruning, 0, pruning->key->ncolumns);
	else
	{
		keep_between(pruning, 0, pruning->npartitions - 1);
		/* Not every remainder need have a partition. */
		pruning->found.reaches_gap = true;
	}
}

static Bitmapset *
prune_by_limits(Pruning *pruning)
{
	pruning->found.members = NULL;
	if (pruning->key->strategy == PARTITION_STRATEGY_LIST)
		prune_list(pruning);
	else if (pruning->key->strategy == PARTITION_STRATEGY_RANGE)
		prune_range(pruning);
	else
		prune_hash(pruning);
	return pruning->found.members;
}

static Bitmapset *
prune_tests(Pruning *pruning, List *tests)
{
	Bitmapset *members;
	ListCell *cell;

	if (!collect_limits(pruning, tests))
		return NULL;
	members = prune_by_limits(pruning);
	foreach(cell, pruning->further_equalities)
	{
		KnownTest *known = lfirst(cell);

		pruning->limits[known->test->column].equality = known;
		members = bms_int_members(members, prune_by_limits(pruning));
	}
	return members;
}

static Bitmapset *
prune_conjunction(Pruning *pruning, const Conjunction *conjunction)
{
	Bitmapset *members = NULL;
	ListCell *choice;

	if (conjunction->choices == NIL)
		return prune_tests(pruning, conjunction->tests);

	check_stack_depth();
	foreach(choice, conjunction->choices)
	{
		Bitmapset *in_any = NULL;
		ListCell *alternative;

		foreach(alternative, (List *) lfirst(choice))
			in_any = bms_join(in_any, prune_conjunction(pruning, lfirst(alternative)));
		members = foreach_current_index(choice) == 0 ? in_any : bms_int_members(members, in_any);
	}
	return members;
}

/* A KeyValueSource for use outside the executor. "kinds" points to the ValueKinds to evaluate. */
bool
stride_evaluate_key(void *kinds, const KeyTest *test, NullableDatum *value)
{
	Expr *result = test->value;

	if ((test->value_kind & *(int *) kinds) == 0)
		return false;
	Assert(test->value_kind <= VALUE_STABLE);
	if (!IsA(result, Const))
		result = evaluate_expr(result, exprType((Node *) result), exprTypmod((Node *) result),
							   exprCollation((Node *) result));
	*value = (NullableDatum){((Const *) result)->constvalue, ((Const *) result)->constisnull};
	return true;
}

Survivors
stride_prune(const KeyTests *tests, PartitionDesc partitions, KeyValueSource source, void *state)
{
	Pruning pruning;

	pruning.key = tests;
	pruning.bounds = partitions->boundinfo;
	pruning.npartitions = partitions->nparts;
	pruning.source = source;
	pruning.state = state;
	pruning.found = (Survivors){.reaches_gap = partitions->nparts == 0, .last_covered = -1};
	if (partitions->nparts > 0)
		pruning.found.members = prune_conjunction(&pruning, tests->top);
	return pruning.found;
}

/*
 * preprocess.c
 *		Turns scan keys into bounds, and decides which columns are sought and which only tested.
 */
#include "postgres.h"

#include "base/counters.h"
#include "base/settings.h"
#include "bounds/builder.h"
#include "bounds/preprocess.h"
#include "compat/version.h"

Fallback
stride_known_disorder(const KeyLayout *layout, int ncolumns)
{
	if (ncolumns <= layout->nfixed)
		return FALLBACK_NONE;
	if (stride_was_seen_out_of_order(layout->index))
		return FALLBACK_OUT_OF_ORDER;
	if (ncolumns <= layout->nsound)
		return FALLBACK_NONE;
	return layout->columns[layout->nsound].comparator.fault == COLLATION_MISSING
			   ? FALLBACK_MISSING_LOCALE
			   : FALLBACK_COLLATION_VERSION;
}

static bool
has_value(const Edge *edge)
{
	return edge->set && !edge->value.isnull;
}

static bool
is_range_of_values(const ColumnBounds *column)
{
	return column->test == TEST_RANGE &&
		   (has_value(&column->edges[SIDE_LOW]) || has_value(&column->edges[SIDE_HIGH]));
}

static bool
range_is_costly(const Bounds *bounds, int n)
{
	const ColumnBounds *column = &bounds->columns[n];

	return is_range_of_values(column) &&
		   (compares_by_function(&bounds->layout->columns[n].comparator) ||
			column->edges[SIDE_LOW].row != NULL || column->edges[SIDE_HIGH].row != NULL);
}

static void
divide_work(Bounds *bounds, int group_columns)
{
	const ColumnBounds *columns = bounds->columns;
	int n = 0;
	int nrelied_on;

	while (n < bounds->ntested && columns[n].test == TEST_EQUAL)
		n++;
	bounds->nequal = n;
	bounds->nproven = n + (n < bounds->ntested && columns[n].test == TEST_RANGE);
	bounds->costly_range = bounds->nproven > n && range_is_costly(bounds, n);

	while (n < bounds->ntested && columns[n].test >= TEST_EQUAL)
		n++;
	n += n < bounds->ntested && columns[n].test == TEST_RANGE;

	nrelied_on = n < bounds->ntested || group_columns > 0 ? Max(bounds->ntested, group_columns) : 0;
	bounds->disorder = stride_known_disorder(bounds->layout, nrelied_on);
	bounds->skips =
		n < bounds->ntested && stride_enable_skip_scan && bounds->disorder == FALLBACK_NONE;
	bounds->nsought = bounds->skips ? bounds->ntested : n;
	bounds->nsearched = bounds->disorder == FALLBACK_NONE ? bounds->ntested : n;

	Assert(bounds->nequal <= bounds->nproven && bounds->nproven <= bounds->nsought);
	Assert(bounds->nsought <= bounds->nsearched && bounds->nsearched <= bounds->ntested);
}

/*
 * Where we will not skip, stock code is faster if it can. But it too loses rows of an index that
 * is known to be out of order, and it takes a page's ends to prove a range.
 */
static Fallback
reason_to_let_stock_skip(const Bounds *bounds)
{
	if (!stride_enable_skip_scan)
		return FALLBACK_STOCK_SKIPS;
	if (bounds->disorder != FALLBACK_COLLATION_VERSION || bounds->rows != NULL)
		return FALLBACK_NONE;
	for (int n = bounds->layout->nfixed; n < bounds->ntested; n++)
	{
		if (!bounds->layout->columns[n].comparator.fixed_order &&
			is_range_of_values(&bounds->columns[n]))
			return FALLBACK_NONE;
	}
	return FALLBACK_COLLATION_VERSION;
}

/* The low end's values are in place. */
static inline void
finish_point(Bounds *bounds, int ncolumns)
{
	SearchKey *low = &bounds->ends[SIDE_LOW];
	SearchKey *high = &bounds->ends[SIDE_HIGH];

	for (int i = 0; i < ncolumns; i++)
		high->values[i] = low->values[i];
	low->ncolumns = high->ncolumns = ncolumns;
	low->after = false;
	high->after = true;
	bounds->nequal = bounds->nproven = bounds->nsought = bounds->nsearched = bounds->ntested =
		ncolumns;
}

void
stride_bounds_set_point(Bounds *bounds, const SearchKey *key)
{
	Assert(key->ncolumns > 0);
	bounds->empty = bounds->skips = bounds->costly_range = false;
	bounds->rows = NULL;
	bounds->point = true;
	for (int i = 0; i < key->ncolumns; i++)
		bounds->ends[SIDE_LOW].values[i] = key->values[i];
	finish_point(bounds, key->ncolumns);
}

/* The inner side of a nested loop comes here once for each outer row. */
static inline bool
set_point(Bounds *bounds, const ScanKeyData *keys, int nkeys)
{
	Builder builder = {bounds, 0, FALLBACK_NONE};
	SearchKey *low = &bounds->ends[SIDE_LOW];

	for (int i = 0; i < nkeys; i++)
	{
		const ScanKeyData *key = &keys[i];

		if (key->sk_flags != 0 || key->sk_strategy != BTEqualStrategyNumber ||
			key->sk_attno != i + 1)
			return false;
		if (unlikely(bounds->comparators[i] == NULL))
		{
			builder.column = i;
			bounds->comparators[i] = stride_builder_comparator(&builder, key);
			if (bounds->comparators[i] == NULL)
				return false;
		}
		set_argument(&builder, &low->values[i], bounds->comparators[i], key->sk_argument);
	}
	finish_point(bounds, nkeys);
	return nkeys > 0 && builder.fallback == FALLBACK_NONE;
}

static pg_noinline Fallback
set_columns(Bounds *bounds, const ScanKeyData *keys, int nkeys, int group_columns)
{
	Builder builder = {bounds, 0, FALLBACK_NONE};
	int keys_on_column[INDEX_MAX_KEYS];

	bounds->ntested = 0;
	memset(bounds->columns, 0, bounds->layout->ncolumns * sizeof(ColumnBounds));
	memset(keys_on_column, 0, bounds->layout->ncolumns * sizeof(int));
	for (int i = 0; i < nkeys; i++)
	{
		builder.column = keys[i].sk_attno - 1;
		if (builder.column < 0 || builder.column >= bounds->layout->ncolumns)
			elog(ERROR, "scan key names column %d, which is not a key column", keys[i].sk_attno);
		stride_builder_add_key(&builder, &keys[i], &bounds->comparators[i]);
		keys_on_column[builder.column]++;
		bounds->ntested = Max(bounds->ntested, builder.column + 1);
	}
	for (builder.column = 0; builder.column < bounds->ntested; builder.column++)
		stride_builder_finish(&builder, keys_on_column[builder.column]);

	if (builder.fallback == FALLBACK_NONE && !bounds->empty)
	{
		divide_work(bounds, group_columns);
		if (STOCK_HAS_SKIP_SCAN && bounds->nsought < bounds->ntested && group_columns == 0)
			builder.fallback = reason_to_let_stock_skip(bounds);
		stride_bounds_extend(bounds, &bounds->ends[SIDE_LOW], 0, SIDE_LOW);
		stride_bounds_extend(bounds, &bounds->ends[SIDE_HIGH], 0, SIDE_HIGH);
	}
	return builder.fallback;
}

Fallback
stride_bounds_set(Bounds *bounds, const ScanKeyData *keys, int nkeys, int group_columns)
{
	if (unlikely(bounds->rescan_context != NULL))
		MemoryContextReset(bounds->rescan_context);
	bounds->empty = bounds->skips = bounds->costly_range = false;
	bounds->rows = NULL;
	bounds->point = group_columns == 0 && set_point(bounds, keys, nkeys);
	return bounds->point ? FALLBACK_NONE : set_columns(bounds, keys, nkeys, group_columns);
}

/*
 * bounds.c
 *		A scan's conditions, restated as bounds on each column in index order.
 */
#include "postgres.h"

#include "bounds/builder.h"
#include "compat/version.h"
#include "settings.h"

Size
stride_bounds_size(int ncolumns, int nkeys)
{
	return ncolumns * (sizeof(ColumnBounds) + 2 * sizeof(KeyValue)) +
		   MAXALIGN(nkeys * sizeof(KeyComparator *));
}

void
stride_bounds_init(Bounds *bounds, const KeyLayout *layout, char *memory)
{
	KeyValue *values = (KeyValue *) (memory + layout->ncolumns * sizeof(ColumnBounds));

	bounds->layout = layout;
	bounds->columns = (ColumnBounds *) memory;
	bounds->ends[SIDE_LOW].values = values;
	bounds->ends[SIDE_HIGH].values = values + layout->ncolumns;
	bounds->comparators = (const KeyComparator **) (values + 2 * (Size) layout->ncolumns);
}

void
stride_bounds_free(Bounds *bounds)
{
	if (bounds->rescan_context != NULL)
		MemoryContextDelete(bounds->rescan_context);
}

bool
stride_bounds_extend(Bounds *bounds, SearchKey *key, int ncolumns, Side side)
{
	bool exact = true;

	key->after = side == SIDE_HIGH;
	for (key->ncolumns = ncolumns; key->ncolumns < bounds->ntested;)
	{
		ColumnBounds *column = &bounds->columns[key->ncolumns];
		const Edge *edge = &column->edges[side];
		bool strict = edge->strict;

		if (column->test == TEST_ARRAY)
		{
			column->array->current = side == SIDE_LOW ? 0 : column->array->count - 1;
			array_element(column->array, column->array->current, &key->values[key->ncolumns++]);
			continue;
		}
		if (!edge->set)
			return false;

		key->values[key->ncolumns++] = edge->value;
		if (column->test == TEST_EQUAL)
			continue;

		exact = false;
		if (edge->row != NULL)
		{
			for (int i = 1; i < edge->row->nordered; i++)
				key->values[key->ncolumns++] = edge->row->members[i].value;
			strict = edge->row->strict && edge->row->nordered == edge->row->nmembers;
		}
		if (strict)
			key->after = !key->after;
		if (strict || edge->row != NULL)
			break;
	}
	return exact;
}

static void
divide_work(Bounds *bounds)
{
	const ColumnBounds *columns = bounds->columns;
	int n = 0;

	while (n < bounds->ntested && columns[n].test == TEST_EQUAL)
		n++;
	bounds->nproven = n + (n < bounds->ntested && columns[n].test == TEST_RANGE);

	while (n < bounds->ntested && columns[n].test >= TEST_EQUAL)
		n++;
	bounds->nsought = stride_enable_skip_scan
						  ? bounds->ntested
						  : n + (n < bounds->ntested && columns[n].test == TEST_RANGE);
}

/* The inner side of a nested loop comes here once for each outer row. */
static inline bool
set_point(Bounds *bounds, const ScanKeyData *keys, int nkeys)
{
	Builder builder = {bounds, 0, FALLBACK_NONE};
	SearchKey *low = &bounds->ends[SIDE_LOW];
	SearchKey *high = &bounds->ends[SIDE_HIGH];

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
		high->values[i] = low->values[i];
	}

	low->ncolumns = high->ncolumns = nkeys;
	low->after = false;
	high->after = true;
	bounds->nproven = bounds->nsought = bounds->ntested = nkeys;
	return nkeys > 0 && builder.fallback == FALLBACK_NONE;
}

Fallback
stride_bounds_set(Bounds *bounds, const ScanKeyData *keys, int nkeys, bool for_groups)
{
	Builder builder = {bounds, 0, FALLBACK_NONE};
	int keys_on_column[INDEX_MAX_KEYS];

	if (bounds->rescan_context != NULL)
		MemoryContextReset(bounds->rescan_context);
	bounds->empty = false;
	bounds->rows = NULL;
	bounds->point = !for_groups && set_point(bounds, keys, nkeys);
	if (bounds->point)
		return FALLBACK_NONE;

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
		divide_work(bounds);
		if (STOCK_HAS_SKIP_SCAN && bounds->nsought < bounds->ntested && !for_groups)
			return FALLBACK_STOCK_SKIPS;
		stride_bounds_extend(bounds, &bounds->ends[SIDE_LOW], 0, SIDE_LOW);
		stride_bounds_extend(bounds, &bounds->ends[SIDE_HIGH], 0, SIDE_HIGH);
	}
	return builder.fallback;
}

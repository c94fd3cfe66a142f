/*
 * bounds.c
 *		A scan's conditions, restated as bounds on each column in index order.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "bounds/bounds.h"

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
	bounds->rescan_context = NULL;
}

bool
stride_bounds_extend(Bounds *bounds, SearchKey *key, int ncolumns, Side side)
{
	bool exact = true;

	Assert(!bounds->point && !bounds->empty);
	key->after = side == SIDE_HIGH;
	for (key->ncolumns = ncolumns; key->ncolumns < bounds->nsearched;)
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

/*
 * filter.c
 *		Tests the tuples of a locked leaf, one column at a time.
 *
 * Each pass is one tight loop without a branch on the outcome. It compacts the selection, so later
 * columns see only the survivors.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "bounds/filter.h"

static inline bool
tuple_passes(Bounds *bounds, int n, IndexTuple tuple)
{
	const KeyColumn *column = &bounds->layout->columns[n];
	ColumnBounds *tests = &bounds->columns[n];
	AttributeCursor cursor = attribute_cursor(tuple);
	const char *attribute = seek_attribute(&cursor, bounds->layout, n);
	bool equal;

	switch (tests->test)
	{
		case TEST_EQUAL:
			return attribute_equals(column, attribute, &tests->edges[SIDE_LOW].value);
		case TEST_ARRAY:
			stride_array_locate(tests->array, column, attribute, &equal);
			return equal;
		default:
			return !outside_edge(column, attribute, tests, SIDE_LOW) &&
				   !outside_edge(column, attribute, tests, SIDE_HIGH);
	}
}

static pg_noinline int
filter_any(Bounds *bounds, int n, Page page, OffsetNumber *offsets, int count)
{
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		offsets[kept] = offsets[i];
		kept += tuple_passes(bounds, n, page_tuple(page, offsets[i]));
	}
	return kept;
}

typedef struct OrdinalRange
{
	int64 least;
	int64 greatest;
} OrdinalRange;

/* The non-NULL values that pass a column's edges, if they form a range of ordinals. */
static bool
find_ordinal_range(const KeyColumn *column, const ColumnBounds *tests, OrdinalRange *range)
{
	*range = (OrdinalRange){PG_INT64_MIN, PG_INT64_MAX};
	if (tests->test == TEST_ARRAY)
		return false;

	for (Side side = SIDE_LOW; side <= SIDE_HIGH; side++)
	{
		const Edge *edge = &tests->edges[side];
		bool bounds_below = (side == SIDE_LOW) == (column->order_sign > 0);

		if (!edge->set || (edge->value.isnull && edge->strict))
			continue;
		if (!kind_is_ordinal(edge->value.kind) ||
			(edge->strict && edge->value.ordinal == (bounds_below ? PG_INT64_MAX : PG_INT64_MIN)))
			return false;
		if (bounds_below)
			range->least = edge->value.ordinal + edge->strict;
		else
			range->greatest = edge->value.ordinal - edge->strict;
	}
	return range->least <= range->greatest;
}

#define MASK_BITS 64

/*
 * One subtraction and one comparison serve every operator. Verdicts gather in a word, since a store
 * whose address depended on one would hold up the next tuple's loads.
 */
static pg_attribute_always_inline int
filter_ordinals(KeyKind kind, Bounds *bounds, int n, OrdinalRange range, Page page, Page next_page,
				OffsetNumber *offsets, int count)
{
	int fixed_offset = bounds->layout->columns[n].fixed_offset;
	uint64 least = (uint64) range.least;
	uint64 width = (uint64) range.greatest - least;
	int kept = 0;

	for (int first = 0; first < count; first += MASK_BITS)
	{
		OffsetNumber *chunk = offsets + first;
		uint64 passed = 0;
		uint64 with_nulls = 0;

		for (int i = Min(count - first, MASK_BITS) - 1; i >= 0; i--)
		{
			IndexTuple tuple = page_tuple(page, chunk[i]);

			/* Leaves are laid out alike. In a burst these would stall; here they are free. */
			PREFETCH(next_page + ((char *) tuple - page), 0, 2);
			if (unlikely(IndexTupleHasNulls(tuple)))
			{
				with_nulls |= UINT64CONST(1) << i;
				passed = 2 * passed + 1;
			}
			else
				passed = 2 * passed +
						 ((uint64) attribute_ordinal(kind, (char *) tuple + fixed_offset) - least <=
						  width);
		}
		for (; passed != 0; passed &= passed - 1)
		{
			int i = pg_rightmost_one_pos64(passed);

			if (likely((with_nulls >> i & 1) == 0) || filter_any(bounds, n, page, &chunk[i], 1) > 0)
				offsets[kept++] = chunk[i];
		}
	}
	return kept;
}

/* For a column whose edges are all of its own kind, or NULL. */
static pg_attribute_always_inline int
filter_edges(KeyKind kind, Bounds *bounds, int n, Page page, OffsetNumber *offsets, int count)
{
	const KeyColumn *column = &bounds->layout->columns[n];
	const Edge *low = &bounds->columns[n].edges[SIDE_LOW];
	const Edge *high = &bounds->columns[n].edges[SIDE_HIGH];
	bool has_low = low->set && !low->value.isnull;
	bool has_high = high->set && !high->value.isnull;
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		IndexTuple tuple = page_tuple(page, offsets[i]);
		AttributeCursor cursor = attribute_cursor(tuple);
		const char *attribute =
			n == 0 ? first_attribute(tuple) : seek_attribute(&cursor, bounds->layout, n);

		if (attribute != NULL &&
			(!has_low ||
			 compare_attribute_as(kind, column, attribute, &low->value) >= (int) low->strict) &&
			(!has_high ||
			 compare_attribute_as(kind, column, attribute, &high->value) <= -(int) high->strict))
			offsets[kept++] = offsets[i];
	}
	return kept;
}

static bool
edges_are_inlined(const KeyColumn *column, const ColumnBounds *tests)
{
	for (Side side = SIDE_LOW; side <= SIDE_HIGH; side++)
	{
		const Edge *edge = &tests->edges[side];

		if (edge->set && !edge->value.isnull && edge->value.kind != column->comparator.column_kind)
			return false;
	}
	return true;
}

/*
 * Whether all tuples pass a range of another type, such as timestamptz for a timestamp column.
 * Those comparisons are slow, but every value between two that pass does too; key/zone.h has seen
 * to that. The extremes are found by the values themselves, wherever they lie.
 */
static bool
extremes_pass(Bounds *bounds, int n, Page page, const OffsetNumber *offsets, int count)
{
	KeyKind kind = bounds->layout->columns[n].comparator.column_kind;
	OrdinalRange seen = {PG_INT64_MAX, PG_INT64_MIN};
	IndexTuple least = NULL;
	IndexTuple greatest = NULL;

	for (int i = 0; i < count; i++)
	{
		AttributeCursor cursor = attribute_cursor(page_tuple(page, offsets[i]));
		const char *attribute = seek_attribute(&cursor, bounds->layout, n);
		int64 ordinal;

		if (attribute == NULL)
			return false;
		ordinal = attribute_ordinal(kind, attribute);
		if (ordinal <= seen.least)
		{
			seen.least = ordinal;
			least = cursor.tuple;
		}
		if (ordinal >= seen.greatest)
		{
			seen.greatest = ordinal;
			greatest = cursor.tuple;
		}
	}
	return least != NULL && greatest != NULL && tuple_passes(bounds, n, least) &&
		   tuple_passes(bounds, n, greatest);
}

static __attribute__((flatten)) int
filter_column(Bounds *bounds, int n, Page page, Page next_page, OffsetNumber *offsets, int count)
{
	const KeyColumn *column = &bounds->layout->columns[n];
	const ColumnBounds *tests = &bounds->columns[n];
	KeyKind column_kind = column->comparator.column_kind;
	OrdinalRange range;

#define FILTER_CASE(kind)                                                                          \
	case kind:                                                                                     \
		return filter_ordinals(kind, bounds, n, range, page, next_page, offsets, count);

	if (column->fixed_offset >= 0 && find_ordinal_range(column, tests, &range))
	{
		switch (column_kind)
		{
			FOR_EACH_ORDINAL_KIND(FILTER_CASE)
			default:
				break;
		}
	}

#define EDGES_CASE(kind)                                                                           \
	case kind:                                                                                     \
		return filter_edges(kind, bounds, n, page, offsets, count);

	if (tests->test == TEST_RANGE && edges_are_inlined(column, tests))
	{
		switch (column_kind)
		{
			FOR_EACH_KEY_KIND(EDGES_CASE)
		}
	}
	if (tests->test == TEST_RANGE && kind_is_ordinal(column_kind) && count > 2 &&
		extremes_pass(bounds, n, page, offsets, count))
		return count;
	return filter_any(bounds, n, page, offsets, count);
}

void
stride_filter_columns(Bounds *bounds, int from, int to, Page page, Selection *selection, int first)
{
	Assert(page_is_locked(page));
	Assert(!bounds->point && to <= bounds->ntested);
	Assert(first <= selection->count);
	for (int n = from; n < to; n++)
	{
		if (bounds->columns[n].test != TEST_NONE)
			selection->count =
				first + filter_column(bounds, n, page, selection->next_page,
									  selection->offsets + first, selection->count - first);
	}
}

/* The first pair that differs decides; a NULL reached before that makes the result unknown. */
static bool
row_passes(const KeyLayout *layout, const RowTest *row, IndexTuple tuple)
{
	AttributeCursor cursor = attribute_cursor(tuple);

	for (int i = 0; i < row->nmembers; i++)
	{
		const RowMember *member = &row->members[i];
		const KeyColumn *column = &layout->columns[member->column];
		const char *attribute;
		int order;

		if (member->column < cursor.column)
			cursor = attribute_cursor(tuple);
		attribute = seek_attribute(&cursor, layout, member->column);
		if (attribute == NULL || member->value.isnull)
			return false;

		order = compare_attribute(column, attribute, &member->value) * column->order_sign;
		if (order != 0)
			return order == row->wanted_sign;
	}
	return !row->strict;
}

/* Whether an end of the scan is the whole row, so that nearly every tuple in the span passes it. */
static bool
span_implies_row(const Bounds *bounds, const RowTest *row)
{
	const ColumnBounds *tests = &bounds->columns[bounds->nequal];

	return bounds->costly_range && row->nordered == row->nmembers &&
		   (tests->edges[SIDE_LOW].row == row || tests->edges[SIDE_HIGH].row == row);
}

bool
stride_is_in_costly_range(const Bounds *bounds, IndexTuple tuple, KnownPrefix *known)
{
	const KeyColumn *column = &bounds->layout->columns[bounds->nequal];
	const ColumnBounds *tests = &bounds->columns[bounds->nequal];
	AttributeCursor cursor = attribute_cursor(tuple);
	const char *attribute;

	Assert(bounds->costly_range);
	if (repeats_prefix(known, tuple))
		return true;

	attribute = seek_attribute(&cursor, bounds->layout, bounds->nequal);
	for (Side side = SIDE_LOW; side <= SIDE_HIGH; side++)
	{
		const RowTest *row = tests->edges[side].row;

		if (row != NULL ? span_implies_row(bounds, row) && !row_passes(bounds->layout, row, tuple)
						: outside_edge(column, attribute, tests, side))
			return false;
	}
	if (bounds->rows == NULL)
		*known = known_prefix(&cursor);
	return true;
}

/* Keeps the selected tuples for which an expression of "tuple" holds. */
#define KEEP_SELECTED(selection, page, condition)                                                  \
	do                                                                                             \
	{                                                                                              \
		int nselected = (selection)->count;                                                        \
		int kept = 0;                                                                              \
		for (int i = 0; i < nselected; i++)                                                        \
		{                                                                                          \
			IndexTuple tuple = page_tuple(page, (selection)->offsets[i]);                          \
			if (condition)                                                                         \
				(selection)->offsets[kept++] = (selection)->offsets[i];                            \
		}                                                                                          \
		(selection)->count = kept;                                                                 \
	} while (0)

void
stride_filter_unsought(Bounds *bounds, Page page, Selection *selection, bool defers_range)
{
	const KeyLayout *layout = bounds->layout;
	KnownPrefix equal = {NULL};
	KnownPrefix in_range = {NULL};

	Assert(!bounds->point);
	if (bounds->nequal > 0)
		KEEP_SELECTED(
			selection, page,
			tuple_has_prefix(layout, &bounds->ends[SIDE_LOW], bounds->nequal, tuple, &equal));

	stride_filter_columns(bounds, bounds->nsought, bounds->ntested, page, selection, 0);
	for (const RowTest *row = bounds->rows; row != NULL; row = row->next)
	{
		if (!span_implies_row(bounds, row))
			KEEP_SELECTED(selection, page, row_passes(layout, row, tuple));
	}

	if (!bounds->costly_range)
		stride_filter_columns(bounds, bounds->nequal, bounds->nproven, page, selection, 0);
	else if (!defers_range)
		KEEP_SELECTED(selection, page, stride_is_in_costly_range(bounds, tuple, &in_range));
}

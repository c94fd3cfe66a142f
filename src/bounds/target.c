/*
 * target.c
 *		The next position at which a tuple could match: the logic of skipping and of arrays.
 *
 * The key counts like an odometer. A column that runs past its last possible value carries into
 * the one before it, and the columns after a changed one start again from their near edges.
 */
#include "postgres.h"

#include "common/int.h"

#include "bounds/target.h"

static inline Verdict
seek_under_prefix(Target *target, Bounds *bounds, int nshared, int ncolumns,
				  ScanDirection direction)
{
	target->nshared = nshared;
	target->exact = stride_bounds_extend(bounds, &target->key, ncolumns, near_side(direction));
	return VERDICT_SEEK;
}

static inline bool
move_to_element(Target *target, KeyArray *array, int column, int element)
{
	if (element < 0 || element >= array->count)
		return false;
	array->current = element;
	array_element(array, element, &target->key.values[column]);
	return true;
}

/*
 * Moves a column with a range, or with no test, past its present value. An ordinal's next value is
 * known, so the search can go straight to the later columns' edges under it.
 */
static inline bool
move_past_value(Target *target, Bounds *bounds, int n, ScanDirection direction)
{
	const KeyColumn *column = &bounds->layout->columns[n];
	const Edge *edge = &bounds->columns[n].edges[far_side(direction)];
	KeyValue *value = &target->key.values[n];
	bool limited = edge->set && !edge->value.isnull;
	int step = (int) direction * column->order_sign;
	int64 next;

	if (value->isnull && column->null_sign == (int) direction)
		return false;

	if (kind_is_ordinal(value->kind) && (!limited || kind_is_ordinal(edge->value.kind)) &&
		!pg_add_s64_overflow(value->ordinal, step, &next))
	{
		if (limited && (next == edge->value.ordinal ? edge->strict
													: (next > edge->value.ordinal) == (step > 0)))
			return false;
		value->ordinal = next;
		seek_under_prefix(target, bounds, n, n + 1, direction);
		return true;
	}

	target->key.ncolumns = target->nshared = n + 1;
	target->key.after = ScanDirectionIsForward(direction);
	target->exact = false;
	return true;
}

Verdict
stride_target_advance(Target *target, Bounds *bounds, int ncolumns, ScanDirection direction)
{
	Assert(!bounds->point && ncolumns <= bounds->layout->ncolumns);
	for (int n = ncolumns - 1; n >= 0; n--)
	{
		ColumnBounds *tests = &bounds->columns[n];

		if (tests->test == TEST_ARRAY)
		{
			if (move_to_element(target, tests->array, n, tests->array->current + direction))
				return seek_under_prefix(target, bounds, n, n + 1, direction);
		}
		else if (tests->test != TEST_EQUAL && move_past_value(target, bounds, n, direction))
			return VERDICT_SEEK;
	}
	return VERDICT_END;
}

Verdict
stride_target_examine(Target *target, Bounds *bounds, IndexTuple tuple, int ncolumns,
					  ScanDirection direction)
{
	AttributeCursor cursor = attribute_cursor(tuple);

	Assert(!bounds->point && ncolumns <= bounds->layout->ncolumns);
	target->source = tuple;
	for (int n = 0; n < ncolumns; n++)
	{
		const KeyColumn *column = &bounds->layout->columns[n];
		const char *attribute = next_attribute(&cursor, bounds->layout);
		ColumnBounds *tests = &bounds->columns[n];
		int ahead = 0; /* the attribute falls short of what the column allows, or overshoots it */

		if (tests->test == TEST_ARRAY)
		{
			bool equal;
			int element = stride_array_locate(tests->array, column, attribute, &equal);

			if (!equal && ScanDirectionIsBackward(direction))
				element--;
			if (!move_to_element(target, tests->array, n, element))
				return stride_target_advance(target, bounds, n, direction);
			if (!equal)
				return seek_under_prefix(target, bounds, n, n + 1, direction);
			continue;
		}

		/* The caller keeps within the scan's ends, which prove the first columns. */
		if (n >= bounds->nproven && tests->test == TEST_EQUAL)
			ahead = compare_attribute(column, attribute, &tests->edges[SIDE_LOW].value) * direction;
		else if (n >= bounds->nproven && tests->test == TEST_RANGE)
			ahead = outside_edge(column, attribute, tests, near_side(direction))
						? -1
						: outside_edge(column, attribute, tests, far_side(direction));

		if (ahead < 0)
			return seek_under_prefix(target, bounds, n, n, direction);
		if (ahead > 0)
			return stride_target_advance(target, bounds, n, direction);
		value_set_attribute(&target->key.values[n], column, attribute);
	}
	return VERDICT_MATCH;
}

void
stride_target_end_of_run(Target *target, Bounds *bounds, ScanDirection direction)
{
	int last = bounds->nsought - 1;

	Assert(last >= 0);
	if (bounds->columns[last].test == TEST_RANGE)
		stride_bounds_extend(bounds, &target->key, last, far_side(direction));
	else
	{
		target->key.ncolumns = bounds->nsought;
		target->key.after = ScanDirectionIsForward(direction);
	}
}

void
stride_target_detach(Target *target, const Bounds *bounds)
{
	Size size = target->source != NULL ? IndexTupleSize(target->source) : 0;
	bool copied = false;

	for (int n = 0; n < target->key.ncolumns; n++)
	{
		KeyValue *value = &target->key.values[n];
		uintptr_t offset = (uintptr_t) value->datum - (uintptr_t) target->source;

		if (value->isnull || kind_is_ordinal(value->kind) || bounds->layout->columns[n].by_value ||
			offset >= size)
			continue;

		if (target->source_copy == NULL)
			target->source_copy = MemoryContextAlloc(bounds->scan_context, INDEX_SIZE_MASK);
		if (!copied)
			memcpy(target->source_copy, target->source, size);
		copied = true;
		value_set_datum(value, value->comparator, PointerGetDatum(target->source_copy + offset));
	}
	target->source = NULL;
}

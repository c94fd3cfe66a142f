/*
 * array.c
 *		The elements of an IN list or ANY array, distinct and in index order.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "key/array.h"

typedef struct ElementOrder
{
	FmgrInfo *function; /* NULL for ordinals */
	Oid collation;
} ElementOrder;

static inline int
compare_elements(const ArrayElement *a, const ArrayElement *b, const ElementOrder *order)
{
	if (order->function == NULL)
		return (a->ordinal > b->ordinal) - (a->ordinal < b->ordinal);
	return DatumGetInt32(FunctionCall2Coll(order->function, order->collation, a->datum, b->datum));
}

#define ST_SORT sort_elements
#define ST_ELEMENT_TYPE ArrayElement
#define ST_COMPARE(a, b, order) compare_elements(a, b, order)
#define ST_COMPARE_ARG_TYPE const ElementOrder
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static void
read_elements(KeyArray *array, Datum datum)
{
	ArrayType *source = DatumGetArrayTypeP(datum);
	KeyKind kind = array->comparator->argument_kind;
	int16 length;
	bool by_value;
	char alignment;
	Datum *datums;
	bool *nulls;
	int count;

	get_typlenbyvalalign(ARR_ELEMTYPE(source), &length, &by_value, &alignment);
	deconstruct_array(source, ARR_ELEMTYPE(source), length, by_value, alignment, &datums, &nulls,
					  &count);

	array->elements = palloc(count * sizeof(ArrayElement));
	for (int i = 0; i < count; i++)
	{
		if (nulls[i])
			continue;
		if (kind_is_ordinal(kind))
			array->elements[array->count++].ordinal = datum_ordinal(kind, datums[i]);
		else
			array->elements[array->count++].datum = datums[i];
	}
	pfree(datums);
	pfree(nulls);
}

KeyArray *
stride_array_create(const KeyColumn *column, const KeyComparator *comparator,
					FmgrInfo *element_order, Datum datum)
{
	KeyArray *array = palloc0(sizeof(KeyArray));
	ElementOrder order = {kind_is_ordinal(comparator->argument_kind) ? NULL : element_order,
						  comparator->collation};
	ArrayElement *elements;
	int distinct = 0;

	array->comparator = comparator;
	read_elements(array, datum);
	elements = array->elements;
	sort_elements(elements, array->count, &order);

	for (int i = 0; i < array->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (distinct == 0 || compare_elements(&elements[distinct - 1], &elements[i], &order) != 0)
			elements[distinct++] = elements[i];
	}
	array->count = distinct;

	for (int i = 0; column->order_sign < 0 && i < distinct / 2; i++)
	{
		ArrayElement swapped = elements[i];

		elements[i] = elements[distinct - 1 - i];
		elements[distinct - 1 - i] = swapped;
	}
	return array;
}

/* Scans move through an array in small steps, so this gallops from the current element. */
int
stride_array_locate(KeyArray *array, const KeyColumn *column, const char *attribute, bool *equal)
{
	int low = 0;
	int high = array->count;
	int next = array->current;

	*equal = false;
	for (int step = 1; low < high; step = Min(step * 2, array->count))
	{
		KeyValue element;
		int order;

		array_element(array, next, &element);
		order = compare_attribute(column, attribute, &element);
		if (order == 0)
		{
			*equal = true;
			return array->current = next;
		}
		if (order > 0)
			low = next + 1;
		else
			high = next;

		next += order * step;
		if (next < low || next >= high)
			next = low + (high - low) / 2;
	}
	array->current = Min(low, array->count - 1);
	return low;
}

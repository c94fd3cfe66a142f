/*
 * array.h
 *		The elements of an IN list or ANY array, distinct and in index order.
 */
#ifndef STRIDE_KEY_ARRAY_H
#define STRIDE_KEY_ARRAY_H

#include "key/value.h"

typedef union ArrayElement
{
	int64 ordinal; /* if the comparator's kinds are ordinal */
	Datum datum;
} ArrayElement;

typedef struct KeyArray
{
	const KeyComparator *comparator;
	ArrayElement *elements;
	int count;
	int current; /* the element that the scan is at; searches start from it */
} KeyArray;

/*
 * Leaves out NULLs. "element_order" compares two elements, and may be NULL for ordinal kinds.
 * Elements point into the array, or into a detoasted copy in the current memory context.
 */
extern KeyArray *stride_array_create(const KeyColumn *column, const KeyComparator *comparator,
									 FmgrInfo *element_order, Datum datum);

/* Finds the first element that does not precede an attribute; "count" if there is none. */
extern int stride_array_locate(KeyArray *array, const KeyColumn *column, const char *attribute,
							   bool *equal);

static inline void
array_element(const KeyArray *array, int n, KeyValue *value)
{
	Assert(n >= 0 && n < array->count);
	if (kind_is_ordinal(array->comparator->argument_kind))
		value_set_ordinal(value, array->comparator, array->elements[n].ordinal);
	else
		value_set_datum(value, array->comparator, array->elements[n].datum);
}

#endif

/*
 * prefix.c
 *		Testing the leading columns of a tuple whose bytes are new.
 */
#include "postgres.h"

#include "key/prefix.h"

KnownPrefix
stride_match_prefix(const KeyLayout *layout, const SearchKey *key, int ncolumns, IndexTuple tuple)
{
	AttributeCursor cursor = attribute_cursor(tuple);

	Assert(ncolumns > 0);
	for (int i = 0; i < ncolumns; i++)
	{
		if (!attribute_equals(&layout->columns[i], next_attribute(&cursor, layout),
							  &key->values[i]))
			return (KnownPrefix){NULL};
	}
	return known_prefix(&cursor);
}

int
stride_columns_in_common(const KeyLayout *layout, int ncolumns, IndexTuple a, IndexTuple b)
{
	AttributeCursor on_a = attribute_cursor(a);
	AttributeCursor on_b = attribute_cursor(b);

	for (int i = 0; i < ncolumns && a != b; i++)
	{
		KeyValue value;

		value_set_attribute(&value, &layout->columns[i], next_attribute(&on_b, layout));
		if (!attribute_equals(&layout->columns[i], next_attribute(&on_a, layout), &value))
			return i;
	}
	return ncolumns;
}

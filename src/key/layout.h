/*
 * layout.h
 *		An index's key columns, and finding them within a tuple.
 */
#ifndef STRIDE_KEY_LAYOUT_H
#define STRIDE_KEY_LAYOUT_H

#include "access/itup.h"
#include "utils/relcache.h"

#include "compat/c.h"
#include "key/types.h"

typedef struct KeyColumn
{
	KeyComparator comparator; /* against values of the column's own type */
	int16 length;			  /* as pg_attribute.attlen */
	int16 fixed_offset;		  /* from the start of a tuple without NULLs; -1 if it varies */
	uint8 alignment;		  /* in bytes */
	bool by_value;
	int8 order_sign; /* -1 if DESC, else 1 */
	int8 null_sign;	 /* -1 if NULLS FIRST, else 1 */
} KeyColumn;

typedef struct KeyLayout
{
	Relation index;
	int ncolumns;
	int nknown; /* leading columns that are not KEY_OPAQUE */
	int nfixed; /* leading columns whose order cannot change */
	int nsound; /* leading columns whose collation has no fault */
	KeyColumn *columns;
} KeyLayout;

/* "columns" needs room for each key column. */
extern void stride_layout_init(KeyLayout *layout, Relation index, KeyColumn *columns);
extern STRIDE_NORETURN void stride_report_corrupt_tuple(const KeyLayout *layout);

/*
 * Walks a tuple's attributes from left to right, so that reaching each costs one step whatever
 * the widths and NULLs before it. An attribute is a pointer into the tuple, or NULL for SQL NULL.
 */
typedef struct AttributeCursor
{
	IndexTuple tuple;
	uint32 offset;
	int column;
} AttributeCursor;

static inline AttributeCursor
attribute_cursor(IndexTuple tuple)
{
	return (AttributeCursor){tuple, IndexInfoFindDataOffset(tuple->t_info), 0};
}

static inline bool
attribute_is_null(IndexTuple tuple, int column)
{
	return unlikely(IndexTupleHasNulls(tuple)) &&
		   att_isnull(column, (bits8 *) tuple + sizeof(IndexTupleData));
}

static inline const char *
first_attribute(IndexTuple tuple)
{
	if (likely(!IndexTupleHasNulls(tuple)))
		return (const char *) tuple + IndexInfoFindDataOffset(0);
	if (attribute_is_null(tuple, 0))
		return NULL;
	return (const char *) tuple + IndexInfoFindDataOffset(INDEX_NULL_MASK);
}

static pg_attribute_always_inline const char *
next_attribute(AttributeCursor *cursor, const KeyLayout *layout)
{
	const KeyColumn *column = &layout->columns[cursor->column];
	const char *base = (const char *) cursor->tuple;
	uint32 start = cursor->offset;

	Assert(cursor->column < layout->ncolumns);
	if (attribute_is_null(cursor->tuple, cursor->column++))
		return NULL;

	/* Padding is zero, and a short varlena header, which takes none, is not. */
	if (column->length != -1 || base[start] == 0)
		start = TYPEALIGN(column->alignment, start);

	if (column->length > 0)
		cursor->offset = start + column->length;
	else
	{
		cursor->offset =
			start + (column->length == -1 ? VARSIZE_ANY(base + start) : strlen(base + start) + 1);
		if (unlikely(cursor->offset > IndexTupleSize(cursor->tuple)))
			stride_report_corrupt_tuple(layout);
	}
	return base + start;
}

/* Passes over the attributes before "column", and returns that one. */
static pg_attribute_always_inline const char *
seek_attribute(AttributeCursor *cursor, const KeyLayout *layout, int column)
{
	Assert(column >= cursor->column);
	while (cursor->column < column)
		(void) next_attribute(cursor, layout);
	return next_attribute(cursor, layout);
}

#endif

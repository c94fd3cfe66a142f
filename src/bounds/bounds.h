/*
 * bounds.h
 *		A scan's conditions, restated as bounds on each column in index order.
 *
 * DESC and NULLS FIRST disappear here: NULL is a value at one end of a column, IS NULL is equality
 * with it, and every other condition has an edge that excludes it.
 */
#ifndef STRIDE_BOUNDS_BOUNDS_H
#define STRIDE_BOUNDS_BOUNDS_H

#include "access/sdir.h"
#include "access/skey.h"

#include "base/fallback.h"
#include "key/array.h"

typedef enum Side
{
	SIDE_LOW,
	SIDE_HIGH
} Side;

/* The side from which a scan enters a range, and the side by which it leaves. */
#define near_side(direction) (ScanDirectionIsForward(direction) ? SIDE_LOW : SIDE_HIGH)
#define far_side(direction) (ScanDirectionIsForward(direction) ? SIDE_HIGH : SIDE_LOW)

typedef struct RowMember
{
	int column;
	KeyComparator comparator;
	KeyValue value;
} RowMember;

/* A row comparison. It gives its first column an edge, and is checked on each tuple as well. */
typedef struct RowTest
{
	struct RowTest *next;
	int wanted_sign; /* of tuple against row, in the types' order */
	bool strict;
	int nmembers;
	int nordered; /* leading members whose order is the index's, and so name a position */
	RowMember members[FLEXIBLE_ARRAY_MEMBER];
} RowTest;

typedef struct Edge
{
	bool set;
	bool strict;
	const RowTest *row; /* continues this edge into the next columns */
	KeyValue value;
} Edge;

typedef enum ColumnTest
{
	TEST_NONE,
	TEST_RANGE,
	TEST_EQUAL, /* both edges hold the value */
	TEST_ARRAY	/* the array has absorbed any edges */
} ColumnTest;

typedef struct ColumnBounds
{
	ColumnTest test;
	KeyArray *array;
	Edge edges[2];
} ColumnBounds;

typedef struct Bounds
{
	const KeyLayout *layout;
	const KeyComparator **comparators; /* for each scan key, found at its first use */
	MemoryContext scan_context;
	MemoryContext rescan_context; /* arrays, rows and detoasted values; created when needed */

	bool empty; /* no tuple can match */
	bool point; /* plain equalities on leading columns: "columns" is not filled in */

	/* Every match lies between these two positions. */
	SearchKey ends[2];

	/*
	 * In an index that is in order, lying between the ends proves the first "nproven" columns, of
	 * which "nequal" have equalities and the last may have a range. Seeking within the span
	 * satisfies the first "nsought". Keys reach at most "nsearched". But order only finds the
	 * candidates: each is tested on all of the first "ntested" columns, and on the rows.
	 */
	int nequal;
	int nproven;
	int nsought;
	int nsearched;
	int ntested;
	bool skips;		   /* over the values of a sought column */
	bool costly_range; /* the proven range is best tested only on entries that are fetched */
	Fallback disorder; /* why nothing may be skipped, nor a group left */
	ColumnBounds *columns;
	RowTest *rows;
} Bounds;

/* The size of the zeroed, aligned memory that stride_bounds_init needs. */
extern Size stride_bounds_size(int ncolumns, int nkeys);
extern void stride_bounds_init(Bounds *bounds, const KeyLayout *layout, char *memory);

/* Frees what was made of the last keys. The bounds may then be set again. */
extern void stride_bounds_free(Bounds *bounds);

/*
 * Continues a key's first "ncolumns" values with the later columns' bounds on one side, which
 * gives the outermost position of a match under that prefix. Returns true if any tuple equal to
 * the result passes the tests of those later columns.
 */
extern bool stride_bounds_extend(Bounds *bounds, SearchKey *key, int ncolumns, Side side);

/* Whether an attribute lies outside a column's edge. */
static inline bool
outside_edge(const KeyColumn *column, const char *attribute, const ColumnBounds *bounds, Side side)
{
	const Edge *edge = &bounds->edges[side];
	int order;

	if (!edge->set)
		return false;
	order = compare_attribute(column, attribute, &edge->value);
	return order == 0 ? edge->strict : (order > 0) == (side == SIDE_HIGH);
}

#endif

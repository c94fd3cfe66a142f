/*
 * shape.h
 *		Finds the ways in which an index gives rows in a query's order.
 */
#ifndef STRIDE_NODES_ORDERED_SHAPE_H
#define STRIDE_NODES_ORDERED_SHAPE_H

#include "am/course.h"
#include "nodes/common/query_keys.h"

typedef struct OrderedShape
{
	ScanDirection direction;
	int ncolumns;	  /* of the prefix, each of whose groups is in that order */
	bool is_merged;	  /* there can be more than one group */
	bool moves_nulls; /* the order has NULLs at the other end of some column */
	int null_column;  /* in which they take a pass of their own; -1 if there is none */
	bool has_keyset;  /* an OR bounds the scan, which stock's price for it ignores */
	int nkeys;		  /* the query's leading keys that come in order */
	MergeKey keys[INDEX_MAX_KEYS];
} OrderedShape;

/*
 * A list of OrderedShapes, of which each has more keys, and a longer prefix, than the one before.
 */
extern List *stride_ordered_shapes(PlannerInfo *root, IndexOptInfo *index, List *keys);

#endif

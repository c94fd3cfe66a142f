/*
 * join_values.h
 *		The values that a join allows in a column, which can be read before the table is.
 */
#ifndef STRIDE_NODES_COMMON_JOIN_VALUES_H
#define STRIDE_NODES_COMMON_JOIN_VALUES_H

#include "nodes/common/append_paths.h"

/* A row whose column equals none of the values has no part in the query's result. */
typedef struct JoinValues
{
	Node *column;
	List *opfamilies; /* those in which the join's operator is equality */
	Oid collation;
	Oid type;	  /* of the values, as that operator takes them */
	Path *path;	  /* gives them, perhaps more than once */
	double share; /* of the column's distinct values that are among them */
} JoinValues;

/* For each column of a base relation, the cheapest source of values that costs under "most". */
extern List *stride_find_join_values(PlannerInfo *root, RelOptInfo *rel, Cost most);

/* Which of the first "ncolumns" index columns can be searched for the values, or -1. */
extern int stride_column_for_values(PlannerInfo *root, const JoinValues *values,
									IndexOptInfo *index, int ncolumns, TableRequest request);

#endif

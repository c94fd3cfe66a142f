/*
 * append_paths.h
 *		Reads a relation, with its partitions or children, by a node of ours on each suitable table.
 */
#ifndef STRIDE_NODES_COMMON_APPEND_PATHS_H
#define STRIDE_NODES_COMMON_APPEND_PATHS_H

#include "nodes/pathnodes.h"

/* What the plan above wants of one table. */
typedef struct TableRequest
{
	PathTarget *target; /* in terms of that table's columns */
	List *pathkeys;		/* the order into which the rows will be sorted, unless they come in it */
	double fraction;	/* of the rows that is likely to be fetched; 1 for all */
	List *lineage;		/* AppendRelInfos, from the query's relation down to the table */
} TableRequest;

/* Returns a path of a plain table, or NULL if the node does not suit it. */
typedef Path *(*TablePathMaker)(PlannerInfo *root, RelOptInfo *table, TableRequest request,
								void *context);

/*
 * Paths of a base relation, sorted by "pathkeys". A child keeps its usual path unless that of
 * "maker" is cheaper. NIL if no table gets one of the latter.
 */
extern List *stride_paths_by_table(PlannerInfo *root, RelOptInfo *rel, List *pathkeys,
								   double fraction, TablePathMaker maker, void *context);

/* The part of an append path's cost that no path of ours would spare; 0 for any other. */
extern Cost stride_cost_of_opening_members(const Path *path);

/* The relation itself, or else its largest table, with a request that leads there. NULL if none. */
extern RelOptInfo *stride_typical_table(PlannerInfo *root, RelOptInfo *rel, TableRequest *request);

/* An expression of the query's relation, in terms of the columns of the table that is asked. */
extern Node *stride_in_table_terms(PlannerInfo *root, Node *expr, TableRequest request);

#endif

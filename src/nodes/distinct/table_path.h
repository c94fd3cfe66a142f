/*
 * table_path.h
 *		Chooses the loose scan of one table.
 */
#ifndef STRIDE_NODES_DISTINCT_TABLE_PATH_H
#define STRIDE_NODES_DISTINCT_TABLE_PATH_H

#include "nodes/distinct/keys.h"

/* What the plan above wants of a table, in terms of that table's columns. */
typedef struct LooseRequest
{
	DistinctKeys keys;
	PathTarget *target;
	List *pathkeys; /* the order into which the rows will be sorted, unless they come in it */
} LooseRequest;

/* The cheapest loose scan of a plain table, or NULL if none would pass over enough rows. */
extern Path *stride_loose_table_path(PlannerInfo *root, RelOptInfo *table, LooseRequest request);

/* The path itself if it has the order, and otherwise a Sort of it. */
extern Path *stride_path_in_order(PlannerInfo *root, RelOptInfo *rel, Path *path, List *pathkeys);

#endif

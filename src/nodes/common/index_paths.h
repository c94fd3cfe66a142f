/*
 * index_paths.h
 *		Stock paths for our nodes to run, which the planner has not made or has discarded.
 */
#ifndef STRIDE_NODES_COMMON_INDEX_PATHS_H
#define STRIDE_NODES_COMMON_INDEX_PATHS_H

#include "nodes/pathnodes.h"

typedef enum NullRows
{
	NULLS_INCLUDED,
	NULLS_EXCLUDED,
	NULLS_ONLY
} NullRows;

typedef struct IndexRequest
{
	IndexOptInfo *index;
	ScanDirection direction;
	PathTarget *target;
	NullRows nulls; /* in the next field's column */
	int null_column;
	bool needs_our_engine; /* so stock code will never run it */
	List *conditions;	   /* RestrictInfos that take the place of any keyset bounds */
} IndexRequest;

/* An unparameterized scan with the table's conditions, which gives the target in index order. */
extern IndexPath *stride_ordered_index_path(PlannerInfo *root, IndexRequest request);

/* Whether the scan tests some condition on the rows that the index has given. */
extern bool stride_scan_has_filter(const IndexPath *scan);

/* The path itself if it has the order, and otherwise a Sort of it. */
extern Path *stride_path_in_order(PlannerInfo *root, RelOptInfo *rel, Path *path, List *pathkeys);

/* The cheapest way to a share of an upper relation's rows in this order, with a Sort if need be. */
extern Path *stride_cheapest_in_order(PlannerInfo *root, RelOptInfo *rel, List *pathkeys,
									  double share);

/* The share of so many rows that the query will fetch, by its LIMIT or its caller's word. */
static inline double
share_fetched(const PlannerInfo *root, double rows)
{
	if (root->tuple_fraction <= 0)
		return 1;
	return Min(root->tuple_fraction < 1 ? root->tuple_fraction : root->tuple_fraction / rows, 1);
}

static inline Cost
cost_of_share(const Path *path, double share)
{
	return path->startup_cost + share * (path->total_cost - path->startup_cost);
}

#endif

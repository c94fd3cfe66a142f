/*
 * rejoin.h
 *		Plans a query's joins again, around our paths for one of its tables.
 */
#ifndef STRIDE_NODES_COMMON_REJOIN_H
#define STRIDE_NODES_COMMON_REJOIN_H

#include "nodes/pathnodes.h"

/*
 * Whether a base relation can be joined first. "may_be_nullable" allows a left join's right side.
 */
extern bool stride_can_rejoin(PlannerInfo *root, RelOptInfo *rel, bool may_be_nullable);

/*
 * Paths of "joined", the query's whole join, with its target, in which "rel" is read by one of
 * "paths". "rows" is what that would give if no join restricted it. Stock's paths stay as they are.
 */
extern List *stride_rejoin(PlannerInfo *root, RelOptInfo *joined, RelOptInfo *rel, List *paths,
						   double rows);

/* What a path of the whole join spends on each row of "scan", beyond reading it. */
static inline Cost
join_cost_per_row(const Path *join, const Path *scan)
{
	Cost own = (join->total_cost - join->startup_cost) - (scan->total_cost - scan->startup_cost);

	return Max(own, 0) / scan->rows;
}

#endif

/*
 * upper_paths.h
 *		Offers the planner DISTINCT, GROUP BY, aggregates and ranks over loose scans.
 */
#ifndef STRIDE_NODES_DISTINCT_UPPER_PATHS_H
#define STRIDE_NODES_DISTINCT_UPPER_PATHS_H

#include "nodes/pathnodes.h"

/*
 * Takes the arguments of create_upper_paths_hook. The planner must know all of the input's tables.
 */
extern void stride_add_loose_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
								   RelOptInfo *output, void *extra, int cursor_options);

#endif

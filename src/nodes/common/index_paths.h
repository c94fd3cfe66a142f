/*
 * index_paths.h
 *		Stock paths for our nodes to run, which the planner has not made or has discarded.
 */
#ifndef STRIDE_NODES_COMMON_INDEX_PATHS_H
#define STRIDE_NODES_COMMON_INDEX_PATHS_H

#include "nodes/pathnodes.h"

/* An unparameterized scan with the table's conditions, which gives "target" in index order. */
extern IndexPath *stride_ordered_index_path(PlannerInfo *root, IndexOptInfo *index,
											ScanDirection direction, PathTarget *target);

/* The path itself if it has the order, and otherwise a Sort of it. */
extern Path *stride_path_in_order(PlannerInfo *root, RelOptInfo *rel, Path *path, List *pathkeys);

#endif

/*
 * paths.h
 *		Paths and plans for a table that is planned lazily.
 */
#ifndef STRIDE_NODES_LAZY_SCAN_PLAN_PATHS_H
#define STRIDE_NODES_LAZY_SCAN_PLAN_PATHS_H

#include "nodes/pathnodes.h"

extern void stride_set_lazy_paths(PlannerInfo *root, RelOptInfo *rel);

#endif

/*
 * lazy_scan.h
 *		Where the planner enters the lazy partition scan.
 */
#ifndef STRIDE_PARTITION_LAZY_SCAN_H
#define STRIDE_PARTITION_LAZY_SCAN_H

#include "nodes/execnodes.h"

#include "compat/hooks.h"

/* A partition's plan does not pass through ExecutorStart, so it goes to the callback instead. */
extern void stride_register_lazy_scan(void (*prepare_leaf_plan)(PlanState *plan));

/* Calls the planner, and does so again if a lazy scan proves to have been a poor choice. */
extern PlannedStmt *stride_plan_with_lazy_scans(planner_hook_type planner, PlannerCall call);

/* For each relation as the planner opens it; and again, once it has its paths. */
extern void stride_consider_lazy_scan(PlannerInfo *root, RelOptInfo *rel);
extern void stride_replace_with_lazy_paths(PlannerInfo *root, RelOptInfo *rel);

/* Whether the planner has been shown only a sample of this table's partitions. */
extern bool stride_is_lazy_table(const RelOptInfo *rel);

#endif

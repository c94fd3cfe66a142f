/*
 * steering.h
 *		Has the planner make a plan for one partition, with the statement's parameters unbound.
 */
#ifndef STRIDE_PLANNER_REMEMBERED_STEERING_H
#define STRIDE_PLANNER_REMEMBERED_STEERING_H

#include "compat/hooks.h"

/* "quals" are some of the query's conditions, with this execution's values in them. */
extern PlannedStmt *stride_plan_steered(planner_hook_type planner, PlannerCall call, Oid table,
										List *quals);

/* For each relation as the planner opens it. */
extern void stride_steer(PlannerInfo *root, RelOptInfo *rel);

#endif

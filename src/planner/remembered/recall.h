/*
 * recall.h
 *		Answers the plan cache's call for a custom plan with one that was made before.
 */
#ifndef STRIDE_PLANNER_REMEMBERED_RECALL_H
#define STRIDE_PLANNER_REMEMBERED_RECALL_H

#include "planner/partitioned/statement.h"

/* Like stride_plan_partitioned, which it calls unless a remembered plan serves. */
extern PlannedStmt *stride_recall_or_plan(planner_hook_type planner, PlannerCall call,
										  PlanReview review);

#endif

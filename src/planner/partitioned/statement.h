/*
 * statement.h
 *		Plans a statement that names a large partitioned table, more than once if need be.
 */
#ifndef STRIDE_PLANNER_PARTITIONED_STATEMENT_H
#define STRIDE_PLANNER_PARTITIONED_STATEMENT_H

#include "planner/partitioned/attempt.h"

/* Looks at an attempt's plan, and may add to its refused tables. */
typedef void (*PlanReview)(PlanningAttempt *attempt, const PlannedStmt *statement);

extern PlannedStmt *stride_plan_partitioned(planner_hook_type planner, PlannerCall call,
											PlanReview review);

#endif

/*
 * recheck.h
 *		Keeps a plan that was pruned by a stable value from running with a value that needs more.
 */
#ifndef STRIDE_PLANNER_PARTITIONED_RECHECK_H
#define STRIDE_PLANNER_PARTITIONED_RECHECK_H

#include "executor/execdesc.h"

#include "planner/partitioned/attempt.h"

extern void stride_add_recheck(const PlanningAttempt *attempt, PlannedStmt *statement);

/* For just before the executor starts. It may replace the query's plan. */
extern void stride_recheck_plan(QueryDesc *query);

/* A quick test: such a plan has consulted a switch. */
static inline bool
may_need_recheck(const PlannedStmt *statement)
{
	return statement->invalItems != NIL;
}

#endif

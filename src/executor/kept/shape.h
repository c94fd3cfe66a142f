/*
 * shape.h
 *		Which plans are short statements, whose executors can be kept.
 */
#ifndef STRIDE_EXECUTOR_KEPT_SHAPE_H
#define STRIDE_EXECUTOR_KEPT_SHAPE_H

#include "nodes/plannodes.h"

/* A quick test, which every statement pays for. */
static inline bool
is_one_index_scan(const PlannedStmt *statement)
{
	const Plan *plan = statement->planTree;

	if (IsA(plan, Limit))
		plan = outerPlan(plan);
	return IsA(plan, IndexScan) || IsA(plan, IndexOnlyScan);
}

/* The rest are for a statement that has passed it. */
extern bool stride_statement_is_short(const PlannedStmt *statement);

/* The OIDs of those whose privileges starting a statement checks, in that order. */
typedef struct CheckedFunctions
{
	List *before_lock; /* that on the index */
	List *after_lock;
} CheckedFunctions;

extern CheckedFunctions stride_checked_functions(const PlannedStmt *statement);

#endif

/*
 * attempt.h
 *		The state of one call of the planner for a statement that names a large partitioned table.
 */
#ifndef STRIDE_PLANNER_PARTITIONED_ATTEMPT_H
#define STRIDE_PLANNER_PARTITIONED_ATTEMPT_H

#include "compat/hooks.h"
#include "planner/plan_cache.h"

typedef struct PlanningAttempt
{
	PlannerCall call;
	SavedStatement *prepared;	/* null if it has no parameters, or is not a saved statement */
	Bitmapset *param_locations; /* in the text, by which constants that they became are known */
	bool is_trial;				/* a generic plan, which will compete with custom ones by cost */

	/* A copy from before planning. Partitions may be left out only if there is one. */
	Query *untouched;

	List *tables;  /* LargeTables */
	List *refused; /* OIDs of tables that must not be scanned lazily */

	int relations_planned; /* partitions included */
	double spared_leaves;  /* that stock's generic plan would open, and this custom one does not */

	/* For the features above this folder. */
	List *lazy_tables;
	bool could_go_parallel;
	struct Steering *steering;
} PlanningAttempt;

/* Of the statement being planned, if it has one. Planning nests when it runs a function. */
extern PlanningAttempt *stride_attempt;

extern void stride_find_parameters(PlanningAttempt *attempt);
extern bool stride_depends_on_parameter(Node *expression, const PlanningAttempt *attempt);
extern PlannedStmt *stride_plan_with(PlanningAttempt *attempt, planner_hook_type planner,
									 PlannerCall call);
extern PlannedStmt *stride_plan_uncounted(PlanningAttempt *attempt, planner_hook_type planner,
										  PlannerCall call);

#endif

/*
 * attempt.c
 *		The state of one call of the planner for a statement that names a large partitioned table.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "planner/partitioned/attempt.h"

PlanningAttempt *stride_attempt = NULL;

static bool
add_param_locations(Node *node, Bitmapset **locations)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, add_param_locations, locations, 0);
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXTERN &&
		((Param *) node)->location >= 0)
		*locations = bms_add_member(*locations, ((Param *) node)->location);
	return expression_tree_walker(node, add_param_locations, locations);
}

/* Fills in what the attempt knows of its statement's parameters and of the plan cache. */
void
stride_find_parameters(PlanningAttempt *attempt)
{
	PlannerCall call = attempt->call;

	add_param_locations((Node *) call.query, &attempt->param_locations);
	if (attempt->param_locations == NULL || plan_cache_mode != PLAN_CACHE_MODE_AUTO)
		return;
	attempt->prepared = stride_find_prepared(call.text);
	attempt->is_trial = call.params == NULL && attempt->prepared != NULL &&
						attempt->prepared->source->num_custom_plans > 0;
}

static bool
is_parameter(Node *node, Bitmapset *locations)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind == PARAM_EXTERN;
	if (IsA(node, Const))
		return ((Const *) node)->location >= 0 &&
			   bms_is_member(((Const *) node)->location, locations);
	return expression_tree_walker(node, is_parameter, locations);
}

/* In a custom plan this misses a parameter that has been folded into some larger constant. */
bool
stride_depends_on_parameter(Node *expression, const PlanningAttempt *attempt)
{
	return is_parameter(expression, attempt->param_locations);
}

/* With no attempt, the statement is planned as stock does. */
PlannedStmt *
stride_plan_with(PlanningAttempt *attempt, planner_hook_type planner, PlannerCall call)
{
	PlanningAttempt *outer = stride_attempt;
	PlannedStmt *statement;

	if (attempt == outer)
		return call_planner(planner, call);
	stride_attempt = attempt;
	PG_TRY();
	{
		statement = call_planner(planner, call);
	}
	PG_FINALLY();
	{
		stride_attempt = outer;
	}
	PG_END_TRY();
	return statement;
}

/* For planning a statement once more. Without its query id, other extensions do not count that. */
PlannedStmt *
stride_plan_uncounted(PlanningAttempt *attempt, planner_hook_type planner, PlannerCall call)
{
	uint64 query_id = call.query->queryId;
	PlannedStmt *statement;

	call.query->queryId = 0;
	statement = stride_plan_with(attempt, planner, call);
	call.query->queryId = statement->queryId = query_id;
	return statement;
}

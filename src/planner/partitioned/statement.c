/*
 * statement.c
 *		Plans a statement that names a large partitioned table, more than once if need be.
 *
 * Whether a table is expanded in part is decided before any path is made. If the finished plan
 * shows that to have been a poor choice, the statement is planned again from a copy.
 */
#include "postgres.h"

#include "planner/marks.h"
#include "planner/partitioned/early_pruning.h"
#include "planner/partitioned/generic_trial.h"
#include "planner/partitioned/large_table.h"
#include "planner/partitioned/pruning_maps.h"
#include "planner/partitioned/recheck.h"
#include "planner/partitioned/screening.h"
#include "planner/partitioned/statement.h"

/*
 * An extension below us may return a plan of its own making, built from what it saw of a partial
 * table. Stock's plan has the very list of dependencies that the table's planning added its switch
 * to.
 */
static bool
is_anothers_plan(const PlanningAttempt *attempt, const PlannedStmt *statement)
{
	ListCell *cell;

	foreach(cell, attempt->tables)
	{
		const LargeTable *table = lfirst(cell);

		if (table->is_partial && table->root->glob->invalItems != statement->invalItems)
			return true;
	}
	return false;
}

static PlanningAttempt
first_attempt(PlannerCall call)
{
	PlanningAttempt attempt = {.call = call};
	bool may_leave_out = stride_may_leave_partitions_out(call);
	const SavedStatement *prepared;

	if (may_leave_out || call.params != NULL)
		stride_find_parameters(&attempt);
	if (attempt.prepared != NULL && call.params != NULL)
		stride_review_credit(attempt.prepared);
	prepared = stride_familiar_prepared(call.text);
	if (may_leave_out && (prepared == NULL || !prepared->is_left_to_stock))
		attempt.untouched = copyObject(call.query);
	return attempt;
}

/* Returns whether there was any. */
static bool
mark_early_pruning(const PlanningAttempt *attempt, PlannedStmt *statement)
{
	bool is_pruned = false;
	ListCell *cell;

	foreach(cell, attempt->tables)
	{
		const LargeTable *table = lfirst(cell);

		if (table->early_pruning == NULL || !table->early_pruning->is_applied)
			continue;
		statement->invalItems =
			stride_mark_plan(statement->invalItems, COUNTER_EARLY_PRUNINGS, table->oid);
		is_pruned = true;
	}
	return is_pruned;
}

PlannedStmt *
stride_plan_partitioned(planner_hook_type planner, PlannerCall call, PlanReview review)
{
	const PlanningAttempt first = first_attempt(call);
	PlanningAttempt attempt = first;
	PlannedStmt *statement = stride_plan_with(&attempt, planner, call);
	List *refused;

	/* Each further attempt refuses another table, so this ends. */
	for (int refused_before = 0;; refused_before = list_length(refused))
	{
		review(&attempt, statement);
		refused = attempt.refused;
		if (is_anothers_plan(&attempt, statement))
		{
			call.query = first.untouched;
			return stride_plan_uncounted(NULL, planner, call);
		}
		if (list_length(refused) == refused_before)
			break;
		attempt = first;
		attempt.refused = list_copy(refused);
		call.query = copyObject(first.untouched);
		statement = stride_plan_uncounted(&attempt, planner, call);
	}
	if (mark_early_pruning(&attempt, statement))
		stride_complete_pruning_maps(statement);
	stride_add_recheck(&attempt, statement);
	if (attempt.prepared != NULL && call.params != NULL)
		stride_decide_on_generic_trial(&attempt);
	return statement;
}

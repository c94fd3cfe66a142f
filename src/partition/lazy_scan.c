/*
 * lazy_scan.c
 *		Where the planner enters the lazy partition scan.
 *
 * takeover.c chooses the tables and paths.c plans them. At run time node.c is the plan node, walk.c
 * takes it through the partitions that prune.c keeps, and leaf_scan.c runs a plan from leaf_plan.c
 * in each. partition_lock.c makes up for locking them after the snapshot was taken.
 */
#include "postgres.h"

#include "partition/lazy_scan.h"
#include "partition/leaf_scan.h"
#include "partition/node.h"
#include "partition/paths.h"
#include "partition/takeover.h"
#include "planner/switches.h"

void
stride_register_lazy_scan(void (*prepare_leaf_plan)(PlanState *plan))
{
	RegisterCustomScanMethods(&stride_lazy_scan_methods);
	stride_prepare_leaf_plan = prepare_leaf_plan;
}

/* Planning nests, when it runs a function; each statement has its own state or none. */
static PlannedStmt *
plan_with(LazyPlanning *planning, planner_hook_type planner, PlannerCall call)
{
	LazyPlanning *outer = stride_lazy_planning;
	PlannedStmt *statement;

	stride_lazy_planning = planning;
	PG_TRY();
	{
		statement = call_planner(planner, call);
	}
	PG_FINALLY();
	{
		stride_lazy_planning = outer;
	}
	PG_END_TRY();
	return statement;
}

PlannedStmt *
stride_plan_with_lazy_scans(planner_hook_type planner, PlannerCall call)
{
	List *refused = NIL;

	if (!stride_query_may_be_lazy(call.query, call.options, call.params))
		return stride_lazy_planning == NULL ? call_planner(planner, call)
											: plan_with(NULL, planner, call);

	/* Each further attempt refuses another table, so this ends. */
	for (;;)
	{
		LazyPlanning planning = {.refused = list_copy(refused)};
		Query *untouched = copyObject(call.query);
		PlannedStmt *statement = plan_with(&planning, planner, call);

		stride_review_plan(&planning, statement);
		if (list_length(planning.refused) == list_length(refused))
		{
			stride_release_samples(&planning);
			return statement;
		}
		refused = planning.refused;
		call.query = untouched;
	}
}

void
stride_consider_lazy_scan(PlannerInfo *root, RelOptInfo *rel)
{
	if (rel->part_scheme != NULL && root->parse->commandType == CMD_SELECT)
		stride_consult_switch(root, SWITCH_LAZY_PARTITIONS);
	if (stride_lazy_planning != NULL && rel->reloptkind == RELOPT_OTHER_MEMBER_REL)
		stride_note_partition(root, rel);
}

void
stride_replace_with_lazy_paths(PlannerInfo *root, RelOptInfo *rel)
{
	if (stride_lazy_planning != NULL)
		stride_set_lazy_paths(root, rel);
}

bool
stride_is_lazy_table(const RelOptInfo *rel)
{
	return stride_lazy_planning != NULL && stride_find_lazy_table(rel) != NULL;
}

/*
 * lazy_scan.c
 *		Registers the lazy partition scan.
 *
 * takeover.c chooses the tables and paths.c plans them. At run time node.c is the plan node, walk.c
 * takes it through the partitions that prune.c keeps, and leaf_scan.c runs a plan from leaf_plan.c
 * in each. partition_lock.c makes up for locking them after the snapshot was taken.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"

#include "partition/lazy_scan.h"
#include "partition/node.h"
#include "partition/paths.h"
#include "partition/start.h"
#include "partition/takeover.h"
#include "planner/switches.h"

static planner_hook_type next_planner;
static get_relation_info_hook_type next_relation_info;
static set_rel_pathlist_hook_type next_rel_pathlist;
static ExecutorStart_hook_type next_executor_start;

/* Planning nests, when it runs a function; each statement has its own state or none. */
static PlannedStmt *
plan_with(LazyPlanning *planning, Query *query, const char *text, int options, ParamListInfo params)
{
	LazyPlanning *outer = stride_lazy_planning;
	PlannedStmt *statement;

	stride_lazy_planning = planning;
	PG_TRY();
	{
		statement = next_planner(query, text, options, params);
	}
	PG_FINALLY();
	{
		stride_lazy_planning = outer;
	}
	PG_END_TRY();
	return statement;
}

static PlannedStmt *
plan_statement(Query *query, const char *text, int options, ParamListInfo params)
{
	List *refused = NIL;

	if (!stride_query_may_be_lazy(query, options, params))
		return stride_lazy_planning == NULL ? next_planner(query, text, options, params)
											: plan_with(NULL, query, text, options, params);

	/* Each further attempt refuses another table, so this ends. */
	for (;;)
	{
		LazyPlanning planning = {.refused = list_copy(refused)};
		Query *untouched = copyObject(query);
		PlannedStmt *statement = plan_with(&planning, query, text, options, params);

		stride_review_plan(&planning, statement);
		if (list_length(planning.refused) == list_length(refused))
		{
			stride_release_samples(&planning);
			return statement;
		}
		refused = planning.refused;
		query = untouched;
	}
}

static void
note_relation(PlannerInfo *root, Oid relation, bool is_parent, RelOptInfo *rel)
{
	if (rel->part_scheme != NULL && root->parse->commandType == CMD_SELECT)
		stride_consult_switch(root, SWITCH_LAZY_PARTITIONS);

	/* Ahead of other hooks, which may hide indexes that the planner has locked. */
	if (stride_lazy_planning != NULL && rel->reloptkind == RELOPT_OTHER_MEMBER_REL)
		stride_note_partition(root, rel);
	if (next_relation_info != NULL)
		next_relation_info(root, relation, is_parent, rel);
}

static void
set_paths(PlannerInfo *root, RelOptInfo *rel, Index rti, RangeTblEntry *rte)
{
	/* After other hooks, since any path that they build on the samples must go too. */
	if (next_rel_pathlist != NULL)
		next_rel_pathlist(root, rel, rti, rte);
	if (stride_lazy_planning != NULL)
		stride_set_lazy_paths(root, rel);
}

static void
start_executor(QueryDesc *query, int eflags)
{
	uint64 begun = stride_lazy_scans_begun;

	next_executor_start(query, eflags);
	if (stride_lazy_scans_begun != begun)
		stride_lock_known_partitions(query, eflags, next_executor_start);
}

void
stride_partition_init(void)
{
	RegisterCustomScanMethods(&stride_lazy_scan_methods);

	next_planner = planner_hook ? planner_hook : standard_planner;
	planner_hook = plan_statement;
	next_relation_info = get_relation_info_hook;
	get_relation_info_hook = note_relation;
	next_rel_pathlist = set_rel_pathlist_hook;
	set_rel_pathlist_hook = set_paths;
	next_executor_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_executor;
}

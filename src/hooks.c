/*
 * hooks.c
 *		Every hook of PostgreSQL's that we take, and the order of features within each.
 *
 *   Hook               Before other extensions       After them
 *   planner            remembered plans              lazy scan, which may plan again
 *   new relation       lazy scan, or early pruning   skip costing
 *   relation's paths   keyset bounds                 early pruning, lazy scan
 *   upper paths                                      loose and ordered scans, if no table is lazy
 *   executor start     early pruning's recheck,      our engine and functions, a guard's limits,
 *                      resumes a short statement     adopts a short statement; counts marks
 *   executor run       notes how many rows are wanted
 *   executor end       keeps a short statement
 *   permissions                                      reaches the table of a COPY
 *   function manager                                 runs foreign keys' triggers by our function
 *   end of transaction                               reaches the tables that no hook has shown
 *
 * Statements are timed around the executor's hooks and that for utilities, and a connection's first
 * commit decides whether it is in the control group.
 *
 * "Other extensions" are those loaded before us. Features do not call one another: where one must
 * keep off another's relation, this file says so.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/paths.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "tcop/utility.h"

#include "am/attach.h"
#include "base/settings.h"
#include "compat/hooks.h"
#include "executor/call.h"
#include "executor/fused_scan.h"
#include "executor/index_only.h"
#include "executor/kept/execution.h"
#include "executor/kept/shape.h"
#include "executor/nested_loop.h"
#include "hooks.h"
#include "nodes/common/guard.h"
#include "nodes/distinct/node.h"
#include "nodes/distinct/upper_paths.h"
#include "nodes/lazy_scan/exec/leaf_query.h"
#include "nodes/lazy_scan/exec/node.h"
#include "nodes/lazy_scan/plan/choice.h"
#include "nodes/lazy_scan/plan/paths.h"
#include "nodes/ordered/node.h"
#include "nodes/ordered/upper_paths.h"
#include "planner/keyset.h"
#include "planner/marks.h"
#include "planner/partitioned/early_pruning.h"
#include "planner/partitioned/exclusion.h"
#include "planner/partitioned/recheck.h"
#include "planner/partitioned/screening.h"
#include "planner/remembered/recall.h"
#include "planner/remembered/steering.h"
#include "planner/skip_cost.h"
#include "planner/switches.h"
#include "shared_memory.h"
#include "sql/explain.h"
#include "tracking/control_group.h"
#include "tracking/timing.h"
#include "writes/foreign_key.h"
#include "writes/tables.h"
#include "writes/trigger.h"
#include "writes/watch.h"

/* Remembers who held a hook, and takes it. */
#define CHAIN(hook, ours) (previous.ours = (hook), (hook) = (ours))

static struct
{
	shmem_request_hook_type on_shmem_request;
	shmem_startup_hook_type on_shmem_startup;
	planner_hook_type on_planner;
	new_relation_hook_type on_new_relation;
	set_rel_pathlist_hook_type on_relation_paths;
	create_upper_paths_hook_type on_upper_paths;
	ExecutorStart_hook_type on_executor_start;
	ExecutorRun_hook_type on_executor_run;
	ExecutorEnd_hook_type on_executor_end;
	ProcessUtility_hook_type on_utility;
	ExecutorCheckPerms_hook_type on_permissions;
	needs_fmgr_hook_type on_function_lookup;
	fmgr_hook_type on_function_call;
#if EXPLAIN_IS_EXTENSIBLE
	explain_validate_options_hook_type on_explain_options;
	explain_per_node_hook_type on_explain_node;
#endif
} previous;

/* Those of the innermost call of the planner, which passes them to no other hook. */
static int cursor_options = 0;

static void
on_shmem_request(void)
{
	if (previous.on_shmem_request)
		previous.on_shmem_request();
	RequestAddinShmemSpace(stride_shmem_size());
}

static void
on_shmem_startup(void)
{
	if (previous.on_shmem_startup)
		previous.on_shmem_startup();
	stride_shmem_init();
}

static PlannedStmt *
on_planner(PLANNER_PARAMETERS)
{
	planner_hook_type next = previous.on_planner ? previous.on_planner : standard_planner;
	int outer_options = cursor_options;
	PlannedStmt *statement;

	cursor_options = PLANNER_CALL.options;
	if (stride_names_large_table(PLANNER_CALL))
		statement = stride_recall_or_plan(next, PLANNER_CALL, stride_review_lazy_scans);
	else
	{
		if (PLANNER_CALL.params != NULL)
			stride_allow_generic_trial(PLANNER_CALL.text);
		statement = stride_plan_with(NULL, next, PLANNER_CALL);
	}
	cursor_options = outer_options;
	return statement;
}

/* Decides which of a table's partitions the planner expands. */
static void
choose_partitions(PlannerInfo *root, RelOptInfo *rel)
{
	LargeTable *table = stride_note_relation(root, rel);

	if (table != NULL && stride_may_compute_stable_values(table) && !stride_choose_lazy_scan(table))
		stride_prune_early(table);
	stride_limit_expansion(root, rel);
	stride_note_sample(rel);
}

static void
on_new_relation(NEW_RELATION_PARAMETERS)
{
	if (rel->part_scheme != NULL)
		stride_consult_switch(root, SWITCH_LAZY_PARTITIONS);

	/* First, since others may hide indexes that the planner has locked. */
	if (stride_attempt != NULL && stride_attempt->steering != NULL)
		stride_steer(root, rel);
	else if (stride_attempt != NULL)
		choose_partitions(root, rel);
	stride_hide_recent_facts(root, rel);
	if (previous.on_new_relation)
		previous.on_new_relation(NEW_RELATION_ARGUMENTS);

	/* Last, to see which indexes, and which estimators, the others have left. */
	stride_install_skip_estimators(rel);
}

static void
on_relation_paths(PlannerInfo *root, RelOptInfo *rel, Index rti, RangeTblEntry *rte)
{
	/* First, so that others can still remove or replace any path. */
	stride_add_keyset_bounds(root, rel);
	if (previous.on_relation_paths)
		previous.on_relation_paths(root, rel, rti, rte);

	/* Last, since any path that others build on the sampled partitions must go too. */
	if (stride_attempt != NULL)
	{
		stride_restore_join_size(rel);
		stride_set_lazy_paths(root, rel);
	}
}

static void
on_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
			   void *extra)
{
	if (previous.on_upper_paths)
		previous.on_upper_paths(root, stage, input, output, extra);

	/* Paths built from a lazy table's children would lose the rows of all the other partitions. */
	if (stride_has_lazy_table(root))
		return;
	stride_add_loose_paths(root, stage, input, output, extra, cursor_options);
	stride_add_ordered_paths(root, stage, input, output, cursor_options);
}

/* Each feature's turn at an initialised node. A sub-select's nodes may come twice. */
static inline void
prepare_node(PlanState *node)
{
	stride_attach_node(node);
	if (IsA(node, LimitState))
		stride_guard_meet_limit((LimitState *) node);
	else if (IsA(node, IndexOnlyScanState))
		(void) stride_take_index_only_scan((IndexOnlyScanState *) node);
	else if (IsA(node, BitmapHeapScanState))
		stride_attach_bitmap((BitmapHeapScanState *) node);
	else if (IsA(node, NestLoopState))
		stride_take_nested_loop((NestLoopState *) node);
	else if (IsA(node, AggState))
		stride_fuse_aggregates((AggState *) node);
	else if (IsA(node, ModifyTableState))
		stride_watch_writes((ModifyTableState *) node);
}

/* Whether the outer plan, if any, is all that lies below a node. */
static inline bool
has_only_outer_plan(const PlanState *node)
{
	return node->initPlan == NIL && node->subPlan == NIL &&
		   (IsA(node, IndexScanState) || IsA(node, IndexOnlyScanState) || IsA(node, LimitState) ||
			IsA(node, LockRowsState) || IsA(node, ModifyTableState) || IsA(node, ResultState));
}

#ifdef USE_ASSERT_CHECKING
static bool
is_other_node(PlanState *node, void *other)
{
	return node != other;
}
#endif

/* The shortest statements are such chains, and would notice the cost of the general walk. */
static bool
walk_plan(PlanState *node, void *unused)
{
	for (; node != NULL; node = outerPlanState(node))
	{
		prepare_node(node);
		if (!has_only_outer_plan(node))
			return planstate_tree_walker(node, walk_plan, NULL);
		Assert(!planstate_tree_walker(node, is_other_node, outerPlanState(node)));
	}
	return false;
}

/* For a plan that a node of ours takes up while it runs. */
static void
prepare_late_plan(PlanState *plan)
{
	if (stride_enabled)
		walk_plan(plan, NULL);
}

static pg_attribute_hot void
start_new_executor(QueryDesc *query, int eflags)
{
	ListCell *cell;

	if (previous.on_executor_start)
		previous.on_executor_start(query, eflags);
	else
		standard_ExecutorStart(query, eflags);
	if (!stride_enabled)
		return;

	/* Some nodes link their sub-selects into the tree only when they first run. */
	walk_plan(query->planstate, NULL);
	foreach(cell, query->estate->es_subplanstates)
		walk_plan(lfirst(cell), NULL);
}

static pg_attribute_hot void
on_executor_start(QueryDesc *query, int eflags)
{
	if (statements_are_timed())
		stride_time_before_start();

	/* A plan that was made while we were enabled needs this even if we no longer are. */
	if (may_need_recheck(query->plannedstmt))
		stride_recheck_plan(query);
	stride_start_executor(query, eflags, start_new_executor);
	if (query->plannedstmt->invalItems != NIL && !(eflags & EXEC_FLAG_EXPLAIN_ONLY) &&
		!IsParallelWorker())
		stride_count_marks(query);
	if (statements_are_timed())
		stride_time_after_start(query);
}

static inline void
run_executor(EXECUTOR_RUN_PARAMETERS)
{
	if (previous.on_executor_run)
		previous.on_executor_run(EXECUTOR_RUN_ARGUMENTS);
	else
		standard_ExecutorRun(EXECUTOR_RUN_ARGUMENTS);
}

static pg_noinline void
run_as_known_call(EXECUTOR_RUN_PARAMETERS)
{
	ExecutorCall outer_call = stride_executor_call;

	stride_executor_call = (ExecutorCall){query->estate, query->planstate, count};
	PG_TRY();
	{
		run_executor(EXECUTOR_RUN_ARGUMENTS);
	}
	PG_FINALLY();
	{
		stride_executor_call = outer_call;
	}
	PG_END_TRY();
}

/* Only a join asks about the call, and it can do without an answer. */
static pg_attribute_hot void
on_executor_run(EXECUTOR_RUN_PARAMETERS)
{
	if (statements_are_timed())
		stride_time_before_run(query);
	if (stride_enabled &&
		(query->plannedstmt->subplans != NIL || !is_one_index_scan(query->plannedstmt)))
		run_as_known_call(EXECUTOR_RUN_ARGUMENTS);
	else
		run_executor(EXECUTOR_RUN_ARGUMENTS);
	if (statements_are_timed())
		stride_time_after_run(query, count);
}

static pg_attribute_hot void
on_executor_end(QueryDesc *query)
{
	if (statements_are_timed())
		stride_time_before_end(query);
	if (previous.on_executor_end)
		previous.on_executor_end(query);
	else if (!stride_keep_executor(query))
		standard_ExecutorEnd(query);
}

static void
on_utility(PlannedStmt *statement, const char *text, bool is_read_only,
		   ProcessUtilityContext context, ParamListInfo params, QueryEnvironment *environment,
		   DestReceiver *receiver, QueryCompletion *completion)
{
	ProcessUtility_hook_type next =
		previous.on_utility ? previous.on_utility : standard_ProcessUtility;
	bool is_timed = statements_are_timed() && context == PROCESS_UTILITY_TOPLEVEL;

	if (is_timed)
		stride_time_before_utility(statement);
	next(statement, text, is_read_only, context, params, environment, receiver, completion);
	if (is_timed)
		stride_time_after_utility(statement);
}

static pg_attribute_hot bool
on_permissions(CHECK_PERMISSIONS_PARAMETERS)
{
	if (previous.on_permissions && !previous.on_permissions(CHECK_PERMISSIONS_ARGUMENTS))
		return false;
	if (stride_enabled && is_copy_from(range_table, FIRST_PERMISSIONS))
		stride_reach_copy_table(linitial_node(RangeTblEntry, range_table));
	return true;
}

static bool
others_check_permissions(void)
{
	return previous.on_permissions != NULL || ExecutorCheckPerms_hook != on_permissions;
}

static bool
on_function_lookup(Oid function)
{
	return function == TRIGGER_STAND_IN ||
		   (previous.on_function_lookup && previous.on_function_lookup(function));
}

static void
on_function_call(FmgrHookEventType event, FmgrInfo *function, Datum *private)
{
	if (previous.on_function_call)
		previous.on_function_call(event, function, private);
	if (event == FHET_START && function->fn_oid == TRIGGER_STAND_IN)
		stride_run_stand_in(function);
}

static pg_attribute_hot void
on_transaction_event(XactEvent event, void *unused)
{
	if (event == XACT_EVENT_COMMIT && statements_are_timed())
		stride_time_after_commit();
	if (event != XACT_EVENT_PRE_COMMIT)
		return;
	stride_choose_group();
	stride_reach_written_tables();
}

#if EXPLAIN_IS_EXTENSIBLE
static void
on_explain_options(ExplainState *state, List *options, ParseState *parse_state)
{
	if (previous.on_explain_options)
		previous.on_explain_options(state, options, parse_state);
	stride_validate_explain_options(state);
}

static void
on_explain_node(PlanState *node, List *ancestors, const char *relationship, const char *plan_name,
				ExplainState *state)
{
	if (previous.on_explain_node)
		previous.on_explain_node(node, ancestors, relationship, plan_name, state);
	stride_explain_node(node, state);
}

#endif

void
stride_install_hooks(void)
{
	stride_init_access_method();
	stride_register_distinct_node();
	stride_register_ordered_nodes();
	stride_register_guard(prepare_late_plan);
	stride_register_lazy_scan(prepare_late_plan);
	stride_init_foreign_keys(others_check_permissions);
	stride_init_short_statements(ExecutorStart_hook == NULL && ExecutorEnd_hook == NULL);

	if (stride_preloaded)
	{
		CHAIN(shmem_request_hook, on_shmem_request);
		CHAIN(shmem_startup_hook, on_shmem_startup);
	}
	CHAIN(planner_hook, on_planner);
	CHAIN(new_relation_hook, on_new_relation);
	CHAIN(set_rel_pathlist_hook, on_relation_paths);
	CHAIN(create_upper_paths_hook, on_upper_paths);
	CHAIN(ExecutorStart_hook, on_executor_start);
	CHAIN(ExecutorRun_hook, on_executor_run);
	CHAIN(ExecutorEnd_hook, on_executor_end);
	CHAIN(ProcessUtility_hook, on_utility);
	CHAIN(ExecutorCheckPerms_hook, on_permissions);
	CHAIN(needs_fmgr_hook, on_function_lookup);
	CHAIN(fmgr_hook, on_function_call);
	RegisterXactCallback(on_transaction_event, NULL);

#if EXPLAIN_IS_EXTENSIBLE
	stride_register_explain_option();
	CHAIN(explain_validate_options_hook, on_explain_options);
	CHAIN(explain_per_node_hook, on_explain_node);
#endif
}

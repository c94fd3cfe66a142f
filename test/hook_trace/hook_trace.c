/*
 * hook_trace.c
 *		Stands in for another extension: reports each call of its planner and executor hooks.
 *
 * With hook_trace.enabled on, a call sends the notice "hook_trace EVENT QUERY_ID SUBJECT". The
 * subject is the address of the QueryDesc, or 0 outside the executor. test_hook_calls.py judges
 * the sequence. The event "function", a check of the right to execute one, has the function's OID
 *in place of a query id.
 *
 * hook_trace.addition names something to add to each executor once it has started.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "catalog/objectaccess.h"
#include "executor/executor.h"
#include "fmgr.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"
#include "utils/guc.h"

PG_MODULE_MAGIC;

#if PG_VERSION_NUM < 160000
void _PG_init(void);
#define PERMISSIONS_PARAMETERS List *relations, bool raise
#define PERMISSIONS_ARGUMENTS relations, raise
#else
#define PERMISSIONS_PARAMETERS List *relations, List *permissions, bool raise
#define PERMISSIONS_ARGUMENTS relations, permissions, raise
#endif

typedef enum Addition
{
	ADD_NOTHING,
	ADD_CALLBACK,
	ADD_CONTEXT,
	ADD_INSTRUMENT,
	ADD_SLOT,
	ADD_WRAPPER
} Addition;

static const struct config_enum_entry additions[] = {{"nothing", ADD_NOTHING},
													 {"callback", ADD_CALLBACK},
													 {"context", ADD_CONTEXT},
													 {"instrument", ADD_INSTRUMENT},
													 {"slot", ADD_SLOT},
													 {"wrapper", ADD_WRAPPER},
													 {NULL}};

static bool enabled;
static int addition;

/* Of the last executor to start. */
static ExecProcNodeMtd wrapped_function;

static planner_hook_type next_planner;
static get_relation_info_hook_type next_relation;
static set_rel_pathlist_hook_type next_relation_paths;
static set_join_pathlist_hook_type next_join_paths;
static create_upper_paths_hook_type next_upper_paths;
static ExecutorStart_hook_type next_start;
static ExecutorCheckPerms_hook_type next_permissions;
static ExecutorFinish_hook_type next_finish;
static ExecutorEnd_hook_type next_end;
static object_access_hook_type next_object_access;

static void
report(const char *event, uint64 query_id, const void *subject)
{
	/* A worker's notices would reach the client at any point among the leader's. */
	if (enabled && !IsParallelWorker())
		elog(NOTICE, "hook_trace %s " UINT64_FORMAT " " UINT64_FORMAT, event, query_id,
			 (uint64) (uintptr_t) subject);
}

static void
report_executor(const char *event, const QueryDesc *query)
{
	report(event, query->plannedstmt->queryId, query);
}

static PlannedStmt *
on_planner(Query *query, const char *text, int options, ParamListInfo params)
{
	PlannedStmt *plan;

	report("planner", query->queryId, NULL);
	plan = (next_planner ? next_planner : standard_planner)(query, text, options, params);
	report("planned", plan->queryId, NULL);
	return plan;
}

static void
on_relation(PlannerInfo *root, Oid oid, bool is_parent, RelOptInfo *rel)
{
	report("relation", 0, NULL);
	if (next_relation)
		next_relation(root, oid, is_parent, rel);
}

static void
on_relation_paths(PlannerInfo *root, RelOptInfo *rel, Index rti, RangeTblEntry *rte)
{
	report("relation_paths", 0, NULL);
	if (next_relation_paths)
		next_relation_paths(root, rel, rti, rte);
}

static void
on_join_paths(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner,
			  JoinType type, JoinPathExtraData *extra)
{
	report("join_paths", 0, NULL);
	if (next_join_paths)
		next_join_paths(root, join, outer, inner, type, extra);
}

static void
on_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
			   void *extra)
{
	report("upper_paths", 0, NULL);
	if (next_upper_paths)
		next_upper_paths(root, stage, input, output, extra);
}

static void
on_memory_freed(void *unused)
{
	report("freed", 0, NULL);
}

static TupleTableSlot *
on_fetch(PlanState *node)
{
	report("fetch", 0, NULL);
	return wrapped_function(node);
}

static void
add_to_executor(QueryDesc *query)
{
	EState *estate = query->estate;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	MemoryContextCallback *callback;

	switch ((Addition) addition)
	{
		case ADD_NOTHING:
			break;
		case ADD_CALLBACK:
			callback = palloc0(sizeof(MemoryContextCallback));
			callback->func = on_memory_freed;
			MemoryContextRegisterResetCallback(estate->es_query_cxt, callback);
			break;
		case ADD_CONTEXT:
			CreateExprContext(estate);
			break;
		case ADD_INSTRUMENT:
			query->planstate->instrument = InstrAlloc(1, INSTRUMENT_ROWS, false);
			break;
		case ADD_SLOT:
			ExecInitExtraTupleSlot(estate, query->tupDesc, &TTSOpsVirtual);
			break;
		case ADD_WRAPPER:
			wrapped_function = query->planstate->ExecProcNodeReal;
			ExecSetExecProcNode(query->planstate, on_fetch);
			break;
	}
	MemoryContextSwitchTo(caller);
}

static void
on_start(QueryDesc *query, int eflags)
{
	report_executor("start", query);
	(next_start ? next_start : standard_ExecutorStart)(query, eflags);
	add_to_executor(query);
	report_executor("started", query);
}

static bool
on_permissions(PERMISSIONS_PARAMETERS)
{
	report("permissions", 0, NULL);
	return !next_permissions || next_permissions(PERMISSIONS_ARGUMENTS);
}

static void
on_finish(QueryDesc *query)
{
	report_executor("finish", query);
	(next_finish ? next_finish : standard_ExecutorFinish)(query);
}

static void
on_end(QueryDesc *query)
{
	report_executor("end", query);
	(next_end ? next_end : standard_ExecutorEnd)(query);
}

static void
on_object_access(ObjectAccessType access, Oid catalog, Oid object, int part, void *argument)
{
	if (access == OAT_FUNCTION_EXECUTE)
		report("function", object, NULL);
	if (next_object_access)
		next_object_access(access, catalog, object, part, argument);
}

#define CHAIN(hook, name) (next_##name = (hook), (hook) = on_##name)

void
_PG_init(void)
{
	DefineCustomBoolVariable("hook_trace.enabled", "Reports each call of a hook as a notice.", NULL,
							 &enabled, false, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomEnumVariable("hook_trace.addition", "What to add to each executor.", NULL,
							 &addition, ADD_NOTHING, additions, PGC_USERSET, 0, NULL, NULL, NULL);

	CHAIN(planner_hook, planner);
	CHAIN(get_relation_info_hook, relation);
	CHAIN(set_rel_pathlist_hook, relation_paths);
	CHAIN(set_join_pathlist_hook, join_paths);
	CHAIN(create_upper_paths_hook, upper_paths);
	CHAIN(ExecutorStart_hook, start);
	CHAIN(ExecutorCheckPerms_hook, permissions);
	CHAIN(ExecutorFinish_hook, finish);
	CHAIN(ExecutorEnd_hook, end);
	CHAIN(object_access_hook, object_access);
}

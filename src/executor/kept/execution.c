/*
 * execution.c
 *		Starting and ending a short statement with the executor that it had before.
 *
 * While it runs, a kept executor holds exactly what a new one would, under the same resource owner.
 * So running and finishing it are stock's, and so is ending it if we decide not to keep it after
 * all. In between it holds only memory.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/objectaccess.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "am/attach.h"
#include "am/callbacks.h"
#include "am/routine.h"
#include "am/scan_node.h"
#include "base/counters.h"
#include "base/cpu.h"
#include "base/settings.h"
#include "compat/executor.h"
#include "compat/privileges.h"
#include "executor/kept/execution.h"
#include "executor/kept/shape.h"
#include "executor/kept/store.h"

typedef struct KeptExecutor
{
	Kept stored; /* first, for the store's pointers */
	EState *estate;
	TupleDesc result;
	PlanState *top; /* a Limit, or the scan */
	ScanState *scan;
	ExecProcNodeMtd top_function;
	ExecProcNodeMtd scan_function;
	IndexScanDesc descriptor;
	LOCKMODE lock_mode;
	int nslots;
	int ncontexts;

	/* What the expressions were compiled for. */
	ParamCompileHook compile_parameter;
	void *expression;
	CheckedFunctions functions;
	Oid user; /* may execute them all */
} KeptExecutor;

/* Its address tells the memory of a kept executor's current execution. */
static const char execution_label[] = "one execution";

static bool is_innermost = false;

void
stride_init_short_statements(bool hooks_are_innermost)
{
	is_innermost = hooks_are_innermost;
}

const char *
stride_why_no_short_statements(void)
{
	if (!stride_enabled)
		return stride_why_disabled();
	if (!stride_enable_short_statements)
		return "pg_stride.enable_short_statements is off";
	if (!is_innermost)
		return "another extension hooked the executor first; "
			   "put pg_stride first in shared_preload_libraries";
	return NULL;
}

/* Not to be explained, measured, scrolled or checked against a second snapshot. */
static inline bool
is_plain_execution(const QueryDesc *query, int eflags)
{
	return (eflags & ~EXEC_FLAG_SKIP_TRIGGERS) == 0 && query->instrument_options == 0 &&
		   query->crosscheck_snapshot == InvalidSnapshot && !IsParallelWorker();
}

/* PL/pgSQL compiles its variables itself, for the expression that it names here. */
static inline ParamCompileHook
compiler_of(ParamListInfo params, void **expression)
{
	ParamCompileHook compile = params != NULL ? params->paramCompile : NULL;

	*expression = compile != NULL ? params->parserSetupArg : NULL;
	return compile;
}

/*
 * Other extensions and the receiver of the rows allocate in es_query_cxt, and some learn of the
 * statement's end by its deletion. So each execution has one of its own.
 */
static inline void
begin_execution_memory(KeptExecutor *kept)
{
	kept->estate->es_query_cxt =
		AllocSetContextCreate(kept->stored.context, "ExecutorState", ALLOCSET_DEFAULT_SIZES);
	kept->estate->es_query_cxt->ident = execution_label;
}

/* Their usual first blocks would be half of what is kept. */
static void
shrink_row_contexts(EState *estate)
{
	ListCell *cell;

	foreach(cell, estate->es_exprcontexts)
	{
		ExprContext *context = lfirst(cell);
		MemoryContext usual = context->ecxt_per_tuple_memory;

		context->ecxt_per_tuple_memory =
			AllocSetContextCreate(estate->es_query_cxt, "ExprContext", ALLOCSET_START_SMALL_SIZES);
		MemoryContextDelete(usual);
	}
}

/* For an executor that has just been started, and that no other extension has seen yet. */
static pg_noinline void
adopt(QueryDesc *query, uint64 valid_at)
{
	EState *estate = query->estate;
	PlanState *top = query->planstate;
	ScanState *scan = (ScanState *) (IsA(top, LimitState) ? outerPlanState(top) : top);
	Relation table = scan->ss_currentRelation;
	Relation index = stride_node_index(&scan->ps);
	KeptExecutor *kept;
	MemoryContext caller;

	if (!index_is_attached(index) || table->rd_tableam != GetHeapamTableAmRoutine())
		return;

	caller = MemoryContextSwitchTo(estate->es_query_cxt);
	kept = palloc(sizeof(KeptExecutor));
	*kept = (KeptExecutor){
		.stored = {.context = estate->es_query_cxt,
				   .table = RelationGetRelid(table),
				   .index = RelationGetRelid(index),
				   .valid_at = valid_at},
		.estate = estate,
		.result = query->tupDesc,
		.top = top,
		.scan = scan,
		.top_function = top->ExecProcNodeReal,
		.scan_function = scan->ps.ExecProcNodeReal,
		.descriptor = stride_begin_node_scan(&scan->ps),
		.lock_mode = exec_rt_fetch(((Scan *) scan->ps.plan)->scanrelid, estate)->rellockmode,
		.nslots = list_length(estate->es_tupleTable),
		.ncontexts = list_length(estate->es_exprcontexts),
		.functions = stride_checked_functions(query->plannedstmt),
		.user = GetUserId()};
	kept->compile_parameter = compiler_of(query->params, &kept->expression);
	stride_restart_node_scan(&scan->ps);
	shrink_row_contexts(estate);
	stride_mark_kept(&kept->stored, index);
	MemoryContextSwitchTo(caller);
	begin_execution_memory(kept);
}

static inline bool
is_current(const KeptExecutor *kept)
{
	return kept->stored.valid_at == stride_catalog_changes;
}

/* The last point at which stock code can still take over. If true, the table is open. */
static inline bool
reopen_table(KeptExecutor *kept, const QueryDesc *query)
{
	void *expression;
	Relation table;

	if (compiler_of(query->params, &expression) != kept->compile_parameter ||
		expression != kept->expression)
		return false;
	table = table_open(kept->stored.table, NoLock);
	if (likely(table == kept->scan->ss_currentRelation && is_current(kept)))
		return true;
	table_close(table, NoLock);
	return false;
}

static inline void
restore_state(KeptExecutor *kept, QueryDesc *query)
{
	EState *estate = kept->estate;
	ListCell *cell;

	estate->es_snapshot = RegisterSnapshot(query->snapshot);
	estate->es_param_list_info = query->params;
	estate->es_sourceText = query->sourceText;
	estate->es_queryEnv = query->queryEnv;
	estate->es_direction = ForwardScanDirection;
	estate->es_finished = false;
	forget_processed_rows(estate);
	foreach(cell, estate->es_exprcontexts)
		((ExprContext *) lfirst(cell))->ecxt_param_list_info = query->params;
	foreach(cell, estate->es_tupleTable)
		PinTupleDesc(((TupleTableSlot *) lfirst(cell))->tts_tupleDescriptor);

	/* This also undoes any other extension's wrapping. */
	ExecSetExecProcNode(kept->top, kept->top_function);
	ExecSetExecProcNode(&kept->scan->ps, kept->scan_function);
	if (IsA(kept->top, LimitState))
		((LimitState *) kept->top)->lstate = LIMIT_INITIAL;

	query->estate = estate;
	query->planstate = kept->top;
	query->tupDesc = kept->result;
}

static pg_noinline void
check_each_function(List *functions)
{
	ListCell *cell;

	foreach(cell, functions)
	{
		if (!may_execute(GetUserId(), lfirst_oid(cell)))
			aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, get_func_name(lfirst_oid(cell)));
		InvokeFunctionExecuteHook(lfirst_oid(cell));
	}
}

/* The last answer stands for its user, as a change to a role or a function ends the keeping. */
static inline void
check_functions(const KeptExecutor *kept, List *functions)
{
	if (unlikely(GetUserId() != kept->user || !is_current(kept) || object_access_hook != NULL))
		check_each_function(functions);
}

/*
 * Locking it may wait, and then bring news of a change. A new executor would have its table open
 * by then too, so only what we know of the index itself has to go.
 */
static inline void
reopen_index(KeptExecutor *kept)
{
	PlanState *node = &kept->scan->ps;
	Relation index = index_open(kept->stored.index, kept->lock_mode);

	if (likely(index == kept->descriptor->indexRelation && is_current(kept) &&
			   index_is_attached(index)))
		stride_resume_scan(kept->descriptor, kept->estate->es_snapshot);
	else
	{
		kept->descriptor = NULL;
		stride_replace_node_index(node, index);
		stride_attach_node(node);
	}
	stride_restart_node_scan(node);
}

/* Privileges, hooks and the lock come in the order in which stock has them. */
static pg_noinline SHORT_SCAN_PATH bool
resume(KeptExecutor *kept, QueryDesc *query)
{
	MemoryContext caller;

	if (unlikely(!reopen_table(kept, query)))
	{
		MemoryContextDelete(kept->stored.context);
		return false;
	}
	begin_execution_memory(kept);
	caller = MemoryContextSwitchTo(kept->estate->es_query_cxt);
	restore_state(kept, query);
	check_statement_privileges(query->plannedstmt);
	check_functions(kept, kept->functions.before_lock);
	reopen_index(kept);
	check_functions(kept, kept->functions.after_lock);
	kept->user = GetUserId();
	MemoryContextSwitchTo(caller);
	stride_count(kept->stored.index, COUNTER_SHORT_STATEMENTS, 1);
	return true;
}

static pg_noinline bool
is_worth_keeping(KnownPlan *plan)
{
	if (plan->verdict == PLAN_UNEXAMINED)
		plan->verdict = stride_statement_is_short(plan->statement) ? PLAN_SHORT : PLAN_NOT_KEPT;
	return plan->verdict == PLAN_SHORT && stride_has_room_for(plan);
}

void
stride_start_executor(QueryDesc *query, int eflags, ExecutorStart_hook_type start)
{
	KnownPlan *plan = NULL;
	uint64 valid_at;

	if (is_one_index_scan(query->plannedstmt) && stride_why_no_short_statements() == NULL &&
		is_plain_execution(query, eflags))
		plan = stride_recognize_plan(query->plannedstmt);
	if (plan != NULL && plan->parked != NULL && resume((KeptExecutor *) stride_unpark(plan), query))
		return;

	valid_at = stride_catalog_changes;
	start(query, eflags);
	if (plan != NULL && is_worth_keeping(plan))
		adopt(query, valid_at);
}

/* Another extension may have added to it, in memory that is about to go. */
static inline bool
is_as_we_left_it(const KeptExecutor *kept, const QueryDesc *query)
{
	return kept->descriptor != NULL && index_is_attached(kept->descriptor->indexRelation) &&
		   query->planstate == kept->top && kept->top->instrument == NULL &&
		   kept->scan->ps.instrument == NULL &&
		   list_length(kept->estate->es_tupleTable) == kept->nslots &&
		   list_length(kept->estate->es_exprcontexts) == kept->ncontexts;
}

/* Locks stay until the transaction ends, as ever. */
static inline void
release_resources(KeptExecutor *kept)
{
	EState *estate = kept->estate;
	ListCell *cell;

	stride_suspend_scan(kept->descriptor);
	if (IsA(kept->scan, IndexOnlyScanState))
	{
		Buffer *map_page = &((IndexOnlyScanState *) kept->scan)->ioss_VMBuffer;

		if (BufferIsValid(*map_page))
			ReleaseBuffer(*map_page);
		*map_page = InvalidBuffer;
	}
	index_close(kept->descriptor->indexRelation, NoLock);
	foreach(cell, estate->es_tupleTable)
	{
		TupleTableSlot *slot = lfirst(cell);

		ExecClearTuple(slot);
		ReleaseTupleDesc(slot->tts_tupleDescriptor);
	}
	foreach(cell, estate->es_exprcontexts)
		ReScanExprContext(lfirst(cell));
	table_close(kept->scan->ss_currentRelation, NoLock);
	UnregisterSnapshot(estate->es_snapshot);
}

/*
 * An operator class's function may be written in SQL, and before 18 that keeps its plans beside its
 * caller's, in a context of their own, without ever revising them.
 */
static inline bool
has_only_row_contexts(const KeptExecutor *kept)
{
	int count = 0;

	for (MemoryContext child = kept->stored.context->firstchild; child; child = child->nextchild)
		count++;
	return count == kept->ncontexts;
}

static pg_noinline SHORT_SCAN_PATH bool
keep(QueryDesc *query)
{
	EState *estate = query->estate;
	MemoryContext execution = estate->es_query_cxt;
	MemoryContext caller;
	KeptExecutor *kept;

	kept = (KeptExecutor *) stride_kept_in(execution->parent);
	Assert(kept->estate == estate && estate->es_finished);
	estate->es_query_cxt = kept->stored.context;
	if (unlikely(!is_as_we_left_it(kept, query)))
		return false;

	caller = MemoryContextSwitchTo(execution);
	release_resources(kept);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(execution);
	stride_park(&kept->stored, query->plannedstmt, has_only_row_contexts(kept));

	query->tupDesc = NULL;
	query->estate = NULL;
	query->planstate = NULL;
	query->totaltime = NULL;
	return true;
}

bool
stride_keep_executor(QueryDesc *query)
{
	return query->estate->es_query_cxt->ident == execution_label && keep(query);
}

/*
 * compare_run.c
 *		Runs a compared statement once, with pg_stride on or off, and leaves no trace of it.
 *
 * Each run is a subtransaction that is always rolled back, which restores the settings, releases
 * the locks and frees the run's memory. All use the caller's snapshot.
 */
#include "postgres.h"

#include "access/xact.h"
#include "portability/instr_time.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "base/cpu.h"
#include "compat/planner.h"
#include "compat/read_only.h"
#include "planner/switches.h"
#include "sql/compare_run.h"

/* An error's position lies in the compared query, not in the statement that the client sent. */
void
stride_locate_error_in_query(void *sql)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(sql);
	}
}

static void
refuse_write(const char *reason, bool could_be_timed)
{
	ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
			errmsg("pg_stride_compare accepts only a read-only query"),
			errdetail_internal("%s", reason),
			could_be_timed ? errhint("From version 1.1, writes => true times it and rolls it back.")
						   : 0);
}

static void
refuse_kind(const Contender *contender, const char *reason, bool could_be_timed)
{
	if (!contender->may_write)
		refuse_write(reason, could_be_timed);
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("pg_stride_compare accepts only SELECT, INSERT, UPDATE, DELETE and MERGE"));
}

static bool
changes_rows(const Node *statement)
{
	return IsA(statement, InsertStmt) || IsA(statement, UpdateStmt) || IsA(statement, DeleteStmt) ||
		   IsA(statement, MergeStmt);
}

static RawStmt *
parse(const Contender *contender)
{
	List *statements = pg_parse_query(contender->text.sql);
	RawStmt *raw;

	if (list_length(statements) != 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("pg_stride_compare needs exactly one statement"),
				errdetail("The query text holds %d statements.", list_length(statements)));
	raw = linitial_node(RawStmt, statements);
	if (!IsA(raw->stmt, SelectStmt) && !(contender->may_write && changes_rows(raw->stmt)))
		refuse_kind(contender, "The statement is not a SELECT, TABLE or VALUES.",
					changes_rows(raw->stmt));
	return raw;
}

static void
suggest_typed_parameter(void *argument)
{
	if (geterrcode() == ERRCODE_INDETERMINATE_DATATYPE ||
		geterrcode() == ERRCODE_AMBIGUOUS_FUNCTION)
		errhint("Give the parameter a type, as in $1::int, or write its value into the statement.");
}

static Analysis
analyze(const Contender *contender, RawStmt *raw)
{
	int count = contender->text.count;
	Size size = count * sizeof(Oid);
	Analysis analysis = {NIL, memcpy(palloc(size), contender->text.types, size)};
	ErrorContextCallback adviser = {error_context_stack, suggest_typed_parameter};
	ListCell *cell;

	if (count > 0)
		error_context_stack = &adviser;
	analysis.queries =
		pg_analyze_and_rewrite_varparams(raw, contender->text.sql, &analysis.types, &count, NULL);
	error_context_stack = adviser.previous;
	Assert(count == contender->text.count);
	foreach(cell, analysis.queries)
	{
		const Node *utility = lfirst_node(Query, cell)->utilityStmt;

		if (utility != NULL && IsA(utility, CreateTableAsStmt))
			refuse_kind(contender, "SELECT INTO creates a table.", false);
	}
	return analysis;
}

/* As the protocol's Parse message does. */
static void
prepare(Contender *contender)
{
	RawStmt *raw = parse(contender);
	CachedPlanSource *source =
		CreateCachedPlan(raw, contender->text.sql, CreateCommandTag(raw->stmt));
	Analysis analysis = analyze(contender, raw);
	MemoryContext caller;

	CompleteCachedPlan(source, analysis.queries, NULL, analysis.types, contender->text.count, NULL,
					   NULL, CURSOR_OPT_PARALLEL_OK, true);
	SaveCachedPlan(source);
	contender->source = source;

	/* The plan cache frees its own copy at an invalidation. */
	caller = MemoryContextSwitchTo(source->context);
	contender->analysis = (Analysis){copyObject(analysis.queries), source->param_types};
	MemoryContextSwitchTo(caller);
}

/* Returns the rows that it returned or changed. */
static uint64
execute(const Contender *contender, PlannedStmt *plan, ParamListInfo params, DestReceiver *receiver)
{
	QueryDesc *execution;
	uint64 rows;

	if (!contender->may_write && !CommandIsReadOnly(plan))
		refuse_write("The query changes or locks rows.", true);
	execution = CreateQueryDesc(plan, contender->text.sql, GetActiveSnapshot(), InvalidSnapshot,
								plan->canSetTag ? receiver : None_Receiver, params, NULL, 0);
	ExecutorStart(execution, 0);
	run_executor_to_end(execution);
	rows = execution->estate->es_processed;
	ExecutorFinish(execution);
	ExecutorEnd(execution);
	FreeQueryDesc(execution);
	return rows;
}

static void
execute_all(const Contender *contender, List *plans, ParamListInfo params, DestReceiver *receiver,
			Run *run)
{
	ListCell *cell;

	foreach(cell, plans)
	{
		PlannedStmt *plan = lfirst_node(PlannedStmt, cell);
		uint64 rows;

		/* A rule's NOTIFY would be rolled back. */
		if (plan->commandType == CMD_UTILITY)
			continue;

		/* A write must see the rows that the calling statement, or an earlier rule, has changed. */
		if (contender->may_write)
		{
			CommandCounterIncrement();
			UpdateActiveSnapshotCommandId();
		}
		rows = execute(contender, plan, params, receiver);
		if (plan->canSetTag)
			run->result.rows = (int64) rows;
	}
}

/* The plan cache may analyse a prepared statement anew, so its hidden columns stay hidden. */
static DestReceiver *
receiver_for(const Contender *contender, List *queries, Run *run)
{
	ListCell *cell;

	foreach(cell, queries)
	{
		Query *query = lfirst_node(Query, cell);

		if (query->canSetTag)
			return stride_fingerprint_receiver(query, !contender->is_prepared, &run->result);
	}
	return None_Receiver;
}

static void
time_statement(Contender *contender, Run *run)
{
	Analysis analysis =
		contender->is_prepared ? contender->analysis : analyze(contender, parse(contender));
	DestReceiver *receiver = receiver_for(contender, analysis.queries, run);
	ParamListInfo params = stride_bind_values(&contender->text, analysis.types);
	uint64 plans_before;
	CachedPlan *cached = NULL;
	List *plans;
	instr_time start;
	instr_time end;

	stride_features_used = 0;
	INSTR_TIME_SET_CURRENT(start);
	if (contender->is_prepared)
		cached = GetCachedPlan(contender->source, params, CurrentResourceOwner, NULL);
	plans = cached != NULL ? cached->stmt_list
						   : pg_plan_queries(analysis.queries, contender->text.sql,
											 CURSOR_OPT_PARALLEL_OK, params);
	plans_before = stride_dependent_plans;
	execute_all(contender, plans, params, receiver, run);
	if (cached != NULL)
		ReleaseCachedPlan(cached, CurrentResourceOwner);
	INSTR_TIME_SET_CURRENT(end);

	run->milliseconds = nanoseconds_between(start, end) / 1e6;
	run->features = stride_features_used;
	run->replanned = stride_dependent_plans > plans_before;

	/* A read-only transaction still lets a function write to temporary tables. */
	if (!contender->may_write && TransactionIdIsValid(GetCurrentTransactionIdIfAny()))
		refuse_write("A function that the query calls wrote data or took a transaction ID.", true);
}

static void
set_for_run(const char *name, bool value)
{
	set_config_option(name, value ? "on" : "off", PGC_SUSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true,
					  0, false);
}

static void
run_in_subtransaction(Contender *contender, Run *run)
{
	ErrorContextCallback locator = {error_context_stack, stride_locate_error_in_query,
									unconstify(char *, contender->text.sql)};

	error_context_stack = &locator;
	if (!contender->may_write)
		set_for_run("transaction_read_only", true);
	set_for_run("pg_stride.enabled", !contender->is_stock);
	set_for_run("pg_stride.in_control_group", false);
	PushCopiedSnapshot(GetActiveSnapshot());
	if (contender->is_prepared && contender->source == NULL)
		prepare(contender);
	time_statement(contender, run);
	PopActiveSnapshot();
	error_context_stack = locator.previous;
}

Run
stride_run_and_roll_back(Contender *contender)
{
	MemoryContext caller_memory = CurrentMemoryContext;
	ResourceOwner caller_owner = CurrentResourceOwner;
	Features caller_features = stride_features_used;
	ErrorData *volatile error = NULL;
	Run run = {0};
	bool reset_value;

	BeginInternalSubTransaction(NULL);
	reset_value = swap_read_only_reset_value(true);
	PG_TRY();
	{
		run_in_subtransaction(contender, &run);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller_memory);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();

	swap_read_only_reset_value(reset_value);
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(caller_memory);
	CurrentResourceOwner = caller_owner;
	stride_features_used = caller_features;
	if (error != NULL)
		ReThrowError(error);
	return run;
}

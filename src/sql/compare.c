/*
 * compare.c
 *		pg_stride_compare(): times a query with and without pg_stride, and compares its rows.
 *
 * Each run is parsed, planned and executed in a read-only subtransaction that is always rolled
 * back, which restores the settings and frees the run's memory. All use the caller's snapshot.
 */
#include "postgres.h"

#include "compat/version.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "funcapi.h"
#include "portability/instr_time.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/guc.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "compat/hooks.h"
#include "compat/planner.h"
#include "compat/read_only.h"
#include "planner/switches.h"
#include "sql/compare_rows.h"

/* Chosen only to catch a mistaken argument. */
#define MAX_RUNS 10000

typedef enum Contender
{
	CONTENDER_STOCK,
	CONTENDER_STRIDE,
	NUM_CONTENDERS
} Contender;

typedef struct Run
{
	double milliseconds; /* of planning and execution */
	ResultFingerprint result;
	bool replanned; /* a function that it called may have had to, for the change of contenders */
} Run;

STRIDE_SQL_FUNCTION(pg_stride_compare);

/* An error's position lies in the compared query, not in the statement that the client sent. */
static void
locate_error_in_query(void *sql)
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
refuse_statement(const char *reason)
{
	ereport(ERROR, (errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
					errmsg("pg_stride_compare accepts only a read-only query"),
					errdetail_internal("%s", reason)));
}

static Query *
analyze_query(const char *sql)
{
	List *statements = pg_parse_query(sql);
	RawStmt *statement;
	Query *query;

	if (list_length(statements) != 1)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("pg_stride_compare needs exactly one statement"),
						errdetail("The query text holds %d statements.", list_length(statements))));

	statement = linitial_node(RawStmt, statements);
	if (!IsA(statement->stmt, SelectStmt))
		refuse_statement("The statement is not a SELECT, TABLE or VALUES.");

	query = linitial_node(Query, pg_analyze_and_rewrite_fixedparams(statement, sql, NULL, 0, NULL));
	if (query->commandType != CMD_SELECT)
		refuse_statement("SELECT INTO creates a table.");
	return query;
}

static void
run_query(const char *sql, Run *run)
{
	Query *query = analyze_query(sql);
	DestReceiver *receiver = stride_fingerprint_receiver(query, &run->result);
	uint64 plans_before = stride_dependent_plans;
	PlannedStmt *plan;
	QueryDesc *execution;
	instr_time start;
	instr_time elapsed;

	INSTR_TIME_SET_CURRENT(start);
	plan = call_planner(pg_plan_query, (PlannerCall){query, sql, CURSOR_OPT_PARALLEL_OK});
	if (!CommandIsReadOnly(plan))
		refuse_statement("The query changes or locks rows.");

	execution =
		CreateQueryDesc(plan, sql, GetActiveSnapshot(), InvalidSnapshot, receiver, NULL, NULL, 0);
	ExecutorStart(execution, 0);
	run_executor_to_end(execution);
	ExecutorFinish(execution);
	ExecutorEnd(execution);
	FreeQueryDesc(execution);

	INSTR_TIME_SET_CURRENT(elapsed);
	INSTR_TIME_SUBTRACT(elapsed, start);
	run->milliseconds = INSTR_TIME_GET_MILLISEC(elapsed);
	run->replanned = stride_dependent_plans > plans_before + stride_plan_is_dependent(plan);

	/* A read-only transaction still lets a function write to temporary tables. */
	if (TransactionIdIsValid(GetCurrentTransactionIdIfAny()))
		refuse_statement("A function that the query calls wrote data or took a transaction ID.");
}

static void
set_for_run(const char *name, bool value)
{
	set_config_option(name, value ? "on" : "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL,
					  true, 0, false);
}

static void
run_and_roll_back(const char *sql, Contender contender, Run *run)
{
	MemoryContext caller_memory = CurrentMemoryContext;
	ResourceOwner caller_owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;
	bool reset_value;

	*run = (Run){0};
	BeginInternalSubTransaction(NULL);
	reset_value = swap_read_only_reset_value(true);
	PG_TRY();
	{
		ErrorContextCallback locator = {.previous = error_context_stack,
										.callback = locate_error_in_query,
										.arg = unconstify(char *, sql)};

		error_context_stack = &locator;
		set_for_run("transaction_read_only", true);
		set_for_run("pg_stride.enabled", contender == CONTENDER_STRIDE);
		PushCopiedSnapshot(GetActiveSnapshot());
		run_query(sql, run);
		PopActiveSnapshot();
		error_context_stack = locator.previous;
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
	if (error != NULL)
		ReThrowError(error);
}

static int
compare_times(const void *left, const void *right)
{
	return float8_cmp_internal(*(const double *) left, *(const double *) right);
}

static double
median(double *times, int count)
{
	qsort(times, count, sizeof(double), compare_times);
	return (times[(count - 1) / 2] + times[count / 2]) / 2;
}

static Datum
form_report(FunctionCallInfo fcinfo, double stock_ms, double stride_ms, int64 rows, bool same)
{
	bool too_quick_to_time = stride_ms <= 0;
	Datum values[] = {Float8GetDatum(stock_ms), Float8GetDatum(stride_ms),
					  Float8GetDatum(too_quick_to_time ? 0 : stock_ms / stride_ms),
					  Int64GetDatum(rows), BoolGetDatum(same)};
	bool nulls[] = {false, false, too_quick_to_time, false, false};
	TupleDesc columns;

	if (get_call_result_type(fcinfo, NULL, &columns) != TYPEFUNC_COMPOSITE ||
		columns->natts != lengthof(values))
		elog(ERROR, "pg_stride_compare is declared with the wrong result type");
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, nulls));
}

Datum
pg_stride_compare(PG_FUNCTION_ARGS)
{
	const char *sql;
	int runs;
	double *times[NUM_CONTENDERS];
	ResultFingerprint expected = {0};
	bool same = true;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
						errmsg("argument \"%s\" of pg_stride_compare must not be null",
							   PG_ARGISNULL(0) ? "query" : "runs")));
	sql = text_to_cstring(PG_GETARG_TEXT_PP(0));
	runs = PG_GETARG_INT32(1);
	if (runs < 1 || runs > MAX_RUNS)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("argument \"runs\" of pg_stride_compare must be between 1 and %d",
							   MAX_RUNS)));

	for (int contender = 0; contender < NUM_CONTENDERS; contender++)
		times[contender] = palloc(runs * sizeof(double));

	/* Pair 0 warms the caches and is not timed. The contenders take turns at going first. */
	for (int pair = 0; pair <= runs; pair++)
	{
		for (int turn = 0; turn < NUM_CONTENDERS; turn++)
		{
			Contender contender = (pair + turn) % NUM_CONTENDERS;
			Run run;

			/*
			 * Otherwise the contender that goes second would pay for plans that the first finds
			 * made.
			 */
			run_and_roll_back(sql, contender, &run);
			if (run.replanned && pair > 0 && turn > 0)
				run_and_roll_back(sql, contender, &run);
			if (pair == 0 && contender == CONTENDER_STOCK)
				expected = run.result;
			same = same && run.result.rows == expected.rows && run.result.hash == expected.hash;
			if (pair > 0)
				times[contender][pair - 1] = run.milliseconds;
		}
	}

	return form_report(fcinfo, median(times[CONTENDER_STOCK], runs),
					   median(times[CONTENDER_STRIDE], runs), expected.rows, same);
}

/*
 * compare.c
 *		pg_stride_compare(): times a statement with and without pg_stride, and compares its rows.
 */
#include "postgres.h"

#include "compat/version.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat/privileges.h"
#include "sql/compare_run.h"
#include "sql/result.h"

/* Chosen only to catch a mistaken argument. */
#define MAX_RUNS 10000

/* Derived: five custom plans, a generic one's first run, and one that keeps its executor. */
#define PREPARED_WARM_UPS 7

/* Version 1.0's function has only the first two. */
typedef enum Argument
{
	ARGUMENT_QUERY,
	ARGUMENT_RUNS,
	ARGUMENT_PARAMS,
	ARGUMENT_PREPARED,
	ARGUMENT_WRITES
} Argument;

typedef struct Trial
{
	Contender contenders[2]; /* stock is the first */
	int runs;
	double *times[2];
	ResultFingerprint expected;
	bool same;
	Features features;
} Trial;

STRIDE_SQL_FUNCTION(pg_stride_compare);

/* Pairs before the 0th only warm the caches. The contenders take turns going first. */
static void
hold_trial(Trial *trial)
{
	int warm_ups = trial->contenders[0].is_prepared ? PREPARED_WARM_UPS : 1;

	for (int pair = -warm_ups; pair < trial->runs; pair++)
	{
		for (int turn = 0; turn < 2; turn++)
		{
			int side = (pair + warm_ups + turn) % 2;
			Run run = stride_run_and_roll_back(&trial->contenders[side]);

			/* Otherwise the one that goes second would pay for plans that the first finds made. */
			if (run.replanned && pair >= 0 && turn > 0)
				run = stride_run_and_roll_back(&trial->contenders[side]);
			if (pair == -warm_ups && turn == 0)
				trial->expected = run.result;
			trial->same &=
				run.result.rows == trial->expected.rows && run.result.hash == trial->expected.hash;
			if (pair < 0)
				continue;
			trial->times[side][pair] = run.milliseconds;
			trial->features |= run.features;
		}
	}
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

/* Version 1.0's function has no column for the features. */
static Datum
form_report(FunctionCallInfo fcinfo, const Trial *trial)
{
	double stock_ms = median(trial->times[0], trial->runs);
	double stride_ms = median(trial->times[1], trial->runs);
	bool too_quick_to_time = stride_ms <= 0;
	Datum values[] = {Float8GetDatum(stock_ms),
					  Float8GetDatum(stride_ms),
					  Float8GetDatum(too_quick_to_time ? 0 : stock_ms / stride_ms),
					  Int64GetDatum(trial->expected.rows),
					  BoolGetDatum(trial->same),
					  stride_feature_names(trial->features)};
	bool nulls[lengthof(values)] = {false, false, too_quick_to_time};

	return stride_result_row(fcinfo, values, nulls, lengthof(values));
}

static Datum
required(FunctionCallInfo fcinfo, Argument argument, const char *name)
{
	if (PG_ARGISNULL(argument))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"%s\" of pg_stride_compare must not be null", name));
	return PG_GETARG_DATUM(argument);
}

static bool
flag(FunctionCallInfo fcinfo, Argument argument, const char *name)
{
	return PG_NARGS() > (int) argument && DatumGetBool(required(fcinfo, argument, name));
}

static ParameterizedText
read_statement(FunctionCallInfo fcinfo)
{
	char *sql = TextDatumGetCString(required(fcinfo, ARGUMENT_QUERY, "query"));
	bool has_values = PG_NARGS() > ARGUMENT_PARAMS && !PG_ARGISNULL(ARGUMENT_PARAMS);
	ErrorContextCallback locator = {error_context_stack, stride_locate_error_in_query, sql};
	ParameterizedText statement;

	error_context_stack = &locator;
	statement =
		stride_parameterize(sql, has_values ? PG_GETARG_ARRAYTYPE_P(ARGUMENT_PARAMS) : NULL);
	error_context_stack = locator.previous;
	return statement;
}

static Trial *
set_up_trial(FunctionCallInfo fcinfo)
{
	Contender contender = {.text = read_statement(fcinfo),
						   .is_prepared = flag(fcinfo, ARGUMENT_PREPARED, "prepared"),
						   .may_write = flag(fcinfo, ARGUMENT_WRITES, "writes")};
	int runs = DatumGetInt32(required(fcinfo, ARGUMENT_RUNS, "runs"));
	Trial *trial = palloc(sizeof(Trial));

	if (runs < 1 || runs > MAX_RUNS)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("argument \"runs\" of pg_stride_compare must be between 1 and %d", MAX_RUNS));
	*trial = (Trial){.contenders = {contender, contender},
					 .runs = runs,
					 .times = {palloc(runs * sizeof(double)), palloc(runs * sizeof(double))},
					 .same = true};
	trial->contenders[0].is_stock = true;
	return trial;
}

/* Whoever was denied version 1.0's function must not gain this one by an update. */
static void
require_right_to_short_form(Oid own)
{
	Oid types[] = {TEXTOID, INT4OID};
	Oid short_form =
		GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("pg_stride_compare"),
						PointerGetDatum(buildoidvector(types, lengthof(types))),
						ObjectIdGetDatum(get_func_namespace(own)));

	if (OidIsValid(short_form) && !may_execute(GetUserId(), short_form))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, "pg_stride_compare");
}

Datum
pg_stride_compare(PG_FUNCTION_ARGS)
{
	Trial *trial = set_up_trial(fcinfo);

	require_right_to_short_form(fcinfo->flinfo->fn_oid);
	stride_warn_if_not_preloaded();
	if (trial->contenders[0].may_write)
		ereport(WARNING, errmsg("each run is rolled back, but sequences still advance"),
				errdetail("Each also leaves dead rows, and whatever its triggers did outside the "
						  "database."));
	PG_TRY();
	{
		hold_trial(trial);
	}
	PG_FINALLY();
	{
		for (size_t i = 0; i < lengthof(trial->contenders); i++)
		{
			if (trial->contenders[i].source != NULL)
				DropCachedPlan(trial->contenders[i].source);
		}
	}
	PG_END_TRY();
	return form_report(fcinfo, trial);
}

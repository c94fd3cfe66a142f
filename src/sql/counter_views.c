/*
 * counter_views.c
 *		The functions that read and reset the counters, and give the key cache's size.
 */
#include "postgres.h"

#include "compat/version.h"

#include "base/counters.h"
#include "base/settings.h"
#include "cache/arena.h"
#include "sql/result.h"
#include "tracking/table.h"

STRIDE_SQL_FUNCTION(pg_stride_index_counters);
STRIDE_SQL_FUNCTION(pg_stride_executor_counters);
STRIDE_SQL_FUNCTION(pg_stride_plan_counters);
STRIDE_SQL_FUNCTION(pg_stride_partition_counters);
STRIDE_SQL_FUNCTION(pg_stride_write_counters);
STRIDE_SQL_FUNCTION(pg_stride_totals);
STRIDE_SQL_FUNCTION(pg_stride_reset);
STRIDE_SQL_FUNCTION(pg_stride_cache_usage);

Datum
pg_stride_index_counters(PG_FUNCTION_ARGS)
{
	ScanCounters counters = stride_counters_read(PG_GETARG_OID(0));
	Datum values[1 + NUM_COUNTERS];
	bool nulls[1 + NUM_COUNTERS] = {false};

	stride_warn_if_not_preloaded();
	values[0] = text_or_null(stride_fallback_reason(counters.last_fallback), &nulls[0]);
	for (int i = 0; i < NUM_COUNTERS; i++)
		values[1 + i] = Int64GetDatum((int64) counters.counts[i]);
	return stride_result_row(fcinfo, values, nulls, lengthof(values));
}

/* Version 1.1 added these. */
static Datum
counters_from(FunctionCallInfo fcinfo, Counter first)
{
	ScanCounters counters = stride_counters_read(PG_GETARG_OID(0));
	Datum values[NUM_COUNTERS];
	bool nulls[NUM_COUNTERS] = {false};

	for (int i = 0; i < NUM_COUNTERS; i++)
		values[i] = Int64GetDatum((int64) counters.counts[i]);
	return stride_result_row(fcinfo, values + first, nulls, NUM_COUNTERS - (int) first);
}

Datum
pg_stride_executor_counters(PG_FUNCTION_ARGS)
{
	return counters_from(fcinfo, COUNTER_BATCHED_PROBES);
}

Datum
pg_stride_write_counters(PG_FUNCTION_ARGS)
{
	return counters_from(fcinfo, COUNTER_INSERTS);
}

Datum
pg_stride_plan_counters(PG_FUNCTION_ARGS)
{
	return counters_from(fcinfo, COUNTER_DISTINCT_SCANS);
}

Datum
pg_stride_partition_counters(PG_FUNCTION_ARGS)
{
	return counters_from(fcinfo, COUNTER_REMEMBERED_PLANS);
}

Datum
pg_stride_totals(PG_FUNCTION_ARGS)
{
	ScanCounters counters = stride_counters_total();
	Datum values[] = {Int64GetDatum((int64) counters.counts[COUNTER_SCANS]),
					  Int64GetDatum((int64) counters.counts[COUNTER_FALLBACK_SCANS])};
	bool nulls[lengthof(values)] = {false};

	stride_warn_if_not_preloaded();
	return stride_result_row(fcinfo, values, nulls, lengthof(values));
}

Datum
pg_stride_reset(PG_FUNCTION_ARGS)
{
	stride_counters_reset();
	if (stride_preloaded)
		stride_reset_statements();
	PG_RETURN_VOID();
}

Datum
pg_stride_cache_usage(PG_FUNCTION_ARGS)
{
	ArenaUsage usage = stride_arena_usage();
	Datum values[] = {BoolGetDatum(stride_arena.shared), Int64GetDatum((int64) usage.size),
					  Int64GetDatum((int64) usage.used), Int64GetDatum(usage.routes),
					  Int64GetDatum(usage.digests)};
	bool nulls[lengthof(values)] = {false};

	stride_warn_if_not_preloaded();
	return stride_result_row(fcinfo, values, nulls, lengthof(values));
}

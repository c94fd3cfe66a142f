/*
 * statements_view.c
 *		The functions behind pg_stat_stride_statements.
 */
#include "postgres.h"

#include "compat/version.h"

#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"

#include "base/settings.h"
#include "tracking/table.h"

STRIDE_SQL_FUNCTION(pg_stride_statements);
STRIDE_SQL_FUNCTION(pg_stride_reset_statements);

typedef struct Listing
{
	ReturnSetInfo *result;
	bool sees_all;
} Listing;

static void
require_preloading(void)
{
	if (!stride_preloaded)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("pg_stride tracks statements only if it is preloaded"),
				errhint("Add pg_stride to \"shared_preload_libraries\" and restart the server."));
}

static NullableDatum
mean_ms(const Sample *sample)
{
	if (sample->calls == 0)
		return (NullableDatum){.isnull = true};
	return (NullableDatum){Float8GetDatum(sample->total / (double) sample->calls / 1000)};
}

static NullableDatum
ratio_or_null(double ratio)
{
	return (NullableDatum){Float8GetDatum(ratio), ratio <= 0};
}

/* As in pg_stat_statements, everyone sees the figures, but not whose statement they belong to. */
static void
add_row(const TrackedStatement *statement, void *argument)
{
	const Listing *listing = argument;
	Speedup speedup = stride_estimate_speedup(&statement->ours, &statement->control);
	NullableDatum columns[] = {{ObjectIdGetDatum(statement->key.user)},
							   {ObjectIdGetDatum(statement->key.database)},
							   {Int64GetDatum((int64) statement->key.query_id),
								!listing->sees_all && statement->key.user != GetUserId()},
							   {stride_feature_names(statement->features)},
							   {Int64GetDatum(statement->ours.calls)},
							   mean_ms(&statement->ours),
							   {Int64GetDatum(statement->control.calls)},
							   mean_ms(&statement->control),
							   ratio_or_null(speedup.ratio),
							   ratio_or_null(speedup.low),
							   ratio_or_null(speedup.high),
							   {BoolGetDatum(speedup.is_conclusive)}};
	Datum values[lengthof(columns)];
	bool nulls[lengthof(columns)];

	if (listing->result->setDesc->natts > (int) lengthof(columns))
		elog(ERROR, "function's definition does not match the pg_stride library");
	for (size_t i = 0; i < lengthof(columns); i++)
	{
		values[i] = columns[i].value;
		nulls[i] = columns[i].isnull;
	}
	tuplestore_putvalues(listing->result->setResult, listing->result->setDesc, values, nulls);
}

Datum
pg_stride_statements(PG_FUNCTION_ARGS)
{
	Listing listing = {(ReturnSetInfo *) fcinfo->resultinfo,
					   has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS)};

	require_preloading();
	InitMaterializedSRF(fcinfo, 0);
	stride_visit_statements(add_row, &listing);
	return (Datum) 0;
}

Datum
pg_stride_reset_statements(PG_FUNCTION_ARGS)
{
	require_preloading();
	stride_reset_statements();
	PG_RETURN_VOID();
}

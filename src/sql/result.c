/*
 * result.c
 *		What our SQL functions return, and warn of.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "miscadmin.h"

#include "base/settings.h"
#include "sql/result.h"

Datum
stride_result_row(FunctionCallInfo fcinfo, Datum *values, bool *nulls, int count)
{
	TupleDesc descriptor;

	if (get_call_result_type(fcinfo, NULL, &descriptor) != TYPEFUNC_COMPOSITE ||
		descriptor->natts > count)
		elog(ERROR, "function's definition does not match the pg_stride library");
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(descriptor), values, nulls));
}

static bool
is_loaded_by(const char *setting)
{
	return setting != NULL && strstr(setting, "pg_stride") != NULL;
}

void
stride_warn_if_not_preloaded(void)
{
	static bool warned = false;

	if (warned || stride_preloaded || is_loaded_by(session_preload_libraries_string) ||
		is_loaded_by(local_preload_libraries_string))
		return;
	warned = true;
	ereport(
		WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("pg_stride is not preloaded"),
		errdetail(
			"Only sessions that load the library are accelerated, and each has its own cache and counters."),
		errhint("Add pg_stride to \"shared_preload_libraries\" and restart the server."));
}

/*
 * zone.c
 *		Comparisons of local times with timestamptz, which can disagree with the index's order.
 */
#include "postgres.h"

#include "pgtime.h"
#include "utils/date.h"
#include "utils/timestamp.h"

#include "key/zone.h"

/* More than any zone has ever skipped. */
#define LOOK_BACK_SECONDS ((pg_time_t) 2 * SECS_PER_DAY)

bool
stride_argument_is_disordered(const KeyComparator *comparator, Datum argument)
{
	TimestampTz instant = DatumGetTimestampTz(argument);
	int overflow = 0;
	pg_time_t seconds, change;

	if (comparator->function->fn_oid == F_TIMESTAMPTZ_CMP_TIMESTAMP)
		instant = timestamp2timestamptz_opt_overflow(DatumGetTimestamp(argument), &overflow);
	else if (comparator->function->fn_oid == F_TIMESTAMPTZ_CMP_DATE)
		instant = date2timestamptz_opt_overflow(DatumGetDateADT(argument), &overflow);
	if (overflow != 0 || TIMESTAMP_NOT_FINITE(instant))
		return false;

	/* A second each way makes up for rounding. */
	seconds = timestamptz_to_time_t(instant);
	for (pg_time_t since = seconds - LOOK_BACK_SECONDS;; since = change)
	{
		long offset_before, offset_after;
		int summer_before, summer_after;
		int found = pg_next_dst_boundary(&since, &offset_before, &summer_before, &change,
										 &offset_after, &summer_after, session_timezone);

		if (found < 0)
			return true;
		if (found == 0 || change > seconds + 1)
			return false;
		if (offset_after > offset_before && seconds <= change + offset_after - offset_before + 1)
			return true;
	}
}

/*
 * zone.c
 *		Comparisons of timestamp with timestamptz, which do not always agree with the index's order.
 */
#include "postgres.h"

#include "pgtime.h"
#include "utils/timestamp.h"

#include "key/zone.h"

/* Covers any zone's offset from UTC together with any change in it. */
#define MARGIN_SECONDS ((pg_time_t) 2 * SECS_PER_DAY)

bool
stride_near_zone_change(Datum timestamp)
{
	long offset_before, offset_after;
	int summer_before, summer_after;
	pg_time_t earliest, change;
	int found;

	if (TIMESTAMP_NOT_FINITE(DatumGetTimestamp(timestamp)))
		return false;

	earliest = timestamptz_to_time_t(DatumGetTimestamp(timestamp)) - MARGIN_SECONDS;
	found = pg_next_dst_boundary(&earliest, &offset_before, &summer_before, &change, &offset_after,
								 &summer_after, session_timezone);
	return found < 0 || (found > 0 && change <= earliest + 2 * MARGIN_SECONDS);
}

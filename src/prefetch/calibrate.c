/*
 * calibrate.c
 *		A unit of time that follows this machine's speed, for thresholds that must hold on any.
 */
#include "postgres.h"

#include <float.h>

#include "base/buffer.h"
#include "base/cpu.h"
#include "prefetch/calibrate.h"

/* Chosen: some 8 microseconds, which is long even to a clock that counts whole ones. */
#define LOOKUPS_TO_TIME 256

/* Chosen so that contention for one of the buffer table's locks counts for little. */
#define BLOCKS_TO_LOOK_UP 16

/*
 * Estimated: a hash and two atomic operations take this long on any CPU. It stands in for a timing
 * that the clock was too coarse to give.
 */
#define FASTEST_LOOKUP_NANOSECONDS 10

static double
time_lookups(Relation relation, int count)
{
	double least = DBL_MAX;

	for (int round = 0; round < CALIBRATION_ROUNDS; round++)
	{
		instr_time before, after;

		INSTR_TIME_SET_CURRENT(before);
		for (int i = 0; i < count; i++)
			(void) stride_find_buffer(relation, i % BLOCKS_TO_LOOK_UP);
		INSTR_TIME_SET_CURRENT(after);
		least = Min(least, nanoseconds_between(before, after));
	}
	return least;
}

double
stride_lookup_nanoseconds(Relation relation)
{
	static double nanoseconds = 0;

	/* Some virtual machines take as long to read the clock as for dozens of lookups. */
	if (unlikely(nanoseconds == 0))
	{
		double total = time_lookups(relation, LOOKUPS_TO_TIME) - time_lookups(relation, 0);

		nanoseconds = Max(total / LOOKUPS_TO_TIME, FASTEST_LOOKUP_NANOSECONDS);
	}
	return nanoseconds;
}

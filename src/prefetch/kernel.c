/*
 * kernel.c
 *		Gives the kernel advice, and tells whether that started any I/O.
 *
 * The kernel counts a process's reads, but not on every file system. So a call also counts as busy
 * if it takes much longer than one that had nothing to do.
 */
#include "postgres.h"

#include <float.h>
#include <sys/resource.h>

#include "base/cpu.h"
#include "compat/advice.h"
#include "prefetch/calibrate.h"
#include "prefetch/kernel.h"

/* The unit in which Linux counts a process's reads from storage. */
#define SECTOR_BYTES 512

/*
 * In buffer lookups, beyond the bare call. Measured around the calls of scans over ext4 on a
 * virtual disk: 99% of idle calls take under 70 for one block and 190 for 16, and half of the busy
 * ones over 170 and 1,200. The line is twice the former, as one busy call makes up for many idle
 * ones.
 */
#define BUSY_CALL_LOOKUPS 144
#define BUSY_BLOCK_LOOKUPS 16

/* Advice for a block that the kernel has already adds nothing to this. */
static long
sectors_read(void)
{
	struct rusage usage;

	return getrusage(RUSAGE_SELF, &usage) == 0 ? usage.ru_inblock : 0;
}

static double
send_and_time(AdviceChannel *channel, BlockNumber first, int count)
{
	instr_time before, after;

	Assert(count > 0 && first / RELSEG_SIZE == (first + count - 1) / RELSEG_SIZE);
	advice_channel_prepare(channel, first, count);
	INSTR_TIME_SET_CURRENT(before);
	advice_channel_send(channel, first, count);
	INSTR_TIME_SET_CURRENT(after);
	return nanoseconds_between(before, after);
}

/*
 * What the system call and the clock take here: the quickest call so far, such as the one just
 * timed. The first are repeats, since advice for a block just advised does nothing.
 */
static double
bare_call_nanoseconds(AdviceChannel *channel, BlockNumber advised, double last_call)
{
	static double least = DBL_MAX;
	static int rounds = 0;

	for (; rounds < CALIBRATION_ROUNDS; rounds++)
	{
		double time = send_and_time(channel, advised, 1);

		least = Min(least, time);
	}
	least = Min(least, last_call);
	return least;
}

/* Where the run of neighbours that begins at "first" ends, or has to be cut. */
static int
end_of_run(const BlockNumber *blocks, int first, int count)
{
	int end = first + 1;

	while (end < count && blocks[end] == blocks[end - 1] + 1 && blocks[end] % RELSEG_SIZE != 0 &&
		   end - first < KERNEL_READ_AHEAD_BLOCKS)
		end++;
	return end;
}

AdviceCalls
stride_send_advice(Relation relation, const BlockNumber *blocks, int count)
{
	AdviceChannel channel = advice_channel(relation);
	long sectors_before;
	long blocks_read;
	int calls = 0;
	int busy = 0;

	if (count == 0)
		return (AdviceCalls){0, 0};

	sectors_before = sectors_read();
	for (int first = 0, end; first < count; first = end, calls++)
	{
		double time;

		end = end_of_run(blocks, first, count);
		elog(DEBUG2, "pg_stride advises blocks %u to %u of \"%s\"", blocks[first], blocks[end - 1],
			 RelationGetRelationName(relation));
		time = send_and_time(&channel, blocks[first], end - first);
		time -= bare_call_nanoseconds(&channel, blocks[first], time);
		busy += time > (BUSY_CALL_LOOKUPS + BUSY_BLOCK_LOOKUPS * (end - first)) *
						   stride_lookup_nanoseconds(relation);
	}
	advice_channel_close(&channel);

	blocks_read = (sectors_read() - sectors_before) / (BLCKSZ / SECTOR_BYTES);
	busy = Max(busy, (int) Min(blocks_read, calls));
	return (AdviceCalls){busy, calls - busy};
}

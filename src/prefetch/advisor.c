/*
 * advisor.c
 *		Tells the kernel which blocks of a relation a scan will read, and decides how far ahead.
 *
 * The distance doubles while advice starts I/O, and halves after enough effort that started none.
 * Advice takes no pin and no lock on a page.
 */
#include "postgres.h"

#include <sys/resource.h>

#include "utils/spccache.h"

#include "base/buffer.h"
#include "base/cpu.h"
#include "compat/advice.h"
#include "prefetch/advisor.h"

#define FIRST_DISTANCE 8

/* One request at a time, the old default of effective_io_concurrency, would gain nothing. */
#define BASE_DISTANCE 60
#define DISTANCE_PER_REQUEST 4

/* Past this many blocks of an ascending run, the kernel's own read-ahead is faster than advice. */
#define SEQUENTIAL_RUN 16

/* Linux silently cuts advice down to the device's read-ahead size, which may be as little. */
#define LONGEST_CALL (128 * 1024 / BLCKSZ)

/* Effort in units of one buffer lookup, and what one real read is allowed to make up for. */
#define WASTE_SEQUENTIAL 8
#define WASTE_IDLE_CALL 32
#define WASTE_LIMIT 128
#define WORTH_OF_READ 512

/* The unit in which Linux counts a process's reads from storage. */
#define SECTOR_BYTES 512

/* Not every file system counts reads, so advice that takes this long is taken to start I/O too. */
#define BUSY_CALL_NANOSECONDS 6000
#define BUSY_BLOCK_NANOSECONDS 500

#define SHORTEST_REST 32
#define LONGEST_REST 2048

/* Once advice has proved idle, this many later scans begin with a rest, so short ones give none. */
#define SCANS_TO_WARN 16

static int scans_to_warn = 0;

#define ST_SORT sort_blocks
#define ST_ELEMENT_TYPE BlockNumber
#define ST_COMPARE(a, b) ((*(a) > *(b)) - (*(a) < *(b)))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static int
max_distance(Relation relation)
{
	int concurrency = get_tablespace_io_concurrency(relation->rd_rel->reltablespace);

	/* Temporary relations are outside shared buffers, and usually in the kernel's cache. */
	if (concurrency == 0 || !kernel_takes_advice() || RelationUsesLocalBuffers(relation))
		return -1;
	return Min(BASE_DISTANCE + concurrency * DISTANCE_PER_REQUEST, MAX_DISTANCE);
}

bool
stride_advisor_start(Advisor *advisor, Relation relation, BlockNumber block)
{
	if (advisor->max_distance == 0)
	{
		advisor->max_distance = max_distance(relation);
		if (scans_to_warn > 0)
		{
			scans_to_warn--;
			advisor->rest = SHORTEST_REST;
		}
	}
	if (advisor->max_distance < 0 || advisor->rest > 0)
		return false;
	advisor->distance = FIRST_DISTANCE;
	advisor->waste = 0;

	/* A run that the scan is already in is the kernel's. */
	advisor->last_block = block;
	advisor->ascent = SEQUENTIAL_RUN;
	advisor->gapped = false;
	return true;
}

bool
stride_advisor_has_block(Advisor *advisor, Relation relation, BlockNumber block)
{
	if (block >= advisor->nblocks)
		advisor->nblocks = RelationGetNumberOfBlocks(relation);
	return block < advisor->nblocks;
}

static void
take_rest(Advisor *advisor)
{
	advisor->distance = 0;
	advisor->last_rest = Max(SHORTEST_REST, Min(2 * advisor->last_rest, LONGEST_REST));
	advisor->rest = advisor->last_rest;
}

static int
drop_sequential(Advisor *advisor, BlockNumber *blocks, int count)
{
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		BlockNumber step = blocks[i] - advisor->last_block;

		if (step == 0)
			continue;
		if (step == 1 || (step <= LONGEST_SEQUENTIAL_STEP && !advisor->gapped))
			advisor->ascent = Min(advisor->ascent, SEQUENTIAL_RUN) + 1;
		else
			advisor->ascent = 1;
		advisor->gapped = step != 1;
		advisor->last_block = blocks[i];

		if (advisor->ascent <= SEQUENTIAL_RUN)
			blocks[kept++] = blocks[i];
	}
	return kept;
}

/* Leaves the distinct blocks that exist and are not in shared buffers, in ascending order. */
static int
keep_missing(Advisor *advisor, Relation relation, BlockNumber *blocks, int count)
{
	BlockNumber previous = InvalidBlockNumber;
	int kept = 0;

	sort_blocks(blocks, count);
	for (int i = 0; i < count; i++)
	{
		if (blocks[i] == previous)
			continue;
		previous = blocks[i];
		if (!BufferIsValid(stride_find_buffer(relation, previous)) &&
			stride_advisor_has_block(advisor, relation, previous))
			blocks[kept++] = previous;
	}
	return kept;
}

/* Advice for a block that the kernel has already adds nothing to this. */
static long
sectors_read(void)
{
	struct rusage usage;

	return getrusage(RUSAGE_SELF, &usage) == 0 ? usage.ru_inblock : 0;
}

/* One call for each run of neighbours. Returns the waste, which real reads make negative. */
static int
send_runs(Relation relation, const BlockNumber *blocks, int count)
{
	AdviceChannel channel = advice_channel(relation);
	long sectors_before = sectors_read();
	long blocks_read;
	int calls = 0;
	int busy_calls = 0;

	for (int first = 0, end; first < count; first = end)
	{
		instr_time before, after;

		for (end = first + 1; end < count; end++)
		{
			if (blocks[end] != blocks[end - 1] + 1 || blocks[end] % RELSEG_SIZE == 0 ||
				end - first == LONGEST_CALL)
				break;
		}
		elog(DEBUG2, "pg_stride advises blocks %u to %u of \"%s\"", blocks[first], blocks[end - 1],
			 RelationGetRelationName(relation));

		advice_channel_prepare(&channel, blocks[first], end - first);
		INSTR_TIME_SET_CURRENT(before);
		advice_channel_send(&channel, blocks[first], end - first);
		INSTR_TIME_SET_CURRENT(after);
		calls++;
		busy_calls += nanoseconds_between(before, after) >
					  BUSY_CALL_NANOSECONDS + BUSY_BLOCK_NANOSECONDS * (end - first);
	}
	advice_channel_close(&channel);

	blocks_read = (sectors_read() - sectors_before) / (BLCKSZ / SECTOR_BYTES);
	busy_calls = Max(busy_calls, (int) Min(blocks_read, calls));
	return (calls - busy_calls) * WASTE_IDLE_CALL - busy_calls * WORTH_OF_READ;
}

int
stride_advise(Advisor *advisor, Relation relation, BlockNumber *blocks, int count, int nspared)
{
	int scattered = drop_sequential(advisor, blocks, count);
	int missing = keep_missing(advisor, relation, blocks, scattered);
	int waste = missing > 0 ? send_runs(relation, blocks, missing) : 0;

	if (missing > 0)
		scans_to_warn = waste > 0 ? SCANS_TO_WARN : 0;
	waste += nspared + (scattered - missing) + (count - scattered) * WASTE_SEQUENTIAL;

	advisor->waste = Max(advisor->waste + waste, 0);
	if (waste < 0)
	{
		advisor->distance = Min(2 * advisor->distance, advisor->max_distance);
		advisor->last_rest = 0;
	}
	else if (advisor->waste >= WASTE_LIMIT)
	{
		advisor->waste = 0;
		advisor->distance /= 2;
		if (advisor->distance < FIRST_DISTANCE)
			take_rest(advisor);
	}
	return missing;
}

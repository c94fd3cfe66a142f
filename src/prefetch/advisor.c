/*
 * advisor.c
 *		Tells the kernel which blocks of a relation a scan will read, and decides how far ahead.
 *
 * The distance doubles while advice starts I/O, and halves after enough effort that started none;
 * at the bottom the advisor backs off. That trades reads in flight against system calls for blocks
 * that were in memory anyway.
 *
 * Advice takes no pin and no lock on a page.
 */
#include "postgres.h"

#include "utils/spccache.h"

#include "base/buffer.h"
#include "base/features.h"
#include "compat/advice.h"
#include "prefetch/advisor.h"
#include "prefetch/kernel.h"

/* Chosen: enough blocks to show whether advice helps, and few if the scan then ends. */
#define FIRST_DISTANCE 8

/*
 * The greatest distance. Chosen so that effective_io_concurrency's old default of 1, which would
 * gain nothing, gives the 64 blocks at which the "prefetch" workloads measure the device.
 */
#define BASE_DISTANCE 60
#define DISTANCE_PER_REQUEST 4

/* Derived: past its usual size, the kernel's own read-ahead has taken up an ascending run. */
#define SEQUENTIAL_RUN KERNEL_READ_AHEAD_BLOCKS

/*
 * Effort, in buffer lookups. Estimated: a system call takes about 32, and a read from a fast device
 * 16 of those. The other two are chosen so that four idle calls, or one window of sequential
 * blocks, halve the distance.
 */
#define EFFORT_OF_IDLE_CALL 32
#define WORTH_OF_READ (16 * EFFORT_OF_IDLE_CALL)
#define VAIN_EFFORT_LIMIT (4 * EFFORT_OF_IDLE_CALL)
#define EFFORT_IF_SEQUENTIAL 8

/* In blocks. Chosen so that at the longest, vain trials advise under 1% of a scan's blocks. */
#define SHORTEST_BACKOFF (4 * FIRST_DISTANCE)
#define LONGEST_BACKOFF (256 * FIRST_DISTANCE)

/*
 * Once advice has proved idle, this many later scans begin by backing off, so short ones give none.
 * Chosen so that their one trial in 17 stays within what the "kernel-cached" workloads allow.
 */
#define SCANS_TO_DELAY 16

static int scans_to_delay = 0;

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
		if (scans_to_delay > 0)
		{
			scans_to_delay--;
			advisor->backoff = SHORTEST_BACKOFF;
		}
	}
	if (advisor->max_distance < 0 || advisor->backoff > 0)
		return false;
	advisor->distance = FIRST_DISTANCE;
	advisor->vain_effort = 0;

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
back_off(Advisor *advisor)
{
	advisor->distance = 0;
	advisor->last_backoff = Max(SHORTEST_BACKOFF, Min(2 * advisor->last_backoff, LONGEST_BACKOFF));
	advisor->backoff = advisor->last_backoff;
}

static int
drop_sequential(Advisor *advisor, BlockNumber *blocks, int count)
{
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		BlockNumber rise = blocks[i] - advisor->last_block;

		if (rise == 0)
			continue;
		if (rise == 1 || (rise <= LONGEST_SEQUENTIAL_RISE && !advisor->gapped))
			advisor->ascent = Min(advisor->ascent, SEQUENTIAL_RUN) + 1;
		else
			advisor->ascent = 1;
		advisor->gapped = rise != 1;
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

int
stride_advise(Advisor *advisor, Relation relation, BlockNumber *blocks, int count, int nspared)
{
	int scattered = drop_sequential(advisor, blocks, count);
	int missing = keep_missing(advisor, relation, blocks, scattered);
	AdviceCalls calls = stride_send_advice(relation, blocks, missing);
	int effort = calls.idle * EFFORT_OF_IDLE_CALL - calls.busy * WORTH_OF_READ;

	Assert(advisor->distance > 0 && count <= MAX_DISTANCE);
	if (missing > 0)
	{
		scans_to_delay = effort > 0 ? SCANS_TO_DELAY : 0;
		note_feature(FEATURE_PREFETCH);
	}
	effort += nspared + (scattered - missing) + (count - scattered) * EFFORT_IF_SEQUENTIAL;

	advisor->vain_effort = Max(advisor->vain_effort + effort, 0);
	if (effort < 0)
	{
		advisor->distance = Min(2 * advisor->distance, advisor->max_distance);
		advisor->last_backoff = 0;
	}
	else if (advisor->vain_effort >= VAIN_EFFORT_LIMIT)
	{
		advisor->vain_effort = 0;
		advisor->distance /= 2;
		if (advisor->distance < FIRST_DISTANCE)
			back_off(advisor);
	}
	return missing;
}

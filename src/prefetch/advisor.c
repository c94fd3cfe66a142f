/*
 * advisor.c
 *		Tells the kernel which blocks of a relation a scan will read, and decides how far ahead.
 *
 * The distance doubles while the coming blocks are missing from shared buffers, and halves while
 * they are there. Advice takes no pin and no lock on a page.
 */
#include "postgres.h"

#include "utils/spccache.h"

#include "compat/advice.h"
#include "prefetch/advisor.h"
#include "tree/buffer.h"

#define FIRST_DISTANCE 4

/* One request at a time, the old default of effective_io_concurrency, would gain nothing. */
#define BASE_DISTANCE 60
#define DISTANCE_PER_REQUEST 4

/* The kernel's own read-ahead is faster than advice on an ascending run of this length. */
#define SEQUENTIAL_RUN 4

/* Advice that returns sooner than this started no I/O: the kernel had the blocks already. */
#define IDLE_CALL_NANOSECONDS 1200
#define IDLE_BLOCK_NANOSECONDS 150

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
stride_advisor_start(Advisor *advisor, Relation relation)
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

/* Drops repeats, and long ascending runs. */
static int
drop_sequential(Advisor *advisor, BlockNumber *blocks, int count)
{
	int kept = 0;
	int run_start = 0;

	for (int i = 0; i < count; i++)
	{
		BlockNumber block = blocks[i];

		if (advisor->ascent > 0 && block == advisor->last_block)
			continue;
		if (advisor->ascent > 0 && block_ascends_from(block, advisor->last_block))
			advisor->ascent = Min(advisor->ascent + 1, SEQUENTIAL_RUN);
		else
		{
			advisor->ascent = 1;
			run_start = kept;
		}
		advisor->last_block = block;

		if (advisor->ascent == SEQUENTIAL_RUN)
			kept = run_start;
		else
			blocks[kept++] = block;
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

/* One call for each run of neighbours. Returns whether any of them started I/O. */
static bool
send_runs(Relation relation, const BlockNumber *blocks, int count)
{
	AdviceChannel channel = advice_channel(relation);
	int busy_calls = 0;
	int calls = 0;

	for (int first = 0, end; first < count; first = end, calls++)
	{
		instr_time before, after;

		for (end = first + 1; end < count; end++)
		{
			if (blocks[end] != blocks[end - 1] + 1 || blocks[end] % RELSEG_SIZE == 0)
				break;
		}
		elog(DEBUG2, "pg_stride advises blocks %u to %u of \"%s\"", blocks[first], blocks[end - 1],
			 RelationGetRelationName(relation));

		advice_channel_prepare(&channel, blocks[first], end - first);
		INSTR_TIME_SET_CURRENT(before);
		advice_channel_send(&channel, blocks[first], end - first);
		INSTR_TIME_SET_CURRENT(after);
		busy_calls += nanoseconds_between(before, after) >
					  IDLE_CALL_NANOSECONDS + IDLE_BLOCK_NANOSECONDS * (end - first);
	}
	advice_channel_close(&channel);

	/* An interrupt makes the odd call slow. One real read costs more than many idle calls. */
	return busy_calls * 8 > calls;
}

int
stride_advise(Advisor *advisor, Relation relation, BlockNumber *blocks, int count)
{
	bool started_io = false;

	count = keep_missing(advisor, relation, blocks, drop_sequential(advisor, blocks, count));
	if (count > 0)
	{
		started_io = send_runs(relation, blocks, count);
		scans_to_warn = started_io ? 0 : SCANS_TO_WARN;
	}

	if (started_io)
	{
		advisor->distance = Min(2 * advisor->distance, advisor->max_distance);
		advisor->last_rest = 0;
	}
	else if (advisor->distance > FIRST_DISTANCE)
		advisor->distance = Max(advisor->distance / 2, FIRST_DISTANCE);
	else
		take_rest(advisor);
	return count;
}

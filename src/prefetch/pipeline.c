/*
 * pipeline.c
 *		Fetches into the CPU's cache the heap tuples that a scan is about to visit.
 *
 * A scattered row costs a chain of cache misses: buffer descriptor, page header, line pointer,
 * tuple. One stage finds a row's buffer and requests the first three; a few rows later the next
 * reads the line pointer and requests the tuple. Pages are read without a pin, but only to compute
 * an address within the buffer to prefetch.
 *
 * A long scan now and then times some rows each way, and keeps the faster. That trades hiding the
 * misses against an extra buffer lookup for rows that were in the CPU's cache already, which
 * nothing but a clock can tell. The clock runs on through rescans, whose last rows go uncounted.
 * That favours the pipeline, which is the cheaper mistake.
 */
#include "postgres.h"

#include "prefetch/calibrate.h"
#include "prefetch/pipeline.h"
#include "prefetch/rows.h"

/*
 * Chosen: a trial is long enough to dwarf reading the clock, and the slower way takes a tenth of
 * the rows while the pipeline is off, and under 2% while it runs.
 */
#define ROWS_TO_TIME 64
#define ROWS_WHILE_OFF (8 * ROWS_TO_TIME)
#define ROWS_WHILE_RUNNING (64 * ROWS_TO_TIME)

/*
 * In buffer lookups: a row that takes less has no miss worth hiding, and is spared the trial.
 * Measured under a sum(): rows that lie in key order take 3 to 4, and scattered ones over 15.
 */
#define CHEAP_ROW_LOOKUPS 6

static void
request_tuples(Pipeline *pipeline)
{
	for (int i = 0; i < PIPELINE_STAGE_ROWS; i++)
	{
		if (BufferIsValid(pipeline->buffers[i]))
			request_heap_tuple(pipeline->buffers[i], pipeline->offsets[i]);
		pipeline->buffers[i] = InvalidBuffer;
	}
}

static void
request_pages(Pipeline *pipeline, Relation heap, const ItemPointerData *coming, int ncoming)
{
	for (int i = 0, n = 2 * PIPELINE_STAGE_ROWS; i < PIPELINE_STAGE_ROWS && n < ncoming; i++, n++)
	{
		BlockNumber block = ItemPointerGetBlockNumberNoCheck(&coming[n]);
		Buffer buffer;

		if (block == ItemPointerGetBlockNumberNoCheck(&coming[n - 1]))
			continue;
		buffer = stride_find_buffer(heap, block);
		if (!BufferIsValid(buffer))
			continue;

		pipeline->buffers[i] = buffer;
		pipeline->offsets[i] = ItemPointerGetOffsetNumberNoCheck(&coming[n]);
		request_heap_page(buffer, pipeline->offsets[i]);
	}
}

static void
enter_next_phase(Pipeline *pipeline, Relation heap)
{
	static const int lengths[] = {[PIPELINE_OFF] = ROWS_WHILE_OFF,
								  [PIPELINE_TIMING_WITHOUT] = ROWS_TO_TIME,
								  [PIPELINE_TIMING_WITH] = ROWS_TO_TIME,
								  [PIPELINE_RUNNING] = ROWS_WHILE_RUNNING};
	double cheap_row = CHEAP_ROW_LOOKUPS * stride_lookup_nanoseconds(heap);
	instr_time now;
	double cost;

	INSTR_TIME_SET_CURRENT(now);
	cost = nanoseconds_between(pipeline->phase_start, now) / Max(pipeline->rows, 1);

	if (pipeline->phase == PIPELINE_TIMING_WITHOUT)
	{
		pipeline->cost_without = cost;
		pipeline->phase = cost < cheap_row ? PIPELINE_OFF : PIPELINE_TIMING_WITH;
	}
	else if (pipeline->phase == PIPELINE_TIMING_WITH)
		pipeline->phase = cost < pipeline->cost_without ? PIPELINE_RUNNING : PIPELINE_OFF;
	else
		pipeline->phase = PIPELINE_TIMING_WITHOUT;

	pipeline->rows = 0;
	pipeline->phase_length = lengths[pipeline->phase];
	pipeline->phase_start = now;
}

int
stride_pipeline_advance(Pipeline *pipeline, Relation heap, int rows, const ItemPointerData *coming,
						int ncoming)
{
	Assert(!RelationUsesLocalBuffers(heap));
	pipeline->rows += rows;
	if (pipeline->rows >= pipeline->phase_length)
		enter_next_phase(pipeline, heap);
	if (pipeline->phase < PIPELINE_TIMING_WITH)
		return pipeline->phase_length - pipeline->rows;

	request_tuples(pipeline);
	request_pages(pipeline, heap, coming, ncoming);
	return PIPELINE_STAGE_ROWS;
}

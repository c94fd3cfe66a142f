/*
 * pipeline.h
 *		Fetches into the CPU's cache the heap tuples that a scan is about to visit.
 */
#ifndef STRIDE_PREFETCH_PIPELINE_H
#define STRIDE_PREFETCH_PIPELINE_H

#include "portability/instr_time.h"
#include "storage/buf.h"
#include "storage/itemptr.h"
#include "utils/relcache.h"

/*
 * Rows between two calls while the pipeline runs, and the depth of each of its stages. Derived:
 * their 12 requests are about as many as a core keeps in flight.
 */
#define PIPELINE_STAGE_ROWS 4

typedef enum PipelinePhase
{
	PIPELINE_OFF,
	PIPELINE_TIMING_WITHOUT,
	PIPELINE_TIMING_WITH,
	PIPELINE_RUNNING
} PipelinePhase;

/* All zeros is the initial state. */
typedef struct Pipeline
{
	PipelinePhase phase;
	int rows;		  /* returned in this phase */
	int phase_length; /* in rows */
	instr_time phase_start;
	double cost_without; /* of a row, in nanoseconds */

	/* Rows whose pages are on their way, and whose tuples come next. */
	Buffer buffers[PIPELINE_STAGE_ROWS];
	OffsetNumber offsets[PIPELINE_STAGE_ROWS];
} Pipeline;

/*
 * "rows" have been returned since the last call, and "coming" are the TIDs known to be next.
 * Returns after how many rows it wants to be called again.
 */
extern int stride_pipeline_advance(Pipeline *pipeline, Relation heap, int rows,
								   const ItemPointerData *coming, int ncoming);

#endif

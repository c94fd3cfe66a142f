/*
 * heap_prefetch.h
 *		Prefetches the table rows that a scan's coming matches point to.
 */
#ifndef STRIDE_SCAN_HEAP_PREFETCH_H
#define STRIDE_SCAN_HEAP_PREFETCH_H

#include "executor/instrument.h"

#include "prefetch/advisor.h"
#include "prefetch/pipeline.h"
#include "scan/state.h"

/* A scan that returns fewer rows never looks ahead. */
#define ROWS_BEFORE_LOOKAHEAD 4

/* All zeros, then lookahead_restart, is the initial state. */
typedef struct Lookahead
{
	int countdown; /* rows to return before the next stride_look_ahead */
	int interval;  /* what the countdown began at */
	int64 reads;   /* reads_outside_index at the last look */
	int returned;  /* rows since the scan started, as far as that matters */
	int density;   /* rows for each block, among those last looked at */
	int lead;	   /* rows after the current one that the advisor has seen */
	Reader *scout; /* reads the leaves after the scan's own, for their heap TIDs */
	Advisor advisor;
	Pipeline pipeline;
} Lookahead;

/* Returns the number of blocks advised. */
extern int stride_look_ahead(Lookahead *lookahead, Reader *reader, ScanDirection direction);
extern void stride_lookahead_free(Lookahead *lookahead);

/* Grows when the scan, or any other part of the plan, has had to read a table's page. */
static inline int64
reads_outside_index(const Reader *reader)
{
	return pgBufferUsage.shared_blks_read - reader->index_reads;
}

/* For a scan that starts, or returns to a mark. */
static inline void
lookahead_restart(Lookahead *lookahead, const Reader *reader)
{
	lookahead->countdown = lookahead->interval = ROWS_BEFORE_LOOKAHEAD;
	lookahead->reads = reads_outside_index(reader);
	lookahead->returned = 0;
	lookahead->advisor.distance = 0;

	/* The scout's target may point into the last rescan's keys. */
	if (lookahead->scout != NULL)
		batch_release(&lookahead->scout->batch);
}

#endif

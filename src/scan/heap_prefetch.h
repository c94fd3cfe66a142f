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

/* A scan that returns fewer rows gives no advice. Chosen so that probes pay nothing. */
#define ROWS_BEFORE_PREFETCH 4

/* All zeros, then heap_prefetch_restart, is the initial state. */
typedef struct HeapPrefetch
{
	int countdown; /* rows to return before the next stride_prefetch_heap */
	int interval;  /* what the countdown began at */
	int64 reads;   /* reads_outside_index at the last look */
	int returned;  /* rows since the scan started, as far as that matters */
	int density;   /* rows for each block, among those last looked at */
	int lead;	   /* rows after the current one that the advisor has seen */
	Reader *scout; /* reads the leaves after the scan's own, for their heap TIDs */
	Advisor advisor;
	Pipeline pipeline;
} HeapPrefetch;

/* Returns the number of blocks advised. */
extern int stride_prefetch_heap(HeapPrefetch *prefetch, Reader *reader, ScanDirection direction);
extern void stride_heap_prefetch_free(HeapPrefetch *prefetch);

/* Grows when the scan, or any other part of the plan, has had to read a table's page. */
static inline int64
reads_outside_index(const Reader *reader)
{
	return pgBufferUsage.shared_blks_read - reader->index_reads;
}

/* For a scan that starts, or returns to a mark. */
static inline void
heap_prefetch_restart(HeapPrefetch *prefetch, const Reader *reader)
{
	prefetch->countdown = prefetch->interval = ROWS_BEFORE_PREFETCH;
	prefetch->reads = reads_outside_index(reader);
	prefetch->returned = 0;
	prefetch->advisor.distance = 0;

	/* The scout's target may point into the last rescan's keys. */
	if (prefetch->scout != NULL)
		batch_release(&prefetch->scout->batch);
}

#endif

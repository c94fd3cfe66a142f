/*
 * lookahead.h
 *		Prefetches the table rows that a scan's coming matches point to.
 */
#ifndef STRIDE_SCAN_LOOKAHEAD_H
#define STRIDE_SCAN_LOOKAHEAD_H

#include "executor/instrument.h"

#include "prefetch/advisor.h"
#include "prefetch/pipeline.h"
#include "scan/reader.h"

/* A scan that returns fewer rows never looks ahead. */
#define ROWS_BEFORE_LOOKAHEAD 4

/* All zeros, then lookahead_restart, is the initial state. */
typedef struct Lookahead
{
	int countdown; /* rows to return before the next stride_look_ahead */
	int interval;  /* what the countdown began at */
	int64 reads;   /* the backend's count of blocks read, at the last look */
	int lead;	   /* rows after the current one that the advisor has seen */
	Reader *scout; /* reads the leaves after the scan's own, for their heap TIDs */
	Advisor advisor;
	Pipeline pipeline;
} Lookahead;

/* Returns the number of blocks advised. */
extern int stride_look_ahead(Lookahead *lookahead, Reader *reader, ScanDirection direction);
extern void stride_lookahead_free(Lookahead *lookahead);

/* For a scan that starts, or returns to a mark. */
static inline void
lookahead_restart(Lookahead *lookahead)
{
	lookahead->countdown = lookahead->interval = ROWS_BEFORE_LOOKAHEAD;
	lookahead->reads = pgBufferUsage.shared_blks_read;
	lookahead->advisor.distance = 0;

	/* The scout's target may point into the last rescan's keys. */
	if (lookahead->scout != NULL)
		batch_release(&lookahead->scout->batch, lookahead->scout->descriptor->indexRelation);
}

#endif

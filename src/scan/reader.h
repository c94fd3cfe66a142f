/*
 * reader.h
 *		Takes a scan from leaf to leaf, and reads each one's matches into a batch.
 */
#ifndef STRIDE_SCAN_READER_H
#define STRIDE_SCAN_READER_H

#include "access/relscan.h"

#include "base/counters.h"
#include "btree/climb.h"
#include "prefetch/leaves.h"
#include "scan/batch.h"
#include "scan/skip.h"
#include "scan/visited.h"

/* How a reader reaches a leaf. */
typedef enum Move
{
	MOVE_STEP,			 /* along a link, to the leaf's near edge */
	MOVE_STEP_TO_TARGET, /* along a link, to the skipper's target */
	MOVE_JUMP,			 /* through inner pages to the skipper's target */
	MOVE_START			 /* by a descent to the near end of the scan */
} Move;

/* Where the next leaf was seen, unpinned. This is only for hints and for the CPU's prefetch. */
typedef struct ComingLeaf
{
	Buffer buffer;
	Page page; /* NULL once all has been asked for */
	int fetched;
	int bytes_per_row;
} ComingLeaf;

/* A CPU drops most of a long burst of prefetches, so they are spread over this leaf's rows. */
static inline void
fetch_more_of_leaf(ComingLeaf *coming)
{
	int end = Min(coming->fetched + coming->bytes_per_row, BLCKSZ);

	for (int offset = coming->fetched; offset < end; offset += CACHE_LINE)
		__builtin_prefetch(coming->page + offset, 0, 2);
	coming->fetched = end;
	if (end == BLCKSZ)
		coming->page = NULL;
}

typedef struct Reader
{
	IndexScanDesc descriptor;
	Tree *tree;
	Bounds *bounds;
	ScanCounters *counters;
	bool keeps_pins;
	int group_columns;	/* see stride_scan_expect_groups; 0 if no group may be left */
	bool defers_range;	/* the batch's items are yet to be tested on a costly range */
	bool tracks_visits; /* it descends more than once, by an order that can change */
	bool has_sampled;	/* the order of a leaf */
	bool is_scout;		/* only gathers advice, so it locks no predicate and counts no search */

	Skipper skipper;
	Ancestors ancestors;
	VisitedLeaves visited;
	ComingLeaf coming;
	Move next_move;			   /* in the direction in which the batch was read */
	bool short_jumps;		   /* the last target beyond a page lay on the next one */
	LeafPlace place;		   /* of the last descent's leaf, moved along by steps */
	LeafReadAhead *read_ahead; /* created when a leaf first has to be read */
	int64 index_reads;		   /* blocks that reading leaves has brought into shared buffers */

	/* Last, because it is large and needs no zeroing. */
	Batch batch;
} Reader;

/* Readies a reader that is on no leaf for bounds that have just been set. */
extern void stride_reader_restart(Reader *reader, int group_columns);

/*
 * Moves to the next leaf that may hold a match, or to the first if the reader is on none, and fills
 * the batch, perhaps with nothing. Returns false, and is on no leaf, at the end of the scan.
 */
extern bool stride_reader_advance(Reader *reader, ScanDirection direction);

/* For a reader that has been put back on an earlier leaf. */
extern void stride_reader_forget_course(Reader *reader);

/* A second reader of the same scan, and putting it at the end of the first one's batch. */
extern Reader *stride_reader_create_scout(const Reader *reader);
extern void stride_reader_follow(Reader *scout, const Reader *reader);

extern void stride_reader_free(Reader *reader);

#endif

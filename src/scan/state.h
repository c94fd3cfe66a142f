/*
 * state.h
 *		A reader: one scan's position in an index, and what it has learnt on the way there.
 */
#ifndef STRIDE_SCAN_STATE_H
#define STRIDE_SCAN_STATE_H

#include "access/relscan.h"

#include "base/counters.h"
#include "base/meter.h"
#include "btree/climb.h"
#include "prefetch/leaves.h"
#include "prefetch/sibling.h"
#include "scan/batch.h"
#include "scan/skip.h"
#include "scan/visibility.h"
#include "scan/visited.h"

/* How a reader reaches a leaf. */
typedef enum Move
{
	MOVE_STEP,			 /* along a link, to the leaf's near edge */
	MOVE_STEP_TO_TARGET, /* along a link, to the skipper's target */
	MOVE_JUMP,			 /* through inner pages to the skipper's target */
	MOVE_RESUME,		 /* by a descent to where a leaf's reading was cut short */
	MOVE_START			 /* by a descent to the near end of the scan */
} Move;

typedef struct Reader
{
	IndexScanDesc descriptor;
	Btree *btree;
	Bounds *bounds;
	ScanCounters *counters;
	bool keeps_pins;
	int group_columns;	/* see ScanCourse; 0 if no group may be left */
	bool defers_range;	/* the batch's items are yet to be tested on a costly range */
	bool tracks_visits; /* it descends more than once, by an order that can change */
	bool has_sampled;	/* the order of a leaf */
	bool is_scout;		/* only gathers advice, so it locks no predicate and counts no search */

	/* What a plan node has asked for; see ScanCourse. */
	int merged_columns; /* the group columns, if the groups are merged */
	int rows_per_group;
	bool counts_rows;
	Meter *meter;

	struct SharedPlace *shared; /* NULL unless other processes take some of the leaves */
	MapPages map;
	IndexTuple cut_tuple; /* the last before a cut; allocated when first needed */

	Skipper skipper;
	Ancestors ancestors;
	VisitedLeaves visited;
	SiblingPrefetch sibling;
	struct TargetPrefetch *target_prefetch; /* created at the first jump */
	bool rows_are_requested;				/* so the cache probably knows their buffers */
	Move next_move;							/* in the direction in which the batch was read */
	bool short_jumps;						/* the last target beyond a page lay on the next one */
	LeafPlace place;						/* of the last descent's leaf, moved along by steps */
	LeafPrefetch *leaf_prefetch;			/* created when a leaf first has to be read */
	int64 index_reads; /* blocks that reading leaves has brought into shared buffers */

	/* Last, because it is large and needs no zeroing. */
	Batch batch;
} Reader;

/* It neither leaves groups early nor only counts rows. */
static inline bool
reader_fetches_every_match(const Reader *reader)
{
	return reader->group_columns == 0 && !reader->counts_rows;
}

static inline void
reader_note_cut(Reader *reader, IndexTuple last_read)
{
	if (reader->cut_tuple == NULL)
		reader->cut_tuple = MemoryContextAlloc(reader->bounds->scan_context, INDEX_SIZE_MASK);
	memcpy(reader->cut_tuple, last_read, IndexTupleSize(last_read));
}

#endif

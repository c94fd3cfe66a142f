/*
 * state.h
 *		The state of one scan, shared by the files of the engine.
 */
#ifndef STRIDE_SCAN_STATE_H
#define STRIDE_SCAN_STATE_H

#include "access/relscan.h"

#include "scan/batch.h"
#include "scan/skip.h"
#include "tree/tree.h"

/* Chosen at the first fetch after each rescan, when the descriptor is complete. */
typedef enum Engine
{
	ENGINE_UNDECIDED,
	ENGINE_STRIDE,
	ENGINE_STOCK
} Engine;

/* How the scan reaches a leaf. */
typedef enum Move
{
	MOVE_STEP,			 /* along a link, to the leaf's near edge */
	MOVE_STEP_TO_TARGET, /* along a link, to the skipper's target */
	MOVE_JUMP,			 /* by a descent to the skipper's target */
	MOVE_START			 /* by a descent to the near end of the scan */
} Move;

typedef struct StrideScan
{
	IndexScanDesc descriptor;
	MemoryContext context;
	Engine engine;
	bool opened; /* the tree and the bounds are initialised */
	bool keeps_pins;
	int group_columns; /* see stride_scan_expect_groups */

	Tree tree;
	Bounds bounds;
	Skipper skipper;

	Move next_move;	  /* in the direction in which the batch was read */
	bool short_jumps; /* the last target beyond a page lay on the next one */
	LeafPlace place;  /* of the last descent's leaf, moved along by steps */

	int marked_item; /* in "batch"; -1 if there is no mark, or if it is in "marked_batch" */
	Batch *marked_batch;

	ScanCounters counters;

	/* Last, because it is large and needs no zeroing. */
	Batch batch;
} StrideScan;

/*
 * The engine's state hangs on a field that every new descriptor has cleared and that B-trees do
 * not use. "opaque" remains stock's.
 */
static inline StrideScan *
scan_of(IndexScanDesc descriptor)
{
	return (StrideScan *) descriptor->xs_hitupdesc;
}

/* callbacks.c */
extern void stride_install_callbacks(struct IndexAmRoutine *routine);
extern void stride_scan_adopt(IndexScanDesc descriptor);
extern ScanCounters stride_scan_counters(const StrideScan *scan);

/* attach.c: as scan_of, for a descriptor of any access method. */
extern StrideScan *stride_scan_state(IndexScanDesc descriptor);
extern Fallback stride_index_fallback(Relation index);

/* read.c: moves to the first match of the next leaf that has one, or of the whole scan. */
extern bool stride_scan_next_batch(StrideScan *scan, ScanDirection direction);

/* Releases the batch, keeping a copy if the mark is in it. */
extern void stride_scan_leave_leaf(StrideScan *scan);

#endif

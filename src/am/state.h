/*
 * state.h
 *		The state of one scan, shared by the files of the engine.
 */
#ifndef STRIDE_AM_STATE_H
#define STRIDE_AM_STATE_H

#include "scan/heap_prefetch.h"
#include "scan/reader.h"

/* Chosen at the first fetch after each rescan, when the descriptor is complete. */
typedef enum Engine
{
	ENGINE_UNDECIDED,
	ENGINE_STRIDE,
	ENGINE_STOCK
} Engine;

typedef struct StrideScan
{
	IndexScanDesc descriptor;
	MemoryContext context;
	Engine engine;
	bool opened;	   /* the tree, the bounds and the reader are initialised */
	int group_columns; /* see stride_scan_expect_groups */

	Tree tree;
	Bounds bounds;
	Lookahead lookahead;
	ScanCounters counters;

	int marked_item; /* in the reader's batch; -1 if there is no mark, or it is in "marked_batch" */
	Batch *marked_batch;

	/* Last, because its batch needs no zeroing. */
	Reader reader;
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

#endif

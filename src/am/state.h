/*
 * state.h
 *		The state of one scan, and the ways to reach it. Private to this directory.
 */
#ifndef STRIDE_AM_STATE_H
#define STRIDE_AM_STATE_H

#include "nodes/execnodes.h"

#include "am/course.h"
#include "am/routine.h"
#include "scan/first_rows.h"
#include "scan/heap_prefetch.h"
#include "scan/probes.h"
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
	bool opened; /* the B-tree, the bounds and the reader are initialised */
	Btree btree;
	Bounds bounds;

	/* From here on, all is zeroed when a suspended scan resumes. */
	Engine engine;
	const ScanCourse *course; /* NULL unless a node of ours directs the scan */
	Merge *merge;			  /* from the first fetch after each rescan, if the course has one */
	bool merged_all_visible;  /* see MergedEntry */
	const Answer *answer;	  /* stands for the next search, whatever the keys say; or NULL */
	struct ParallelArea *parallel; /* NULL unless that is laid out for us, and has been found */
	IndexTuple noted;			   /* see stride_scan_columns_repeated */

	Relation bitmap_table; /* whose rows a bitmap scan finds, if a plan node has said */
	FirstRows first_rows;
	HeapPrefetch heap_prefetch;
	ScanCounters counters;

	int marked_item; /* in the reader's batch; -1 if there is no mark, or it is in "marked_batch" */
	Batch *marked_batch;

	/* Last, because its batch needs no zeroing. */
	Reader reader;
} StrideScan;

/*
 * Our engine's state hangs on a field that every new descriptor has cleared and that B-trees do
 * not use. "opaque" remains stock's.
 */
static inline StrideScan *
scan_of(IndexScanDesc descriptor)
{
	return (StrideScan *) descriptor->xs_hitupdesc;
}

/* As scan_of, for a descriptor of any access method, or none. */
static inline StrideScan *
attached_scan_of(IndexScanDesc descriptor)
{
	return descriptor != NULL && index_is_attached(descriptor->indexRelation) ? scan_of(descriptor)
																			  : NULL;
}

/* The index is NULL under plain EXPLAIN, and the descriptor until the node first needs it. */
static inline Relation
node_index(PlanState *node, IndexScanDesc *descriptor)
{
	switch (nodeTag(node))
	{
		case T_IndexScanState:
			*descriptor = ((IndexScanState *) node)->iss_ScanDesc;
			return ((IndexScanState *) node)->iss_RelationDesc;
		case T_IndexOnlyScanState:
			*descriptor = ((IndexOnlyScanState *) node)->ioss_ScanDesc;
			return ((IndexOnlyScanState *) node)->ioss_RelationDesc;
		case T_BitmapIndexScanState:
			*descriptor = ((BitmapIndexScanState *) node)->biss_ScanDesc;
			return ((BitmapIndexScanState *) node)->biss_RelationDesc;
		default:
			*descriptor = NULL;
			return NULL;
	}
}

static inline ScanCounters
scan_counters(const StrideScan *scan)
{
	ScanCounters counters = scan->counters;

	if (scan->reader.skipper.watch.broken)
		counters.disordered_file = relation_file_number(scan->descriptor->indexRelation);
	counters.counts[COUNTER_CACHE_HITS] = scan->btree.cache_hits;
	counters.counts[COUNTER_CACHE_MISSES] = scan->btree.cache_misses;
	return counters;
}

#endif

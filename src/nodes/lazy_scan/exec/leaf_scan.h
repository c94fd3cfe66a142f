/*
 * leaf_scan.h
 *		Runs one leaf's plan in an executor of its own, under the query's snapshot.
 */
#ifndef STRIDE_NODES_LAZY_SCAN_EXEC_LEAF_SCAN_H
#define STRIDE_NODES_LAZY_SCAN_EXEC_LEAF_SCAN_H

#include "executor/executor.h"

#include "nodes/lazy_scan/exec/leaf_plan.h"

typedef struct LeafScan
{
	EState *estate; /* null while closed */
	PlanState *plan;
	bool can_rescan;
	bool is_covered;
} LeafScan;

/* Set by stride_register_lazy_scan. */
extern void (*stride_prepare_leaf_plan)(PlanState *plan);

extern void stride_start_leaf(LeafScan *scan, Relation leaf, LeafSetting *setting,
							  const Bitmapset *covering_params);
extern void stride_close_leaf(LeafScan *scan);

static inline TupleTableSlot *
stride_next_in_leaf(LeafScan *scan)
{
	/* Nodes allocate their lasting state in the context that they are first run in. */
	MemoryContext caller = MemoryContextSwitchTo(scan->estate->es_query_cxt);
	TupleTableSlot *slot = ExecProcNode(scan->plan);

	MemoryContextSwitchTo(caller);
	return TupIsNull(slot) ? NULL : slot;
}

#endif

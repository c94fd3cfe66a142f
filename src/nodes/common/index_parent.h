/*
 * index_parent.h
 *		A custom node whose one child is a stock index scan, and whose rows are the child's.
 *
 * Visibility, filters, predicate locks and projection thus stay stock's work.
 */
#ifndef STRIDE_NODES_COMMON_INDEX_PARENT_H
#define STRIDE_NODES_COMMON_INDEX_PARENT_H

#include "access/genam.h"
#include "nodes/extensible.h"

/* The first member of such a node's state. */
typedef struct IndexParentState
{
	CustomScanState custom;
	PlanState *child;	/* an IndexScanState or an IndexOnlyScanState */
	IndexScanDesc scan; /* the child's; NULL until stride_begin_child_scan */
} IndexParentState;

/* Leaves rows, costs and custom_private to the caller. */
extern CustomPath *stride_index_parent_path(IndexPath *child, const CustomPathMethods *methods);

/* These two do the work of PlanCustomPath and of CreateCustomScanState. */
extern Plan *stride_index_parent_plan(CustomPath *path, List *tlist, List *child_plans,
									  const CustomScanMethods *methods);
extern Node *stride_index_parent_state(Size size, const CustomExecMethods *methods);

/* These three can be the node's BeginCustomScan, ReScanCustomScan and EndCustomScan. */
extern void stride_index_parent_begin(CustomScanState *node, EState *estate, int eflags);
extern void stride_index_parent_rescan(CustomScanState *node);
extern void stride_index_parent_end(CustomScanState *node);

/*
 * The child would begin its scan within its first fetch, too late for the node to tell our engine
 * anything (see am/control.h). This begins it now. ExecReScan must follow, to hand it its keys.
 */
extern void stride_begin_child_scan(IndexParentState *state);

#endif

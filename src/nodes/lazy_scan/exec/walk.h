/*
 * walk.h
 *		Returns the rows of a tree's surviving leaves, in the request's order if it has one.
 */
#ifndef STRIDE_NODES_LAZY_SCAN_EXEC_WALK_H
#define STRIDE_NODES_LAZY_SCAN_EXEC_WALK_H

#include "utils/sortsupport.h"

#include "nodes/lazy_scan/exec/tree.h"

typedef struct Walk
{
	PartitionTree *tree;
	struct Stream *top;	 /* null until the scan's first row is wanted */
	LeafScan *sole_leaf; /* where the next row comes from, when nothing is being merged */
	SortSupport sorts;	 /* made on demand */
	bool keep_leaves;	 /* finished leaves stay open for another scan */
} Walk;

extern TupleTableSlot *stride_walk_on(Walk *walk);
extern void stride_restart_walk(Walk *walk);

static inline TupleTableSlot *
stride_next_row(Walk *walk)
{
	TupleTableSlot *slot = walk->sole_leaf != NULL ? stride_next_in_leaf(walk->sole_leaf) : NULL;

	return slot != NULL ? slot : stride_walk_on(walk);
}

#endif

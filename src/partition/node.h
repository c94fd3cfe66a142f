/*
 * node.h
 *		The lazy partition scan as a plan node.
 */
#ifndef STRIDE_PARTITION_NODE_H
#define STRIDE_PARTITION_NODE_H

#include "nodes/extensible.h"

#include "partition/tree.h"

#define LAZY_SCAN_NAME "StrideLazyPartitionScan"

extern const CustomScanMethods stride_lazy_scan_methods;

/* Lets ExecutorStart see cheaply whether a plan had any. */
extern uint64 stride_lazy_scans_begun;

/* The node's tree, or NULL if it is some other node. */
extern PartitionTree *stride_tree_of(PlanState *node);

static inline bool
is_lazy_scan(PlanState *node)
{
	return IsA(node, CustomScanState) && stride_tree_of(node) != NULL;
}

#endif

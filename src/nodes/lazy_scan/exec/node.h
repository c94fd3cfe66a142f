/*
 * node.h
 *		The lazy partition scan as a plan node.
 */
#ifndef STRIDE_NODES_LAZY_SCAN_EXEC_NODE_H
#define STRIDE_NODES_LAZY_SCAN_EXEC_NODE_H

#include "nodes/extensible.h"

#define LAZY_SCAN_NAME "StrideLazyPartitionScan"

extern const CustomScanMethods stride_lazy_scan_methods;

/* A partition's plan does not pass through ExecutorStart, so it goes to the callback instead. */
extern void stride_register_lazy_scan(void (*prepare_leaf_plan)(PlanState *plan));

#endif

/*
 * node.h
 *		The StrideDistinctScan node, from path to execution.
 */
#ifndef STRIDE_NODES_DISTINCT_NODE_H
#define STRIDE_NODES_DISTINCT_NODE_H

#include "nodes/distinct/estimate.h"

/* Lets parallel workers read plans that hold the node. */
extern void stride_register_distinct_node(void);

/*
 * A path, with order and costs left to the caller, that returns at least the rows that the shape
 * counts in each group. It has one of "scans" for each pass. "estimate" is of all passes.
 */
extern Path *stride_make_distinct_node_path(List *scans, const LooseShape *shape, Expr *count,
											LooseEstimate estimate, const JoinValues *values,
											int values_column);

#endif

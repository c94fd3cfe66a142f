/*
 * node.h
 *		The StrideDistinctScan node, from path to execution.
 */
#ifndef STRIDE_NODES_DISTINCT_NODE_H
#define STRIDE_NODES_DISTINCT_NODE_H

#include "nodes/pathnodes.h"

/* Lets parallel workers read plans that hold the node. */
extern void stride_register_distinct_node(void);

/*
 * A path, with rows and costs left to the caller, that returns at least the first row that "scan"
 * finds in each group of its first "ncolumns" index columns.
 */
extern Path *stride_make_distinct_node_path(IndexPath *scan, int ncolumns);

#endif

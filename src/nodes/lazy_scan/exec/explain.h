/*
 * explain.h
 *		What EXPLAIN shows of a lazy scan.
 */
#ifndef STRIDE_NODES_LAZY_SCAN_EXEC_EXPLAIN_H
#define STRIDE_NODES_LAZY_SCAN_EXEC_EXPLAIN_H

#include "compat/partition.h"
#include "nodes/lazy_scan/exec/tree.h"

extern void stride_explain_tree(PartitionTree *tree, List *ancestors, ExplainState *es);

#endif

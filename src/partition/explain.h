/*
 * explain.h
 *		What EXPLAIN shows of a lazy scan.
 */
#ifndef STRIDE_PARTITION_EXPLAIN_H
#define STRIDE_PARTITION_EXPLAIN_H

#include "compat/partition.h"
#include "partition/tree.h"

extern void stride_explain_tree(PartitionTree *tree, List *ancestors, ExplainState *es);

#endif

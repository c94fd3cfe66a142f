/*
 * index_only.h
 *		Our own function for index-only scans.
 */
#ifndef STRIDE_EXECUTOR_INDEX_ONLY_H
#define STRIDE_EXECUTOR_INDEX_ONLY_H

#include "nodes/execnodes.h"

/* For an initialised node that has not run. Returns whether it is now, or was already, ours. */
extern bool stride_take_index_only_scan(IndexOnlyScanState *node);

/* The next row of such a node. */
extern TupleTableSlot *stride_next_index_only_row(PlanState *self);

#endif

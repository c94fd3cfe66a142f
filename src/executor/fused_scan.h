/*
 * fused_scan.h
 *		An index-only scan that adds its entries straight to the aggregates above it.
 */
#ifndef STRIDE_EXECUTOR_FUSED_SCAN_H
#define STRIDE_EXECUTOR_FUSED_SCAN_H

#include "nodes/execnodes.h"

/* For an initialised node that has not run. Does nothing unless its input is such scans. */
extern void stride_fuse_aggregates(AggState *node);

#endif

/*
 * scan_node.h
 *		Doing for stock's index and index-only scan nodes what they would do themselves.
 */
#ifndef STRIDE_AM_SCAN_NODE_H
#define STRIDE_AM_SCAN_NODE_H

#include "access/genam.h"
#include "nodes/execnodes.h"

extern Relation stride_node_index(PlanState *node);

/* Returns the node's scan, after beginning it if need be. It has no keys until a rescan. */
extern IndexScanDesc stride_begin_node_scan(PlanState *node);

/* Has the next fetch be as the node's first. Unlike a rescan, this evaluates nothing yet. */
extern void stride_restart_node_scan(PlanState *node);

/* Abandons any scan, which must hold no resource. The next fetch begins another. */
extern void stride_replace_node_index(PlanState *node, Relation index);

#endif

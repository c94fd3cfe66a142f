/*
 * append_paths.h
 *		Reads a query's one relation, with its partitions or children, by loose scans.
 */
#ifndef STRIDE_NODES_COMMON_APPEND_PATHS_H
#define STRIDE_NODES_COMMON_APPEND_PATHS_H

#include "nodes/distinct/keys.h"

/* Paths that give the rows of "rel" that the keys need, and few others, sorted by "pathkeys". */
extern List *stride_loose_input_paths(PlannerInfo *root, RelOptInfo *rel, DistinctKeys keys,
									  List *pathkeys);

#endif

/*
 * paths.h
 *		Chooses the loose scan of each of a relation's tables.
 */
#ifndef STRIDE_NODES_DISTINCT_PATHS_H
#define STRIDE_NODES_DISTINCT_PATHS_H

#include "nodes/distinct/keys.h"

/* Paths that give the rows of "rel" that the keys need, and few others, sorted by "pathkeys". */
extern List *stride_loose_paths(PlannerInfo *root, RelOptInfo *rel, DistinctKeys keys,
								List *pathkeys);

#endif

/*
 * input_paths.h
 *		Reads a query's one relation, with its partitions or children, by loose scans.
 */
#ifndef STRIDE_DISTINCT_INPUT_PATHS_H
#define STRIDE_DISTINCT_INPUT_PATHS_H

#include "distinct/keys.h"

/* Paths that give the rows of "rel" that the keys need, and few others, sorted by "pathkeys". */
extern List *stride_loose_input_paths(PlannerInfo *root, RelOptInfo *rel, DistinctKeys keys,
									  List *pathkeys);

#endif

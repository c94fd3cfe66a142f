/*
 * upper_paths.h
 *		Replaces a costly way to the first rows of an ORDER BY with an ordered scan.
 */
#ifndef STRIDE_NODES_ORDERED_UPPER_PATHS_H
#define STRIDE_NODES_ORDERED_UPPER_PATHS_H

#include "nodes/pathnodes.h"

/* For once stock has made the stage's paths. The planner must know all of the input's tables. */
extern void stride_add_ordered_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
									 RelOptInfo *output, int cursor_options);

#endif

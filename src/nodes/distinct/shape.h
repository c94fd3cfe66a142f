/*
 * shape.h
 *		Finds the ways in which a loose scan of an index gives the rows that a query needs.
 */
#ifndef STRIDE_NODES_DISTINCT_SHAPE_H
#define STRIDE_NODES_DISTINCT_SHAPE_H

#include "nodes/common/index_parent.h"
#include "nodes/common/index_paths.h"
#include "nodes/distinct/keys.h"

typedef struct LoosePass
{
	ScanDirection direction;
	NullRows nulls;	  /* in the column after the prefix */
	bool nulls_apart; /* those come first, but are not what the query wants first */
} LoosePass;

typedef struct LooseShape
{
	int ncolumns; /* of the prefix, whose values are the groups */
	Counting counting;
	int nranked; /* columns after the prefix in which rows of one rank tie */
	int npasses;
	LoosePass passes[MAX_PASSES];
} LooseShape;

/* A list of LooseShapes, of which the planner may take any. */
extern List *stride_loose_shapes(PlannerInfo *root, IndexOptInfo *index, DistinctKeys keys);

#endif

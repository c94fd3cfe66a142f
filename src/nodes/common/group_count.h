/*
 * group_count.h
 *		Estimates how many groups of an index prefix a scan meets.
 */
#ifndef STRIDE_NODES_COMMON_GROUP_COUNT_H
#define STRIDE_NODES_COMMON_GROUP_COUNT_H

#include "nodes/common/join_values.h"

/* What a scan would read in all, and return, if it passed over nothing. */
typedef struct ScanSize
{
	double groups;
	double entries;
	double rows;
	double share; /* of its path's entries that a join's values leave */
} ScanSize;

/* Errs towards many groups, since passing over groups that hold one row is pure overhead. */
extern double stride_estimate_groups(PlannerInfo *root, RelOptInfo *table, List *exprs);

/* Groups are those of the first "ncolumns" index columns. Without values, "values_column" is -1. */
extern ScanSize stride_estimate_scan(PlannerInfo *root, IndexPath *scan, int ncolumns,
									 const JoinValues *values, int values_column);

/* The cost of the leaves on which those groups begin, to read so many entries there in all. */
extern Cost stride_cost_of_reaching_groups(PlannerInfo *root, IndexPath *scan, ScanSize size,
										   double entries);

#endif

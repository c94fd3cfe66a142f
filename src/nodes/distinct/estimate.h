/*
 * estimate.h
 *		Estimates the rows and the cost of a loose scan.
 */
#ifndef STRIDE_NODES_DISTINCT_ESTIMATE_H
#define STRIDE_NODES_DISTINCT_ESTIMATE_H

#include "nodes/common/group_count.h"
#include "nodes/distinct/shape.h"

/* Of one pass. */
typedef struct LooseEstimate
{
	double rows;
	double rows_per_group;
	double entries_per_row; /* that are read for each row that passes the filter */
	Cost run_cost;			/* beyond the scan's start-up */
} LooseEstimate;

/* Whether returning so few of so many rows is worth the trouble. */
extern bool stride_saves_enough(double all_rows, double returned);

/* "count" is what the shape counts to. */
extern LooseEstimate stride_estimate_loose_pass(PlannerInfo *root, IndexPath *scan, ScanSize size,
												const LooseShape *shape, double count);

#endif

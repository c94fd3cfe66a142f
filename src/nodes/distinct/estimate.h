/*
 * estimate.h
 *		Estimates the groups and the cost of a loose scan.
 */
#ifndef STRIDE_NODES_DISTINCT_ESTIMATE_H
#define STRIDE_NODES_DISTINCT_ESTIMATE_H

#include "nodes/pathnodes.h"

/* Whether reading one row from each of so many groups, and not all rows, is worth the trouble. */
extern bool stride_groups_save_enough(RelOptInfo *rel, double groups);

/* Errs towards many groups, since a loose scan that finds no duplicates is pure overhead. */
extern double stride_estimate_groups(PlannerInfo *root, RelOptInfo *table, List *exprs);

/* The groups of the first "ncolumns" index columns in which the scan finds a row. */
extern double stride_estimate_prefix_groups(PlannerInfo *root, IndexPath *scan, int ncolumns);

/* The cost, beyond the scan's start-up, of finding the first row of each of those groups. */
extern Cost stride_loose_run_cost(PlannerInfo *root, IndexPath *scan, int ncolumns, double groups);

#endif

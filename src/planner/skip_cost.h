/*
 * skip_cost.h
 *		Prices index paths that will run as skip scans.
 */
#ifndef STRIDE_PLANNER_SKIP_COST_H
#define STRIDE_PLANNER_SKIP_COST_H

#include "nodes/pathnodes.h"

/* Gives our cost estimator to those of a new relation's B-trees that still have stock's. */
extern void stride_install_skip_estimators(RelOptInfo *rel);

#endif

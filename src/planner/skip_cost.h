/*
 * skip_cost.h
 *		Prices index paths that will run as skip scans.
 */
#ifndef STRIDE_PLANNER_SKIP_COST_H
#define STRIDE_PLANNER_SKIP_COST_H

extern void stride_skip_cost_init(void);

#endif

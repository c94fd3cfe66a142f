/*
 * skip_cost.c
 *		Prices index paths that will run as skip scans.
 */
#include "postgres.h"

#include "planner/skip_cost.h"

void
stride_skip_cost_init(void)
{
}

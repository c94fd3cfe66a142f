/*
 * demand.h
 *		How many more rows the rest of a plan is certain to ask of a join.
 */
#ifndef STRIDE_EXECUTOR_DEMAND_H
#define STRIDE_EXECUTOR_DEMAND_H

#include "nodes/execnodes.h"

#define ALL_ROWS PG_INT64_MAX

/* The start of the state of each nested loop that is ours. All zeros at first. */
typedef struct Demand
{
	const struct PlanLink *link; /* the way up from the join, once known */
	int rows_held;				 /* outer rows that it has read, and not yet joined */
} Demand;

/*
 * How many outer rows stock's nested loop would go on to ask for, barring an error, counting the
 * one that it needs now. At least 1.
 */
extern int64 stride_outer_rows_wanted(NestLoopState *join);

#endif

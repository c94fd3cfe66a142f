/*
 * guard.h
 *		The StrideGuard node, which hands a query to stock's plan if ours proves costly.
 */
#ifndef STRIDE_NODES_COMMON_GUARD_H
#define STRIDE_NODES_COMMON_GUARD_H

#include "nodes/execnodes.h"
#include "nodes/extensible.h"
#include "optimizer/optimizer.h"

/*
 * What the meter charges for an inner page, or one that a join probes. Estimated: such a page is
 * nearly always in memory, and a visit then takes no longer than fifty rows are priced at.
 */
#define LOOKUP_COST (50 * cpu_tuple_cost)

/* The allowance of a plan that cannot do worse than stock's. Its guard only passes on an OFFSET. */
#define UNMETERED (-1)

/* The members of its path's and its plan's private list. */
typedef enum GuardDetail
{
	GUARD_ORDER, /* see stride_delivered_create */
	GUARD_IS_UNIQUE,
	GUARD_ALLOWANCE,
	GUARD_PAGE_COST,
	GUARD_ROW_COST,
	GUARD_TELLING_COLUMNS
} GuardDetail;

/* Its children. Values are optional. */
typedef enum GuardChild
{
	GUARD_OURS,
	GUARD_STOCK,
	GUARD_VALUES
} GuardChild;

extern const CustomScanMethods stride_guard_methods;

/* "prepare" gives the other features their turn at stock's plan, when that takes over. */
extern void stride_register_guard(void (*prepare)(PlanState *plan));

/* For an initialised Limit. If it takes the rows of a guard, that will heed the limits. */
extern void stride_guard_meet_limit(LimitState *limit);

#endif

/*
 * screening.h
 *		Quick tests of a query, which spare most statements all work on partitions.
 */
#ifndef STRIDE_PLANNER_PARTITIONED_SCREENING_H
#define STRIDE_PLANNER_PARTITIONED_SCREENING_H

#include "partitioning/partdesc.h"

#include "compat/hooks.h"

/* An option of the planner's that it ignores, but that has us leave the statement alone. */
#define PLAN_AS_STOCK CURSOR_OPT_HOLD

extern bool stride_has_lower_levels(PartitionDesc partitions);
extern bool stride_names_large_table(PlannerCall call);
extern bool stride_may_leave_partitions_out(PlannerCall call);

#endif

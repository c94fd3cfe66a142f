/*
 * pruning_maps.h
 *		Keeps the executor's own pruning quick in a plan that lacks most partitions.
 */
#ifndef STRIDE_PLANNER_PARTITIONED_PRUNING_MAPS_H
#define STRIDE_PLANNER_PARTITIONED_PRUNING_MAPS_H

#include "nodes/plannodes.h"

extern void stride_complete_pruning_maps(const PlannedStmt *statement);

#endif

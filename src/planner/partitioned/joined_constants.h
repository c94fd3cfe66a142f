/*
 * joined_constants.h
 *		Restates a join with a list of constants as a condition that partitions can be pruned by.
 */
#ifndef STRIDE_PLANNER_PARTITIONED_JOINED_CONSTANTS_H
#define STRIDE_PLANNER_PARTITIONED_JOINED_CONSTANTS_H

#include "planner/partitioned/large_table.h"

/* A row that fails one of these finds no partner in some join that needs it to have one. */
extern List *stride_joined_constant_quals(const LargeTable *table);

#endif

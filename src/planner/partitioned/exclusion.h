/*
 * exclusion.h
 *		Tells whether stock's planner is sure to compute a table's stable values.
 */
#ifndef STRIDE_PLANNER_PARTITIONED_EXCLUSION_H
#define STRIDE_PLANNER_PARTITIONED_EXCLUSION_H

#include "planner/partitioned/large_table.h"

extern bool stride_may_compute_stable_values(const LargeTable *table);

#endif

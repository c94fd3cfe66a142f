/*
 * few_rows.h
 *		Decides whether a plan reads few rows whatever its values are.
 */
#ifndef STRIDE_PLANNER_FEW_ROWS_H
#define STRIDE_PLANNER_FEW_ROWS_H

#include "nodes/plannodes.h"

#include "partition/facts.h"

/* If "columns" comes back with any, that holds only in leaves that pass the second test. */
extern bool stride_plan_reads_few_rows(const PlannedStmt *statement, const LeafDescription *leaf,
									   List **columns);
extern bool stride_no_value_is_common(Relation leaf, BlockNumber pages, List *columns);

#endif

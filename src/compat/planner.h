/*
 * planner.h
 *		Differences between majors in planning and running an index scan.
 */
#ifndef STRIDE_COMPAT_PLANNER_H
#define STRIDE_COMPAT_PLANNER_H

#include "access/genam.h"
#include "commands/explain.h"
#include "executor/executor.h"
#include "utils/selfuncs.h"

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#endif

/* 16 keeps the clauses, less those that it found redundant, outside the Query. */
#if PG_VERSION_NUM >= 160000
#define planned_group_clause(root) ((root)->processed_groupClause)
#define planned_distinct_clause(root) ((root)->processed_distinctClause)
#else
#define planned_group_clause(root) ((root)->parse->groupClause)
#define planned_distinct_clause(root) ((root)->parse->distinctClause)
#endif

/* Whether stock scans keep index order when an array condition is not on the first column. */
#define STOCK_ORDERS_LATER_ARRAYS (PG_VERSION_NUM >= 170000)

#if PG_VERSION_NUM >= 170000
#define expected_array_length(root, array) estimate_array_length(root, array)
#else
#define expected_array_length(root, array) estimate_array_length(array)
#endif

/* Begins the scan of an IndexScanState or IndexOnlyScanState, whose fields have this prefix. */
#if PG_VERSION_NUM >= 180000
#define begin_node_index_scan(node, prefix)                                                        \
	index_beginscan((node)->ss.ss_currentRelation, (node)->prefix##_RelationDesc,                  \
					(node)->ss.ps.state->es_snapshot, &(node)->prefix##_Instrument,                \
					(node)->prefix##_NumScanKeys, (node)->prefix##_NumOrderByKeys)
#else
#define begin_node_index_scan(node, prefix)                                                        \
	index_beginscan((node)->ss.ss_currentRelation, (node)->prefix##_RelationDesc,                  \
					(node)->ss.ps.state->es_snapshot, (node)->prefix##_NumScanKeys,                \
					(node)->prefix##_NumOrderByKeys)
#endif

#if PG_VERSION_NUM >= 180000
#define run_executor_to_end(query) ExecutorRun(query, ForwardScanDirection, 0)
#else
#define run_executor_to_end(query) ExecutorRun(query, ForwardScanDirection, 0, true)
#endif

#endif

/*
 * planner.h
 *		Differences between majors in planning and running an index scan.
 */
#ifndef STRIDE_COMPAT_PLANNER_H
#define STRIDE_COMPAT_PLANNER_H

#include "access/genam.h"
#include "access/htup_details.h"
#include "catalog/pg_attribute.h"
#include "commands/explain.h"
#include "executor/executor.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"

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

/* Whether the planner makes an index condition of an OR of plain equalities on one column. */
#define STOCK_TURNS_ORS_INTO_LISTS (PG_VERSION_NUM >= 180000)

/* Whether a partition that one node prunes at executor start is closed to any that cannot prune. */
#define PRUNES_FOR_ALL_NODES (PG_VERSION_NUM >= 180000)

#if PG_VERSION_NUM >= 170000
#define expected_array_length(root, array) estimate_array_length(root, array)
#else
#define expected_array_length(root, array) estimate_array_length(array)
#endif

/* A WindowAggPath's tests of its functions, past which it returns no more rows of a partition. */
#if PG_VERSION_NUM >= 170000
#define window_run_conditions(path) ((path)->runCondition)
#else
#define window_run_conditions(path) ((path)->winclause->runCondition)
#endif

#if PG_VERSION_NUM >= 180000
#define set_row_comparison(row, strategy) ((row)->cmptype = (CompareType) (strategy))
#define count_disabled_nodes(path) ((path)->disabled_nodes)
#define set_disabled_nodes(path, count) ((path)->disabled_nodes = (count))
#else
#define set_row_comparison(row, strategy) ((row)->rctype = (RowCompareType) (strategy))
#define count_disabled_nodes(path) 0
#define set_disabled_nodes(path, count) ((void) (count))
#endif

/* A condition on one table, which may be tested no sooner than others of this security level. */
static inline RestrictInfo *
make_restriction(PlannerInfo *root, Expr *condition, Index security_level)
{
#if PG_VERSION_NUM >= 160000
	return make_restrictinfo(root, condition, true, false, false, false, security_level, NULL, NULL,
							 NULL);
#else
	return make_restrictinfo(root, condition, true, false, false, security_level, NULL, NULL, NULL);
#endif
}

/* From 16, a Var also names the outer joins that can make it NULL. */
static inline Node *
below_outer_joins(PlannerInfo *root, Node *expr)
{
#if PG_VERSION_NUM >= 160000
	if (root->outer_join_rels != NULL)
		return remove_nulling_relids(expr, root->outer_join_rels, NULL);
#endif
	return expr;
}

static inline bool
column_is_declared_not_null(PlannerInfo *root, RelOptInfo *table, int attno)
{
#if PG_VERSION_NUM >= 170000
	return bms_is_member(attno, table->notnullattnums);
#else
	HeapTuple tuple =
		SearchSysCacheAttNum(planner_rt_fetch(table->relid, root)->relid, (int16) attno);
	bool result = HeapTupleIsValid(tuple) && ((Form_pg_attribute) GETSTRUCT(tuple))->attnotnull;

	if (HeapTupleIsValid(tuple))
		ReleaseSysCache(tuple);
	return result;
#endif
}

#if PG_VERSION_NUM >= 180000
#define run_executor_to_end(query) ExecutorRun(query, ForwardScanDirection, 0)
#else
#define run_executor_to_end(query) ExecutorRun(query, ForwardScanDirection, 0, true)
#endif

#endif

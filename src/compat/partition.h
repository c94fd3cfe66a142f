/*
 * partition.h
 *		Differences between majors that planning and scanning partitions meet.
 */
#ifndef STRIDE_COMPAT_PARTITION_H
#define STRIDE_COMPAT_PARTITION_H

#include "access/attmap.h"
#include "access/stratnum.h"
#include "commands/explain.h"
#include "executor/executor.h"
#include "nodes/pathnodes.h"
#include "parser/parse_relation.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

/* EXPLAIN (GENERIC_PLAN) starts the executor without the values of parameters. */
#if PG_VERSION_NUM < 160000
#define EXEC_FLAG_EXPLAIN_GENERIC 0
#endif

/* The executor leaves out those partitions of a write's table that it prunes at its start. */
#define EXECUTOR_PRUNES_RESULT_RELATIONS (PG_VERSION_NUM >= 180000)

/* Maps each column number of "from" to that of its namesake in "to". */
static inline AttrMap *
stride_map_columns(Relation from, Relation to)
{
#if PG_VERSION_NUM >= 160000
	return build_attrmap_by_name(RelationGetDescr(to), RelationGetDescr(from), false);
#else
	return build_attrmap_by_name(RelationGetDescr(to), RelationGetDescr(from));
#endif
}

/* From 17 the planner drops or folds tests of a column that it knows to have no nulls. */
static inline void
stride_forget_not_null(RelOptInfo *rel)
{
#if PG_VERSION_NUM >= 170000
	rel->notnullattnums = NULL;
#endif
}

/* Sets the ordering operator and its direction; the operator is invalid if there is none. */
static inline void
stride_sort_like_pathkey(SortGroupClause *sort, const PathKey *pathkey, Oid type)
{
#if PG_VERSION_NUM >= 180000
	sort->sortop =
		get_opfamily_member_for_cmptype(pathkey->pk_opfamily, type, type, pathkey->pk_cmptype);
	sort->reverse_sort = pathkey->pk_cmptype == COMPARE_GT;
#else
	sort->sortop = get_opfamily_member(pathkey->pk_opfamily, type, type, pathkey->pk_strategy);
#endif
	sort->nulls_first = pathkey->pk_nulls_first;
}

/* Lets a query's relation require no privilege, and use the given role's user mappings. */
static inline void
stride_waive_privileges(Query *query, RangeTblEntry *rte, Oid role)
{
#if PG_VERSION_NUM >= 160000
	addRTEPermissionInfo(&query->rteperminfos, rte)->checkAsUser = role;
#else
	rte->checkAsUser = role;
#endif
}

static inline void
stride_init_range_table(EState *estate, PlannedStmt *statement)
{
#if PG_VERSION_NUM >= 180000
	ExecInitRangeTable(estate, statement->rtable, statement->permInfos,
					   statement->unprunableRelids);
#elif PG_VERSION_NUM >= 160000
	ExecInitRangeTable(estate, statement->rtable, statement->permInfos);
#else
	ExecInitRangeTable(estate, statement->rtable);
#endif
}

/* What the planner may assume about a column's nulls; 18 has constraints that are not yet valid. */
static inline char
stride_column_nullability(TupleDesc descriptor, int column)
{
#if PG_VERSION_NUM >= 180000
	return TupleDescCompactAttr(descriptor, column)->attnullability;
#else
	return TupleDescAttr(descriptor, column)->attnotnull;
#endif
}

#endif

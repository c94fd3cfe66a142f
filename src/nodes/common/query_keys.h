/*
 * query_keys.h
 *		The expressions by which a query sorts or groups, and the index columns that hold them.
 */
#ifndef STRIDE_NODES_COMMON_QUERY_KEYS_H
#define STRIDE_NODES_COMMON_QUERY_KEYS_H

#include "access/sdir.h"

#include "nodes/common/append_paths.h"

/* An expression, and how the query compares its values. */
typedef struct QueryKey
{
	Node *expr;
	SortGroupClause *clause; /* NULL if only identical values are interchangeable */
} QueryKey;

extern List *stride_append_key(List *keys, Node *expr, SortGroupClause *clause);

/* Leaves out clauses that WHERE holds to one value. "pathkeys" are those of the clauses, or NIL. */
extern List *stride_keys_of_clauses(PlannerInfo *root, List *clauses, List *pathkeys);

/* The same keys in terms of the columns of the table that is asked. */
extern List *stride_keys_for_table(PlannerInfo *root, List *keys, TableRequest request);

/* Whether the index column is the key, and has the key's equality. */
extern bool stride_column_groups_key(IndexOptInfo *index, int column, const QueryKey *key);

/*
 * The direction, if any, in which a scan meets the column's values in the key's order. NULLs may
 * still be at the wrong end.
 */
extern ScanDirection stride_column_sorts_key(IndexOptInfo *index, int column, const QueryKey *key);

extern bool stride_column_may_be_null(PlannerInfo *root, IndexOptInfo *index, int column);

static inline bool
scan_meets_nulls_first(const IndexOptInfo *index, int column, ScanDirection direction)
{
	return index->nulls_first[column] != ScanDirectionIsBackward(direction);
}

#endif

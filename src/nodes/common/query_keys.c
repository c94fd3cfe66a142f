/*
 * query_keys.c
 *		The expressions by which a query sorts or groups, and the index columns that hold them.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "utils/lsyscache.h"

#include "compat/planner.h"
#include "nodes/common/query_keys.h"

List *
stride_append_key(List *keys, Node *expr, SortGroupClause *clause)
{
	QueryKey *key = palloc(sizeof(QueryKey));

	*key = (QueryKey){expr, clause};
	return lappend(keys, key);
}

List *
stride_keys_of_clauses(PlannerInfo *root, List *clauses, List *pathkeys)
{
	bool all_vary = list_length(pathkeys) == list_length(clauses);
	List *tlist = root->processed_tlist;
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, clauses)
	{
		SortGroupClause *clause = lfirst_node(SortGroupClause, cell);

		if (all_vary || make_pathkeys_for_sortclauses(root, list_make1(clause), tlist) != NIL)
			keys = stride_append_key(keys, get_sortgroupclause_expr(clause, tlist), clause);
	}
	return keys;
}

List *
stride_keys_for_table(PlannerInfo *root, List *keys, TableRequest request)
{
	List *translated = NIL;
	ListCell *cell;

	if (request.lineage == NIL)
		return keys;
	foreach(cell, keys)
	{
		QueryKey *key = lfirst(cell);

		translated = stride_append_key(translated, stride_in_table_terms(root, key->expr, request),
									   key->clause);
	}
	return translated;
}

static bool
column_is_key(IndexOptInfo *index, int column, const QueryKey *key)
{
	return key->clause != NULL && match_index_to_operand(key->expr, column, index) &&
		   index->indexcollations[column] == exprCollation(key->expr);
}

static Oid
column_operator(const IndexOptInfo *index, int column, int16 strategy)
{
	Oid type = index->opcintype[column];

	return get_opfamily_member(index->opfamily[column], type, type, strategy);
}

bool
stride_column_groups_key(IndexOptInfo *index, int column, const QueryKey *key)
{
	return column_is_key(index, column, key) && OidIsValid(key->clause->eqop) &&
		   column_operator(index, column, BTEqualStrategyNumber) == key->clause->eqop;
}

ScanDirection
stride_column_sorts_key(IndexOptInfo *index, int column, const QueryKey *key)
{
	bool descending;

	if (!column_is_key(index, column, key))
		return NoMovementScanDirection;
	descending = column_operator(index, column, BTLessStrategyNumber) != key->clause->sortop;
	if (descending &&
		column_operator(index, column, BTGreaterStrategyNumber) != key->clause->sortop)
		return NoMovementScanDirection;
	return descending == index->reverse_sort[column] ? ForwardScanDirection : BackwardScanDirection;
}

bool
stride_column_may_be_null(PlannerInfo *root, IndexOptInfo *index, int column)
{
	return index->indexkeys[column] <= 0 ||
		   !column_is_declared_not_null(root, index->rel, index->indexkeys[column]);
}

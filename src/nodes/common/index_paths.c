/*
 * index_paths.c
 *		Stock paths for our nodes to run, which the planner has not made or has discarded.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "compat/planner.h"
#include "nodes/common/index_paths.h"
#include "planner/comparison.h"
#include "planner/keyset.h"
#include "planner/or_lists.h"
#include "planner/search_cost.h"

/* Stands in for an index's estimator, so that the path with the most conditions is the cheapest. */
static void
prefer_conditions(PlannerInfo *root, IndexPath *path, double loop_count, Cost *startup, Cost *total,
				  Selectivity *selectivity, double *correlation, double *pages)
{
	*startup = *total = disable_cost / (1 + list_length(path->indexclauses));
	*selectivity = *correlation = 0;
	*pages = 1;
}

/*
 * The planner has usually discarded its paths over this index, and its matching of conditions to
 * columns is private. So have it make them again, for a stand-in that has no other choice.
 * Returns NULL if it sees no use for the index: then there are no conditions, and the heap is read.
 */
static IndexPath *
stock_path_over(PlannerInfo *root, const IndexRequest *request)
{
	RelOptInfo table = *request->index->rel;
	IndexOptInfo index = *request->index;
	int not_null_column = request->nulls == NULLS_EXCLUDED ? request->null_column : -1;

	index.rel = &table;
	index.amhasgetbitmap = false;
	index.amcostestimate = prefer_conditions;
	index.indrestrictinfo = list_concat_copy(
		request->conditions != NIL ? request->conditions
								   : stride_keyset_bounds(root, request->index, not_null_column),
		index.indrestrictinfo);
	index.indrestrictinfo =
		list_concat(stride_lists_in_ors(root, request->index), index.indrestrictinfo);
	table.indexlist = list_make1(&index);
	table.pathlist = table.joininfo = NIL;
	table.consider_parallel = table.has_eclass_joins = false;
	create_index_paths(root, &table);
	return table.pathlist != NIL ? linitial_node(IndexPath, table.pathlist) : NULL;
}

/* Leaves to the filter any condition with which stock code, if it ran, would lose index order. */
static List *
clauses_keeping_order(IndexOptInfo *index, List *clauses)
{
	List *kept = NIL;
	int nequal = 0;
	ListCell *cell;

	foreach(cell, clauses)
	{
		IndexClause *clause = lfirst_node(IndexClause, cell);
		Expr *condition = linitial_node(RestrictInfo, clause->indexquals)->clause;

		if (clause->indexcol <= nequal || !IsA(condition, ScalarArrayOpExpr))
			kept = lappend(kept, clause);
		nequal += clause->indexcol == nequal && stride_is_equality(index, nequal, condition);
	}
	return kept;
}

static List *
add_null_test(PlannerInfo *root, const IndexRequest *request, List *clauses)
{
	IndexClause *clause = makeNode(IndexClause);
	NullTest *test = makeNode(NullTest);

	test->arg = list_nth_node(TargetEntry, request->index->indextlist, request->null_column)->expr;
	test->nulltesttype = request->nulls == NULLS_ONLY ? IS_NULL : IS_NOT_NULL;
	test->location = -1;
	clause->rinfo = make_restriction(root, (Expr *) test, 0);
	clause->indexquals = list_make1(clause->rinfo);
	clause->indexcol = (AttrNumber) request->null_column;
	return stride_with_index_clause(clauses, clause);
}

IndexPath *
stride_ordered_index_path(PlannerInfo *root, IndexRequest request)
{
	IndexOptInfo *index = request.index;
	IndexPath *stock = stock_path_over(root, &request);
	List *clauses = stock != NULL ? stock->indexclauses : NIL;
	bool index_only = stock != NULL && stock->path.pathtype == T_IndexOnlyScan;
	List *pathkeys = build_index_pathkeys(root, index, request.direction);
	IndexPath *path;

	if (!STOCK_ORDERS_LATER_ARRAYS && !request.needs_our_engine)
		clauses = clauses_keeping_order(index, clauses);
	if (request.nulls != NULLS_INCLUDED)
		clauses = add_null_test(root, &request, clauses);
	path = create_index_path(root, index, clauses, NIL, NIL,
							 truncate_useless_pathkeys(root, index->rel, pathkeys),
							 request.direction, index_only, NULL, 1.0, false);

	/* An index scan can project, so this changes the path in place. */
	return castNode(IndexPath,
					apply_projection_to_path(root, index->rel, &path->path, request.target));
}

bool
stride_scan_has_filter(const IndexPath *scan)
{
	ListCell *cell;

	foreach(cell, scan->indexinfo->indrestrictinfo)
	{
		RestrictInfo *condition = lfirst_node(RestrictInfo, cell);

		if (!condition->pseudoconstant &&
			!is_redundant_with_indexclauses(condition, scan->indexclauses))
			return true;
	}
	return false;
}

Path *
stride_path_in_order(PlannerInfo *root, RelOptInfo *rel, Path *path, List *pathkeys)
{
	if (pathkeys_contained_in(pathkeys, path->pathkeys))
		return path;
	return (Path *) create_sort_path(root, rel, path, pathkeys, -1.0);
}

Path *
stride_cheapest_in_order(PlannerInfo *root, RelOptInfo *rel, List *pathkeys, double share)
{
	Path *best = NULL;
	ListCell *cell;

	foreach(cell, rel->pathlist)
	{
		Path *path = stride_path_in_order(root, rel, lfirst(cell), pathkeys);

		if (best == NULL || compare_fractional_path_costs(path, best, share) < 0)
			best = path;
	}
	return best;
}

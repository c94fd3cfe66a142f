/*
 * table_path.c
 *		Chooses the loose scan of one table.
 */
#include "postgres.h"

#include "catalog/pg_am_d.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "compat/planner.h"
#include "nodes/distinct/estimate.h"
#include "nodes/distinct/node.h"
#include "nodes/distinct/table_path.h"
#include "planner/search_cost.h"

/* A function with side effects must still see every row. We cannot look into a subplan for one. */
static bool
must_see_every_row(Node *expr)
{
	return contain_volatile_functions(expr) || contain_subplans(expr);
}

static bool
is_worth_trying(PlannerInfo *root, RelOptInfo *table, LooseRequest request)
{
	List *exprs = NIL;
	ListCell *cell;

	foreach(cell, request.keys.group)
		exprs = lappend(exprs, ((DistinctKey *) lfirst(cell))->expr);
	if (!stride_groups_save_enough(table, stride_estimate_groups(root, table, exprs)))
		return false;

	foreach(cell, table->baserestrictinfo)
	{
		if (must_see_every_row((Node *) lfirst_node(RestrictInfo, cell)->clause))
			return false;
	}
	return !must_see_every_row((Node *) request.target->exprs);
}

/*
 * The planner has usually discarded its paths over this index, and its matching of conditions to
 * columns is private. So have it make them again, for a stand-in that has no other choice.
 * Returns NULL if it sees no use for the index: then there are no conditions, and the heap is read.
 */
static IndexPath *
stock_path_over(PlannerInfo *root, IndexOptInfo *index)
{
	RelOptInfo stand_in = *index->rel;
	bool has_bitmap_scans = index->amhasgetbitmap;
	IndexPath *best = NULL;
	ListCell *cell;

	stand_in.indexlist = list_make1(index);
	stand_in.pathlist = NIL;
	stand_in.consider_parallel = false;
	index->amhasgetbitmap = false;
	create_index_paths(root, &stand_in);
	index->amhasgetbitmap = has_bitmap_scans;

	foreach(cell, stand_in.pathlist)
	{
		Path *path = lfirst(cell);

		if (IsA(path, IndexPath) && path->param_info == NULL &&
			(best == NULL || path->total_cost < best->path.total_cost))
			best = (IndexPath *) path;
	}
	return best;
}

/* Leaves to the filter any condition with which stock code, if it ran, would lose index order. */
static List *
clauses_keeping_order(List *clauses)
{
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, clauses)
	{
		IndexClause *clause = lfirst_node(IndexClause, cell);

		if (STOCK_ORDERS_LATER_ARRAYS || clause->indexcol == 0 ||
			!IsA(clause->rinfo->clause, ScalarArrayOpExpr))
			kept = lappend(kept, clause);
	}
	return kept;
}

static IndexPath *
make_child_path(PlannerInfo *root, IndexOptInfo *index, ScanDirection direction, PathTarget *target)
{
	IndexPath *stock = stock_path_over(root, index);
	List *clauses = stock != NULL ? clauses_keeping_order(stock->indexclauses) : NIL;
	bool index_only = stock != NULL && stock->path.pathtype == T_IndexOnlyScan;
	List *pathkeys = build_index_pathkeys(root, index, direction);
	IndexPath *path = create_index_path(root, index, clauses, NIL, NIL,
										truncate_useless_pathkeys(root, index->rel, pathkeys),
										direction, index_only, NULL, 1.0, false);

	/* An index scan can project, so this changes the path in place. */
	return castNode(IndexPath, apply_projection_to_path(root, index->rel, &path->path, target));
}

static Path *
make_loose_path(PlannerInfo *root, IndexOptInfo *index, ScanDirection direction, int ncolumns,
				PathTarget *target)
{
	Skipping skipping = stride_planned_skipping(index, ncolumns);
	IndexPath *scan;
	double groups;
	Path *path;

	if (skipping == SKIPPING_NONE)
		return NULL;
	scan = make_child_path(root, index, direction, target);
	groups = stride_estimate_prefix_groups(root, scan, ncolumns);
	if (!stride_groups_save_enough(index->rel, groups) ||
		stride_planned_skipping(index, columns_with_conditions(scan)) == SKIPPING_NONE)
		return NULL;

	path = stride_make_distinct_node_path(scan, ncolumns);
	path->rows = groups;

	/*
	 * In an index that is out of order a group can come twice, where stock's plan might have hashed
	 * it. Sorting one row of each is cheap, unless a LIMIT would have ended the scan early.
	 */
	if (skipping == SKIPPING_WATCHED && enable_sort &&
		(root->parse->limitCount == NULL || root->tuple_fraction >= groups))
		path->pathkeys = NIL;
	path->startup_cost = scan->path.startup_cost;
	path->total_cost = path->startup_cost + stride_loose_run_cost(root, scan, ncolumns, groups);
	return path;
}

Path *
stride_path_in_order(PlannerInfo *root, RelOptInfo *rel, Path *path, List *pathkeys)
{
	if (pathkeys_contained_in(pathkeys, path->pathkeys))
		return path;
	return (Path *) create_sort_path(root, rel, path, pathkeys, -1.0);
}

/* The indexes of a table whose groups suit the keys in some direction. */
static List *
suitable_indexes(RelOptInfo *table, DistinctKeys keys)
{
	List *indexes = NIL;
	ListCell *cell;

	foreach(cell, table->indexlist)
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);

		if (index->relam != BTREE_AM_OID || (index->indpred != NIL && !index->predOK))
			continue;
		if (stride_prefix_for_keys(index, keys, ForwardScanDirection) > 0 ||
			(keys.tiebreak != NIL &&
			 stride_prefix_for_keys(index, keys, BackwardScanDirection) > 0))
			indexes = lappend(indexes, index);
	}
	return indexes;
}

Path *
stride_loose_table_path(PlannerInfo *root, RelOptInfo *table, LooseRequest request)
{
	static const ScanDirection directions[] = {ForwardScanDirection, BackwardScanDirection};
	List *indexes =
		stride_groups_save_enough(table, 1) ? suitable_indexes(table, request.keys) : NIL;
	Path *best = NULL;
	Path *best_in_order = NULL;
	ListCell *cell;

	if (indexes == NIL || !is_worth_trying(root, table, request))
		return NULL;

	foreach(cell, indexes)
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);

		for (size_t i = 0; i < lengthof(directions); i++)
		{
			int ncolumns = stride_prefix_for_keys(index, request.keys, directions[i]);
			Path *path;
			Path *in_order;

			if (ncolumns == 0)
				continue;
			path = make_loose_path(root, index, directions[i], ncolumns, request.target);
			if (path == NULL)
				continue;

			in_order = stride_path_in_order(root, table, path, request.pathkeys);
			if (best == NULL || compare_path_costs(in_order, best_in_order, TOTAL_COST) < 0)
			{
				best = path;
				best_in_order = in_order;
			}

			/* The other direction can do no better than one that needs no sort. */
			if (in_order == path)
				break;
		}
	}
	return best;
}

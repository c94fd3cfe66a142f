/*
 * paths.c
 *		Chooses the loose scan of each of a relation's tables.
 */
#include "postgres.h"

#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"

#include "nodes/common/index_paths.h"
#include "nodes/distinct/estimate.h"
#include "nodes/distinct/node.h"
#include "nodes/distinct/paths.h"
#include "planner/search_cost.h"

/* A function with side effects must still see every row. We cannot look into a subplan for one. */
static bool
must_see_every_row(Node *expr)
{
	return contain_volatile_functions(expr) || contain_subplans(expr);
}

static bool
is_worth_trying(PlannerInfo *root, RelOptInfo *table, DistinctKeys keys, PathTarget *target)
{
	List *exprs = NIL;
	ListCell *cell;

	foreach(cell, keys.group)
		exprs = lappend(exprs, ((DistinctKey *) lfirst(cell))->expr);
	if (!stride_groups_save_enough(table, stride_estimate_groups(root, table, exprs)))
		return false;

	foreach(cell, table->baserestrictinfo)
	{
		if (must_see_every_row((Node *) lfirst_node(RestrictInfo, cell)->clause))
			return false;
	}
	return !must_see_every_row((Node *) target->exprs);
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
	scan = stride_ordered_index_path(root, index, direction, target);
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

/* The indexes of a table whose groups suit the keys in some direction. */
static List *
suitable_indexes(RelOptInfo *table, DistinctKeys keys)
{
	List *indexes = NIL;
	ListCell *cell;

	foreach(cell, table->indexlist)
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);

		if (!is_usable_btree(index))
			continue;
		if (stride_prefix_for_keys(index, keys, ForwardScanDirection) > 0 ||
			(keys.tiebreak != NIL &&
			 stride_prefix_for_keys(index, keys, BackwardScanDirection) > 0))
			indexes = lappend(indexes, index);
	}
	return indexes;
}

/* The cheapest loose scan of a plain table, or NULL if none would pass over enough rows. */
static Path *
loose_table_path(PlannerInfo *root, RelOptInfo *table, TableRequest request, void *query_keys)
{
	static const ScanDirection directions[] = {ForwardScanDirection, BackwardScanDirection};
	DistinctKeys keys = stride_keys_for_table(root, *(DistinctKeys *) query_keys, request);
	List *indexes = stride_groups_save_enough(table, 1) ? suitable_indexes(table, keys) : NIL;
	Path *best = NULL;
	Path *best_in_order = NULL;
	ListCell *cell;

	if (indexes == NIL || !is_worth_trying(root, table, keys, request.target))
		return NULL;

	foreach(cell, indexes)
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);

		for (size_t i = 0; i < lengthof(directions); i++)
		{
			int ncolumns = stride_prefix_for_keys(index, keys, directions[i]);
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

List *
stride_loose_paths(PlannerInfo *root, RelOptInfo *rel, DistinctKeys keys, List *pathkeys)
{
	return stride_paths_by_table(root, rel, pathkeys, loose_table_path, &keys);
}

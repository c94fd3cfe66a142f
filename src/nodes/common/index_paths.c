/*
 * index_paths.c
 *		Stock paths for our nodes to run, which the planner has not made or has discarded.
 */
#include "postgres.h"

#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "compat/planner.h"
#include "nodes/common/index_paths.h"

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

IndexPath *
stride_ordered_index_path(PlannerInfo *root, IndexOptInfo *index, ScanDirection direction,
						  PathTarget *target)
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

Path *
stride_path_in_order(PlannerInfo *root, RelOptInfo *rel, Path *path, List *pathkeys)
{
	if (pathkeys_contained_in(pathkeys, path->pathkeys))
		return path;
	return (Path *) create_sort_path(root, rel, path, pathkeys, -1.0);
}

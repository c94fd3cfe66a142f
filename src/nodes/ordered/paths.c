/*
 * paths.c
 *		Chooses and costs the ordered scan of a table.
 *
 * The first rows of a scan find no page cached by earlier ones. So a page that is read in vain is
 * priced in full, as a guard's meter will charge it.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "compat/planner.h"
#include "nodes/common/group_count.h"
#include "nodes/common/guard_path.h"
#include "nodes/common/index_parent.h"
#include "nodes/common/index_paths.h"
#include "nodes/common/repeatable.h"
#include "nodes/ordered/node.h"
#include "nodes/ordered/paths.h"
#include "planner/comparison.h"
#include "planner/keyset.h"
#include "planner/search_cost.h"

/* Chosen: a group's first run holds twice its share of the rows, within these limits. */
#define SHORTEST_FIRST_RUN 2
#define LONGEST_FIRST_RUN 64

/*
 * Derived: a run's header and place in the heap; and the factor by which an allocation is rounded
 * up.
 */
#define RUN_OVERHEAD 112
#define ROUNDING 1.5

/*
 * In multiples of cpu_operator_cost. Estimated: to save a run takes an allocation and a few copies.
 */
#define OPERATORS_PER_RUN 10

static bool
can_skip_rows(const IndexPath *scan, const OrderRequest *order)
{
	return order->offset > 0 && !stride_scan_has_filter(scan) &&
		   scan->indexinfo->rel->allvisfrac > 0;
}

/* Of all that the scan would read, beyond its start. */
static Cost
run_cost(const IndexPath *scan, ScanSize size, const OrderRequest *order)
{
	const RelOptInfo *table = scan->indexinfo->rel;
	Cost index = Max(scan->indextotalcost - scan->path.startup_cost, 0) * size.share;
	Cost heap = (scan->path.total_cost - scan->path.startup_cost) * size.share - index;
	Cost page = stride_guarded_page_cost(table);
	double skipped = Min(order->offset / order->rows_wanted, 1);

	if (can_skip_rows(scan, order))
		return index + heap * (1 - skipped) +
			   size.entries * skipped * (1 - table->allvisfrac) * page;
	return index + heap +
		   (stride_scan_has_filter(scan) ? size.entries - size.rows : 0) *
			   cost_of_rejected_row(scan);
}

/* 0 if not even the shortest runs would fit in work_mem. */
static int
first_run_length(const IndexPath *scan, ScanSize size, const OrderRequest *order)
{
	const IndexOptInfo *index = scan->indexinfo;
	double entry_size =
		2 * sizeof(ItemPointerData) + (double) index->pages * BLCKSZ / Max(index->tuples, 1);
	double wanted =
		2 * order->rows_wanted * size.entries / size.rows / size.groups + SHORTEST_FIRST_RUN;
	double room = (work_mem * 1024.0 / size.groups / ROUNDING - RUN_OVERHEAD) / entry_size;

	if (room < SHORTEST_FIRST_RUN)
		return 0;
	return (int) Max(Min(Min(wanted, room / 2), LONGEST_FIRST_RUN), SHORTEST_FIRST_RUN);
}

/* Without a merge, the order holds only if the index itself has one value of each prefix column. */
static bool
prefix_is_pinned(const IndexPath *scan, int ncolumns)
{
	int column = 0;
	ListCell *cell;

	foreach(cell, scan->indexclauses)
	{
		IndexClause *clause = lfirst_node(IndexClause, cell);
		Expr *condition = linitial_node(RestrictInfo, clause->indexquals)->clause;

		column += clause->indexcol == column && !IsA(condition, ScalarArrayOpExpr) &&
				  stride_is_equality(scan->indexinfo, column, condition);
	}
	return column >= ncolumns;
}

/* NIL unless the index checks each half's conditions whole, as nothing else will. */
static List *
scans_for_keyset_halves(PlannerInfo *root, IndexRequest request, int column)
{
	List *halves[MAX_PASSES];
	List *scans = NIL;
	ListCell *cell;

	if (!stride_keyset_halves(root, request.index, column, request.direction, halves))
		return NIL;
	for (int i = 0; i < MAX_PASSES; i++)
	{
		request.conditions = NIL;
		foreach(cell, halves[i])
			request.conditions =
				lappend(request.conditions,
						stride_derived_condition(root, request.index->rel, lfirst(cell)));
		scans = lappend(scans, stride_ordered_index_path(root, request));
		foreach(cell, request.conditions)
		{
			if (!is_redundant_with_indexclauses(lfirst(cell),
												llast_node(IndexPath, scans)->indexclauses))
				return NIL;
		}
	}
	return scans;
}

static List *
scans_for_shape(PlannerInfo *root, IndexOptInfo *index, const OrderedShape *shape,
				PathTarget *target)
{
	IndexRequest request = {index,			shape->direction,	target,
							NULLS_INCLUDED, shape->null_column, shape->is_merged};
	List *scans;

	if (shape->null_column < 0)
	{
		scans = shape->has_keyset && !shape->is_merged
					? scans_for_keyset_halves(root, request, shape->ncolumns)
					: NIL;
		return scans != NIL ? scans : list_make1(stride_ordered_index_path(root, request));
	}
	request.nulls = shape->keys[0].nulls_first ? NULLS_ONLY : NULLS_EXCLUDED;
	scans = list_make1(stride_ordered_index_path(root, request));
	request.nulls = shape->keys[0].nulls_first ? NULLS_EXCLUDED : NULLS_ONLY;
	return lappend(scans, stride_ordered_index_path(root, request));
}

static Path *
make_ordered_path(PlannerInfo *root, IndexOptInfo *index, const OrderedShape *shape,
				  TableRequest request, const OrderRequest *order)
{
	OrderedScan node = {NIL, shape, 1, false, order->values, -1};
	Cost startup = 0;
	Cost run = 0;
	double rows = 0;
	Path *path;
	ListCell *cell;

	if (order->values != NULL)
		node.values_column =
			stride_column_for_values(root, order->values, index, shape->ncolumns, request);
	if ((order->values != NULL && (node.values_column < 0 || !shape->is_merged)) ||
		stride_planned_skipping(index, shape->is_merged ? index->nkeycolumns : 0) == SKIPPING_NONE)
		return NULL;

	node.scans = scans_for_shape(root, index, shape, request.target);
	node.skips_offset =
		can_skip_rows(linitial(node.scans), order) && can_skip_rows(llast(node.scans), order);
	if (!shape->is_merged && (!(shape->moves_nulls || node.skips_offset || shape->has_keyset) ||
							  !prefix_is_pinned(linitial(node.scans), shape->ncolumns)))
		return NULL;

	foreach(cell, node.scans)
	{
		IndexPath *scan = lfirst(cell);
		ScanSize size =
			stride_estimate_scan(root, scan, shape->ncolumns, order->values, node.values_column);
		int length = shape->is_merged ? first_run_length(scan, size, order) : 1;
		double saved = Min(size.groups * length, size.entries);

		if (length == 0 || stride_stock_may_be_lucky(scan))
			return NULL;
		node.rows_per_group = Max(node.rows_per_group, length);
		rows += size.rows;
		run += run_cost(scan, size, order);

		/* The second pass may never start, but often enough the first has few rows. */
		startup += scan->path.startup_cost;
		if (!shape->is_merged)
			continue;
		startup += stride_cost_of_reaching_groups(root, scan, size, saved) +
				   saved * cpu_index_tuple_cost +
				   size.groups * OPERATORS_PER_RUN * cpu_operator_cost;
		run += size.entries * 2 * cpu_operator_cost * log2(size.groups + 1);
	}

	path = stride_make_ordered_node_path(node);
	path->pathkeys = request.pathkeys;
	path->rows = Min(rows, index->rel->rows);
	path->startup_cost = startup;
	path->total_cost = startup + run;
	return path;
}

Path *
stride_ordered_table_path(PlannerInfo *root, RelOptInfo *table, TableRequest request, void *context)
{
	OrderRequest *order = context;
	List *keys = stride_keys_for_table(root, order->keys, request);
	Path *best = NULL;
	ListCell *cell;

	foreach(cell, table->indexlist)
	{
		List *shapes = stride_ordered_shapes(root, lfirst(cell), keys);
		const OrderedShape *shape = shapes != NIL ? llast(shapes) : NULL;
		Path *path;

		if (shape == NULL || shape->nkeys < list_length(keys) ||
			!shape_may_gain(shape, lfirst(cell), order))
			continue;
		path = make_ordered_path(root, lfirst(cell), shape, request, order);
		if (path != NULL &&
			(best == NULL || compare_fractional_path_costs(path, best, request.fraction) < 0))
			best = path;
	}
	order->has_filter |=
		best != NULL && stride_scan_has_filter(linitial(castNode(CustomPath, best)->custom_paths));
	return best;
}

static int
first_free_column(const IndexPath *scan)
{
	int column = 0;

	while (column < scan->indexinfo->nkeycolumns - 1 && prefix_is_pinned(scan, column + 1))
		column++;
	return column;
}

/* "b > x OR b IS NULL" bounds a scan only once the NULLs are read apart. */
static bool
find_keyset_with_nulls(PlannerInfo *root, const IndexPath *scan, OrderedShape *shape)
{
	IndexOptInfo *index = scan->indexinfo;
	int column = first_free_column(scan);

	if (stride_keyset_bounds(root, index, column) == NIL ||
		stride_keyset_bounds(root, index, -1) != NIL)
		return false;
	*shape =
		(OrderedShape){.direction = scan->indexscandir, .moves_nulls = true, .null_column = column};
	shape->keys[0].nulls_first = scan_meets_nulls_first(index, column, scan->indexscandir);
	return true;
}

Path *
stride_improve_index_path(PlannerInfo *root, IndexPath *scan, const OrderRequest *order)
{
	OrderedScan node = {list_make1(scan), NULL, 1, false, NULL, -1};
	ScanSize size = {1, scan->path.rows, scan->path.rows, 1};
	OrderedShape shape;
	Path *path;

	if (!is_usable_btree(scan->indexinfo) || scan->path.pathkeys == NIL)
		return NULL;
	if (scan->path.pathtype == T_IndexScan && can_skip_rows(scan, order))
		node.skips_offset = true;
	else if (find_keyset_with_nulls(root, scan, &shape))
	{
		node.shape = &shape;
		node.scans = scans_for_shape(root, scan->indexinfo, &shape, scan->path.pathtarget);
	}
	else
		node.scans = scans_for_keyset_halves(
			root, (IndexRequest){scan->indexinfo, scan->indexscandir, scan->path.pathtarget},
			first_free_column(scan));
	if (list_length(node.scans) > 1 &&
		stride_has_hashed_sub_select(
			list_concat_copy(scan->indexinfo->indrestrictinfo, scan->path.pathtarget->exprs)))
		return NULL;
	if (node.scans == NIL || stride_planned_skipping(scan->indexinfo, 0) == SKIPPING_NONE)
		return NULL;

	path = stride_make_ordered_node_path(node);
	path->pathkeys = scan->path.pathkeys;
	path->rows = scan->path.rows;
	path->startup_cost = scan->path.startup_cost;
	path->total_cost = Min(path->startup_cost + run_cost(scan, size, order), scan->path.total_cost);
	return path;
}

/*
 * search.c
 *		Finds the cheapest way to a query's first rows that begins with an ordered scan.
 *
 * The table that has the first key drives any joins. Keys that its index lacks are left to an
 * incremental sort.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "compat/planner.h"
#include "nodes/common/guard.h"
#include "nodes/common/guard_path.h"
#include "nodes/common/index_paths.h"
#include "nodes/common/rejoin.h"
#include "nodes/common/repeatable.h"
#include "nodes/ordered/search.h"
#include "planner/switches.h"

/* Chosen below ALLOWANCE_SHARE, so that a plan which goes as expected is never given up. */
#define MOST_SHARE_OF_STOCK_COST 0.3

/* Each number of leading keys for which some index has a shape that stock lacks. */
static Bitmapset *
promising_key_counts(const OrderSearch *search, List *keys)
{
	TableRequest request;
	RelOptInfo *table = stride_typical_table(search->root, search->table, &request);
	Bitmapset *counts = NULL;
	ListCell *index_cell;
	ListCell *cell;

	keys = stride_keys_for_table(search->root, keys, request);
	foreach(index_cell, table != NULL ? table->indexlist : NIL)
	{
		foreach(cell, stride_ordered_shapes(search->root, lfirst(index_cell), keys))
		{
			const OrderedShape *shape = lfirst(cell);

			if (shape_may_gain(shape, lfirst(index_cell), &search->order))
				counts = bms_add_member(counts, shape->nkeys);
		}
	}
	return counts;
}

/* "path" is "scan", or a join that begins with it and may reject some of its rows. */
static void
consider(OrderSearch *search, Path *path, const OrderRequest *order, const Path *scan)
{
	PlannerInfo *root = search->root;
	double share = Min(search->order.rows_wanted / path->rows, 1);
	Cost row_cost = join_cost_per_row(path, scan);
	Cost page_cost = stride_guarded_page_cost(search->table);
	const Path *unsorted = path;
	double read_ahead = 0;
	const JoinValues *values = order->values;
	Cost stock_cost = order->has_filter || path != scan
						  ? cost_to_rely_on(search->stock, search->share, search->input)
						  : cost_of_share(search->stock, search->share);
	int presorted;
	Cost cost;

	if (!pathkeys_count_contained_in(search->pathkeys, path->pathkeys, &presorted))
	{
		if (presorted == 0 || !enable_incremental_sort)
			return;
		path = (Path *) create_incremental_sort_path(root, search->input, path, search->pathkeys,
													 presorted, root->limit_tuples);

		/* The sort's start is mostly the price of reading its first batch of ties. */
		read_ahead = path->rows * (path->startup_cost - unsorted->startup_cost) /
					 Max(unsorted->total_cost - unsorted->startup_cost, 1);
		read_ahead = Min(read_ahead, path->rows);
	}
	cost = cost_of_share(path, share) + (values != NULL ? values->path->total_cost : 0) +
		   share * Max(scan->rows - path->rows, 0) * page_cost + read_ahead * LOOKUP_COST;
	if (cost < Min(search->best_cost, MOST_SHARE_OF_STOCK_COST * stock_cost) &&
		count_disabled_nodes(path) <= count_disabled_nodes(search->stock))
	{
		search->best = path;
		search->best_values = values;
		search->best_row_cost = row_cost;
		search->best_allowance = ALLOWANCE_SHARE * stock_cost + read_ahead * (page_cost + row_cost);
		search->best_cost = cost;
	}
}

static void
try_order(OrderSearch *search, OrderRequest order)
{
	PlannerInfo *root = search->root;
	RelOptInfo *table = search->table;
	List *clauses = NIL;
	List *pathkeys;
	Path *scan = NULL;
	ListCell *cell;

	foreach(cell, order.keys)
		clauses = lappend(clauses, ((QueryKey *) lfirst(cell))->clause);
	pathkeys = make_pathkeys_for_sortclauses(root, clauses, root->processed_tlist);
	if (list_length(pathkeys) < list_length(search->pathkeys))
		order.offset = 0;
	order.rows_wanted =
		Max(order.rows_wanted,
			search->share * table->rows * (order.values != NULL ? order.values->share : 1));

	foreach(cell, stride_paths_by_table(root, table, pathkeys, search->share,
										stride_ordered_table_path, &order))
	{
		if (scan == NULL || compare_fractional_path_costs(lfirst(cell), scan, search->share) < 0)
			scan = lfirst(cell);
	}
	if (scan == NULL || scan->startup_cost >= search->best_cost)
		return;
	if (table == search->input)
		consider(search, scan, &order, scan);
	else
	{
		foreach(cell, stride_rejoin(root, search->input, table, list_make1(scan), table->rows))
			consider(search, lfirst(cell), &order, scan);
	}
}

void
stride_find_ordered_path(OrderSearch *search)
{
	PlannerInfo *root = search->root;
	List *keys = stride_keys_of_clauses(root, search->clauses, search->pathkeys);
	Bitmapset *counts;
	List *sources;
	int relid;
	ListCell *cell;

	if (keys == NIL ||
		!bms_get_singleton_member(pull_varnos(root, ((QueryKey *) linitial(keys))->expr), &relid) ||
		!bms_is_member(relid, root->all_baserels))
		return;
	search->table = find_base_rel(root, relid);
	search->best_cost = MOST_SHARE_OF_STOCK_COST * cost_of_share(search->stock, search->share);
	if (stride_cost_of_opening_members(search->stock) >= search->best_cost)
		return;
	counts = promising_key_counts(search, keys);
	if (counts == NULL || !stride_can_rejoin(root, search->table, false) ||
		!stride_consult_switch(root, SWITCH_ORDERED_SCAN) ||
		!stride_can_guard(root, search->target))
		return;

	sources = lappend(stride_find_join_values(root, search->table, search->best_cost), NULL);
	for (int count = -1; (count = bms_prev_member(counts, count)) >= 0;)
	{
		OrderRequest order = search->order;

		order.keys = list_truncate(list_copy(keys), count);
		foreach(cell, sources)
		{
			order.values = lfirst(cell);
			try_order(search, order);
		}
	}
}

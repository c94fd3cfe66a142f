/*
 * upper_paths.c
 *		Replaces a costly way to the first rows of an ORDER BY with an ordered scan.
 *
 * The table that has the first key drives any joins. Keys that its index lacks are left to an
 * incremental sort, and a guard keeps stock's plan in reserve.
 */
#include "postgres.h"

#include <float.h>

#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "compat/planner.h"
#include "nodes/common/guard_path.h"
#include "nodes/common/index_paths.h"
#include "nodes/common/rejoin.h"
#include "nodes/ordered/paths.h"
#include "nodes/ordered/shape.h"
#include "nodes/ordered/upper_paths.h"
#include "planner/switches.h"

/* Chosen below ALLOWANCE_SHARE, so that a plan which goes as expected is never given up. */
#define MOST_SHARE_OF_STOCK_COST (1 / 3.0)

/* Estimated: planning an ordered scan takes as long as a plan of this cost takes to run. */
#define LEAST_STOCK_COST 100

/* Estimated: skipping fewer rows saves less time than the two nodes take to start. */
#define LEAST_OFFSET 100

typedef struct Search
{
	PlannerInfo *root;
	RelOptInfo *input;
	RelOptInfo *table; /* that has the first key */
	Path *stock;
	double share; /* of the query's rows that will be fetched */
	OrderRequest order;

	Path *best;
	const JoinValues *best_values;
	Cost best_cost; /* at first, the most that is acceptable */
} Search;

/* The rows that may be counted and not fetched, since no output of theirs could fail. */
static double
skippable_offset(const Search *search)
{
	PlannerInfo *root = search->root;
	Node *outputs = (Node *) root->upper_targets[UPPERREL_FINAL]->exprs;
	Const *offset;
	double rows;

	if (root->parse->limitOffset == NULL || root->rowMarks != NIL ||
		search->input->reloptkind != RELOPT_BASEREL ||
		root->simple_rte_array[search->input->relid]->inh)
		return 0;
	offset = (Const *) estimate_expression_value(root, root->parse->limitOffset);
	if (!IsA(offset, Const))
		rows = search->order.rows_wanted / 2;
	else
		rows = offset->constisnull ? 0 : (double) DatumGetInt64(offset->constvalue);
	return rows >= LEAST_OFFSET && !contain_leaked_vars(outputs) && !contain_subplans(outputs)
			   ? rows
			   : 0;
}

/* A cursor can go backward, or name its current row, if its plan happens to allow that. Ours do
 * not. */
static bool
cursor_may_rely_on_plan(const Search *search, int options)
{
	const Path *stock = search->stock;

	if (!(options & CURSOR_OPT_FAST_PLAN) || search->root->rowMarks != NIL)
		return false;
	if (IsA(stock, ProjectionPath))
		stock = ((const ProjectionPath *) stock)->subpath;
	return !(options & (CURSOR_OPT_SCROLL | CURSOR_OPT_NO_SCROLL)) ||
		   !(IsA(stock, SortPath) || IsA(stock, IncrementalSortPath) ||
			 IsA(stock, GatherMergePath) || IS_JOIN_REL(search->input));
}

/* Each number of leading keys for which some index has a shape that stock lacks. */
static Bitmapset *
promising_key_counts(const Search *search, List *keys)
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

			if (shape->is_merged || shape->moves_nulls ||
				(search->order.offset > 0 && shape->nkeys == list_length(keys)))
				counts = bms_add_member(counts, shape->nkeys);
		}
	}
	return counts;
}

/* "scanned" is how many rows the table gives in all, of which a join may reject some. */
static void
consider(Search *search, Path *path, const JoinValues *values, double scanned)
{
	PlannerInfo *root = search->root;
	double share = share_fetched(root, path->rows);
	int presorted;
	Cost cost;

	if (!pathkeys_count_contained_in(root->sort_pathkeys, path->pathkeys, &presorted))
	{
		if (presorted == 0 || !enable_incremental_sort)
			return;
		path = (Path *) create_incremental_sort_path(root, search->input, path, root->sort_pathkeys,
													 presorted, root->limit_tuples);
	}
	cost = cost_of_share(path, share) + (values != NULL ? values->path->total_cost : 0) +
		   share * Max(scanned - path->rows, 0) * stride_guarded_page_cost(search->table);
	if (cost < search->best_cost &&
		count_disabled_nodes(path) <= count_disabled_nodes(search->stock))
	{
		search->best = path;
		search->best_values = values;
		search->best_cost = cost;
	}
}

static void
try_order(Search *search, OrderRequest order)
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
	if (list_length(pathkeys) < list_length(root->sort_pathkeys))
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
		consider(search, scan, NULL, scan->rows);
	else
	{
		foreach(cell, stride_rejoin(root, search->input, table, list_make1(scan), table->rows))
			consider(search, lfirst(cell), order.values, scan->rows);
	}
}

static void
find_ordered_path(Search *search)
{
	PlannerInfo *root = search->root;
	List *keys = stride_keys_of_clauses(root, root->parse->sortClause, root->sort_pathkeys);
	Bitmapset *counts;
	List *sources;
	int relid;
	ListCell *cell;

	if (keys == NIL ||
		!bms_get_singleton_member(pull_varnos(root, ((QueryKey *) linitial(keys))->expr), &relid) ||
		!bms_is_member(relid, root->all_baserels))
		return;
	search->table = find_base_rel(root, relid);
	counts = promising_key_counts(search, keys);
	if (counts == NULL || !stride_can_rejoin(root, search->table, false) ||
		!stride_consult_switch(root, SWITCH_ORDERED_SCAN) || !stride_can_guard(root))
		return;

	/* Without values comes last, when it can most often be ruled out at a glance. */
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

void
stride_add_ordered_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output,
						 int cursor_options)
{
	Search search = {root, input};
	Cost allowance;
	Path *guard;

	if (root->tuple_fraction <= 0 || root->parse->hasTargetSRFs || !enable_indexscan ||
		(input->reloptkind != RELOPT_BASEREL && input->reloptkind != RELOPT_JOINREL))
		return;
	search.share = share_fetched(root, ((Path *) linitial(output->pathlist))->rows);
	search.stock =
		get_cheapest_fractional_path_for_pathkeys(output->pathlist, NIL, NULL, search.share);
	if (search.stock == NULL || cursor_may_rely_on_plan(&search, cursor_options))
		return;
	search.order.rows_wanted = search.share * search.stock->rows;
	search.order.offset = skippable_offset(&search);
	search.best_cost = MOST_SHARE_OF_STOCK_COST * cost_of_share(search.stock, search.share);
	allowance = ALLOWANCE_SHARE * cost_of_share(search.stock, search.share);

	if (search.order.offset > 0 && IsA(search.stock, IndexPath) &&
		stride_consult_switch(root, SWITCH_ORDERED_SCAN) && stride_can_guard(root))
		search.best = stride_offset_path_over((IndexPath *) search.stock, &search.order);
	if (search.best != NULL)
	{
		/* It can only do less than stock's plan. */
		search.table = input;
		allowance = FLT_MAX;
	}
	else if (cost_of_share(search.stock, search.share) >= LEAST_STOCK_COST)
		find_ordered_path(&search);
	if (search.best == NULL)
		return;

	guard = stride_make_guard_path(
		root, output,
		(GuardRequest){search.best, search.stock, root->upper_targets[UPPERREL_FINAL],
					   root->sort_pathkeys, root->parse->sortClause, false, search.best_values,
					   allowance, search.table});

	/* The guard holds one of stock's paths, which add_path could free. */
	if (guard != NULL)
		output->pathlist = list_make1(guard);
}

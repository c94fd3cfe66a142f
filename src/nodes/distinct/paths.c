/*
 * paths.c
 *		Chooses the loose scans that give a query's input.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"

#include "compat/planner.h"
#include "nodes/common/guard_path.h"
#include "nodes/common/rejoin.h"
#include "nodes/common/repeatable.h"
#include "nodes/distinct/node.h"
#include "nodes/distinct/paths.h"
#include "planner/search_cost.h"
#include "planner/switches.h"

/* Chosen: a page's worth, as most limits are. */
#define GUESSED_COUNT 10

/* Estimated: planning the joins again takes as long as a plan of this cost takes to run. */
#define LEAST_COST_TO_REJOIN 200

typedef struct LooseRequest
{
	DistinctKeys keys;
	const JoinValues *values; /* may be NULL */
	bool can_guard;
	bool is_risky; /* set once a scan's cost rests on more than the number of groups */
} LooseRequest;

/* A function with side effects must still see every row. We cannot look into a subplan for one. */
static bool
must_see_every_row(Node *expr)
{
	return contain_volatile_functions(expr) || contain_subplans(expr);
}

static double
expected_count(PlannerInfo *root, Expr *count)
{
	Const *value = count != NULL ? (Const *) estimate_expression_value(root, (Node *) count) : NULL;

	if (value == NULL || !IsA(value, Const) || value->constisnull)
		return value == NULL ? 1 : GUESSED_COUNT;
	return clamp_row_est(value->consttype == INT8OID   ? (double) DatumGetInt64(value->constvalue)
						 : value->consttype == INT4OID ? DatumGetInt32(value->constvalue)
													   : DatumGetInt16(value->constvalue));
}

/* The columns whose order the scan relies on. */
static int
columns_searched(const LooseShape *shape, const IndexPath *scan)
{
	return Max(shape->ncolumns + (shape->passes[0].nulls_apart || shape->passes[1].nulls_apart),
			   columns_with_conditions(scan));
}

static Path *
make_loose_path(PlannerInfo *root, IndexOptInfo *index, const LooseShape *shape,
				TableRequest request, const LooseRequest *loose)
{
	int values_column = loose->values != NULL ? stride_column_for_values(root, loose->values, index,
																		 shape->ncolumns, request)
											  : -1;
	Skipping skipping = stride_planned_skipping(index, shape->ncolumns);
	LooseEstimate all = {0};
	List *scans = NIL;
	IndexPath *scan = NULL;
	Path *path;

	if (skipping == SKIPPING_NONE || (loose->values != NULL && values_column < 0))
		return NULL;
	for (int i = 0; i < shape->npasses; i++)
	{
		ScanSize size;
		LooseEstimate pass;

		scan = stride_ordered_index_path(
			root, (IndexRequest){index, shape->passes[i].direction, request.target,
								 shape->passes[i].nulls, shape->ncolumns});
		size = stride_estimate_scan(root, scan, shape->ncolumns, loose->values, values_column);
		pass = stride_estimate_loose_pass(root, scan, size, shape,
										  expected_count(root, loose->keys.count));
		all = (LooseEstimate){all.rows + pass.rows, pass.rows_per_group,
							  Max(all.entries_per_row, pass.entries_per_row),
							  all.run_cost + pass.run_cost};
		if ((i == 0 && !stride_saves_enough(size.rows, pass.rows)) ||
			(!loose->can_guard && stride_scan_has_filter(scan)) ||
			stride_stock_may_be_lucky(scan) ||
			stride_planned_skipping(index, columns_searched(shape, scan)) == SKIPPING_NONE)
			return NULL;
		scans = lappend(scans, scan);
	}

	path = stride_make_distinct_node_path(scans, shape, loose->keys.count, all, loose->values,
										  values_column);
	path->rows = all.rows;
	path->startup_cost = scan->path.startup_cost;
	path->total_cost = path->startup_cost + all.run_cost;

	/*
	 * In an index that is out of order a group can come twice, where stock's plan might have hashed
	 * it. Sorting a few rows of each is cheap, unless a LIMIT would have ended the scan early.
	 */
	if (shape->npasses == 1 &&
		(skipping == SKIPPING_TRUSTED || !enable_sort ||
		 (root->parse->limitCount != NULL && root->tuple_fraction < all.rows)))
		path->pathkeys = scan->path.pathkeys;
	return path;
}

static bool
table_must_give_every_row(RelOptInfo *table, PathTarget *target)
{
	ListCell *cell;

	foreach(cell, table->baserestrictinfo)
	{
		if (must_see_every_row((Node *) lfirst_node(RestrictInfo, cell)->clause))
			return true;
	}
	return must_see_every_row((Node *) target->exprs);
}

/* The cheapest loose scan of a plain table, or NULL if none would pass over enough rows. */
static Path *
loose_table_path(PlannerInfo *root, RelOptInfo *table, TableRequest request, void *context)
{
	LooseRequest *loose = context;
	DistinctKeys keys = stride_distinct_keys_for_table(root, loose->keys, request);
	Path *best = NULL;
	Path *best_in_order = NULL;
	IndexPath *scan;
	ListCell *index_cell;
	ListCell *cell;

	foreach(index_cell, stride_saves_enough(table->rows, 1) ? table->indexlist : NIL)
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, index_cell);
		int sorted_by = 0;

		foreach(cell, is_usable_btree(index) ? stride_loose_shapes(root, index, keys) : NIL)
		{
			const LooseShape *shape = lfirst(cell);
			Path *path;
			Path *in_order;

			/* The other direction can do no better than one that needs no sort. */
			if (shape->ncolumns == sorted_by)
				continue;
			path = make_loose_path(root, index, shape, request, loose);
			if (path == NULL)
				continue;

			in_order = stride_path_in_order(root, table, path, request.pathkeys);
			if (best == NULL || compare_path_costs(in_order, best_in_order, TOTAL_COST) < 0)
			{
				best = path;
				best_in_order = in_order;
			}
			if (in_order == path)
				sorted_by = shape->ncolumns;
		}
	}

	/* Where a guard can be had, the query has no volatile function. */
	if (best == NULL || (!loose->can_guard && table_must_give_every_row(table, request.target)))
		return NULL;
	scan = linitial_node(IndexPath, castNode(CustomPath, best)->custom_paths);
	loose->is_risky |= scan->path.pathtype != T_IndexOnlyScan || stride_scan_has_filter(scan) ||
					   keys.count != NULL;
	return best;
}

/* A first look, which most queries fail. */
static bool
has_suitable_index(PlannerInfo *root, RelOptInfo *rel, DistinctKeys keys)
{
	TableRequest request;
	RelOptInfo *table = stride_typical_table(root, rel, &request);
	ListCell *cell;

	/* Partitions need not have the same indexes. */
	if (table != rel)
		return table != NULL;
	foreach(cell, table->indexlist)
	{
		if (is_usable_btree(lfirst(cell)) && stride_loose_shapes(root, lfirst(cell), keys) != NIL)
			return true;
	}
	return false;
}

static List *
append_input(List *inputs, LooseInput input)
{
	return lappend(inputs, memcpy(palloc(sizeof(input)), &input, sizeof(input)));
}

static List *
inputs_from_table(PlannerInfo *root, RelOptInfo *rel, DistinctKeys keys, List *pathkeys)
{
	LooseRequest loose = {keys};
	List *inputs = NIL;
	List *paths;
	ListCell *cell;

	if (!has_suitable_index(root, rel, keys) || !stride_consult_switch(root, SWITCH_DISTINCT_SCAN))
		return NIL;
	loose.can_guard = stride_can_guard(root, NULL);
	paths = stride_paths_by_table(root, rel, pathkeys, 1, loose_table_path, &loose);
	foreach(cell, paths)
		inputs = append_input(
			inputs, (LooseInput){lfirst(cell), rel, NULL, loose.is_risky && loose.can_guard});
	return inputs;
}

/* The cheapest loose scan of one of a join's relations, with or without the join's values. */
static LooseInput
scan_below_join(PlannerInfo *root, RelOptInfo *rel, DistinctKeys keys, Cost most)
{
	LooseInput best = {NULL, rel, NULL, true};
	ListCell *cell;

	foreach(cell, lappend(stride_find_join_values(root, rel, most), NULL))
	{
		LooseRequest loose = {keys, lfirst(cell), true};
		List *paths = stride_paths_by_table(root, rel, NIL, 1, loose_table_path, &loose);
		Path *path = paths != NIL ? linitial(paths) : NULL;
		Cost values_cost = loose.values != NULL ? loose.values->path->total_cost : 0;

		if (path != NULL && path->total_cost + values_cost < most)
		{
			best.path = path;
			best.values = loose.values;
			most = path->total_cost + values_cost;
		}
	}
	return best;
}

static bool
is_strict_in(PlannerInfo *root, RelOptInfo *rel, Node *expr)
{
	return !bms_overlap(pull_varnos(root, expr), rel->relids) || !contain_nonstrict_functions(expr);
}

/*
 * If a guard cuts short the scan on an outer join's nullable side, the join supplies NULLs for rows
 * that exist. Those are discarded, but must not make an expression fail first.
 */
static bool
nulls_are_harmless(PlannerInfo *root, RelOptInfo *joined, RelOptInfo *rel, DistinctKeys keys)
{
	List *exprs = list_copy(joined->reltarget->exprs);
	ListCell *cell;

	if (root->join_info_list == NIL)
		return true;
	foreach(cell, list_concat_copy(keys.group, keys.extremes))
		exprs = lappend(exprs, ((QueryKey *) lfirst(cell))->expr);
	foreach(cell, rel->joininfo)
		exprs = lappend(exprs, lfirst_node(RestrictInfo, cell)->clause);
	foreach(cell, exprs)
	{
		if (!is_strict_in(root, rel, lfirst(cell)))
			return false;
	}
	return true;
}

static List *
inputs_from_join(PlannerInfo *root, RelOptInfo *joined, DistinctKeys keys, List *pathkeys,
				 Cost most)
{
	List *inputs = NIL;
	ListCell *cell;

	for (int relid = -1;
		 most >= LEAST_COST_TO_REJOIN && (relid = bms_next_member(root->all_baserels, relid)) >= 0;)
	{
		RelOptInfo *rel = find_base_rel(root, relid);
		DistinctKeys own = keys;
		LooseInput input;

		if (!stride_saves_enough(rel->rows, 1) ||
			!stride_can_rejoin(root, rel, nulls_are_harmless(root, joined, rel, keys)) ||
			!stride_keys_below_join(root, rel, &own) || !has_suitable_index(root, rel, own) ||
			!stride_consult_switch(root, SWITCH_DISTINCT_SCAN) || !stride_can_guard(root, NULL))
			continue;
		input = scan_below_join(root, rel, own, most);
		if (input.path == NULL)
			continue;
		foreach(cell,
				stride_rejoin(root, joined, rel, list_make1(input.path),
							  input.path->rows / (input.values != NULL ? input.values->share : 1)))
		{
			LooseInput joined_input = input;

			joined_input.row_cost = join_cost_per_row(lfirst(cell), input.path);
			joined_input.path = stride_path_in_order(root, joined, lfirst(cell), pathkeys);
			inputs = append_input(inputs, joined_input);
		}
	}
	return inputs;
}

List *
stride_loose_inputs(PlannerInfo *root, RelOptInfo *input, DistinctKeys keys, List *pathkeys,
					Cost most)
{
	if (input->reloptkind == RELOPT_JOINREL)
		return inputs_from_join(root, input, keys, pathkeys, most);
	return inputs_from_table(root, input, keys, pathkeys);
}

/*
 * upper_paths.c
 *		Replaces a costly way to the first rows of an ORDER BY with an ordered scan.
 */
#include "postgres.h"

#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "compat/planner.h"
#include "nodes/common/guard.h"
#include "nodes/common/guard_path.h"
#include "nodes/common/index_paths.h"
#include "nodes/common/repeatable.h"
#include "nodes/ordered/search.h"
#include "nodes/ordered/upper_paths.h"
#include "planner/switches.h"

/* Estimated: planning an ordered scan takes as long as a plan of this cost takes to run. */
#define LEAST_STOCK_COST 100

/* Estimated: skipping fewer rows saves less time than the two nodes take to start. */
#define LEAST_OFFSET 100

/* The rows that may be counted and not fetched, since no output of theirs could fail. */
static double
skippable_offset(const OrderSearch *search)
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

/* A cursor can go backward, or name its current row, if its plan happens to allow that. */
static bool
cursor_may_rely_on_plan(const OrderSearch *search, int options)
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

static bool
begin_search(OrderSearch *search, RelOptInfo *output, int cursor_options)
{
	PlannerInfo *root = search->root;
	RelOptInfo *input = search->input;

	if (root->tuple_fraction <= 0 || root->parse->hasTargetSRFs || !enable_indexscan ||
		(input->reloptkind != RELOPT_BASEREL && input->reloptkind != RELOPT_JOINREL))
		return false;
	search->share = share_fetched(root, ((Path *) linitial(output->pathlist))->rows);
	search->stock = stride_cheapest_in_order(root, output, root->sort_pathkeys, search->share);
	search->order.rows_wanted = search->share * input->cheapest_total_path->rows;
	if (IsA(search->stock, IndexPath))
		search->order.stock_index = ((IndexPath *) search->stock)->indexinfo;
	return search->stock->param_info == NULL && !cursor_may_rely_on_plan(search, cursor_options);
}

static GuardRequest
guard_request(const OrderSearch *search, Path *ours)
{
	return (GuardRequest){.ours = ours,
						  .stock = search->stock,
						  .target = search->target,
						  .pathkeys = search->root->sort_pathkeys,
						  .order = search->clauses,
						  .values = search->best_values,
						  .allowance = search->best_allowance,
						  .table = search->table,
						  .row_cost = search->best_row_cost};
}

/* The guard holds one of stock's paths, which add_path could free. So it replaces them all. */
static void
replace_paths(PlannerInfo *root, RelOptInfo *output, GuardRequest request, PathTarget *target)
{
	Path *guard = stride_make_guard_path(root, output, request);

	if (guard != NULL && target != request.target)
		guard = (Path *) create_projection_path(root, output, guard, target);
	if (guard != NULL)
		output->pathlist = list_make1(guard);
}

/* Stock's own index scan, less some of its work. That needs no comparison, and no limit. */
static bool
improve_stock_scan(OrderSearch *search)
{
	PlannerInfo *root = search->root;
	Path *path;

	if (!IsA(search->stock, IndexPath))
		return false;
	path = stride_improve_index_path(root, (IndexPath *) search->stock, &search->order);
	if (path == NULL || !stride_consult_switch(root, SWITCH_ORDERED_SCAN) ||
		!stride_can_guard(root, NULL))
		return false;
	search->table = search->input;
	search->best = path;
	search->best_allowance = UNMETERED;
	return true;
}

static void
add_sorted_path(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output, int cursor_options)
{
	PathTarget *outputs = root->upper_targets[UPPERREL_FINAL];
	OrderSearch search = {root, input, root->parse->sortClause, root->sort_pathkeys, outputs};

	if (!begin_search(&search, output, cursor_options))
		return;

	/* Outputs that stock computes after its sort are volatile or costly, so they stay on top. */
	if (IsA(search.stock, ProjectionPath) &&
		IsA(((ProjectionPath *) search.stock)->subpath, SortPath) &&
		!equal(input->reltarget->exprs, outputs->exprs))
	{
		search.stock = ((ProjectionPath *) search.stock)->subpath;
		search.target = input->reltarget;
	}
	else
		search.order.offset = skippable_offset(&search);
	if (!improve_stock_scan(&search) &&
		cost_of_share(search.stock, search.share) >= LEAST_STOCK_COST)
		stride_find_ordered_path(&search);
	if (search.best == NULL)
		return;

	replace_paths(root, output, guard_request(&search, search.best), outputs);
}

/* The clauses of a DISTINCT begin with those of the ORDER BY. */
static void
add_distinct_path(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output, int cursor_options)
{
	OrderSearch search = {root, input, planned_distinct_clause(root), root->distinct_pathkeys,
						  input->reltarget};
	GuardRequest request;

	if (root->sort_pathkeys == NIL ||
		!pathkeys_contained_in(root->sort_pathkeys, search.pathkeys) ||
		!begin_search(&search, output, cursor_options) ||
		cost_of_share(search.stock, search.share) < LEAST_STOCK_COST)
		return;
	stride_find_ordered_path(&search);
	if (search.best == NULL)
		return;

	request = guard_request(&search, (Path *) create_upper_unique_path(root, output, search.best,
																	   list_length(search.pathkeys),
																	   search.stock->rows));
	request.is_unique = true;
	replace_paths(root, output, request, request.target);
}

void
stride_add_ordered_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
						 RelOptInfo *output, int cursor_options)
{
	if (stage == UPPERREL_ORDERED)
		add_sorted_path(root, input, output, cursor_options);
	else if (stage == UPPERREL_DISTINCT)
		add_distinct_path(root, input, output, cursor_options);
}

/*
 * upper_paths.c
 *		Offers the planner DISTINCT, GROUP BY, aggregates and ranks over loose scans.
 *
 * Each path is topped by the stock node that would do the job over a full scan.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "optimizer/prep.h"
#include "optimizer/tlist.h"

#include "compat/planner.h"
#include "nodes/common/guard_path.h"
#include "nodes/distinct/estimate.h"
#include "nodes/distinct/paths.h"
#include "nodes/distinct/upper_paths.h"

/* A stage that gives one row for each value of its clauses. */
typedef struct Stage
{
	RelOptInfo *input;
	RelOptInfo *output;
	List *clauses;
	List *pathkeys; /* that its input must have */
	List *having;
	bool is_distinct;
} Stage;

static Path *
make_top(PlannerInfo *root, const Stage *stage, Path *sorted)
{
	/* Stock's own estimate, so that its paths and ours differ only in cost. */
	double groups =
		estimate_num_groups(root, get_sortgrouplist_exprs(stage->clauses, root->processed_tlist),
							stage->input->cheapest_total_path->rows, NULL, NULL);
	AggClauseCosts costs = {0};

	if (stage->is_distinct)
		return (Path *) create_upper_unique_path(root, stage->output, sorted,
												 list_length(root->distinct_pathkeys), groups);
	if (!root->parse->hasAggs)
		return (Path *) create_group_path(root, stage->output, sorted, stage->clauses,
										  stage->having, groups);

	get_agg_clause_costs(root, AGGSPLIT_SIMPLE, &costs);
	return (Path *) create_agg_path(root, stage->output, sorted, stage->output->reltarget,
									root->parse->groupClause != NIL ? AGG_SORTED : AGG_PLAIN,
									AGGSPLIT_SIMPLE, stage->clauses, stage->having, &costs, groups);
}

/* The share of a stage's rows that the query will fetch. Any later stage is taken to need all. */
static double
share_of_stage(PlannerInfo *root, const Stage *stage, const Path *path)
{
	const Query *query = root->parse;

	if ((!stage->is_distinct && (query->hasWindowFuncs || query->distinctClause != NIL)) ||
		!pathkeys_contained_in(root->sort_pathkeys, path->pathkeys))
		return 1;
	return share_fetched(root, path->rows);
}

/* Returns NULL unless the guarded path would beat stock's best. */
static Path *
guard_if_better(PlannerInfo *root, const Stage *stage, const LooseInput *input, Path *top)
{
	List *pathkeys =
		pathkeys_contained_in(root->sort_pathkeys, top->pathkeys) ? root->sort_pathkeys : NIL;
	double share = share_of_stage(root, stage, top);
	Path *stock = stride_cheapest_in_order(root, stage->output, pathkeys, share);
	Path *guard;

	/* Planning that kind replaces every aggregate of the query, ours too, by its own result. */
	if (IsA(stock, MinMaxAggPath))
		return NULL;
	guard = stride_make_guard_path(
		root, stage->output,
		(GuardRequest){top, stock, top->pathtarget, pathkeys, stage->clauses, true, input->values,
					   ALLOWANCE_SHARE * cost_to_rely_on(stock, share, stage->input), input->table,
					   input->row_cost});
	return guard != NULL && compare_fractional_path_costs(guard, stock, share) < 0 ? guard : NULL;
}

/*
 * A sub-select is not told of a LIMIT above a sort, though its own order may spare that sort. A
 * cheaper path of ours must then not displace one of stock's that starts sooner.
 */
static void
keep_quick_starts(PlannerInfo *root, RelOptInfo *output)
{
	if (root->parent_root == NULL || root->parent_root->tuple_fraction <= 0)
		return;
	output->consider_startup = true;
	fetch_upper_rel(root, UPPERREL_ORDERED, NULL)->consider_startup = true;
	fetch_upper_rel(root, UPPERREL_FINAL, NULL)->consider_startup = true;
}

static void
add_stage_paths(PlannerInfo *root, const Stage *stage, DistinctKeys keys)
{
	Cost most = ((Path *) linitial(stage->output->pathlist))->total_cost;
	Path *best = NULL;
	ListCell *cell;

	foreach(cell, stride_loose_inputs(root, stage->input, keys, stage->pathkeys, most))
	{
		const LooseInput *input = lfirst(cell);
		Path *path = make_top(root, stage, input->path);

		keep_quick_starts(root, stage->output);
		if (!input->needs_guard)
			add_path(stage->output, path);
		else if ((path = guard_if_better(root, stage, input, path)) != NULL &&
				 (best == NULL ||
				  compare_fractional_path_costs(path, best, share_of_stage(root, stage, path)) < 0))
			best = path;
	}
	if (best == NULL)
		return;

	/* The guard holds one of stock's paths, so add_path must have only wrappers to free. */
	foreach(cell, stage->output->pathlist)
		lfirst(cell) = create_projection_path(root, stage->output, lfirst(cell), best->pathtarget);
	add_path(stage->output, best);
}

static void
add_distinct_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output)
{
	Stage stage = {input, output, planned_distinct_clause(root), root->distinct_pathkeys,
				   NIL,	  true};

	if (root->parse->hasDistinctOn &&
		list_length(root->sort_pathkeys) > list_length(stage.pathkeys))
		stage.pathkeys = root->sort_pathkeys;
	if (grouping_is_sortable(stage.clauses))
		add_stage_paths(root, &stage, stride_keys_of_distinct(root));
}

static void
add_grouping_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output,
				   GroupPathExtraData *grouping)
{
	/* From 16, these pathkeys include the order that DISTINCT aggregates count on. */
	Stage stage = {input, output, planned_group_clause(root), root->group_pathkeys,
				   (List *) grouping->havingQual};
	DistinctKeys keys;

	if (root->parse->groupingSets == NIL && grouping_is_sortable(stage.clauses) &&
		stride_keys_of_grouping(root, output->reltarget->exprs, grouping->havingQual, &keys))
		add_stage_paths(root, &stage, keys);
}

/* A copy of stock's path over fewer rows. Its row estimate stays, and so does the plan above. */
static Path *
window_over(const WindowAggPath *stock, Path *input)
{
	WindowAggPath *window = memcpy(palloc(sizeof(WindowAggPath)), stock, sizeof(WindowAggPath));
	Cost own = stock->path.total_cost - stock->subpath->total_cost;

	window->subpath = input;
	window->path.pathkeys = input->pathkeys;
	window->path.parallel_safe &= input->parallel_safe;
	window->path.startup_cost = input->startup_cost;
	window->path.total_cost = input->total_cost + own * Min(input->rows / stock->subpath->rows, 1);
	set_disabled_nodes(&window->path, count_disabled_nodes(input));
	return &window->path;
}

/*
 * Ties may get their numbers in either order, so only the window's input can change plans midway.
 */
static void
add_window_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output)
{
	WindowAggPath *stock = linitial(output->pathlist);
	Path *best = &stock->path;
	DistinctKeys keys;
	ListCell *cell;

	if (!IsA(stock, WindowAggPath) || list_length(root->parse->windowClause) != 1 ||
		!stride_keys_of_window(root, stock, &keys))
		return;
	foreach(cell, stride_loose_inputs(root, input, keys, root->window_pathkeys, best->total_cost))
	{
		const LooseInput *loose = lfirst(cell);
		Path *path = loose->path;

		if (loose->needs_guard)
			path = stride_make_guard_path(
				root, output,
				(GuardRequest){path, stock->subpath, input->reltarget, root->window_pathkeys,
							   list_concat_copy(stock->winclause->partitionClause,
												stock->winclause->orderClause),
							   false, loose->values,
							   ALLOWANCE_SHARE * cost_to_rely_on(stock->subpath, 1, input),
							   loose->table, loose->row_cost});
		if (path != NULL &&
			compare_path_costs(path = window_over(stock, path), best, TOTAL_COST) < 0)
			best = path;
	}
	if (best == &stock->path)
		return;
	keep_quick_starts(root, output);
	add_path(output, best);
}

/* Stock's estimate of the groups takes no notice of a list of their values. */
static bool
has_list_condition(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->baserestrictinfo)
	{
		RestrictInfo *condition = lfirst_node(RestrictInfo, cell);

		if (IsA(condition->clause, ScalarArrayOpExpr) || condition->orclause != NULL)
			return true;
	}
	return false;
}

/* A cursor without SCROLL can go backward if its plan happens to end in a sort. Ours need none. */
static bool
cursor_may_rely_on_sort(PlannerInfo *root, RelOptInfo *output, int options)
{
	return (options & CURSOR_OPT_FAST_PLAN) &&
		   !(options & (CURSOR_OPT_SCROLL | CURSOR_OPT_NO_SCROLL)) &&
		   IsA(stride_cheapest_in_order(
				   root, output, root->sort_pathkeys,
				   share_fetched(root, ((Path *) linitial(output->pathlist))->rows)),
			   SortPath);
}

void
stride_add_loose_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
					   RelOptInfo *output, void *extra, int cursor_options)
{
	double groups;

	if (stage != UPPERREL_DISTINCT && stage != UPPERREL_GROUP_AGG && stage != UPPERREL_WINDOW)
		return;

	/* An earlier stage or a set-returning function may need rows that we would skip. */
	if (!enable_indexscan ||
		(input->reloptkind != RELOPT_BASEREL && input->reloptkind != RELOPT_JOINREL) ||
		root->parse->hasTargetSRFs || root->rowMarks != NIL)
		return;

	/* Most queries that cannot gain leave here, on an estimate that stock has already made. */
	groups = stage == UPPERREL_WINDOW || has_list_condition(input)
				 ? 1
				 : ((Path *) linitial(output->pathlist))->rows;
	if ((input->reloptkind == RELOPT_BASEREL && !stride_saves_enough(input->rows, groups)) ||
		cursor_may_rely_on_sort(root, output, cursor_options))
		return;

	if (stage == UPPERREL_DISTINCT)
		add_distinct_paths(root, input, output);
	else if (stage == UPPERREL_GROUP_AGG)
		add_grouping_paths(root, input, output, extra);
	else
		add_window_paths(root, input, output);
}

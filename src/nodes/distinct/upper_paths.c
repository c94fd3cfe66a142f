/*
 * upper_paths.c
 *		Offers the planner DISTINCT, GROUP BY and aggregates over loose scans.
 *
 * Each path is topped by the stock node that would do the job over a full scan.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planner.h"
#include "optimizer/prep.h"
#include "optimizer/tlist.h"

#include "compat/planner.h"
#include "nodes/distinct/estimate.h"
#include "nodes/distinct/paths.h"
#include "nodes/distinct/upper_paths.h"
#include "planner/switches.h"

/* Stock's own estimate, so that its paths and ours differ only in cost. */
static double
estimate_result_rows(PlannerInfo *root, RelOptInfo *input, List *clauses)
{
	return estimate_num_groups(root, get_sortgrouplist_exprs(clauses, root->processed_tlist),
							   input->cheapest_total_path->rows, NULL, NULL);
}

static void
add_distinct_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output)
{
	List *clauses = planned_distinct_clause(root);
	List *pathkeys = root->distinct_pathkeys;
	ListCell *cell;

	if (!grouping_is_sortable(clauses))
		return;
	if (root->parse->hasDistinctOn && list_length(root->sort_pathkeys) > list_length(pathkeys))
		pathkeys = root->sort_pathkeys;

	foreach(cell, stride_loose_paths(root, input, stride_keys_of_distinct(root), pathkeys))
		add_path(output, (Path *) create_upper_unique_path(
							 root, output, lfirst(cell), list_length(root->distinct_pathkeys),
							 estimate_result_rows(root, input, clauses)));
}

static Path *
make_grouping_path(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output, Path *sorted,
				   List *having)
{
	List *clauses = planned_group_clause(root);
	double groups = estimate_result_rows(root, input, clauses);
	AggClauseCosts costs = {0};

	if (!root->parse->hasAggs)
		return (Path *) create_group_path(root, output, sorted, clauses, having, groups);

	get_agg_clause_costs(root, AGGSPLIT_SIMPLE, &costs);
	return (Path *) create_agg_path(root, output, sorted, output->reltarget,
									root->parse->groupClause != NIL ? AGG_SORTED : AGG_PLAIN,
									AGGSPLIT_SIMPLE, clauses, having, &costs, groups);
}

static void
add_grouping_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output,
				   GroupPathExtraData *grouping)
{
	DistinctKeys keys;
	ListCell *cell;

	if (root->parse->groupingSets != NIL || !grouping_is_sortable(planned_group_clause(root)) ||
		!stride_keys_of_grouping(root, output->reltarget->exprs, grouping->havingQual, &keys))
		return;

	/* From 16, these pathkeys include the order that DISTINCT aggregates count on. */
	foreach(cell, stride_loose_paths(root, input, keys, root->group_pathkeys))
		add_path(output, make_grouping_path(root, input, output, lfirst(cell),
											(List *) grouping->havingQual));
}

void
stride_add_loose_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
					   RelOptInfo *output, void *extra)
{
	if (stage != UPPERREL_DISTINCT && stage != UPPERREL_GROUP_AGG)
		return;
	if (!enable_indexscan)
		return;

	/* A join, a window function or a set-returning function may need rows that we would skip. */
	if (input->reloptkind != RELOPT_BASEREL || root->parse->hasTargetSRFs || root->rowMarks != NIL)
		return;

	/* Most queries that cannot gain leave here, on an estimate that stock has already made. */
	if (!stride_groups_save_enough(input, ((Path *) linitial(output->pathlist))->rows) ||
		!stride_consult_switch(root, SWITCH_DISTINCT_SCAN))
		return;

	if (stage == UPPERREL_DISTINCT)
		add_distinct_paths(root, input, output);
	else
		add_grouping_paths(root, input, output, extra);
}

/*
 * paths.c
 *		Paths and plans for a table that is planned lazily.
 *
 * The sample's paths supply costs, orders and parameterizations, and are then dropped. Nothing that
 * is true only of the sample reaches the plan: each leaf is asked for the order afresh.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planmain.h"
#include "parser/parsetree.h"

#include "partition/node.h"
#include "partition/paths.h"
#include "partition/takeover.h"

/* Finding a leaf and starting its scan; and, the first time, locking and opening it. */
#define LEAF_START_COST (60 * cpu_operator_cost)
#define LEAF_OPEN_COST (200 * cpu_operator_cost)

/* About what one index probe costs. */
#define PROBE_COST (3 * random_page_cost)

typedef struct LazyPath
{
	CustomPath custom;
	List *outputs; /* the relation's own target may be replaced before the plan is made */
	double fraction;
	bool stops_early;
	LeafAccess access;
	TreeEstimate estimate;
	Cost hidden_cost;
} LazyPath;

static Plan *create_lazy_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *custom, List *tlist,
							  List *restrictions, List *custom_plans);

static const CustomPathMethods lazy_path_methods = {
	.CustomName = LAZY_SCAN_NAME,
	.PlanCustomPath = create_lazy_plan,
};

static bool
is_join_query(const PlannerInfo *root)
{
	return bms_membership(root->all_baserels) == BMS_MULTIPLE;
}

static bool
estimate_scan(const LazyTable *table, List *join_clauses, List *pathkeys, TreeEstimate *estimate)
{
	RequestDraft draft;

	if (!stride_draft_request(&draft, table->root, table->rel, NIL,
							  list_concat_copy(table->rel->baserestrictinfo, join_clauses),
							  pathkeys))
		return false;
	*estimate = stride_estimate_tree(table->root, table->oid, &draft.request, table->live_children,
									 table->typical);
	return true;
}

/* How many times the sample's size so many leaves have, if the sample may be among them. */
static double
samples_in(const LazyTable *table, double leaves)
{
	return 1 + (leaves - 1) * table->mean_size;
}

/* A join planned for too few rows can be ruinous, so there a guessed range counts as in stock. */
static double
leaves_for_rows(const LazyTable *table, const TreeEstimate *estimate)
{
	return samples_in(table, estimate->has_unknown_range && is_join_query(table->root)
								 ? estimate->live
								 : estimate->kept);
}

static RelOptInfo *
choose_sample(const LazyTable *table)
{
	RelOptInfo *chosen = NULL;
	ListCell *cell;

	foreach(cell, table->samples)
	{
		RelOptInfo *sample = lfirst(cell);
		RangeTblEntry *rte = planner_rt_fetch(sample->relid, table->root);

		/* A sample under an excluded parent was never sized. */
		if (rte->inh || sample->rows <= 0)
			continue;
		if (chosen == NULL || list_member_oid(table->typical, rte->relid))
			chosen = sample;
	}
	return chosen;
}

/* Scales the sample's size up to the table's. */
static void
size_table(LazyTable *table)
{
	RelOptInfo *rel = table->rel;
	double rows;

	if (IS_DUMMY_REL(rel) || (table->sample = choose_sample(table)) == NULL)
		return;
	estimate_scan(table, NIL, NIL, &table->estimate);
	rows = clamp_row_est(table->sample->rows * leaves_for_rows(table, &table->estimate));
	rel->tuples = clamp_row_est(rel->tuples * rows / rel->rows);
	rel->rows = rows;
}

/* Whether a LIMIT, rather than the conditions, ends a scan in this order. */
static bool
is_cut_short(const PlannerInfo *root, List *pathkeys)
{
	const Query *query = root->parse;

	return root->tuple_fraction > 0 && !query->hasAggs && !query->hasWindowFuncs &&
		   query->groupClause == NIL && query->groupingSets == NIL &&
		   query->distinctClause == NIL && (pathkeys != NIL || !is_join_query(root)) &&
		   pathkeys_contained_in(root->query_pathkeys, pathkeys);
}

static void
cost_lazy_path(LazyPath *lazy, const LazyTable *table, const Path *leaf, double leaf_rows,
			   double visits)
{
	const TreeEstimate *estimate = &lazy->estimate;
	Path *path = &lazy->custom.path;
	Cost overhead = LEAF_START_COST + (path->param_info != NULL ? LEAF_OPEN_COST / visits : 0);

	path->rows = clamp_row_est(leaf_rows * leaves_for_rows(table, estimate));
	path->startup_cost = (leaf->startup_cost + overhead) * estimate->opened_first;
	path->total_cost = leaf->total_cost * samples_in(table, estimate->kept) +
					   overhead * estimate->kept + path->rows * cpu_tuple_cost / 2;
	if (estimate->opened_first > 1)
		path->total_cost += path->rows * 2 * cpu_operator_cost * log2(estimate->opened_first);

	/* The range may be wide. That matters if each leaf takes more than a probe. */
	if (estimate->has_unknown_range && !lazy->stops_early)
		lazy->hidden_cost = Max(leaf->total_cost - PROBE_COST, 0) * estimate->live;
}

static LeafAccess
access_of(const Path *leaf)
{
	if (IsA(leaf, IndexPath))
		return ACCESS_INDEX;
	return IsA(leaf, BitmapHeapPath) ? ACCESS_INDEX_OR_BITMAP : ACCESS_ANY;
}

/* How often a nested loop over "outer" comes to each leaf. */
static double
visits_per_leaf(const LazyTable *table, const TreeEstimate *estimate, Relids outer)
{
	double loops = 0;

	for (int relid = -1; (relid = bms_next_member(outer, relid)) >= 0;)
	{
		RelOptInfo *rel = table->root->simple_rel_array[relid];

		if (rel != NULL && rel->rows > 0 && (loops == 0 || rel->rows < loops))
			loops = rel->rows;
	}
	return Max(1, loops * estimate->kept / estimate->live);
}

/* Adds the path that runs something like "leaf" in each survivor. */
static void
add_lazy_path(LazyTable *table, Path *leaf, List *pathkeys, Relids outer)
{
	PlannerInfo *root = table->root;
	RelOptInfo *rel = table->rel;
	LazyPath *lazy = palloc0(sizeof(LazyPath));
	Path *path = &lazy->custom.path;
	double leaf_rows = table->sample->rows;
	double visits = 1;

	NodeSetTag(path, T_CustomPath);
	path->pathtype = T_CustomScan;
	path->parent = rel;
	path->pathtarget = rel->reltarget;
	path->param_info = get_baserel_parampathinfo(root, rel, outer);
	path->pathkeys = pathkeys;
	lazy->custom.flags = CUSTOMPATH_SUPPORT_PROJECTION;
	lazy->custom.methods = &lazy_path_methods;
	lazy->outputs = list_copy(rel->reltarget->exprs);

	lazy->estimate = table->estimate;
	if ((path->param_info != NULL || pathkeys != NIL) &&
		!estimate_scan(table, path->param_info ? path->param_info->ppi_clauses : NIL, pathkeys,
					   &lazy->estimate))
		return;
	if (path->param_info != NULL)
	{
		Path *recosted;

		lazy->access = access_of(leaf);
		/* Stock's cost assumes that every loop comes to the same leaf, and finds it cached. */
		visits = visits_per_leaf(table, &lazy->estimate, outer);
		recosted = reparameterize_path(root, leaf, outer, visits);
		leaf = recosted != NULL ? recosted : leaf;
		leaf_rows = get_baserel_parampathinfo(root, table->sample, outer)->ppi_rows;
	}
	else if (is_cut_short(root, pathkeys))
	{
		double wanted = root->tuple_fraction;

		lazy->stops_early = true;
		lazy->fraction = wanted < 1 ? wanted : wanted < leaf_rows ? wanted / leaf_rows : 0;
	}
	cost_lazy_path(lazy, table, leaf, leaf_rows, visits);
	add_path(rel, path);
}

static List *
add_parameterization(List *parameterizations, Relids outer)
{
	ListCell *cell;

	foreach(cell, parameterizations)
	{
		if (bms_equal(lfirst(cell), outer))
			return parameterizations;
	}
	return lappend(parameterizations, outer);
}

static void
add_lazy_paths(LazyTable *table)
{
	RelOptInfo *rel = table->rel;
	List *leaf_paths = table->sample->pathlist;
	List *parameterizations = list_make1(rel->lateral_relids);
	ListCell *cell;

	foreach(cell, leaf_paths)
	{
		Path *leaf = lfirst(cell);

		if (leaf->param_info != NULL)
			parameterizations = add_parameterization(parameterizations, PATH_REQ_OUTER(leaf));
		else if (leaf->pathkeys != NIL)
			add_lazy_path(table, leaf, leaf->pathkeys, NULL);
	}
	/* Pruning can make a nested loop worthwhile even where leaves have no index for it. */
	foreach(cell, table->join_clauses)
	{
		Relids others = bms_difference(lfirst_node(RestrictInfo, cell)->clause_relids, rel->relids);

		parameterizations =
			add_parameterization(parameterizations, bms_add_members(others, rel->lateral_relids));
	}
	foreach(cell, parameterizations)
	{
		Path *leaf =
			get_cheapest_path_for_pathkeys(leaf_paths, NIL, lfirst(cell), TOTAL_COST, false);

		if (leaf != NULL)
			add_lazy_path(table, leaf, NIL, lfirst(cell));
	}
}

/* Any stock path, and any that the planner could rebuild, would read only the samples. */
static void
forget_stock_paths(RelOptInfo *rel)
{
	rel->pathlist = NIL;
	rel->partial_pathlist = NIL;
	rel->ppilist = NIL;
	rel->part_rels = NULL;
	rel->live_parts = NULL;
	rel->consider_parallel = false;
	rel->consider_partitionwise_join = false;
}

/* Executions must not lock the samples, but new statistics for them should still cause a replan. */
static void
forget_samples(const LazyTable *table)
{
	PlannerGlobal *glob = table->root->glob;
	ListCell *cell;

	foreach(cell, table->samples)
	{
		RangeTblEntry *rte = planner_rt_fetch(lfirst_node(RelOptInfo, cell)->relid, table->root);

		glob->relationOids = lappend_oid(glob->relationOids, rte->relid);
		*rte = (RangeTblEntry){.type = T_RangeTblEntry, .rtekind = RTE_RESULT, .eref = rte->eref};
	}
}

static bool
is_worth_workers(const LazyTable *table)
{
	return table->sample->fdwroutine != NULL ||
		   (table->sample->partial_pathlist != NIL &&
			table->sample->pages * (table->estimate.has_unknown_range ? table->estimate.live
																	  : table->estimate.kept) >=
				min_parallel_table_scan_size);
}

/* Called once stock has made its paths for any relation of a statement with lazy tables. */
void
stride_set_lazy_paths(PlannerInfo *root, RelOptInfo *rel)
{
	LazyTable *table = stride_find_lazy_table(rel);
	ListCell *cell;

	/* All sizes are known by now, and the paths of other relations depend on ours. */
	foreach(cell, stride_lazy_planning->tables)
	{
		LazyTable *unsized = lfirst(cell);

		if (unsized->root == root && unsized->sample == NULL)
			size_table(unsized);
	}
	if (table == NULL && rel->reloptkind == RELOPT_BASEREL && rel->partial_pathlist != NIL)
		stride_lazy_planning->could_go_parallel = true;
	if (table == NULL)
		return;

	/* Constraints ruled out the samples, which says nothing of the other partitions. */
	if (table->sample == NULL || IS_DUMMY_REL(rel) || IS_DUMMY_REL(table->sample))
	{
		stride_refuse_table(table);
		return;
	}
	stride_lazy_planning->could_go_parallel |= is_worth_workers(table);
	forget_stock_paths(rel);
	add_lazy_paths(table);
	forget_samples(table);
}

/* Whether stock does as well as the chosen path. */
static bool
gains_nothing(const LazyPath *lazy, const LazyTable *table)
{
	TreeEstimate visited = lazy->estimate;

	if (lazy->stops_early)
		visited.kept = visited.opened_first;
	/* Only stock's Append can wait for several foreign servers at once. */
	if (table->sample->fdwroutine != NULL && (visited.kept > 1 || visited.has_unknown_range))
		return true;
	return !visited.has_run_time_key || stride_is_wide(&visited);
}

static Plan *
create_lazy_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *custom, List *tlist,
				 List *restrictions, List *custom_plans)
{
	LazyPath *lazy = (LazyPath *) custom;
	LazyTable *table = stride_find_lazy_table(rel);
	CustomScan *scan = makeNode(CustomScan);
	RequestDraft draft;
	ListCell *cell;

	table->hidden_cost = lazy->hidden_cost;
	if (!stride_draft_request(&draft, root, rel, lazy->outputs, restrictions,
							  custom->path.pathkeys))
		elog(ERROR, "could not order a lazy partition scan");
	if (gains_nothing(lazy, table))
		stride_refuse_table(table);
	draft.request.fraction = lazy->fraction;
	draft.request.access = lazy->access;
	draft.request.stops_early = lazy->stops_early;

	scan->methods = &stride_lazy_scan_methods;
	scan->flags = custom->flags;
	scan->scan.scanrelid = rel->relid;
	scan->scan.plan.targetlist = tlist;
	scan->scan.plan.qual = draft.node_quals;
	foreach(cell, draft.targets)
		scan->custom_scan_tlist = lappend(
			scan->custom_scan_tlist, makeTargetEntry(copyObject(lfirst(cell)),
													 foreach_current_index(cell) + 1, NULL, false));
	/* Core turns these into nested-loop parameters, and rescans us when they change. */
	scan->custom_exprs = draft.outside_values;
	scan->custom_private = stride_pack_request(&draft.request);
	/* Core does not look into custom_private for the functions that the plan depends on. */
	extract_query_dependencies_walker((Node *) draft.request.prune_quals, root);
	return &scan->scan.plan;
}

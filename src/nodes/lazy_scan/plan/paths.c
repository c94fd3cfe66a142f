/*
 * paths.c
 *		Paths and plans for a table that is planned lazily.
 *
 * The samples' paths supply costs, orders and parameterizations, and are then dropped. Nothing that
 * is true only of a sample reaches the plan: each leaf is asked for the order afresh.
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

#include "nodes/lazy_scan/exec/node.h"
#include "nodes/lazy_scan/plan/paths.h"
#include "nodes/lazy_scan/plan/choice.h"
#include "partition/descendants.h"

/* Estimated: finding a leaf and starting its scan; and, the first time, opening it. */
#define LEAF_START_COST (60 * cpu_operator_cost)
#define LEAF_OPEN_COST (200 * cpu_operator_cost)

/* Estimated: what one index probe costs. */
#define PROBE_COST (3 * random_page_cost)

/* Estimated: passing over so many rows takes as long as joining one and using the result. */
#define MOST_EXAMINED_PER_ROW 4

typedef struct LazyPath
{
	CustomPath custom;
	List *outputs; /* the relation's own target may be replaced before the plan is made */
	double fraction;
	bool stops_early;
	double leaves_to_limit; /* if so, how many typical ones have the rows that are wanted */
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
estimate_scan(const LazyTable *table, List *join_clauses, List *pathkeys, TreeEstimate *estimate)
{
	RequestDraft draft;

	if (!stride_draft_request(&draft, table->root, table->rel, NIL,
							  list_concat_copy(table->rel->baserestrictinfo, join_clauses),
							  pathkeys))
		return false;
	*estimate = stride_estimate_tree(table->large, &draft.request, table->typical);
	return true;
}

/* A quantity for so many leaves, if the sample that has the most of it may be among them. */
static double
extrapolate(const LazyTable *table, double typical, double most, double leaves)
{
	return Max(typical, most) + (leaves - 1) * table->mean_size * typical;
}

static double
sample_rows(const LazyTable *table, RelOptInfo *sample, Relids outer)
{
	return bms_is_empty(outer) ? sample->rows
							   : get_baserel_parampathinfo(table->root, sample, outer)->ppi_rows;
}

/*
 * A join planned for too few rows can be ruinous. So there, as in stock, a guessed range takes in
 * all partitions, and a scan that no join clause narrows finds at least a row for each.
 */
static double
estimate_rows(const LazyTable *table, const TreeEstimate *estimate, Relids outer)
{
	bool is_joined = is_join_query(table->root);
	double most = 0;
	double rows;
	ListCell *cell;

	foreach(cell, table->samples)
		most = Max(most, sample_rows(table, lfirst(cell), outer));
	rows = extrapolate(table, sample_rows(table, table->typical_sample, outer), most,
					   is_joined && estimate->has_unknown_range ? estimate->live : estimate->kept);
	return clamp_row_est(is_joined && bms_is_empty(outer) ? Max(rows, estimate->live) : rows);
}

static Cost
costliest_sample(const LazyTable *table, Relids outer)
{
	Cost most = 0;
	ListCell *cell;

	foreach(cell, table->samples)
	{
		Path *path = get_cheapest_path_for_pathkeys(lfirst_node(RelOptInfo, cell)->pathlist, NIL,
													outer, TOTAL_COST, false);

		if (path != NULL)
			most = Max(most, path->total_cost);
	}
	return most;
}

static void
find_samples(LazyTable *table)
{
	ListCell *cell;

	foreach(cell, table->large->members)
	{
		RelOptInfo *sample = lfirst(cell);
		RangeTblEntry *rte = planner_rt_fetch(sample->relid, table->root);

		/* A sample that is excluded, or under an excluded parent, has no size. */
		if (rte->inh || sample->rows <= 0)
			continue;
		table->samples = lappend(table->samples, sample);
		if (table->typical_sample == NULL || list_member_oid(table->typical, rte->relid))
			table->typical_sample = sample;
	}
}

/* Scales the samples' size up to the table's. */
static void
size_table(LazyTable *table)
{
	RelOptInfo *rel = table->rel;
	double rows;

	if (!IS_DUMMY_REL(rel))
		find_samples(table);
	if (table->typical_sample == NULL)
		return;
	estimate_scan(table, NIL, NIL, &table->estimate);
	rows = estimate_rows(table, &table->estimate, NULL);
	rel->tuples = clamp_row_est(rel->tuples * rows / rel->rows);
	rel->rows = rows;
}

/* "most" is what the costliest leaf may take, where the typical one takes what "leaf" does. */
static void
cost_lazy_path(LazyPath *lazy, const LazyTable *table, const Path *leaf, Cost most, double visits)
{
	const TreeEstimate *estimate = &lazy->estimate;
	Path *path = &lazy->custom.path;
	Cost overhead = LEAF_START_COST + (path->param_info != NULL ? LEAF_OPEN_COST / visits : 0);

	path->rows = estimate_rows(table, estimate, PATH_REQ_OUTER(path));
	path->startup_cost = (leaf->startup_cost + overhead) * estimate->opened_first;
	path->total_cost = extrapolate(table, leaf->total_cost, most, estimate->kept) +
					   overhead * estimate->kept + path->rows * cpu_tuple_cost / 2;
	if (estimate->opened_first > 1)
		path->total_cost += path->rows * 2 * cpu_operator_cost * log2(estimate->opened_first);

	/* The range may be wide. That matters if each leaf takes more than a probe. */
	if (estimate->has_unknown_range && !lazy->stops_early)
		lazy->hidden_cost = Max(leaf->total_cost - PROBE_COST, 0) * estimate->live;

	/* With no index for the order, stock reads all leaves at once. The first may have no match. */
	if (IsA(leaf, SortPath) && table->rel->baserestrictinfo != NIL &&
		get_cheapest_path_for_pathkeys(leaf->parent->pathlist, path->pathkeys, NULL, TOTAL_COST,
									   false) == NULL)
		lazy->hidden_cost = path->total_cost;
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

static double
rows_examined(Path *leaf)
{
	Selectivity share = 1;
	Cost unused;

	if (IsA(leaf, IndexPath))
		share = ((IndexPath *) leaf)->indexselectivity;
	else if (IsA(leaf, BitmapHeapPath))
		cost_bitmap_tree_node(((BitmapHeapPath *) leaf)->bitmapqual, &unused, &share);
	return share * leaf->parent->tuples;
}

/*
 * Whether a nested loop would be far slower than a hash join, if its outer side had more rows than
 * expected. It is not if each loop returns much of what it reads, or the outer tables are small.
 */
static bool
risks_many_long_loops(const LazyTable *table, const TreeEstimate *estimate, Path *leaf,
					  Relids outer)
{
	double most_loops = 1;

	if (bms_equal(outer, table->rel->lateral_relids) || leaf->total_cost <= PROBE_COST ||
		rows_examined(leaf) <= MOST_EXAMINED_PER_ROW * sample_rows(table, leaf->parent, outer))
		return false;
	for (int relid = -1; (relid = bms_next_member(outer, relid)) >= 0;)
	{
		RelOptInfo *rel = table->root->simple_rel_array[relid];

		if (rel != NULL)
			most_loops *= Max(rel->tuples, 1);
	}
	return most_loops * estimate->kept > estimate->live;
}

/* Adds the path that runs something like "leaf" in each survivor. */
static void
add_lazy_path(LazyTable *table, Path *leaf, List *pathkeys, Relids outer)
{
	PlannerInfo *root = table->root;
	RelOptInfo *rel = table->rel;
	LazyPath *lazy = palloc0(sizeof(LazyPath));
	Path *path = &lazy->custom.path;
	Cost most = costliest_sample(table, outer);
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

		if (risks_many_long_loops(table, &lazy->estimate, leaf, outer))
			return;
		lazy->access = access_of(leaf);
		/* Stock's cost assumes that every loop comes to the same leaf, and finds it cached. */
		visits = visits_per_leaf(table, &lazy->estimate, outer);
		recosted = reparameterize_path(root, leaf, outer, visits);
		if (recosted != NULL)
		{
			most += recosted->total_cost - leaf->total_cost;
			leaf = recosted;
		}
	}
	else if (stride_is_cut_short(root, pathkeys))
	{
		double wanted = root->tuple_fraction;
		double leaf_rows = table->typical_sample->rows;

		lazy->stops_early = true;
		lazy->fraction = wanted < 1 ? wanted : wanted < leaf_rows ? wanted / leaf_rows : 0;
		lazy->leaves_to_limit = wanted < 1 ? wanted * lazy->estimate.kept : wanted / leaf_rows;
	}
	cost_lazy_path(lazy, table, leaf, most, visits);
	add_path(rel, path);
}

/* Sorting the first few leaves is far less work than sorting them all. */
static void
add_sorting_path(LazyTable *table)
{
	PlannerInfo *root = table->root;
	RelOptInfo *sample = table->typical_sample;
	List *order = root->query_pathkeys;
	Path *leaf = sample->cheapest_total_path;

	if (order != NIL && stride_is_cut_short(root, order) && leaf->param_info == NULL &&
		!pathkeys_contained_in(order, leaf->pathkeys))
		add_lazy_path(table, (Path *) create_sort_path(root, sample, leaf, order, -1), order, NULL);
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
	List *leaf_paths = table->typical_sample->pathlist;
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
	add_sorting_path(table);

	/* Pruning can make a nested loop worthwhile even where leaves have no index for it. */
	foreach(cell, table->large->join_clauses)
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

/*
 * Executions take no lock for being a sample, but its new statistics should still cause a replan.
 * No path reads the samples any more, so the planner will not look for their tables again.
 */
static void
forget_samples(const LazyTable *table)
{
	PlannerGlobal *glob = table->root->glob;
	ListCell *cell;

	foreach(cell, table->large->members)
	{
		RangeTblEntry *rte = planner_rt_fetch(lfirst_node(RelOptInfo, cell)->relid, table->root);

		glob->relationOids = lappend_oid(glob->relationOids, rte->relid);
		*rte = (RangeTblEntry){.type = T_RangeTblEntry, .rtekind = RTE_RESULT, .eref = rte->eref};
	}
}

static bool
is_worth_workers(const LazyTable *table)
{
	return table->typical_sample->fdwroutine != NULL ||
		   (table->typical_sample->partial_pathlist != NIL &&
			table->typical_sample->pages * (table->estimate.has_unknown_range
												? table->estimate.live
												: table->estimate.kept) >=
				min_parallel_table_scan_size);
}

/* Stock may then rule out many partitions by their constraints, which leaves' plans do not. */
static bool
has_excluded_sample(const LazyTable *table)
{
	ListCell *cell;

	foreach(cell, table->large->members)
	{
		RelOptInfo *sample = lfirst(cell);

		if (sample->part_scheme == NULL && IS_DUMMY_REL(sample))
			return true;
	}
	return false;
}

/* Called once stock has made its paths for any relation of a statement with large tables. */
void
stride_set_lazy_paths(PlannerInfo *root, RelOptInfo *rel)
{
	LazyTable *table = stride_find_lazy_table(rel);
	ListCell *cell;

	/* All sizes are known by now, and the paths of other relations depend on ours. */
	foreach(cell, stride_attempt->lazy_tables)
	{
		LazyTable *unsized = lfirst(cell);

		if (unsized->root == root && unsized->typical_sample == NULL)
			size_table(unsized);
	}
	if (table == NULL && rel->reloptkind == RELOPT_BASEREL && rel->partial_pathlist != NIL)
		stride_attempt->could_go_parallel = true;
	if (table == NULL)
		return;

	if (table->typical_sample == NULL || IS_DUMMY_REL(rel) || has_excluded_sample(table))
	{
		stride_refuse_table(table);
		return;
	}
	stride_attempt->could_go_parallel |= is_worth_workers(table);
	forget_stock_paths(rel);
	add_lazy_paths(table);
	forget_samples(table);
}

/* Whether stock does as well as the chosen path. */
static bool
gains_nothing(const LazyPath *lazy, const LazyTable *table)
{
	const TreeEstimate *estimate = &lazy->estimate;
	double visited = estimate->kept;

	if (lazy->stops_early)
		visited = Min(visited, Max(estimate->opened_first, lazy->leaves_to_limit));

	/* Only stock's Append can wait for several foreign servers at once. */
	if (table->typical_sample->fdwroutine != NULL && (visited > 1 || estimate->has_unknown_range))
		return true;
	if (stride_is_wide(visited, estimate->live))
		return true;
	return (estimate->value_kinds & table->useful_kinds) == 0 &&
		   !(lazy->stops_early && lazy->custom.path.pathkeys != NIL);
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

	table->scan = &scan->scan.plan;
	table->hidden_cost = lazy->hidden_cost;
	if (!stride_draft_request(&draft, root, rel, lazy->outputs, restrictions,
							  custom->path.pathkeys))
		elog(ERROR, "could not order a lazy partition scan");
	if (gains_nothing(lazy, table) || stride_upsets_order_of_conditions(&draft, rel, restrictions))
		stride_refuse_table(table);
	draft.request.fraction = lazy->fraction;
	draft.request.access = lazy->access;
	draft.request.stops_early = lazy->stops_early;
	draft.request.locks_late = table->locks_late;
	if (!table->locks_late)
		draft.request.partitions = stride_oid_set(table->large->locked);
	if (stride_attempt->prepared != NULL && stride_attempt->call.params != NULL)
	{
		draft.request.prepared_id = stride_attempt->prepared->id;
		stride_attempt->spared_leaves += table->estimate.live;
	}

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
	scan->custom_exprs = draft.outer_values;
	scan->custom_private = stride_pack_request(&draft.request);
	/* Core does not look into custom_private for the functions that the plan depends on. */
	extract_query_dependencies_walker((Node *) draft.request.prune_quals, root);
	return &scan->scan.plan;
}

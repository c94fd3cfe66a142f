/*
 * guard_path.c
 *		Puts a plan of ours, which rests on estimates, under a guard.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "utils/spccache.h"

#include "compat/planner.h"
#include "nodes/common/guard.h"
#include "nodes/common/guard_path.h"
#include "nodes/common/index_parent.h"

static bool rels_can_be_read_twice(PlannerInfo *root);

/*
 * Stock makes only one plan of a sub-select, and some of its steps write on the planner's state.
 * Some others are free to choose among rows, and might not choose alike.
 */
static bool
subquery_can_be_read_twice(PlannerInfo *root)
{
	const Query *query = root->parse;

	return root->append_rel_list == NIL && !root->hasAlternativeSubPlans && root->rowMarks == NIL &&
		   !query->hasAggs && query->groupingSets == NIL && !query->hasWindowFuncs &&
		   query->limitCount == NULL && query->limitOffset == NULL && !query->hasDistinctOn &&
		   rels_can_be_read_twice(root);
}

/* We do not know what another extension's scan would make of it. */
static bool
has_custom_path(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->pathlist)
	{
		if (IsA(lfirst(cell), CustomPath))
			return true;
	}
	return false;
}

static bool
rel_can_be_read_twice(RelOptInfo *rel, const RangeTblEntry *rte)
{
	/* All scans of a recursive query's work table share one position in it. */
	if (rel->fdwroutine != NULL || has_custom_path(rel) || rte->tablesample != NULL ||
		rte->self_reference)
		return false;

	/* A plan by partition would open those that the other plan has had pruned at the start. */
	if (rel->part_scheme != NULL && PRUNES_FOR_ALL_NODES &&
		(enable_partitionwise_join || enable_partitionwise_aggregate))
		return false;
	return rel->subroot == NULL || subquery_can_be_read_twice(rel->subroot);
}

static bool
rels_can_be_read_twice(PlannerInfo *root)
{
	check_stack_depth();
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		RelOptInfo *rel = root->simple_rel_array[relid];

		if (rel != NULL && !rel_can_be_read_twice(rel, root->simple_rte_array[relid]))
			return false;
	}
	return true;
}

static bool
is_within(const PlannerInfo *level, const PlannerInfo *root)
{
	while (level != NULL && level != root)
		level = level->parent_root;
	return level != NULL;
}

bool
stride_can_guard(PlannerInfo *root)
{
	ListCell *cell;

	/* A SubPlan in the query does not lead to its text, so look at all of this level's. */
	foreach(cell, root->glob->subroots)
	{
		PlannerInfo *sub_select = lfirst(cell);

		if (is_within(sub_select, root) &&
			(sub_select->rowMarks != NIL || contain_volatile_functions((Node *) sub_select->parse)))
			return false;
	}
	return rels_can_be_read_twice(root) && !contain_volatile_functions((Node *) root->parse);
}

/* Chosen: with a lower price, a scan could use as many buffers as a whole sequential one. */
Cost
stride_guarded_page_cost(const RelOptInfo *table)
{
	double random_cost;
	double sequential_cost;

	get_tablespace_page_costs(table->reltablespace, &random_cost, &sequential_cost);
	return Max(random_cost, 2 * sequential_cost);
}

static Plan *
create_guard_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
				  List *child_plans)
{
	CustomScan *plan = makeNode(CustomScan);

	plan->scan.plan.targetlist = tlist;
	plan->custom_scan_tlist = copyObject(tlist);
	plan->custom_plans = child_plans;
	plan->custom_private = path->custom_private;
	plan->methods = &stride_guard_methods;
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {
	.CustomName = "StrideGuard",
	.PlanCustomPath = create_guard_plan,
};

/* In the form that stride_delivered_create takes, or NIL. */
static List *
describe_order(PathTarget *target, List *order)
{
	List *columns = NIL;
	List *operators = NIL;
	List *collations = NIL;
	List *nulls_first = NIL;
	ListCell *cell;

	foreach(cell, order)
	{
		SortGroupClause *clause = lfirst_node(SortGroupClause, cell);
		int column = 0;

		while (column < list_length(target->exprs) &&
			   get_pathtarget_sortgroupref(target, column) != clause->tleSortGroupRef)
			column++;
		if (column == list_length(target->exprs))
			return NIL;
		columns = lappend_int(columns, column + 1);
		operators = lappend_oid(operators, clause->sortop);
		collations = lappend_oid(collations, exprCollation(list_nth(target->exprs, column)));
		nulls_first = lappend_int(nulls_first, clause->nulls_first);
	}
	return list_make4(columns, operators, collations, nulls_first);
}

static Path *
with_target(PlannerInfo *root, RelOptInfo *rel, Path *path, PathTarget *target)
{
	if (equal(path->pathtarget->exprs, target->exprs))
		return path;
	return (Path *) create_projection_path(root, rel, path, target);
}

Path *
stride_make_guard_path(PlannerInfo *root, RelOptInfo *rel, GuardRequest request)
{
	List *order = describe_order(request.target, request.order);
	Path *ours = with_target(root, rel, request.ours, request.target);
	Cost values_cost = request.values != NULL ? request.values->path->total_cost : 0;
	CustomPath *guard = makeNode(CustomPath);

	if (order == NIL)
		return NULL;
	guard->path.pathtype = T_CustomScan;
	guard->path.parent = rel;
	guard->path.pathtarget = request.target;
	guard->path.pathkeys = request.pathkeys;
	guard->path.rows = ours->rows;
	guard->path.startup_cost = ours->startup_cost + values_cost;
	guard->path.total_cost = ours->total_cost + values_cost;
	set_disabled_nodes(&guard->path, count_disabled_nodes(ours));

	guard->custom_paths = list_make2(ours, with_target(root, rel, request.stock, request.target));
	if (request.values != NULL)
		guard->custom_paths = lappend(guard->custom_paths, request.values->path);
	guard->custom_private =
		list_make5(order, makeBoolean(request.is_unique), make_float_node(request.allowance),
				   make_float_node(stride_guarded_page_cost(request.table)),
				   make_float_node(request.row_cost));
	guard->methods = &path_methods;
	return &guard->path;
}

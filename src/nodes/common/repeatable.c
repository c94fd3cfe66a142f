/*
 * repeatable.c
 *		Decides whether a level of a query may be planned twice, and begun twice, as a guard does.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"

#include "compat/planner.h"
#include "nodes/common/repeatable.h"

static bool rels_can_be_read_twice(PlannerInfo *root);

/* Stock makes only one plan of a sub-select, and these steps write on the planner's state. */
static bool
can_be_planned_twice(PlannerInfo *root)
{
	ListCell *rel_cell;
	ListCell *cell;

	foreach(rel_cell, root->upper_rels[UPPERREL_GROUP_AGG])
	{
		foreach(cell, lfirst_node(RelOptInfo, rel_cell)->pathlist)
		{
			if (IsA(lfirst(cell), MinMaxAggPath))
				return false;
		}
	}
	return root->append_rel_list == NIL && !root->hasAlternativeSubPlans &&
		   root->parse->groupingSets == NIL && root->rowMarks == NIL;
}

/* Whether the result can depend on the order in which rows are met. */
static bool
depends_on_plan(const Query *query)
{
	return query->hasAggs || query->hasWindowFuncs || query->hasDistinctOn ||
		   query->limitCount != NULL || query->limitOffset != NULL;
}

/*
 * Both plans will use the one path, which is too cheap to have workers, or to read a table so large
 * that its scans are synchronized with those of others.
 */
static bool
always_meets_rows_alike(const RelOptInfo *rel)
{
	return list_length(rel->pathlist) == 1 &&
		   ((Path *) linitial(rel->pathlist))->total_cost <
			   Min(parallel_setup_cost, NBuffers / 4.0 * seq_page_cost) &&
		   (rel->subroot->parse->sortClause != NIL || !bms_is_empty(rel->lateral_relids) ||
			(rel->subroot->parse->limitCount == NULL && rel->subroot->parse->limitOffset == NULL));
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
	return rel->subroot == NULL ||
		   (can_be_planned_twice(rel->subroot) && rels_can_be_read_twice(rel->subroot) &&
			(!depends_on_plan(rel->subroot->parse) || always_meets_rows_alike(rel)));
}

static bool
find_hashed_sub_select(Node *node, void *unused)
{
	if (node == NULL || IsA(node, Query))
		return false;
	if (IsA(node, RestrictInfo))
		node = (Node *) ((RestrictInfo *) node)->clause;
	return (IsA(node, SubPlan) && ((SubPlan *) node)->useHashTable) ||
		   expression_tree_walker(node, find_hashed_sub_select, NULL);
}

bool
stride_has_hashed_sub_select(List *exprs)
{
	return find_hashed_sub_select((Node *) exprs, NULL);
}

/* Whether an outer level may run this one again with other values. */
static bool
may_be_correlated(const PlannerInfo *root)
{
	while ((root = root->parent_root) != NULL)
	{
		if (root->plan_params != NIL || root->hasRecursion)
			return true;
	}
	return false;
}

/*
 * Each scan with a hashed sub-select has a table of its own, but all share one sign that it is out
 * of date. If the scans take turns, one may clear that before another has seen it.
 */
static bool
may_keep_stale_hash(PlannerInfo *root)
{
	return may_be_correlated(root) &&
		   (query_tree_walker(root->parse, find_hashed_sub_select, NULL, 0) ||
			stride_has_hashed_sub_select(root->append_rel_list));
}

static bool
rels_can_be_read_twice(PlannerInfo *root)
{
	check_stack_depth();
	if (may_keep_stale_hash(root))
		return false;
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
stride_can_guard(PlannerInfo *root, PathTarget *outputs)
{
	Query query = *root->parse;
	ListCell *cell;

	/* A SubPlan in the query does not lead to its text, so look at all of this level's. */
	foreach(cell, root->glob->subroots)
	{
		PlannerInfo *sub_select = lfirst(cell);

		if (is_within(sub_select, root) &&
			(sub_select->rowMarks != NIL || contain_volatile_functions((Node *) sub_select->parse)))
			return false;
	}
	if (outputs != NULL)
		query.targetList = make_tlist_from_pathtarget(outputs);
	return rels_can_be_read_twice(root) && !contain_volatile_functions((Node *) &query);
}

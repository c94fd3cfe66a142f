/*
 * guard_path.c
 *		Puts a plan of ours, which rests on estimates, under a guard.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "utils/lsyscache.h"
#include "utils/spccache.h"

#include "compat/planner.h"
#include "nodes/common/guard.h"
#include "nodes/common/guard_path.h"
#include "nodes/common/index_parent.h"
#include "planner/comparison.h"
#include "planner/search_cost.h"

static bool
is_range_by_parameter(const OpExpr *test, IndexOptInfo *index, int column)
{
	int own = match_index_to_operand(linitial(test->args), column, index) ? 0 : 1;

	return match_index_to_operand(list_nth(test->args, own), column, index) &&
		   op_in_opfamily(test->opno, index->opfamily[column]) &&
		   !stride_is_equality(index, column, (Expr *) test) &&
		   stride_has_param(list_nth(test->args, 1 - own));
}

bool
stride_stock_may_be_lucky(const IndexPath *scan)
{
	ListCell *filter_cell;
	ListCell *index_cell;

	foreach(filter_cell, scan->indexinfo->indrestrictinfo)
	{
		RestrictInfo *filter = lfirst_node(RestrictInfo, filter_cell);
		OpExpr *test = (OpExpr *) filter->clause;

		if (!is_opclause(test) || list_length(test->args) != 2 ||
			is_redundant_with_indexclauses(filter, scan->indexclauses))
			continue;
		foreach(index_cell, scan->indexinfo->rel->indexlist)
		{
			IndexOptInfo *index = lfirst_node(IndexOptInfo, index_cell);

			for (int column = 0; column < index->nkeycolumns; column++)
			{
				if (is_range_by_parameter(test, index, column))
					return true;
			}
		}
	}
	return false;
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

typedef enum Likeness
{
	ALIKE,	   /* in both plans, so it can tell ties apart */
	UNTELLING, /* but other columns identify the row */
	UNLIKE
} Likeness;

/* A composite keeps a field compressed if that came so from an index, and not if from the table. */
static bool
is_computed_composite(PlannerInfo *root, Node *expr)
{
	Oid type = exprType(expr);
	Oid element = get_base_element_type(type);

	return type_is_rowtype(OidIsValid(element) ? element : type) &&
		   (!IsA(expr, Var) ||
			root->simple_rte_array[((Var *) expr)->varno]->rtekind == RTE_SUBQUERY);
}

/*
 * A semi-join may find either of two partners, whose address a row lock then wants. To lock a row
 * changes its header, and only a query with row locks of its own has the addresses among its
 * output.
 */
static Likeness
likeness_between_plans(PlannerInfo *root, Node *expr)
{
	ListCell *column_cell;
	ListCell *join_cell;

	foreach(column_cell, pull_var_clause(expr, PVC_RECURSE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS |
												   PVC_RECURSE_PLACEHOLDERS))
	{
		Var *column = lfirst_node(Var, column_cell);

		if (column->varattno == MaxTransactionIdAttributeNumber ||
			column->varattno == MinCommandIdAttributeNumber ||
			column->varattno == MaxCommandIdAttributeNumber)
			return root->rowMarks != NIL ? UNTELLING : UNLIKE;
		foreach(join_cell, root->join_info_list)
		{
			SpecialJoinInfo *join = lfirst_node(SpecialJoinInfo, join_cell);

			if (join->jointype == JOIN_SEMI && bms_is_member(column->varno, join->syn_righthand))
				return UNTELLING;
		}
	}
	return is_computed_composite(root, expr) ? UNLIKE : ALIKE;
}

/* Returns false if stock's plan could not tell which ties ours has returned. */
static bool
find_telling_columns(PlannerInfo *root, PathTarget *target, List **columns)
{
	ListCell *cell;

	foreach(cell, target->exprs)
	{
		Likeness likeness = likeness_between_plans(root, lfirst(cell));

		if (likeness == UNLIKE)
			return false;
		if (likeness == ALIKE)
			*columns = lappend_int(*columns, foreach_current_index(cell));
	}
	return true;
}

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
	List *telling = NIL;

	if (order == NIL || (!request.is_unique && request.allowance != UNMETERED &&
						 !find_telling_columns(root, request.target, &telling)))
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
	guard->custom_private = lappend(guard->custom_private, telling);
	guard->methods = &path_methods;
	return &guard->path;
}

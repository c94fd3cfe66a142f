/*
 * comparison.c
 *		Reads comparisons within an OR, from which an index condition is to be derived.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "utils/lsyscache.h"

#include "compat/planner.h"
#include "planner/comparison.h"

/* A sub-select of plain columns, from at most one row. */
static bool
cannot_fail(PlannerInfo *root, int param_id)
{
	ListCell *cell;

	for (; root != NULL; root = root->parent_root)
	{
		foreach(cell, root->init_plans)
		{
			SubPlan *plan = lfirst_node(SubPlan, cell);
			PlannerInfo *inner = list_nth(root->glob->subroots, plan->plan_id - 1);
			int relid;

			if (list_member_int(plan->setParam, param_id))
				return plan->subLinkType == EXPR_SUBLINK &&
					   bms_get_singleton_member(inner->all_baserels, &relid) &&
					   IsA(linitial_node(TargetEntry, inner->parse->targetList)->expr, Var) &&
					   relation_has_unique_index_for(inner, find_base_rel(inner, relid), NIL, NIL,
													 NIL);
		}
	}
	return true;
}

static bool
has_param(Node *node, void *unused)
{
	return node != NULL && (IsA(node, Param) || expression_tree_walker(node, has_param, NULL));
}

bool
stride_has_param(Node *expr)
{
	return has_param(expr, NULL);
}

/*
 * An index scan evaluates its values at once, where a filter may never come to one. The planner has
 * evaluated any that has no parameter, and a custom plan would a parameter's cast.
 */
static bool
is_safe_value(PlannerInfo *root, Node *value)
{
	if (IsA(value, Const))
		return true;
	if (IsA(value, Param))
		return ((Param *) value)->paramkind == PARAM_EXTERN ||
			   cannot_fail(root, ((Param *) value)->paramid);
	if (IsA(value, RelabelType))
		return is_safe_value(root, (Node *) ((RelabelType *) value)->arg);
	if (IsA(value, CoerceViaIO) && IsA(((CoerceViaIO *) value)->arg, Param))
		return ((Param *) ((CoerceViaIO *) value)->arg)->paramkind == PARAM_EXTERN;
	if (IsA(value, FuncExpr) && ((FuncExpr *) value)->funcformat != COERCE_EXPLICIT_CALL &&
		list_length(((FuncExpr *) value)->args) == 1 &&
		IsA(linitial(((FuncExpr *) value)->args), Param))
		return ((Param *) linitial(((FuncExpr *) value)->args))->paramkind == PARAM_EXTERN &&
			   !contain_volatile_functions(value);
	return !has_param(value, NULL) && !contain_subplans(value) && is_pseudo_constant_clause(value);
}

bool
stride_read_comparison(PlannerInfo *root, IndexOptInfo *index, int column, Node *condition,
					   Comparison *comparison)
{
	OpExpr *test = (OpExpr *) condition;
	Oid types[2];
	int own;

	if (!is_opclause(condition) || list_length(test->args) != 2)
		return false;
	own = match_index_to_operand(linitial(test->args), column, index) ? 0 : 1;
	if ((own == 1 && !match_index_to_operand(lsecond(test->args), column, index)) ||
		test->inputcollid != index->indexcollations[column] ||
		!op_in_opfamily(test->opno, index->opfamily[column]) || !operator_follows_index(test->opno))
		return false;

	get_op_opfamily_properties(test->opno, index->opfamily[column], false, &comparison->strategy,
							   &types[0], &types[1]);
	if (own == 1)
		comparison->strategy = BTMaxStrategyNumber + 1 - comparison->strategy;
	comparison->value = list_nth(test->args, 1 - own);
	comparison->type = types[1 - own];
	return is_safe_value(root, (Node *) comparison->value);
}

List *
stride_disjunctions_of(const RelOptInfo *table)
{
	List *disjunctions = NIL;
	ListCell *cell;

	foreach(cell, table->baserestrictinfo)
	{
		RestrictInfo *condition = lfirst_node(RestrictInfo, cell);

		if (condition->orclause != NULL && !condition->pseudoconstant)
			disjunctions = lappend(disjunctions, condition->clause);
	}
	return disjunctions;
}

RestrictInfo *
stride_derived_condition(PlannerInfo *root, const RelOptInfo *table, Expr *condition)
{
	Index security_level = 0;
	ListCell *cell;

	foreach(cell, table->baserestrictinfo)
		security_level = Max(security_level, lfirst_node(RestrictInfo, cell)->security_level);
	return make_restriction(root, condition, security_level);
}

List *
stride_with_index_clause(List *clauses, IndexClause *clause)
{
	int place = 0;

	while (place < list_length(clauses) &&
		   list_nth_node(IndexClause, clauses, place)->indexcol <= clause->indexcol)
		place++;
	return list_insert_nth(list_copy(clauses), place, clause);
}

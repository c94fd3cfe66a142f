/*
 * harmless.c
 *		Whether work can be done sooner than stock does it, without anyone being able to tell.
 *
 * A join reads ahead only rows that stock would come to. But it does so before the rows in between
 * have gone up the plan, where they might have raised another error, or had an effect. So nothing
 * that runs early may do either. Whatever is not listed here is taken to be able to.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "executor/fold.h"
#include "executor/harmless.h"

#define COMPARISONS(type, other)                                                                   \
	F_##type##_EQ##other, F_##type##_NE##other, F_##type##_LT##other, F_##type##_LE##other,        \
		F_##type##_GT##other, F_##type##_GE##other

/* Common in conditions, and though not marked leakproof, they take any value. */
static const Oid total_functions[] = {COMPARISONS(NUMERIC, ),
									  COMPARISONS(ENUM, ),
									  COMPARISONS(DATE, _TIMESTAMP),
									  COMPARISONS(DATE, _TIMESTAMPTZ),
									  COMPARISONS(TIMESTAMP, _DATE),
									  COMPARISONS(TIMESTAMP, _TIMESTAMPTZ),
									  COMPARISONS(TIMESTAMPTZ, _DATE),
									  COMPARISONS(TIMESTAMPTZ, _TIMESTAMP),
									  F_GENERATE_SERIES_INT4_INT4,
									  F_GENERATE_SERIES_INT8_INT8,
									  F_JSONB_EXISTS,
									  F_JSONB_OBJECT_FIELD,
									  F_JSONB_OBJECT_FIELD_TEXT,
									  F_NOW,
									  F_UNNEST_ANYARRAY};

static bool
is_built_in_and_not_volatile(Oid function)
{
	return function < FirstGenbkiObjectId && func_volatile(function) != PROVOLATILE_VOLATILE;
}

static bool
function_may_harm(Oid function, void *unused)
{
	for (int i = 0; i < lengthof(total_functions); i++)
	{
		if (function == total_functions[i])
			return false;
	}
	return !is_built_in_and_not_volatile(function) || !get_func_leakproof(function);
}

/* Some operators fail only for certain right operands, which a constant can rule out. */
static bool
has_safe_operand(const OpExpr *call)
{
	const Const *operand = llast(call->args);

	if (!IsA(operand, Const) || operand->constisnull)
		return false;
	switch (call->opfuncid)
	{
		case F_INT4DIV:
		case F_INT4MOD:
		case F_INT84DIV:
			return DatumGetInt32(operand->constvalue) > 0;
		case F_INT8DIV:
		case F_INT8MOD:
			return DatumGetInt64(operand->constvalue) > 0;
		case F_TEXTLIKE:
		case F_TEXTNLIKE:
			return OidIsValid(call->inputcollid) &&
				   get_collation_isdeterministic(call->inputcollid) &&
				   strchr(TextDatumGetCString(operand->constvalue), '\\') == NULL;
		default:
			return false;
	}
}

/* Strings whose collations conflict are an error only once they are compared. */
static bool
call_may_harm(Node *call, List *arguments)
{
	if (IsA(call, OpExpr) && has_safe_operand((OpExpr *) call))
		return false;
	if (arguments != NIL && !OidIsValid(exprInputCollation(call)) &&
		type_is_collatable(exprType(linitial(arguments))))
		return true;
	return check_functions_in_node(call, function_may_harm, NULL);
}

/* The node itself, whatever its arguments. */
static bool
step_may_harm(Node *node)
{
	switch (nodeTag(node))
	{
		case T_Var:
			/* The other system columns change as the statement locks and updates rows. */
			return ((Var *) node)->varattno < 0 &&
				   ((Var *) node)->varattno != SelfItemPointerAttributeNumber &&
				   ((Var *) node)->varattno != TableOidAttributeNumber;
		case T_DistinctExpr:
		case T_NullIfExpr:
		case T_OpExpr:
			return call_may_harm(node, ((OpExpr *) node)->args);
		case T_FuncExpr:
			return call_may_harm(node, ((FuncExpr *) node)->args);
		case T_ScalarArrayOpExpr:
			return call_may_harm(node, ((ScalarArrayOpExpr *) node)->args);
		case T_Aggref:
			return stride_fold_kind((Aggref *) node) == FOLD_NONE;
		case T_ArrayExpr:
			return ((ArrayExpr *) node)->multidims;
		case T_BooleanTest:
		case T_BoolExpr:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_Const:
		case T_List:
		case T_NullTest:
		case T_Param:
		case T_RelabelType:
		case T_RowExpr:
		case T_TargetEntry:
			return false;
		default:
			return true;
	}
}

static bool
may_harm(Node *node, Bitmapset **params)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC)
		*params = bms_add_member(*params, ((Param *) node)->paramid);
	return step_may_harm(node) || expression_tree_walker(node, may_harm, params);
}

bool
stride_expression_is_harmless(Node *expression, Bitmapset **params)
{
	return !may_harm(expression, params);
}

/* set_config() can change a setting between two rows. */
static bool
function_may_vary(Oid function, void *unused)
{
	return !is_built_in_and_not_volatile(function) || function == F_CURRENT_SETTING_TEXT ||
		   function == F_CURRENT_SETTING_TEXT_BOOL;
}

static bool
may_vary(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var) || IsA(node, SubPlan) || IsA(node, CoerceToDomain) ||
		IsA(node, NextValueExpr) || check_functions_in_node(node, function_may_vary, NULL))
		return true;
	return expression_tree_walker(node, may_vary, NULL);
}

/*
 * For the conditions of a scan that has returned a row. Each one's operands have then been computed
 * without an error, so those that are the same for every row, as now() - '1 day' is, are harmless.
 */
static bool
passed_conditions_may_harm(List *conditions, Bitmapset **params)
{
	ListCell *cell;

	foreach(cell, conditions)
	{
		Node *condition = lfirst(cell);
		ListCell *operand;
		List *operands;

		if (IsA(condition, OpExpr))
			operands = ((OpExpr *) condition)->args;
		else if (IsA(condition, ScalarArrayOpExpr))
			operands = ((ScalarArrayOpExpr *) condition)->args;
		else
			operands = list_make1(condition);

		if (linitial(operands) != condition && step_may_harm(condition))
			return true;
		foreach(operand, operands)
		{
			if (may_vary(lfirst(operand), NULL) && may_harm(lfirst(operand), params))
				return true;
		}
	}
	return false;
}

static bool
conditions_may_harm(List *conditions, bool has_passed, Bitmapset **params)
{
	return has_passed ? passed_conditions_may_harm(conditions, params)
					  : may_harm((Node *) conditions, params);
}

static bool
operators_may_harm(const Oid *operators, int count)
{
	for (int i = 0; i < count; i++)
	{
		if (function_may_harm(get_opcode(operators[i]), NULL))
			return true;
	}
	return false;
}

static bool node_may_harm(PlanState *node, bool has_run, Bitmapset **params);

static bool
join_may_harm(PlanState *node, List *keys, bool has_run, bool inner_has_run, Bitmapset **params)
{
	return may_harm((Node *) ((Join *) node->plan)->joinqual, params) ||
		   may_harm((Node *) keys, params) ||
		   node_may_harm(outerPlanState(node), has_run, params) ||
		   node_may_harm(innerPlanState(node), inner_has_run, params);
}

static bool
append_may_harm(const AppendState *node, bool has_run, Bitmapset **params)
{
	/* Pruning happens before the first row. */
	if (!has_run && node->as_prune_state != NULL)
		return true;
	for (int i = 0; i < node->as_nplans; i++)
	{
		if (node_may_harm(node->appendplans[i], false, params))
			return true;
	}
	return false;
}

/* What is particular to each kind of node. Some do all their work before their first row. */
static bool
work_may_harm(PlanState *node, bool has_run, Bitmapset **params)
{
	Plan *plan = node->plan;
	PlanState *input = outerPlanState(node);

	switch (nodeTag(plan))
	{
		case T_NamedTuplestoreScan:
		case T_SeqScan:
		case T_WorkTableScan:
			return false;
		case T_IndexScan:
			return ((IndexScan *) plan)->indexorderby != NIL ||
				   conditions_may_harm(((IndexScan *) plan)->indexqual, has_run, params);
		case T_IndexOnlyScan:
			return ((IndexOnlyScan *) plan)->indexorderby != NIL ||
				   conditions_may_harm(((IndexOnlyScan *) plan)->indexqual, has_run, params);
		case T_BitmapHeapScan:
			return !has_run ||
				   conditions_may_harm(((BitmapHeapScan *) plan)->bitmapqualorig, true, params);
		case T_ValuesScan:
			return may_harm((Node *) ((ValuesScan *) plan)->values_lists, params);
		case T_FunctionScan:
		case T_Hash:
		case T_Sort:
			return !has_run;
		case T_CteScan:
			return node_may_harm(((CteScanState *) node)->cteplanstate, has_run, params);
		case T_SubqueryScan:
			return node_may_harm(((SubqueryScanState *) node)->subplan, has_run, params);
		case T_Append:
			return append_may_harm((AppendState *) node, has_run, params);
		case T_NestLoop:
			return join_may_harm(node, NIL, has_run, false, params);
		case T_HashJoin:
			return join_may_harm(node, ((HashJoin *) plan)->hashclauses, has_run, has_run, params);
		case T_MergeJoin:
			return join_may_harm(node, ((MergeJoin *) plan)->mergeclauses, has_run, false, params);
		case T_Agg:
			return ((Agg *) plan)->groupingSets != NIL ||
				   operators_may_harm(((Agg *) plan)->grpOperators, ((Agg *) plan)->numCols) ||
				   (!(has_run && ((Agg *) plan)->aggstrategy == AGG_HASHED) &&
					node_may_harm(input, has_run, params));
		case T_Unique:
			return operators_may_harm(((Unique *) plan)->uniqOperators,
									  ((Unique *) plan)->numCols) ||
				   node_may_harm(input, has_run, params);
		case T_Memoize:
			return operators_may_harm(((Memoize *) plan)->hashOperators,
									  ((Memoize *) plan)->numKeys) ||
				   may_harm((Node *) ((Memoize *) plan)->param_exprs, params) ||
				   node_may_harm(input, false, params);
		case T_Limit:
			return !has_run || ((Limit *) plan)->limitOption == LIMIT_OPTION_WITH_TIES ||
				   node_may_harm(input, true, params);
		case T_Result:
			return (!has_run && may_harm(((Result *) plan)->resconstantqual, params)) ||
				   (input != NULL && node_may_harm(input, has_run, params));
		case T_Material:
		case T_ProjectSet:
			return node_may_harm(input, has_run, params);
		case T_Gather:
			return node_may_harm(input, false, params);
		default:
			return true;
	}
}

/* A node that "has run" has returned a row, and will not be rescanned while we read ahead. */
static bool
node_may_harm(PlanState *node, bool has_run, Bitmapset **params)
{
	bool is_scan = IsA(node, SeqScanState) || IsA(node, IndexScanState) ||
				   IsA(node, IndexOnlyScanState) || IsA(node, BitmapHeapScanState);

	check_stack_depth();
	return (node->initPlan != NIL && !has_run) ||
		   may_harm((Node *) node->plan->targetlist, params) ||
		   conditions_may_harm(node->plan->qual, has_run && is_scan, params) ||
		   work_may_harm(node, has_run, params);
}

bool
stride_more_rows_are_harmless(PlanState *node, Bitmapset **params)
{
	return !node_may_harm(node, true, params);
}

bool
stride_params_are_computed(const EState *estate, const Bitmapset *params)
{
	for (int id = -1; (id = bms_next_member(params, id)) >= 0;)
	{
		if (estate->es_param_exec_vals[id].execPlan != NULL)
			return false;
	}
	return true;
}

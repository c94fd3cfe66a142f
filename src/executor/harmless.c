/*
 * harmless.c
 *		Whether an expression can be computed sooner than stock does, unobserved.
 *
 * A join reads ahead only rows that stock would come to. But it does so before the rows in between
 * have gone up the plan, where they might have raised another error, or had an effect. So nothing
 * that runs early may do either. Whatever is not listed here is taken to be able to.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "executor/call.h"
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
									  F_LOWER_TEXT,
									  F_NOW,
									  F_UNNEST_ANYARRAY,
									  F_UPPER_TEXT};

/* A stable function may read a setting, which a volatile one can change between two rows. */
static bool
function_may_vary(Oid function, void *review)
{
	char volatility = func_volatile(function);

	if (function >= FirstGenbkiObjectId || volatility == PROVOLATILE_VOLATILE)
		return true;
	return volatility == PROVOLATILE_STABLE && function != F_NOW &&
		   !stride_statement_only_reads(((Review *) review)->estate);
}

static bool
function_may_harm(Oid function, void *review)
{
	if (function_may_vary(function, review))
		return true;
	for (int i = 0; i < lengthof(total_functions); i++)
	{
		if (function == total_functions[i])
			return false;
	}
	return !get_func_leakproof(function);
}

bool
stride_operators_may_harm(const Oid *operators, int count, Review *review)
{
	for (int i = 0; i < count; i++)
	{
		if (function_may_harm(get_opcode(operators[i]), review))
			return true;
	}
	return false;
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
		case F_TEXTICLIKE:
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
lacks_collation(const Node *argument, Oid collation)
{
	return !OidIsValid(collation) && type_is_collatable(exprType(argument));
}

static bool
call_may_harm(Node *call, List *arguments, Review *review)
{
	if (IsA(call, OpExpr) && has_safe_operand((OpExpr *) call))
		return false;
	if (arguments != NIL && lacks_collation(linitial(arguments), exprInputCollation(call)))
		return true;
	return check_functions_in_node(call, function_may_harm, review);
}

static bool
row_comparison_may_harm(RowCompareExpr *row, Review *review)
{
	ListCell *member, *collation;

	forboth(member, row->largs, collation, row->inputcollids)
	{
		if (lacks_collation(lfirst(member), lfirst_oid(collation)))
			return true;
	}
	return check_functions_in_node((Node *) row, function_may_harm, review);
}

/* The node itself, whatever its arguments. */
static bool
step_may_harm(Node *node, Review *review)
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
			return call_may_harm(node, ((OpExpr *) node)->args, review);
		case T_FuncExpr:
			return call_may_harm(node, ((FuncExpr *) node)->args, review);
		case T_ScalarArrayOpExpr:
			return call_may_harm(node, ((ScalarArrayOpExpr *) node)->args, review);
		case T_RowCompareExpr:
			return row_comparison_may_harm((RowCompareExpr *) node, review);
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

bool
stride_may_harm(Node *node, Review *review)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC)
		review->params = bms_add_member(review->params, ((Param *) node)->paramid);
	return step_may_harm(node, review) || expression_tree_walker(node, stride_may_harm, review);
}

static bool
may_vary(Node *node, Review *review)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var) || IsA(node, SubPlan) || stride_step_may_do_anything(node) ||
		check_functions_in_node(node, function_may_vary, review) ||
		((IsA(node, Const) || IsA(node, Param)) && exprType(node) >= FirstGenbkiObjectId))
		return true;
	if (IsA(node, SQLValueFunction) && ((SQLValueFunction *) node)->op != SVFOP_CURRENT_TIMESTAMP)
		return !stride_statement_only_reads(review->estate);
	return expression_tree_walker(node, may_vary, review);
}

bool
stride_may_harm_again(Node *expression, Review *review)
{
	return may_vary(expression, review) && stride_may_harm(expression, review);
}

/* Each condition's operands have been computed, such as now() - '1 day'. */
bool
stride_passed_conditions_may_harm(List *conditions, Review *review)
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

		if (linitial(operands) != condition && step_may_harm(condition, review))
			return true;
		foreach(operand, operands)
		{
			if (stride_may_harm_again(lfirst(operand), review))
				return true;
		}
	}
	return false;
}

bool
stride_params_are_computed(const Review *review)
{
	for (int id = -1; (id = bms_next_member(review->params, id)) >= 0;)
	{
		if (review->estate->es_param_exec_vals[id].execPlan != NULL)
			return false;
	}
	return true;
}

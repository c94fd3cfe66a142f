/*
 * joined_constants.c
 *		Restates a join with a list of constants as a condition that partitions can be pruned by.
 *
 * The lists are columns of VALUES and of unnest(). The conditions never reach the plan.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "planner/partitioned/joined_constants.h"

static Const *
unnested_array(const RangeTblEntry *rte, const Var *column)
{
	int first = 1;
	ListCell *cell;

	foreach(cell, rte->functions)
	{
		RangeTblFunction *function = lfirst(cell);
		FuncExpr *call = (FuncExpr *) function->funcexpr;

		/* The types differ for the first field of a composite element. */
		if (first == column->varattno && IsA(call, FuncExpr) && call->funcid == F_UNNEST_ANYARRAY &&
			IsA(linitial(call->args), Const) &&
			get_element_type(exprType(linitial(call->args))) == column->vartype)
			return linitial(call->args);
		first += function->funccolcount;
	}
	return NULL;
}

static Const *
array_of_values(const RangeTblEntry *rte, const Var *column)
{
	Oid array_type = get_array_type(column->vartype);
	ArrayBuildState *array;
	ListCell *cell;

	if (!OidIsValid(array_type))
		return NULL;
	array = initArrayResult(column->vartype, CurrentMemoryContext, false);
	foreach(cell, rte->values_lists)
	{
		Const *value = list_nth(lfirst(cell), column->varattno - 1);

		if (!IsA(value, Const))
			return NULL;
		accumArrayResult(array, value->constvalue, value->constisnull, column->vartype,
						 CurrentMemoryContext);
	}
	return makeConst(array_type, -1, column->varcollid, -1,
					 makeArrayResult(array, CurrentMemoryContext), false, false);
}

/* An array with every value but NULL that the expression can have, if they are listed. */
static Const *
listed_values(PlannerInfo *root, Node *expression)
{
	RangeTblEntry *rte;
	Var *column;

	while (IsA(expression, RelabelType))
		expression = (Node *) ((RelabelType *) expression)->arg;
	column = (Var *) expression;
	if (!IsA(column, Var) || column->varattno <= 0)
		return NULL;
	rte = planner_rt_fetch(column->varno, root);
	if (rte->rtekind == RTE_FUNCTION)
		return unnested_array(rte, column);
	return rte->rtekind == RTE_VALUES ? array_of_values(rte, column) : NULL;
}

static ScalarArrayOpExpr *
restate_join(PlannerInfo *root, OpExpr *clause)
{
	for (int side = 0; side < 2; side++)
	{
		Const *array = listed_values(root, list_nth(clause->args, 1 - side));
		Oid comparison = side == 0 ? clause->opno : get_commutator(clause->opno);
		ScalarArrayOpExpr *qual;

		if (array == NULL || !OidIsValid(comparison))
			continue;
		qual = makeNode(ScalarArrayOpExpr);
		qual->opno = comparison;
		qual->useOr = true;
		qual->inputcollid = clause->inputcollid;
		qual->args = list_make2(list_nth(clause->args, side), array);
		return qual;
	}
	return NULL;
}

List *
stride_joined_constant_quals(const LargeTable *table)
{
	List *quals = NIL;
	ListCell *cell;

	foreach(cell, table->join_clauses)
	{
		OpExpr *clause = (OpExpr *) lfirst_node(RestrictInfo, cell)->clause;
		ScalarArrayOpExpr *qual = is_opclause(clause) && list_length(clause->args) == 2
									  ? restate_join(table->root, clause)
									  : NULL;

		if (qual != NULL)
			quals = lappend(quals, qual);
	}
	return quals;
}

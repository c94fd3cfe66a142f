/*
 * or_lists.c
 *		Derives the list of an index column's values from an OR of equalities.
 *
 * "(a = 1 AND b = 2) OR (a = 3 AND b = 4)" implies "a IN (1, 3)" and "b IN (2, 4)". The original
 * stays as a filter.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "compat/planner.h"
#include "planner/comparison.h"
#include "planner/or_lists.h"

static bool
find_equality(PlannerInfo *root, IndexOptInfo *index, int column, Node *arm, Comparison *equality)
{
	ListCell *cell;

	foreach(cell, make_ands_implicit((Expr *) arm))
	{
		if (stride_read_comparison(root, index, column, lfirst(cell), equality) &&
			equality->strategy == BTEqualStrategyNumber)
			return true;
	}
	return false;
}

/*
 * NULL unless every arm holds the column to a value, and all are of one type; or if stock has it.
 */
static Expr *
list_in_or(PlannerInfo *root, IndexOptInfo *index, int column, const BoolExpr *disjunction)
{
	ArrayExpr *values = makeNode(ArrayExpr);
	ScalarArrayOpExpr *test = makeNode(ScalarArrayOpExpr);
	Comparison equality = {NULL};
	bool is_plain = true;
	ListCell *cell;

	foreach(cell, disjunction->args)
	{
		if (!find_equality(root, index, column, lfirst(cell), &equality) ||
			(values->elements != NIL &&
			 exprType((Node *) equality.value) != values->element_typeid))
			return NULL;
		values->element_typeid = exprType((Node *) equality.value);
		is_plain &= is_opclause(lfirst(cell));
		values->elements = lappend(values->elements, equality.value);
	}
	values->array_typeid = get_array_type(values->element_typeid);
	values->array_collid = index->indexcollations[column];
	values->location = test->location = -1;
	if (!OidIsValid(values->array_typeid) || (is_plain && STOCK_TURNS_ORS_INTO_LISTS))
		return NULL;

	test->opno = get_opfamily_member(index->opfamily[column], index->opcintype[column],
									 equality.type, BTEqualStrategyNumber);
	test->useOr = true;
	test->inputcollid = index->indexcollations[column];
	test->args = list_make2(list_nth_node(TargetEntry, index->indextlist, column)->expr,
							eval_const_expressions(root, (Node *) values));
	return OidIsValid(test->opno) ? (Expr *) test : NULL;
}

List *
stride_lists_in_ors(PlannerInfo *root, IndexOptInfo *index)
{
	List *lists = NIL;
	ListCell *cell;

	foreach(cell, stride_disjunctions_of(index->rel))
	{
		for (int column = 0; column < index->nkeycolumns; column++)
		{
			Expr *list = list_in_or(root, index, column, lfirst_node(BoolExpr, cell));

			if (list != NULL)
				lists = lappend(lists, stride_derived_condition(root, index->rel, list));
		}
	}
	return lists;
}

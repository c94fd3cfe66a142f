/*
 * or_lists.c
 *		Derives the list of an index column's values from an OR of equalities and lists.
 *
 * "(a = 1 AND b = 2) OR (a = 3 AND b = 4)" implies "a IN (1, 3)" and "b IN (2, 4)". The original
 * stays as a filter.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_opfamily_d.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "parser/parse_coerce.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "compat/planner.h"
#include "planner/comparison.h"
#include "planner/or_lists.h"

/* NIL if they are not known before the plan runs. */
static List *
elements_of(Node *array)
{
	const Const *constant = (Const *) array;
	List *elements = NIL;
	ArrayType *value;
	ArrayIterator iterator;
	Datum element;
	bool is_null;
	int16 length;
	bool by_value;

	if (IsA(array, ArrayExpr) && !((ArrayExpr *) array)->multidims)
		return ((ArrayExpr *) array)->elements;
	if (!IsA(array, Const) || constant->constisnull)
		return NIL;

	value = DatumGetArrayTypeP(constant->constvalue);
	get_typlenbyval(ARR_ELEMTYPE(value), &length, &by_value);
	iterator = array_create_iterator(value, 0, NULL);
	while (array_iterate(iterator, &element, &is_null))
		elements = lappend(elements, makeConst(ARR_ELEMTYPE(value), -1, constant->constcollid,
											   length, element, is_null, by_value));
	return elements;
}

static bool
read_equality(PlannerInfo *root, IndexOptInfo *index, int column, Node *test, Comparison *equality)
{
	return stride_read_comparison(root, index, column, test, equality) &&
		   equality->strategy == BTEqualStrategyNumber;
}

/* The values to which a condition holds the column, or NIL. Leaves one of them in "equality". */
static List *
values_allowed(PlannerInfo *root, IndexOptInfo *index, int column, Node *test, Comparison *equality)
{
	const ScalarArrayOpExpr *list = (ScalarArrayOpExpr *) test;
	List *elements;
	ListCell *cell;

	if (!IsA(test, ScalarArrayOpExpr))
		return read_equality(root, index, column, test, equality) ? list_make1(equality->value)
																  : NIL;
	if (!list->useOr || !match_index_to_operand(linitial(list->args), column, index))
		return NIL;

	elements = elements_of(lsecond(list->args));

	/* A constant array may be very long, and what holds of one element holds of all. */
	foreach(cell, IsA(lsecond(list->args), Const) && elements != NIL
					  ? list_make1(linitial(elements))
					  : elements)
	{
		Expr *one = make_opclause(list->opno, BOOLOID, false, linitial(list->args), lfirst(cell),
								  InvalidOid, list->inputcollid);

		if (!read_equality(root, index, column, (Node *) one, equality))
			return NIL;
	}
	return elements;
}

static List *
values_in_arm(PlannerInfo *root, IndexOptInfo *index, int column, Node *arm, Comparison *equality)
{
	ListCell *cell;

	foreach(cell, make_ands_implicit((Expr *) arm))
	{
		List *values = values_allowed(root, index, column, lfirst(cell), equality);

		if (values != NIL)
			return values;
	}
	return NIL;
}

/* The parser gives a list the column's type and a lone integer its own, so those are widened. */
static bool
give_one_type(List *values, Oid opfamily, Comparison *equality)
{
	bool is_mixed = false;
	ListCell *cell;

	foreach(cell, values)
		is_mixed |= exprType(lfirst(cell)) != exprType(linitial(values));
	if (!is_mixed || opfamily != INTEGER_BTREE_FAM_OID)
		return !is_mixed;

	foreach(cell, values)
		lfirst(cell) = coerce_to_target_type(NULL, lfirst(cell), exprType(lfirst(cell)), INT8OID,
											 -1, COERCION_IMPLICIT, COERCE_IMPLICIT_CAST, -1);
	equality->type = INT8OID;
	return !list_member_ptr(values, NULL);
}

/* NULL unless every arm holds the column to some values, of one type; or if stock has it. */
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
		List *allowed = values_in_arm(root, index, column, lfirst(cell), &equality);

		if (allowed == NIL)
			return NULL;
		is_plain &= is_opclause(lfirst(cell)) &&
					(values->elements == NIL ||
					 exprType(linitial(allowed)) == exprType(linitial(values->elements)));
		values->elements = list_concat(values->elements, allowed);
	}
	if ((is_plain && STOCK_TURNS_ORS_INTO_LISTS) ||
		!give_one_type(values->elements, index->opfamily[column], &equality))
		return NULL;

	values->element_typeid = exprType(linitial(values->elements));
	values->array_typeid = get_array_type(values->element_typeid);
	values->array_collid = index->indexcollations[column];
	values->location = test->location = -1;
	if (!OidIsValid(values->array_typeid))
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

/*
 * keyset.c
 *		Derives index conditions from a keyset condition that is written with OR.
 *
 * "b < x OR (b = x AND c < y)" implies "(b, c) <= (x, y)". The bound is found a column at a time:
 *the loosest limit that every arm puts on b, then that which the arms that allow "b = x" put on c,
 *and so on. The original stays as a filter, and the table's row estimate has been made already.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat/planner.h"
#include "planner/keyset.h"
#include "planner/search_cost.h"
#include "planner/switches.h"

/* A comparison of an index column with a value, as if the column stood on the left. */
typedef struct ColumnLimit
{
	Expr *value;
	Oid type; /* that the operator takes the value as */
	int strategy;
} ColumnLimit;

typedef struct Derivation
{
	PlannerInfo *root;
	IndexOptInfo *index;
	int not_null_column;
	int strategy; /* of the bound: "<=" or ">=" */
	int first;	  /* its first column */
	List *found;  /* a ColumnLimit for each column so far, which the row is now taken to equal */
} Derivation;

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

static bool
read_comparison(const Derivation *derivation, Node *condition, int column, ColumnLimit *limit)
{
	IndexOptInfo *index = derivation->index;
	OpExpr *test = (OpExpr *) condition;
	Oid types[2];
	int own;

	if (!is_opclause(condition) || list_length(test->args) != 2)
		return false;
	own = match_index_to_operand(linitial(test->args), column, index) ? 0 : 1;
	if ((own == 1 && !match_index_to_operand(lsecond(test->args), column, index)) ||
		test->inputcollid != index->indexcollations[column] ||
		!op_in_opfamily(test->opno, index->opfamily[column]))
		return false;

	get_op_opfamily_properties(test->opno, index->opfamily[column], false, &limit->strategy,
							   &types[0], &types[1]);
	if (own == 1)
		limit->strategy = BTMaxStrategyNumber + 1 - limit->strategy;
	limit->value = list_nth(test->args, 1 - own);
	limit->type = types[1 - own];
	return is_safe_value(derivation->root, (Node *) limit->value);
}

/* The arguments of an AND or an OR. A list of conditions counts as the former. */
static List *
arms_of(Node *condition)
{
	if (IsA(condition, List))
		return (List *) condition;
	return is_andclause(condition) || is_orclause(condition) ? ((BoolExpr *) condition)->args : NIL;
}

/* Whether the condition cannot hold of a row that equals the limits found so far. */
static bool
is_ruled_out(const Derivation *derivation, Node *condition)
{
	ListCell *cell;

	check_stack_depth();
	if (arms_of(condition) != NIL)
	{
		foreach(cell, arms_of(condition))
		{
			if (is_ruled_out(derivation, lfirst(cell)) != is_orclause(condition))
				return !is_orclause(condition);
		}
		return is_orclause(condition);
	}
	if (IsA(condition, NullTest))
		return derivation->not_null_column >= 0 && !((NullTest *) condition)->argisrow &&
			   ((NullTest *) condition)->nulltesttype == IS_NULL &&
			   match_index_to_operand((Node *) ((NullTest *) condition)->arg,
									  derivation->not_null_column, derivation->index);

	foreach(cell, derivation->found)
	{
		ColumnLimit limit;

		if (read_comparison(derivation, condition, derivation->first + foreach_current_index(cell),
							&limit) &&
			(limit.strategy == BTLessStrategyNumber || limit.strategy == BTGreaterStrategyNumber) &&
			equal(limit.value, ((ColumnLimit *) lfirst(cell))->value))
			return true;
	}
	return false;
}

/* Drivers send one value as several parameters, which a generic plan cannot know to be equal. */
static bool
loosen(const Derivation *derivation, int column, ColumnLimit *limit, const ColumnLimit *other)
{
	Oid type = exprType((Node *) limit->value);
	MinMaxExpr *loosest;

	if (other->strategy != BTEqualStrategyNumber)
		limit->strategy = other->strategy;
	if (equal(limit->value, other->value))
		return true;
	if (type != exprType((Node *) other->value) ||
		lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf !=
			derivation->index->opfamily[column])
		return false;

	loosest = makeNode(MinMaxExpr);
	loosest->minmaxtype = type;
	loosest->minmaxcollid = loosest->inputcollid = derivation->index->indexcollations[column];
	loosest->op = derivation->strategy < BTEqualStrategyNumber ? IS_GREATEST : IS_LEAST;
	loosest->args = list_make2(limit->value, other->value);
	loosest->location = -1;
	limit->value = (Expr *) loosest;
	return true;
}

/* Finds a value that the column cannot be beyond, if the condition holds. */
static bool
find_limit(const Derivation *derivation, Node *condition, int column, ColumnLimit *limit)
{
	bool found = false;
	ListCell *cell;

	check_stack_depth();
	if (arms_of(condition) == NIL)
		return read_comparison(derivation, condition, column, limit) &&
			   (limit->strategy == BTEqualStrategyNumber ||
				(limit->strategy < BTEqualStrategyNumber) ==
					(derivation->strategy < BTEqualStrategyNumber));

	foreach(cell, arms_of(condition))
	{
		ColumnLimit own;

		if (!is_orclause(condition))
		{
			if (find_limit(derivation, lfirst(cell), column, limit))
				return true;
		}
		else if (!is_ruled_out(derivation, lfirst(cell)))
		{
			if (!find_limit(derivation, lfirst(cell), column, &own) ||
				(found && !loosen(derivation, column, limit, &own)))
				return false;
			if (!found)
				*limit = own;
			found = true;
		}
	}
	return found;
}

static Expr *
make_bound(const Derivation *derivation)
{
	IndexOptInfo *index = derivation->index;
	RowCompareExpr *row = makeNode(RowCompareExpr);
	ListCell *cell;

	set_row_comparison(row, derivation->strategy);
	foreach(cell, derivation->found)
	{
		const ColumnLimit *limit = lfirst(cell);
		int column = derivation->first + foreach_current_index(cell);
		Oid opno = get_opfamily_member(index->opfamily[column], index->opcintype[column],
									   limit->type, (int16) derivation->strategy);

		if (!OidIsValid(opno) ||
			!OidIsValid(get_opfamily_proc(index->opfamily[column], index->opcintype[column],
										  limit->type, BTORDER_PROC)))
			return NULL;
		row->opnos = lappend_oid(row->opnos, opno);
		row->opfamilies = lappend_oid(row->opfamilies, index->opfamily[column]);
		row->inputcollids = lappend_oid(row->inputcollids, index->indexcollations[column]);
		row->largs =
			lappend(row->largs, list_nth_node(TargetEntry, index->indextlist, column)->expr);
		row->rargs = lappend(row->rargs, limit->value);
	}
	if (list_length(row->opnos) > 1)
		return (Expr *) row;
	return make_opclause(linitial_oid(row->opnos), BOOLOID, false, linitial(row->largs),
						 linitial(row->rargs), InvalidOid, linitial_oid(row->inputcollids));
}

/*
 * The first limit comes from one of the table's conditions, and later ones from its ORs. There is
 * no bound if the planner can use that first condition just as well.
 */
static Expr *
derive_bound(Derivation derivation, Node *leading, List *disjunctions)
{
	ColumnLimit limit;

	if (!find_limit(&derivation, leading, derivation.first, &limit) ||
		limit.strategy == BTEqualStrategyNumber)
		return NULL;
	do
		derivation.found =
			lappend(derivation.found, memcpy(palloc(sizeof(limit)), &limit, sizeof(limit)));
	while (derivation.first + list_length(derivation.found) < derivation.index->nkeycolumns &&
		   find_limit(&derivation, (Node *) disjunctions,
					  derivation.first + list_length(derivation.found), &limit));

	return is_orclause(leading) || list_length(derivation.found) > 1 ? make_bound(&derivation)
																	 : NULL;
}

/* The bound on the leftmost column that has one. Any other would only repeat part of it. */
static Expr *
leftmost_bound(Derivation derivation, List *disjunctions)
{
	ListCell *cell;

	for (; derivation.first < derivation.index->nkeycolumns; derivation.first++)
	{
		foreach(cell, derivation.index->rel->baserestrictinfo)
		{
			Expr *bound = derive_bound(derivation, (Node *) lfirst_node(RestrictInfo, cell)->clause,
									   disjunctions);

			if (bound != NULL)
				return bound;
		}
	}
	return NULL;
}

static List *
disjunctions_of(const RelOptInfo *table)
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

List *
stride_keyset_bounds(PlannerInfo *root, IndexOptInfo *index, int not_null_column)
{
	static const int strategies[] = {BTLessEqualStrategyNumber, BTGreaterEqualStrategyNumber};
	List *disjunctions = disjunctions_of(index->rel);
	Index security_level = 0;
	List *bounds = NIL;
	ListCell *cell;

	if (disjunctions == NIL || !is_usable_btree(index))
		return NIL;
	foreach(cell, index->rel->baserestrictinfo)
		security_level = Max(security_level, lfirst_node(RestrictInfo, cell)->security_level);

	for (size_t i = 0; i < lengthof(strategies); i++)
	{
		Expr *bound =
			leftmost_bound((Derivation){root, index, not_null_column, strategies[i]}, disjunctions);

		if (bound != NULL && stride_consult_switch(root, SWITCH_ORDERED_SCAN))
			bounds = lappend(bounds, make_restriction(root, bound, security_level));
	}
	return bounds;
}

void
stride_add_keyset_paths(PlannerInfo *root, RelOptInfo *rel)
{
	List *all_indexes = rel->indexlist;
	ListCell *cell;

	if (all_indexes == NIL || disjunctions_of(rel) == NIL || IS_DUMMY_REL(rel) ||
		planner_rt_fetch(rel->relid, root)->inh ||
		planner_rt_fetch(rel->relid, root)->tablesample != NULL)
		return;

	foreach(cell, all_indexes)
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);
		List *conditions = index->indrestrictinfo;
		List *bounds = stride_keyset_bounds(root, index, -1);

		if (bounds == NIL)
			continue;

		/* A plan takes its filter from this list too, so the bounds may not stay in it. */
		index->indrestrictinfo = list_concat(bounds, conditions);
		rel->indexlist = list_make1(index);
		create_index_paths(root, rel);
		rel->indexlist = all_indexes;
		index->indrestrictinfo = conditions;
	}
}

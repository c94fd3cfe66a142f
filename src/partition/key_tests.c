/*
 * key_tests.c
 *		Finds what a scan's conditions and order say about one partition key.
 *
 * A condition that is not understood is ignored, which only keeps more partitions: rows are still
 * checked against all conditions. Core's pruning steps are not used because they can be made only
 * from a planner's state, and cannot take an array at run time.
 */
#include "postgres.h"

#include "access/hash.h"
#include "access/nbtree.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "partitioning/partbounds.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/partcache.h"

#include "compat/partition.h"
#include "partition/key_tests.h"

typedef struct Search
{
	KeyTests *key;
	const KeyConditions *conditions;
	int open_choices; /* ORs around the clause in hand */
} Search;

static Expr *
without_relabeling(Expr *expression)
{
	while (IsA(expression, RelabelType))
		expression = ((RelabelType *) expression)->arg;
	return expression;
}

static bool
is_key_column(const KeyTests *key, int column, Expr *expression)
{
	return equal(without_relabeling(expression),
				 without_relabeling(list_nth(key->columns, column)));
}

static bool
suits_collation(const KeyTests *key, int column, Oid collation)
{
	return !OidIsValid(key->collations[column]) || key->collations[column] == collation;
}

static KeyTest *
new_test(KeyTestKind kind, int column)
{
	KeyTest *test = palloc0(sizeof(KeyTest));

	test->kind = kind;
	test->column = column;
	test->value_kind = VALUE_CONSTANT;
	return test;
}

typedef struct ParamSearch
{
	int first_late_id;
	int kinds;
} ParamSearch;

static bool
add_param_kinds(Node *node, ParamSearch *search)
{
	Param *param = (Param *) node;

	if (node == NULL)
		return false;
	if (!IsA(node, Param))
		return expression_tree_walker(node, add_param_kinds, search);
	if (param->paramkind != PARAM_EXTERN ||
		(search->first_late_id != 0 && param->paramid >= search->first_late_id))
		search->kinds |= VALUE_LATE;
	else
		search->kinds |= VALUE_PARAMETER;
	return false;
}

/* The ValueKinds of an expression's Params. "first_late_id" is as in KeyConditions. */
int
stride_param_kinds(Node *expression, int first_late_id)
{
	ParamSearch search = {first_late_id, 0};

	add_param_kinds(expression, &search);
	return search.kinds;
}

/* Whether it is <, <=, >= or >, of any type. */
bool
stride_is_range_operator(Oid comparison)
{
	RegProcedure estimator = get_oprrest(comparison);

	return estimator == F_SCALARLTSEL || estimator == F_SCALARLESEL || estimator == F_SCALARGESEL ||
		   estimator == F_SCALARGTSEL;
}

static ValueKind
kind_of_value(Expr *value, Oid comparison, const Search *search)
{
	int kinds = stride_param_kinds((Node *) value, search->conditions->first_late_id);

	if (kinds != 0)
		return kinds & VALUE_LATE ? VALUE_LATE : VALUE_PARAMETER;
	return IsA(value, Const) && op_volatile(comparison) == PROVOLATILE_IMMUTABLE ? VALUE_CONSTANT
																				 : VALUE_STABLE;
}

static void
add_test(Conjunction *conjunction, KeyTest *test, KeyTests *key)
{
	conjunction->tests = lappend(conjunction->tests, test);
	key->value_kinds |= test->value_kind;
	if ((key_test_is_lower_limit(test) || key_test_is_upper_limit(test)) && IsA(test->value, Param))
		key->range_params = bms_add_member(key->range_params, ((Param *) test->value)->paramid);
}

/* The test for "column operator value", if the key's operator family knows the operator. */
static KeyTest *
comparison_test(int column, Oid operator, Oid collation, Expr *value, Search *search)
{
	KeyTests *key = search->key;
	Oid family = key->families[column];
	bool is_hash = key->strategy == PARTITION_STRATEGY_HASH;
	bool negated = false;
	int strategy;
	Oid left_type;
	Oid right_type;
	Oid support;
	KeyTest *test;

	if (!OidIsValid(operator) || !op_strict(operator) || !suits_collation(key, column, collation) ||
		contain_var_clause((Node *) value) || contain_subplans((Node *) value) ||
		contain_volatile_functions((Node *) value))
		return NULL;
	if (key->strategy == PARTITION_STRATEGY_LIST && !op_in_opfamily(operator, family))
	{
		operator= get_negator(operator);
		negated = true;
	}
	if (!op_in_opfamily(operator, family))
		return NULL;
	get_op_opfamily_properties(operator, family, false, &strategy, &left_type, &right_type);
	if (negated && strategy != BTEqualStrategyNumber)
		return NULL;

	support = is_hash ? get_opfamily_proc(family, right_type, right_type, HASHEXTENDED_PROC)
					  : get_opfamily_proc(family, key->types[column], right_type, BTORDER_PROC);
	if (!OidIsValid(support))
		return NULL;

	test = new_test(negated ? KEY_NOT_EQUAL : is_hash ? KEY_EQUAL : strategy, column);
	fmgr_info(support, &test->support);
	test->collation = key->collations[column];
	test->value = value;
	test->value_kind = kind_of_value(value, operator, search);
	return test;
}

static KeyTest *
operator_test(OpExpr *clause, int column, Search *search)
{
	if (list_length(clause->args) != 2)
		return NULL;
	if (is_key_column(search->key, column, linitial(clause->args)))
		return comparison_test(column, clause->opno, clause->inputcollid, lsecond(clause->args),
							   search);
	if (is_key_column(search->key, column, lsecond(clause->args)))
		return comparison_test(column, get_commutator(clause->opno), clause->inputcollid,
							   linitial(clause->args), search);
	return NULL;
}

static KeyTest *
array_test(ScalarArrayOpExpr *clause, int column, Search *search)
{
	KeyTest *test;

	if (!is_key_column(search->key, column, linitial(clause->args)))
		return NULL;
	test =
		comparison_test(column, clause->opno, clause->inputcollid, lsecond(clause->args), search);
	if (test == NULL || test->kind != (clause->useOr ? KEY_EQUAL : KEY_NOT_EQUAL))
		return NULL;
	/* Stock prunes by no other array, so computing one might raise an error that it would not. */
	if (!IsA(test->value, Const) && !IsA(test->value, Param) &&
		!(IsA(test->value, ArrayExpr) && !((ArrayExpr *) test->value)->multidims))
		return NULL;
	test->is_array = true;
	return test;
}

static KeyTest *
truth_test(Expr *argument, bool truth, int column, Search *search)
{
	if (is_notclause(argument) && !is_key_column(search->key, column, argument))
		return truth_test(get_notclausearg(argument), !truth, column, search);
	if (!is_key_column(search->key, column, argument))
		return NULL;
	return comparison_test(column, BooleanEqualOperator, InvalidOid,
						   (Expr *) makeBoolConst(truth, false), search);
}

static KeyTest *
test_in_clause(Expr *clause, int column, Search *search)
{
	KeyTest *test = truth_test(clause, true, column, search);

	if (test != NULL)
		return test;
	if (IsA(clause, OpExpr))
		return operator_test((OpExpr *) clause, column, search);
	if (IsA(clause, ScalarArrayOpExpr))
		return array_test((ScalarArrayOpExpr *) clause, column, search);
	if (IsA(clause, NullTest))
	{
		NullTest *nullness = (NullTest *) clause;

		if (!nullness->argisrow && is_key_column(search->key, column, nullness->arg))
			return new_test(nullness->nulltesttype == IS_NULL ? KEY_IS_NULL : KEY_IS_NOT_NULL,
							column);
	}
	if (IsA(clause, BooleanTest))
	{
		BooleanTest *boolean = (BooleanTest *) clause;

		if (boolean->booltesttype == IS_TRUE || boolean->booltesttype == IS_FALSE)
			return truth_test(boolean->arg, boolean->booltesttype == IS_TRUE, column, search);
	}
	return NULL;
}

/* In an arm of an OR, the arm's other conditions may be there to keep it from being computed. */
static bool
may_be_guarded(const KeyTest *test, const Search *search)
{
	return search->open_choices > 0 && test->value_kind == VALUE_LATE &&
		   !IsA(without_relabeling(test->value), Param);
}

static Expr *
null_test(Expr *argument)
{
	NullTest *test = makeNode(NullTest);

	test->arg = argument;
	test->nulltesttype = IS_NULL;
	return (Expr *) test;
}

/* NIL unless the clause is an OR, or amounts to one. */
static List *
arms_of(Node *clause)
{
	BooleanTest *boolean = (BooleanTest *) clause;

	if (is_orclause(clause))
		return ((BoolExpr *) clause)->args;
	if (IsA(clause, BooleanTest) && boolean->booltesttype == IS_NOT_TRUE)
		return list_make2(make_notclause(boolean->arg), null_test(boolean->arg));
	if (IsA(clause, BooleanTest) && boolean->booltesttype == IS_NOT_FALSE)
		return list_make2(boolean->arg, null_test(boolean->arg));
	return NIL;
}

/* The tests that "clauses" add to "inherited", or NULL if they add none. */
static Conjunction *
find_conjunction(List *clauses, List *inherited, Search *search)
{
	Conjunction *conjunction = palloc0(sizeof(Conjunction));
	ListCell *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	conjunction->tests = list_copy(inherited);
	foreach(cell, clauses)
	{
		for (int column = 0; column < search->key->ncolumns; column++)
		{
			KeyTest *test = test_in_clause(lfirst(cell), column, search);

			if (test != NULL && !may_be_guarded(test, search))
				add_test(conjunction, test, search->key);
		}
	}
	foreach(cell, clauses)
	{
		List *alternatives = NIL;
		ListCell *arm;

		search->open_choices++;
		foreach(arm, arms_of(lfirst(cell)))
			alternatives = lappend(alternatives, find_conjunction(make_ands_implicit(lfirst(arm)),
																  conjunction->tests, search));
		search->open_choices--;
		if (alternatives != NIL && !list_member_ptr(alternatives, NULL))
			conjunction->choices = lappend(conjunction->choices, alternatives);
	}
	if (conjunction->choices == NIL && list_length(conjunction->tests) == list_length(inherited))
		return NULL;
	return conjunction;
}

static bool
has_one_value(const Conjunction *applied, int column)
{
	ListCell *cell;

	foreach(cell, applied != NULL ? applied->tests : NIL)
	{
		KeyTest *test = lfirst(cell);

		if (test->column == column && test->kind == KEY_EQUAL && !test->is_array)
			return true;
	}
	return false;
}

static ScanDirection
direction_of_sort(const KeyTests *key, int column, const SortGroupClause *sort, List *targets)
{
	Expr *target = list_nth(targets, sort->tleSortGroupRef - 1);

	if (!is_key_column(key, column, target) ||
		!suits_collation(key, column, exprCollation((Node *) target)))
		return NoMovementScanDirection;
	switch (get_op_opfamily_strategy(sort->sortop, key->families[column]))
	{
		case BTLessStrategyNumber:
			return ForwardScanDirection;
		case BTGreaterStrategyNumber:
			return BackwardScanDirection;
		default:
			return NoMovementScanDirection;
	}
}

/*
 * Bounds give the scan's order if it begins with the key, less columns that have one value.
 * Only conditions that the leaves apply count for that: rows are merged before the others.
 */
static ScanDirection
find_direction(Search *search)
{
	const KeyTests *key = search->key;
	const KeyConditions *conditions = search->conditions;
	const Conjunction *applied;
	ScanDirection direction = NoMovementScanDirection;
	int matched = 0;

	if (key->strategy == PARTITION_STRATEGY_HASH || conditions->sorts == NIL)
		return NoMovementScanDirection;
	applied = find_conjunction(conditions->applied, NIL, search);
	for (int column = 0; column < key->ncolumns && matched < list_length(conditions->sorts);
		 column++)
	{
		ScanDirection wanted = direction_of_sort(key, column, list_nth(conditions->sorts, matched),
												 conditions->targets);

		if (wanted != NoMovementScanDirection && (matched == 0 || wanted == direction))
		{
			direction = wanted;
			matched++;
		}
		else if (!has_one_value(applied, column))
			return NoMovementScanDirection;
	}
	return direction;
}

/* The expressions of a table's partition key, in terms of its ancestor "top". */
static List *
key_columns(Relation table, Relation top, int varno)
{
	PartitionKey key = RelationGetPartitionKey(table);
	List *columns = NIL;
	int nexpressions = 0;
	bool has_whole_row;

	for (int i = 0; i < key->partnatts; i++)
	{
		if (key->partattrs[i] == InvalidAttrNumber)
			columns = lappend(columns, copyObjectImpl(list_nth(key->partexprs, nexpressions++)));
		else
			columns = lappend(columns, makeVar(1, key->partattrs[i], key->parttypid[i],
											   key->parttypmod[i], key->parttypcoll[i], 0));
	}
	if (varno != 1)
		ChangeVarNodes((Node *) columns, 1, varno, 0);
	if (table == top)
		return columns;
	return (List *) map_variable_attnos((Node *) columns, varno, 0, stride_map_columns(table, top),
										InvalidOid, &has_whole_row);
}

/*
 * The tests on the key of "table", which is the conditions' table "top" or lies below it. They
 * point into the conditions, but not into the table's cache entry.
 */
KeyTests *
stride_find_key_tests(const KeyConditions *conditions, Relation table, Relation top)
{
	PartitionKey partition_key = RelationGetPartitionKey(table);
	KeyTests *key = palloc0(sizeof(KeyTests));
	Search search = {key, conditions};
	Size size = partition_key->partnatts * sizeof(Oid);

	key->strategy = partition_key->strategy;
	key->ncolumns = partition_key->partnatts;
	key->columns = key_columns(table, top, conditions->varno);
	memcpy(key->families, partition_key->partopfamily, size);
	memcpy(key->types, partition_key->partopcintype, size);
	memcpy(key->collations, partition_key->partcollation, size);

	key->top = find_conjunction(conditions->quals, NIL, &search);
	if (key->top == NULL)
		key->top = palloc0(sizeof(Conjunction));
	key->direction = find_direction(&search);
	return key;
}

static bool
tests_fit(const KeyTests *tests, Relation table, List *columns)
{
	PartitionKey key = RelationGetPartitionKey(table);
	Size size = key->partnatts * sizeof(Oid);

	return tests->strategy == (char) key->strategy && equal(tests->columns, columns) &&
		   memcmp(tests->families, key->partopfamily, size) == 0 &&
		   memcmp(tests->types, key->partopcintype, size) == 0 &&
		   memcmp(tests->collations, key->partcollation, size) == 0;
}

KeyTests *
stride_cached_key_tests(KeyTestCache *cache, Relation table, Relation top)
{
	List *columns;
	KeyTests *tests;
	MemoryContext caller;
	ListCell *cell;

	if (table == top && cache->top != NULL)
		return cache->top;
	columns = key_columns(table, top, cache->conditions.varno);
	foreach(cell, cache->lower)
	{
		if (tests_fit(lfirst(cell), table, columns))
			return lfirst(cell);
	}

	caller = MemoryContextSwitchTo(cache->context);
	tests = stride_find_key_tests(&cache->conditions, table, top);
	if (table == top)
		cache->top = tests;
	else
		cache->lower = lappend(cache->lower, tests);
	MemoryContextSwitchTo(caller);
	return tests;
}

/* Whether partitions, other than the default and the NULL one, follow each other in that order. */
bool
stride_bounds_give_order(const KeyTests *tests, PartitionDesc partitions)
{
	PartitionBoundInfo bounds = partitions->boundinfo;
	int interleaved;

	if (tests->direction == NoMovementScanDirection)
		return false;
	/* The default partition is numbered last. */
	interleaved = bms_next_member(bounds->interleaved_parts, -1);
	return interleaved < 0 || interleaved == bounds->default_index;
}

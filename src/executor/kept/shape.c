/*
 * shape.c
 *		Which plans are short statements, whose executors can be kept.
 *
 * A compiled expression may remember things from one row to the next, and takes them to hold until
 * the statement ends. So we keep only those that remember nothing, or nothing that can go out of
 * date. Whatever is not listed here is taken to be able to.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat/privileges.h"
#include "executor/kept/shape.h"

/* A statement's expressions, in the order in which the executor compiles them. */
typedef struct Expressions
{
	List *outputs_and_filter;
	List *recheck; /* the index's conditions, which a B-tree never asks to have evaluated */
	List *operands_and_limits;
} Expressions;

static List *
operands_of(List *index_conditions)
{
	List *operands = NIL;
	ListCell *cell;

	foreach(cell, index_conditions)
	{
		Node *condition = lfirst(cell);

		if (IsA(condition, OpExpr))
			operands = lappend(operands, llast(((OpExpr *) condition)->args));
		else if (IsA(condition, ScalarArrayOpExpr))
			operands = lappend(operands, llast(((ScalarArrayOpExpr *) condition)->args));
		else if (IsA(condition, RowCompareExpr))
			operands = list_concat(operands, ((RowCompareExpr *) condition)->rargs);
	}
	return operands;
}

static Expressions
expressions_of(const PlannedStmt *statement)
{
	Plan *top = statement->planTree;
	Plan *scan = IsA(top, Limit) ? outerPlan(top) : top;
	Expressions all = {list_concat_copy(scan->targetlist, scan->qual)};

	if (IsA(scan, IndexScan))
	{
		all.recheck = ((IndexScan *) scan)->indexqualorig;
		all.operands_and_limits = operands_of(((IndexScan *) scan)->indexqual);
	}
	else
	{
		all.recheck = castNode(IndexOnlyScan, scan)->recheckqual;
		all.operands_and_limits = operands_of(((IndexOnlyScan *) scan)->indexqual);
	}
	if (IsA(top, Limit))
	{
		all.operands_and_limits = lappend(all.operands_and_limits, ((Limit *) top)->limitOffset);
		all.operands_and_limits = lappend(all.operands_and_limits, ((Limit *) top)->limitCount);
	}
	return all;
}

static bool
takes_or_returns_time(Form_pg_proc function)
{
	for (int i = -1; i < function->pronargs; i++)
	{
		Oid type = i < 0 ? function->prorettype : function->proargtypes.values[i];

		if (type == TIMESTAMPTZOID || type == TIMESTAMPOID || type == DATEOID ||
			type == INTERVALOID)
			return true;
	}
	return false;
}

/* These are common in row security policies. */
static bool
reads_the_session(Oid function)
{
	return function == F_CURRENT_SETTING_TEXT || function == F_CURRENT_SETTING_TEXT_BOOL ||
		   function == F_CURRENT_USER || function == F_SESSION_USER;
}

/*
 * An immutable built-in remembers at most its arguments' types and their operators, as it may for a
 * whole connection in an index. The exception is satisfies_hash_partition, which takes "any".
 */
static bool
function_may_remember(Oid oid, void *unused)
{
	HeapTuple tuple;
	Form_pg_proc function;
	bool is_stateless;

	if (oid >= FirstGenbkiObjectId)
		return true;
	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(oid));
	if (!HeapTupleIsValid(tuple))
		return true;
	function = (Form_pg_proc) GETSTRUCT(tuple);
	is_stateless = function->prolang == INTERNALlanguageId && function->provariadic != ANYOID &&
				   (function->provolatile == PROVOLATILE_IMMUTABLE ||
					takes_or_returns_time(function) || reads_the_session(oid));
	ReleaseSysCache(tuple);
	return !is_stateless;
}

/* Whether its input, output and comparison are built in, and look at no table or domain. */
static bool
is_plain_type(Oid type)
{
	if (type_is_array(type))
		type = get_element_type(type);
	return get_typtype(type) == (type < FirstGenbkiObjectId ? TYPTYPE_BASE : TYPTYPE_ENUM);
}

/* The node itself, whatever its arguments. */
static bool
step_may_remember(Node *node)
{
	switch (nodeTag(node))
	{
		case T_Var:
			return ((Var *) node)->varattno == InvalidAttrNumber;
		case T_Param:
			return ((Param *) node)->paramkind != PARAM_EXTERN;
		case T_DistinctExpr:
		case T_FuncExpr:
		case T_NullIfExpr:
		case T_OpExpr:
		case T_RowCompareExpr:
		case T_ScalarArrayOpExpr:
			return check_functions_in_node(node, function_may_remember, NULL);
		case T_CoerceViaIO:
			return !is_plain_type(exprType(node)) ||
				   !is_plain_type(exprType((Node *) ((CoerceViaIO *) node)->arg));
		case T_MinMaxExpr:
			return !is_plain_type(exprType(node));
		case T_NullTest:
			return ((NullTest *) node)->argisrow;
		case T_ArrayCoerceExpr:
		case T_ArrayExpr:
		case T_BooleanTest:
		case T_BoolExpr:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_Const:
		case T_List:
		case T_RelabelType:
		case T_SQLValueFunction:
		case T_TargetEntry:
			return false;
		default:
			return true;
	}
}

static bool
may_remember(Node *node, void *unused)
{
	return node != NULL &&
		   (step_may_remember(node) || expression_tree_walker(node, may_remember, NULL));
}

bool
stride_statement_is_short(const PlannedStmt *statement)
{
	const Plan *top = statement->planTree;
	Expressions expressions;

	if (statement->commandType != CMD_SELECT || !needs_only_select_privilege(statement) ||
		statement->rowMarks != NIL || statement->subplans != NIL ||
		statement->paramExecTypes != NIL || statement->parallelModeNeeded ||
		statement->jitFlags != 0 ||
		(IsA(top, Limit) && ((Limit *) top)->limitOption == LIMIT_OPTION_WITH_TIES))
		return false;
	expressions = expressions_of(statement);
	return !may_remember((Node *) expressions.outputs_and_filter, NULL) &&
		   !may_remember((Node *) expressions.operands_and_limits, NULL);
}

static bool
list_functions(Node *node, List **functions)
{
	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr))
		*functions = lappend_oid(*functions, ((FuncExpr *) node)->funcid);
	else if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr))
		*functions = lappend_oid(*functions, ((OpExpr *) node)->opfuncid);
	else if (IsA(node, ScalarArrayOpExpr))
	{
		const ScalarArrayOpExpr *call = (ScalarArrayOpExpr *) node;

		*functions =
			lappend_oid(*functions, OidIsValid(call->negfuncid) ? call->negfuncid : call->opfuncid);
		if (OidIsValid(call->hashfuncid))
			*functions = lappend_oid(*functions, call->hashfuncid);
	}
	return expression_tree_walker(node, list_functions, functions);
}

CheckedFunctions
stride_checked_functions(const PlannedStmt *statement)
{
	Expressions expressions = expressions_of(statement);
	CheckedFunctions functions = {NIL, NIL};

	list_functions((Node *) expressions.outputs_and_filter, &functions.before_lock);
	list_functions((Node *) expressions.recheck, &functions.before_lock);
	list_functions((Node *) expressions.operands_and_limits, &functions.after_lock);
	return functions;
}

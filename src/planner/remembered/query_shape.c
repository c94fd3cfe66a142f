/*
 * query_shape.c
 *		Decides from a rewritten query whether one plan for a partition could serve all its values.
 *
 * In a custom plan, a value can simplify an expression, so that parts of it are never evaluated. So
 * parameters may stand only where nothing but a NULL does that, and NULLs get plans of their own.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "partition/key_tests.h"
#include "planner/remembered/query_shape.h"

int
stride_sole_partitioned_table(const Query *query)
{
	List *from = query->jointree->fromlist;
	const RangeTblEntry *rte;
	int varno;

	if (list_length(from) != 1 || !IsA(linitial(from), RangeTblRef))
		return 0;
	varno = linitial_node(RangeTblRef, from)->rtindex;
	rte = rt_fetch(varno, query->rtable);
	return rte->rtekind == RTE_RELATION && rte->relkind == RELKIND_PARTITIONED_TABLE && rte->inh &&
				   rte->tablesample == NULL &&
				   (query->resultRelation == 0 || query->resultRelation == varno)
			   ? varno
			   : 0;
}

static bool
has_parameter(Node *expression)
{
	return (stride_param_kinds(expression, 0) & VALUE_PARAMETER) != 0;
}

/*
 * Custom plans call an immutable function anew each time, and people rely on that to read settings.
 * The body of an SQL function, or a default argument, may bring such a call in.
 */
static bool
may_run_while_planning(Oid function, void *argument)
{
	QueryShape *shape = argument;
	HeapTuple tuple;
	Form_pg_proc definition;
	bool may_run;

	if (function < FirstNormalObjectId)
		return false;
	shape->uses_own_object = true;
	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	definition = (Form_pg_proc) GETSTRUCT(tuple);
	may_run = definition->prolang == SQLlanguageId || definition->pronargdefaults > 0 ||
			  (definition->provolatile == PROVOLATILE_IMMUTABLE &&
			   definition->prolang != ClanguageId && definition->prolang != INTERNALlanguageId);
	ReleaseSysCache(tuple);
	return may_run;
}

static bool
has_obstacle(Node *node, QueryShape *shape)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
	{
		Query *query = (Query *) node;

		return query->rtable != NIL || query->cteList != NIL ||
			   has_parameter((Node *) list_make2(query->targetList, query->jointree)) ||
			   query_tree_walker(query, has_obstacle, shape, 0);
	}
	shape->names_row_type |= IsA(node, Var) && ((Var *) node)->varattno == InvalidAttrNumber;
	shape->uses_own_object |= IsA(node, CoerceToDomain);
	return IsA(node, CurrentOfExpr) ||
		   check_functions_in_node(node, may_run_while_planning, shape) ||
		   expression_tree_walker(node, has_obstacle, shape);
}

static bool
has_only_plain_fallbacks(const CoalesceExpr *coalesce)
{
	ListCell *cell;

	for_each_from(cell, coalesce->args, 1)
	{
		Node *fallback = strip_implicit_coercions(lfirst(cell));

		if (!IsA(fallback, Var) && !IsA(lfirst(cell), Const) && !IsA(lfirst(cell), Param))
			return false;
	}
	return true;
}

/* Whether a parameter could decide which parts of an expression are evaluated. */
static bool
branches_on_parameter(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, BoolExpr) || IsA(node, CaseExpr) ||
		(IsA(node, CoalesceExpr) && !has_only_plain_fallbacks((CoalesceExpr *) node)))
		return has_parameter(node);
	return expression_tree_walker(node, branches_on_parameter, NULL);
}

static bool
becomes_constant(Node *node)
{
	return !IsA(node, List) && !contain_var_clause(node) && !contain_mutable_functions(node);
}

static bool
add_operands(Node *node, QueryShape *shape)
{
	if (node == NULL || !has_parameter(node))
		return false;
	if (!becomes_constant(node))
		return expression_tree_walker(node, add_operands, shape);
	shape->operands = lappend(shape->operands, node);
	return false;
}

static bool
add_condition(QueryShape *shape, Node *condition)
{
	OpExpr *comparison = (OpExpr *) condition;
	bool is_comparison = is_opclause(condition) && list_length(comparison->args) == 2;
	ListCell *cell;

	if (is_andclause(condition))
	{
		foreach(cell, ((BoolExpr *) condition)->args)
		{
			if (!add_condition(shape, lfirst(cell)))
				return false;
		}
		return true;
	}
	if (!contain_mutable_functions(condition) && !checkExprHasSubLink(condition))
		shape->prune_quals = lappend(shape->prune_quals, condition);
	if (!has_parameter(condition))
		return true;
	if (!is_comparison || !op_strict(comparison->opno) || branches_on_parameter(condition, NULL))
		return false;
	foreach(cell, comparison->args)
	{
		if (has_parameter(lfirst(cell)) && contain_var_clause(lfirst(cell)))
			return false;
	}
	add_operands(condition, shape);
	return true;
}

static bool
add_output(QueryShape *shape, Node *output)
{
	if (IsA(output, Param) || !has_parameter(output))
		return true;
	shape->computed = lappend(shape->computed, output);
	if (!becomes_constant(output))
		add_operands(output, shape);
	return !branches_on_parameter(output, NULL);
}

QueryShape
stride_query_shape(Query *query)
{
	QueryShape shape = {0};
	ListCell *cell;

	if ((query->commandType != CMD_SELECT && query->commandType != CMD_UPDATE &&
		 query->commandType != CMD_DELETE) ||
		query->cteList != NIL || query->havingQual != NULL ||
		!has_parameter(query->jointree->quals) ||
		query_tree_walker(query, has_obstacle, &shape, QTW_IGNORE_RT_SUBQUERIES) ||
		!add_condition(&shape, query->jointree->quals))
		return shape;

	foreach(cell, list_concat_copy(query->targetList, query->returningList))
	{
		if (!add_output(&shape, (Node *) lfirst_node(TargetEntry, cell)->expr))
			return shape;
	}
	shape.can_be_remembered = true;
	return shape;
}

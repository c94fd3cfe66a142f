/*
 * query_shape.c
 *		Decides from a rewritten query whether one plan for a partition could serve all its values.
 *
 * In a custom plan, a value can simplify a condition, so that parts of it are never evaluated. So
 * the only conditions that may have parameters are comparisons, which only a NULL simplifies.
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

/* Custom plans call such a function anew each time, and people rely on that to read settings. */
static bool
may_only_claim_immutability(Oid function, void *argument)
{
	QueryShape *shape = argument;
	HeapTuple tuple;
	Form_pg_proc definition;
	bool is_suspect;

	if (function < FirstNormalObjectId)
		return false;
	shape->uses_own_object = true;
	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	definition = (Form_pg_proc) GETSTRUCT(tuple);
	is_suspect = definition->provolatile == PROVOLATILE_IMMUTABLE &&
				 definition->prolang != ClanguageId && definition->prolang != INTERNALlanguageId;
	ReleaseSysCache(tuple);
	return is_suspect;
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
		   check_functions_in_node(node, may_only_claim_immutability, shape) ||
		   expression_tree_walker(node, has_obstacle, shape);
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
	if (is_comparison && !contain_mutable_functions(condition) && !checkExprHasSubLink(condition))
		shape->comparisons = lappend(shape->comparisons, condition);
	if (!has_parameter(condition))
		return true;
	if (!is_comparison || !op_strict(comparison->opno))
		return false;
	foreach(cell, comparison->args)
	{
		if (!has_parameter(lfirst(cell)))
			continue;
		if (contain_var_clause(lfirst(cell)))
			return false;
		shape->compared = lappend(shape->compared, lfirst(cell));
	}
	return true;
}

QueryShape
stride_query_shape(Query *query)
{
	QueryShape shape = {0};
	ListCell *cell;

	if ((query->commandType != CMD_SELECT && query->commandType != CMD_UPDATE &&
		 query->commandType != CMD_DELETE) ||
		query->cteList != NIL || query->havingQual != NULL ||
		query_tree_walker(query, has_obstacle, &shape, QTW_IGNORE_RT_SUBQUERIES) ||
		!add_condition(&shape, query->jointree->quals))
		return shape;

	foreach(cell, list_concat_copy(query->targetList, query->returningList))
	{
		Node *output = (Node *) lfirst_node(TargetEntry, cell)->expr;

		if (!IsA(output, Param) && has_parameter(output))
			shape.computed = lappend(shape.computed, output);
	}
	shape.can_be_remembered = shape.compared != NIL;
	return shape;
}

/*
 * call.c
 *		The call of the executor that is under way.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "executor/call.h"

ExecutorCall stride_executor_call;

static bool
is_unknown_function(Oid function, void *unused)
{
	return function >= FirstGenbkiObjectId || func_volatile(function) == PROVOLATILE_VOLATILE;
}

/* A built-in function can check a user's domain on the way to its result, or read a view as XML. */
bool
stride_step_may_do_anything(Node *node)
{
	if (IsA(node, CoerceToDomain) || IsA(node, NextValueExpr))
		return true;
	if ((IsA(node, FuncExpr) || IsA(node, CoerceViaIO)) &&
		(exprType(node) >= FirstGenbkiObjectId || exprType(node) == XMLOID))
		return true;
	return check_functions_in_node(node, is_unknown_function, NULL);
}

static bool
may_do_anything(Node *node, void *unused)
{
	return node != NULL && (stride_step_may_do_anything(node) ||
							expression_tree_walker(node, may_do_anything, NULL));
}

#define may_have_effect(expression) may_do_anything((Node *) (expression), NULL)

/* Besides its outputs and filter. */
static bool
own_work_may_write(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_BitmapIndexScan:
			return may_have_effect(((BitmapIndexScan *) plan)->indexqual);
		case T_IndexOnlyScan:
			return may_have_effect(((IndexOnlyScan *) plan)->indexqual);
		case T_IndexScan:
			return may_have_effect(((IndexScan *) plan)->indexqual);
		case T_HashJoin:
			return may_have_effect(((HashJoin *) plan)->hashclauses) ||
				   may_have_effect(((Join *) plan)->joinqual);
		case T_MergeJoin:
			return may_have_effect(((MergeJoin *) plan)->mergeclauses) ||
				   may_have_effect(((Join *) plan)->joinqual);
		case T_NestLoop:
			return may_have_effect(((Join *) plan)->joinqual);
		case T_FunctionScan:
			return may_have_effect(((FunctionScan *) plan)->functions);
		case T_Limit:
			return may_have_effect(((Limit *) plan)->limitOffset) ||
				   may_have_effect(((Limit *) plan)->limitCount);
		case T_Result:
			return may_have_effect(((Result *) plan)->resconstantqual);
		case T_ValuesScan:
			return may_have_effect(((ValuesScan *) plan)->values_lists);
		case T_WindowAgg:
			return may_have_effect(((WindowAgg *) plan)->startOffset) ||
				   may_have_effect(((WindowAgg *) plan)->endOffset);
		case T_CustomScan:
		case T_ForeignScan:
		case T_LockRows:
		case T_ModifyTable:
		case T_SampleScan:
		case T_TableFuncScan:
			return true;
		default:
			return false;
	}
}

static bool
may_write(PlanState *node, void *unused)
{
	return own_work_may_write(node->plan) || may_have_effect(node->plan->targetlist) ||
		   may_have_effect(node->plan->qual) || planstate_tree_walker(node, may_write, NULL);
}

/* Some nodes link their sub-selects into the tree only when they first run. */
static bool
statement_may_write(const ExecutorCall *call)
{
	ListCell *cell;

	foreach(cell, call->estate->es_subplanstates)
	{
		if (lfirst(cell) != NULL && may_write(lfirst(cell), NULL))
			return true;
	}
	return may_write(call->plan, NULL);
}

bool
stride_statement_only_reads(EState *estate)
{
	ExecutorCall *call = &stride_executor_call;

	if (call->estate != estate)
		return false;
	if (!call->is_examined)
		call->only_reads = !statement_may_write(call);
	call->is_examined = true;
	return call->only_reads;
}

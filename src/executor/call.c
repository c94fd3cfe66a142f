/*
 * call.c
 *		The call of the executor that is under way.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "executor/call.h"

ExecutorCall stride_executor_call;

#define is_volatile(expression) contain_volatile_functions((Node *) (expression))

/* Besides its outputs and filter. Keys for indexes, hashes and merges are never volatile. */
static bool
own_work_may_write(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_HashJoin:
		case T_MergeJoin:
		case T_NestLoop:
			return is_volatile(((Join *) plan)->joinqual);
		case T_FunctionScan:
			return is_volatile(((FunctionScan *) plan)->functions);
		case T_Limit:
			return is_volatile(((Limit *) plan)->limitOffset) ||
				   is_volatile(((Limit *) plan)->limitCount);
		case T_Result:
			return is_volatile(((Result *) plan)->resconstantqual);
		case T_ValuesScan:
			return is_volatile(((ValuesScan *) plan)->values_lists);
		case T_WindowAgg:
			return is_volatile(((WindowAgg *) plan)->startOffset) ||
				   is_volatile(((WindowAgg *) plan)->endOffset);
		case T_CustomScan:
		case T_ForeignScan:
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
	return own_work_may_write(node->plan) || is_volatile(node->plan->targetlist) ||
		   is_volatile(node->plan->qual) || planstate_tree_walker(node, may_write, NULL);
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

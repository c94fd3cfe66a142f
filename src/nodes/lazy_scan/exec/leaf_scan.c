/*
 * leaf_scan.c
 *		Runs one leaf's plan in an executor of its own, under the query's snapshot.
 *
 * ExecutorStart() is not used: other extensions would count each leaf as a statement.
 */
#include "postgres.h"

#include "compat/partition.h"
#include "nodes/lazy_scan/exec/leaf_scan.h"

void (*stride_prepare_leaf_plan)(PlanState *plan);

static void
open_leaf(LeafScan *scan, Relation leaf, LeafSetting *setting, const Bitmapset *covering_params)
{
	EState *outer = setting->outer;
	MemoryContext caller = MemoryContextSwitchTo(outer->es_query_cxt);
	EState *estate = CreateExecutorState();
	LeafPlan plan;

	MemoryContextSwitchTo(estate->es_query_cxt);
	plan = stride_get_leaf_plan(setting, leaf, covering_params);

	estate->es_snapshot = outer->es_snapshot;
	estate->es_sourceText = outer->es_sourceText;
	estate->es_queryEnv = outer->es_queryEnv;
	estate->es_instrument = outer->es_instrument;
	estate->es_top_eflags = setting->eflags;
	estate->es_param_list_info = setting->values.params;
	estate->es_plannedstmt = plan.statement;
	estate->es_jit_flags = plan.statement->jitFlags;
	if (plan.statement->paramExecTypes != NIL)
		estate->es_param_exec_vals =
			palloc0(list_length(plan.statement->paramExecTypes) * sizeof(ParamExecData));
	stride_init_range_table(estate, plan.statement);

	*scan = (LeafScan){estate, ExecInitNode(plan.statement->planTree, estate, setting->eflags),
					   plan.can_rescan, covering_params != NULL};
	if ((setting->eflags & EXEC_FLAG_EXPLAIN_ONLY) == 0)
		stride_prepare_leaf_plan(scan->plan);
	MemoryContextSwitchTo(caller);
}

/* "covering_params" are limits on the key that the whole leaf lies within, if there are any. */
void
stride_start_leaf(LeafScan *scan, Relation leaf, LeafSetting *setting,
				  const Bitmapset *covering_params)
{
	if (scan->estate != NULL && scan->can_rescan && scan->is_covered == (covering_params != NULL))
	{
		MemoryContext caller = MemoryContextSwitchTo(scan->estate->es_query_cxt);

		ExecReScan(scan->plan);
		MemoryContextSwitchTo(caller);
		return;
	}
	/* Other plans, such as a foreign scan's, would replay their rows for the old values. */
	stride_close_leaf(scan);
	open_leaf(scan, leaf, setting, covering_params);
}

void
stride_close_leaf(LeafScan *scan)
{
	EState *estate = scan->estate;
	MemoryContext caller;

	if (estate == NULL)
		return;
	caller = MemoryContextSwitchTo(estate->es_query_cxt);
	ExecEndNode(scan->plan);
	ExecResetTupleTable(estate->es_tupleTable, false);
	ExecCloseRangeTableRelations(estate);
	MemoryContextSwitchTo(caller);
	FreeExecutorState(estate);
	scan->estate = NULL;
}

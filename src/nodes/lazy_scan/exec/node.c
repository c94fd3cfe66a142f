/*
 * node.c
 *		The lazy partition scan as a plan node.
 *
 * walk.c takes it through the partitions that tree.c has opened and pruned, and leaf_scan.c runs a
 * plan from leaf_plan.c in each.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/counters.h"
#include "nodes/lazy_scan/exec/explain.h"
#include "nodes/lazy_scan/exec/node.h"
#include "nodes/lazy_scan/exec/walk.h"
#include "planner/plan_cache.h"

/* Estimated: a leaf's own executor takes as long as two scans in a generic plan. */
#define OPENINGS_PER_LEAF 2.0

typedef struct LazyScanState
{
	CustomScanState node;
	PartitionTree tree;
	Walk walk;
} LazyScanState;

/* Like Append, hands up the leaves' own slots. */
static TupleTableSlot *
next_plain_row(PlanState *node)
{
	return stride_next_row(&((LazyScanState *) node)->walk);
}

/* Core compiled our expressions for a virtual slot. */
static TupleTableSlot *
as_scan_slot(ScanState *node, TupleTableSlot *row)
{
	TupleTableSlot *slot = ExecClearTuple(node->ss_ScanTupleSlot);

	slot_getallattrs(row);
	for (int i = 0; i < row->tts_nvalid; i++)
	{
		slot->tts_values[i] = row->tts_values[i];
		slot->tts_isnull[i] = row->tts_isnull[i];
	}
	return ExecStoreVirtualTuple(slot);
}

static TupleTableSlot *
next_processed_row(PlanState *node)
{
	ExprContext *context = node->ps_ExprContext;
	TupleTableSlot *slot;

	while ((slot = stride_next_row(&((LazyScanState *) node)->walk)) != NULL)
	{
		ResetExprContext(context);
		context->ecxt_scantuple =
			TTS_IS_VIRTUAL(slot) ? slot : as_scan_slot((ScanState *) node, slot);
		if (ExecQual(node->qual, context))
			return node->ps_ProjInfo != NULL ? ExecProject(node->ps_ProjInfo) : slot;
		InstrCountFiltered1(node, 1);
		CHECK_FOR_INTERRUPTS();
	}
	return NULL;
}

static TupleTableSlot *
exec_scan(CustomScanState *node)
{
	return next_processed_row(&node->ss.ps);
}

static void
begin_scan(CustomScanState *node, EState *estate, int eflags)
{
	LazyScanState *state = (LazyScanState *) node;
	PlanState *plan = &node->ss.ps;

	stride_open_tree(&state->tree, node, eflags);
	if (!(eflags & EXEC_FLAG_EXPLAIN_ONLY))
		stride_count(state->tree.setting.table, COUNTER_LAZY_SCANS, 1);
	state->walk = (Walk){.tree = &state->tree, .keep_leaves = state->tree.may_be_explained};

	/* With no columns to scan, core projects from the table's row type. */
	if (plan->plan->targetlist == NIL && state->tree.setting.cache->request.targets == NIL)
		plan->ps_ProjInfo = NULL;
	if (plan->ps_ProjInfo == NULL)
	{
		plan->resultopsset = true;
		plan->resultopsfixed = false;
	}
	plan->ExecProcNode = plan->qual || plan->ps_ProjInfo ? next_processed_row : next_plain_row;
}

static void
rescan(CustomScanState *node)
{
	stride_restart_walk(&((LazyScanState *) node)->walk);
}

static void
end_scan(CustomScanState *node)
{
	PartitionTree *tree = &((LazyScanState *) node)->tree;

	if (tree->setting.cache->request.prepared_id != 0)
		stride_account_for_custom_plan(tree->setting.cache->request.prepared_id,
									   -tree->setting.leaves_scanned * OPENINGS_PER_LEAF,
									   tree->setting.plans_made);
	stride_close_tree(tree);
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *es)
{
	stride_explain_tree(&((LazyScanState *) node)->tree, ancestors, es);
}

static const CustomExecMethods exec_methods = {
	.CustomName = LAZY_SCAN_NAME,
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = exec_scan,
	.EndCustomScan = end_scan,
	.ReScanCustomScan = rescan,
	.ExplainCustomScan = explain_scan,
};

static Node *
create_state(CustomScan *plan)
{
	LazyScanState *state = (LazyScanState *) newNode(sizeof(LazyScanState), T_CustomScanState);

	state->node.methods = &exec_methods;
	return (Node *) state;
}

const CustomScanMethods stride_lazy_scan_methods = {
	.CustomName = LAZY_SCAN_NAME,
	.CreateCustomScanState = create_state,
};

void
stride_register_lazy_scan(void (*prepare_leaf_plan)(PlanState *plan))
{
	RegisterCustomScanMethods(&stride_lazy_scan_methods);
	stride_prepare_leaf_plan = prepare_leaf_plan;
}

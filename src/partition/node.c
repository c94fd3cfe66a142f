/*
 * node.c
 *		The lazy partition scan as a plan node.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "partition/explain.h"
#include "partition/node.h"
#include "partition/walk.h"

typedef struct LazyScanState
{
	CustomScanState node;
	PartitionTree tree;
	Walk walk;
} LazyScanState;

uint64 stride_lazy_scans_begun = 0;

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

	stride_lazy_scans_begun++;
	stride_open_tree(&state->tree, node, eflags);
	state->walk = (Walk){.tree = &state->tree, .keep_leaves = state->tree.may_be_explained};

	/* With no columns to scan, core projects from the table's row type. */
	if (plan->plan->targetlist == NIL && state->tree.setting.site->request.targets == NIL)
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
	stride_close_tree(&((LazyScanState *) node)->tree);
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

PartitionTree *
stride_tree_of(PlanState *node)
{
	if (!IsA(node, CustomScanState) || ((CustomScanState *) node)->methods != &exec_methods)
		return NULL;
	return &((LazyScanState *) node)->tree;
}

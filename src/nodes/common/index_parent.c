/*
 * index_parent.c
 *		A custom node whose one child is a stock index scan, and whose rows are the child's.
 */
#include "postgres.h"

#include "access/relscan.h"

#include "compat/planner.h"
#include "nodes/common/index_parent.h"

CustomPath *
stride_index_parent_path(IndexPath *child, const CustomPathMethods *methods)
{
	CustomPath *node = makeNode(CustomPath);

	Assert(child->path.param_info == NULL);
	node->path.pathtype = T_CustomScan;
	node->path.parent = child->path.parent;
	node->path.pathtarget = child->path.pathtarget;
	node->path.pathkeys = child->path.pathkeys;
	node->path.parallel_safe = child->path.parallel_safe;
	node->custom_paths = list_make1(child);
	node->methods = methods;
	return node;
}

Plan *
stride_index_parent_plan(CustomPath *path, List *tlist, List *child_plans,
						 const CustomScanMethods *methods)
{
	CustomScan *plan = makeNode(CustomScan);
	Plan *child = linitial(child_plans);

	/* The planner gates both us and the child with any one-time filter. Ours is enough. */
	if (IsA(child, Result))
	{
		child = outerPlan(child);
		child->targetlist = copyObject(tlist);
	}
	if (!IsA(child, IndexScan) && !IsA(child, IndexOnlyScan))
		elog(ERROR, "unexpected child of %s: %d", methods->CustomName, (int) nodeTag(child));

	/* The child checks every clause, and its output is ours. */
	plan->scan.plan.targetlist = tlist;
	plan->custom_scan_tlist = copyObject(tlist);
	plan->custom_plans = list_make1(child);
	plan->custom_private = path->custom_private;
	plan->methods = methods;
	return &plan->scan.plan;
}

Node *
stride_index_parent_state(Size size, const CustomExecMethods *methods)
{
	CustomScanState *node = palloc0(size);

	Assert(size >= sizeof(IndexParentState));
	NodeSetTag(node, T_CustomScanState);
	node->methods = methods;
	return (Node *) node;
}

void
stride_index_parent_begin(CustomScanState *node, EState *estate, int eflags)
{
	IndexParentState *state = (IndexParentState *) node;
	PlanState *self = &node->ss.ps;

	Assert(!(eflags & (EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK)));
	state->child =
		ExecInitNode(linitial(castNode(CustomScan, self->plan)->custom_plans), estate, eflags);
	node->custom_ps = list_make1(state->child);

	/* The node above receives the child's own slots. */
	self->resultops = ExecGetResultSlotOps(state->child, &self->resultopsfixed);
	self->resultopsset = true;
}

pg_noinline void
stride_begin_child_scan(IndexParentState *state)
{
	Assert(state->scan == NULL);
	if (IsA(state->child, IndexOnlyScanState))
	{
		IndexOnlyScanState *child = (IndexOnlyScanState *) state->child;

		Assert(child->ioss_ScanDesc == NULL);
		state->scan = child->ioss_ScanDesc = begin_node_index_scan(child, ioss);
		state->scan->xs_want_itup = true;
	}
	else
	{
		IndexScanState *child = castNode(IndexScanState, state->child);

		Assert(child->iss_ScanDesc == NULL);
		state->scan = child->iss_ScanDesc = begin_node_index_scan(child, iss);
	}
}

void
stride_index_parent_rescan(CustomScanState *node)
{
	IndexParentState *state = (IndexParentState *) node;

	if (node->ss.ps.chgParam != NULL)
		UpdateChangedParamSet(state->child, node->ss.ps.chgParam);

	/* A child whose parameters changed rescans itself at its next fetch. */
	if (state->scan != NULL && state->child->chgParam == NULL)
		ExecReScan(state->child);
}

void
stride_index_parent_end(CustomScanState *node)
{
	ExecEndNode(((IndexParentState *) node)->child);
}

/*
 * node.c
 *		The StrideDistinctScan node, from path to execution.
 *
 * The node passes on the rows of a stock index scan, and after each tells the engine to leave that
 * row's group. Visibility, filters, predicate locks and projection are thus stock's work, and are
 * done before a group is left. The plan above removes duplicates all the same, so the result does
 * not depend on whether anything was skipped.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "nodes/extensible.h"

#include "am/control.h"
#include "compat/planner.h"
#include "nodes/distinct/node.h"

#define NODE_NAME "StrideDistinctScan"

typedef struct DistinctScanState
{
	CustomScanState custom;
	PlanState *child;
	IndexScanDesc scan; /* the child's; NULL until the first fetch */
	int ncolumns;
	bool in_group; /* the last fetch returned a row, whose group is yet to be left */
} DistinctScanState;

static void
begin_node(CustomScanState *node, EState *estate, int eflags)
{
	DistinctScanState *state = (DistinctScanState *) node;
	PlanState *self = &node->ss.ps;
	CustomScan *plan = castNode(CustomScan, self->plan);

	Assert(!(eflags & (EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK)));
	state->ncolumns = intVal(linitial(plan->custom_private));
	state->child = ExecInitNode(linitial(plan->custom_plans), estate, eflags);
	node->custom_ps = list_make1(state->child);

	/* The parent receives the child's own slots. */
	self->resultops = ExecGetResultSlotOps(state->child, &self->resultopsfixed);
	self->resultopsset = true;
}

/* The child would begin its scan within its first fetch, too late to tell the engine of groups. */
static pg_noinline void
begin_child_scan(DistinctScanState *state)
{
	if (IsA(state->child, IndexOnlyScanState))
	{
		IndexOnlyScanState *child = (IndexOnlyScanState *) state->child;

		state->scan = child->ioss_ScanDesc = begin_node_index_scan(child, ioss);
		state->scan->xs_want_itup = true;
	}
	else
	{
		IndexScanState *child = castNode(IndexScanState, state->child);

		state->scan = child->iss_ScanDesc = begin_node_index_scan(child, iss);
	}
	stride_scan_expect_groups(state->scan, state->ncolumns);

	/* Computes the scan keys and hands them to the index. */
	ExecReScan(state->child);
}

static TupleTableSlot *
next_group(CustomScanState *node)
{
	DistinctScanState *state = (DistinctScanState *) node;
	TupleTableSlot *row;

	/* Leave only now, since the last row may have pointed into the scan's memory. */
	if (likely(state->in_group))
		stride_scan_leave_group(state->scan);
	else if (state->scan == NULL)
		begin_child_scan(state);

	row = ExecProcNode(state->child);
	state->in_group = !TupIsNull(row);
	return row;
}

static void
rescan_node(CustomScanState *node)
{
	DistinctScanState *state = (DistinctScanState *) node;

	state->in_group = false;
	if (node->ss.ps.chgParam != NULL)
		UpdateChangedParamSet(state->child, node->ss.ps.chgParam);

	/* A child whose parameters changed rescans itself at its next fetch. */
	if (state->scan != NULL && state->child->chgParam == NULL)
		ExecReScan(state->child);
}

static void
end_node(CustomScanState *node)
{
	ExecEndNode(((DistinctScanState *) node)->child);
}

static void
explain_node(CustomScanState *node, List *ancestors, ExplainState *explain)
{
	ExplainPropertyInteger("Prefix Columns", NULL, ((DistinctScanState *) node)->ncolumns, explain);
}

static const CustomExecMethods exec_methods = {
	.CustomName = NODE_NAME,
	.BeginCustomScan = begin_node,
	.ExecCustomScan = next_group,
	.ReScanCustomScan = rescan_node,
	.EndCustomScan = end_node,
	.ExplainCustomScan = explain_node,
};

static Node *
create_state(CustomScan *plan)
{
	CustomScanState *node = palloc0(sizeof(DistinctScanState));

	NodeSetTag(node, T_CustomScanState);
	node->methods = &exec_methods;
	return (Node *) node;
}

static const CustomScanMethods scan_methods = {
	.CustomName = NODE_NAME,
	.CreateCustomScanState = create_state,
};

static Plan *
create_node_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
				 List *child_plans)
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
		elog(ERROR, "unexpected child of " NODE_NAME ": %d", (int) nodeTag(child));

	/* The child checks every clause, and its output is ours. */
	plan->scan.plan.targetlist = tlist;
	plan->custom_scan_tlist = copyObject(tlist);
	plan->custom_plans = list_make1(child);
	plan->custom_private = path->custom_private;
	plan->methods = &scan_methods;
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {
	.CustomName = NODE_NAME,
	.PlanCustomPath = create_node_plan,
};

Path *
stride_make_distinct_node_path(IndexPath *scan, int ncolumns)
{
	CustomPath *node = makeNode(CustomPath);

	node->path.pathtype = T_CustomScan;
	node->path.parent = scan->path.parent;
	node->path.pathtarget = scan->path.pathtarget;
	node->path.pathkeys = scan->path.pathkeys;
	node->path.parallel_safe = scan->path.parallel_safe;
	node->custom_paths = list_make1(scan);
	node->custom_private = list_make1(makeInteger(ncolumns));
	node->methods = &path_methods;
	return &node->path;
}

void
stride_register_distinct_node(void)
{
	RegisterCustomScanMethods(&scan_methods);
}

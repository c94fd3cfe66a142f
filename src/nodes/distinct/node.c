/*
 * node.c
 *		The StrideDistinctScan node, from path to execution.
 *
 * The node passes on the rows of a stock index scan, and after each tells our engine to leave that
 * row's group. So a group is left only at a row that is visible and passes every filter. The plan
 * above removes duplicates all the same, and the result does not depend on whether any were
 * skipped.
 */
#include "postgres.h"

#include "am/control.h"
#include "compat/planner.h"
#include "nodes/common/index_parent.h"
#include "nodes/distinct/node.h"

#define NODE_NAME "StrideDistinctScan"

typedef struct DistinctScanState
{
	IndexParentState parent;
	bool in_group; /* the last fetch returned a row, whose group is yet to be left */
} DistinctScanState;

static int
prefix_columns(CustomScanState *node)
{
	return intVal(linitial(castNode(CustomScan, node->ss.ps.plan)->custom_private));
}

static TupleTableSlot *
next_group(CustomScanState *node)
{
	DistinctScanState *state = (DistinctScanState *) node;
	IndexParentState *parent = &state->parent;
	TupleTableSlot *row;

	/* Leave only now, since the last row may have pointed into the scan's memory. */
	if (likely(state->in_group))
		stride_scan_leave_group(parent->scan);
	else if (parent->scan == NULL)
	{
		stride_begin_child_scan(parent);
		stride_scan_expect_groups(parent->scan, prefix_columns(node));
		ExecReScan(parent->child);
	}

	row = ExecProcNode(parent->child);
	state->in_group = !TupIsNull(row);
	return row;
}

static void
rescan_node(CustomScanState *node)
{
	((DistinctScanState *) node)->in_group = false;
	stride_index_parent_rescan(node);
}

static void
explain_node(CustomScanState *node, List *ancestors, ExplainState *explain)
{
	ExplainPropertyInteger("Prefix Columns", NULL, prefix_columns(node), explain);
}

static const CustomExecMethods exec_methods = {
	.CustomName = NODE_NAME,
	.BeginCustomScan = stride_index_parent_begin,
	.ExecCustomScan = next_group,
	.ReScanCustomScan = rescan_node,
	.EndCustomScan = stride_index_parent_end,
	.ExplainCustomScan = explain_node,
};

static Node *
create_state(CustomScan *plan)
{
	return stride_index_parent_state(sizeof(DistinctScanState), &exec_methods);
}

static const CustomScanMethods scan_methods = {
	.CustomName = NODE_NAME,
	.CreateCustomScanState = create_state,
};

static Plan *
create_node_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
				 List *child_plans)
{
	return stride_index_parent_plan(path, tlist, child_plans, &scan_methods);
}

static const CustomPathMethods path_methods = {
	.CustomName = NODE_NAME,
	.PlanCustomPath = create_node_plan,
};

Path *
stride_make_distinct_node_path(IndexPath *scan, int ncolumns)
{
	CustomPath *node = stride_index_parent_path(scan, &path_methods);

	Assert(ncolumns > 0 && ncolumns <= scan->indexinfo->nkeycolumns);
	node->custom_private = list_make1(makeInteger(ncolumns));
	return &node->path;
}

void
stride_register_distinct_node(void)
{
	RegisterCustomScanMethods(&scan_methods);
}

/*
 * index_parent.c
 *		A custom node whose children are stock scans of one index, and whose rows are theirs.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "nodes/makefuncs.h"
#include "utils/rel.h"

#include "am/control.h"
#include "am/scan_node.h"
#include "compat/planner.h"
#include "nodes/common/index_parent.h"

Path *
stride_index_parent_path(List *scans, const JoinValues *values, int values_column, List *details,
						 const CustomPathMethods *methods)
{
	CustomPath *node = makeNode(CustomPath);
	IndexPath *first = linitial_node(IndexPath, scans);
	List *values_key = NIL;

	Assert(first->path.param_info == NULL && list_length(scans) <= MAX_PASSES);
	if (values_column >= 0)
		values_key = list_make2(list_make1_int(values_column),
								list_make2_oid(values->type, values->collation));
	node->path.pathtype = T_CustomScan;
	node->path.parent = first->path.parent;
	node->path.pathtarget = first->path.pathtarget;
	node->path.parallel_safe = first->path.parallel_safe;
	node->custom_paths = scans;
	node->custom_private = list_make2(values_key, details);
	node->methods = methods;
	return &node->path;
}

Plan *
stride_index_parent_plan(CustomPath *path, List *tlist, List *child_plans,
						 const CustomScanMethods *methods)
{
	CustomScan *plan = makeNode(CustomScan);
	ListCell *cell;

	foreach(cell, child_plans)
	{
		Plan *child = lfirst(cell);

		/* The planner gates both us and the child with any one-time filter. Ours is enough. */
		if (IsA(child, Result))
		{
			child = outerPlan(child);
			child->targetlist = copyObject(tlist);
		}
		if (!IsA(child, IndexScan) && !IsA(child, IndexOnlyScan))
			elog(ERROR, "unexpected child of %s: %d", methods->CustomName, (int) nodeTag(child));
		plan->custom_plans = lappend(plan->custom_plans, child);
	}

	/* The children check every clause, and their output is ours. */
	plan->scan.plan.targetlist = tlist;
	plan->custom_scan_tlist = copyObject(tlist);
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
stride_index_parent_begin(CustomScanState *node, EState *estate, int eflags, Counter counter)
{
	IndexParentState *state = (IndexParentState *) node;
	PlanState *self = &node->ss.ps;
	CustomScan *plan = castNode(CustomScan, self->plan);
	List *values_key = linitial(plan->custom_private);
	ListCell *cell;

	Assert(!(eflags & (EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK)));
	state->counter = counter;
	foreach(cell, plan->custom_plans)
	{
		IndexPass *pass = &state->passes[state->npasses++];

		pass->child = ExecInitNode(lfirst(cell), estate, eflags);
		pass->course.values = values_key != NIL ? &state->values_key : NULL;
		node->custom_ps = lappend(node->custom_ps, pass->child);
	}
	if (values_key != NIL)
		state->values_key =
			(ScanKeyData){.sk_flags = SK_SEARCHARRAY,
						  .sk_attno = (AttrNumber) (linitial_int(linitial(values_key)) + 1),
						  .sk_strategy = BTEqualStrategyNumber,
						  .sk_subtype = linitial_oid(lsecond(values_key)),
						  .sk_collation = lsecond_oid(lsecond(values_key))};

	/* The node above receives the children's own slots. */
	self->resultops = ExecGetResultSlotOps(state->passes[0].child, &self->resultopsfixed);
	self->resultopsfixed &= state->npasses == 1;
	self->resultopsset = true;
}

/* The child would begin its scan within its first fetch, too late for us to direct it. */
static void
begin_child_scan(IndexPass *pass)
{
	pass->scan = stride_begin_node_scan(pass->child);
	stride_scan_direct(pass->scan, &pass->course);
}

/* An aggregate of only some rows could make HAVING or an output fail, where all rows would not. */
static bool
has_given_up(GuardLink *guard)
{
	if (guard == NULL || guard->meter.stopped_by == NULL)
		return false;
	if (guard->aggregate != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(guard->aggregate->state->es_query_cxt);

		guard->aggregate->qual = ExecInitQual(list_make1(makeBoolConst(false, false)), NULL);
		guard->aggregate = NULL;
		MemoryContextSwitchTo(caller);
	}
	return true;
}

pg_noinline IndexPass *
stride_start_next_pass(IndexParentState *state)
{
	IndexPass *pass = &state->passes[state->nstarted];

	if (has_given_up(state->guard) || state->nstarted == state->npasses)
		return NULL;
	if (state->guard != NULL && state->guard->is_metered)
	{
		pass->course.meter = &state->guard->meter;
		state->values_key.sk_argument = state->guard->values;
	}
	else if (pass->course.values != NULL || pass->course.nmerge_keys > 0)
		elog(ERROR, "%s has no guard", state->custom.methods->CustomName);

	if (pass->scan == NULL)
		begin_child_scan(pass);
	if (has_given_up(state->guard))
		return NULL;
	ExecReScan(pass->child);
	if (state->nstarted++ == 0)
		stride_count(RelationGetRelid(pass->scan->indexRelation), state->counter, 1);
	return pass;
}

/* Each child is rescanned as its pass starts. */
void
stride_index_parent_rescan(CustomScanState *node)
{
	IndexParentState *state = (IndexParentState *) node;

	for (int i = 0; i < state->npasses && node->ss.ps.chgParam != NULL; i++)
		UpdateChangedParamSet(state->passes[i].child, node->ss.ps.chgParam);
	state->nstarted = 0;
}

void
stride_index_parent_end(CustomScanState *node)
{
	IndexParentState *state = (IndexParentState *) node;

	for (int i = 0; i < state->npasses; i++)
		ExecEndNode(state->passes[i].child);
}

void
stride_index_parent_explain(CustomScanState *node, ExplainState *explain)
{
	const IndexParentState *state = (IndexParentState *) node;

	if (state->passes[0].course.values != NULL)
		ExplainPropertyInteger("Joined Column", NULL, state->values_key.sk_attno, explain);
}

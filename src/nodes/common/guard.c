/*
 * guard.c
 *		The StrideGuard node, which hands a query to stock's plan if ours proves costly.
 *
 * Our plan runs on a meter. If that stops, its scans end at once, and whatever it still returns is
 * discarded. Stock's plan then continues after the last row delivered. It is initialised with ours,
 * so it has its locks in time, but EXPLAIN shows it only if it has run.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/memutils.h"

#include "am/scan_node.h"
#include "compat/planner.h"
#include "nodes/common/delivered.h"
#include "nodes/common/guard.h"
#include "nodes/common/index_parent.h"

#define NODE_NAME "StrideGuard"

typedef struct GuardState
{
	CustomScanState custom;
	PlanState *ours; /* NULL in a recheck of one row */
	PlanState *stock;
	bool has_given_up; /* which is for good */
	PlanState *values; /* may be NULL */
	LimitState *limit; /* that takes its rows; may be NULL */

	GuardLink link;
	MemoryContext values_context;
	DeliveredRows *delivered;
	bool has_started;
	int nmarked;		 /* see mark_changed */
	TupleTableSlot *row; /* the last of ours */
} GuardState;

static void (*prepare_plan)(PlanState *plan);

static void *
detail(const GuardState *state, GuardDetail which)
{
	return list_nth(castNode(CustomScan, state->custom.ss.ps.plan)->custom_private, which);
}

static bool
is_guard(const PlanState *node)
{
	return IsA(node, CustomScanState) &&
		   castNode(CustomScan, node->plan)->methods == &stride_guard_methods;
}

/* A sub-select's scans are not ours to stop. They lie under its own guard, or its own grouping. */
static bool
link_scans(PlanState *node, GuardState *state)
{
	if (is_index_parent(node))
	{
		IndexParentState *parent = (IndexParentState *) node;

		parent->guard = &state->link;
		if (state->link.index == NULL)
			state->link.index = stride_node_index(parent->passes[0].child);
	}
	else if (!is_guard(node) &&
			 (node == state->ours || !(IsA(node, AggState) || IsA(node, GroupState) ||
									   IsA(node, UniqueState) || IsA(node, WindowAggState))))
		planstate_tree_walker(node, link_scans, state);
	return false;
}

static void
begin_node(CustomScanState *node, EState *estate, int eflags)
{
	GuardState *state = (GuardState *) node;
	PlanState *self = &node->ss.ps;
	List *plans = castNode(CustomScan, self->plan)->custom_plans;

	Assert(!(eflags & (EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK)));
	state->delivered = stride_delivered_create(
		estate, self->ps_ResultTupleDesc, detail(state, GUARD_ORDER),
		boolVal(detail(state, GUARD_IS_UNIQUE)), detail(state, GUARD_TELLING_COLUMNS));

	/* The node above receives either child's own slots. */
	self->resultopsfixed = false;
	self->resultopsset = true;

	state->stock = ExecInitNode(list_nth(plans, GUARD_STOCK), estate, eflags);
	if (estate->es_epq_active != NULL)
		return;

	state->ours = ExecInitNode(list_nth(plans, GUARD_OURS), estate, eflags);
	node->custom_ps = list_make1(state->ours);
	state->link.aggregate = IsA(state->ours, AggState) ? state->ours : NULL;
	state->link.is_metered = floatVal(detail(state, GUARD_ALLOWANCE)) != UNMETERED;
	state->link.row_cost = floatVal(detail(state, GUARD_ROW_COST));
	link_scans(state->ours, state);
	if (list_length(plans) > GUARD_VALUES)
	{
		state->values = ExecInitNode(list_nth(plans, GUARD_VALUES), estate, eflags);
		node->custom_ps = lappend(node->custom_ps, state->values);
		state->values_context =
			AllocSetContextCreate(CurrentMemoryContext, "pg_stride values", ALLOCSET_DEFAULT_SIZES);
	}
}

void
stride_guard_meet_limit(LimitState *limit)
{
	PlanState *child = outerPlanState(limit);

	/* A projection neither adds rows nor drops any. */
	if (IsA(child, ResultState) && outerPlanState(child) != NULL && child->qual == NULL)
		child = outerPlanState(child);
	if (is_guard(child))
		((GuardState *) child)->limit = limit;
}

/* Lets a sort keep only the rows that the Limit will take, as it would with nothing in between. */
static void
pass_bound(const GuardState *state, PlanState *child)
{
	const LimitState *limit = state->limit;

	if (limit != NULL)
		ExecSetTupleBound(limit->noCount || limit->limitOption == LIMIT_OPTION_WITH_TIES ||
								  limit->count > PG_INT64_MAX - limit->offset
							  ? -1
							  : limit->count + limit->offset,
						  child);
}

static void
read_values(GuardState *state)
{
	Meter *meter = &state->link.meter;
	Oid type = TupleDescAttr(ExecGetResultType(state->values), 0)->atttypid;
	ArrayBuildState *array;

	MemoryContextReset(state->values_context);
	array = initArrayResult(type, state->values_context, true);
	while (meter_charge(meter, meter->entry_cost))
	{
		TupleTableSlot *row = ExecProcNode(state->values);
		bool is_null;
		Datum value;

		if (TupIsNull(row))
		{
			state->link.values = makeArrayResult(array, state->values_context);
			return;
		}
		value = slot_getattr(row, 1, &is_null);
		if (!is_null)
			accumArrayResult(array, value, false, type, state->values_context);
		if (MemoryContextMemAllocated(array->mcontext, false) >
			Min((Size) work_mem * 1024, MaxAllocSize / 2))
			meter_stop(meter, "work_mem");
	}
}

static pg_noinline void
start_ours(GuardState *state)
{
	GuardLink *link = &state->link;

	link->meter = (Meter){.allowance = floatVal(detail(state, GUARD_ALLOWANCE)),
						  .page_cost = floatVal(detail(state, GUARD_PAGE_COST)),
						  .entry_cost = 2 * cpu_tuple_cost + cpu_index_tuple_cost};
	link->meter.left = link->meter.allowance;
	link->meter.lookup_cost = Min(LOOKUP_COST, link->meter.page_cost);
	link->rows_to_skip = state->limit != NULL ? state->limit->offset : 0;
	state->has_started = true;
	pass_bound(state, state->ours);

	if (state->values != NULL && link->values == (Datum) 0)
	{
		meter_set_rate(&link->meter, link->meter.lookup_cost);
		read_values(state);
		meter_set_rate(&link->meter, 0);
	}
}

static pg_noinline void
give_up(GuardState *state)
{
	MemoryContext caller = MemoryContextSwitchTo(state->custom.ss.ps.state->es_query_cxt);

	state->has_given_up = true;
	if (state->link.index != NULL)
		stride_count(RelationGetRelid(state->link.index), COUNTER_PLANS_GIVEN_UP, 1);
	state->custom.custom_ps = lappend(state->custom.custom_ps, state->stock);
	prepare_plan(state->stock);
	pass_bound(state, state->stock);
	MemoryContextSwitchTo(caller);
}

static pg_noinline TupleTableSlot *
next_stock_row(GuardState *state)
{
	ExprContext *context = state->custom.ss.ps.ps_ExprContext;

	for (;;)
	{
		TupleTableSlot *row = ExecProcNode(state->stock);
		MemoryContext caller;
		bool is_covered;

		if (TupIsNull(row))
			return NULL;
		ResetExprContext(context);
		caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
		is_covered = stride_delivered_covers(state->delivered, row);
		MemoryContextSwitchTo(caller);
		if (!is_covered)
			return row;
	}
}

static TupleTableSlot *
next_row(CustomScanState *node)
{
	GuardState *state = (GuardState *) node;
	GuardLink *link = &state->link;
	Meter *meter = &link->meter;

	if (unlikely(state->ours == NULL && !state->has_given_up))
		give_up(state);
	if (unlikely(state->has_given_up))
		return next_stock_row(state);

	/* The Limit counts the rows that were skipped, but does not look at them. Any will do. */
	if (link->rows_skipped > 0)
	{
		link->rows_skipped--;
		return state->row;
	}

	if (unlikely(!state->has_started) && meter->stopped_by == NULL)
		start_ours(state);
	if (likely(meter->stopped_by == NULL))
	{
		meter_set_rate(meter, meter->lookup_cost);
		state->row = ExecProcNode(state->ours);
		meter_set_rate(meter, 0);
	}
	if (unlikely(meter->stopped_by != NULL))
	{
		give_up(state);
		return next_stock_row(state);
	}
	if (TupIsNull(state->row))
	{
		link->rows_skipped = 0;
		return NULL;
	}
	if (!link->is_metered)
		return state->row;

	/* Stock's plan would have had to fetch, and join, this row too. */
	meter_refund(meter,
				 Min(link->fetch_cost, meter->page_cost - meter->lookup_cost) + link->row_cost);
	if (!stride_delivered_add(state->delivered, state->row, link->rows_skipped))
		meter_stop(meter, "work_mem");
	return state->row;
}

/* Our scans depend on the values, which the planner does not know. So do the nodes above them. */
static bool
mark_changed(PlanState *node, GuardState *state)
{
	int nmarked = state->nmarked;

	if (is_index_parent(node))
		state->nmarked += ((IndexParentState *) node)->guard == &state->link;
	else
		planstate_tree_walker(node, mark_changed, state);
	if (state->nmarked > nmarked)
		node->chgParam = bms_add_members(node->chgParam, state->values->chgParam);
	return false;
}

static void
pass_changed_params(CustomScanState *node, PlanState *child)
{
	if (child != NULL && node->ss.ps.chgParam != NULL)
		UpdateChangedParamSet(child, node->ss.ps.chgParam);
}

static void
rescan_child(PlanState *child)
{
	/* One whose parameters changed rescans itself at its next fetch. */
	if (child != NULL && child->chgParam == NULL)
		ExecReScan(child);
}

/* Nodes of ours that were cut short may have kept their rows, so that plan never runs again. */
static void
rescan_node(CustomScanState *node)
{
	GuardState *state = (GuardState *) node;

	pass_changed_params(node, state->ours);
	pass_changed_params(node, state->stock);
	pass_changed_params(node, state->values);
	stride_delivered_forget(state->delivered);
	state->link.rows_skipped = 0;
	state->has_started = false;

	if (state->has_given_up || state->ours == NULL)
	{
		pass_bound(state, state->stock);
		rescan_child(state->stock);
		return;
	}
	if (state->values != NULL && state->values->chgParam != NULL)
	{
		state->link.values = (Datum) 0;
		state->nmarked = 0;
		mark_changed(state->ours, state);
	}
	pass_bound(state, state->ours);
	rescan_child(state->ours);
}

static void
end_node(CustomScanState *node)
{
	GuardState *state = (GuardState *) node;

	ExecEndNode(state->values);
	ExecEndNode(state->ours);
	ExecEndNode(state->stock);
}

static void
explain_node(CustomScanState *node, List *ancestors, ExplainState *explain)
{
	const GuardState *state = (GuardState *) node;

	if (state->has_given_up)
		ExplainPropertyText("Gave Up", state->link.meter.stopped_by, explain);
}

static const CustomExecMethods exec_methods = {
	.CustomName = NODE_NAME,
	.BeginCustomScan = begin_node,
	.ExecCustomScan = next_row,
	.ReScanCustomScan = rescan_node,
	.EndCustomScan = end_node,
	.ExplainCustomScan = explain_node,
};

static Node *
create_state(CustomScan *plan)
{
	GuardState *state = palloc0(sizeof(GuardState));

	NodeSetTag(state, T_CustomScanState);
	state->custom.methods = &exec_methods;
	return (Node *) state;
}

const CustomScanMethods stride_guard_methods = {
	.CustomName = NODE_NAME,
	.CreateCustomScanState = create_state,
};

void
stride_register_guard(void (*prepare)(PlanState *plan))
{
	prepare_plan = prepare;
	RegisterCustomScanMethods(&stride_guard_methods);
}

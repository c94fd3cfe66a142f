/*
 * demand.c
 *		How many more rows the rest of a plan is certain to ask of a join.
 *
 * A join reads no further ahead than this. So it reads no row and no leaf that stock would not, and
 * takes no other lock, however selective its outer side and wherever a LIMIT or a cursor stops.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "executor/call.h"
#include "executor/demand.h"
#include "executor/node_state.h"

typedef struct PlanLink
{
	PlanState *node;
	const struct PlanLink *parent; /* NULL at the top of the plan, or of a sub-select */
	bool is_drained;			   /* a sub-select that is always read to its end */
} PlanLink;

static Demand *
demand_of(const PlanState *node)
{
	return IsA(node, NestLoopState) ? own_state(node) : NULL;
}

/* What a walk over a statement has found. */
typedef struct Linking
{
	PlanLink *parent;
	List *cte_scans;	   /* their links */
	List *drained;		   /* the top nodes of such sub-selects */
	bool has_unseen_nodes; /* as a custom node may, which could read a WITH too */
} Linking;

static PlanLink *
create_link(PlanState *node, const PlanLink *parent)
{
	PlanLink *link = MemoryContextAlloc(node->state->es_query_cxt, sizeof(PlanLink));

	*link = (PlanLink){node, parent, false};
	return link;
}

static void
note_drained(List *sub_selects, Linking *linking)
{
	ListCell *cell;

	foreach(cell, sub_selects)
	{
		const SubPlanState *use = lfirst(cell);

		if (use->subplan->subLinkType == ARRAY_SUBLINK || use->subplan->useHashTable)
			linking->drained = lappend(linking->drained, use->planstate);
	}
}

static bool link_child(PlanState *node, Linking *linking);

static PlanLink *
link_tree(PlanState *node, Linking *linking)
{
	PlanLink *parent = linking->parent;
	PlanLink *link = create_link(node, parent);

	if (demand_of(node) != NULL)
		demand_of(node)->link = link;
	if (IsA(node, CteScanState))
		linking->cte_scans = lappend(linking->cte_scans, link);
	linking->has_unseen_nodes |= IsA(node, CustomScanState);
	note_drained(node->initPlan, linking);
	note_drained(node->subPlan, linking);

	linking->parent = link;
	planstate_tree_walker(node, link_child, linking);
	linking->parent = parent;
	return link;
}

static bool
link_child(PlanState *node, Linking *linking)
{
	if (!list_member_ptr(node->state->es_subplanstates, node))
		link_tree(node, linking);
	return false;
}

/* NULL unless one scan alone reads this WITH, so that it must be the one that asks. */
static const PlanLink *
only_reader(const PlanState *with, List *cte_scans)
{
	const PlanLink *reader = NULL;
	ListCell *cell;

	foreach(cell, cte_scans)
	{
		const PlanLink *scan = lfirst(cell);

		if (((CteScanState *) scan->node)->cteplanstate != with)
			continue;
		if (reader != NULL)
			return NULL;
		reader = scan;
	}
	return reader;
}

/* Nodes do not know their parents. One walk serves all of a statement's joins. */
static void
link_joins(EState *estate)
{
	Linking linking = {NULL, NIL, NIL, stride_executor_call.estate != estate};
	List *sub_selects = NIL;
	ListCell *cell;

	if (stride_executor_call.estate == estate)
		link_tree(stride_executor_call.plan, &linking);
	foreach(cell, estate->es_subplanstates)
	{
		if (lfirst(cell) != NULL)
			sub_selects = lappend(sub_selects, link_tree(lfirst(cell), &linking));
	}
	foreach(cell, sub_selects)
	{
		PlanLink *top = lfirst(cell);

		top->is_drained = list_member_ptr(linking.drained, top->node);
		if (!linking.has_unseen_nodes)
			top->parent = only_reader(top->node, linking.cte_scans);
	}
}

/* Most kinds of sub-select may be left at any row. */
static int64
wanted_at_top(const PlanState *node)
{
	const ExecutorCall *call = &stride_executor_call;

	if (call->estate != node->state || call->plan != node)
		return 1;
	if (call->count == 0 || call->count > ALL_ROWS)
		return ALL_ROWS;
	return (int64) call->count - (int64) node->state->es_processed;
}

static int64
wanted_by_limit(const LimitState *limit, int64 wanted)
{
	int64 to_skip = Max(limit->offset - limit->position, 0);

	if (!limit->noCount)
		wanted = Min(wanted, limit->count - Max(limit->position - limit->offset, 0));
	return wanted > ALL_ROWS - to_skip ? ALL_ROWS : wanted + to_skip;
}

static bool
stops_at_first_match(const NestLoopState *join)
{
	return join->js.single_match || join->js.jointype == JOIN_ANTI;
}

/* Where one input row can give any number of output rows, only "all" says anything. */
static int64
all_or_one(int64 wanted)
{
	return wanted == ALL_ROWS ? ALL_ROWS : 1;
}

static int64
wanted_of_outer_side(NestLoopState *join, int64 wanted)
{
	const Demand *demand = demand_of(&join->js.ps);

	if (wanted == ALL_ROWS || !stops_at_first_match(join))
		return all_or_one(wanted);
	return wanted - (demand != NULL ? demand->rows_held : 0);
}

/* Counts the row that the node is being asked for now. */
static int64
rows_wanted(const PlanLink *link)
{
	PlanState *parent;

	if (link->parent == NULL)
		return link->is_drained ? ALL_ROWS : wanted_at_top(link->node);

	parent = link->parent->node;
	switch (nodeTag(parent))
	{
		case T_HashState:
		case T_SortState:
			return ALL_ROWS;
		case T_ModifyTableState:
			/* SPI can stop at some row of a statement's own RETURNING. */
			if (((ModifyTable *) parent->plan)->canSetTag &&
				((ModifyTable *) parent->plan)->returningLists != NIL)
				return all_or_one(rows_wanted(link->parent));
			return ALL_ROWS;
		case T_AggState:
			if (((AggState *) parent)->aggstrategy == AGG_HASHED ||
				((AggState *) parent)->aggstrategy == AGG_PLAIN)
				return ALL_ROWS;
			return all_or_one(rows_wanted(link->parent));
		case T_SetOpState:
			return ((SetOp *) parent->plan)->strategy == SETOP_HASHED ? ALL_ROWS : 1;
		case T_LimitState:
			return wanted_by_limit((LimitState *) parent, rows_wanted(link->parent));
		case T_NestLoopState:
			if (link->node == outerPlanState(parent))
				return wanted_of_outer_side((NestLoopState *) parent, rows_wanted(link->parent));
			return stops_at_first_match((NestLoopState *) parent) ? 1 : rows_wanted(link->parent);
		case T_HashJoinState:
			/* It looks at one outer row before it builds its table, and stops if that is empty. */
			if (((HashJoinState *) parent)->hj_HashTable == NULL)
				return 1;
			return all_or_one(rows_wanted(link->parent));
		case T_WindowAggState:
			if (((WindowAggState *) parent)->runcondition != NULL)
				return 1;
			return all_or_one(rows_wanted(link->parent));
		case T_GatherState:
		case T_GatherMergeState:
		case T_IncrementalSortState:
		case T_MergeAppendState:
		case T_ProjectSetState:
			return all_or_one(rows_wanted(link->parent));
		case T_AppendState:
			if (((AppendState *) parent)->as_nasyncplans > 0)
				return all_or_one(rows_wanted(link->parent));
			return rows_wanted(link->parent);
		case T_CteScanState:
		case T_GroupState:
		case T_LockRowsState:
		case T_MaterialState:
		case T_RecursiveUnionState:
		case T_ResultState:
		case T_SubqueryScanState:
		case T_UniqueState:
			return rows_wanted(link->parent);
		default:
			return 1;
	}
}

int64
stride_outer_rows_wanted(NestLoopState *join)
{
	Demand *demand = demand_of(&join->js.ps);
	int64 wanted;

	if (demand->link == NULL)
		link_joins(join->js.ps.state);
	if (demand->link == NULL)
	{
		demand->link = create_link(&join->js.ps, NULL);
		return 1;
	}
	wanted = wanted_of_outer_side(join, rows_wanted(demand->link));
	return Max(wanted, 1);
}

/*
 * demand.c
 *		How many more rows the rest of a plan is certain to ask of a join.
 *
 * A join reads no further ahead than this. So it reads no row and no leaf that stock would not, and
 * takes no other lock, however selective its outer side and wherever a LIMIT or a cursor stops.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "executor/demand.h"
#include "executor/node_state.h"

typedef struct PlanLink
{
	PlanState *node;
	const struct PlanLink *parent; /* NULL at the top of the plan, or of a sub-select */
} PlanLink;

ExecutorCall stride_executor_call;

static Demand *
demand_of(const PlanState *node)
{
	return IsA(node, NestLoopState) ? own_state(node) : NULL;
}

static bool link_child(PlanState *node, PlanLink *parent);

static void
link_tree(PlanState *node, const PlanLink *parent)
{
	PlanLink *link = MemoryContextAlloc(node->state->es_query_cxt, sizeof(PlanLink));

	*link = (PlanLink){node, parent};
	if (demand_of(node) != NULL)
		demand_of(node)->link = link;
	planstate_tree_walker(node, link_child, link);
}

static bool
link_child(PlanState *node, PlanLink *parent)
{
	if (!list_member_ptr(node->state->es_subplanstates, node))
		link_tree(node, parent);
	return false;
}

/* Nodes do not know their parents. One walk serves all of a statement's joins. */
static void
link_joins(EState *estate)
{
	ListCell *cell;

	if (stride_executor_call.estate == estate)
		link_tree(stride_executor_call.plan, NULL);
	foreach(cell, estate->es_subplanstates)
	{
		if (lfirst(cell) != NULL)
			link_tree(lfirst(cell), NULL);
	}
}

/* A sub-select may be left at any row. */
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
		return wanted_at_top(link->node);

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
		case T_GroupState:
		case T_LockRowsState:
		case T_MaterialState:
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
		link_tree(&join->js.ps, NULL);
		return 1;
	}
	wanted = wanted_of_outer_side(join, rows_wanted(demand->link));
	return Max(wanted, 1);
}

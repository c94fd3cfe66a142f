/*
 * nested_loop.c
 *		Our own function for a nested loop over an index scan, which can batch its probes.
 *
 * It joins the same rows in the same order as stock's, with the plan's own inner node and
 * expressions. Only two things differ: an outer row may have been read some rows earlier, and the
 * inner scan may start from that round's answer instead of computing its keys and searching.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/settings.h"
#include "executor/nested_loop.h"
#include "executor/node_state.h"
#include "executor/probe_keys.h"
#include "executor/read_ahead.h"

/* Estimated: with fewer, a round costs about what it saves. */
#define FEWEST_ROWS_IN_ROUND 3

/* Chosen so that asking in vain whether a round would pay adds about 1% to the probes. */
#define ROWS_BETWEEN_TRIES 16

typedef struct NestedLoop
{
	Demand demand; /* first, for demand.c */
	bool has_outer_row;
	bool has_match;
	int64 rows_before_try; /* that are joined one at a time */
	ReadAhead *ahead;
} NestedLoop;

static pg_noinline void
try_round(NestedLoop *loop, NestLoopState *node, TupleTableSlot *row)
{
	int64 wanted;

	loop->rows_before_try = Min(ROWS_BETWEEN_TRIES, stride_batched_probe_threshold);
	if (!stride_enabled || !stride_enable_batched_probes)
		return;
	wanted = stride_outer_rows_wanted(node);
	if (wanted < FEWEST_ROWS_IN_ROUND)
		return;

	if (loop->ahead == NULL)
		loop->ahead = stride_read_ahead_create(node, &loop->demand);
	if (loop->ahead == NULL)
		loop->rows_before_try = PG_INT64_MAX;
	else if (stride_begin_round(loop->ahead, row, wanted))
		loop->rows_before_try = 0;
}

static inline void
rescan_inner_side(NestLoopState *node)
{
	PlanState *inner = innerPlanState(node);
	ListCell *cell;

	foreach(cell, ((NestLoop *) node->js.ps.plan)->nestParams)
		inner->chgParam =
			bms_add_member(inner->chgParam, ((NestLoopParam *) lfirst(cell))->paramno);
	ExecReScan(inner);
}

/* Returns false at the end of the outer side. */
static inline bool
move_to_next_outer_row(NestedLoop *loop, NestLoopState *node)
{
	TupleTableSlot *row = NULL;
	bool is_rescanned = false;

	if (loop->demand.rows_held == 0)
	{
		if (loop->ahead != NULL && stride_end_round(loop->ahead))
			return false;
		row = ExecProcNode(outerPlanState(node));
		if (TupIsNull(row))
			return false;
		if (loop->rows_before_try-- <= 0)
			try_round(loop, node, row);
	}
	if (loop->demand.rows_held != 0)
		row = stride_next_held_row(loop->ahead, &is_rescanned);

	node->js.ps.ps_ExprContext->ecxt_outertuple = row;
	set_join_params(node, row);
	if (!is_rescanned)
		rescan_inner_side(node);
	loop->has_outer_row = true;
	loop->has_match = false;
	return true;
}

/* Takes the next inner row, or NULLs at the end. Returns whether the join yields that pair. */
static inline bool
pair_with_next_inner_row(NestedLoop *loop, NestLoopState *node)
{
	ExprContext *context = node->js.ps.ps_ExprContext;
	TupleTableSlot *row = ExecProcNode(innerPlanState(node));

	if (TupIsNull(row))
	{
		/* Only the joins that keep an unmatched row have this slot. */
		context->ecxt_innertuple = node->nl_NullInnerTupleSlot;
		loop->has_outer_row = false;
		return !loop->has_match && node->nl_NullInnerTupleSlot != NULL;
	}

	context->ecxt_innertuple = row;
	if (!ExecQual(node->js.joinqual, context))
	{
		InstrCountFiltered1(node, 1);
		return false;
	}
	loop->has_match = true;
	loop->has_outer_row = !node->js.single_match && node->js.jointype != JOIN_ANTI;
	return node->js.jointype != JOIN_ANTI;
}

static pg_attribute_hot __attribute__((flatten)) TupleTableSlot *
next_row(PlanState *self)
{
	NestLoopState *node = (NestLoopState *) self;
	NestedLoop *loop = own_state(self);

	/* We never set this, so it tells of a rescan. */
	if (unlikely(node->nl_NeedNewOuter))
	{
		node->nl_NeedNewOuter = loop->has_outer_row = false;
		if (loop->ahead != NULL)
			(void) stride_end_round(loop->ahead);
	}

	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		ResetExprContext(self->ps_ExprContext);
		if (!loop->has_outer_row && !move_to_next_outer_row(loop, node))
			return NULL;
		if (!pair_with_next_inner_row(loop, node))
			continue;
		if (ExecQual(self->qual, self->ps_ExprContext))
			return ExecProject(self->ps_ProjInfo);
		InstrCountFiltered2(node, 1);
	}
}

void
stride_take_nested_loop(NestLoopState *node)
{
	static ExecProcNodeMtd stock_function = NULL;
	PlanState *self = &node->js.ps;
	NestedLoop *loop;

	if (!stride_enable_batched_probes || ((NestLoop *) self->plan)->nestParams == NIL ||
		inner_index_scan(node) == NULL || !runs_by_stock_function(self, &stock_function) ||
		is_in_recheck(self))
		return;
	loop = create_own_state(self, sizeof(NestedLoop));
	loop->rows_before_try = stride_batched_probe_threshold;
	run_node_by(self, next_row);
}

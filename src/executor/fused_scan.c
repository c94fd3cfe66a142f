/*
 * fused_scan.c
 *		An index-only scan that adds its entries straight to the aggregates above it.
 *
 * Stock's Agg node stays. Whenever it asks for a row, it has just advanced the states of the last
 * one's group. So the scan first adds to those states the entries that follow on the same leaf, as
 * far as they are all-visible and plainly in that group. Any other entry goes up as a row. Starting
 * and finishing groups, HAVING, spilling and partial results thus remain stock's.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "parser/parsetree.h"

#include "am/attach.h"
#include "am/control.h"
#include "base/settings.h"
#include "executor/fold.h"
#include "executor/fused_scan.h"
#include "executor/index_only.h"
#include "executor/node_state.h"

/* Estimated: setting up takes as long as so many rows, so a short count pays nothing. */
#define ROWS_BEFORE_FUSING 4

typedef struct Fusion
{
	AggState *node;
	List *instruments; /* of the nodes that each row would have come through */
	int nrows;		   /* returned so far, until the folds are made */
	int group_columns; /* entries that are equal in so many are in one group */
	uint64 ngroups;	   /* in the hash table, when we last looked */
	Fold *folds;	   /* one for each state; NULL if some state has none */
} Fusion;

#define NO_COLUMN (-1)

/* The index column that is one of the scan's outputs. */
static int
column_of_output(const Plan *scan, AttrNumber output)
{
	const Var *var = (Var *) get_tle_by_resno(scan->targetlist, output)->expr;

	return IsA(var, Var) && var->varno == INDEX_VAR ? var->varattno - 1 : NO_COLUMN;
}

/* A row that is not returned must have had nothing to compute. */
static bool
returns_only_columns(const Plan *scan)
{
	for (int output = 1; output <= list_length(scan->targetlist); output++)
	{
		if (column_of_output(scan, (AttrNumber) output) < 0)
			return false;
	}
	return true;
}

static bool
make_fold(Fusion *fusion, const IndexOnlyScanState *scan, const AggStatePerAggData *aggregate)
{
	FoldKind kind = stride_fold_kind(aggregate->aggref);
	List *arguments = aggregate->aggref->args;
	TupleDesc columns = RelationGetDescr(scan->ioss_RelationDesc);
	int column = NO_COLUMN;

	if (kind == FOLD_NONE)
		return false;
	if (arguments != NIL)
	{
		Expr *argument = linitial_node(TargetEntry, arguments)->expr;

		while (IsA(argument, RelabelType))
			argument = ((RelabelType *) argument)->arg;
		if (IsA(argument, Var))
			column = column_of_output(scan->ss.ps.plan, ((Var *) argument)->varattno);
		else if (kind != FOLD_COUNT || !IsA(argument, Const) || ((Const *) argument)->constisnull)
			return false;
	}
	fusion->folds[aggregate->transno] =
		stride_fold_create(kind, &fusion->node->pertrans[aggregate->transno], columns, column);
	return true;
}

static bool
make_folds(Fusion *fusion, const IndexOnlyScanState *scan)
{
	const AggState *node = fusion->node;
	const Agg *plan = (Agg *) node->ss.ps.plan;

	if (!returns_only_columns(scan->ss.ps.plan))
		return false;
	for (int i = 0; i < plan->numCols; i++)
		fusion->group_columns =
			Max(fusion->group_columns, column_of_output(scan->ss.ps.plan, plan->grpColIdx[i]) + 1);
	if (fusion->group_columns > IndexRelationGetNumberOfKeyAttributes(scan->ioss_RelationDesc))
		return false;

	fusion->folds =
		MemoryContextAllocZero(node->ss.ps.state->es_query_cxt, node->numtrans * sizeof(Fold));
	for (int i = 0; i < node->numaggs; i++)
	{
		if (node->peragg[i].aggref == NULL || !make_fold(fusion, scan, &node->peragg[i]))
			return false;
	}
	return true;
}

/*
 * NULL if the last row went to disk instead, for lack of room for its group. Also if it began a
 * hashed group: the next lookup may grow the table, and that decides the order of the output.
 */
static inline AggStatePerGroup
states_of_last_row(Fusion *fusion)
{
	const AggState *node = fusion->node;
	bool is_new_group = fusion->ngroups != node->hash_ngroups_current;

	if (node->aggstrategy != AGG_HASHED)
		return node->pergroups[0];
	fusion->ngroups = node->hash_ngroups_current;
	return is_new_group ? NULL : node->hash_pergroup[0];
}

static inline void
fold_coming_entries(Fusion *fusion, IndexOnlyScanState *scan)
{
	AggState *node = fusion->node;
	AggStatePerGroup states = states_of_last_row(fusion);
	const Batch *batch;
	MemoryContext caller;
	ListCell *cell;
	int count;

	if (states == NULL)
		return;
	count = stride_scan_take_alike(scan->ioss_ScanDesc, fusion->group_columns, &batch);
	if (count == 0)
		return;

	caller = MemoryContextSwitchTo(node->tmpcontext->ecxt_per_tuple_memory);
	for (int i = 0; i < node->numtrans; i++)
		stride_fold(&fusion->folds[i], &states[i], batch, batch->current + 1 - count, count);
	MemoryContextSwitchTo(caller);
	foreach(cell, fusion->instruments)
		((Instrumentation *) lfirst(cell))->tuplecount += count;
}

static pg_noinline void
start_fusing(Fusion *fusion, IndexOnlyScanState *scan)
{
	if (make_folds(fusion, scan))
		return;
	fusion->folds = NULL;
	if (scan->ss.ps.ExecProcNode == scan->ss.ps.ExecProcNodeReal)
		scan->ss.ps.ExecProcNode = stride_next_index_only_row;
	run_node_by(&scan->ss.ps, stride_next_index_only_row);
}

static TupleTableSlot *
next_row(PlanState *self)
{
	Fusion *fusion = own_state(self);

	if (fusion->folds != NULL)
		fold_coming_entries(fusion, (IndexOnlyScanState *) self);
	else if (fusion->nrows++ == ROWS_BEFORE_FUSING)
		start_fusing(fusion, (IndexOnlyScanState *) self);
	return stride_next_index_only_row(self);
}

/* An Append finishes each child before it starts the next, and passes rows on as they are. */
static void
fuse_input(AggState *node, PlanState *input, List *instruments)
{
	Fusion *fusion;

	if (input->instrument != NULL)
		instruments = lappend(list_copy(instruments), input->instrument);
	if (IsA(input, AppendState) && ((AppendState *) input)->as_nasyncplans == 0)
	{
		for (int i = 0; i < ((AppendState *) input)->as_nplans; i++)
			fuse_input(node, ((AppendState *) input)->appendplans[i], instruments);
	}
	if (!IsA(input, IndexOnlyScanState) || input->qual != NULL)
		return;

	stride_attach_node(input);
	if (!stride_take_index_only_scan((IndexOnlyScanState *) input) || own_state(input) != NULL)
		return;
	fusion = create_own_state(input, sizeof(Fusion));
	fusion->node = node;
	fusion->instruments = instruments;
	run_node_by(input, next_row);
}

void
stride_fuse_aggregates(AggState *node)
{
	/* States of int8 must be passed by value. */
	if (stride_enable_fused_aggregates && FLOAT8PASSBYVAL && node->numtrans > 0 &&
		((Agg *) node->ss.ps.plan)->groupingSets == NIL)
	{
		MemoryContext caller = MemoryContextSwitchTo(node->ss.ps.state->es_query_cxt);

		fuse_input(node, outerPlanState(node), NIL);
		MemoryContextSwitchTo(caller);
	}
}

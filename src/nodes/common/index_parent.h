/*
 * index_parent.h
 *		A custom node whose children are stock scans of one index, and whose rows are theirs.
 *
 * Visibility, filters, predicate locks and projection thus stay stock's work. The children run one
 * after the other, each as a pass.
 */
#ifndef STRIDE_NODES_COMMON_INDEX_PARENT_H
#define STRIDE_NODES_COMMON_INDEX_PARENT_H

#include "access/genam.h"
#include "executor/executor.h"
#include "nodes/extensible.h"

#include "am/course.h"
#include "base/counters.h"
#include "nodes/common/join_values.h"

/* Both ends of each group; or the rows with a value, and those without. */
#define MAX_PASSES 2

/* What a guard shares with the nodes that it watches; see guard.h. */
typedef struct GuardLink
{
	bool is_metered;
	Relation index; /* that the first of those nodes scans; NULL under plain EXPLAIN */
	Meter meter;
	Cost row_cost;		  /* of joining one of the scans' rows, which may use no buffer */
	Cost fetch_cost;	  /* what the last of those rows was charged */
	Datum values;		  /* the array of a join's values */
	PlanState *aggregate; /* must return nothing once the meter has stopped; may be NULL */
	int64 rows_to_skip;	  /* that the Limit above will discard */
	int64 rows_skipped;	  /* since the guard's last row */
} GuardLink;

typedef struct IndexPass
{
	PlanState *child;	/* an IndexScanState or an IndexOnlyScanState */
	IndexScanDesc scan; /* the child's; NULL until the pass first starts */
	ScanCourse course;	/* the node fills in all but the values and the meter */
} IndexPass;

/* The first member of such a node's state. */
typedef struct IndexParentState
{
	CustomScanState custom;
	GuardLink *guard; /* NULL without one */
	Counter counter;  /* of such nodes' scans */
	ScanKeyData values_key;
	int npasses;
	int nstarted; /* since the last rescan */
	IndexPass passes[MAX_PASSES];
} IndexParentState;

/*
 * Leaves rows and costs to the caller. The node will find "details" in index_parent_details. With a
 * "values_column", which is otherwise -1, the scans search it for the values that a guard reads.
 */
extern Path *stride_index_parent_path(List *scans, const JoinValues *values, int values_column,
									  List *details, const CustomPathMethods *methods);

/* These two do the work of PlanCustomPath and of CreateCustomScanState. */
extern Plan *stride_index_parent_plan(CustomPath *path, List *tlist, List *child_plans,
									  const CustomScanMethods *methods);
extern Node *stride_index_parent_state(Size size, const CustomExecMethods *methods);

/* These do the common work of the callbacks of the same names. */
extern void stride_index_parent_begin(CustomScanState *node, EState *estate, int eflags,
									  Counter counter);
extern void stride_index_parent_rescan(CustomScanState *node);
extern void stride_index_parent_end(CustomScanState *node);
extern void stride_index_parent_explain(CustomScanState *node, ExplainState *explain);

/* Starts the next pass. Returns NULL if there is none, or the guard has given up. */
extern IndexPass *stride_start_next_pass(IndexParentState *state);

/* Whether a plan node is one of these. They alone end in this way. */
static inline bool
is_index_parent(const PlanState *node)
{
	return IsA(node, CustomScanState) &&
		   ((const CustomScanState *) node)->methods->EndCustomScan == stride_index_parent_end;
}

static inline List *
index_parent_details(const CustomScanState *node)
{
	return lsecond(castNode(CustomScan, node->ss.ps.plan)->custom_private);
}

/* For a cost or an estimate among a node's details. floatVal reads it. */
static inline Node *
make_float_node(double number)
{
	return (Node *) makeFloat(psprintf("%e", number));
}

static inline IndexPass *
current_pass(IndexParentState *state)
{
	return likely(state->nstarted > 0) ? &state->passes[state->nstarted - 1]
									   : stride_start_next_pass(state);
}

static inline TupleTableSlot *
fetch_from_pass(IndexParentState *state, IndexPass *pass)
{
	TupleTableSlot *row;
	double rate;
	double left;

	if (state->guard == NULL || !state->guard->is_metered)
		return ExecProcNode(pass->child);
	rate = meter_set_rate(&state->guard->meter, state->guard->meter.page_cost);
	left = state->guard->meter.left;
	row = ExecProcNode(pass->child);
	meter_set_rate(&state->guard->meter, rate);
	state->guard->fetch_cost = left - state->guard->meter.left;
	state->guard->meter.left -= state->guard->row_cost;
	return row;
}

#endif

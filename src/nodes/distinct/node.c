/*
 * node.c
 *		The StrideDistinctScan node, from path to execution.
 *
 * The node passes on the rows of a stock index scan, and once it has enough of a group tells our
 * engine to leave that. So only rows that are visible and pass every filter are counted. The plan
 * above does its whole job all the same, and the result does not depend on whether any were
 * skipped.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "nodes/nodeFuncs.h"
#include "utils/ruleutils.h"

#include "am/control.h"
#include "compat/planner.h"
#include "nodes/common/guard.h"
#include "nodes/distinct/node.h"

#define NODE_NAME "StrideDistinctScan"

/* Chosen: a row or two at the start of a group are often dead. */
#define SPARE_ENTRIES 2

/* Derived: no leaf holds more. */
#define MOST_ENTRIES MaxIndexTuplesPerPage

/* Chosen: a scan earns this many times the pages that were expected, since estimates are rough. */
#define CREDIT_FACTOR 2

typedef enum Detail
{
	DETAIL_SHAPE,		/* prefix columns, Counting and ranked columns */
	DETAIL_NULLS_APART, /* for each pass */
	DETAIL_ROWS,
	DETAIL_ROWS_PER_GROUP,
	DETAIL_ENTRIES_PER_ROW,
	DETAIL_PAGES_PER_ROW,
	DETAIL_COUNT
} Detail;

typedef struct DistinctScanState
{
	IndexParentState parent;
	int ncolumns;
	Counting counting;
	int nranked;
	int64 count;
	ExprState *count_expr; /* until it has been evaluated */
	bool nulls_apart[MAX_PASSES];

	/* Of the current group. */
	int64 rows;
	int64 rank;
	bool is_null;
	int columns_to_leave; /* at the next fetch, if not 0 */

	/* For a guard's meter. */
	double pages_per_row;
	double rows_expected; /* yet to come */
} DistinctScanState;

static void
expect_rows(DistinctScanState *state)
{
	state->rows_expected =
		floatVal(list_nth(index_parent_details(&state->parent.custom), DETAIL_ROWS));
}

static void
begin_node(CustomScanState *node, EState *estate, int eflags)
{
	DistinctScanState *state = (DistinctScanState *) node;
	List *details = index_parent_details(node);
	List *shape = list_nth(details, DETAIL_SHAPE);
	double entries_per_row = floatVal(list_nth(details, DETAIL_ENTRIES_PER_ROW));
	double entries = floatVal(list_nth(details, DETAIL_ROWS_PER_GROUP)) * entries_per_row;

	stride_index_parent_begin(node, estate, eflags, COUNTER_DISTINCT_SCANS);
	state->ncolumns = linitial_int(shape);
	state->counting = lsecond_int(shape);
	state->nranked = lthird_int(shape);
	state->count = 1;
	state->count_expr = ExecInitExpr(list_nth(details, DETAIL_COUNT), &node->ss.ps);
	state->pages_per_row = CREDIT_FACTOR * floatVal(list_nth(details, DETAIL_PAGES_PER_ROW));
	expect_rows(state);

	for (int i = 0; i < state->parent.npasses; i++)
	{
		ScanCourse *course = &state->parent.passes[i].course;

		state->nulls_apart[i] = list_nth_int(list_nth(details, DETAIL_NULLS_APART), i);
		course->group_columns = state->ncolumns + state->nulls_apart[i];
		course->rows_per_group = (int) Min(entries * SPARE_ENTRIES + 1, MOST_ENTRIES);
	}
}

static pg_noinline void
evaluate_count(DistinctScanState *state)
{
	Oid type = exprType((Node *) state->count_expr->expr);
	bool is_null;
	Datum value = ExecEvalExprSwitchContext(state->count_expr,
											state->parent.custom.ss.ps.ps_ExprContext, &is_null);

	if (!is_null)
		state->count = type == INT8OID	 ? DatumGetInt64(value)
					   : type == INT4OID ? DatumGetInt32(value)
										 : DatumGetInt16(value);
	state->count = Max(state->count, 1);
	state->count_expr = NULL;
}

/*
 * Notes whether the row's group is now to be left. Returns false if the row itself is one too many.
 */
static inline bool
count_row(DistinctScanState *state, IndexScanDesc scan)
{
	bool nulls_apart = state->nulls_apart[state->parent.nstarted - 1];
	bool is_null = nulls_apart && stride_scan_column_is_null(scan, state->ncolumns);
	int ncompared = state->ncolumns + state->nranked;
	int repeated;

	if (state->counting == COUNT_ROWS && state->count == 1)
	{
		state->columns_to_leave = state->ncolumns + is_null;
		return true;
	}

	repeated = stride_scan_columns_repeated(scan, ncompared);
	if (repeated < state->ncolumns || is_null != state->is_null)
		state->rows = state->rank = 0;
	state->is_null = is_null;
	if (++state->rows == 1 || repeated < ncompared || state->counting == COUNT_ROWS)
		state->rank = state->counting == COUNT_DENSE_RANKS ? state->rank + 1 : state->rows;

	/* The end of a rank shows only at the next row. */
	if (state->counting == COUNT_ROWS ? state->rank >= state->count : state->rank > state->count)
		state->columns_to_leave = state->ncolumns + is_null;
	return state->rank <= state->count;
}

/* Where groups are more than expected, long ones are still worth leaving. */
static inline void
earn_credit(DistinctScanState *state, int entries_passed)
{
	GuardLink *guard = state->parent.guard;
	double credit = state->pages_per_row * guard->meter.page_cost;

	if (state->rows_expected-- > 0)
		credit += guard->row_cost;
	else
		credit =
			Min(credit * (double) Max(state->rows, 1), entries_passed * guard->meter.entry_cost);
	meter_refund(&guard->meter, credit);
}

static TupleTableSlot *
next_row(CustomScanState *node)
{
	DistinctScanState *state = (DistinctScanState *) node;
	IndexPass *pass = current_pass(&state->parent);

	while (pass != NULL)
	{
		/* Leave only now, since the last row may have pointed into the scan's memory. */
		int entries_passed = state->columns_to_leave > 0
								 ? stride_scan_leave_group(pass->scan, state->columns_to_leave)
								 : 0;
		TupleTableSlot *row;

		if (state->parent.guard != NULL && (state->rows > 0 || state->columns_to_leave > 0))
			earn_credit(state, entries_passed);
		state->columns_to_leave = 0;
		row = fetch_from_pass(&state->parent, pass);
		if (TupIsNull(row))
		{
			state->rows = state->rank = 0;
			pass = stride_start_next_pass(&state->parent);
			continue;
		}
		if (unlikely(state->count_expr != NULL))
			evaluate_count(state);
		if (count_row(state, pass->scan))
			return row;
	}
	return NULL;
}

static void
rescan_node(CustomScanState *node)
{
	DistinctScanState *state = (DistinctScanState *) node;

	state->rows = state->rank = 0;
	state->columns_to_leave = 0;
	expect_rows(state);
	stride_index_parent_rescan(node);
}

static void
explain_node(CustomScanState *node, List *ancestors, ExplainState *explain)
{
	static const char *const labels[] = {"Rows per Group", "Ranks per Group",
										 "Dense Ranks per Group"};
	const DistinctScanState *state = (DistinctScanState *) node;
	Node *count = list_nth(index_parent_details(node), DETAIL_COUNT);

	ExplainPropertyInteger("Prefix Columns", NULL, state->ncolumns, explain);
	if (count != NULL || state->counting != COUNT_ROWS)
		ExplainPropertyText(labels[state->counting],
							count != NULL ? deparse_expression(count, NIL, false, false) : "1",
							explain);
	stride_index_parent_explain(node, explain);
}

static const CustomExecMethods exec_methods = {
	.CustomName = NODE_NAME,
	.BeginCustomScan = begin_node,
	.ExecCustomScan = next_row,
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

/* A leaf, and a table's page for each entry; but no more cached ones than the price would buy. */
static double
pages_per_row(LooseEstimate estimate)
{
	return Min(1 + estimate.entries_per_row, estimate.run_cost / estimate.rows / LOOKUP_COST);
}

Path *
stride_make_distinct_node_path(List *scans, const LooseShape *shape, Expr *count,
							   LooseEstimate estimate, const JoinValues *values, int values_column)
{
	List *nulls_apart = NIL;
	List *details;

	Assert(shape->ncolumns > 0 && list_length(scans) == shape->npasses);
	for (int i = 0; i < shape->npasses; i++)
		nulls_apart = lappend_int(nulls_apart, shape->passes[i].nulls_apart);
	details =
		list_make5(list_make3_int(shape->ncolumns, shape->counting, shape->nranked), nulls_apart,
				   make_float_node(estimate.rows), make_float_node(estimate.rows_per_group),
				   make_float_node(estimate.entries_per_row));
	details = lappend(details, make_float_node(pages_per_row(estimate)));
	return stride_index_parent_path(scans, values, values_column, lappend(details, count),
									&path_methods);
}

void
stride_register_distinct_node(void)
{
	RegisterCustomScanMethods(&scan_methods);
}

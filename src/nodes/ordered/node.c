/*
 * node.c
 *		The ordered scans' node, from path to execution.
 *
 * It is named for the first of these that it does: having our engine merge the groups of a stock
 * index scan; reading the rows with a value and those without in passes of their own; counting off
 * the rows that an OFFSET will discard, without fetching them; or starting at a keyset's bound,
 * in two passes if its directions are mixed.
 */
#include "postgres.h"

#include <math.h>

#include "access/relscan.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "storage/predicate.h"

#include "am/control.h"
#include "compat/planner.h"
#include "nodes/common/index_parent.h"
#include "nodes/ordered/node.h"

typedef enum Detail
{
	DETAIL_MERGE_KEYS, /* three integers for each */
	DETAIL_GROUP_COLUMNS,
	DETAIL_ROWS_PER_GROUP,
	DETAIL_SKIPS_OFFSET
} Detail;

typedef enum NodeKind
{
	KIND_MERGE,
	KIND_NULLS,
	KIND_OFFSET,
	KIND_KEYSET,
	NUM_KINDS
} NodeKind;

typedef struct OrderedScanState
{
	IndexParentState parent;
	MergeKey keys[INDEX_MAX_KEYS];
	int64 rows_skipped;
} OrderedScanState;

static const char *const names[NUM_KINDS] = {"StrideMergeScan", "StrideNullsScan",
											 "StrideOffsetScan", "StrideKeysetScan"};
static const Counter counters[NUM_KINDS] = {COUNTER_MERGE_SCANS, COUNTER_NULLS_SCANS,
											COUNTER_OFFSET_SCANS, COUNTER_KEYSET_SCANS};
static CustomPathMethods path_methods[NUM_KINDS];
static CustomScanMethods scan_methods[NUM_KINDS];
static CustomExecMethods exec_methods[NUM_KINDS];

static void
begin_node(CustomScanState *node, EState *estate, int eflags)
{
	OrderedScanState *state = (OrderedScanState *) node;
	List *details = index_parent_details(node);
	ListCell *cell;

	stride_index_parent_begin(node, estate, eflags, counters[node->methods - exec_methods]);
	foreach(cell, (List *) list_nth(details, DETAIL_MERGE_KEYS))
		state->keys[foreach_current_index(cell)] = (MergeKey){
			linitial_int(lfirst(cell)), lsecond_int(lfirst(cell)), lthird_int(lfirst(cell))};

	for (int i = 0; i < state->parent.npasses; i++)
	{
		ScanCourse *course = &state->parent.passes[i].course;

		course->merge_keys = state->keys;
		course->nmerge_keys = list_length(list_nth(details, DETAIL_MERGE_KEYS));
		course->group_columns = intVal(list_nth(details, DETAIL_GROUP_COLUMNS));
		course->rows_per_group = intVal(list_nth(details, DETAIL_ROWS_PER_GROUP));
		course->counts_rows = boolVal(list_nth(details, DETAIL_SKIPS_OFFSET));
	}
}

/* Whether the entry's row is one that the child would return. It has no filter. */
static inline bool
entry_counts(const IndexPass *pass, TupleTableSlot *scratch)
{
	IndexScanDesc scan = pass->scan;

	if (!stride_scan_is_all_visible(scan))
		return index_fetch_heap(scan, scratch);

	/* A fetch would have locked the row against a serializable writer. */
	PredicateLockPage(scan->heapRelation, ItemPointerGetBlockNumber(&scan->xs_heaptid),
					  scan->xs_snapshot);
	return true;
}

/* Returns false if the pass has ended. */
static pg_noinline bool
skip_rows(OrderedScanState *state, const IndexPass *pass)
{
	GuardLink *guard = state->parent.guard;
	bool is_index_only = IsA(pass->child, IndexOnlyScanState);
	ScanDirection direction = is_index_only ? ((IndexOnlyScan *) pass->child->plan)->indexorderdir
											: ((IndexScan *) pass->child->plan)->indexorderdir;
	TupleTableSlot *scratch = is_index_only ? ((IndexOnlyScanState *) pass->child)->ioss_TableSlot
											: ((ScanState *) pass->child)->ss_ScanTupleSlot;
	double rate = meter_set_rate(&guard->meter, guard->meter.page_cost);

	/* However few rows stock's plan expected, it would have had to read and sort each of these. */
	Cost spared =
		guard->meter.entry_cost + 2 * cpu_operator_cost * log2((double) guard->rows_to_skip);

	while (guard->rows_to_skip > 0 && index_getnext_tid(pass->scan, direction) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		if (entry_counts(pass, scratch))
		{
			meter_refund(&guard->meter, spared);
			guard->rows_to_skip--;
			guard->rows_skipped++;
			state->rows_skipped++;
		}
	}
	ExecClearTuple(scratch);
	meter_set_rate(&guard->meter, rate);
	return guard->rows_to_skip == 0;
}

static TupleTableSlot *
next_row(CustomScanState *node)
{
	OrderedScanState *state = (OrderedScanState *) node;
	IndexParentState *parent = &state->parent;

	for (IndexPass *pass = current_pass(parent); pass != NULL;
		 pass = stride_start_next_pass(parent))
	{
		TupleTableSlot *row;

		if (pass->course.counts_rows && parent->guard->rows_to_skip > 0 && !skip_rows(state, pass))
			continue;
		row = fetch_from_pass(parent, pass);
		if (!TupIsNull(row))
			return row;
	}
	return NULL;
}

static void
explain_node(CustomScanState *node, List *ancestors, ExplainState *explain)
{
	const OrderedScanState *state = (OrderedScanState *) node;
	const ScanCourse *course = &state->parent.passes[0].course;

	if (course->nmerge_keys > 0)
		ExplainPropertyInteger("Prefix Columns", NULL, course->group_columns, explain);
	stride_index_parent_explain(node, explain);
	if (course->counts_rows && explain->analyze)
		ExplainPropertyInteger("Rows Skipped", NULL, state->rows_skipped, explain);
}

static Node *
create_state(CustomScan *plan)
{
	return stride_index_parent_state(sizeof(OrderedScanState),
									 &exec_methods[plan->methods - scan_methods]);
}

static Plan *
create_node_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
				 List *child_plans)
{
	return stride_index_parent_plan(path, tlist, child_plans,
									&scan_methods[path->methods - path_methods]);
}

Path *
stride_make_ordered_node_path(OrderedScan scan)
{
	const OrderedShape *shape = scan.shape;
	bool is_merged = shape != NULL && shape->is_merged;
	NodeKind kind = is_merged							  ? KIND_MERGE
					: shape != NULL && shape->moves_nulls ? KIND_NULLS
					: scan.skips_offset					  ? KIND_OFFSET
														  : KIND_KEYSET;
	List *keys = NIL;

	for (int i = 0; is_merged && i < shape->nkeys; i++)
		keys = lappend(keys, list_make3_int(shape->keys[i].column, shape->keys[i].descending,
											shape->keys[i].nulls_first));
	return stride_index_parent_path(scan.scans, scan.values, scan.values_column,
									list_make4(keys, makeInteger(is_merged ? shape->ncolumns : 0),
											   makeInteger(scan.rows_per_group),
											   makeBoolean(scan.skips_offset)),
									&path_methods[kind]);
}

void
stride_register_ordered_nodes(void)
{
	for (int kind = 0; kind < NUM_KINDS; kind++)
	{
		path_methods[kind] =
			(CustomPathMethods){.CustomName = names[kind], .PlanCustomPath = create_node_plan};
		scan_methods[kind] =
			(CustomScanMethods){.CustomName = names[kind], .CreateCustomScanState = create_state};
		exec_methods[kind] = (CustomExecMethods){.CustomName = names[kind],
												 .BeginCustomScan = begin_node,
												 .ExecCustomScan = next_row,
												 .ReScanCustomScan = stride_index_parent_rescan,
												 .EndCustomScan = stride_index_parent_end,
												 .ExplainCustomScan = explain_node};
		RegisterCustomScanMethods(&scan_methods[kind]);
	}
}

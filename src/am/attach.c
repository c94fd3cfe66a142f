/*
 * attach.c
 *		Puts the engine behind the B-trees that a plan scans.
 *
 * An index's relcache entry is pointed at our table of callbacks, and stays so until it is
 * destroyed, which cannot happen while a scan has it open. Since that may happen between any two
 * executions, each execution attaches again.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "catalog/catalog.h"
#include "catalog/pg_am.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"

#include "am/state.h"
#include "base/settings.h"
#include "compat/btree.h"
#include "scan/scan.h"

/* glibc then keeps twice this: as much as a statement of a few milliseconds uses. */
#define LARGE_BLOCK_SIZE ((Size) 1024 * 1024)

static IndexAmRoutine stock_routine;
static IndexAmRoutine stride_routine;

static ExecutorStart_hook_type next_executor_start = NULL;

/* Needs no catalog, so it can run in the postmaster. */
static void
build_routines(void)
{
	IndexAmRoutine *routine = GetIndexAmRoutine(F_BTHANDLER);

	memcpy(&stock_routine, routine, sizeof(IndexAmRoutine));
	pfree(routine);
	stride_routine = stock_routine;
	stride_install_callbacks(&stride_routine);
}

static Fallback
reason_not_to_attach(Relation index)
{
	if (index->rd_indam == &stride_routine)
		return FALLBACK_NONE;
	if (index->rd_rel->relkind != RELKIND_INDEX || index->rd_rel->relam != BTREE_AM_OID)
		return FALLBACK_NOT_BTREE;
	if (IsSystemRelation(index))
		return FALLBACK_SYSTEM_INDEX;

	/* Bytewise: both are copies of one zeroed node. */
	if (memcmp((char *) index->rd_indam, (char *) &stock_routine, sizeof(IndexAmRoutine)) != 0)
		return FALLBACK_OTHER_EXTENSION;
	return FALLBACK_NONE;
}

Fallback
stride_index_fallback(Relation index)
{
	Fallback fallback = reason_not_to_attach(index);
	bool heap_tids_break_ties;
	bool deduplicates;

	if (fallback != FALLBACK_NONE)
		return fallback;
	if (old_snapshots_expire())
		return FALLBACK_OLD_SNAPSHOT_THRESHOLD;
	_bt_metaversion(index, &heap_tids_break_ties, &deduplicates);
	return heap_tids_break_ties ? FALLBACK_NONE : FALLBACK_OLD_FORMAT;
}

const char *
stride_index_refusal(Relation index)
{
	return stride_fallback_reason(stride_index_fallback(index));
}

Skipping
stride_index_skipping(Relation index, int ncolumns)
{
	KeyColumn columns[INDEX_MAX_KEYS];
	KeyLayout layout;

	if (stride_index_fallback(index) != FALLBACK_NONE)
		return SKIPPING_NONE;
	stride_layout_init(&layout, index, columns);
	if (stride_known_disorder(&layout, ncolumns) != FALLBACK_NONE)
		return SKIPPING_NONE;
	return ncolumns <= layout.nfixed ? SKIPPING_TRUSTED : SKIPPING_WATCHED;
}

StrideScan *
stride_scan_state(IndexScanDesc descriptor)
{
	if (descriptor == NULL || descriptor->indexRelation->rd_indam != &stride_routine)
		return NULL;
	return scan_of(descriptor);
}

/* The index is NULL under plain EXPLAIN, and the descriptor until the node first needs it. */
static Relation
node_index(PlanState *node, IndexScanDesc *descriptor)
{
	switch (nodeTag(node))
	{
		case T_IndexScanState:
			*descriptor = ((IndexScanState *) node)->iss_ScanDesc;
			return ((IndexScanState *) node)->iss_RelationDesc;
		case T_IndexOnlyScanState:
			*descriptor = ((IndexOnlyScanState *) node)->ioss_ScanDesc;
			return ((IndexOnlyScanState *) node)->ioss_RelationDesc;
		case T_BitmapIndexScanState:
			*descriptor = ((BitmapIndexScanState *) node)->biss_ScanDesc;
			return ((BitmapIndexScanState *) node)->biss_RelationDesc;
		default:
			*descriptor = NULL;
			return NULL;
	}
}

/*
 * glibc gives the top of its heap back to the kernel whenever 128 kB are free there, until the
 * process has freed one larger block. A short join frees about that much. Stock's large scan states
 * tend to leave something lasting above it and ours do not, so each statement would fault the same
 * pages in again. This frees such a block now, as the first large sort would.
 */
static void
raise_trim_threshold(void)
{
	static bool raised = false;

	if (!raised)
		pfree(palloc(LARGE_BLOCK_SIZE));
	raised = true;
}

static inline void
attach_node(PlanState *node)
{
	IndexScanDesc descriptor;
	Relation index = node_index(node, &descriptor);

	if (index == NULL)
		return;
	if (unlikely(index->rd_indam != &stride_routine))
	{
		if (reason_not_to_attach(index) != FALLBACK_NONE)
			return;
		index->rd_indam = &stride_routine;
		raise_trim_threshold();
	}

	/* A bitmap scan begins during initialisation, but has read nothing yet. */
	if (descriptor != NULL && IsA(node, BitmapIndexScanState) && scan_of(descriptor) == NULL)
		stride_scan_adopt(descriptor);
}

/* Whether the outer plan, if any, is all that lies below a node. */
static inline bool
has_only_outer_plan(const PlanState *node)
{
	return node->initPlan == NIL && node->subPlan == NIL &&
		   (IsA(node, IndexScanState) || IsA(node, IndexOnlyScanState) || IsA(node, LimitState) ||
			IsA(node, LockRowsState) || IsA(node, ModifyTableState) || IsA(node, ResultState));
}

/* The shortest statements are such chains, and would notice the cost of the general walk. */
static bool
attach_tree(PlanState *node, void *context)
{
	for (; node != NULL; node = outerPlanState(node))
	{
		attach_node(node);
		if (!has_only_outer_plan(node))
			return planstate_tree_walker(node, attach_tree, context);
	}
	return false;
}

void
stride_attach_plan(PlanState *plan)
{
	if (stride_enabled)
		attach_tree(plan, NULL);
}

bool
stride_node_counters(PlanState *node, ScanCounters *counters)
{
	IndexScanDesc descriptor;
	Relation index = node_index(node, &descriptor);
	StrideScan *scan = stride_scan_state(descriptor);

	*counters = (ScanCounters){0};
	if (scan != NULL)
		*counters = stride_scan_counters(scan);
	else if (index != NULL)
		counters->last_fallback = reason_not_to_attach(index);
	return index != NULL;
}

static void
executor_start(QueryDesc *query, int flags)
{
	ListCell *cell;

	if (next_executor_start)
		next_executor_start(query, flags);
	else
		standard_ExecutorStart(query, flags);
	stride_attach_plan(query->planstate);

	/* Some nodes link their sub-selects into the tree only when they first run. */
	foreach(cell, query->estate->es_subplanstates)
		stride_attach_plan(lfirst(cell));
}

void
stride_scan_init(void)
{
	build_routines();
	next_executor_start = ExecutorStart_hook;
	ExecutorStart_hook = executor_start;
}

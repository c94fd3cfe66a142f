/*
 * index_only.c
 *		Our own function for index-only scans.
 *
 * It reads the visibility map and simple tuples inline, and can serve a batched probe, whose leaf
 * is no longer pinned. Stock's function starts each scan, and runs any that is not plainly ours.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/predicate.h"

#include "am/control.h"
#include "am/routine.h"
#include "executor/index_only.h"
#include "executor/node_state.h"

static ExecProcNodeMtd stock_function = NULL;

static inline bool
row_is_visible(IndexOnlyScanState *node, IndexScanDesc scan)
{
	if (likely(stride_scan_is_all_visible(scan)))
	{
		if (unlikely(IsolationIsSerializable()))
			PredicateLockPage(scan->heapRelation, ItemPointerGetBlockNumber(&scan->xs_heaptid),
							  scan->xs_snapshot);
		return true;
	}

	InstrCountTuples2(node, 1);
	if (!index_fetch_heap(scan, node->ioss_TableSlot))
		return false;
	ExecClearTuple(node->ioss_TableSlot);
	return true;
}

static inline void
store_entry(IndexScanDesc scan, TupleTableSlot *slot)
{
	const KeyLayout *layout = stride_scan_layout(scan);
	const char *tuple = (const char *) scan->xs_itup;

	if (TTS_SHOULDFREE(slot) || TTS_EMPTY(slot))
	{
		ExecClearTuple(slot);
		ExecStoreVirtualTuple(slot);
	}
	if (IndexTupleHasNulls(scan->xs_itup) || slot->tts_nvalid != layout->ncolumns ||
		layout->columns[layout->ncolumns - 1].fixed_offset < 0)
	{
		index_deform_tuple(scan->xs_itup, scan->xs_itupdesc, slot->tts_values, slot->tts_isnull);
		return;
	}
	for (int i = 0; i < layout->ncolumns; i++)
	{
		const KeyColumn *column = &layout->columns[i];

		slot->tts_values[i] =
			fetch_att(tuple + column->fixed_offset, column->by_value, column->length);
		slot->tts_isnull[i] = false;
	}
}

pg_attribute_hot __attribute__((flatten)) TupleTableSlot *
stride_next_index_only_row(PlanState *self)
{
	IndexOnlyScanState *node = (IndexOnlyScanState *) self;
	IndexScanDesc scan = node->ioss_ScanDesc;
	TupleTableSlot *entry = node->ss.ss_ScanTupleSlot;
	ExprContext *context = self->ps_ExprContext;
	ScanDirection direction;

	if (!stride_scan_has_own_rows(scan))
		return stock_function(self);

	direction =
		(ScanDirection) (self->state->es_direction * ((IndexOnlyScan *) self->plan)->indexorderdir);
	while (index_getnext_tid(scan, direction) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		if (!row_is_visible(node, scan))
			continue;
		store_entry(scan, entry);
		if (self->qual == NULL && self->ps_ProjInfo == NULL)
			return entry;

		ResetExprContext(context);
		context->ecxt_scantuple = entry;
		if (ExecQual(self->qual, context))
			return self->ps_ProjInfo != NULL ? ExecProject(self->ps_ProjInfo) : entry;
		InstrCountFiltered1(node, 1);
	}
	ExecClearTuple(entry);
	return NULL;
}

/* A name is stored as a C string, which stock's function pads. */
static inline bool
stores_names(Relation index)
{
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		if (index->rd_opcintype[i] == NAMEOID)
			return true;
	}
	return false;
}

bool
stride_take_index_only_scan(IndexOnlyScanState *node)
{
	PlanState *self = &node->ss.ps;
	Relation index = node->ioss_RelationDesc;

	if (runs_by_stock_function(self, &stock_function) && index != NULL &&
		index_is_attached(index) && !stores_names(index) && !is_in_recheck(self))
		run_node_by(self, stride_next_index_only_row);
	return self->ExecProcNodeReal == stride_next_index_only_row;
}

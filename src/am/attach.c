/*
 * attach.c
 *		Puts our engine behind the B-trees that a statement scans or writes.
 *
 * An index's relcache entry is pointed at our table of callbacks, and stays so until it is
 * destroyed, which cannot happen while a scan has it open. Since that may happen between any two
 * executions, each execution attaches again.
 */
#include "postgres.h"

#include "am/attach.h"
#include "am/callbacks.h"
#include "am/eligibility.h"
#include "am/insert.h"
#include "am/parallel.h"
#include "am/state.h"

/* Chosen: glibc then keeps twice this, as much as a statement of a few milliseconds uses. */
#define LARGE_BLOCK_SIZE ((Size) 1024 * 1024)

void
stride_init_access_method(void)
{
	stride_init_routine();
	stride_install_callbacks(&stride_routine);
	stride_install_parallel_callbacks(&stride_routine);
	stride_install_insert_callback(&stride_routine);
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

Fallback
stride_attach_index(Relation index)
{
	Fallback reason;

	if (likely(index_is_attached(index)))
		return FALLBACK_NONE;
	reason = stride_reason_not_to_attach(index);
	if (reason == FALLBACK_NONE)
	{
		Assert(!RelationHasReferenceCountZero(index));
		index->rd_indam = &stride_routine;
		raise_trim_threshold();
	}
	return reason;
}

void
stride_attach_node(PlanState *node)
{
	IndexScanDesc descriptor;
	Relation index = node_index(node, &descriptor);
	Fallback reason;

	if (index == NULL)
		return;
	reason = stride_attach_index(index);
	if (unlikely(reason == FALLBACK_OTHER_EXTENSION))
		stride_expect_stock_layout(node);
	if (reason != FALLBACK_NONE)
		return;

	/* A bitmap scan begins during initialisation, but has read nothing yet. */
	if (descriptor != NULL && IsA(node, BitmapIndexScanState) && scan_of(descriptor) == NULL)
		stride_scan_adopt(descriptor);
}

/* Beneath a BitmapAnd, most of an index's rows may never be fetched. */
void
stride_attach_bitmap(BitmapHeapScanState *node)
{
	PlanState *child = outerPlanState(node);
	StrideScan *scan;

	if (!IsA(child, BitmapIndexScanState))
		return;
	stride_attach_node(child);
	scan = attached_scan_of(((BitmapIndexScanState *) child)->biss_ScanDesc);
	if (scan != NULL)
		scan->bitmap_table = node->ss.ss_currentRelation;
}

/*
 * row_page.c
 *		Pins the page of a scan's next row without a lookup in the buffer table.
 */
#include "postgres.h"

#include "access/heapam.h"

#include "prefetch/rows.h"
#include "scan/row_page.h"

/* The heap's fetch prunes a page only when it has come to it by itself, so that falls to us. */
pg_noinline void
stride_pin_page_of_row(IndexScanDesc descriptor)
{
	IndexFetchHeapData *fetch = (IndexFetchHeapData *) descriptor->xs_heapfetch;
	Relation table = descriptor->heapRelation;
	BlockNumber block = ItemPointerGetBlockNumberNoCheck(&descriptor->xs_heaptid);
	Buffer recent = *arena_recent_buffer(table_tag(table), block);

	Assert(stride_rows_can_be_requested(table));
	if (recent == fetch->xs_cbuf || !stride_pin_recent_buffer(table, block, recent))
		return;
	if (BufferIsValid(fetch->xs_cbuf))
		ReleaseBuffer(fetch->xs_cbuf);
	fetch->xs_cbuf = recent;
	heap_page_prune_opt(table, recent);
}

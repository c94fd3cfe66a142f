/*
 * rows.c
 *		Fetches a table's rows into the CPU's cache, and reaches their pages without a lookup.
 *
 * The buffer table costs several cache misses in a row, and nothing outside it can prefetch them.
 * So the key cache notes where each block was last seen. The buffer's own tag decides.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "common/hashfn.h"

#include "cache/arena.h"
#include "prefetch/rows.h"

static inline uint32
file_tag(Relation table)
{
	return murmurhash32(relation_file_number(table) + MyDatabaseId);
}

bool
stride_rows_can_be_requested(Relation table)
{
	return !RelationUsesLocalBuffers(table) && table->rd_tableam == GetHeapamTableAmRoutine();
}

void
stride_request_rows(Relation table, const ItemPointerData *rows, int count)
{
	uint32 tag = file_tag(table);
	Buffer buffers[MOST_ROWS_TO_REQUEST];

	Assert(stride_rows_can_be_requested(table));
	count = Min(count, MOST_ROWS_TO_REQUEST);
	for (int i = 0; i < count; i++)
		buffers[i] = *arena_recent_buffer(tag, ItemPointerGetBlockNumberNoCheck(&rows[i]));
	for (int i = 0; i < count; i++)
	{
		if (is_shared_buffer(buffers[i]))
			request_heap_page(buffers[i], ItemPointerGetOffsetNumberNoCheck(&rows[i]));
	}
	for (int i = 0; i < count; i++)
	{
		BlockNumber block = ItemPointerGetBlockNumberNoCheck(&rows[i]);

		if (likely(buffer_seems_to_hold(buffers[i], table, block)))
			continue;
		buffers[i] = stride_find_buffer(table, block);
		if (BufferIsValid(buffers[i]))
		{
			*arena_recent_buffer(tag, block) = buffers[i];
			request_heap_page(buffers[i], ItemPointerGetOffsetNumberNoCheck(&rows[i]));
		}
	}
	for (int i = 0; i < count; i++)
	{
		if (BufferIsValid(buffers[i]))
			request_heap_tuple(buffers[i], ItemPointerGetOffsetNumberNoCheck(&rows[i]));
	}
}

/* The heap's fetch prunes a page only when it has come to it by itself, so that falls to us. */
pg_noinline void
stride_pin_page_of_row(IndexScanDesc descriptor)
{
	IndexFetchHeapData *fetch = (IndexFetchHeapData *) descriptor->xs_heapfetch;
	Relation table = descriptor->heapRelation;
	BlockNumber block = ItemPointerGetBlockNumberNoCheck(&descriptor->xs_heaptid);
	Buffer recent = *arena_recent_buffer(file_tag(table), block);

	Assert(stride_rows_can_be_requested(table));
	if (recent == fetch->xs_cbuf || !stride_pin_recent_buffer(table, block, recent))
		return;
	if (BufferIsValid(fetch->xs_cbuf))
		ReleaseBuffer(fetch->xs_cbuf);
	fetch->xs_cbuf = recent;
	heap_page_prune_opt(table, recent);
}

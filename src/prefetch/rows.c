/*
 * rows.c
 *		Fetches a table's rows into the CPU's cache.
 *
 * The buffer table costs several cache misses in a row, and nothing outside it can prefetch them.
 * So the key cache notes where each block was last seen. The buffer's own tag decides.
 */
#include "postgres.h"

#include "access/tableam.h"

#include "prefetch/rows.h"

bool
stride_rows_can_be_requested(Relation table)
{
	return !RelationUsesLocalBuffers(table) && table->rd_tableam == GetHeapamTableAmRoutine();
}

void
stride_request_rows(Relation table, const ItemPointerData *rows, int count)
{
	uint32 tag = table_tag(table);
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

void
stride_request_foreseen_rows(Relation table, const Descent *descents, int count)
{
	ItemPointerData rows[DESCENTS_AT_ONCE];
	int nrows = 0;

	Assert(count <= DESCENTS_AT_ONCE);
	for (int i = 0; i < count; i++)
		nrows += stride_btree_foresee_row(&descents[i], &rows[nrows]);
	stride_request_rows(table, rows, nrows);
}

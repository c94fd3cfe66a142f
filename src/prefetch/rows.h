/*
 * rows.h
 *		Fetches a table's rows into the CPU's cache.
 *
 * Pages are read without a pin, but only to compute an address within the buffer to prefetch.
 */
#ifndef STRIDE_PREFETCH_ROWS_H
#define STRIDE_PREFETCH_ROWS_H

#include "common/hashfn.h"

#include "base/buffer.h"
#include "btree/descend.h"
#include "cache/arena.h"

/* Chosen: their six lines each leave most of a first-level cache to the rest of the plan. */
#define MOST_ROWS_TO_REQUEST 48

/* Whether the table keeps each row in a shared buffer, in the block that its TID names. */
extern bool stride_rows_can_be_requested(Relation table);

/* The key cache must be open. The TIDs may be anything. */
extern void stride_request_rows(Relation table, const ItemPointerData *rows, int count);

/* The same for the row that each descent seems to lead to. */
extern void stride_request_foreseen_rows(Relation table, const Descent *descents, int count);

/* Names a table's file among the cache's recent buffers. */
static inline uint32
table_tag(Relation table)
{
	return murmurhash32(relation_file_number(table) + MyDatabaseId);
}

/* Requests what pinning the page, and finding a tuple on it, will read. */
static inline void
request_heap_page(Buffer buffer, OffsetNumber offset)
{
	PREFETCH(GetBufferDescriptor(buffer - 1), 1);
	PREFETCH(unpinned_page(buffer));
	PREFETCH(unpinned_line_address(unpinned_page(buffer), offset));
}

static inline void
request_heap_tuple(Buffer buffer, OffsetNumber offset)
{
	Page page = unpinned_page(buffer);
	ItemIdData id = *unpinned_line_address(page, offset);

	PREFETCH(page + ItemIdGetOffset(&id) % BLCKSZ);
	PREFETCH(page + (ItemIdGetOffset(&id) + CACHE_LINE - 1) % BLCKSZ);
}

#endif

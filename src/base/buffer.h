/*
 * buffer.h
 *		Reaching shared buffers without reading from disk.
 */
#ifndef STRIDE_BASE_BUFFER_H
#define STRIDE_BASE_BUFFER_H

#include "miscadmin.h"

#include "compat/btree.h"

/* A hint is any number; only one in range may be turned into an address. */
static inline bool
buffer_hint_is_shared(Buffer hint)
{
	return hint > 0 && hint <= NBuffers;
}

/* The address of a shared buffer that need not be pinned. */
static inline Page
unpinned_page(Buffer buffer)
{
	return BufferBlocks + (Size) (buffer - 1) * BLCKSZ;
}

/* A quick test of a shared buffer, without a lock and whatever its relation. */
static inline bool
buffer_seems_to_hold(Buffer buffer, BlockNumber block)
{
	return GetBufferDescriptor(buffer - 1)->tag.blockNum == block;
}

/* Starts fetching what pinning a shared buffer, and checking its B-tree page, will read. */
static inline Page
prefetch_buffer_lines(Buffer buffer)
{
	Page page = unpinned_page(buffer);

	__builtin_prefetch(GetBufferDescriptor(buffer - 1), 1);
	__builtin_prefetch(page);
	__builtin_prefetch(page + BLCKSZ - sizeof(BTPageOpaqueData));
	return page;
}

/* The shared buffer that held a block a moment ago, or InvalidBuffer. Takes no pin. */
extern Buffer stride_find_buffer(Relation relation, BlockNumber block);

/* The same, but first tries a guess, which may be any number. That spares a cache miss or two. */
extern Buffer stride_find_buffer_near(Relation relation, BlockNumber block, Buffer guess);

/* Pins the hinted shared buffer if it holds the block. Both arguments may be arbitrary. */
extern bool stride_pin_hinted_buffer(Relation relation, BlockNumber block, Buffer hint);

#endif

/*
 * buffer.h
 *		Reaching shared buffers without reading from disk.
 */
#ifndef STRIDE_BASE_BUFFER_H
#define STRIDE_BASE_BUFFER_H

#include "miscadmin.h"

#include "compat/buffer.h"

/* A recent buffer may be any number; only one in range may be turned into an address. */
static inline bool
is_shared_buffer(Buffer recent)
{
	return recent > 0 && recent <= NBuffers;
}

/* The address of a shared buffer that need not be pinned. */
static inline Page
unpinned_page(Buffer buffer)
{
	Assert(is_shared_buffer(buffer));
	return BufferBlocks + (Size) (buffer - 1) * BLCKSZ;
}

/* Where a line pointer of such a page lies. Any offset gives an address within the page. */
static inline ItemId
unpinned_line_address(Page page, uint32 offset)
{
	return (ItemId) (page + (SizeOfPageHeaderData + (offset - 1) * sizeof(ItemIdData)) % BLCKSZ);
}

/* The tag is read without a lock, so the answer may be out of date at once. */
static inline bool
buffer_seems_to_hold(Buffer recent, Relation relation, BlockNumber block)
{
	BufferTag tag;

	set_buffer_tag(&tag, relation, block);
	return is_shared_buffer(recent) &&
		   memcmp(&GetBufferDescriptor(recent - 1)->tag, &tag, sizeof(tag)) == 0;
}

/* Pages that were read one after another tend to lie in consecutive buffers. */
static inline Buffer
likely_buffer_of(BlockNumber block, BlockNumber known_block, Buffer known_buffer)
{
	return (Buffer) ((uint32) known_buffer + block - known_block);
}

/* For assertions. A page outside shared buffers is local, and needs no lock. */
static inline bool
page_is_locked(Page page)
{
	Size number = ((uintptr_t) page - (uintptr_t) BufferBlocks) / BLCKSZ;

	return number >= (Size) NBuffers || buffer_is_locked((Buffer) number + 1);
}

/* The shared buffer that held a block a moment ago, or InvalidBuffer. Takes no pin. */
extern Buffer stride_find_buffer(Relation relation, BlockNumber block);

/* The same, but first tries "likely", which may be any number. That spares a cache miss or two. */
extern Buffer stride_find_buffer_near(Relation relation, BlockNumber block, Buffer likely);

/* Pins the recent buffer if it holds the block. Both arguments may be arbitrary. */
extern bool stride_pin_recent_buffer(Relation relation, BlockNumber block, Buffer recent);

#endif

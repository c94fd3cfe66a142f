/*
 * visibility.h
 *		Reads the visibility map inline, keeping several of its pages pinned.
 *
 * Stock keeps one, and so looks a page up for nearly every scattered row of a large table.
 */
#ifndef STRIDE_SCAN_VISIBILITY_H
#define STRIDE_SCAN_VISIBILITY_H

#include "access/visibilitymap.h"
#include "storage/bufmgr.h"

/* Chosen: they cover a table of 2 GB, and still take few of a small server's buffers. */
#define MAP_PAGES_PINNED 8

#define BLOCKS_PER_MAP_BYTE (BITS_PER_BYTE / BITS_PER_HEAPBLOCK)
#define BLOCKS_PER_MAP_PAGE ((BLCKSZ - MAXALIGN(SizeOfPageHeaderData)) * BLOCKS_PER_MAP_BYTE)

typedef struct MapPage
{
	BlockNumber number;
	Buffer buffer; /* InvalidBuffer if none is pinned */
} MapPage;

/* All zeros is the initial state. */
typedef struct MapPages
{
	bool is_used;
	MapPage pages[MAP_PAGES_PINNED];
} MapPages;

/* As with stock's own test, the answer counts only while the entry's leaf is pinned. */
static inline bool
block_is_all_visible(MapPages *map, Relation table, BlockNumber block)
{
	BlockNumber number = block / BLOCKS_PER_MAP_PAGE;
	uint32 place = block % BLOCKS_PER_MAP_PAGE;
	MapPage *page = &map->pages[number % MAP_PAGES_PINNED];
	const volatile uint8 *bytes;

	if (unlikely(page->buffer == InvalidBuffer || page->number != number))
	{
		map->is_used = true;
		page->number = number;
		return VM_ALL_VISIBLE(table, block, &page->buffer);
	}
	Assert(visibilitymap_pin_ok(block, page->buffer));
	bytes = (uint8 *) PageGetContents(BufferGetPage(page->buffer));
	return (bytes[place / BLOCKS_PER_MAP_BYTE] >> place % BLOCKS_PER_MAP_BYTE * BITS_PER_HEAPBLOCK &
			VISIBILITYMAP_ALL_VISIBLE) != 0;
}

static inline void
release_map_pages(MapPages *map)
{
	for (int i = 0; map->is_used && i < MAP_PAGES_PINNED; i++)
	{
		if (BufferIsValid(map->pages[i].buffer))
			ReleaseBuffer(map->pages[i].buffer);
	}
}

#endif

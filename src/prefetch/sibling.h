/*
 * sibling.h
 *		Fetches the next leaf into the CPU's cache while the executor takes this one's rows.
 */
#ifndef STRIDE_PREFETCH_SIBLING_H
#define STRIDE_PREFETCH_SIBLING_H

#include "base/cpu.h"
#include "page/page.h"

/* The buffer is not pinned, so it may hold any page by the time that the scan steps there. */
typedef struct SiblingPrefetch
{
	Buffer buffer;
	Page page; /* NULL once all has been asked for */
	int fetched;
	int bytes_per_row;
} SiblingPrefetch;

/* A CPU drops most of a long burst of prefetches, so they are spread over this leaf's rows. */
static inline void
prefetch_sibling_for_rows(SiblingPrefetch *sibling, int rows)
{
	int end = Min(sibling->fetched + rows * sibling->bytes_per_row, BLCKSZ);

	for (int offset = sibling->fetched; offset < end; offset += CACHE_LINE)
		PREFETCH(sibling->page + offset, 0, 2);
	sibling->fetched = end;
	if (end == BLCKSZ)
		sibling->page = NULL;
}

/* Asks for the whole page, a part for each of the next "rows" rows, or at once. */
static inline void
prefetch_all_of_sibling(SiblingPrefetch *sibling, int rows)
{
	sibling->page = unpinned_page(sibling->buffer);
	sibling->fetched = CACHE_LINE;
	sibling->bytes_per_row = TYPEALIGN(CACHE_LINE, BLCKSZ / Max(rows, 1));
	if (rows == 0)
		prefetch_sibling_for_rows(sibling, 1);
}

#endif

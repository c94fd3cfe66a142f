/*
 * page.h
 *		Access to the tuples of one locked B-tree page.
 *
 * A position on a page is the gap before an offset, and is named by that offset. The positions
 * run from page_start to page_end, the latter lying behind the last tuple.
 */
#ifndef STRIDE_PAGE_PAGE_H
#define STRIDE_PAGE_PAGE_H

#include "access/nbtree.h"
#include "access/sdir.h"

#include "base/buffer.h"
#include "base/cpu.h"

static inline IndexTuple
page_tuple(Page page, int offset)
{
	Assert(page_is_locked(page));
	Assert(offset >= FirstOffsetNumber && offset <= Max(PageGetMaxOffsetNumber(page), P_HIKEY));
	return (IndexTuple) PageGetItem(page, PageGetItemId(page, offset));
}

static inline int
page_start(Page page)
{
	Assert(page_is_locked(page));
	return P_FIRSTDATAKEY(BTPageGetOpaque(page));
}

static inline int
page_end(Page page)
{
	int end = PageGetMaxOffsetNumber(page) + 1;

	/* Only a corrupt page lacks its high key. */
	return Max(end, page_start(page));
}

/* These are for assertions. None can fail because a page is corrupt, or the cache wrong. */
static inline bool
is_position(Page page, int position)
{
	return position >= page_start(page) && position <= page_end(page);
}

static inline bool
is_direction(ScanDirection direction)
{
	return ScanDirectionIsForward(direction) || ScanDirectionIsBackward(direction);
}

/* Whether a scan in this direction meets one position of a page no later than another. */
static inline bool
is_span(Page page, int from, int to, ScanDirection direction)
{
	return is_position(page, from) && is_position(page, to) && (to - from) * direction >= 0;
}

/* Whether a block reached without a trustworthy link holds a live page of this level. */
static inline bool
page_is_live(Page page, uint32 level)
{
	BTPageOpaque opaque;

	Assert(page_is_locked(page));
	if (PageIsNew(page) || PageGetSpecialSize(page) != MAXALIGN(sizeof(BTPageOpaqueData)))
		return false;
	opaque = BTPageGetOpaque(page);
	return opaque->btpo_level == level && P_ISLEAF(opaque) == (level == 0) && !P_IGNORE(opaque);
}

/* The offset of an inner page's downlink to a child, or 0. */
static inline int
find_downlink(Page page, BlockNumber child)
{
	int end = page_end(page);

	for (int offset = page_start(page); offset < end; offset++)
	{
		if (BTreeTupleGetDownLink(page_tuple(page, offset)) == child)
			return offset;
	}
	return 0;
}

/* The position at which a scan moving in "direction" leaves the page. */
static inline int
page_exit(Page page, ScanDirection direction)
{
	Assert(is_direction(direction));
	return ScanDirectionIsForward(direction) ? page_end(page) : page_start(page);
}

/* The offset of the tuple that a scan at "position" meets next. */
static inline int
offset_ahead(int position, ScanDirection direction)
{
	return ScanDirectionIsForward(direction) ? position : position - 1;
}

static inline ScanDirection
opposite_direction(ScanDirection direction)
{
	return (ScanDirection) -direction;
}

static inline BlockNumber
sibling_of(Page page, ScanDirection direction)
{
	BTPageOpaque opaque = BTPageGetOpaque(page);

	return ScanDirectionIsForward(direction) ? opaque->btpo_next : opaque->btpo_prev;
}

/* The tuple that a scan meets last on a page that has any. */
static inline IndexTuple
last_tuple(Page page, ScanDirection direction)
{
	return page_tuple(page,
					  offset_ahead(page_exit(page, direction), opposite_direction(direction)));
}

/* Where the special space of any B-tree page lies. Unlike BTPageGetOpaque, this reads no header. */
static inline BTPageOpaque
opaque_address(Page page)
{
	return (BTPageOpaque) (page + BLCKSZ - MAXALIGN(sizeof(BTPageOpaqueData)));
}

/* Starts fetching what pinning a shared buffer, and checking its B-tree page, will read. */
static inline Page
prefetch_buffer_lines(Buffer buffer)
{
	Page page = unpinned_page(buffer);

	PREFETCH(GetBufferDescriptor(buffer - 1), 1);
	PREFETCH(page);
	PREFETCH(opaque_address(page));
	return page;
}

/* Offsets are written this many at a time. Derived: compilers turn that into one vector store. */
#define SELECTION_LANES 8

/* Offsets of tuples on a page, in the order in which the scan meets them. */
typedef struct Selection
{
	int count;
	Page
		next_page; /* for a filter to prefetch as it goes. Not pinned; the page itself if unknown */
	OffsetNumber offsets[MaxOffsetNumber + SELECTION_LANES];
} Selection;

/* Appends the tuples between two positions. */
static inline void
select_span(Selection *selection, int from, int to, ScanDirection direction)
{
	OffsetNumber *output = selection->offsets + selection->count;
	int count = (to - from) * direction;
	OffsetNumber next[SELECTION_LANES];

	Assert(count >= 0);
	for (int i = 0; i < SELECTION_LANES; i++)
		next[i] = (OffsetNumber) (offset_ahead(from, direction) + i * direction);
	for (int done = 0; done < count; done += SELECTION_LANES)
	{
		memcpy(output + done, next, sizeof(next));
		for (int i = 0; i < SELECTION_LANES; i++)
			next[i] += (OffsetNumber) (SELECTION_LANES * direction);
	}
	selection->count += count;
}

#endif

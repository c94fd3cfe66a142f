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

static inline IndexTuple
page_tuple(Page page, int offset)
{
	return (IndexTuple) PageGetItem(page, PageGetItemId(page, offset));
}

static inline int
page_start(Page page)
{
	return P_FIRSTDATAKEY(BTPageGetOpaque(page));
}

static inline int
page_end(Page page)
{
	int end = PageGetMaxOffsetNumber(page) + 1;

	/* Only a corrupt page lacks its high key. */
	return Max(end, page_start(page));
}

/* Whether a block reached without a trustworthy link holds a live page of this level. */
static inline bool
page_is_live(Page page, uint32 level)
{
	BTPageOpaque opaque;

	if (PageIsNew(page) || PageGetSpecialSize(page) != MAXALIGN(sizeof(BTPageOpaqueData)))
		return false;
	opaque = BTPageGetOpaque(page);
	return opaque->btpo_level == level && P_ISLEAF(opaque) == (level == 0) && !P_IGNORE(opaque);
}

/* The position at which a scan moving in "direction" leaves the page. */
static inline int
page_exit(Page page, ScanDirection direction)
{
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

/* Offsets of tuples on a page, in the order in which the scan meets them. */
typedef struct Selection
{
	int count;
	OffsetNumber offsets[MaxOffsetNumber];
} Selection;

/* Appends the tuples between two positions. */
static inline void
select_span(Selection *selection, int from, int to, ScanDirection direction)
{
	OffsetNumber *output = selection->offsets + selection->count;
	int count = (to - from) * direction;
	int offset = offset_ahead(from, direction);

	for (int i = 0; i < count; i++, offset += direction)
		output[i] = (OffsetNumber) offset;
	selection->count += count;
}

#endif

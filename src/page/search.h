/*
 * search.h
 *		Finding a key's position within one locked page.
 */
#ifndef STRIDE_PAGE_SEARCH_H
#define STRIDE_PAGE_SEARCH_H

#include "key/value.h"
#include "page/page.h"

/* No opinion on where the key lies: search as pg_stride.page_search says. */
#define NO_GUESS (-1)

typedef struct PagePosition
{
	int offset;
	bool tie_before; /* the tuple before the position is known to equal the key's values */
	bool tie_after;	 /* likewise the tuple after it */
} PagePosition;

/*
 * Finds the key's position among the positions "low" to "high" of a leaf, or the nearer of those
 * two if it lies outside. A guess may be any number; the cost grows with the logarithm of its
 * error.
 */
extern PagePosition stride_search_leaf(const KeyLayout *layout, const SearchKey *key, Page page,
									   int low, int high, int guess);

/*
 * The offset of the downlink that leads to the first tuple past the key in "direction". "guess" is
 * any offset to start from, or NO_GUESS.
 */
extern int stride_search_inner(const KeyLayout *layout, const SearchKey *key, Page page,
							   ScanDirection direction, int guess);

/*
 * Whether the first tuple past the key in "direction" must be sought to the right of a pivot.
 * Going backward, this is whether any tuple from the pivot onward can lie before the key.
 */
extern bool stride_pivot_precedes(const KeyLayout *layout, const SearchKey *key, IndexTuple pivot,
								  ScanDirection direction);

/* Whether a leaf tuple lies before the key. */
extern bool stride_tuple_precedes(const KeyLayout *layout, const SearchKey *key, IndexTuple tuple);

static inline bool
key_is_right_of_page(const KeyLayout *layout, const SearchKey *key, Page page,
					 ScanDirection direction)
{
	Assert(page_is_locked(page));
	return !P_RIGHTMOST(BTPageGetOpaque(page)) &&
		   stride_pivot_precedes(layout, key, page_tuple(page, P_HIKEY), direction);
}

/* As stride_search_leaf, from a scan's position to the limit ahead of it. */
static inline PagePosition
search_ahead(const KeyLayout *layout, const SearchKey *key, Page page, int position, int limit,
			 int guess)
{
	return stride_search_leaf(layout, key, page, Min(position, limit), Max(position, limit), guess);
}

#endif

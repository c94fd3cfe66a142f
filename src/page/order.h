/*
 * order.h
 *		Passing over a page's tuples without trusting their order.
 *
 * When a collation or an operator class changes under an index, its entries no longer sort as they
 * lie. Equality does not change. So a skip that is meant to pass over the rest of a group may pass
 * only what it has seen to belong to that group. Within a group it still relies on the later
 * columns' order, which is what sampling is for.
 */
#ifndef STRIDE_PAGE_ORDER_H
#define STRIDE_PAGE_ORDER_H

#include "key/value.h"
#include "page/page.h"

/* Chosen: as many comparisons as one descent of a large index makes. */
#define PAIRS_IN_SAMPLE 32

/* One scan's watch on the order of the columns that it skips over or searches by. */
typedef struct OrderWatch
{
	const KeyLayout *layout;
	int ncolumns; /* 0 if their order cannot change */
	bool broken;  /* two neighbours were out of order */
} OrderWatch;

/* Compares two tuples or pivots in their first "ncolumns" columns. */
extern bool stride_pair_is_in_order(const KeyLayout *layout, int ncolumns, IndexTuple left,
									IndexTuple right);

/* Compares some pairs of neighbours on a locked page, other ones at each call. */
extern void stride_sample_order(OrderWatch *watch, Page page, int npairs);

/*
 * Moves from one position on a locked page toward another, as far as the tuples equal the key in
 * its first "ncolumns" columns, and returns the position reached.
 */
extern int stride_pass_equal(const KeyLayout *layout, const SearchKey *key, int ncolumns, Page page,
							 int from, int to);

/*
 * Whether all tuples on the way to where a search has found the key equal it in those columns. If
 * not, the search may have been led past the key, and the page's order is sampled.
 */
extern bool stride_way_is_clear(OrderWatch *watch, const SearchKey *key, int ncolumns, Page page,
								int from, int to);

#endif

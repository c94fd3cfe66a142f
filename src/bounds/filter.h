/*
 * filter.h
 *		Tests the tuples of a locked leaf, one column at a time.
 */
#ifndef STRIDE_BOUNDS_FILTER_H
#define STRIDE_BOUNDS_FILTER_H

#include "bounds/bounds.h"
#include "key/prefix.h"
#include "page/page.h"

/* Of the selected tuples from the "first" on, keeps those that pass columns "from" to "to" - 1. */
extern void stride_filter_columns(Bounds *bounds, int from, int to, Page page, Selection *selection,
								  int first);

/*
 * Keeps the selected tuples that pass the conditions that seeking has not tested. With
 * "defers_range", a costly range is left for the caller to test on each tuple that it returns.
 */
extern void stride_filter_unsought(Bounds *bounds, Page page, Selection *selection,
								   bool defers_range);

/* Tests a tuple on the costly range, and on the row comparisons that its edges come from. */
extern bool stride_is_in_costly_range(const Bounds *bounds, IndexTuple tuple, KnownPrefix *known);

#endif

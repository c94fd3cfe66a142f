/*
 * filter.h
 *		Tests the tuples of a locked leaf, one column at a time.
 */
#ifndef STRIDE_BOUNDS_FILTER_H
#define STRIDE_BOUNDS_FILTER_H

#include "page/page.h"
#include "bounds/bounds.h"

/* Of the selected tuples from the "first" on, keeps those that pass columns "from" to "to" - 1. */
extern void stride_filter_columns(Bounds *bounds, int from, int to, Page page, Selection *selection,
								  int first);

/* Keeps the selected tuples that pass the row comparisons. */
extern void stride_filter_rows(const Bounds *bounds, Page page, Selection *selection);

#endif

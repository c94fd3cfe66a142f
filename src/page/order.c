/*
 * order.c
 *		Passing over a page's tuples without trusting their order.
 */
#include "postgres.h"

#include "utils/rel.h"

#include "key/prefix.h"
#include "page/order.h"

static inline int
count_attributes(const KeyLayout *layout, IndexTuple tuple)
{
	return BTreeTupleIsPivot(tuple) ? BTreeTupleGetNAtts(tuple, layout->index) : layout->ncolumns;
}

bool
stride_pair_is_in_order(const KeyLayout *layout, int ncolumns, IndexTuple left, IndexTuple right)
{
	AttributeCursor on_left = attribute_cursor(left);
	AttributeCursor on_right = attribute_cursor(right);
	int natts = Min(count_attributes(layout, left), count_attributes(layout, right));

	for (int i = 0; i < Min(ncolumns, natts); i++)
	{
		KeyValue value;
		int order;

		value_set_attribute(&value, &layout->columns[i], next_attribute(&on_right, layout));
		order = compare_attribute(&layout->columns[i], next_attribute(&on_left, layout), &value);
		if (order != 0)
			return order < 0;
	}
	return true;
}

void
stride_sample_order(OrderWatch *watch, Page page, int npairs)
{
	static uint32 phase = 0;
	int start = page_start(page);
	int available = page_end(page) - start - 1;

	Assert(watch->ncolumns > 0);
	npairs = Min(npairs, available);
	phase++;
	for (int i = 0; i < npairs && !watch->broken; i++)
	{
		int left = start + (int) ((phase + (uint32) (i * available / npairs)) % available);

		watch->broken = !stride_pair_is_in_order(
			watch->layout, watch->ncolumns, page_tuple(page, left), page_tuple(page, left + 1));
	}
}

int
stride_pass_equal(const KeyLayout *layout, const SearchKey *key, int ncolumns, Page page, int from,
				  int to)
{
	ScanDirection direction = from < to ? ForwardScanDirection : BackwardScanDirection;
	KnownPrefix known = {NULL};

	Assert(page_is_locked(page));
	Assert(ncolumns <= layout->ncolumns);
	for (; from != to; from += direction)
	{
		IndexTuple tuple = page_tuple(page, offset_ahead(from, direction));

		if (count_attributes(layout, tuple) < ncolumns ||
			!tuple_has_prefix(layout, key, ncolumns, tuple, &known))
			break;
	}
	return from;
}

/* A stranger proves no disorder: a split or a deletion can bring other keys into the way. */
bool
stride_way_is_clear(OrderWatch *watch, const SearchKey *key, int ncolumns, Page page, int from,
					int to)
{
	if (ncolumns == 0 || stride_pass_equal(watch->layout, key, ncolumns, page, from, to) == to)
		return true;
	stride_sample_order(watch, page, PAIRS_IN_SAMPLE);
	return false;
}

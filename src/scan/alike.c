/*
 * alike.c
 *		Passes over the entries that an aggregate can take without seeing them as rows.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/predicate.h"

#include "base/pause.h"
#include "bounds/filter.h"
#include "scan/alike.h"

/* Returns the first item that is not alike. A plain scan gets a loop with the map's test alone. */
static pg_attribute_always_inline int
find_unlike(Reader *reader, bool is_plain, const KnownPrefix *prefix)
{
	Batch *batch = &reader->batch;
	IndexScanDesc descriptor = reader->descriptor;
	BlockNumber visible = InvalidBlockNumber;
	int end = batch->count;
	int item;

	for (item = batch->current + 1; item < end; item++)
	{
		BlockNumber block = ItemPointerGetBlockNumberNoCheck(&batch->tids[item]);

		if (!is_plain && prefix->tuple != NULL && !repeats_prefix(prefix, batch_tuple(batch, item)))
			break;
		if (!is_plain && reader->defers_range &&
			!stride_is_in_costly_range(reader->bounds, batch_tuple(batch, item), &batch->in_range))
			break;
		if (block == visible)
			continue;
		if (!block_is_all_visible(&reader->map, descriptor->heapRelation, block))
			break;
		if (!is_plain)
			PredicateLockPage(descriptor->heapRelation, block, descriptor->xs_snapshot);
		visible = block;
	}
	return item;
}

int
stride_reader_pass_alike(Reader *reader, int ncolumns)
{
	Batch *batch = &reader->batch;
	KnownPrefix prefix = {NULL};
	int first = batch->current + 1;
	int end;

	/* Only the leaf's pin keeps VACUUM from removing a row and then marking its page. */
	if (first >= batch->count || !BufferIsValid(batch->leaf.buffer))
		return 0;
	stride_pause_point("before-fold");
	if (ncolumns > 0)
	{
		AttributeCursor cursor = attribute_cursor(batch_tuple(batch, batch->current));

		(void) seek_attribute(&cursor, reader->bounds->layout, ncolumns - 1);
		prefix = known_prefix(&cursor);
	}
	if (ncolumns == 0 && !reader->defers_range && !IsolationIsSerializable())
		end = find_unlike(reader, true, NULL);
	else
		end = find_unlike(reader, false, &prefix);

	if (reader->sibling.page != NULL)
		prefetch_sibling_for_rows(&reader->sibling, end - first);
	batch->current = end - 1;
	return end - first;
}

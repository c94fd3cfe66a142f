/*
 * reader.h
 *		Takes a scan from leaf to leaf, and reads each one's matches into a batch.
 */
#ifndef STRIDE_SCAN_READER_H
#define STRIDE_SCAN_READER_H

#include "scan/hints.h"
#include "scan/state.h"

/* Readies a reader that is on no leaf for bounds that have just been set. */
extern void stride_reader_restart(Reader *reader, int group_columns);

/*
 * Moves to the next leaf that may hold a match, or to the first if the reader is on none, and fills
 * the batch, perhaps with nothing. Returns false, and is on no leaf, at the end of the scan.
 */
extern bool stride_reader_advance(Reader *reader, ScanDirection direction);

/* For a reader that has been put back on an earlier leaf. */
extern void stride_reader_forget_course(Reader *reader);

extern void stride_reader_free(Reader *reader);

/* Sets any hints that are due, and drops any pin. The batch keeps the leaf's links. */
static inline void
reader_leave_leaf(Reader *reader)
{
	Batch *batch = &reader->batch;

	if (unlikely(batch->has_dead))
	{
		Assert(batch_is_consistent(batch));
		batch->has_dead = false;
		stride_set_dead_hints(reader->descriptor->indexRelation, &batch->leaf, batch->tids,
							  batch->items, batch->count);
	}
	batch_release(batch);
}

/* Once the leaf's pin is gone VACUUM may remove the row, so only an earlier answer counts. */
static inline bool
reader_item_is_all_visible(Reader *reader, int item)
{
	const Batch *batch = &reader->batch;

	if (!BufferIsValid(batch->leaf.buffer))
		return batch->items[item].all_visible;
	return block_is_all_visible(&reader->map, reader->descriptor->heapRelation,
								ItemPointerGetBlockNumber(&batch->tids[item]));
}

#endif

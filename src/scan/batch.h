/*
 * batch.h
 *		The matches of one leaf, copied out under one lock since offsets move afterwards.
 */
#ifndef STRIDE_SCAN_BATCH_H
#define STRIDE_SCAN_BATCH_H

#include "bounds/bounds.h"
#include "key/prefix.h"
#include "page/page.h"

/* Chosen so that a probe's few matches, or one parent's children, need no allocation. */
#define SMALL_BATCH_ITEMS 64
#define SMALL_BATCH_BYTES 256

typedef struct BatchItem
{
	OffsetNumber offset; /* where its tuple was on the page */
	uint16 tuple_start;	 /* in the batch's "tuples" */
	bool dead;			 /* to everyone, so worth a hint */
	bool all_visible;	 /* was, while the leaf was pinned; only in a run or an answer */
} BatchItem;

/* What a batch knows of its leaf. */
typedef struct BatchLeaf
{
	BlockNumber block;	  /* P_NONE if the scan is on no leaf */
	BlockNumber links[2]; /* by side, as they were when the leaf was read */
	bool more[2];		  /* whether matches may lie on that side */
	bool is_cut;		  /* reading stopped between two keys, short of the leaf's far edge */
	ScanDirection direction;
	Buffer buffer;	/* if the pin is kept */
	XLogRecPtr lsn; /* if it is not, or may be dropped */
} BatchLeaf;

/* Items are in the order in which the leaf was read. */
typedef struct Batch
{
	BatchLeaf leaf;
	int count;
	int current;
	bool has_dead;
	KnownPrefix in_range; /* of the last item that passed a deferred test */
	ItemPointerData *tids;
	BatchItem *items;
	char *tuples;
	int tuple_bytes;
	MemoryContext context;

	ItemPointerData small_tids[SMALL_BATCH_ITEMS];
	BatchItem small_items[SMALL_BATCH_ITEMS];

	/* Before 15.7 the executor reads a name as if it were padded. */
	uint64 small_tuples[(SMALL_BATCH_BYTES + NAMEDATALEN) / sizeof(uint64)];
} Batch;

extern void stride_batch_init(Batch *batch, MemoryContext context);
extern void stride_batch_free(Batch *batch);

/* Replaces the items by the selected tuples' heap TIDs and, if wanted, the tuples themselves. */
extern void stride_batch_fill(Batch *batch, const KeyLayout *layout, Page page,
							  const Selection *selection, bool ignore_killed, bool want_tuples);

/* The destination must be on no leaf. It takes a pin of its own, and none of the pending hints. */
extern void stride_batch_copy(Batch *to, const Batch *from);

static inline bool
batch_is_on_leaf(const Batch *batch)
{
	return batch->leaf.block != P_NONE;
}

/*
 * For assertions. A batch pins only the leaf of its items, and never keeps that locked.
 */
static inline bool
batch_is_consistent(const Batch *batch)
{
	Buffer buffer = batch->leaf.buffer;

	if (!BufferIsValid(buffer))
		return batch_is_on_leaf(batch) || batch->count == 0;
	return batch->count > 0 && BufferGetBlockNumber(buffer) == batch->leaf.block &&
		   (BufferIsLocal(buffer) || !buffer_is_locked(buffer));
}

static inline IndexTuple
batch_tuple(const Batch *batch, int item)
{
	Assert(item >= 0 && item < batch->count);
	Assert(batch->items[item].tuple_start < batch->tuple_bytes);
	return (IndexTuple) (batch->tuples + batch->items[item].tuple_start);
}

/* Takes a batch with no hints pending off its leaf; "leaf" keeps its links. */
static inline void
batch_release(Batch *batch)
{
	Assert(!batch->has_dead);
	if (BufferIsValid(batch->leaf.buffer))
		ReleaseBuffer(batch->leaf.buffer);
	batch->leaf.buffer = InvalidBuffer;
	batch->leaf.block = P_NONE;
	batch->count = batch->current = 0;
}

#endif

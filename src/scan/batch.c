/*
 * batch.c
 *		The matches of one leaf, copied out under one lock since offsets move afterwards.
 */
#include "postgres.h"

#include "scan/batch.h"

/* Estimated: copying a page takes as long as copying this many tuples one by one. */
#define TUPLES_TO_COPY_PAGE 48

/* The size of a tuple with one integer, and of a vector register. */
#define SHORT_TUPLE ((Size) 16)

#define has_large_items(batch) ((batch)->items != (batch)->small_items)
#define has_large_tuples(batch) ((batch)->tuples != (char *) (batch)->small_tuples)

void
stride_batch_init(Batch *batch, MemoryContext context)
{
	batch->leaf = (BatchLeaf){.block = P_NONE, .buffer = InvalidBuffer};
	batch->count = batch->current = 0;
	batch->has_dead = false;
	batch->tids = batch->small_tids;
	batch->items = batch->small_items;
	batch->tuples = (char *) batch->small_tuples;
	batch->context = context;
}

void
stride_batch_free(Batch *batch)
{
	Assert(!BufferIsValid(batch->leaf.buffer));
	if (has_large_items(batch))
	{
		pfree(batch->tids);
		pfree(batch->items);
	}
	if (has_large_tuples(batch))
		pfree(batch->tuples);
}

/* Each of these two keeps the contents, and returns the capacity. */
static pg_noinline int
enlarge_items(Batch *batch)
{
	if (!has_large_items(batch))
	{
		ItemPointerData *tids =
			MemoryContextAlloc(batch->context, MaxTIDsPerBTreePage * sizeof(ItemPointerData));

		batch->items = MemoryContextAlloc(batch->context, MaxTIDsPerBTreePage * sizeof(BatchItem));
		batch->tids = tids;
		memcpy(batch->tids, batch->small_tids, sizeof(batch->small_tids));
		memcpy(batch->items, batch->small_items, sizeof(batch->small_items));
	}
	return MaxTIDsPerBTreePage;
}

static pg_noinline int
enlarge_tuples(Batch *batch)
{
	if (!has_large_tuples(batch))
	{
		batch->tuples = MemoryContextAlloc(batch->context, BLCKSZ + NAMEDATALEN);
		memcpy(batch->tuples, batch->small_tuples, SMALL_BATCH_BYTES);
	}
	return BLCKSZ;
}

/* Returns where the copy starts. Leaves out a posting list. */
static inline int
copy_tuple(Batch *batch, const KeyLayout *layout, IndexTuple tuple)
{
	int start = batch->tuple_bytes;
	Size size =
		BTreeTupleIsPosting(tuple) ? BTreeTupleGetPostingOffset(tuple) : IndexTupleSize(tuple);
	Size end = start + MAXALIGN(size);
	IndexTuple copy;

	if (unlikely(size > IndexTupleSize(tuple) || size < sizeof(IndexTupleData) ||
				 (end > SMALL_BATCH_BYTES && end > (Size) enlarge_tuples(batch))))
		stride_report_corrupt_tuple(layout);
	copy = (IndexTuple) (batch->tuples + start);

	/* Two overlapping copies of a constant size need no call. */
	if (size >= SHORT_TUPLE && size <= 2 * SHORT_TUPLE)
	{
		memcpy(copy, tuple, SHORT_TUPLE);
		memcpy((char *) copy + size - SHORT_TUPLE, (char *) tuple + size - SHORT_TUPLE,
			   SHORT_TUPLE);
	}
	else
		memcpy(copy, tuple, size);
	if (unlikely(size != IndexTupleSize(tuple)))
		copy->t_info = (tuple->t_info & ~INDEX_SIZE_MASK) | size;
	batch->tuple_bytes = (int) end;
	return start;
}

typedef enum TupleCopies
{
	COPY_NONE,
	COPY_EACH,
	COPY_PAGE /* the batch already holds the page's tuples, at their own addresses */
} TupleCopies;

/* A posting list's TIDs go in ascending order whichever way the scan runs, as they do in stock. */
static pg_attribute_always_inline void
add_items(TupleCopies copies, Batch *batch, const KeyLayout *layout, Page page,
		  const Selection *selection, bool ignore_killed)
{
	int capacity = has_large_items(batch) ? MaxTIDsPerBTreePage : SMALL_BATCH_ITEMS;
	int count = 0;

	/* In locals, which the stores below cannot be taken to change. */
	int nselected = selection->count;
	ItemPointerData *tids = batch->tids;
	BatchItem *items = batch->items;

	for (int i = 0; i < nselected; i++)
	{
		OffsetNumber offset = selection->offsets[i];
		ItemIdData id = *PageGetItemId(page, offset);
		BatchItem item = {offset, ItemIdGetOffset(&id), false};
		IndexTuple tuple = (IndexTuple) (page + item.tuple_start);
		bool is_posting;
		int ntids;

		if (unlikely(ItemIdIsDead(&id)) && ignore_killed)
			continue;
		if (unlikely(item.tuple_start > BLCKSZ - sizeof(IndexTupleData)))
			stride_report_corrupt_tuple(layout);

		is_posting = BTreeTupleIsPosting(tuple);
		ntids = unlikely(is_posting) ? BTreeTupleGetNPosting(tuple) : 1;
		if (unlikely(count + ntids > capacity))
		{
			capacity = enlarge_items(batch);
			tids = batch->tids;
			items = batch->items;
			if (count + ntids > capacity)
				stride_report_corrupt_tuple(layout);
		}
		if (copies == COPY_EACH)
			item.tuple_start = (uint16) copy_tuple(batch, layout, tuple);

		if (likely(!is_posting))
		{
			tids[count] = tuple->t_tid;
			items[count++] = item;
			continue;
		}
		if (unlikely(BTreeTupleGetPostingOffset(tuple) + ntids * sizeof(ItemPointerData) >
					 IndexTupleSize(tuple)))
			stride_report_corrupt_tuple(layout);
		memcpy(tids + count, BTreeTupleGetPosting(tuple), ntids * sizeof(ItemPointerData));
		for (int n = 0; n < ntids; n++)
			items[count++] = item;
	}
	batch->count = count;
}

void
stride_batch_fill(Batch *batch, const KeyLayout *layout, Page page, const Selection *selection,
				  bool ignore_killed, bool want_tuples)
{
	Assert(page_is_locked(page));
	Assert(!batch_is_on_leaf(batch) && !batch->has_dead);
	batch->tuple_bytes = 0;
	batch->in_range.tuple = NULL;
	if (!want_tuples)
		add_items(COPY_NONE, batch, layout, page, selection, ignore_killed);
	else if (selection->count < TUPLES_TO_COPY_PAGE)
		add_items(COPY_EACH, batch, layout, page, selection, ignore_killed);
	else
	{
		Size upper = Min(((PageHeader) page)->pd_upper, BLCKSZ);

		batch->tuple_bytes = enlarge_tuples(batch);
		memcpy(batch->tuples + upper, page + upper, BLCKSZ - upper);
		add_items(COPY_PAGE, batch, layout, page, selection, ignore_killed);
	}
}

void
stride_batch_copy(Batch *to, const Batch *from)
{
	Assert(!batch_is_on_leaf(to) && batch_is_on_leaf(from));
	Assert(batch_is_consistent(from));
	if (from->count > SMALL_BATCH_ITEMS)
		enlarge_items(to);
	if (from->tuple_bytes > SMALL_BATCH_BYTES)
		enlarge_tuples(to);

	if (BufferIsValid(from->leaf.buffer))
		IncrBufferRefCount(from->leaf.buffer);
	to->leaf = from->leaf;
	to->count = from->count;
	to->current = from->current;
	to->tuple_bytes = from->tuple_bytes;
	to->in_range.tuple = NULL;
	memcpy(to->tids, from->tids, from->count * sizeof(ItemPointerData));
	memcpy(to->tuples, from->tuples, from->tuple_bytes);
	for (int i = 0; i < from->count; i++)
	{
		to->items[i] = from->items[i];
		to->items[i].dead = false;
	}
}

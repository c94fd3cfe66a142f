/*
 * run.c
 *		Some consecutive entries of one group, saved with the way to the entries that follow.
 */
#include "postgres.h"

#include "scan/reader.h"
#include "scan/run.h"

/* Finds the item after the run's last, and notes in "leaf" how the group goes on from there. */
static int
find_end(const Reader *reader, int length, BatchLeaf *leaf)
{
	const Batch *batch = &reader->batch;
	const KeyLayout *layout = reader->bounds->layout;

	for (int end = batch->current + 1; end < batch->count; end++)
	{
		bool is_full = end - batch->current >= length;
		int ncolumns = is_full ? layout->ncolumns : reader->merged_columns;
		int common = stride_columns_in_common(layout, ncolumns, batch_tuple(batch, end - 1),
											  batch_tuple(batch, end));

		if (common < ncolumns)
		{
			leaf->is_cut = leaf->more[far_side(leaf->direction)] = common >= reader->merged_columns;
			return end;
		}
	}
	return batch->count;
}

/* The items of a posting list share one tuple. */
static inline bool
starts_tuple(const Batch *batch, int item)
{
	return item == batch->current ||
		   batch->items[item].tuple_start != batch->items[item - 1].tuple_start;
}

static inline Size
key_size(IndexTuple tuple)
{
	return BTreeTupleIsPosting(tuple)
			   ? Min(BTreeTupleGetPostingOffset(tuple), IndexTupleSize(tuple))
			   : IndexTupleSize(tuple);
}

static void
copy_items(Run *run, Reader *reader)
{
	const Batch *batch = &reader->batch;
	Size start = 0;
	Size end = 0;

	memcpy(run->tids, batch->tids + batch->current, run->count * sizeof(ItemPointerData));
	for (int i = 0, item = batch->current; i < run->count; i++, item++)
	{
		if (starts_tuple(batch, item))
		{
			IndexTuple tuple = batch_tuple(batch, item);
			IndexTuple copy = (IndexTuple) (run->tuples + end);
			Size size = key_size(tuple);

			memcpy(copy, tuple, size);
			copy->t_info = (tuple->t_info & ~INDEX_SIZE_MASK) | size;
			start = end;
			end += MAXALIGN(size);
		}
		run->items[i] = (BatchItem){batch->items[item].offset, (uint16) start, false,
									reader_item_is_all_visible(reader, item)};
	}
}

Run *
stride_run_take(Reader *reader, int length, MemoryContext context)
{
	Batch *batch = &reader->batch;
	BatchLeaf leaf = batch->leaf;
	int end = find_end(reader, length, &leaf);
	int count = end - batch->current;
	Size tids = MAXALIGN(sizeof(Run));
	Size items = tids + count * sizeof(ItemPointerData);
	Size tuples = MAXALIGN(items + count * sizeof(BatchItem));
	Size total = tuples;
	char *memory;
	Run *run;

	for (int item = batch->current; item < end; item++)
	{
		IndexTuple tuple = batch_tuple(batch, item);

		total += starts_tuple(batch, item) ? MAXALIGN(key_size(tuple)) : 0;
		if (unlikely(key_size(tuple) < sizeof(IndexTupleData) || total - tuples > BLCKSZ ||
					 batch->items[item].tuple_start + key_size(tuple) > BLCKSZ))
			stride_report_corrupt_tuple(reader->bounds->layout);
	}

	/* As in a batch, the executor may read a name as if it were padded. */
	memory =
		MemoryContextAlloc(context, total + (reader->descriptor->xs_want_itup ? NAMEDATALEN : 0));
	run = (Run *) memory;
	leaf.buffer = InvalidBuffer;
	*run = (Run){.leaf = leaf,
				 .count = count,
				 .tids = (ItemPointerData *) (memory + tids),
				 .items = (BatchItem *) (memory + items),
				 .tuples = memory + tuples};
	copy_items(run, reader);
	batch->current = end - 1;
	return run;
}

bool
stride_run_resume(const Run *run, Reader *reader, int length)
{
	Assert(!batch_is_on_leaf(&reader->batch));
	if (!run->leaf.more[far_side(run->leaf.direction)])
		return false;

	stride_reader_forget_course(reader);
	reader->batch.leaf = run->leaf;
	reader->rows_per_group = length;
	if (run->leaf.is_cut)
		reader_note_cut(reader, run_tuple(run, run->count - 1));
	return true;
}

/* Without WAL, nothing would show that VACUUM has been through the leaf since. */
void
stride_run_set_hints(Run *run, const Reader *reader)
{
	Relation index = reader->descriptor->indexRelation;

	if (run->has_dead && RelationNeedsWAL(index))
		stride_set_dead_hints(index, &run->leaf, run->tids, run->items, run->count);
	run->has_dead = false;
}

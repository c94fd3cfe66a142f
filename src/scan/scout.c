/*
 * scout.c
 *		A second reader that runs ahead of a scan, for the heap TIDs on its coming leaves.
 */
#include "postgres.h"

#include "scan/reader.h"
#include "scan/scout.h"

Reader *
stride_scout_create(const Reader *reader)
{
	MemoryContext context = reader->bounds->scan_context;
	Reader *scout = MemoryContextAllocZero(
		context, MAXALIGN(sizeof(Reader)) + reader->bounds->layout->ncolumns * sizeof(KeyValue));

	scout->descriptor = reader->descriptor;
	scout->btree = reader->btree;
	scout->bounds = reader->bounds;
	scout->counters = reader->counters;
	scout->is_scout = true;
	scout->skipper.target.key.values = (KeyValue *) ((char *) scout + MAXALIGN(sizeof(Reader)));
	stride_batch_init(&scout->batch, context);
	return scout;
}

void
stride_scout_free(Reader *scout)
{
	stride_reader_free(scout);
	pfree(scout);
}

void
stride_scout_send(Reader *scout, const Reader *reader)
{
	Assert(scout->is_scout && !BufferIsValid(scout->batch.leaf.buffer));
	Assert(batch_is_on_leaf(&reader->batch));

	batch_release(&scout->batch);
	stride_reader_restart(scout, 0);
	scout->place = reader->place;
	scout->batch.leaf = reader->batch.leaf;
	scout->batch.leaf.buffer = InvalidBuffer;
}

Batch *
stride_scout_batch(Reader *scout, ScanDirection direction)
{
	Batch *batch = &scout->batch;

	if (batch->current == batch->count &&
		(!batch_is_on_leaf(batch) || !stride_reader_advance(scout, direction)))
		return NULL;
	return batch;
}

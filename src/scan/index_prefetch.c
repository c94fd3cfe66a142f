/*
 * index_prefetch.c
 *		Prefetches the leaves that a scan is coming to.
 */
#include "postgres.h"

#include "base/settings.h"
#include "prefetch/advisor.h"
#include "scan/index_prefetch.h"

static inline void
prefetch_sibling(Reader *reader, Buffer own_buffer, ScanDirection direction)
{
	Relation index = reader->descriptor->indexRelation;
	const Bounds *bounds = reader->bounds;
	BlockNumber sibling = reader->batch.leaf.links[far_side(direction)];
	Buffer buffer;

	if (reader->next_move == MOVE_JUMP || RelationUsesLocalBuffers(index))
		return;

	buffer = stride_find_buffer_near(
		index, sibling, likely_buffer_of(sibling, reader->batch.leaf.block, own_buffer));
	reader->sibling.buffer = buffer;
	if (!BufferIsValid(buffer))
		return;
	prefetch_buffer_lines(buffer);

	/* Seeking reads only a few tuples. */
	if (bounds->nsought <= bounds->nproven || reader->skipper.seek_backoff > 0)
		prefetch_all_of_sibling(&reader->sibling,
								reader->descriptor->heapRelation != NULL ? reader->batch.count : 0);
}

/* A forward scan of neighbouring blocks is best left to the kernel's own read-ahead. */
pg_noinline void
stride_prefetch_index(Reader *reader, BlockNumber from, Buffer buffer, ScanDirection direction,
					  bool was_read)
{
	const BatchLeaf *leaf = &reader->batch.leaf;

	Assert(batch_is_on_leaf(&reader->batch) && batch_is_consistent(&reader->batch));
	if (!leaf->more[far_side(direction)] || !stride_enable_prefetch || reader->group_columns > 0)
		return;
	/* In a parallel scan the sibling is probably another process's. */
	if (!was_read && reader->shared == NULL)
		prefetch_sibling(reader, buffer, direction);
	if (reader->next_move != MOVE_JUMP &&
		blocks_ascend(from, leaf->block, leaf->links[far_side(direction)]))
		was_read = false;

	if (reader->leaf_prefetch == NULL && was_read)
		reader->leaf_prefetch = stride_leaves_create(reader->btree, reader->bounds);
	if (reader->leaf_prefetch != NULL)
		reader->counters->counts[COUNTER_PAGES_PREFETCHED] += stride_leaves_advance(
			reader->leaf_prefetch, leaf->block, &reader->place, direction, was_read);
}

/*
 * reader.c
 *		Takes a scan from leaf to leaf, and reads each one's matches into a batch.
 */
#include "postgres.h"

#include "executor/instrument.h"
#include "miscadmin.h"

#include "compat/btree.h"
#include "scan/index_prefetch.h"
#include "scan/move.h"
#include "scan/parallel.h"
#include "scan/read_leaf.h"
#include "scan/reader.h"
#include "scan/target_prefetch.h"

/* A scan that has run off an end is on no leaf, and starts afresh if asked again, as stock does. */
static inline bool
advance(Reader *reader, ScanDirection direction)
{
	BatchLeaf from = reader->batch.leaf;
	Move move = MOVE_START;
	Landing landing;
	int64 reads;

	Assert(is_direction(direction) && batch_is_consistent(&reader->batch));
	if (batch_is_on_leaf(&reader->batch))
	{
		reader_leave_leaf(reader);
		if (!from.more[far_side(direction)] && reader->shared == NULL)
			return false;
		move = direction == from.direction ? reader->next_move : MOVE_STEP;
		if (unlikely(from.is_cut) && move == MOVE_STEP)
			move = MOVE_RESUME;
		if (direction != from.direction)
			stride_forget_visits(&reader->visited);
		CHECK_FOR_INTERRUPTS();
	}
	else if (reader->bounds->empty)
	{
		count_futile_search(reader->descriptor);
		return false;
	}

	reads = pgBufferUsage.shared_blks_read;
	if (!(likely(reader->shared == NULL)
			  ? stride_move(reader, &move, &from, direction, &landing)
			  : stride_claim_leaf(reader, &move, &from, direction, &landing)))
		return false;
	stride_read_leaf(reader, landing.buffer, landing.position, move, direction);

	/* Only a scan that has gone on to a second leaf is likely to want more. */
	if (move != MOVE_START)
		stride_prefetch_index(reader, from.block, landing.buffer, direction,
							  pgBufferUsage.shared_blks_read != reads);
	reader->index_reads += pgBufferUsage.shared_blks_read - reads;
	return true;
}

bool
stride_reader_advance(Reader *reader, ScanDirection direction)
{
	Meter *meter = reader->meter;
	double rate = 0;
	bool found;

	if (unlikely(meter != NULL))
	{
		if (!meter_charge(meter, 0))
			return false;
		rate = meter_set_rate(meter, meter->lookup_cost);
	}
	found = advance(reader, direction);
	if (unlikely(meter != NULL))
	{
		meter_set_rate(meter, rate);
		meter->left -= found ? meter->page_cost - meter->lookup_cost : 0;
	}
	return found;
}

void
stride_reader_forget_course(Reader *reader)
{
	/* The next leaf's first tuple will give the target again. */
	reader->next_move = MOVE_STEP;
	if (reader->tracks_visits)
		stride_forget_visits(&reader->visited);
	if (reader->leaf_prefetch != NULL)
		stride_leaves_forget(reader->leaf_prefetch);
}

void
stride_reader_restart(Reader *reader, int group_columns)
{
	const Bounds *bounds = reader->bounds;
	bool seeks = !bounds->empty && bounds->nsought > bounds->nproven;
	int ncolumns = seeks ? bounds->nsought : 0;

	Assert(!batch_is_on_leaf(&reader->batch));
	if (seeks)
		stride_skipper_reset(&reader->skipper, bounds);
	reader->group_columns = bounds->disorder == FALLBACK_NONE ? group_columns : 0;
	reader->defers_range = bounds->costly_range && reader->descriptor->heapRelation != NULL &&
						   reader->merged_columns == 0;

	ncolumns = Max(ncolumns, reader->group_columns);
	reader->tracks_visits = ncolumns > bounds->layout->nfixed && !reader->is_scout;
	reader->skipper.watch.layout = bounds->layout;
	reader->skipper.watch.ncolumns =
		reader->tracks_visits &&
				(bounds->skips || reader->group_columns > 0 || reader->shared != NULL)
			? ncolumns
			: 0;
	reader->short_jumps = reader->rows_are_requested = false;
	if (seeks && reader->target_prefetch != NULL)
		stride_forget_targets(reader->target_prefetch);
	stride_reader_forget_course(reader);
}

void
stride_reader_free(Reader *reader)
{
	reader_leave_leaf(reader);
	stride_batch_free(&reader->batch);
	target_free(&reader->skipper.target);
	stride_forget_visits(&reader->visited);
	if (reader->cut_tuple != NULL)
		pfree(reader->cut_tuple);
	release_map_pages(&reader->map);
	if (reader->target_prefetch != NULL)
		pfree(reader->target_prefetch);
	if (reader->leaf_prefetch != NULL)
		stride_leaves_free(reader->leaf_prefetch);
}

/*
 * groups.c
 *		Lets a scan leave a group of equal leading columns.
 */
#include "postgres.h"

#include "scan/groups.h"

static bool
item_is_short_of_target(Reader *reader, int item)
{
	return stride_tuple_precedes(reader->bounds->layout, &reader->skipper.target.key,
								 batch_tuple(&reader->batch, item)) ==
		   ScanDirectionIsForward(reader->batch.leaf.direction);
}

/* The last item short of the target, which the batch's own last item is not. */
static int
last_item_short_of_target(Reader *reader)
{
	int low = reader->batch.current;
	int high = reader->batch.count - 1;

	for (int step = 1; high - low > 1; step *= 2)
	{
		int item = Min(low + step, (low + high) / 2);

		if (item_is_short_of_target(reader, item))
			low = item;
		else
			high = item;
	}
	return low;
}

/* Finds the end of the current item's group by equality alone. The target holds its values. */
static int
last_equal_item(Reader *reader, int ncolumns)
{
	const Batch *batch = &reader->batch;
	KnownPrefix known = {NULL};
	int item = batch->current;

	while (item + 1 < batch->count &&
		   (batch_tuple(batch, item + 1) == batch_tuple(batch, item) ||
			tuple_has_prefix(reader->bounds->layout, &reader->skipper.target.key, ncolumns,
							 batch_tuple(batch, item + 1), &known)))
		item++;
	return item;
}

int
stride_reader_leave_group(Reader *reader, int ncolumns)
{
	Batch *batch = &reader->batch;
	Target *target = &reader->skipper.target;
	int current = batch->current;
	bool trusts_order = ncolumns <= reader->bounds->layout->nfixed;
	ScanDirection direction = batch->leaf.direction;

	if (reader->group_columns == 0 || reader->skipper.watch.broken || !batch_is_on_leaf(batch))
		return 0;
	Assert(ncolumns > 0 && ncolumns <= reader->group_columns);
	Assert(batch_is_consistent(batch) && batch->current < batch->count);

	/* This overwrites any target beyond the page. Stepping instead is always right. */
	reader->next_move = MOVE_STEP;
	if (stride_target_examine(target, reader->bounds, batch_tuple(batch, batch->current), ncolumns,
							  direction) != VERDICT_MATCH)
		return 0;
	if (!trusts_order && (batch->current = last_equal_item(reader, ncolumns)) < batch->count - 1)
		return batch->current - current;

	if (stride_target_advance(target, reader->bounds, ncolumns, direction) == VERDICT_END)
		batch->leaf.more[far_side(direction)] = false;
	else if (trusts_order && !item_is_short_of_target(reader, batch->count - 1))
	{
		batch->current = last_item_short_of_target(reader);
		return batch->current - current;
	}
	else
	{
		stride_target_detach(target, reader->bounds);
		reader->next_move = MOVE_JUMP;
	}
	batch->current = batch->count - 1;
	return MaxIndexTuplesPerPage;
}

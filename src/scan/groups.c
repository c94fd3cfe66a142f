/*
 * groups.c
 *		Lets a loose DISTINCT scan leave a group of equal leading columns.
 */
#include "postgres.h"

#include "am/state.h"
#include "scan/scan.h"

void
stride_scan_expect_groups(IndexScanDesc descriptor, int ncolumns)
{
	StrideScan *scan = stride_scan_state(descriptor);

	if (scan == NULL)
		return;
	Assert(scan->engine == ENGINE_UNDECIDED);
	scan->group_columns =
		Min(ncolumns, IndexRelationGetNumberOfKeyAttributes(descriptor->indexRelation));
}

static bool
item_is_short_of_target(StrideScan *scan, int item)
{
	return stride_tuple_precedes(&scan->tree.layout, &scan->reader.skipper.target.key,
								 batch_tuple(&scan->reader.batch, item)) ==
		   ScanDirectionIsForward(scan->reader.batch.leaf.direction);
}

/* The last item short of the target, which the batch's own last item is not. */
static int
last_item_short_of_target(StrideScan *scan)
{
	int low = scan->reader.batch.current;
	int high = scan->reader.batch.count - 1;

	for (int step = 1; high - low > 1; step *= 2)
	{
		int item = Min(low + step, (low + high) / 2);

		if (item_is_short_of_target(scan, item))
			low = item;
		else
			high = item;
	}
	return low;
}

/* Finds the end of the current item's group by equality alone. The target holds its values. */
static int
last_equal_item(StrideScan *scan)
{
	const Batch *batch = &scan->reader.batch;
	KnownPrefix known = {NULL};
	int item = batch->current;

	while (item + 1 < batch->count &&
		   (batch_tuple(batch, item + 1) == batch_tuple(batch, item) ||
			tuple_has_prefix(&scan->tree.layout, &scan->reader.skipper.target.key,
							 scan->reader.group_columns, batch_tuple(batch, item + 1), &known)))
		item++;
	return item;
}

void
stride_scan_leave_group(IndexScanDesc descriptor)
{
	StrideScan *scan = stride_scan_state(descriptor);
	Batch *batch;
	Target *target;
	ScanDirection direction;
	int ncolumns;
	bool trusts_order;

	if (scan == NULL || scan->engine != ENGINE_STRIDE || scan->reader.group_columns == 0 ||
		scan->reader.skipper.watch.broken || !batch_is_on_leaf(&scan->reader.batch))
		return;
	batch = &scan->reader.batch;
	target = &scan->reader.skipper.target;
	direction = batch->leaf.direction;
	ncolumns = scan->reader.group_columns;
	trusts_order = ncolumns <= scan->tree.layout.nfixed;

	/* This overwrites any target beyond the page. Stepping instead is always right. */
	scan->reader.next_move = MOVE_STEP;
	if (stride_target_examine(target, &scan->bounds, batch_tuple(batch, batch->current), ncolumns,
							  direction) != VERDICT_MATCH)
		return;
	if (!trusts_order && (batch->current = last_equal_item(scan)) < batch->count - 1)
		return;

	if (stride_target_advance(target, &scan->bounds, ncolumns, direction) == VERDICT_END)
		batch->leaf.more[far_side(direction)] = false;
	else if (trusts_order && !item_is_short_of_target(scan, batch->count - 1))
	{
		batch->current = last_item_short_of_target(scan);
		return;
	}
	else
	{
		stride_target_detach(target, &scan->bounds);
		scan->reader.next_move = MOVE_JUMP;
	}
	batch->current = batch->count - 1;
}

/*
 * step.c
 *		Moving sideways through a B-tree that other backends are changing.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/rel.h"

#include "testing/pause.h"
#include "tree/tree.h"

/* Pages to try right of a stale left link before asking the page that we came from again. */
#define SPLITS_TO_CHASE 4

static inline BTPageOpaque
opaque_of(Buffer buffer)
{
	return BTPageGetOpaque(BufferGetPage(buffer));
}

static STRIDE_NORETURN void
report_broken_link(Relation index, BlockNumber block)
{
	ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
			errmsg("index \"%s\" has inconsistent links at block %u",
				   RelationGetRelationName(index), block),
			errhint("Please REINDEX it."));
}

void
stride_tree_check_level(Relation index, Buffer buffer, uint32 level)
{
	BTPageOpaque opaque = opaque_of(buffer);

	if (unlikely(opaque->btpo_level != level || P_ISLEAF(opaque) != (level == 0)))
		report_broken_link(index, BufferGetBlockNumber(buffer));
}

/* Interrupts are held off under a buffer lock, so every loop checks for them here, between two. */
Buffer
stride_tree_lock_block(Relation index, Buffer held, BlockNumber block)
{
	if (BufferIsValid(held))
		_bt_relbuf(index, held);
	CHECK_FOR_INTERRUPTS();

	/* To the buffer manager this number means "extend the file". */
	if (unlikely(!BlockNumberIsValid(block)))
		report_broken_link(index, block);
	return _bt_getbuf(index, block, BT_READ);
}

Buffer
stride_tree_move_right(Relation index, Buffer buffer)
{
	if (P_RIGHTMOST(opaque_of(buffer)))
		report_broken_link(index, BufferGetBlockNumber(buffer));
	return stride_tree_lock_block(index, buffer, opaque_of(buffer)->btpo_next);
}

/*
 * The link must be the one saved while the last page was read. A fresher one could lead to a page
 * split off since, whose tuples the scan has already returned.
 */
static Buffer
step_right(Relation index, BlockNumber link)
{
	Buffer buffer = InvalidBuffer;

	stride_pause_point("before-step-right");
	while (link != P_NONE)
	{
		buffer = stride_tree_lock_block(index, buffer, link);
		if (!P_IGNORE(opaque_of(buffer)))
			return buffer;
		link = opaque_of(buffer)->btpo_next;
	}
	if (BufferIsValid(buffer))
		_bt_relbuf(index, buffer);
	return InvalidBuffer;
}

/* Looks at "link" and a little to its right for the undeleted page whose right link is "from". */
static Buffer
find_left_neighbour(Relation index, BlockNumber from, BlockNumber link)
{
	Buffer buffer = stride_tree_lock_block(index, InvalidBuffer, link);

	for (int chased = 0;; chased++)
	{
		BTPageOpaque opaque = opaque_of(buffer);

		if (!P_ISDELETED(opaque) && opaque->btpo_next == from)
			return buffer;
		if (P_RIGHTMOST(opaque) || chased == SPLITS_TO_CHASE)
			break;
		buffer = stride_tree_move_right(index, buffer);
	}
	_bt_relbuf(index, buffer);
	return InvalidBuffer;
}

/* A left link goes stale when that page splits or dies, or when the page that holds it dies. */
static Buffer
step_left(Relation index, BlockNumber from, BlockNumber link)
{
	stride_pause_point("before-step-left");
	while (link != P_NONE)
	{
		Buffer buffer = find_left_neighbour(index, from, link);

		if (!BufferIsValid(buffer))
		{
			buffer = stride_tree_lock_block(index, InvalidBuffer, from);
			if (!P_ISDELETED(opaque_of(buffer)) && opaque_of(buffer)->btpo_prev == link)
				report_broken_link(index, from);

			/* A deleted page's keys pass to the right, so its heir has the same left neighbour. */
			while (P_ISDELETED(opaque_of(buffer)))
				buffer = stride_tree_move_right(index, buffer);
		}
		else if (!P_ISHALFDEAD(opaque_of(buffer)))
			return buffer;

		from = BufferGetBlockNumber(buffer);
		link = opaque_of(buffer)->btpo_prev;
		_bt_relbuf(index, buffer);
	}
	return InvalidBuffer;
}

Buffer
stride_tree_step(Relation index, BlockNumber from, BlockNumber link, ScanDirection direction)
{
	Buffer buffer =
		ScanDirectionIsForward(direction) ? step_right(index, link) : step_left(index, from, link);

	if (BufferIsValid(buffer))
		stride_tree_check_level(index, buffer, 0);
	return buffer;
}

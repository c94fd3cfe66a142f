/*
 * step.c
 *		Moving sideways through a B-tree that other backends are changing.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/rel.h"

#include "base/buffer.h"
#include "base/pause.h"
#include "btree/step.h"
#include "compat/c.h"

/*
 * Pages to try right of a stale left link before asking the page that we came from again. Derived:
 * as many as stock tries.
 */
#define SPLITS_TO_CHASE 4

static inline BTPageOpaque
opaque_of(Buffer buffer)
{
	Assert(buffer_is_locked(buffer));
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
stride_btree_check_level(Relation index, Buffer buffer, uint32 level)
{
	BTPageOpaque opaque = opaque_of(buffer);

	if (unlikely(opaque->btpo_level != level || P_ISLEAF(opaque) != (level == 0)))
		report_broken_link(index, BufferGetBlockNumber(buffer));
}

/* Interrupts are held off under a buffer lock, so every loop checks for them here, between two. */
Buffer
stride_btree_lock_block(Relation index, Buffer held, BlockNumber block)
{
	Assert(!BufferIsValid(held) || buffer_is_locked(held));
	if (BufferIsValid(held))
		_bt_relbuf(index, held);
	CHECK_FOR_INTERRUPTS();

	/* To the buffer manager this number means "extend the file". */
	if (unlikely(!BlockNumberIsValid(block)))
		report_broken_link(index, block);
	return _bt_getbuf(index, block, BT_READ);
}

static inline Buffer
lock_recent_block(Relation index, BlockNumber block, Buffer recent)
{
	CHECK_FOR_INTERRUPTS();
	if (!BlockNumberIsValid(block) || !stride_pin_recent_buffer(index, block, recent))
		return stride_btree_lock_block(index, InvalidBuffer, block);
	_bt_lockbuf(index, recent, BT_READ);
	_bt_checkpage(index, recent);
	return recent;
}

Buffer
stride_btree_move_right(Relation index, Buffer buffer)
{
	if (P_RIGHTMOST(opaque_of(buffer)))
		report_broken_link(index, BufferGetBlockNumber(buffer));
	return stride_btree_lock_block(index, buffer, opaque_of(buffer)->btpo_next);
}

/*
 * The link must be the one saved while the last page was read. A fresher one could lead to a page
 * split off since, whose tuples the scan has already returned.
 */
static Buffer
step_right(Relation index, BlockNumber link, Buffer recent)
{
	stride_pause_point("before-step-right");
	while (link != P_NONE)
	{
		Buffer buffer = lock_recent_block(index, link, recent);

		if (!P_IGNORE(opaque_of(buffer)))
			return buffer;
		link = opaque_of(buffer)->btpo_next;
		_bt_relbuf(index, buffer);
	}
	return InvalidBuffer;
}

/* Looks at "link" and a little to its right for the undeleted page whose right link is "from". */
static Buffer
find_left_neighbour(Relation index, BlockNumber from, BlockNumber link, Buffer recent)
{
	Buffer buffer = lock_recent_block(index, link, recent);

	for (int chased = 0;; chased++)
	{
		BTPageOpaque opaque = opaque_of(buffer);

		if (!P_ISDELETED(opaque) && opaque->btpo_next == from)
			return buffer;
		if (P_RIGHTMOST(opaque) || chased == SPLITS_TO_CHASE)
			break;
		buffer = stride_btree_move_right(index, buffer);
	}
	_bt_relbuf(index, buffer);
	return InvalidBuffer;
}

/* A left link goes stale when that page splits or dies, or when the page that holds it dies. */
static Buffer
step_left(Relation index, BlockNumber from, BlockNumber link, Buffer recent)
{
	Assert(from != P_NONE);
	stride_pause_point("before-step-left");
	while (link != P_NONE)
	{
		Buffer buffer = find_left_neighbour(index, from, link, recent);

		if (!BufferIsValid(buffer))
		{
			buffer = stride_btree_lock_block(index, InvalidBuffer, from);
			if (!P_ISDELETED(opaque_of(buffer)) && opaque_of(buffer)->btpo_prev == link)
				report_broken_link(index, from);

			/* A deleted page's keys pass to the right, so its heir has the same left neighbour. */
			while (P_ISDELETED(opaque_of(buffer)))
				buffer = stride_btree_move_right(index, buffer);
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
stride_btree_step(Relation index, BlockNumber from, BlockNumber link, Buffer recent,
				  ScanDirection direction)
{
	Buffer buffer = ScanDirectionIsForward(direction) ? step_right(index, link, recent)
													  : step_left(index, from, link, recent);

	if (BufferIsValid(buffer))
		stride_btree_check_level(index, buffer, 0);
	return buffer;
}

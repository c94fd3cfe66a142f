/*
 * climb.c
 *		Jumping over the leaves of one group, in an index whose order may have changed.
 *
 * A descent from the root compares the key with other groups' pivots, and one wrong answer lands
 * it anywhere. So we go up from the leaf instead, along the pivots that equal the group, and down
 * again. Under any order, only a member of the group can be inserted between two such pivots. Older
 * entries of others lie there only if the group was continued beyond them after the order changed.
 *
 * One page is locked at a time. If a concurrent split or deletion leaves any doubt, the scan steps.
 */
#include "postgres.h"

#include "base/pause.h"
#include "btree/climb.h"
#include "btree/step.h"
#include "compat/btree.h"
#include "page/search.h"

/* A page that the jump can safely reach. */
typedef struct Foothold
{
	BlockNumber block; /* P_NONE if there is none */
	int level;
	LeafPlace place;
	bool is_past_beginning; /* so no more pivots may be passed, on any level */
} Foothold;

static Buffer
lock_if_live(Relation index, BlockNumber block, int level)
{
	Buffer buffer = stride_btree_lock_block(index, InvalidBuffer, block);

	if (page_is_live(BufferGetPage(buffer), level))
		return buffer;
	_bt_relbuf(index, buffer);
	return InvalidBuffer;
}

/* Searches for one of the leaf's own entries, as VACUUM does. The result may be wrong. */
static void
find_ancestors(const KeyLayout *layout, BlockNumber leaf, Ancestors *ancestors)
{
	Buffer buffer = lock_if_live(layout->index, leaf, 0);
	IndexTuple entry = NULL;
	BTScanInsert key;
	BTStack stack;
	Page page;

	ancestors->count = 0;
	if (!BufferIsValid(buffer))
		return;
	page = BufferGetPage(buffer);
	if (page_start(page) < page_end(page))
		entry = CopyIndexTuple(page_tuple(page, page_start(page)));
	_bt_relbuf(layout->index, buffer);
	if (entry == NULL)
		return;

	key = _bt_mkscankey(layout->index, entry);
	if (layout->nsound < key->keysz)
	{
		key->keysz = layout->nsound;
		key->scantid = NULL;
	}
	stack = search_with_stack(layout->index, key, &buffer);
	if (BufferIsValid(buffer))
		_bt_relbuf(layout->index, buffer);

	for (BTStack up = stack; up != NULL && ancestors->count < MAX_ANCESTORS; up = up->bts_parent)
		ancestors->blocks[ancestors->count++] = up->bts_blkno;
	_bt_freestack(stack);
	pfree(key);
	pfree(entry);
}

/* A pivot that ends with the group's columns was made where the group begins. */
static bool
group_begins_at(const Climb *climb, Page page, int offset)
{
	IndexTuple pivot = page_tuple(page, offset);

	return BTreeTupleGetNAtts(pivot, climb->watch->layout->index) == climb->nshared &&
		   BTreeTupleGetHeapTID(pivot) == NULL;
}

/* It may be a second beginning, so only a jump backward may pass one, as its last. */
static bool
group_begins_between(const Climb *climb, Page page, int from, int to)
{
	for (int offset = from < to ? from + 1 : to + 2; offset <= Max(from, to); offset++)
	{
		if (group_begins_at(climb, page, offset))
			return true;
	}
	return false;
}

/* From one downlink, the key's if only the group's pivots lie between; otherwise the same one. */
static int
pass_downlinks(const Climb *climb, Page page, int offset)
{
	int wanted =
		stride_search_inner(climb->watch->layout, climb->key, page, climb->direction, offset + 1);

	/* The position behind a downlink lies between its own pivot and the next. */
	if ((wanted - offset) * climb->direction > 0 &&
		stride_way_is_clear(climb->watch, climb->key, climb->nshared, page, offset + 1,
							wanted + 1) &&
		!group_begins_between(climb, page, offset, wanted))
		return wanted;
	return offset;
}

static Foothold
foothold_below(const Climb *climb, Buffer buffer, int from, int to)
{
	Page page = BufferGetPage(buffer);

	Assert(!P_ISLEAF(BTPageGetOpaque(page)));
	return (Foothold){
		BTreeTupleGetDownLink(page_tuple(page, to)),
		(int) BTPageGetOpaque(page)->btpo_level - 1,
		{BufferGetBlockNumber(buffer), to - page_start(page), page_end(page) - page_start(page)},
		to < from && group_begins_at(climb, page, to + 1)};
}

static int
last_downlink(Page page, ScanDirection direction)
{
	return offset_ahead(page_exit(page, direction), opposite_direction(direction));
}

/* Returns false if the leaf's parent is not among the ancestors. */
static bool
go_up(const Climb *climb, BlockNumber child, Foothold *furthest)
{
	Relation index = climb->watch->layout->index;
	Ancestors *ancestors = climb->ancestors;
	bool reached_edge = true;

	*furthest = (Foothold){P_NONE};
	for (int i = 0; i < ancestors->count && reached_edge && !furthest->is_past_beginning; i++)
	{
		Buffer buffer = lock_if_live(index, ancestors->blocks[i], i + 1);
		int from = BufferIsValid(buffer) ? find_downlink(BufferGetPage(buffer), child) : 0;

		if (from != 0)
		{
			int to = pass_downlinks(climb, BufferGetPage(buffer), from);

			if (to != from)
				*furthest = foothold_below(climb, buffer, from, to);
			reached_edge = to == last_downlink(BufferGetPage(buffer), climb->direction);
		}
		if (BufferIsValid(buffer))
			_bt_relbuf(index, buffer);
		if (from == 0)
		{
			ancestors->count = 0;
			return i > 0;
		}
		child = ancestors->blocks[i];
		stride_pause_point("between-ancestors");
	}
	return ancestors->count > 0;
}

static Buffer
go_down(const Climb *climb, Foothold foothold, LeafPlace *place)
{
	const KeyLayout *layout = climb->watch->layout;
	bool is_past_beginning = false;

	Assert(foothold.block != P_NONE && foothold.level < MAX_ANCESTORS);
	for (;;)
	{
		Buffer buffer;
		Page page;
		int from;

		stride_pause_point("before-foothold");
		buffer = lock_if_live(layout->index, foothold.block, foothold.level);
		if (!BufferIsValid(buffer))
			return InvalidBuffer;
		page = BufferGetPage(buffer);

		/*
		 * A page has split, or the ancestors end too soon. Going backward we would miss what has
		 * moved right; going forward, this may be a piece of the leaf that the scan has read.
		 */
		if (key_is_right_of_page(layout, climb->key, page, climb->direction))
		{
			climb->ancestors->count = 0;
			_bt_relbuf(layout->index, buffer);
			return InvalidBuffer;
		}
		if (foothold.level == 0)
		{
			*place = foothold.place;
			return buffer;
		}

		climb->ancestors->blocks[foothold.level - 1] = foothold.block;
		from = last_downlink(page, opposite_direction(climb->direction));
		is_past_beginning |= foothold.is_past_beginning;
		foothold = foothold_below(climb, buffer, from,
								  is_past_beginning ? from : pass_downlinks(climb, page, from));
		_bt_relbuf(layout->index, buffer);
	}
}

Buffer
stride_btree_climb(const Climb *climb, BlockNumber leaf, LeafPlace *place)
{
	Foothold furthest;

	Assert(leaf != P_NONE && is_direction(climb->direction));
	Assert(climb->nshared <= climb->key->ncolumns);
	if (!go_up(climb, leaf, &furthest))
	{
		find_ancestors(climb->watch->layout, leaf, climb->ancestors);
		go_up(climb, leaf, &furthest);
	}
	return furthest.block != P_NONE ? go_down(climb, furthest, place) : InvalidBuffer;
}

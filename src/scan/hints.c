/*
 * hints.c
 *		Sets LP_DEAD on index tuples whose rows are dead to everyone: our only write.
 *
 * A heap TID means the same row only until VACUUM has cleaned this leaf. An unbroken pin shows
 * that it has not, and so does an unchanged LSN.
 */
#include "postgres.h"

#include "base/pause.h"
#include "scan/hints.h"

/* Whether a tuple points to exactly these rows. Deduplication may have regrouped them. */
static bool
tuple_has_tids(IndexTuple tuple, const ItemPointerData *tids, int count)
{
	if (!BTreeTupleIsPosting(tuple))
		return count == 1 && memcmp(&tuple->t_tid, tids, sizeof(ItemPointerData)) == 0;
	return BTreeTupleGetNPosting(tuple) == count &&
		   memcmp(BTreeTupleGetPosting(tuple), tids, count * sizeof(ItemPointerData)) == 0;
}

/*
 * The line pointer of the tuple with these rows, unless it is marked already: marking it again
 * would only log another page image. Inserts move tuples to the right; one that has moved any other
 * way goes without its hint.
 */
static ItemId
find_unmarked(Page page, int offset, const ItemPointerData *tids, int count)
{
	for (offset = Max(offset, page_start(page)); offset < page_end(page); offset++)
	{
		ItemId id = PageGetItemId(page, offset);

		if (tuple_has_tids(page_tuple(page, offset), tids, count))
			return ItemIdIsDead(id) ? NULL : id;
	}
	return NULL;
}

static void
mark_dead_tuples(Buffer buffer, const ItemPointerData *tids, const BatchItem *items, int count)
{
	Page page = BufferGetPage(buffer);
	bool changed = false;

	Assert(buffer_is_locked(buffer));
	for (int first = 0, end; first < count; first = end)
	{
		OffsetNumber offset = items[first].offset;
		bool all_dead = true;
		ItemId id;

		for (end = first; end < count && items[end].offset == offset; end++)
			all_dead &= items[end].dead;
		id = all_dead ? find_unmarked(page, offset, &tids[first], end - first) : NULL;
		if (id == NULL)
			continue;
		if (!changed && !begin_setting_hints(buffer))
			return;
		ItemIdMarkDead(id);
		changed = true;
	}

	if (changed)
	{
		BTPageGetOpaque(page)->btpo_flags |= BTP_HAS_GARBAGE;
		finish_setting_hints(buffer);
	}
}

pg_noinline void
stride_set_dead_hints(Relation index, const BatchLeaf *leaf, const ItemPointerData *tids,
					  const BatchItem *items, int count)
{
	Buffer buffer = leaf->buffer;

	/* Without WAL a leaf's LSN never changes. */
	Assert(BufferIsValid(buffer) || RelationNeedsWAL(index));

	stride_pause_point("before-hints");
	if (BufferIsValid(buffer))
	{
		_bt_lockbuf(index, buffer, BT_READ);
		mark_dead_tuples(buffer, tids, items, count);
		_bt_unlockbuf(index, buffer);
		return;
	}

	buffer = _bt_getbuf(index, leaf->block, BT_READ);
	if (BufferGetLSNAtomic(buffer) == leaf->lsn)
		mark_dead_tuples(buffer, tids, items, count);
	_bt_relbuf(index, buffer);
}

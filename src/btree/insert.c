/*
 * insert.c
 *		Adding an entry to a leaf that has room for it.
 *
 * This is our only change to an index but for hints, and a mistake here would outlive a restart.
 * So our own search merely proposes a position. Under the exclusive lock that the write holds,
 * stock's comparison must find the new entry strictly between its neighbours, on a leaf that is
 * part of the tree. An index in order has one such place, and _bt_doinsert would have chosen it.
 *
 * We never move or remove a tuple. Whatever would take that, or a look at the table, is refused.
 */
#include "postgres.h"

#include "access/nbtxlog.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/predicate.h"

#include "btree/insert.h"
#include "btree/own_writes.h"
#include "compat/btree.h"

/* Stock would finish an interrupted split first, and would make room or raise an error. */
static inline bool
takes_tuple(Page page, Size size)
{
	return !P_INCOMPLETE_SPLIT(BTPageGetOpaque(page)) && size <= PageGetFreeSpace(page) &&
		   size <= largest_leaf_tuple(page);
}

/* At the start of any leaf but the first, the entry or an equal key might belong further left. */
static inline bool
follows_left_neighbour(Relation index, BTScanInsert key, Page page, int position)
{
	if (position == page_start(page))
		return P_LEFTMOST(BTPageGetOpaque(page));
	return _bt_compare(index, key, page, position - 1) > 0;
}

static inline bool
precedes_right_neighbour(Relation index, BTScanInsert key, Page page, int position)
{
	if (position < page_end(page))
		return _bt_compare(index, key, page, position) < 0;
	return P_RIGHTMOST(BTPageGetOpaque(page)) || _bt_compare(index, key, page, P_HIKEY) < 0;
}

/* A posting list whose range holds the key's address compares as equal, and so fails this. */
static inline bool
lies_between_neighbours(Relation index, BTScanInsert key, Page page, int position)
{
	return follows_left_neighbour(index, key, page, position) &&
		   precedes_right_neighbour(index, key, page, position);
}

/* For a row in space that VACUUM has freed, whose address is not the highest among its equals. */
static pg_noinline int
search_by_address(Relation index, BTScanInsert key, Buffer buffer)
{
	BTInsertStateData state = {.itup_key = key, .buf = buffer};

	return _bt_binsrch_insert(index, &state);
}

/* Returns InvalidOffsetNumber unless stock's comparison confirms a position on the leaf. */
static inline int
confirm_position(Relation index, BTScanInsert key, const Landing *landing)
{
	Page page = BufferGetPage(landing->buffer);
	int position = landing->position.offset;

	if (likely(lies_between_neighbours(index, key, page, position)))
		return position;
	if (key->scantid == NULL || !landing->position.tie_before)
		return InvalidOffsetNumber;
	position = search_by_address(index, key, landing->buffer);
	return lies_between_neighbours(index, key, page, position) ? position : InvalidOffsetNumber;
}

/* The record is stock's own, and btree_xlog_insert replays it. */
static inline void
log_insertion(Buffer buffer, IndexTuple tuple, int position)
{
	xl_btree_insert record = {.offnum = (OffsetNumber) position};
	XLogRecPtr end;

	XLogBeginInsert();
	XLogRegisterData((char *) &record, SizeOfBtreeInsert);
	XLogRegisterBuffer(0, buffer, REGBUF_STANDARD);
	XLogRegisterBufData(0, (char *) tuple, IndexTupleSize(tuple));

	/* In two steps, since on 15 PageSetLSN evaluates its argument twice. */
	end = XLogInsert(RM_BTREE_ID, XLOG_BTREE_INSERT_LEAF);
	PageSetLSN(BufferGetPage(buffer), end);
	note_own_write(buffer, end);
}

static inline void
write_tuple(Relation index, Buffer buffer, IndexTuple tuple, Size size, int position)
{
	Page page = BufferGetPage(buffer);

	CheckForSerializableConflictIn(index, NULL, BufferGetBlockNumber(buffer));

	START_CRIT_SECTION();
	if (PageAddItem(page, (Item) tuple, size, position, false, false) != position)
		elog(PANIC, "block %u of index \"%s\" refused a tuple that it had room for",
			 BufferGetBlockNumber(buffer), RelationGetRelationName(index));
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(index))
		log_insertion(buffer, tuple, position);
	END_CRIT_SECTION();
}

static inline void
note_leaf(LastInsert *last, const Landing *landing)
{
	BlockNumber block = BufferGetBlockNumber(landing->buffer);
	Page page = BufferGetPage(landing->buffer);

	last->recurs = block == last->next.block;
	last->next =
		(LeafGuess){block, landing->buffer, landing->position.offset - page_start(page) + 1};
}

static inline bool
insert_into_leaf(Relation index, const Landing *landing, IndexTuple tuple, BTScanInsert key,
				 OrderWatch *watch)
{
	Page page = BufferGetPage(landing->buffer);
	Size size = MAXALIGN(IndexTupleSize(tuple));
	int position;

	Assert(page_is_live(page, 0));
	if (!takes_tuple(page, size))
		return false;
	if (unlikely(watch != NULL))
	{
		stride_sample_order(watch, page, PAIRS_IN_SAMPLE);
		if (watch->broken)
			return false;
	}
	position = confirm_position(index, key, landing);
	if (position == InvalidOffsetNumber)
		return false;
	write_tuple(index, landing->buffer, tuple, size, position);
	return true;
}

/*
 * For a unique index we compare without the row's address, so any equal key fails the confirmation,
 * even a dead row's. Success then proves that this is the first leaf that could hold the key, which
 * is the one that every other writer of that key must lock.
 */
bool
stride_btree_insert(Btree *btree, IndexTuple tuple, bool is_unique, LastInsert *last,
					OrderWatch *watch)
{
	Relation index = btree->layout.index;
	BTScanInsert stock_key = _bt_mkscankey(index, tuple);
	KeyValue values[INDEX_MAX_KEYS];

	/* A new row's address tends to be the highest, so we look behind any equal keys. */
	SearchKey key = search_key_of(&btree->layout, tuple, !is_unique, values);
	Landing landing;
	bool inserted = false;

	Assert(stock_key->heapkeyspace);
	if (is_unique)
		stock_key->scantid = NULL;
	if (stride_btree_descend_to_write(btree, &key, last->recurs ? &last->next : NULL, &landing))
	{
		note_leaf(last, &landing);
		inserted = insert_into_leaf(index, &landing, tuple, stock_key, watch);
		_bt_relbuf(index, landing.buffer);
	}
	pfree(stock_key);
	return inserted;
}

/*
 * coming_rows.c
 *		Advice for the leaves that the next rows of a COPY will need.
 *
 * COPY puts a whole batch into the table before it indexes any of it. So the coming rows are this
 * transaction's, between the present one and the block that was filled last. We only read them:
 * no expression is evaluated, no hint set, and no page of the table fetched from disk.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/tableam.h"
#include "access/xact.h"

#include "prefetch/coming_rows.h"

/* Rows that went into freed space may lie far apart. Chosen: eight times the size of a batch. */
#define MOST_PAGES_IN_A_LOOK 64

/* In buffer lookups. Estimated: finding, pinning and locking a page, and passing over its rows. */
#define EFFORT_OF_PAGE 8

/* One look at the table. */
typedef struct Look
{
	Btree *btree;
	Relation table;
	int ncolumns;
	int wanted;
	int count;
	BlockNumber leaves[MAX_DISTANCE];
} Look;

/* How many leading columns of the index we can read from a row, and order by ourselves. */
static int
count_plain_columns(const KeyLayout *layout, Relation table)
{
	Relation index = layout->index;
	int count = 0;

	/* Only its predicate could tell which rows a partial index will get. */
	if (table->rd_tableam != GetHeapamTableAmRoutine() ||
		!heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
		return 0;
	while (count < layout->nknown && index->rd_index->indkey.values[count] > 0)
		count++;
	return count;
}

static BlockNumber
foresee_leaf(const Look *look, HeapTuple row)
{
	const KeyLayout *layout = &look->btree->layout;
	KeyValue values[INDEX_MAX_KEYS];
	SearchKey key = {look->ncolumns, true, values};
	Descent descent;

	for (int i = 0; i < look->ncolumns; i++)
	{
		bool isnull;
		Datum datum = heap_getattr(row, layout->index->rd_index->indkey.values[i],
								   RelationGetDescr(look->table), &isnull);

		if (isnull)
			value_set_null(&values[i]);
		else if (layout->columns[i].length == -1 && !varlena_is_plain(DatumGetPointer(datum)))
			return BTREE_METAPAGE;
		else
			value_set_datum(&values[i], &layout->columns[i].comparator, datum);
	}
	stride_btree_approach(look->btree, &key, 1, ForwardScanDirection, &descent);
	return stride_btree_foresee_leaf(&descent);
}

/* Finds at most "limit" of our rows behind "*offset", and moves that to where it stopped. */
static int
find_own_rows(Buffer buffer, OffsetNumber *offset, HeapTupleData *rows, int limit)
{
	TransactionId own = GetCurrentTransactionIdIfAny();
	Page page = BufferGetPage(buffer);
	int count = 0;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	while (*offset < PageGetMaxOffsetNumber(page) && count < limit)
	{
		ItemId id = PageGetItemId(page, ++*offset);
		HeapTupleHeader header =
			ItemIdIsNormal(id) ? (HeapTupleHeader) PageGetItem(page, id) : NULL;

		if (header != NULL && HeapTupleHeaderGetRawXmin(header) == own)
			rows[count++] = (HeapTupleData){.t_len = ItemIdGetLength(id), .t_data = header};
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return count;
}

/*
 * The pin keeps the rows in place, so the index is searched with the page unlocked. Unlike other
 * pins it leaves the usage count alone, or COPY's ring of buffers could not reuse this one.
 */
static void
look_at_page(Look *look, BlockNumber block, OffsetNumber *offset)
{
	Buffer buffer = stride_find_buffer(look->table, block);
	HeapTupleData rows[MaxHeapTuplesPerPage];
	int count;

	if (!BufferIsValid(buffer) ||
		!ReadRecentBuffer(relation_file(look->table), MAIN_FORKNUM, block, buffer))
		return;
	count =
		find_own_rows(buffer, offset, rows, Min(look->wanted - look->count, MaxHeapTuplesPerPage));
	for (int i = 0; i < count; i++)
		look->leaves[look->count++] = foresee_leaf(look, &rows[i]);
	ReleaseBuffer(buffer);
}

/* Goes on from "*last", and moves it. Returns the number of pages that it tried. */
static int
look_ahead(Look *look, ItemPointer last)
{
	BlockNumber end = RelationGetTargetBlock(look->table);
	BlockNumber block = ItemPointerGetBlockNumberNoCheck(last);
	OffsetNumber offset = ItemPointerGetOffsetNumberNoCheck(last);
	int npages = 1;

	look_at_page(look, block, &offset);
	for (; look->count < look->wanted && BlockNumberIsValid(end) && block < end &&
		   npages < MOST_PAGES_IN_A_LOOK;
		 npages++)
	{
		offset = InvalidOffsetNumber;
		look_at_page(look, ++block, &offset);
	}
	ItemPointerSet(last, block, offset);
	return npages;
}

static bool
start_advising(ComingRows *coming, const KeyLayout *layout, Relation table)
{
	Advisor *advisor = &coming->advisor;

	advisor->backoff -= advisor->backoff > 0;
	coming->ahead = 0;
	return count_plain_columns(layout, table) > 0 &&
		   stride_advisor_start(advisor, layout->index, BTREE_METAPAGE);
}

int
stride_advise_coming_rows(ComingRows *coming, Btree *btree, Relation table, ItemPointer row,
						  bool had_to_read)
{
	Advisor *advisor = &coming->advisor;
	Look look;
	int npages;

	Assert(had_to_read || is_advising(coming));
	if (!is_advising(coming) && !start_advising(coming, &btree->layout, table))
		return 0;
	coming->ahead -= coming->ahead > 0;
	if (coming->ahead > advisor->distance / 2)
		return 0;
	if (coming->ahead == 0)
		coming->last = *row;

	look.btree = btree;
	look.table = table;
	look.ncolumns = count_plain_columns(&btree->layout, table);
	look.wanted = advisor->distance - coming->ahead;
	look.count = 0;
	npages = look_ahead(&look, &coming->last);

	/* The end of a batch is no reason to give up, while its last rows are still to come. */
	if (look.count == 0 && coming->ahead > 0)
		return 0;
	coming->ahead += look.count;
	return stride_advise(advisor, btree->layout.index, look.leaves, look.count,
						 npages * EFFORT_OF_PAGE);
}

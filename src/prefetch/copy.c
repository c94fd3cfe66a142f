/*
 * copy.c
 *		Advice for the leaves that the next rows of a COPY will need.
 *
 * COPY puts a whole batch into the table before it indexes any of it. So the coming rows are this
 * transaction's, between the present one and the block that was filled last.
 */
#include "postgres.h"

#include "access/xact.h"

#include "prefetch/coming_keys.h"
#include "prefetch/copy.h"
#include "prefetch/rows.h"

/* Rows that went into freed space may lie far apart. Chosen: eight times the size of a batch. */
#define MOST_PAGES_IN_A_LOOK 64

/* In buffer lookups. Estimated: finding, pinning and locking a page, and passing over its rows. */
#define EFFORT_OF_PAGE 8

/* One look at the table. */
typedef struct Look
{
	Btree *btree;
	KeySource source;
	int wanted;
	int nrows;
	int nleaves;
	BlockNumber leaves[MAX_DISTANCE];
} Look;

/* False if the index begins with an expression, or only its predicate knows which rows it gets. */
static bool
find_key_source(KeySource *source, const KeyLayout *layout, Relation table)
{
	Relation index = layout->index;
	int count = 0;

	for (; count < Min(layout->nknown, MOST_COLUMNS_TO_FORESEE) &&
		   index->rd_index->indkey.values[count] > 0;
		 count++)
	{
		source->columns[count] = index->rd_index->indkey.values[count];
		source->comparators[count] = &layout->columns[count].comparator;
	}
	source->table = table;
	source->writer = GetCurrentTransactionIdIfAny();
	source->after = true;
	source->ncolumns = count;
	return count > 0 && stride_rows_can_be_requested(table) &&
		   heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL);
}

/* Reads nothing, and leaves the usage count alone, or COPY's ring could not reuse the buffer. */
static Buffer
pin_if_in_memory(Relation table, BlockNumber block)
{
	Buffer buffer = stride_find_buffer(table, block);

	return BufferIsValid(buffer) &&
				   ReadRecentBuffer(relation_file(table), MAIN_FORKNUM, block, buffer)
			   ? buffer
			   : InvalidBuffer;
}

static void
look_at_page(Look *look, BlockNumber block, OffsetNumber *offset)
{
	Buffer buffer = pin_if_in_memory(look->source.table, block);
	Descent descents[DESCENTS_AT_ONCE];
	ComingKeys coming;

	if (!BufferIsValid(buffer))
		return;
	do
	{
		stride_read_coming_keys(&look->source, buffer, offset, look->wanted - look->nrows, &coming);
		stride_btree_approach(look->btree, coming.keys, coming.count, ForwardScanDirection,
							  descents);
		for (int i = 0; i < coming.count; i++)
			look->leaves[look->nleaves++] = stride_btree_foresee_leaf(&descents[i]);
		look->nrows += coming.nrows;
	} while (coming.nrows == DESCENTS_AT_ONCE);
	ReleaseBuffer(buffer);
}

/* Goes on from "*last", and moves it. Returns the number of pages that it tried. */
static int
look_ahead(Look *look, ItemPointer last)
{
	BlockNumber end = RelationGetTargetBlock(look->source.table);
	BlockNumber block = ItemPointerGetBlockNumberNoCheck(last);
	OffsetNumber offset = ItemPointerGetOffsetNumberNoCheck(last);
	int npages = 1;

	look->nrows = look->nleaves = 0;
	look_at_page(look, block, &offset);
	for (; look->nrows < look->wanted && BlockNumberIsValid(end) && block < end &&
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
start_advising(CopyPrefetch *prefetch, const KeyLayout *layout, Relation table)
{
	Advisor *advisor = &prefetch->advisor;
	KeySource source;

	advisor->backoff -= advisor->backoff > 0;
	prefetch->advised_ahead = 0;
	return find_key_source(&source, layout, table) &&
		   stride_advisor_start(advisor, layout->index, BTREE_METAPAGE);
}

int
stride_advise_for_copy(CopyPrefetch *prefetch, Btree *btree, Relation table, ItemPointer row)
{
	Advisor *advisor = &prefetch->advisor;
	Look look;
	int npages;

	if (!is_advising(prefetch) && !start_advising(prefetch, &btree->layout, table))
		return 0;
	prefetch->advised_ahead -= prefetch->advised_ahead > 0;
	if (prefetch->advised_ahead > advisor->distance / 2 ||
		!find_key_source(&look.source, &btree->layout, table))
		return 0;
	if (prefetch->advised_ahead == 0)
		prefetch->last = *row;

	look.btree = btree;
	look.wanted = advisor->distance - prefetch->advised_ahead;
	npages = look_ahead(&look, &prefetch->last);

	/* The end of a batch is no reason to give up, while its last rows are still to come. */
	if (look.nrows == 0 && prefetch->advised_ahead > 0)
		return 0;
	prefetch->advised_ahead += look.nrows;
	return stride_advise(advisor, btree->layout.index, look.leaves, look.nleaves,
						 npages * EFFORT_OF_PAGE);
}

/*
 * first_rows.c
 *		Fetches into the CPU's cache the rows of a scan that is too short for the pipeline's trial.
 *
 * Given a row's buffer, its own cache misses need not wait for one another, so even a probe gains.
 * Further rows are requested in rounds, which grow with the rows that the scan has returned, so
 * that a LIMIT wastes little.
 */
#include "postgres.h"

#include "base/features.h"
#include "base/settings.h"
#include "prefetch/rows.h"
#include "scan/first_rows.h"
#include "scan/row_page.h"

/* Derived: 8 MB, or as much as the TLB of a recent core covers without huge pages. */
#define LARGE_TABLE_PAGES (8 * 1024 * 1024 / BLCKSZ)

/* Chosen: a LIMIT then wastes at most twice the rows that it has used. */
#define GROWTH 2

/* Estimated: the rows of so many scans fit in a second-level cache. */
#define RECENT_SCANS 256

/*
 * Requesting rows that the CPU already holds costs a sixth of fetching them. It probably does if
 * this backend has lately begun a scan at the same row, or if the index has one page, which the
 * key cache never serves.
 */
static inline bool
are_worth_requesting(const Reader *reader, Relation table, const ItemPointerData *first)
{
	static uint32 recent[RECENT_SCANS];
	uint32 row = murmurhash32(reader->btree->cache_tag + ItemPointerGetOffsetNumberNoCheck(first) +
							  ItemPointerGetBlockNumberNoCheck(first) * MaxOffsetNumber);

	if (!stride_enable_prefetch || reader->btree->cache_hits == 0 ||
		recent[row % RECENT_SCANS] == row)
		return false;
	recent[row % RECENT_SCANS] = row;
	return stride_rows_can_be_requested(table);
}

/* The CPU foresees rows that lie side by side. */
static bool
are_scattered(Relation table, const ItemPointerData *tids, int count)
{
	int changes = 0;

	if (table->rd_rel->relpages < LARGE_TABLE_PAGES)
		return false;
	for (int i = 1; i < count; i++)
		changes += ItemPointerGetBlockNumberNoCheck(&tids[i]) !=
				   ItemPointerGetBlockNumberNoCheck(&tids[i - 1]);
	return 2 * changes >= count;
}

/* How many rows to request, from the current one on. */
static inline int
round_size(const FirstRows *rows, const Reader *reader, ScanDirection direction)
{
	const Batch *batch = &reader->batch;
	Relation table = reader->descriptor->heapRelation;
	int returned = ROWS_BEFORE_PIPELINE - rows->left;
	int count = Min(Min(GROWTH * returned, rows->left), MOST_ROWS_TO_REQUEST);

	if (returned == 0)
		return are_worth_requesting(reader, table, &batch->tids[batch->current]);
	count = Min(count, batch->count - batch->current);
	if (direction != batch->leaf.direction ||
		!are_scattered(table, batch->tids, Min(batch->count, MOST_ROWS_TO_REQUEST)))
		return 0;
	note_feature(FEATURE_ROW_PREFETCH);
	return count;
}

void
stride_meet_first_row(FirstRows *rows, const Reader *reader, ScanDirection direction)
{
	IndexScanDesc descriptor = reader->descriptor;

	if (rows->requested == 0)
	{
		rows->requested = round_size(rows, reader, direction);
		if (rows->requested == 0)
		{
			rows->left = 0;
			return;
		}
		stride_request_rows(descriptor->heapRelation, &reader->batch.tids[reader->batch.current],
							rows->requested);
	}
	rows->requested--;
	rows->left--;
	stride_pin_page_of_row(descriptor);
}

void
stride_note_bitmap_rows(BitmapRows *rows, const Batch *batch)
{
	if (rows->count + batch->count <= (int64) lengthof(rows->tids))
		memcpy(rows->tids + rows->count, batch->tids, batch->count * sizeof(ItemPointerData));
	rows->count += batch->count;
}

void
stride_request_bitmap_rows(const BitmapRows *rows, const Reader *reader, Relation table)
{
	int count = rows->count <= (int64) lengthof(rows->tids) ? (int) rows->count : 0;

	if (count == 0 || table == NULL || !are_worth_requesting(reader, table, rows->tids) ||
		!are_scattered(table, rows->tids, count))
		return;
	note_feature(FEATURE_ROW_PREFETCH);
	for (int first = 0; first < count; first += MOST_ROWS_TO_REQUEST)
		stride_request_rows(table, rows->tids + first, count - first);
}

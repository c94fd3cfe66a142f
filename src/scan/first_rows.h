/*
 * first_rows.h
 *		Fetches into the CPU's cache the rows of a scan that is too short for the pipeline's trial.
 */
#ifndef STRIDE_SCAN_FIRST_ROWS_H
#define STRIDE_SCAN_FIRST_ROWS_H

#include "scan/state.h"

/* Chosen: a page of results, and some that a filter drops. */
#define ROWS_BEFORE_PIPELINE 64

typedef struct FirstRows
{
	int left;	   /* that may still be requested, or have been and are yet to be returned */
	int requested; /* among those */
} FirstRows;

static inline void
first_rows_restart(FirstRows *rows, bool fetches_rows)
{
	*rows = (FirstRows){fetches_rows ? ROWS_BEFORE_PIPELINE : 0};
}

/* For each row that a scan returns while any are left. Pins its page if that spares a lookup. */
extern void stride_meet_first_row(FirstRows *rows, const Reader *reader, ScanDirection direction);

/* The matches of a bitmap scan, for as long as they are few. */
typedef struct BitmapRows
{
	int64 count;

	/* Chosen: a few pages of results. A LIMIT that takes none of them wastes a few microseconds. */
	ItemPointerData tids[128];
} BitmapRows;

extern void stride_note_bitmap_rows(BitmapRows *rows, const Batch *batch);
extern void stride_request_bitmap_rows(const BitmapRows *rows, const Reader *reader,
									   Relation table);

#endif

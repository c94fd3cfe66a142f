/*
 * merge.h
 *		Returns a scan's entries in the order of later columns, by merging its groups.
 */
#ifndef STRIDE_SCAN_MERGE_H
#define STRIDE_SCAN_MERGE_H

#include "scan/state.h"

/* One column of the order that is wanted. */
typedef struct MergeKey
{
	int column;
	bool descending;
	bool nulls_first;
} MergeKey;

typedef struct MergedEntry
{
	ItemPointerData tid;
	IndexTuple tuple; /* valid until the next call */
	bool all_visible; /* its table page was, while its leaf was pinned */
} MergedEntry;

typedef struct Merge Merge;

/*
 * The reader must have just been restarted, with group columns and a meter, and each group must be
 * in the keys' order. If the merge cannot be completed, it stops the meter.
 */
extern Merge *stride_merge_begin(Reader *reader, const MergeKey *keys, int nkeys,
								 ScanDirection direction);

/* "last_was_dead" reports on the entry last returned. Returns false at the end. */
extern bool stride_merge_next(Merge *merge, bool last_was_dead, MergedEntry *entry);

extern void stride_merge_end(Merge *merge);

#endif

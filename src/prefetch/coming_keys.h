/*
 * coming_keys.h
 *		The keys of rows that are in their table, and have yet to be indexed or checked.
 */
#ifndef STRIDE_PREFETCH_COMING_KEYS_H
#define STRIDE_PREFETCH_COMING_KEYS_H

#include "btree/descend.h"

/* Chosen: further columns seldom decide the leaf. */
#define MOST_COLUMNS_TO_FORESEE 4

/* Where an index's leading columns are in a heap's rows. */
typedef struct KeySource
{
	Relation table;
	TransactionId writer;
	bool after; /* as in SearchKey */
	int ncolumns;
	AttrNumber columns[MOST_COLUMNS_TO_FORESEE];
	const KeyComparator *comparators[MOST_COLUMNS_TO_FORESEE]; /* none is KEY_OPAQUE */
} KeySource;

typedef struct ComingKeys
{
	int nrows;
	int count; /* less those rows whose keys would have to be detoasted */
	SearchKey keys[DESCENTS_AT_ONCE];
	KeyValue values[DESCENTS_AT_ONCE][MOST_COLUMNS_TO_FORESEE];
} ComingKeys;

/*
 * Reads at most "limit" of the writer's rows behind "*offset" in a pinned buffer, and moves that to
 * where it stopped. The keys point into the buffer, and last as long as the pin.
 */
extern void stride_read_coming_keys(const KeySource *source, Buffer buffer, OffsetNumber *offset,
									int limit, ComingKeys *coming);

#endif

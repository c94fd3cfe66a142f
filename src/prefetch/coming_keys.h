/*
 * coming_keys.h
 *		The keys of rows that are in their table, and have yet to be indexed or checked.
 */
#ifndef STRIDE_PREFETCH_COMING_KEYS_H
#define STRIDE_PREFETCH_COMING_KEYS_H

#include "access/htup_details.h"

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

/* The leading columns that are a row's own. None if only a predicate knows which rows it gets. */
static inline int
count_foreseeable_columns(const KeyLayout *layout)
{
	Relation index = layout->index;
	int count = 0;

	while (count < Min(layout->nknown, MOST_COLUMNS_TO_FORESEE) &&
		   index->rd_index->indkey.values[count] > 0)
		count++;
	return heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL) ? count : 0;
}

/* False if the datum would have to be detoasted. */
static inline bool
foresee_value(KeyValue *value, const KeyComparator *comparator, Datum datum, bool isnull)
{
	if (isnull)
		value_set_null(value);
	else if (kind_is_varlena(comparator->argument_kind) &&
			 !varlena_is_plain(DatumGetPointer(datum)))
		return false;
	else
		value_set_datum(value, comparator, datum);
	return true;
}

/* Whether an index is too large to stay in the CPU's cache. Chosen: three levels, or megabytes. */
static inline bool
outgrows_cpu_cache(Relation index)
{
	return _bt_getrootheight(index) >= 2;
}

#endif

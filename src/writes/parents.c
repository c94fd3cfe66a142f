/*
 * parents.c
 *		Fetches into the CPU's cache the parents of the rows that will be checked next.
 *
 * Rows are checked in the order of their insertion, so the next ones probably follow the present
 * one on its page. This only overlaps the waits for memory: each is still probed in its own turn.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/lsyscache.h"

#include "prefetch/coming_keys.h"
#include "prefetch/rows.h"
#include "writes/parents.h"

/* What the comparators of a KeySource point to. */
typedef struct Comparisons
{
	KeyComparator comparators[MOST_COLUMNS_TO_FORESEE];
	FmgrInfo functions[MOST_COLUMNS_TO_FORESEE];
} Comparisons;

/* Whether an index is too large to stay in the CPU's cache. Chosen: three levels, or megabytes. */
static inline bool
outgrows_cpu_cache(Relation index)
{
	return _bt_getrootheight(index) >= 2;
}

/* NULL unless we know how the key's nth column compares with the index's. */
static const KeyComparator *
find_comparator(const ForeignKey *key, const KeyLayout *layout, int n, Comparisons *comparisons)
{
	const KeyComparator *own = &layout->columns[n].comparator;
	KeyComparator *comparator = &comparisons->comparators[n];
	Oid type = key->columns[n].argument_type;
	Oid function;

	if (type == own->argument_type)
		return own;
	function =
		get_opfamily_proc(layout->index->rd_opfamily[n], own->argument_type, type, BTORDER_PROC);
	if (!OidIsValid(function))
		return NULL;
	fmgr_info(function, &comparisons->functions[n]);
	stride_comparator_init(comparator, &comparisons->functions[n], own->collation, type);
	return comparator->argument_kind != KEY_OPAQUE ? comparator : NULL;
}

static void
request_leaves_and_rows(Btree *btree, Relation table, const ComingKeys *coming)
{
	Descent descents[DESCENTS_AT_ONCE];

	stride_btree_approach(btree, coming->keys, coming->count, ForwardScanDirection, descents);
	stride_request_foreseen_rows(table, descents, coming->count);
}

int
stride_request_parents(const ForeignKey *key, Relation table, Relation index,
					   const TriggerData *trigger)
{
	KeySource source = {.table = trigger->tg_relation};
	OffsetNumber offset = ItemPointerGetOffsetNumber(&trigger->tg_trigslot->tts_tid);
	KeyColumn columns[INDEX_MAX_KEYS];
	Comparisons comparisons;
	ComingKeys coming;
	Buffer buffer;
	Btree btree;

	if (!outgrows_cpu_cache(index) || !stride_rows_can_be_requested(source.table) ||
		!TTS_IS_BUFFERTUPLE(trigger->tg_trigslot))
		return DESCENTS_AT_ONCE;
	stride_btree_open(&btree, index, columns);
	for (int n = 0; n < Min(btree.layout.nknown, MOST_COLUMNS_TO_FORESEE); n++)
	{
		source.columns[n] = key->columns[n].child_column;
		source.comparators[n] = find_comparator(key, &btree.layout, n, &comparisons);
		if (source.comparators[n] == NULL)
			break;
		source.ncolumns++;
	}
	buffer = ((BufferHeapTupleTableSlot *) trigger->tg_trigslot)->buffer;
	if (btree.cache_tag == 0 || source.ncolumns == 0 || !BufferIsValid(buffer))
		return DESCENTS_AT_ONCE;

	source.writer = HeapTupleHeaderGetRawXmin(trigger->tg_trigtuple->t_data);
	stride_read_coming_keys(&source, buffer, &offset, DESCENTS_AT_ONCE, &coming);
	request_leaves_and_rows(&btree, table, &coming);
	return coming.nrows > 0 ? coming.nrows + 1 : DESCENTS_AT_ONCE;
}

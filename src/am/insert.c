/*
 * insert.c
 *		The index access method's insert callback: our insertion or stock's, and advice for COPY.
 */
#include "postgres.h"

#include "commands/copy.h"
#include "executor/instrument.h"

#include "am/eligibility.h"
#include "am/insert.h"
#include "am/routine.h"
#include "base/counters.h"
#include "base/settings.h"
#include "bounds/preprocess.h"
#include "btree/insert.h"
#include "prefetch/coming_keys.h"
#include "prefetch/copy.h"

/* Chosen: more indexes than a backend usually writes in turn. Others share a place. */
#define REMEMBERED_INDEXES 256

/*
 * Declining: an index whose entries we keep having to refuse is tried only now and then. Measured
 * by the "writes" workloads: a vain attempt costs about what a success saves, so each counts for 1.
 * Chosen: retries then add about 1% to stock's time.
 */
#define DECLINING_SCORE 8
#define INSERTS_PER_RETRY 64

/* Chosen so that watching an order that can change adds half a comparison to each insertion. */
#define INSERTS_PER_SAMPLE (2 * PAIRS_IN_SAMPLE)

/* What a backend remembers of an index from one statement to the next. Any values are safe. */
typedef struct InsertHistory
{
	Oid index;
	int refusal_score;
	uint32 inserts;
	LastInsert last;
} InsertHistory;

/* One statement's handle on an index. */
typedef struct Inserter
{
	Btree btree;
	bool is_readable;
	bool is_writable;
	CopyPrefetch prefetch;
	KeyColumn columns[FLEXIBLE_ARRAY_MEMBER];
} Inserter;

static inline InsertHistory *
history_of(Relation index)
{
	static InsertHistory histories[REMEMBERED_INDEXES];
	InsertHistory *history = &histories[RelationGetRelid(index) % REMEMBERED_INDEXES];

	if (unlikely(history->index != RelationGetRelid(index)))
		*history = (InsertHistory){.index = RelationGetRelid(index)};
	return history;
}

/*
 * Without the cache we have nothing to gain. In an index that is out of order, only stock's own
 * search puts an entry where stock will find it.
 */
static pg_noinline Inserter *
create_inserter(Relation index, IndexInfo *info)
{
	int ncolumns = IndexRelationGetNumberOfKeyAttributes(index);
	Inserter *inserter = MemoryContextAlloc(info->ii_Context, offsetof(Inserter, columns) +
																  ncolumns * sizeof(KeyColumn));

	stride_btree_open(&inserter->btree, index, inserter->columns);
	inserter->prefetch = (CopyPrefetch){0};
	inserter->is_readable = stride_index_fallback(index) == FALLBACK_NONE;
	inserter->is_writable =
		inserter->is_readable && inserter->btree.cache_tag != 0 &&
		stride_known_disorder(&inserter->btree.layout, ncolumns) == FALLBACK_NONE;
	return info->ii_AmCache = inserter;
}

/* Stock's B-trees leave this field unused. Its owner keeps the index open. */
static inline Inserter *
inserter_of(Relation index, IndexInfo *info)
{
	Inserter *inserter = info->ii_AmCache;

	return likely(inserter != NULL && inserter->btree.layout.index == index)
			   ? inserter
			   : create_inserter(index, info);
}

static inline bool
has_null_key(Relation index, IndexTuple tuple)
{
	for (int i = 0; IndexTupleHasNulls(tuple) && i < IndexRelationGetNumberOfKeyAttributes(index);
		 i++)
	{
		if (attribute_is_null(tuple, i))
			return true;
	}
	return false;
}

/* An unchanged key meets its old entry in a unique index. NULLs have rules of their own there. */
static inline bool
is_for_stock(Relation index, IndexTuple tuple, IndexUniqueCheck check, bool key_is_unchanged)
{
	return check == UNIQUE_CHECK_EXISTING ||
		   (check != UNIQUE_CHECK_NO && (key_is_unchanged || has_null_key(index, tuple))) ||
		   !stride_enable_key_cache || _bt_getrootheight(index) == 0;
}

static pg_noinline void
report_disorder(Inserter *inserter)
{
	Relation index = inserter->btree.layout.index;

	inserter->is_writable = false;
	stride_counters_add(RelationGetRelid(index),
						&(ScanCounters){.disordered_file = relation_file_number(index)});
}

static inline bool
try_insertion(Relation index, IndexTuple tuple, bool is_unique, IndexInfo *info)
{
	InsertHistory *history = history_of(index);
	uint32 number = history->inserts++;
	Inserter *inserter;
	OrderWatch watch;
	bool is_sampled;
	bool inserted;

	if (history->refusal_score >= DECLINING_SCORE && number % INSERTS_PER_RETRY != 0)
		return false;
	inserter = inserter_of(index, info);
	watch = (OrderWatch){&inserter->btree.layout, inserter->btree.layout.ncolumns};
	is_sampled = number % INSERTS_PER_SAMPLE == 0 && watch.layout->nfixed < watch.ncolumns;
	inserted =
		inserter->is_writable && stride_btree_insert(&inserter->btree, tuple, is_unique,
													 &history->last, is_sampled ? &watch : NULL);
	if (unlikely(watch.broken))
		report_disorder(inserter);
	if (inserted)
		history->refusal_score -= history->refusal_score > 0;
	else
		history->refusal_score += history->refusal_score < DECLINING_SCORE;
	return inserted;
}

/* Returns whether the entry is known to be unique, as _bt_doinsert does. */
static pg_noinline bool
insert_by_either_engine(Relation index, Datum *values, bool *nulls, ItemPointer row, Relation table,
						IndexUniqueCheck check, bool key_is_unchanged, IndexInfo *info)
{
	IndexTuple tuple = index_form_tuple(RelationGetDescr(index), values, nulls);
	bool is_unique = check != UNIQUE_CHECK_NO;
	bool inserted;

	tuple->t_tid = *row;
	inserted = !is_for_stock(index, tuple, check, key_is_unchanged) &&
			   try_insertion(index, tuple, is_unique, info);
	if (!inserted)
		is_unique = _bt_doinsert(index, tuple, check, key_is_unchanged, table);
	if (check != UNIQUE_CHECK_EXISTING)
		stride_count(RelationGetRelid(index), inserted ? COUNTER_INSERTS : COUNTER_FALLBACK_INSERTS,
					 1);
	pfree(tuple);
	return is_unique;
}

/* A statement that one of its triggers runs has other callbacks on top. */
static inline bool
is_called_by_copy(void)
{
	return error_context_stack != NULL && error_context_stack->callback == CopyFromErrorCallback;
}

static inline bool
expects_scattered_insertions(Relation index)
{
	const InsertHistory *history = history_of(index);

	return history->refusal_score < DECLINING_SCORE && !history->last.recurs;
}

/* Until a block has had to be read, stock's insertions cost no more than these tests. */
static inline void
prefetch_for_copy(Relation index, Relation table, ItemPointer row, bool had_to_read,
				  IndexInfo *info)
{
	Inserter *inserter;

	if (!had_to_read && info->ii_AmCache == NULL)
		return;
	inserter = inserter_of(index, info);
	if (!inserter->is_readable)
		return;
	if (stride_enable_prefetch && (had_to_read || is_advising(&inserter->prefetch)))
	{
		int advised = stride_advise_for_copy(&inserter->prefetch, &inserter->btree, table, row);

		if (advised > 0)
			stride_count(RelationGetRelid(index), COUNTER_PAGES_PREFETCHED, advised);
	}
	else if (stride_enable_insert && expects_scattered_insertions(index))
		stride_request_for_copy(&inserter->prefetch, &inserter->btree, table, row);
}

static inline bool
foresee_key(const KeyLayout *layout, TupleTableSlot *row, SearchKey *key)
{
	key->ncolumns = count_foreseeable_columns(layout);
	for (int i = 0; i < key->ncolumns; i++)
	{
		bool isnull;
		Datum datum = slot_getattr(row, layout->index->rd_index->indkey.values[i], &isnull);

		if (!foresee_value(&key->values[i], &layout->columns[i].comparator, datum, isnull))
			return false;
	}
	return key->ncolumns > 0;
}

void
stride_request_leaves_of_row(const ResultRelInfo *table, TupleTableSlot *row)
{
	KeyValue values[DESCENTS_AT_ONCE][MOST_COLUMNS_TO_FORESEE];
	SearchKey keys[DESCENTS_AT_ONCE];
	Btree *btrees[DESCENTS_AT_ONCE];
	int count = 0;

	for (int i = 0; i < table->ri_NumIndices && count < DESCENTS_AT_ONCE; i++)
	{
		Relation index = table->ri_IndexRelationDescs[i];
		Inserter *inserter;

		if (!index_is_attached(index) || !table->ri_IndexRelationInfo[i]->ii_ReadyForInserts ||
			!expects_scattered_insertions(index) || !outgrows_cpu_cache(index))
			continue;
		inserter = inserter_of(index, table->ri_IndexRelationInfo[i]);
		keys[count] = (SearchKey){.after = true, .values = values[count]};
		btrees[count] = &inserter->btree;
		count += inserter->is_writable && foresee_key(&inserter->btree.layout, row, &keys[count]);
	}

	/* One alone has nothing to overlap with. */
	if (count > 1)
		stride_btree_request_to_write(btrees, keys, count);
}

static bool
insert(Relation index, Datum *values, bool *nulls, ItemPointer row, Relation table,
	   IndexUniqueCheck check, bool key_is_unchanged, IndexInfo *info)
{
	int64 reads = pgBufferUsage.shared_blks_read;
	bool is_ours = stride_enabled && info != NULL && info->ii_Context != NULL;
	bool is_unique = (is_ours && stride_enable_insert ? insert_by_either_engine : btinsert)(
		index, values, nulls, row, table, check, key_is_unchanged, info);

	if (is_ours && is_called_by_copy())
		prefetch_for_copy(index, table, row, pgBufferUsage.shared_blks_read != reads, info);
	return is_unique;
}

void
stride_install_insert_callback(IndexAmRoutine *routine)
{
	routine->aminsert = insert;
}

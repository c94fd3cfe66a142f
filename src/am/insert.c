/*
 * insert.c
 *		The index access method's insert callback: our insertion or stock's, and advice for COPY.
 */
#include "postgres.h"

#include "commands/copy.h"
#include "executor/instrument.h"

#include "am/eligibility.h"
#include "am/insert.h"
#include "base/counters.h"
#include "base/settings.h"
#include "bounds/preprocess.h"
#include "btree/insert.h"
#include "prefetch/copy.h"

/* Chosen: more indexes than a backend usually writes in turn. Others share a place. */
#define REMEMBERED_INDEXES 256

/*
 * Declining: an index whose entries we keep having to refuse is tried only now and then. Estimated:
 * a vain attempt costs about what a success saves, so each counts for 1. Chosen: retries then add
 * about 1% to stock's time.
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

static pg_noinline void
advise_for_copy(Relation index, Relation table, ItemPointer row, IndexInfo *info)
{
	Inserter *inserter = inserter_of(index, info);
	int advised = inserter->is_readable
					  ? stride_advise_for_copy(&inserter->prefetch, &inserter->btree, table, row)
					  : 0;

	if (advised > 0)
		stride_count(RelationGetRelid(index), COUNTER_PAGES_PREFETCHED, advised);
}

static bool
insert(Relation index, Datum *values, bool *nulls, ItemPointer row, Relation table,
	   IndexUniqueCheck check, bool key_is_unchanged, IndexInfo *info)
{
	int64 reads = pgBufferUsage.shared_blks_read;
	bool is_ours = stride_enabled && info != NULL && info->ii_Context != NULL;
	bool is_unique = (is_ours && stride_enable_insert ? insert_by_either_engine : btinsert)(
		index, values, nulls, row, table, check, key_is_unchanged, info);

	if (is_ours && is_called_by_copy() && stride_enable_prefetch)
	{
		const Inserter *inserter = info->ii_AmCache;

		if (pgBufferUsage.shared_blks_read != reads ||
			(inserter != NULL && is_advising(&inserter->prefetch)))
			advise_for_copy(index, table, row, info);
	}
	return is_unique;
}

void
stride_install_insert_callback(IndexAmRoutine *routine)
{
	routine->aminsert = insert;
}

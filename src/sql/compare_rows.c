/*
 * compare_rows.c
 *		Reduces a query's result to a fingerprint of constant size.
 *
 * The fingerprint is a sum of row hashes, which no order of the rows changes. Each hash is seeded
 * with the row's dense rank under the ORDER BY, so that order counts except among ties.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "executor/tuptable.h"
#include "fmgr.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/sortsupport.h"

#include "sql/compare_rows.h"

typedef struct FingerprintReceiver
{
	DestReceiver receiver;
	ResultFingerprint *fingerprint;
	int ncolumns; /* those that the user would see; hidden ones follow them */
	FmgrInfo *output_functions;
	int nsort_keys;
	SortSupport sort_keys;
	TupleTableSlot *rank_row; /* the first row of the current rank */
	uint64 rank;
	MemoryContext row_memory;
} FingerprintReceiver;

static void
start_result(DestReceiver *receiver, int operation, TupleDesc columns)
{
	FingerprintReceiver *self = (FingerprintReceiver *) receiver;

	self->output_functions = palloc(self->ncolumns * sizeof(FmgrInfo));
	for (int i = 0; i < self->ncolumns; i++)
	{
		Oid function;
		bool is_varlena;

		getTypeOutputInfo(TupleDescAttr(columns, i)->atttypid, &function, &is_varlena);
		fmgr_info(function, &self->output_functions[i]);
	}
	self->rank_row = MakeSingleTupleTableSlot(columns, &TTSOpsVirtual);
	self->row_memory = AllocSetContextCreate(CurrentMemoryContext, "pg_stride_compare row",
											 ALLOCSET_DEFAULT_SIZES);
}

static bool
has_current_rank(FingerprintReceiver *self, TupleTableSlot *row)
{
	if (TTS_EMPTY(self->rank_row))
		return false;

	for (int i = 0; i < self->nsort_keys; i++)
	{
		SortSupport key = &self->sort_keys[i];
		int column = key->ssup_attno - 1;

		if (ApplySortComparator(self->rank_row->tts_values[column],
								self->rank_row->tts_isnull[column], row->tts_values[column],
								row->tts_isnull[column], key) != 0)
			return false;
	}
	return true;
}

/*
 * A value passed by reference is hashed as text. Every type has that form, and unlike the stored
 * bytes it does not depend on whether the value came from the table or from an index.
 */
static uint64
hash_value(FingerprintReceiver *self, TupleTableSlot *row, int column, uint64 seed)
{
	Form_pg_attribute attribute = TupleDescAttr(row->tts_tupleDescriptor, column);
	Datum value = row->tts_values[column];
	const char *text;

	if (row->tts_isnull[column])
		return hash_bytes_uint32_extended(0, ~seed);

	if (attribute->attbyval)
	{
		Datum bytes;

		store_att_byval(&bytes, value, attribute->attlen);
		return hash_bytes_extended((const unsigned char *) &bytes, attribute->attlen, seed);
	}

	text = OutputFunctionCall(&self->output_functions[column], value);
	return hash_bytes_extended((const unsigned char *) text, (int) strlen(text), seed);
}

static bool
receive_row(TupleTableSlot *row, DestReceiver *receiver)
{
	FingerprintReceiver *self = (FingerprintReceiver *) receiver;
	MemoryContext caller_memory = MemoryContextSwitchTo(self->row_memory);
	uint64 hash;

	slot_getallattrs(row);
	if (!has_current_rank(self, row))
	{
		ExecCopySlot(self->rank_row, row);
		self->rank++;
	}

	hash = self->rank;
	for (int column = 0; column < self->ncolumns; column++)
		hash = hash_value(self, row, column, hash);
	self->fingerprint->hash += hash;

	MemoryContextSwitchTo(caller_memory);
	MemoryContextReset(self->row_memory);
	return true;
}

static void
end_result(DestReceiver *receiver)
{
	FingerprintReceiver *self = (FingerprintReceiver *) receiver;

	ExecDropSingleTupleTableSlot(self->rank_row);
	MemoryContextDelete(self->row_memory);
}

static void
destroy_receiver(DestReceiver *receiver)
{
	pfree(receiver);
}

static void
prepare_sort_keys(FingerprintReceiver *self, Query *query, bool sees_hidden)
{
	ListCell *cell;

	self->sort_keys = palloc0(list_length(query->sortClause) * sizeof(SortSupportData));
	foreach(cell, query->sortClause)
	{
		SortGroupClause *clause = lfirst_node(SortGroupClause, cell);
		TargetEntry *entry = get_sortgroupclause_tle(clause, query->targetList);
		SortSupport key = &self->sort_keys[self->nsort_keys];

		if (entry->resjunk && !sees_hidden)
			break;
		self->nsort_keys++;
		key->ssup_cxt = CurrentMemoryContext;
		key->ssup_collation = exprCollation((Node *) entry->expr);
		key->ssup_nulls_first = clause->nulls_first;
		key->ssup_attno = entry->resno;
		PrepareSortSupportFromOrderingOp(clause->sortop, key);
	}
}

DestReceiver *
stride_fingerprint_receiver(Query *query, bool sees_hidden, ResultFingerprint *fingerprint)
{
	FingerprintReceiver *self = palloc0(sizeof(FingerprintReceiver));
	bool is_select = query->commandType == CMD_SELECT;
	ListCell *cell;

	self->receiver.rStartup = start_result;
	self->receiver.receiveSlot = receive_row;
	self->receiver.rShutdown = end_result;
	self->receiver.rDestroy = destroy_receiver;
	self->receiver.mydest = DestNone;
	self->fingerprint = fingerprint;
	self->ncolumns =
		count_nonjunk_tlist_entries(is_select ? query->targetList : query->returningList);
	prepare_sort_keys(self, query, sees_hidden);

	/* The plan computes hidden columns anyway; this only keeps them from being dropped last. */
	foreach(cell, sees_hidden && is_select ? query->targetList : NIL)
		lfirst_node(TargetEntry, cell)->resjunk = false;

	return &self->receiver;
}

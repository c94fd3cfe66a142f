/*
 * check.c
 *		Checks one new row's foreign key by a probe of the parent's index.
 *
 * We run when stock's trigger would have, with its snapshot, locks and identity. We accept only a
 * visible row that can be locked at once, and leave every violation and every busy row to stock.
 *
 * Any other trigger may run between two checks, and may alter or drop the parent. So nothing stays
 * open or pinned, and what we know holds only until the transaction's next command.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"

#include "am/attach.h"
#include "base/counters.h"
#include "base/pause.h"
#include "base/settings.h"
#include "compat/executor.h"
#include "writes/check.h"
#include "writes/foreign_key.h"
#include "writes/locked_keys.h"
#include "writes/parents.h"

/*
 * After each probe in a row that was in vain, twice as many checks go straight to stock. Chosen:
 * vain probes then add under 1%.
 */
#define MOST_CHECKS_TO_DECLINE 64

/* Chosen: a statement with fewer rows has little to overlap. */
#define CHECKS_BEFORE_REQUESTS 4

/* Chosen so that the look stays well below the cost of stock's query. */
#define MOST_VERSIONS_TO_FOLLOW 16

/* One trigger's checks in one statement, or in one firing of the deferred ones. */
typedef struct Checks
{
	CommandId command; /* during which the locks and privileges were seen to; or invalid */
	bool keeps_index_lock;
	int to_decline;
	int last_declined;
	int until_request; /* checks before the next parents are prefetched */
	LockedKeys locked;
	ForeignKey key;
} Checks;

static Checks *
checks_of(FmgrInfo *function)
{
	Checks *checks = function->fn_extra;

	if (unlikely(checks == NULL))
	{
		checks = function->fn_extra = MemoryContextAlloc(function->fn_mcxt, sizeof(Checks));
		checks->command = InvalidCommandId;
		checks->to_decline = checks->last_declined = 0;
		checks->until_request = CHECKS_BEFORE_REQUESTS;
	}
	return checks;
}

static inline bool
read_key(const ForeignKey *key, TupleTableSlot *row, Datum *values)
{
	bool isnull = false;

	for (int i = 0; i < key->ncolumns && !isnull; i++)
		values[i] = slot_getattr(row, key->columns[i].child_column, &isnull);
	return !isnull;
}

static bool
describe_key(Checks *checks, const TriggerData *trigger)
{
	return stride_describe_foreign_key(trigger->tg_trigger->tgconstraint, &checks->key) == NULL &&
		   checks->key.child == RelationGetRelid(trigger->tg_relation) &&
		   checks->key.parent == trigger->tg_trigger->tgconstrrelid;
}

/* The key is read again under the parent's lock, which keeps its index from being retired. */
static pg_noinline bool
prepare(Checks *checks, const TriggerData *trigger)
{
	LockRelationOid(checks->key.parent, RowShareLock);
	if (!describe_key(checks, trigger) || stride_why_owner_may_not_probe(&checks->key) != NULL)
		return false;
	checks->command = GetCurrentCommandId(false);
	checks->keeps_index_lock = false;
	stride_forget_locked_keys(&checks->locked);
	return true;
}

/* The planner's rules. An index newer than our snapshot may lead to a row of another key. */
static inline bool
is_usable(Relation index)
{
	return index->rd_index->indisvalid && !ReindexIsProcessingIndex(RelationGetRelid(index)) &&
		   (!index->rd_index->indcheckxmin ||
			TransactionIdPrecedes(HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
								  TransactionXmin));
}

/*
 * Locking a row locks its later versions too, and waits for those whatever the wait policy. Only a
 * version that is deleted, given another key or locked for update can make us wait. Should one
 * become so just after this look, we wait where stock would have.
 */
static pg_noinline bool
could_wait_for_version(Relation parent, TupleTableSlot *slot)
{
	for (int i = 0; i < MOST_VERSIONS_TO_FOLLOW; i++)
	{
		HeapTupleHeader version = ExecFetchSlotHeapTuple(slot, false, NULL)->t_data;
		ItemPointerData next;
		uint16 flags, key_flags;

		LockBuffer(((BufferHeapTupleTableSlot *) slot)->buffer, BUFFER_LOCK_SHARE);
		next = version->t_ctid;
		flags = version->t_infomask;
		key_flags = version->t_infomask2;
		LockBuffer(((BufferHeapTupleTableSlot *) slot)->buffer, BUFFER_LOCK_UNLOCK);

		if (flags & HEAP_XMAX_INVALID)
			return false;
		if (key_flags & HEAP_KEYS_UPDATED)
			return true;
		if (HEAP_XMAX_IS_LOCKED_ONLY(flags))
			return false;

		/* An aborted update may have left a link to a block that VACUUM has since cut off. */
		if (ItemPointerGetBlockNumber(&next) != ItemPointerGetBlockNumber(&slot->tts_tid) &&
			ItemPointerGetBlockNumber(&next) >= RelationGetNumberOfBlocks(parent))
			return true;
		if (!table_tuple_fetch_row_version(parent, &next, SnapshotAny, slot))
			return false;
	}
	return true;
}

static inline bool
lock_row(Relation parent, TupleTableSlot *slot)
{
	uint16 flags = ExecFetchSlotHeapTuple(slot, false, NULL)->t_data->t_infomask;
	ItemPointerData row = slot->tts_tid;
	TM_FailureData failure;

	if (!(flags & HEAP_XMAX_INVALID) && !HEAP_XMAX_IS_LOCKED_ONLY(flags) &&
		could_wait_for_version(parent, slot))
		return false;
	stride_pause_point("before-parent-lock");
	return table_tuple_lock(parent, &row, GetActiveSnapshot(), slot, GetCurrentCommandId(false),
							LockTupleKeyShare, LockWaitSkip,
							TUPLE_LOCK_FLAG_LOCK_UPDATE_IN_PROGRESS, &failure) == TM_Ok;
}

/* As the executor does. Otherwise each comparison would, with a page of the index locked. */
static inline void
detoast_key(const ForeignKey *key, TupleDesc child, Datum *values)
{
	for (int i = 0; i < key->ncolumns; i++)
	{
		if (TupleDescAttr(child, key->columns[i].child_column - 1)->attlen == -1)
			values[i] = PointerGetDatum(PG_DETOAST_DATUM_PACKED(values[i]));
	}
}

static bool
find_and_lock(const ForeignKey *key, Relation parent, Relation index, const Datum *values)
{
	IndexScanDesc scan = begin_index_scan(parent, index, GetActiveSnapshot(), key->ncolumns);
	TupleTableSlot *slot = table_slot_create(parent, NULL);
	ScanKeyData keys[INDEX_MAX_KEYS];
	bool is_locked;

	for (int i = 0; i < key->ncolumns; i++)
		ScanKeyEntryInitialize(&keys[i], 0, (AttrNumber) (i + 1), BTEqualStrategyNumber,
							   key->columns[i].argument_type, key->columns[i].collation,
							   key->columns[i].equality, values[i]);
	index_rescan(scan, keys, key->ncolumns, NULL, 0);
	is_locked = index_getnext_slot(scan, ForwardScanDirection, slot) && lock_row(parent, slot);
	ExecDropSingleTupleTableSlot(slot);
	index_endscan(scan);
	return is_locked;
}

/*
 * Roughly whether stock's plan reads the whole parent, and so keeps no lock on the index. It prices
 * a probe at two random pages, and takes a table without statistics to be large.
 */
static inline bool
stock_would_scan(Relation parent)
{
	Form_pg_class size = parent->rd_rel;

	return size->reltuples >= 0 &&
		   size->relpages * seq_page_cost + size->reltuples * (cpu_tuple_cost + cpu_operator_cost) <
			   2 * random_page_cost + 1;
}

/* An operator class's functions run as the parent's owner. An abort restores the user too. */
static bool
probe(Checks *checks, const TriggerData *trigger, Datum *values)
{
	const ForeignKey *key = &checks->key;
	Relation parent, index;
	bool is_locked = false;
	Oid user;
	int security;

	/* Stock's plan may not use the index, so we do not wait for its lock. */
	if (!checks->keeps_index_lock && !ConditionalLockRelationOid(key->index, RowShareLock))
		return false;
	parent = table_open(key->parent, NoLock);
	index = index_open(key->index, NoLock);

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(parent->rd_rel->relowner,
						   security | SECURITY_LOCAL_USERID_CHANGE | SECURITY_NOFORCE_RLS);
	PushActiveSnapshot(GetTransactionSnapshot());
	detoast_key(key, RelationGetDescr(trigger->tg_relation), values);
	if (is_usable(index) && stride_attach_index(index) == FALLBACK_NONE)
	{
		is_locked = find_and_lock(key, parent, index, values);
		if (checks->until_request == 0 && stride_enable_batched_probes)
			checks->until_request = stride_request_parents(key, parent, index, trigger);
	}
	PopActiveSnapshot();
	SetUserIdAndSecContext(user, security);

	checks->keeps_index_lock = checks->keeps_index_lock || !stock_would_scan(parent);
	index_close(index, checks->keeps_index_lock ? NoLock : RowShareLock);
	table_close(parent, NoLock);
	return is_locked;
}

static inline bool
lock_parent(Checks *checks, const TriggerData *trigger, Datum *values)
{
	PackedKey packed;

	stride_pack_key(&packed, &checks->key, RelationGetDescr(trigger->tg_relation), values);
	if (stride_is_locked(&checks->locked, &packed))
		return true;
	if (!probe(checks, trigger, values))
		return false;
	stride_note_locked(&checks->locked, &packed);
	return true;
}

static inline void
review(Checks *checks, bool succeeded)
{
	checks->last_declined =
		succeeded ? 0 : Min(2 * checks->last_declined + 1, MOST_CHECKS_TO_DECLINE);
	checks->to_decline = checks->last_declined / 2;
}

static inline bool
is_prepared(const Checks *checks)
{
	return checks->command == GetCurrentCommandId(false);
}

/* Stock's query would fail in a read-only transaction, which a deferred check may have become. */
static inline bool
try_probe(Checks *checks, const TriggerData *trigger, Datum *values)
{
	bool succeeded;

	if (checks->to_decline > 0)
	{
		checks->to_decline--;
		return false;
	}
	succeeded = !XactReadOnly && (is_prepared(checks) || prepare(checks, trigger)) &&
				lock_parent(checks, trigger, values);
	review(checks, succeeded);
	return succeeded;
}

/* A row that has since been deleted or updated needs no check. */
static inline bool
is_alive(const TriggerData *trigger)
{
	return table_tuple_satisfies_snapshot(trigger->tg_relation, trigger->tg_trigslot, SnapshotSelf);
}

/* Stock runs no query for it, but waits for the parent's lock all the same. */
static bool
pass_null_key(const Checks *checks, const TriggerData *trigger)
{
	if (!checks->key.null_is_enough)
		return false;
	if (is_alive(trigger) && !is_prepared(checks))
	{
		LockRelationOid(checks->key.parent, RowShareLock);
		UnlockRelationOid(checks->key.parent, RowShareLock);
	}
	return true;
}

bool
stride_check_foreign_key(TriggerData *trigger, FmgrInfo *function)
{
	Checks *checks = checks_of(function);
	Datum values[INDEX_MAX_KEYS] = {0};
	bool succeeded;

	CHECK_FOR_INTERRUPTS();
	checks->until_request -= checks->until_request > 0;

	if (!is_prepared(checks) && !describe_key(checks, trigger))
		return false;
	if (!read_key(&checks->key, trigger->tg_trigslot, values))
		return pass_null_key(checks, trigger);
	if (!is_alive(trigger))
		return true;

	/* The parent may be this statement's own work, or an earlier trigger's. */
	CommandCounterIncrement();
	succeeded = try_probe(checks, trigger, values);
	stride_count(checks->key.index,
				 succeeded ? COUNTER_FOREIGN_KEY_CHECKS : COUNTER_FALLBACK_FOREIGN_KEY_CHECKS, 1);
	return succeeded;
}

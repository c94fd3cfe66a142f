/*
 * counters.c
 *		What the engine has done for each index, over all connections.
 *
 * A table of fixed size, updated with atomic operations and no lock. An index may take any slot in
 * a short window. If those all belong to indexes that still exist, its counts go only to the
 * totals.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "utils/syscache.h"

#include "stats/counters.h"

#define SHARED_SLOTS 16384
#define PRIVATE_SLOTS 1024
#define WINDOW 32
#define REFUSALS_BETWEEN_LOOKS 1024

typedef struct CounterSlot
{
	pg_atomic_uint64 key; /* database and index; 0 if free */
	pg_atomic_uint64 counts[NUM_COUNTERS];
	pg_atomic_uint32 last_fallback;
} CounterSlot;

/* The slot after the last holds the counts that belong to no index. */
static CounterSlot *slots = NULL;
static uint32 nslots = 0;

/* Untouched, and so free, in a preloaded library. */
static CounterSlot private_slots[PRIVATE_SLOTS + 1];

static void
attach(void *memory, uint32 count, bool initialize)
{
	slots = memory;
	nslots = count;
	for (uint32 i = 0; initialize && i <= count; i++)
	{
		pg_atomic_init_u64(&slots[i].key, 0);
		pg_atomic_init_u32(&slots[i].last_fallback, FALLBACK_NONE);
		for (int counter = 0; counter < NUM_COUNTERS; counter++)
			pg_atomic_init_u64(&slots[i].counts[counter], 0);
	}
}

Size
stride_counters_shared_size(void)
{
	return (SHARED_SLOTS + 1) * sizeof(CounterSlot);
}

void
stride_counters_attach_shared(void *memory, bool found)
{
	attach(memory, SHARED_SLOTS, !found);
}

static inline void
open_table(void)
{
	if (unlikely(slots == NULL))
		attach(private_slots, PRIVATE_SLOTS, true);
}

static inline uint64
key_of(Oid index)
{
	return (uint64) MyDatabaseId << 32 | index;
}

static inline CounterSlot *
window_of(Oid index)
{
	uint32 hash = murmurhash32(index ^ murmurhash32(MyDatabaseId));

	open_table();
	return &slots[((uint64) hash * (nslots - WINDOW + 1)) >> 32];
}

static void
free_slot(CounterSlot *slot, bool keep_in_totals)
{
	for (int counter = 0; counter < NUM_COUNTERS; counter++)
	{
		uint64 count = pg_atomic_exchange_u64(&slot->counts[counter], 0);

		if (keep_in_totals)
			pg_atomic_fetch_add_u64(&slots[nslots].counts[counter], (int64) count);
	}
	pg_atomic_write_u32(&slot->last_fallback, FALLBACK_NONE);
	pg_atomic_exchange_u64(&slot->key, 0);
}

/* Of another database's indexes we can tell only whether the database is gone. */
static bool
is_dropped(uint64 key)
{
	Oid database = (Oid) (key >> 32);

	if (database == MyDatabaseId)
		return !SearchSysCacheExists1(RELOID, ObjectIdGetDatum((Oid) key));
	return !SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(database));
}

/* Frees a slot of a dropped index. After finding none, it does not look again for a while. */
static pg_noinline bool
make_room(CounterSlot *window)
{
	static int refusals_left = 0;

	if (refusals_left > 0)
	{
		refusals_left--;
		return false;
	}
	for (int i = 0; i < WINDOW && IsTransactionState(); i++)
	{
		if (is_dropped(pg_atomic_read_u64(&window[i].key)))
		{
			free_slot(&window[i], true);
			return true;
		}
	}
	refusals_left = REFUSALS_BETWEEN_LOOKS;
	return false;
}

static CounterSlot *
claim_slot(Oid index)
{
	CounterSlot *window = window_of(index);
	uint64 key = key_of(index);

	for (int i = 0; i < WINDOW; i++)
	{
		if (pg_atomic_read_u64(&window[i].key) == key)
			return &window[i];
	}
	for (int i = 0; i < WINDOW; i++)
	{
		uint64 found = pg_atomic_read_u64(&window[i].key);

		if ((found == 0 && pg_atomic_compare_exchange_u64(&window[i].key, &found, key)) ||
			found == key)
			return &window[i];
	}
	return make_room(window) ? claim_slot(index) : &slots[nslots];
}

void
stride_counters_add(Oid index, const ScanCounters *counters)
{
	CounterSlot *slot = claim_slot(index);

	for (int counter = 0; counter < NUM_COUNTERS; counter++)
	{
		if (counters->counts[counter] != 0)
			pg_atomic_fetch_add_u64(&slot->counts[counter], (int64) counters->counts[counter]);
	}
	if (counters->last_fallback != FALLBACK_NONE)
		pg_atomic_write_u32(&slot->last_fallback, counters->last_fallback);
}

static void
accumulate(ScanCounters *sum, CounterSlot *slot)
{
	Fallback fallback = (Fallback) pg_atomic_read_u32(&slot->last_fallback);

	for (int counter = 0; counter < NUM_COUNTERS; counter++)
		sum->counts[counter] += pg_atomic_read_u64(&slot->counts[counter]);
	if (fallback != FALLBACK_NONE)
		sum->last_fallback = fallback;
}

/* Two backends that race with a third freeing a slot may each claim one, so this adds up. */
ScanCounters
stride_counters_read(Oid index)
{
	CounterSlot *window = window_of(index);
	ScanCounters sum = {0};

	for (int i = 0; i < WINDOW; i++)
	{
		if (pg_atomic_read_u64(&window[i].key) == key_of(index))
			accumulate(&sum, &window[i]);
	}
	return sum;
}

ScanCounters
stride_counters_total(void)
{
	ScanCounters sum = {0};

	open_table();
	for (uint32 i = 0; i <= nslots; i++)
		accumulate(&sum, &slots[i]);
	return sum;
}

void
stride_counters_reset(void)
{
	open_table();
	for (uint32 i = 0; i <= nslots; i++)
		free_slot(&slots[i], false);
}

const char *
stride_fallback_reason(Fallback fallback)
{
	switch (fallback)
	{
		case FALLBACK_NONE:
			break;
		case FALLBACK_NOT_BTREE:
			return "not a B-tree with storage of its own";
		case FALLBACK_SYSTEM_INDEX:
			return "system catalog or TOAST index";
		case FALLBACK_OTHER_EXTENSION:
			return "another extension has replaced the index's callbacks";
		case FALLBACK_OLD_FORMAT:
			return "built before PostgreSQL 12; REINDEX brings it up to date";
		case FALLBACK_OLD_SNAPSHOT_THRESHOLD:
			return "old_snapshot_threshold is enabled";
		case FALLBACK_PARALLEL:
			return "parallel scan";
		case FALLBACK_SNAPSHOT:
			return "non-MVCC snapshot";
		case FALLBACK_CROSS_TYPE:
			return "operator family lacks a cross-type comparison";
		case FALLBACK_COLLATION:
			return "condition's collation differs from the index's";
		case FALLBACK_TIME_ZONE:
			return "timestamp compared with timestamptz where the time zone may change";
		case FALLBACK_STOCK_SKIPS:
			return "pg_stride.enable_skip_scan is off, and stock code can skip";
	}
	return NULL;
}

/*
 * counters.c
 *		What our engine has done for each index, over all connections.
 *
 * A table of fixed size, updated with atomic operations and no lock. An index may take any entry in
 * a short window. If those all belong to indexes that still exist, its counts go only to the
 * totals.
 *
 * A hot index's entry would be written by every statement of every backend. So each backend counts
 * in a few tallies of its own, which readers add in, and moves one to the table only to reuse it.
 * A reader may miss, for that moment, the counts that are being moved. Only its owner writes to a
 * tally, which thus needs no atomic addition. A reset just declares all tallies out of date.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/proc.h"
#include "utils/syscache.h"

#include "base/counters.h"
#include "base/features.h"
#include "compat/buffer.h"

/* Chosen: about three megabytes for the server, or a sixteenth of that for one connection. */
#define SHARED_ENTRIES 16384
#define PRIVATE_ENTRIES 1024

/* Chosen so that a window is seldom full before most of the table is. */
#define WINDOW 32

/* Chosen: a look takes a catalog lookup for each entry, so this leaves one for 32 refusals. */
#define REFUSALS_BETWEEN_LOOKS (32 * WINDOW)

/* For each backend. Chosen: 25 kB, for the indexes of an application's usual statements. */
#define TALLY_BUCKETS 64
#define TALLY_WAYS 2
#define TALLIES (TALLY_BUCKETS * TALLY_WAYS)

typedef struct Tally
{
	pg_atomic_uint64 key;	 /* database and index; 0 if free */
	pg_atomic_uint64 resets; /* of a backend's tally: how many there had been when it was taken */
	pg_atomic_uint64 counts[NUM_COUNTERS];
} Tally;

typedef struct CounterEntry
{
	Tally tally;
	pg_atomic_uint32 last_fallback;
	pg_atomic_uint32 disordered_file;
} CounterEntry;

/* The entry after the last holds the counts that belong to no index, and the number of resets. */
static CounterEntry *entries = NULL;
static uint32 nentries = 0;

/* A backend's tallies outlive it, and pass to the next one in its place. */
static Tally *tallies = NULL;
static int nbackends = 0;

/* Untouched, and so free, in a preloaded library. */
static CounterEntry private_entries[PRIVATE_ENTRIES + 1];

static void
init_tally(Tally *tally)
{
	pg_atomic_init_u64(&tally->key, 0);
	pg_atomic_init_u64(&tally->resets, 0);
	for (int counter = 0; counter < NUM_COUNTERS; counter++)
		pg_atomic_init_u64(&tally->counts[counter], 0);
}

static void
use_memory(void *memory, uint32 count, bool initialize)
{
	entries = memory;
	nentries = count;
	for (uint32 i = 0; initialize && i <= count; i++)
	{
		init_tally(&entries[i].tally);
		pg_atomic_init_u32(&entries[i].last_fallback, FALLBACK_NONE);
		pg_atomic_init_u32(&entries[i].disordered_file, InvalidOid);
	}
}

Size
stride_counters_shmem_size(void)
{
	return add_size(mul_size(MaxBackends, TALLIES * sizeof(Tally)),
					(SHARED_ENTRIES + 1) * sizeof(CounterEntry));
}

/* The tallies come first, so that no two backends' share a cache line. */
void
stride_counters_shmem_init(void *memory, bool found)
{
	tallies = memory;
	nbackends = MaxBackends;
	for (int i = 0; !found && i < nbackends * TALLIES; i++)
		init_tally(&tallies[i]);
	use_memory(tallies + nbackends * TALLIES, SHARED_ENTRIES, !found);
}

static inline void
open_table(void)
{
	if (unlikely(entries == NULL))
		use_memory(private_entries, PRIVATE_ENTRIES, true);
}

static inline uint64
key_of(Oid index)
{
	return (uint64) MyDatabaseId << 32 | index;
}

static inline uint32
hash_of(uint64 key)
{
	return murmurhash32((uint32) key ^ murmurhash32((uint32) (key >> 32)));
}

static inline CounterEntry *
window_of(uint64 key)
{
	open_table();
	return &entries[((uint64) hash_of(key) * (nentries - WINDOW + 1)) >> 32];
}

static inline Tally *
bucket_of(uint64 key, int backend)
{
	Assert(backend >= 0 && backend < nbackends);
	return &tallies[backend * TALLIES + hash_of(key) % TALLY_BUCKETS * TALLY_WAYS];
}

static inline bool
has_key(Tally *tally, uint64 key)
{
	return pg_atomic_read_u64(&tally->key) == key;
}

static inline uint64
resets_so_far(void)
{
	return pg_atomic_read_u64(&entries[nentries].tally.resets);
}

/* For a backend's tally. */
static inline bool
is_up_to_date(Tally *tally)
{
	return pg_atomic_read_u64(&tally->resets) == resets_so_far();
}

/* Zeroes a tally's counts, and adds them to another's unless that is NULL. */
static void
drain(Tally *from, Tally *to)
{
	for (int counter = 0; counter < NUM_COUNTERS; counter++)
	{
		uint64 count = pg_atomic_exchange_u64(&from->counts[counter], 0);

		if (to != NULL && count != 0)
			pg_atomic_fetch_add_u64(&to->counts[counter], (int64) count);
	}
}

static void
free_entry(CounterEntry *entry, bool keep_in_totals)
{
	drain(&entry->tally, keep_in_totals ? &entries[nentries].tally : NULL);
	pg_atomic_write_u32(&entry->last_fallback, FALLBACK_NONE);
	pg_atomic_write_u32(&entry->disordered_file, InvalidOid);
	pg_atomic_exchange_u64(&entry->tally.key, 0);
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

/* Frees an entry of a dropped index. After finding none, it does not look again for a while. */
static pg_noinline bool
make_room(CounterEntry *window)
{
	static int refusals_left = 0;

	if (refusals_left > 0)
	{
		refusals_left--;
		return false;
	}
	for (int i = 0; i < WINDOW && IsTransactionState(); i++)
	{
		if (is_dropped(pg_atomic_read_u64(&window[i].tally.key)))
		{
			free_entry(&window[i], true);
			return true;
		}
	}
	refusals_left = REFUSALS_BETWEEN_LOOKS;
	return false;
}

static CounterEntry *
find_entry(uint64 key)
{
	CounterEntry *window = window_of(key);

	for (int i = 0; i < WINDOW; i++)
	{
		if (has_key(&window[i].tally, key))
			return &window[i];
	}
	return NULL;
}

static pg_noinline CounterEntry *
claim_entry(uint64 key)
{
	CounterEntry *window = window_of(key);
	CounterEntry *entry = find_entry(key);

	if (entry != NULL)
		return entry;
	for (int i = 0; i < WINDOW; i++)
	{
		uint64 found = pg_atomic_read_u64(&window[i].tally.key);

		if ((found == 0 && pg_atomic_compare_exchange_u64(&window[i].tally.key, &found, key)) ||
			found == key)
			return &window[i];
	}
	return make_room(window) ? claim_entry(key) : &entries[nentries];
}

static bool
is_empty(Tally *tally)
{
	if (!is_up_to_date(tally))
		return true;
	for (int counter = 0; counter < NUM_COUNTERS; counter++)
	{
		if (pg_atomic_read_u64(&tally->counts[counter]) != 0)
			return false;
	}
	return true;
}

static pg_noinline Tally *
reuse_tally(Tally *bucket, uint64 key)
{
	Tally *victim = &bucket[pg_prng_uint32(&pg_global_prng_state) % TALLY_WAYS];

	for (int way = 0; way < TALLY_WAYS; way++)
	{
		if (is_empty(&bucket[way]))
			victim = &bucket[way];
	}
	if (!is_empty(victim))
		drain(victim, &claim_entry(pg_atomic_read_u64(&victim->key))->tally);
	else
		drain(victim, NULL);
	pg_atomic_write_u64(&victim->key, key);
	pg_atomic_write_u64(&victim->resets, resets_so_far());
	return victim;
}

/* Without shared memory the table itself is this backend's alone. */
static inline Tally *
claim_tally(uint64 key)
{
	int backend = (int) (MyProc - ProcGlobal->allProcs);
	Tally *bucket;

	if (unlikely(backend >= nbackends))
		return &claim_entry(key)->tally;

	bucket = bucket_of(key, backend);
	for (int way = 0; way < TALLY_WAYS; way++)
	{
		if (likely(has_key(&bucket[way], key) && is_up_to_date(&bucket[way])))
			return &bucket[way];
	}
	return reuse_tally(bucket, key);
}

static inline void
write_if_changed(pg_atomic_uint32 *field, uint32 value)
{
	if (pg_atomic_read_u32(field) != value)
		pg_atomic_write_u32(field, value);
}

static inline void
add_to_own(Tally *tally, Counter counter, uint64 count)
{
	pg_atomic_uint64 *total = &tally->counts[counter];

	pg_atomic_write_u64(total, pg_atomic_read_u64(total) + count);
}

void
stride_counters_add(Oid index, const ScanCounters *counters)
{
	uint64 key = key_of(index);
	Tally *tally = claim_tally(key);

	for (int counter = 0; counter < NUM_SCAN_COUNTERS; counter++)
		add_to_own(tally, counter, counters->counts[counter]);
	if (unlikely(counters->last_fallback != FALLBACK_NONE))
		write_if_changed(&claim_entry(key)->last_fallback, counters->last_fallback);
	if (unlikely(OidIsValid(counters->disordered_file)))
		write_if_changed(&claim_entry(key)->disordered_file, counters->disordered_file);
}

void
stride_count(Oid relation, Counter counter, uint64 count)
{
	static const Features features[NUM_COUNTERS] = {
		[COUNTER_SHORT_STATEMENTS] = 1 << FEATURE_SHORT_STATEMENTS,
		[COUNTER_INSERTS] = 1 << FEATURE_INSERT,
		[COUNTER_FOREIGN_KEY_CHECKS] = 1 << FEATURE_FOREIGN_KEY_PROBE,
		[COUNTER_DISTINCT_SCANS] = 1 << FEATURE_DISTINCT_SCAN,
		[COUNTER_MERGE_SCANS] = 1 << FEATURE_ORDERED_SCAN,
		[COUNTER_NULLS_SCANS] = 1 << FEATURE_ORDERED_SCAN,
		[COUNTER_OFFSET_SCANS] = 1 << FEATURE_ORDERED_SCAN,
		[COUNTER_KEYSET_SCANS] = 1 << FEATURE_ORDERED_SCAN,
		[COUNTER_PLANS_GIVEN_UP] = 1 << FEATURE_GAVE_UP,
		[COUNTER_REMEMBERED_PLANS] = 1 << FEATURE_REMEMBERED_PLAN,
		[COUNTER_EARLY_PRUNINGS] = 1 << FEATURE_EARLY_PRUNING,
		[COUNTER_LAZY_SCANS] = 1 << FEATURE_LAZY_SCAN};

	add_to_own(claim_tally(key_of(relation)), counter, count);
	stride_features_used |= features[counter];
}

bool
stride_was_seen_out_of_order(Relation index)
{
	CounterEntry *entry = find_entry(key_of(RelationGetRelid(index)));

	return entry != NULL &&
		   pg_atomic_read_u32(&entry->disordered_file) == relation_file_number(index);
}

static void
accumulate(ScanCounters *sum, Tally *tally)
{
	for (int counter = 0; counter < NUM_COUNTERS; counter++)
		sum->counts[counter] += pg_atomic_read_u64(&tally->counts[counter]);
}

/* Two backends that race with a third freeing an entry may each claim one, so this adds up. */
ScanCounters
stride_counters_read(Oid index)
{
	uint64 key = key_of(index);
	CounterEntry *window = window_of(key);
	ScanCounters sum = {0};

	for (int i = 0; i < WINDOW; i++)
	{
		if (!has_key(&window[i].tally, key))
			continue;
		accumulate(&sum, &window[i].tally);
		if (sum.last_fallback == FALLBACK_NONE)
			sum.last_fallback = (Fallback) pg_atomic_read_u32(&window[i].last_fallback);
	}
	for (int backend = 0; backend < nbackends; backend++)
	{
		Tally *bucket = bucket_of(key, backend);

		for (int way = 0; way < TALLY_WAYS; way++)
		{
			if (has_key(&bucket[way], key) && is_up_to_date(&bucket[way]))
				accumulate(&sum, &bucket[way]);
		}
	}
	return sum;
}

ScanCounters
stride_counters_total(void)
{
	ScanCounters sum = {0};

	open_table();
	for (uint32 i = 0; i <= nentries; i++)
		accumulate(&sum, &entries[i].tally);
	for (int i = 0; i < nbackends * TALLIES; i++)
	{
		if (is_up_to_date(&tallies[i]))
			accumulate(&sum, &tallies[i]);
	}
	return sum;
}

void
stride_counters_reset(void)
{
	open_table();
	pg_atomic_fetch_add_u64(&entries[nentries].tally.resets, 1);
	for (uint32 i = 0; i <= nentries; i++)
		free_entry(&entries[i], false);
}

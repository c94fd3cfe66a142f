/*
 * table.c
 *		Each statement's times and features, over all connections.
 *
 * A table of fixed size. A statement may take any entry of one bucket, and displaces the one that
 * was called longest ago. Each bucket has a spinlock, so a call takes one lock and writes to no
 * memory that all statements share.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "storage/shmem.h"
#include "storage/spin.h"

#include "base/settings.h"
#include "tracking/table.h"

/* Chosen so that few buckets overflow before most of the table is full. */
#define WAYS 16

typedef struct Bucket
{
	slock_t lock;
	TrackedStatement entries[WAYS];
} Bucket;

static Bucket *buckets = NULL;

static inline uint32
bucket_count(void)
{
	return (stride_max_statements + WAYS - 1) / WAYS;
}

Size
stride_statements_shmem_size(void)
{
	return mul_size(bucket_count(), sizeof(Bucket));
}

void
stride_statements_shmem_init(void *memory, bool found)
{
	buckets = memory;
	if (found)
		return;
	memset(buckets, 0, stride_statements_shmem_size());
	for (uint32 i = 0; i < bucket_count(); i++)
		SpinLockInit(&buckets[i].lock);
}

/* Entries fill from the front, and only a reset frees any. */
static inline TrackedStatement *
claim_entry(Bucket *bucket, const StatementKey *key)
{
	TrackedStatement *oldest = bucket->entries;

	for (TrackedStatement *entry = oldest; entry < bucket->entries + WAYS; entry++)
	{
		if (entry->key.query_id == key->query_id && entry->key.user == key->user &&
			entry->key.database == key->database)
			return entry;
		if (entry->last_call < oldest->last_call)
			oldest = entry;
	}
	*oldest = (TrackedStatement){*key};
	return oldest;
}

pg_attribute_hot void
stride_record_call(const TimedCall *call)
{
	const StatementKey *key = &call->key;
	uint32 hash = (uint32) key->query_id ^ murmurhash32(key->user ^ murmurhash32(key->database));
	Bucket *bucket = &buckets[((uint64) hash * bucket_count()) >> 32];
	double time = (double) call->microseconds;
	TrackedStatement *entry;
	Sample *sample;

	Assert(key->query_id != 0);
	SpinLockAcquire(&bucket->lock);
	entry = claim_entry(bucket, key);
	entry->last_call = call->end;
	entry->features |= call->features;
	sample = call->is_control ? &entry->control : &entry->ours;
	sample->calls += call->is_new || sample->calls == 0;
	sample->total += time;
	sample->squares += time * (time + 2 * (double) call->earlier);
	SpinLockRelease(&bucket->lock);
}

void
stride_visit_statements(void (*visit)(const TrackedStatement *, void *), void *argument)
{
	for (Bucket *bucket = buckets; bucket < buckets + bucket_count(); bucket++)
	{
		TrackedStatement copies[WAYS];

		SpinLockAcquire(&bucket->lock);
		memcpy(copies, bucket->entries, sizeof(copies));
		SpinLockRelease(&bucket->lock);
		for (int i = 0; i < WAYS && copies[i].key.query_id != 0; i++)
			visit(&copies[i], argument);
	}
}

void
stride_reset_statements(void)
{
	for (Bucket *bucket = buckets; bucket < buckets + bucket_count(); bucket++)
	{
		SpinLockAcquire(&bucket->lock);
		memset(bucket->entries, 0, sizeof(bucket->entries));
		SpinLockRelease(&bucket->lock);
	}
}

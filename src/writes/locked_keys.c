/*
 * locked_keys.c
 *		The keys whose parent rows a trigger has lately locked.
 *
 * All triggers share one table, with one place for each key, so a load into many partitions takes
 * no more memory. A trigger uses only as much of it as it has had probes, which keeps a short
 * statement's in the CPU's cache.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/datum.h"

#include "base/cpu.h"
#include "compat/c.h"
#include "writes/locked_keys.h"

/* Chosen: a statement with one row writes nothing, and the keys lost by growing are few. */
#define PROBES_BEFORE_TABLE 2
#define FIRST_CAPACITY 256
#define GROWTH 4

/* Chosen: a megabyte, which a CPU's cache may still hold. */
#define GREATEST_CAPACITY 16384

typedef struct LockedKey
{
	uint64 epoch;
	PackedKey key;
} LockedKey;

/* Untouched, and so free, beyond the capacity that has been used. */
static LockedKey entries[GREATEST_CAPACITY] pg_attribute_aligned(CACHE_LINE);

void
stride_forget_locked_keys(LockedKeys *locked)
{
	static uint64 last_epoch = 0;

	*locked = (LockedKeys){.epoch = ++last_epoch};
}

/* A pointer to a value out of line does not say what the value is. */
static inline bool
pack_value(PackedKey *packed, Form_pg_attribute column, Datum value)
{
	Size size = column->attbyval ? sizeof(Datum) : datumGetSize(value, false, column->attlen);

	if (size > PACKED_KEY_SIZE - packed->length ||
		(column->attlen == -1 && VARATT_IS_EXTERNAL(DatumGetPointer(value))))
		return false;
	memcpy(packed->bytes + packed->length,
		   column->attbyval ? (char *) &value : DatumGetPointer(value), size);
	packed->length += size;
	return true;
}

void
stride_pack_key(PackedKey *packed, const ForeignKey *key, TupleDesc child, const Datum *values)
{
	packed->length = 0;
	for (int i = 0; i < key->ncolumns && key->is_immutable; i++)
	{
		if (!pack_value(packed, TupleDescAttr(child, key->columns[i].child_column - 1), values[i]))
		{
			packed->length = 0;
			return;
		}
	}
}

static inline LockedKey *
place_of(const LockedKeys *locked, const PackedKey *key)
{
	uint32 hash = hash_bytes((const unsigned char *) key->bytes, (int) key->length);

	return &entries[(hash + murmurhash32((uint32) locked->epoch)) & (locked->capacity - 1)];
}

bool
stride_is_locked(const LockedKeys *locked, const PackedKey *key)
{
	const LockedKey *entry;

	if (key->length == 0 || locked->capacity == 0)
		return false;
	entry = place_of(locked, key);
	return entry->epoch == locked->epoch && entry->key.length == key->length &&
		   memcmp(entry->key.bytes, key->bytes, key->length) == 0;
}

void
stride_note_locked(LockedKeys *locked, const PackedKey *key)
{
	if (key->length == 0 || ++locked->noted < PROBES_BEFORE_TABLE)
		return;
	if (locked->noted > locked->capacity / 2 && locked->capacity < GREATEST_CAPACITY)
		locked->capacity = Max(locked->capacity * GROWTH, FIRST_CAPACITY);
	*place_of(locked, key) = (LockedKey){locked->epoch, *key};
}

/*
 * locked_keys.c
 *		The keys whose parent rows a trigger has lately locked.
 *
 * A table with one place for each key. It grows with the number of probes, so that a short
 * statement pays for none, and forgets its keys when it does.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/datum.h"

#include "compat/c.h"
#include "writes/locked_keys.h"

/* Chosen: a statement with one row allocates nothing, and clearing stays far below the probes. */
#define PROBES_BEFORE_TABLE 2
#define FIRST_CAPACITY 16
#define GROWTH 4

/* Chosen: a megabyte, which a CPU's cache may still hold. */
#define GREATEST_CAPACITY 16384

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

static inline PackedKey *
place_of(const LockedKeys *locked, const PackedKey *key)
{
	uint32 hash = hash_bytes((const unsigned char *) key->bytes, (int) key->length);

	return &locked->entries[hash & (locked->capacity - 1)];
}

bool
stride_is_locked(const LockedKeys *locked, const PackedKey *key)
{
	const PackedKey *entry;

	if (key->length == 0 || locked->capacity == 0)
		return false;
	entry = place_of(locked, key);
	return entry->epoch == locked->epoch && entry->length == key->length &&
		   memcmp(entry->bytes, key->bytes, key->length) == 0;
}

static pg_noinline void
grow(LockedKeys *locked)
{
	uint32 capacity = Max(locked->capacity * GROWTH, FIRST_CAPACITY);
	PackedKey *entries = MemoryContextAllocZero(locked->context, capacity * sizeof(PackedKey));

	if (locked->entries != NULL)
		pfree(locked->entries);
	locked->entries = entries;
	locked->capacity = capacity;
}

void
stride_note_locked(LockedKeys *locked, const PackedKey *key)
{
	PackedKey *entry;

	if (key->length == 0 || ++locked->noted < PROBES_BEFORE_TABLE)
		return;
	if (locked->noted > locked->capacity && locked->capacity < GREATEST_CAPACITY)
		grow(locked);
	entry = place_of(locked, key);
	entry->epoch = locked->epoch;
	entry->length = key->length;
	memcpy(entry->bytes, key->bytes, key->length);
}

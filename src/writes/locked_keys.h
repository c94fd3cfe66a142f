/*
 * locked_keys.h
 *		The keys whose parent rows a trigger has lately locked.
 *
 * Only the lock's holder can delete such a row or change its key, so until it runs another command
 * the same key needs no second probe. Keys are compared by their bytes.
 */
#ifndef STRIDE_WRITES_LOCKED_KEYS_H
#define STRIDE_WRITES_LOCKED_KEYS_H

#include "access/tupdesc.h"

#include "writes/foreign_key.h"

/* Chosen: two uuids, or the usual codes and names, and an entry then fills a cache line. */
#define PACKED_KEY_SIZE 52

typedef struct PackedKey
{
	uint32 length; /* 0 if the key does not fit, or may come to mean another row */
	char bytes[PACKED_KEY_SIZE];
} PackedKey;

/* One trigger's keys. */
typedef struct LockedKeys
{
	uint64 epoch; /* no other set has had it */
	uint32 noted;
	uint32 capacity;
} LockedKeys;

/* Also initialises. */
extern void stride_forget_locked_keys(LockedKeys *locked);

extern void stride_pack_key(PackedKey *packed, const ForeignKey *key, TupleDesc child,
							const Datum *values);
extern bool stride_is_locked(const LockedKeys *locked, const PackedKey *key);
extern void stride_note_locked(LockedKeys *locked, const PackedKey *key);

#endif

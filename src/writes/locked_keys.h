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
#define PACKED_KEY_SIZE 56

typedef struct PackedKey
{
	uint32 epoch;
	uint32 length; /* 0 if the key does not fit, or may come to mean another row */
	char bytes[PACKED_KEY_SIZE];
} PackedKey;

/* Starts as all zeros but for the context. */
typedef struct LockedKeys
{
	MemoryContext context;
	uint32 epoch; /* entries of another are void */
	uint32 noted; /* in this epoch */
	uint32 capacity;
	PackedKey *entries;
} LockedKeys;

extern void stride_pack_key(PackedKey *packed, const ForeignKey *key, TupleDesc child,
							const Datum *values);
extern bool stride_is_locked(const LockedKeys *locked, const PackedKey *key);
extern void stride_note_locked(LockedKeys *locked, const PackedKey *key);

/* A transaction has fewer commands than there are epochs. */
static inline void
forget_locked_keys(LockedKeys *locked)
{
	locked->epoch++;
	locked->noted = 0;
}

#endif

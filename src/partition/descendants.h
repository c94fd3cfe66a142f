/*
 * descendants.h
 *		Goes through the partitions, at all levels, that some conditions keep.
 */
#ifndef STRIDE_PARTITION_DESCENDANTS_H
#define STRIDE_PARTITION_DESCENDANTS_H

#include "storage/lockdefs.h"

#include "partition/key_tests.h"

typedef struct DescendantWalk
{
	KeyConditions conditions;
	int value_kinds;			  /* to prune by; constants and stable values at most */
	LOCKMODE lock_mode;			  /* for partitions that are opened to find their own */
	PartitionDirectory directory; /* null for the current descriptors */

	/* Returns whether to go on to the partition's own partitions. */
	bool (*visit)(Oid partition, bool is_leaf, void *argument);
	void *argument;

	int value_kinds_met; /* in the tests of the levels that were pruned */
} DescendantWalk;

extern void stride_walk_descendants(DescendantWalk *walk, Oid table, const Bitmapset *children);

/* Sets of partitions are sorted lists, since plans must be able to hold them. */
extern List *stride_oid_set(List *oids);
extern bool stride_oid_set_has(const List *set, Oid oid);

#endif

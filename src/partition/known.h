/*
 * known.h
 *		What this connection has learnt about a partition since it last changed.
 */
#ifndef STRIDE_PARTITION_KNOWN_H
#define STRIDE_PARTITION_KNOWN_H

#include "access/transam.h"
#include "utils/relcache.h"

/* Places a snapshot in time, relative to the connection's others. */
typedef struct SnapshotAge
{
	TransactionId xmax;
	uint32 running;
	CommandId command;
} SnapshotAge;

/* Everything but its size that decides whether one leaf's plan is valid for another. */
typedef struct LeafLayout
{
	uint64 id;
	int users;
	const char *text;
} LeafLayout;

typedef struct KnownPartition
{
	Oid oid;
	uint64 version; /* ids and versions come from one counter, so none repeats */

	/* Snapshots from this age on find it in "parent" as it is now. Unset if "parent" is invalid. */
	Oid parent;
	SnapshotAge settled;

	bool is_described;
	int size_class;
	LeafLayout *layout; /* null if its plans suit no other leaf */
	List *indexes;		/* OIDs, in the layout's order */
} KnownPartition;

extern KnownPartition *stride_know_partition(Oid oid);
extern KnownPartition *stride_describe_leaf(Relation leaf, bool remeasure);
extern bool stride_leaf_is_small(const KnownPartition *known);

#endif

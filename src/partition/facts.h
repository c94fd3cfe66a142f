/*
 * facts.h
 *		What this connection has learnt about a partition since it last changed.
 */
#ifndef STRIDE_PARTITION_FACTS_H
#define STRIDE_PARTITION_FACTS_H

#include "access/transam.h"
#include "storage/block.h"
#include "utils/relcache.h"

/* Places a snapshot in time, relative to the connection's others. */
typedef struct SnapshotAge
{
	TransactionId xmax;
	uint32 running;
	CommandId command;
} SnapshotAge;

typedef struct PartitionFacts
{
	Oid oid;
	uint64 version; /* versions and layouts' ids come from one counter, so none repeats */

	/* Snapshots from this age on find it in "parent" as it is now. Unset if "parent" is invalid. */
	Oid parent;
	SnapshotAge settled;

	bool is_described;
	struct LeafLayout *layout; /* null if its plans suit no other leaf */
	List *indexes;
} PartitionFacts;

/* What decides whether a plan suits a leaf. It is a copy, which no invalidation frees. */
typedef struct LeafDescription
{
	Oid oid;
	uint64 version;
	uint64 layout; /* equal for leaves with like columns and indexes; 0 if it is like no other */
	List *indexes; /* OIDs of the valid ones, in the layout's order */
	BlockNumber pages;
	int size_class; /* equal for leaves whose sizes have one order of magnitude */
} LeafDescription;

/* Chosen: under this many pages every plan is quick. A power of 2, to begin a size class. */
#define SMALL_LEAF_PAGES 4

extern PartitionFacts *stride_partition_facts(Oid oid);
extern LeafDescription stride_describe_leaf(Relation leaf);
extern bool stride_description_holds(const LeafDescription *leaf);

#endif

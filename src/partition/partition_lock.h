/*
 * partition_lock.h
 *		Locks a partition after the query's snapshot was taken, and finds out if that matters.
 */
#ifndef STRIDE_PARTITION_PARTITION_LOCK_H
#define STRIDE_PARTITION_PARTITION_LOCK_H

#include "utils/relcache.h"
#include "utils/snapshot.h"

/* Why a snapshot may miss rows of a partition that stock would have returned. */
typedef enum PartitionConflict
{
	CONFLICT_NONE,
	CONFLICT_NEW_STORAGE,
	CONFLICT_NEW_BOUNDS
} PartitionConflict;

typedef struct LockedPartition
{
	Relation table; /* null if it has left its parent */
	bool waited;
	bool lost_partitions; /* of its own, since the snapshot */
	PartitionConflict conflict;
} LockedPartition;

extern LockedPartition stride_lock_partition(Oid oid, Relation parent, Oid default_partition,
											 Snapshot snapshot);
extern void stride_report_conflict(const LockedPartition *partition);

#endif

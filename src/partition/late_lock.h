/*
 * late_lock.h
 *		Locks a partition after the query's snapshot was taken, and finds out if that matters.
 */
#ifndef STRIDE_PARTITION_LATE_LOCK_H
#define STRIDE_PARTITION_LATE_LOCK_H

#include "storage/lockdefs.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

/* A scan that has locked only the table that its query names. */
typedef struct LateLocker
{
	Snapshot snapshot;
	CommandId first_command; /* the session's commands from this one on came during the scan */
	LOCKMODE mode;
} LateLocker;

typedef struct LockedPartition
{
	Relation table;		  /* null if it has left its parent */
	bool lost_partitions; /* of its own, since the snapshot */
} LockedPartition;

extern LockedPartition stride_lock_late(const LateLocker *locker, Oid oid, Relation parent,
										Oid default_partition);
extern void stride_report_new_bounds(Relation partition);

#endif

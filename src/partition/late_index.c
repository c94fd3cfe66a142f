/*
 * late_index.c
 *		Decides whether an index that is chosen in mid-statement has all of a snapshot's rows.
 *
 * On a primary it has: a concurrent build waits for older snapshots, and any other keeps the rows
 * that they see, or marks the index for the planner to avoid. Neither minds a standby's snapshots.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "partition/late_index.h"

static bool
predates(int cache, Oid index, Snapshot snapshot)
{
	HeapTuple tuple = SearchSysCache1(cache, ObjectIdGetDatum(index));
	bool is_older;

	if (!HeapTupleIsValid(tuple))
		return false;
	is_older = !XidInMVCCSnapshot(HeapTupleHeaderGetXmin(tuple->t_data), snapshot);
	ReleaseSysCache(tuple);
	return is_older;
}

bool
stride_index_suits_snapshot(Oid index, Snapshot snapshot)
{
	if (!IsMVCCSnapshot(snapshot) || !snapshot->takenDuringRecovery)
		return true;

	/* Becoming valid changes the first row, and being rebuilt the second. */
	LockRelationOid(index, AccessShareLock);
	return predates(INDEXRELID, index, snapshot) && predates(RELOID, index, snapshot);
}

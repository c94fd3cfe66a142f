/*
 * snapshots.c
 *		The moment at which stock would have held its locks on all partitions.
 */
#include "postgres.h"

#include "access/xact.h"
#include "nodes/pg_list.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "partition/snapshots.h"

typedef struct FirstScan
{
	SnapshotData snapshot; /* first, so that it has the address of the allocation */
	Oid table;
} FirstScan;

/* In the current transaction. */
static List *first_scans;

static TransactionId *
copy_xids(Snapshot owner, const TransactionId *xids, int count)
{
	Size size = count * sizeof(TransactionId);

	return count == 0 ? NULL
					  : memcpy(MemoryContextAlloc(GetMemoryChunkContext(owner), size), xids, size);
}

/* The old xmin stays: registered snapshots are ordered by it, and a lower one is always correct. */
void
stride_advance_snapshot(Snapshot snapshot, Snapshot now)
{
	Assert(snapshot->copied);
	snapshot->xip = copy_xids(snapshot, now->xip, now->xcnt);
	snapshot->xcnt = now->xcnt;
	snapshot->subxip = copy_xids(snapshot, now->subxip, now->subxcnt);
	snapshot->subxcnt = now->subxcnt;
	snapshot->suboverflowed = now->suboverflowed;
	snapshot->takenDuringRecovery = now->takenDuringRecovery;
	snapshot->xmax = now->xmax;
}

static void
forget_first_scans(void *unused)
{
	first_scans = NIL;
}

static FirstScan *
first_scan_of(Oid table, Snapshot query)
{
	MemoryContext caller;
	FirstScan *first;
	ListCell *cell;

	foreach(cell, first_scans)
	{
		if (((FirstScan *) lfirst(cell))->table == table)
			return lfirst(cell);
	}
	caller = MemoryContextSwitchTo(TopTransactionContext);
	if (first_scans == NIL)
	{
		MemoryContextCallback *at_end = palloc0(sizeof(MemoryContextCallback));

		at_end->func = forget_first_scans;
		MemoryContextRegisterResetCallback(TopTransactionContext, at_end);
	}
	/* It needs no registering: the transaction's own snapshot is older, and outlasts it. */
	first = palloc(sizeof(FirstScan));
	*first = (FirstScan){*query, table};
	stride_advance_snapshot(&first->snapshot, GetLatestSnapshot());
	first_scans = lappend(first_scans, first);
	MemoryContextSwitchTo(caller);
	return first;
}

/*
 * Changes to the table's partitions that the result does not see are ones that stock would have
 * waited for or blocked. In READ COMMITTED it is the query's own snapshot. A transaction's snapshot
 * precedes stock's locks as it does ours, so there only changes since the first scan count.
 */
Snapshot
stride_baseline_snapshot(Oid table, Snapshot query)
{
	Snapshot baseline;

	if (!IsolationUsesXactSnapshot() || IsInParallelMode() || !IsMVCCSnapshot(query))
		return query;
	baseline = palloc(sizeof(SnapshotData));
	*baseline = first_scan_of(table, query)->snapshot;
	baseline->curcid = query->curcid;
	return baseline;
}

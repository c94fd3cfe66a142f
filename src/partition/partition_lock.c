/*
 * partition_lock.c
 *		Locks a partition after the query's snapshot was taken, and finds out if that matters.
 *
 * Stock locks first, so its snapshot includes whatever it waited for. Ours may not, and two kinds
 * of change hide rows from an older snapshot: new storage, as after TRUNCATE, and rows that moved
 * between partitions as bounds changed. Both show in the catalogs as that snapshot sees them.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relscan.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "partition/known.h"
#include "partition/partition_lock.h"

/* Since the snapshot. */
typedef struct Changes
{
	bool new_storage;
	bool new_row; /* in pg_class; ATTACH makes one */
	bool is_leaving;
	bool attached;
	bool any_detached;
} Changes;

static SnapshotAge
age_of(Snapshot snapshot)
{
	return (SnapshotAge){snapshot->xmax,
						 snapshot->takenDuringRecovery ? snapshot->subxcnt : snapshot->xcnt,
						 snapshot->curcid};
}

/* xmax never falls, and while it stands still transactions below it can only end. */
static bool
is_no_older(SnapshotAge age, SnapshotAge than)
{
	if (age.xmax != than.xmax)
		return TransactionIdFollows(age.xmax, than.xmax);
	return age.running <= than.running && age.command >= than.command;
}

/* Whether a row that the snapshot sees has been updated or deleted since. */
static bool
is_superseded(HeapTuple tuple)
{
	HeapTupleHeader header = tuple->t_data;
	TransactionId updater;

	if ((header->t_infomask & HEAP_XMAX_INVALID) || HEAP_XMAX_IS_LOCKED_ONLY(header->t_infomask))
		return false;
	updater = HeapTupleHeaderGetUpdateXid(header);
	return TransactionIdIsCurrentTransactionId(updater) || TransactionIdDidCommit(updater);
}

static SysScanDesc
scan_catalog(Oid catalog, Oid index, AttrNumber column, Oid value, Snapshot snapshot)
{
	ScanKeyData key;

	ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
	return systable_beginscan(table_open(catalog, AccessShareLock), index, true, snapshot, 1, &key);
}

static void
end_catalog_scan(SysScanDesc scan)
{
	Relation catalog = scan->heap_rel;

	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

/* As of now. */
static bool
is_partition_of(Relation table, Relation parent, bool *is_leaving)
{
	SysScanDesc scan = scan_catalog(InheritsRelationId, InheritsRelidSeqnoIndexId,
									Anum_pg_inherits_inhrelid, RelationGetRelid(table), NULL);
	HeapTuple tuple = systable_getnext(scan);
	Form_pg_inherits link = HeapTupleIsValid(tuple) ? (Form_pg_inherits) GETSTRUCT(tuple) : NULL;
	bool is_child = link != NULL && link->inhparent == RelationGetRelid(parent);

	*is_leaving = is_child && link->inhdetachpending;
	end_catalog_scan(scan);
	return is_child;
}

static void
find_own_changes(Changes *changes, Relation table, Snapshot snapshot)
{
	SysScanDesc scan = scan_catalog(RelationRelationId, ClassOidIndexId, Anum_pg_class_oid,
									RelationGetRelid(table), snapshot);
	HeapTuple tuple = systable_getnext(scan);

	changes->new_row = !HeapTupleIsValid(tuple) || is_superseded(tuple);
	changes->new_storage =
		HeapTupleIsValid(tuple) &&
		((Form_pg_class) GETSTRUCT(tuple))->relfilenode != table->rd_rel->relfilenode;
	end_catalog_scan(scan);
}

/* Stock, which has every partition open, would not have let this session drop it. */
static void
refuse_own_drop(Oid oid, Snapshot snapshot)
{
	SysScanDesc scan =
		scan_catalog(RelationRelationId, ClassOidIndexId, Anum_pg_class_oid, oid, snapshot);
	HeapTuple tuple = systable_getnext(scan);

	if (HeapTupleIsValid(tuple) && is_superseded(tuple) &&
		TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(tuple->t_data)))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_IN_USE),
				 errmsg("partition \"%s\" was dropped while a query in this session was using it",
						NameStr(((Form_pg_class) GETSTRUCT(tuple))->relname))));
	end_catalog_scan(scan);
}

static void
find_parent_changes(Changes *changes, Oid child, Relation parent, Snapshot snapshot)
{
	SysScanDesc scan = scan_catalog(InheritsRelationId, InheritsParentIndexId,
									Anum_pg_inherits_inhparent, RelationGetRelid(parent), snapshot);
	HeapTuple tuple;

	changes->attached = true;
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		bool is_child = ((Form_pg_inherits) GETSTRUCT(tuple))->inhrelid == child;

		/* DETACH CONCURRENTLY begins by marking the link, which older snapshots may ignore. */
		if (is_superseded(tuple) && !(is_child && changes->is_leaving))
			changes->any_detached = true;
		else if (is_child)
			changes->attached = false;
	}
	end_catalog_scan(scan);
}

static bool
has_lost_partitions(Relation table, Snapshot snapshot)
{
	Changes changes = {0};

	if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
		find_parent_changes(&changes, InvalidOid, table, snapshot);
	return changes.any_detached;
}

static PartitionConflict
find_conflict(Relation table, Relation parent, Oid default_partition, bool is_leaving,
			  Snapshot snapshot)
{
	bool is_default = RelationGetRelid(table) == default_partition;
	Changes changes = {.is_leaving = is_leaving};

	find_own_changes(&changes, table, snapshot);
	if (changes.new_storage)
		return CONFLICT_NEW_STORAGE;
	if (changes.new_row || is_default)
		find_parent_changes(&changes, RelationGetRelid(table), parent, snapshot);

	/* Its keys may have belonged to a partition that has gone, or to the default one. */
	if (changes.any_detached && (changes.attached || is_default))
		return CONFLICT_NEW_BOUNDS;
	if (changes.attached && !is_default && OidIsValid(default_partition))
		return CONFLICT_NEW_BOUNDS;
	return CONFLICT_NONE;
}

/*
 * Opens a partition that was in a descriptor of "parent", which is locked. The catalogs are read
 * once for each change to the partition. That covers the default partition too, because it is
 * invalidated whenever a sibling comes or goes.
 */
LockedPartition
stride_lock_partition(Oid oid, Relation parent, Oid default_partition, Snapshot snapshot)
{
	LockedPartition locked = {.waited = !ConditionalLockRelationOid(oid, AccessShareLock)};
	KnownPartition *known;
	uint64 version;
	bool is_leaving;

	if (locked.waited)
		LockRelationOid(oid, AccessShareLock);
	known = stride_know_partition(oid);
	if (known->parent == RelationGetRelid(parent) && is_no_older(age_of(snapshot), known->settled))
	{
		locked.table = table_open(oid, NoLock);
		return locked;
	}
	version = known->version;

	/* DETACH CONCURRENTLY can finish, and a DROP follow, without our parent's lock in the way. */
	locked.table = try_table_open(oid, NoLock);
	if (locked.table == NULL)
	{
		refuse_own_drop(oid, snapshot);
		return locked;
	}
	if (!is_partition_of(locked.table, parent, &is_leaving))
	{
		table_close(locked.table, NoLock);
		locked.table = NULL;
		return locked;
	}
	if (!IsMVCCSnapshot(snapshot))
		return locked;
	locked.conflict = find_conflict(locked.table, parent, default_partition, is_leaving, snapshot);
	locked.lost_partitions = has_lost_partitions(locked.table, snapshot);

	known = stride_know_partition(oid);
	if (locked.conflict == CONFLICT_NONE && !locked.lost_partitions && known->version == version)
	{
		known->parent = RelationGetRelid(parent);
		known->settled = age_of(snapshot);
	}
	return locked;
}

void
stride_report_conflict(const LockedPartition *partition)
{
	const char *name = RelationGetRelationName(partition->table);

	ereport(ERROR,
			(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			 partition->conflict == CONFLICT_NEW_STORAGE
				 ? errmsg("could not serialize access due to concurrent truncation or rewrite of "
						  "partition \"%s\"",
						  name)
				 : errmsg("could not serialize access due to concurrent change of the bounds of "
						  "partition \"%s\"",
						  name),
			 errdetail("The partition changed between the query's snapshot and its lazy lock."),
			 errhint("Retry the transaction, or turn off pg_stride.enable_lazy_partitions.")));
}

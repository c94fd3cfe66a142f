/*
 * late_lock.c
 *		Locks a partition after the query's snapshot was taken, and finds out if that matters.
 *
 * This serves pg_stride.partition_locking = late.
 *
 * Stock locks first, so its snapshot includes whatever it waited for. Ours may not, and two kinds
 * of change hide rows from an older snapshot: new storage, as after TRUNCATE, and rows that moved
 * between partitions as bounds changed. Both show in the catalogs as that snapshot sees them.
 * The session's own earlier changes are no conflict, as stock would see the same.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relscan.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "partition/facts.h"
#include "partition/late_lock.h"

/* What other sessions have done since the snapshot. */
typedef struct Changes
{
	bool new_row; /* in pg_class; ATTACH makes one */
	bool created;
	bool is_leaving;
	bool attached;
	bool any_detached;
} Changes;

typedef enum Updater
{
	UPDATED_BY_NOBODY,
	UPDATED_BY_US,
	UPDATED_BY_ANOTHER
} Updater;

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

/* Who has since updated or deleted a row that the snapshot sees. */
static Updater
updater_of(HeapTuple tuple)
{
	HeapTupleHeader header = tuple->t_data;
	TransactionId updater;

	if ((header->t_infomask & HEAP_XMAX_INVALID) || HEAP_XMAX_IS_LOCKED_ONLY(header->t_infomask))
		return UPDATED_BY_NOBODY;
	updater = HeapTupleHeaderGetUpdateXid(header);
	if (TransactionIdIsCurrentTransactionId(updater))
		return UPDATED_BY_US;
	return TransactionIdDidCommit(updater) ? UPDATED_BY_ANOTHER : UPDATED_BY_NOBODY;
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

/* As of now. "is_ours" says whether this transaction made it one. */
static bool
is_partition_of(Relation table, Relation parent, bool *is_leaving, bool *is_ours)
{
	SysScanDesc scan = scan_catalog(InheritsRelationId, InheritsRelidSeqnoIndexId,
									Anum_pg_inherits_inhrelid, RelationGetRelid(table), NULL);
	HeapTuple tuple = systable_getnext(scan);
	Form_pg_inherits link = HeapTupleIsValid(tuple) ? (Form_pg_inherits) GETSTRUCT(tuple) : NULL;
	bool is_child = link != NULL && link->inhparent == RelationGetRelid(parent);

	*is_leaving = is_child && link->inhdetachpending;
	*is_ours =
		is_child && TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(tuple->t_data));
	end_catalog_scan(scan);
	return is_child;
}

static void
report_conflict(const char *name, bool has_new_storage)
{
	ereport(ERROR,
			(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			 has_new_storage
				 ? errmsg("could not serialize access due to concurrent truncation or rewrite of "
						  "partition \"%s\"",
						  name)
				 : errmsg("could not serialize access due to concurrent change of the bounds of "
						  "partition \"%s\"",
						  name),
			 errdetail("The partition changed between the query's snapshot and its lock."),
			 errhint("Retry the transaction, or set pg_stride.partition_locking to \"stock\".")));
}

void
stride_report_new_bounds(Relation partition)
{
	report_conflict(RelationGetRelationName(partition), false);
}

/*
 * Raises an error if the rows that the snapshot knew may have gone with their storage. "table" is
 * null if it was dropped. Returns false if this session has changed the partition.
 */
static bool
check_storage(const LateLocker *locker, Oid oid, Relation table, Changes *changes)
{
	SysScanDesc scan =
		scan_catalog(RelationRelationId, ClassOidIndexId, Anum_pg_class_oid, oid, locker->snapshot);
	HeapTuple tuple = systable_getnext(scan);
	Form_pg_class before = HeapTupleIsValid(tuple) ? (Form_pg_class) GETSTRUCT(tuple) : NULL;
	Updater updater = before != NULL ? updater_of(tuple) : UPDATED_BY_NOBODY;

	changes->created = before == NULL;
	changes->new_row = changes->created || updater == UPDATED_BY_ANOTHER;
	if (before != NULL && (table == NULL || before->relfilenode != table->rd_rel->relfilenode))
	{
		/* Stock, which has every partition open, would have refused the session's command. */
		if (updater == UPDATED_BY_US &&
			HeapTupleHeaderGetCmax(tuple->t_data) >= locker->first_command)
			ereport(ERROR, (errcode(ERRCODE_OBJECT_IN_USE),
							errmsg("partition \"%s\" was dropped, truncated or rewritten while a "
								   "query in this session was using it",
								   NameStr(before->relname))));
		if (updater != UPDATED_BY_US && table != NULL)
			report_conflict(NameStr(before->relname), true);
	}
	end_catalog_scan(scan);
	return updater != UPDATED_BY_US;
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
		if (updater_of(tuple) == UPDATED_BY_ANOTHER && !(is_child && changes->is_leaving))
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

static bool
has_new_bounds(Changes *changes, Relation table, Relation parent, Oid default_partition,
			   Snapshot snapshot)
{
	bool is_default = RelationGetRelid(table) == default_partition;

	if (changes->new_row || is_default)
		find_parent_changes(changes, RelationGetRelid(table), parent, snapshot);
	if (!changes->attached)
		return is_default && changes->any_detached;

	/* It brings rows, or its keys belonged to a partition that has gone or to the default one. */
	return !changes->created || changes->any_detached ||
		   (!is_default && OidIsValid(default_partition));
}

/*
 * Opens a partition that was in a descriptor of "parent", which is locked, or raises an error if
 * the snapshot could get wrong rows from it. The catalogs are read once for each change to the
 * partition. That covers the default partition too, because it is invalidated whenever a sibling
 * comes or goes.
 */
LockedPartition
stride_lock_late(const LateLocker *locker, Oid oid, Relation parent, Oid default_partition)
{
	Snapshot snapshot = locker->snapshot;
	LockedPartition locked = {0};
	Changes changes = {0};
	PartitionFacts *facts;
	uint64 version;
	bool is_untouched;
	bool is_ours;

	/* DETACH CONCURRENTLY can finish, and a DROP follow, without our parent's lock in the way. */
	locked.table = try_table_open(oid, locker->mode);
	facts = stride_partition_facts(oid);
	if (!IsMVCCSnapshot(snapshot) || (facts->parent == RelationGetRelid(parent) &&
									  is_no_older(age_of(snapshot), facts->settled)))
		return locked;
	version = facts->version;

	is_untouched = check_storage(locker, oid, locked.table, &changes);
	if (locked.table == NULL)
		return locked;
	if (!is_partition_of(locked.table, parent, &changes.is_leaving, &is_ours))
	{
		table_close(locked.table, NoLock);
		return (LockedPartition){0};
	}
	if (!is_ours && has_new_bounds(&changes, locked.table, parent, default_partition, snapshot))
		stride_report_new_bounds(locked.table);
	locked.lost_partitions = has_lost_partitions(locked.table, snapshot);

	facts = stride_partition_facts(oid);
	if (is_untouched && !locked.lost_partitions && facts->version == version)
	{
		facts->parent = RelationGetRelid(parent);
		facts->settled = age_of(snapshot);
	}
	return locked;
}

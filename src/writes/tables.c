/*
 * tables.c
 *		Reaches the tables that are written without a plan: by COPY, or by logical replication.
 *
 * All that we change is in the relcache, and stays there once we have closed a relation. So we hold
 * a lock only for a moment, and pass over a relation rather than wait for it.
 *
 * No hook sees COPY open a partition, or logical replication a table. Those are reached at commit,
 * for the transactions that follow.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "commands/trigger.h"
#include "partitioning/partdesc.h"
#include "replication/logicalworker.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/pgstat_internal.h"
#include "utils/rel.h"

#include "am/attach.h"
#include "base/settings.h"
#include "compat/executor.h"
#include "writes/tables.h"
#include "writes/trigger.h"

/*
 * With pg_stride.enable_insert, a connection's first COPY into a table with at most so many
 * partitions reaches them all beforehand. Measured: that takes about 8 ms, with three indexes.
 */
#define MOST_PARTITIONS_TO_REACH 64

/* Estimated: reaching a partition again takes a few hundredths of the time of so many rows. */
#define FEWEST_ROWS_TO_REACH 64

static List *reached_trees = NIL;
static bool has_copied_to_partitions = false;

static Relation
open_if_free(Oid oid)
{
	Relation relation;

	if (!ConditionalLockRelationOid(oid, AccessShareLock))
		return NULL;
	relation = try_relation_open(oid, NoLock);
	if (relation == NULL)
		UnlockRelationOid(oid, AccessShareLock);
	return relation;
}

static void
attach_indexes(Relation table)
{
	List *indexes = RelationGetIndexList(table);
	ListCell *cell;

	foreach(cell, indexes)
	{
		Relation index = open_if_free(lfirst_oid(cell));

		if (index != NULL)
		{
			(void) stride_attach_index(index);
			relation_close(index, AccessShareLock);
		}
	}
	list_free(indexes);
}

static void reach_table(Oid oid, int *partitions_left);

/* The descriptor lasts while the table is open. A partition that is being detached gets no rows. */
static void
reach_partitions(Relation table, int *partitions_left)
{
	PartitionDesc partitions = RelationGetPartitionDesc(table, true);

	*partitions_left -= partitions->nparts;
	for (int i = 0; i < partitions->nparts && *partitions_left >= 0; i++)
		reach_table(partitions->oids[i], partitions_left);
}

static void
reach_table(Oid oid, int *partitions_left)
{
	Relation table = open_if_free(oid);

	if (table == NULL)
		return;
	if (table->rd_rel->relkind == RELKIND_RELATION)
	{
		TriggerDesc *triggers = CopyTriggerDesc(table->trigdesc);

		if (stride_enable_insert || stride_enable_prefetch)
			attach_indexes(table);
		stride_redirect_triggers(table, triggers);
		FreeTriggerDesc(triggers);
	}
	else if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE && *partitions_left > 0)
		reach_partitions(table, partitions_left);
	relation_close(table, AccessShareLock);
}

void
stride_reach_copy_table(const RangeTblEntry *table)
{
	int partitions_left = MOST_PARTITIONS_TO_REACH;

	if (table->relkind == RELKIND_PARTITIONED_TABLE)
	{
		MemoryContext caller;

		has_copied_to_partitions = true;
		if (!stride_enable_insert || list_member_oid(reached_trees, table->relid))
			return;
		caller = MemoryContextSwitchTo(TopMemoryContext);
		reached_trees = lappend_oid(reached_trees, table->relid);
		MemoryContextSwitchTo(caller);
	}
	reach_table(table->relid, &partitions_left);
}

/* The statistics know which tables have been written, unless track_counts is off. */
static pg_noinline void
reach_counted_tables(void)
{
	PgStat_TableXactStatus *written = pgstat_get_xact_stack_level(1)->first;
	int partitions_left = 0;

	for (; written != NULL; written = written->next)
	{
		if (counted_table(written->parent) >= FirstNormalObjectId &&
			(written->tuples_inserted >= FEWEST_ROWS_TO_REACH || IsLogicalWorker()))
			reach_table(counted_table(written->parent), &partitions_left);
	}
}

void
stride_reach_written_tables(void)
{
	bool is_due = has_copied_to_partitions || (stride_enable_insert && IsLogicalWorker());

	has_copied_to_partitions = false;
	if (is_due && stride_enabled)
		reach_counted_tables();
}

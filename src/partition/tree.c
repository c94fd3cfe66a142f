/*
 * tree.c
 *		The part of a partition tree that one execution has locked.
 *
 * Only the table that the query names is locked beforehand. A table's lock keeps its partitions
 * from being dropped or detached at once, so each is safe to lock when it is first wanted.
 */
#include "postgres.h"

#include "access/table.h"
#include "common/hashfn.h"
#include "partitioning/partbounds.h"
#include "utils/inval.h"
#include "utils/rel.h"

#include "partition/snapshots.h"
#include "partition/tree.h"

typedef struct PartitionEntry
{
	Oid oid;
	char status;
	Partition *partition;
} PartitionEntry;

#define SH_PREFIX partitions
#define SH_ELEMENT_TYPE PartitionEntry
#define SH_KEY_TYPE Oid
#define SH_KEY oid
#define SH_HASH_KEY(table, key) murmurhash32(key)
#define SH_EQUAL(table, left, right) ((left) == (right))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

static void
init_level(PartitionTree *tree, Level *level, Relation table)
{
	level->table = table;
	level->partitions = RelationGetPartitionDesc(table, true);
	level->tests = stride_site_key_tests(tree->setting.site, table, tree->setting.top);
}

void
stride_open_tree(PartitionTree *tree, CustomScanState *node, int eflags)
{
	LeafSetting *setting = &tree->setting;

	setting->site = stride_site_of((CustomScan *) node->ss.ps.plan);
	setting->site->executions++;
	setting->top = node->ss.ss_currentRelation;
	setting->outer = node->ss.ps.state;
	setting->eflags = eflags & ~(EXEC_FLAG_REWIND | EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK);
	stride_init_outside(&setting->outside, node, &setting->site->request);

	tree->by_oid = partitions_create(CurrentMemoryContext, 4, NULL);
	tree->may_be_explained = setting->outer->es_instrument || (eflags & EXEC_FLAG_EXPLAIN_ONLY);
	tree->baseline =
		stride_baseline_snapshot(RelationGetRelid(setting->top), setting->outer->es_snapshot);
	/* If the lock was already held, nothing has told us of partitions attached since. */
	AcceptInvalidationMessages();
	init_level(tree, &tree->top, setting->top);
}

void
stride_close_tree(PartitionTree *tree)
{
	ListCell *cell;

	foreach(cell, tree->partitions)
	{
		Partition *partition = lfirst(cell);

		stride_close_leaf(&partition->scan);
		if (partition->locked.table != NULL)
			table_close(partition->locked.table, NoLock);
	}
}

/* Locks the partition if this is the first call for it. */
Partition *
stride_get_partition(PartitionTree *tree, Level *level, int position)
{
	Oid oid = level->partitions->oids[position];
	PartitionEntry *entry = partitions_lookup(tree->by_oid, oid);
	EState *estate = tree->setting.outer;
	MemoryContext caller;
	Partition *partition;
	Relation table;
	bool found;

	if (entry != NULL)
		return entry->partition;

	caller = MemoryContextSwitchTo(estate->es_query_cxt);
	partition = palloc0(sizeof(Partition));
	partition->locked = stride_lock_partition(
		oid, level->table, get_default_oid_from_partdesc(level->partitions), tree->baseline);
	table = partition->locked.table;
	if (table != NULL && table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
	{
		partition->level = palloc0(sizeof(Level));
		partition->level->as_partition = &partition->locked;
		init_level(tree, partition->level, table);
	}
	partitions_insert(tree->by_oid, oid, &found)->partition = partition;
	tree->partitions = lappend(tree->partitions, partition);
	MemoryContextSwitchTo(caller);
	return partition;
}

/*
 * ATTACH takes keys from the default partition under that partition's lock, not one on the parent
 * that conflicts with ours. So the descriptor can be trusted about the default only once we hold
 * its lock. Returns whether the descriptor had to be replaced.
 */
static bool
lock_default(PartitionTree *tree, Level *level)
{
	PartitionDesc before = level->partitions;

	if (level->default_is_locked || before->nparts == 0 ||
		!partition_bound_has_default(before->boundinfo) ||
		!bms_is_member(before->boundinfo->default_index, level->survivors.members))
		return false;
	stride_get_partition(tree, level, before->boundinfo->default_index);
	level->default_is_locked = true;
	level->partitions = RelationGetPartitionDesc(level->table, true);
	return level->partitions != before;
}

/* The result lasts until the scan restarts. */
const Survivors *
stride_prune_level(PartitionTree *tree, Level *level)
{
	OutsideValues *outside = &tree->setting.outside;
	MemoryContext for_query = tree->setting.outer->es_query_cxt;
	bool is_final = !level->tests->has_late_values;
	bool is_complete = is_final || !outside->executor_is_starting;
	MemoryContext caller;

	if (level->survivors_are_final)
		return &level->survivors;

	caller = MemoryContextSwitchTo(is_final ? for_query : outside->outer->ecxt_per_tuple_memory);
	do
		level->survivors = stride_prune(level->tests, level->partitions, stride_key_value, outside);
	while (is_complete && lock_default(tree, level));
	level->survivors_are_final = is_final;

	/* The snapshot may have had rows there, in a partition that went before we had the lock. */
	if (is_complete && level->survivors.reaches_gap && level->as_partition != NULL &&
		level->as_partition->lost_partitions)
		level->as_partition->conflict = CONFLICT_NEW_BOUNDS;

	if (is_complete && tree->may_be_explained)
	{
		MemoryContextSwitchTo(for_query);
		level->ever_kept = bms_add_members(level->ever_kept, level->survivors.members);
		level->was_pruned = true;
	}
	MemoryContextSwitchTo(caller);
	return &level->survivors;
}

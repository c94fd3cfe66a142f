/*
 * tree.c
 *		The part of a partition tree that one execution has opened.
 *
 * By default the plan has locked its partitions before the snapshot, and the scan keeps to those.
 * Under late locking only the table that the query names is locked beforehand. A table's lock keeps
 * its partitions from being dropped or detached at once, so each is locked when it is first wanted.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "partitioning/partbounds.h"
#include "utils/inval.h"
#include "utils/partcache.h"
#include "utils/rel.h"

#include "compat/partition.h"
#include "nodes/lazy_scan/exec/tree.h"
#include "partition/descendants.h"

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
set_partitions(Level *level, PartitionDesc partitions)
{
	bool has_any = partitions->nparts > 0;

	level->partitions = partitions;
	level->oids = partitions->oids;
	level->count = partitions->nparts;
	level->default_position = has_any ? partitions->boundinfo->default_index : -1;
	level->null_position = has_any ? partitions->boundinfo->null_index : -1;
	level->bounds_give_order = has_any && stride_bounds_give_order(level->tests, partitions);
}

/*
 * A partition in the plan stays in the statement while it is being detached, as in stock. If that
 * detach has ended by now, as it can on a standby, the partition is left out.
 */
static void
init_level(PartitionTree *tree, Level *level, Relation table)
{
	level->table = table;
	level->tests = stride_cached_key_tests(&tree->setting.cache->key_tests, table, tree->top.table);
	set_partitions(level, RelationGetPartitionDesc(table, tree->locks_late));
}

/* Opens the partition if this is the first call for it. */
Partition *
stride_get_partition(PartitionTree *tree, Level *level, int position)
{
	Oid oid = level->oids[position];
	PartitionEntry *entry = partitions_lookup(tree->by_oid, oid);
	MemoryContext caller;
	Partition *partition;
	LockedPartition opened = {0};
	bool found;

	if (entry != NULL)
		return entry->partition;

	caller = MemoryContextSwitchTo(tree->setting.outer->es_query_cxt);
	if (tree->locks_late)
		opened = stride_lock_late(&tree->locker, oid, level->table,
								  get_default_oid_from_partdesc(level->partitions));
	else
		opened.table = table_open(oid, NoLock);

	partition = palloc0(sizeof(Partition));
	if (opened.table != NULL && opened.table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
	{
		partition->level = palloc0(sizeof(Level));
		partition->level->lost_partitions = opened.lost_partitions;
		init_level(tree, partition->level, opened.table);
	}
	else
		partition->leaf = opened.table;
	partitions_insert(tree->by_oid, oid, &found)->partition = partition;
	tree->partitions = lappend(tree->partitions, partition);
	MemoryContextSwitchTo(caller);
	return partition;
}

static void
note_survivors(const PartitionTree *tree, Level *level)
{
	MemoryContext caller;

	if (!tree->may_be_explained)
		return;
	caller = MemoryContextSwitchTo(tree->setting.outer->es_query_cxt);
	level->ever_kept = bms_add_members(level->ever_kept, level->survivors.members);
	level->was_pruned = true;
	MemoryContextSwitchTo(caller);
}

/* Stock may not have the table open, so a function that the query calls can add a partition. */
static void
close_level(Level *level)
{
	Size size = level->count * sizeof(Oid);
	PartitionDesc copy = NULL;

	level->oids = size > 0 ? memcpy(palloc(size), level->oids, size) : NULL;
	if (!level->survivors_are_final)
	{
		copy = palloc0(sizeof(PartitionDescData));
		copy->nparts = level->count;
		copy->boundinfo = partition_bounds_copy(level->partitions->boundinfo,
												RelationGetPartitionKey(level->table));
	}
	table_close(level->table, NoLock);
	level->table = NULL;
	level->partitions = copy;
}

/*
 * Prunes by the values that are known at executor start, and opens all that survives, as stock
 * does. That keeps the session's own commands off those partitions while the scan lasts.
 */
static void
open_candidates(PartitionTree *tree, Level *level)
{
	List *planned = tree->setting.cache->request.partitions;
	Survivors survivors =
		stride_prune(level->tests, level->partitions, stride_key_value, &tree->setting.values);

	check_stack_depth();
	for (int i = -1; (i = bms_next_member(survivors.members, i)) >= 0;)
	{
		Relation partition;

		/* It may have been attached since the plan was checked. */
		if (!stride_oid_set_has(planned, level->oids[i]))
			continue;
		if (!level->partitions->is_leaf[i])
			open_candidates(tree, stride_get_partition(tree, level, i)->level);
		else if ((partition = RelationIdGetRelation(level->oids[i])) != NULL)
			tree->held = lappend(tree->held, partition);
		else
			continue;
		level->candidates = bms_add_member(level->candidates, i);
	}
	if ((level->tests->value_kinds & VALUE_LATE) == 0 || level->candidates == NULL)
	{
		level->survivors = survivors;
		level->survivors.members = level->candidates;
		level->survivors_are_final = true;
		note_survivors(tree, level);
	}
	close_level(level);
}

void
stride_open_tree(PartitionTree *tree, CustomScanState *node, int eflags)
{
	LeafSetting *setting = &tree->setting;
	EState *estate = node->ss.ps.state;
	Index varno = ((Scan *) node->ss.ps.plan)->scanrelid;
	Relation table = node->ss.ss_currentRelation;

	/* Closing the table is our job from here on. No other node has this range table entry. */
	node->ss.ss_currentRelation = estate->es_relations[varno - 1] = NULL;

	setting->cache = stride_scan_cache_of((CustomScan *) node->ss.ps.plan);
	setting->table = RelationGetRelid(table);
	setting->outer = estate;
	setting->eflags = eflags & ~(EXEC_FLAG_REWIND | EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK);
	stride_init_outer_values(&setting->values, node, &setting->cache->request);

	tree->by_oid = partitions_create(CurrentMemoryContext, 4, NULL);
	tree->may_be_explained = estate->es_instrument || (eflags & EXEC_FLAG_EXPLAIN_ONLY);
	tree->locks_late = setting->cache->request.locks_late;
	tree->locker = (LateLocker){estate->es_snapshot, GetCurrentCommandId(false),
								exec_rt_fetch(varno, estate)->rellockmode};

	/* If the lock was already held, nothing has told us of partitions attached since. */
	if (tree->locks_late)
		AcceptInvalidationMessages();
	init_level(tree, &tree->top, table);
	if (tree->locks_late || (eflags & EXEC_FLAG_EXPLAIN_GENERIC))
		return;
	setting->values.executor_is_starting = true;
	open_candidates(tree, &tree->top);
	setting->values.executor_is_starting = false;
}

void
stride_close_tree(PartitionTree *tree)
{
	ListCell *cell;

	foreach(cell, tree->partitions)
	{
		Partition *partition = lfirst(cell);
		Relation table = partition->level != NULL ? partition->level->table : partition->leaf;

		stride_close_leaf(&partition->scan);
		if (table != NULL)
			table_close(table, NoLock);
	}
	/* The last first, which is the order in which a resource owner finds them soonest. */
	for (int i = list_length(tree->held) - 1; i >= 0; i--)
		RelationClose(list_nth(tree->held, i));
	if (tree->top.table != NULL)
		table_close(tree->top.table, NoLock);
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

	if (level->default_is_locked || level->default_position < 0 ||
		!bms_is_member(level->default_position, level->survivors.members))
		return false;
	stride_get_partition(tree, level, level->default_position);
	level->default_is_locked = true;
	set_partitions(level, RelationGetPartitionDesc(level->table, true));
	return level->partitions != before;
}

/* The result lasts until the scan restarts. */
const Bitmapset *
stride_prune_level(PartitionTree *tree, Level *level)
{
	OuterValues *values = &tree->setting.values;
	MemoryContext caller;

	if (level->survivors_are_final)
		return level->survivors.members;

	level->survivors_are_final = (level->tests->value_kinds & VALUE_LATE) == 0;
	caller =
		MemoryContextSwitchTo(level->survivors_are_final ? tree->setting.outer->es_query_cxt
														 : values->outer->ecxt_per_tuple_memory);
	values->withheld_array = false;
	do
		level->survivors = stride_prune(level->tests, level->partitions, stride_key_value, values);
	while (tree->locks_late && lock_default(tree, level));
	if (!tree->locks_late)
		level->survivors.members = bms_int_members(level->survivors.members, level->candidates);
	MemoryContextSwitchTo(caller);

	/* The snapshot may have had rows there, in a partition that went before we had the lock. */
	if (level->survivors.reaches_gap && level->lost_partitions)
		stride_report_new_bounds(level->table);

	level->awaited_values = values->withheld_array ? values->npending : 0;
	if (!values->withheld_array)
		note_survivors(tree, level);
	return level->survivors.members;
}

/* For a position that pruning has kept. A value that it lacked may have been computed since. */
bool
stride_still_survives(PartitionTree *tree, Level *level, int position)
{
	if (level->awaited_values > tree->setting.values.npending)
		stride_prune_level(tree, level);
	return bms_is_member(position, level->survivors.members);
}

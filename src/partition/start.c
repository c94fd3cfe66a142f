/*
 * start.c
 *		Locks the partitions that are known at executor start, while the snapshot can still change.
 *
 * Stock locks partitions and then takes the statement's snapshot. We get the same effect when no
 * row has been read yet, by moving the snapshot forward and starting the executor again.
 */
#include "postgres.h"

#include <limits.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "tcop/pquery.h"
#include "utils/snapmgr.h"

#include "compat/partition.h"
#include "partition/node.h"
#include "partition/snapshots.h"
#include "partition/start.h"

/* Under a LIMIT, all survivors are locked in advance only if there are no more than this. */
#define EARLY_LOCKS_UNDER_LIMIT 16

/* How many are locked in advance when most will probably not be read. */
#define FEW_EARLY_LOCKS 4

/* A second start can meet other partitions, if a stable function gives the key. */
#define MAX_RESTARTS 3

typedef struct EarlyLocks
{
	bool waited;
	bool conflicted;
} EarlyLocks;

/* Whether any test has a value now. If none has, pruning would keep everything. */
static bool
knows_any_key(const KeyTests *key)
{
	ListCell *cell;

	foreach(cell, key->top->tests)
	{
		if (!((KeyTest *) lfirst(cell))->is_late)
			return true;
	}
	return !key->has_late_values || key->top->choices != NIL;
}

static void
lock_level(PartitionTree *tree, Level *level, int *allowance)
{
	const Bitmapset *survivors;
	int count;

	check_stack_depth();
	if (!knows_any_key(level->tests))
		return;
	survivors = stride_prune_level(tree, level)->members;
	count = bms_num_members(survivors);
	if (level->tests->has_late_values && count > FEW_EARLY_LOCKS)
		return;
	if ((level->tests->has_late_values && count > 1) ||
		(tree->setting.site->request.stops_early && count > EARLY_LOCKS_UNDER_LIMIT))
		*allowance = Min(*allowance, FEW_EARLY_LOCKS);

	for (int position = -1;
		 *allowance > 0 && (position = stride_next_position(level, survivors, position)) >= 0;)
	{
		Partition *partition = stride_get_partition(tree, level, position);

		if (partition->level != NULL)
			lock_level(tree, partition->level, allowance);
		else if (partition->locked.table != NULL)
		{
			--*allowance;
			/* A sub-select is met twice, and a plan that is only explained cannot be rescanned. */
			if ((tree->setting.eflags & EXEC_FLAG_EXPLAIN_ONLY) && partition->scan.estate == NULL)
				stride_start_leaf(&partition->scan, partition->locked.table, &tree->setting,
								  stride_covering_params(level, position));
		}
	}
}

static void
lock_in_tree(PartitionTree *tree, EarlyLocks *outcome)
{
	int allowance = tree->setting.site->request.stops_early ? EARLY_LOCKS_UNDER_LIMIT : INT_MAX;
	ListCell *cell;

	tree->setting.outside.executor_is_starting = true;
	lock_level(tree, &tree->top, &allowance);
	tree->setting.outside.executor_is_starting = false;
	foreach(cell, tree->partitions)
	{
		LockedPartition *locked = &((Partition *) lfirst(cell))->locked;

		outcome->waited |= locked->waited;
		outcome->conflicted |= locked->conflict != CONFLICT_NONE;
	}
}

static bool
is_starting_portal(const QueryDesc *query)
{
	return ActivePortal != NULL && ActivePortal->status == PORTAL_DEFINED &&
		   list_member_ptr(ActivePortal->stmts, query->plannedstmt);
}

/*
 * A snapshot that another query is reading with must stay as it is. Ours is registered twice, by
 * the query and by its executor. EXECUTE's is also held for the EXECUTE statement, which reads
 * nothing more; its portal is invisible, unlike a function's.
 */
static bool
should_restart(const QueryDesc *query, const EarlyLocks *outcome)
{
	Snapshot snapshot = query->snapshot;
	bool is_unshared = snapshot->regd_count == 2 && snapshot->active_count == 1;

	if ((!outcome->waited && !outcome->conflicted) || IsolationUsesXactSnapshot() ||
		IsInParallelMode() || !IsMVCCSnapshot(snapshot))
		return false;
	if (is_starting_portal(query))
		return is_unshared || (outcome->conflicted && !ActivePortal->visible);
	/* This may be a stable function, whose snapshot is worth moving only to avoid missing rows. */
	return is_unshared && outcome->conflicted;
}

/* A conflict that remains is reported if the scan reaches that partition. */
bool
stride_lock_known_partitions(QueryDesc *query, int eflags, List *lazy_scans, int restarts)
{
	EarlyLocks outcome = {false, false};
	MemoryContext caller;
	ListCell *cell;

	if (eflags & EXEC_FLAG_EXPLAIN_GENERIC)
		return true;
	caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	foreach(cell, lazy_scans)
		lock_in_tree(stride_tree_of(lfirst(cell)), &outcome);
	MemoryContextSwitchTo(caller);
	if (restarts == MAX_RESTARTS || (eflags & EXEC_FLAG_EXPLAIN_ONLY) ||
		!should_restart(query, &outcome))
		return true;

	standard_ExecutorFinish(query);
	standard_ExecutorEnd(query);
	/* In place, because our callers hold pointers to it. */
	stride_advance_snapshot(query->snapshot, GetTransactionSnapshot());
	return false;
}

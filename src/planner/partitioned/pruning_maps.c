/*
 * pruning_maps.c
 *		Keeps the executor's own pruning quick in a plan that lacks most partitions.
 *
 * Each execution compares the plan's list of a table's partitions with the current one. The planner
 * leaves gaps in it for those that it did not expand, and core then matches the lists in quadratic
 * time. So we name them too. They still map to no subplan, as that matching would have found.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xlog.h"
#include "parser/parsetree.h"
#include "partitioning/partdesc.h"

#include "compat/pruning.h"
#include "planner/partitioned/pruning_maps.h"

/* A partition may have been attached or detached since the planner looked. */
static bool
differs_only_by_gaps(const PartitionedRelPruneInfo *level, PartitionDesc partitions)
{
	if (level->nparts != partitions->nparts)
		return false;
	for (int i = 0; i < level->nparts; i++)
	{
		if (OidIsValid(level->relid_map[i]) && level->relid_map[i] != partitions->oids[i])
			return false;
	}
	return true;
}

static void
complete_level(PartitionedRelPruneInfo *level, List *range_table)
{
	Relation table = table_open(rt_fetch(level->rtindex, range_table)->relid, NoLock);
	PartitionDesc partitions = RelationGetPartitionDesc(table, true);

	/*
	 * A detach that is under way may end without waiting for us. Core, finding that partition
	 * attached again in another place, would pass over all that the map names before it.
	 */
	if (!partitions->detached_exist && differs_only_by_gaps(level, partitions))
		memcpy(level->relid_map, partitions->oids, level->nparts * sizeof(Oid));
	table_close(table, NoLock);
}

/* For a plan that has just been made, under the planner's locks. */
void
stride_complete_pruning_maps(const PlannedStmt *statement)
{
	ListCell *pruning;
	ListCell *hierarchy;
	ListCell *level;

	/* On a standby no detach waits for us, even one that has yet to begin. */
	if (RecoveryInProgress())
		return;
	foreach(pruning, stride_prunings_of(statement))
	{
		foreach(hierarchy, lfirst_node(PartitionPruneInfo, pruning)->prune_infos)
		{
			foreach(level, (List *) lfirst(hierarchy))
				complete_level(lfirst(level), statement->rtable);
		}
	}
}

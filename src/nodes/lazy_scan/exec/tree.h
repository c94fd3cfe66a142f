/*
 * tree.h
 *		The part of a partition tree that one execution has opened.
 */
#ifndef STRIDE_NODES_LAZY_SCAN_EXEC_TREE_H
#define STRIDE_NODES_LAZY_SCAN_EXEC_TREE_H

#include "nodes/lazy_scan/exec/leaf_scan.h"
#include "partition/late_lock.h"
#include "partition/prune.h"

/* A partitioned table. */
typedef struct Level
{
	Relation table;			  /* under stock's locks, open only while the executor starts */
	PartitionDesc partitions; /* after that only a copy of its bounds, if pruning needs them */

	const Oid *oids;
	int count;
	int default_position; /* these two are -1 if there is none */
	int null_position;
	bool bounds_give_order;
	KeyTests *tests;

	Bitmapset *candidates; /* under stock's locks: those in the plan that were kept at the start */
	Survivors survivors;
	bool survivors_are_final; /* no value that they depend on can change */
	int awaited_values;		  /* if pruning lacked an array: how many values were pending then */
	Bitmapset *ever_kept;	  /* for EXPLAIN */
	bool was_pruned;

	/* Under late locking. */
	bool lost_partitions;
	bool default_is_locked;
} Level;

typedef struct Partition
{
	Relation leaf;
	Level *level; /* both are null if the partition has gone */
	LeafScan scan;
	bool was_scanned;
} Partition;

typedef struct PartitionTree
{
	LeafSetting setting;
	bool locks_late;
	LateLocker locker;
	Level top;
	struct partitions_hash *by_oid;
	List *partitions; /* in the order that they were reached */
	List *held;		  /* Relations that are open only because stock would have them open */
	bool may_be_explained;
} PartitionTree;

extern void stride_open_tree(PartitionTree *tree, CustomScanState *node, int eflags);
extern void stride_close_tree(PartitionTree *tree);
extern const Bitmapset *stride_prune_level(PartitionTree *tree, Level *level);
extern bool stride_still_survives(PartitionTree *tree, Level *level, int position);
extern Partition *stride_get_partition(PartitionTree *tree, Level *level, int position);

/* The Params of the level's range, if the partition lies wholly within it. */
static inline const Bitmapset *
stride_covering_params(const Level *level, int position)
{
	return position >= level->survivors.first_covered && position <= level->survivors.last_covered
			   ? level->tests->range_params
			   : NULL;
}

/* Steps through a set of positions in the order that the level's tests ask for. Start from -1. */
static inline int
stride_next_position(const Level *level, const Bitmapset *positions, int previous)
{
	return level->tests->direction == BackwardScanDirection ? bms_prev_member(positions, previous)
															: bms_next_member(positions, previous);
}

#endif

/*
 * tree.h
 *		The part of a partition tree that one execution has locked.
 */
#ifndef STRIDE_PARTITION_TREE_H
#define STRIDE_PARTITION_TREE_H

#include "partition/leaf_scan.h"
#include "partition/partition_lock.h"
#include "partition/prune.h"

/* A partitioned table. Keeping it open keeps its descriptor from being freed. */
typedef struct Level
{
	Relation table;
	LockedPartition *as_partition; /* null at the top */
	PartitionDesc partitions;
	KeyTests *tests;
	bool default_is_locked;

	Survivors survivors;
	bool survivors_are_final; /* no value that they depend on can change */
	Bitmapset *ever_kept;	  /* for EXPLAIN */
	bool was_pruned;
} Level;

typedef struct Partition
{
	LockedPartition locked;
	Level *level; /* null for a leaf */
	LeafScan scan;
	bool was_scanned;
} Partition;

typedef struct PartitionTree
{
	LeafSetting setting;
	Snapshot baseline; /* for finding conflicts */
	Level top;
	struct partitions_hash *by_oid;
	List *partitions; /* in the order that they were locked */
	bool may_be_explained;
} PartitionTree;

extern void stride_open_tree(PartitionTree *tree, CustomScanState *node, int eflags);
extern void stride_close_tree(PartitionTree *tree);
extern const Survivors *stride_prune_level(PartitionTree *tree, Level *level);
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

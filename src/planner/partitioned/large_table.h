/*
 * large_table.h
 *		Follows the planner as it expands a partitioned table, and can have it expand only part.
 */
#ifndef STRIDE_PLANNER_PARTITIONED_LARGE_TABLE_H
#define STRIDE_PLANNER_PARTITIONED_LARGE_TABLE_H

#include "partitioning/partdesc.h"
#include "storage/lockdefs.h"

#include "planner/partitioned/attempt.h"

typedef struct LargeTable
{
	PlannerInfo *root;
	RelOptInfo *rel;
	Index relid;
	Oid oid;
	LOCKMODE lock_mode;

	List *members;	   /* RelOptInfos of the descendants that have been expanded */
	int leaves;		   /* among them */
	double all_leaves; /* before any pruning, if all branches are like the first */

	/* Known once stock has pruned. */
	bool has_lower_levels;
	int live_children;
	List *join_clauses; /* RestrictInfos that a nested loop could hand down */

	/* Set by stride_lock_all_partitions. */
	List *locked; /* OIDs, in stock's order */
	int live_leaves;

	bool is_partial;
	List *wanted; /* the set to expand, besides the first partition of each level */

	struct EarlyPruning *early_pruning;
} LargeTable;

static inline bool
is_join_query(const PlannerInfo *root)
{
	return bms_membership(root->all_baserels) == BMS_MULTIPLE;
}

/* Removing a join frees the table's RelOptInfo, and another may then have its address. */
static inline bool
is_still_planned(const LargeTable *table)
{
	return table->root->simple_rel_array[table->relid] == table->rel;
}

extern LargeTable *stride_note_relation(PlannerInfo *root, RelOptInfo *rel);
extern void stride_limit_expansion(PlannerInfo *root, RelOptInfo *rel);
extern LargeTable *stride_find_large_table(const RelOptInfo *rel);

extern Bitmapset *stride_key_columns_of(const RelOptInfo *rel);
extern void stride_lock_all_partitions(LargeTable *table);
extern void stride_add_locks_to_plan(const LargeTable *table);
extern void stride_expand_only(LargeTable *table, List *oids);

#endif

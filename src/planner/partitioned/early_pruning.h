/*
 * early_pruning.h
 *		Prunes while planning by values that stock leaves to the executor.
 */
#ifndef STRIDE_PLANNER_PARTITIONED_EARLY_PRUNING_H
#define STRIDE_PLANNER_PARTITIONED_EARLY_PRUNING_H

#include "planner/partitioned/large_table.h"

typedef struct EarlyPruning
{
	List *quals;
	List *kept; /* OIDs, at all levels */
	int kept_leaves;
	int live_leaves;
	bool uses_join;
	bool uses_stable_value; /* so another execution may need other partitions */
	bool is_worthwhile;
	bool is_applied;
} EarlyPruning;

extern const EarlyPruning *stride_try_early_pruning(LargeTable *table);
extern void stride_prune_early(LargeTable *table);
extern void stride_restore_join_size(RelOptInfo *rel);

#endif

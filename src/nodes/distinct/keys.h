/*
 * keys.h
 *		Decides which rows a query can do without.
 */
#ifndef STRIDE_NODES_DISTINCT_KEYS_H
#define STRIDE_NODES_DISTINCT_KEYS_H

#include "nodes/common/query_keys.h"

/* What is counted within a group: as by row_number, rank or dense_rank. */
typedef enum Counting
{
	COUNT_ROWS,
	COUNT_RANKS,
	COUNT_DENSE_RANKS
} Counting;

/*
 * Of rows that agree in all of "group", the query needs only the first "count" by "tiebreak"; or
 * else the first with a value in the order of each of "extremes". The lists are of QueryKeys.
 */
typedef struct DistinctKeys
{
	List *group;
	List *tiebreak;
	List *extremes;
	Counting counting;
	Expr *count; /* an integer Const or Param; NULL means 1 */
} DistinctKeys;

extern DistinctKeys stride_keys_of_distinct(PlannerInfo *root);

/* Returns false if some aggregate among "outputs" needs every row. */
extern bool stride_keys_of_grouping(PlannerInfo *root, List *outputs, Node *having,
									DistinctKeys *keys);

/* Returns false unless the window ends each partition early, and computes nothing but ranks. */
extern bool stride_keys_of_window(PlannerInfo *root, const WindowAggPath *window,
								  DistinctKeys *keys);

/*
 * Restates the keys of a join for one of its relations. Returns false if that must give every row.
 */
extern bool stride_keys_below_join(PlannerInfo *root, RelOptInfo *rel, DistinctKeys *keys);

/* The same keys in terms of the columns of the table that is asked. */
extern DistinctKeys stride_distinct_keys_for_table(PlannerInfo *root, DistinctKeys keys,
												   TableRequest request);

#endif

/*
 * keys.h
 *		Decides which rows a query can do without, and which index prefix groups them.
 */
#ifndef STRIDE_NODES_DISTINCT_KEYS_H
#define STRIDE_NODES_DISTINCT_KEYS_H

#include "access/sdir.h"
#include "nodes/pathnodes.h"

#include "nodes/common/append_paths.h"

/* An expression, and how the query compares its values. */
typedef struct DistinctKey
{
	Node *expr;
	SortGroupClause *clause; /* NULL if only identical values are interchangeable */
} DistinctKey;

/* Of rows that agree in all of "group", the query needs only one: the first by "tiebreak". */
typedef struct DistinctKeys
{
	List *group;
	List *tiebreak;
} DistinctKeys;

extern DistinctKeys stride_keys_of_distinct(PlannerInfo *root);

/* Returns false if some aggregate among "outputs" needs every row. */
extern bool stride_keys_of_grouping(PlannerInfo *root, List *outputs, Node *having,
									DistinctKeys *keys);

/* The same keys in terms of the columns of the table that is asked. */
extern DistinctKeys stride_keys_for_table(PlannerInfo *root, DistinctKeys keys,
										  TableRequest request);

/*
 * The fewest leading index columns such that a scan in this direction finds every row that the
 * query needs at the start of a group; 0 if no number will do.
 */
extern int stride_prefix_for_keys(IndexOptInfo *index, DistinctKeys keys, ScanDirection direction);

#endif

/*
 * node.h
 *		The ordered scans' node, from path to execution.
 */
#ifndef STRIDE_NODES_ORDERED_NODE_H
#define STRIDE_NODES_ORDERED_NODE_H

#include "nodes/common/join_values.h"
#include "nodes/ordered/shape.h"

typedef struct OrderedScan
{
	List *scans;			   /* one for each pass */
	const OrderedShape *shape; /* NULL if the one scan is in order as it is */
	int rows_per_group;		   /* to read at first */
	bool skips_offset;		   /* only a guard lies between the node and the Limit */
	const JoinValues *values;
	int values_column;
} OrderedScan;

extern void stride_register_ordered_nodes(void);

/* Leaves order, rows and costs to the caller, who must put the path under a guard. */
extern Path *stride_make_ordered_node_path(OrderedScan scan);

#endif

/*
 * paths.h
 *		Chooses and costs the ordered scan of a table.
 */
#ifndef STRIDE_NODES_ORDERED_PATHS_H
#define STRIDE_NODES_ORDERED_PATHS_H

#include "nodes/common/join_values.h"

typedef struct OrderRequest
{
	List *keys;				  /* QueryKeys, all of which must come in order */
	const JoinValues *values; /* may be NULL */
	double rows_wanted;
	double offset; /* so many of those may be counted and not fetched */
} OrderRequest;

/* A TablePathMaker, whose context is an OrderRequest. */
extern Path *stride_ordered_table_path(PlannerInfo *root, RelOptInfo *table, TableRequest request,
									   void *context);

/* A path that reads no more than a stock scan does, and perhaps far less; or NULL. */
extern Path *stride_improve_index_path(PlannerInfo *root, IndexPath *scan,
									   const OrderRequest *order);

#endif

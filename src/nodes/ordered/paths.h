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

/* Stock's own scan, but for the rows that an offset skips; NULL if it must fetch those. */
extern Path *stride_offset_path_over(IndexPath *scan, const OrderRequest *order);

#endif

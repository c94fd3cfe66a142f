/*
 * paths.h
 *		Chooses and costs the ordered scan of a table.
 */
#ifndef STRIDE_NODES_ORDERED_PATHS_H
#define STRIDE_NODES_ORDERED_PATHS_H

#include "nodes/common/join_values.h"
#include "nodes/ordered/shape.h"

typedef struct OrderRequest
{
	List *keys;				  /* QueryKeys, all of which must come in order */
	const JoinValues *values; /* may be NULL */
	double rows_wanted;
	double offset;					 /* so many of those may be counted and not fetched */
	const IndexOptInfo *stock_index; /* if stock's plan is a scan of it, and nothing more */
	bool has_filter;				 /* set once a table's path has one */
} OrderRequest;

/* Whether a shape offers something that stock's paths lack. */
static inline bool
shape_may_gain(const OrderedShape *shape, const IndexOptInfo *index, const OrderRequest *order)
{
	return shape->is_merged || shape->moves_nulls || order->offset > 0 ||
		   (shape->has_keyset && index != order->stock_index);
}

/* A TablePathMaker, whose context is an OrderRequest. */
extern Path *stride_ordered_table_path(PlannerInfo *root, RelOptInfo *table, TableRequest request,
									   void *context);

/* A path that reads no more than a stock scan does, and perhaps far less; or NULL. */
extern Path *stride_improve_index_path(PlannerInfo *root, IndexPath *scan,
									   const OrderRequest *order);

#endif

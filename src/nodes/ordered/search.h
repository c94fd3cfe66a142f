/*
 * search.h
 *		Finds the cheapest way to a query's first rows that begins with an ordered scan.
 */
#ifndef STRIDE_NODES_ORDERED_SEARCH_H
#define STRIDE_NODES_ORDERED_SEARCH_H

#include "nodes/ordered/paths.h"

typedef struct OrderSearch
{
	PlannerInfo *root;
	RelOptInfo *input;	/* a table, or the query's whole join */
	List *clauses;		/* the order that is wanted */
	List *pathkeys;		/* the same */
	PathTarget *target; /* of the guard */
	Path *stock;
	double share;		/* of the input's rows that will be fetched */
	OrderRequest order; /* without keys or values */

	RelOptInfo *table; /* that has the first key */
	Path *best;		   /* NULL if none was found */
	const JoinValues *best_values;
	Cost best_row_cost;	 /* see join_cost_per_row */
	Cost best_allowance; /* with the rows that a sort will read before the guard sees any */
	Cost best_cost;
} OrderSearch;

/* Fills in the last six fields. The path needs a guard, and the query can have one. */
extern void stride_find_ordered_path(OrderSearch *search);

#endif

/*
 * query_shape.h
 *		Decides from a rewritten query whether one plan for a partition could serve all its values.
 */
#ifndef STRIDE_PLANNER_REMEMBERED_QUERY_SHAPE_H
#define STRIDE_PLANNER_REMEMBERED_QUERY_SHAPE_H

#include "nodes/parsenodes.h"

/* Its lists point into the query. */
typedef struct QueryShape
{
	bool can_be_remembered;
	List *prune_quals; /* conditions that a custom plan could prune by */
	List *operands; /* values that, if NULL, would spare a custom plan the rest of an expression */
	List *computed; /* output expressions that a custom plan would partly work out */
	bool names_row_type;  /* so a plan suits only its own partition */
	bool uses_own_object; /* a function or domain, which can be redefined */
} QueryShape;

/* The range table index of a query's only table, if that is partitioned; otherwise 0. */
extern int stride_sole_partitioned_table(const Query *query);
extern QueryShape stride_query_shape(Query *query);

#endif

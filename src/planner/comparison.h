/*
 * comparison.h
 *		Reads comparisons within an OR, from which an index condition is to be derived.
 */
#ifndef STRIDE_PLANNER_COMPARISON_H
#define STRIDE_PLANNER_COMPARISON_H

#include "nodes/pathnodes.h"

/* Of an index column with a value, as if the column stood on the left. */
typedef struct Comparison
{
	Expr *value;
	Oid type; /* that the operator takes the value as */
	int strategy;
} Comparison;

/* Returns false if the condition is none, or its value must not be evaluated ahead of the rows. */
extern bool stride_read_comparison(PlannerInfo *root, IndexOptInfo *index, int column,
								   Node *condition, Comparison *comparison);

extern bool stride_has_param(Node *expr);

/* Those of the table's conditions that are ORs, bare. */
extern List *stride_disjunctions_of(const RelOptInfo *table);

/* It may be tested no sooner than any of the conditions from which it could have come. */
extern RestrictInfo *stride_derived_condition(PlannerInfo *root, const RelOptInfo *table,
											  Expr *condition);

/* A copy of a path's index clauses, with one more in its column's place. */
extern List *stride_with_index_clause(List *clauses, IndexClause *clause);

#endif

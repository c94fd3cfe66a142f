/*
 * comparison.h
 *		Reads comparisons within an OR, from which an index condition is to be derived.
 */
#ifndef STRIDE_PLANNER_COMPARISON_H
#define STRIDE_PLANNER_COMPARISON_H

#include "catalog/pg_proc_d.h"
#include "nodes/pathnodes.h"
#include "utils/lsyscache.h"

/* Of an index column with a value, as if the column stood on the left. */
typedef struct Comparison
{
	Expr *value;
	Oid type; /* that the operator takes the value as */
	int strategy;
} Comparison;

/*
 * Whether searching an index with an operator of its family finds all that a filter would. Local
 * times in an hour that the session's zone skips compare out of order with a timestamptz.
 */
static inline bool
operator_follows_index(Oid opno)
{
	return op_volatile(opno) == PROVOLATILE_IMMUTABLE;
}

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

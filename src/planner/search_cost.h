/*
 * search_cost.h
 *		The price of moving through an index by repeated searches.
 */
#ifndef STRIDE_PLANNER_SEARCH_COST_H
#define STRIDE_PLANNER_SEARCH_COST_H

#include "catalog/pg_am_d.h"
#include "nodes/pathnodes.h"

#include "am/eligibility.h"

/* A scan that crosses a stretch of an index and reads only parts of it. */
typedef struct SearchPattern
{
	double span;	 /* entries between the scan's first position and its last */
	double searches; /* places within the span at which it starts to read */
	double entries;	 /* entries that it reads there */
	double crowded;	 /* further such places, on leaves that it reads anyway */
} SearchPattern;

/* The cost of the leaves and the searches, but not of the entries read, in one of several scans. */
extern Cost stride_search_cost(PlannerInfo *root, IndexOptInfo *index, SearchPattern pattern,
							   double loop_count);

/* Whether serial scans of this index will be our engine's, and skip by so many columns. */
extern Skipping stride_planned_skipping(IndexOptInfo *index, int ncolumns);

/* Whether an index is a B-tree that holds every row that the query wants of its table. */
static inline bool
is_usable_btree(const IndexOptInfo *index)
{
	return index->relam == BTREE_AM_OID && (index->indpred == NIL || index->predOK);
}

/* The leading index columns up to the last that has a condition. */
static inline int
columns_with_conditions(const IndexPath *path)
{
	return path->indexclauses == NIL ? 0
									 : llast_node(IndexClause, path->indexclauses)->indexcol + 1;
}

/* Whether the condition holds its column to one value, or to one for each element of an array. */
extern bool stride_is_equality(IndexOptInfo *index, int column, Expr *condition);

/* How many values the scan's conditions list for a column; 0 if they list none. */
extern double stride_values_listed(PlannerInfo *root, IndexPath *scan, int column);

#endif

/*
 * search_cost.h
 *		The price of moving through an index by repeated searches.
 */
#ifndef STRIDE_PLANNER_SEARCH_COST_H
#define STRIDE_PLANNER_SEARCH_COST_H

#include "nodes/pathnodes.h"

/* A scan that crosses a stretch of an index and reads only parts of it. */
typedef struct SearchPattern
{
	double span;	 /* entries between the scan's first position and its last */
	double searches; /* places within the span at which it starts to read */
	double entries;	 /* entries that it reads there */
} SearchPattern;

/* The cost of the leaves and the searches, but not of the entries read, in one of several scans. */
extern Cost stride_search_cost(PlannerInfo *root, IndexOptInfo *index, SearchPattern pattern,
							   double loop_count);

/* Whether the engine, and not stock code, will run serial scans of this index. */
extern bool stride_engine_will_scan(IndexOptInfo *index);

/* Whether the condition holds its column to one value, or to one for each element of an array. */
extern bool stride_is_equality(IndexOptInfo *index, int column, Expr *condition);

#endif

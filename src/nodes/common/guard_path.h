/*
 * guard_path.h
 *		Puts a plan of ours, which rests on estimates, under a guard.
 */
#ifndef STRIDE_NODES_COMMON_GUARD_PATH_H
#define STRIDE_NODES_COMMON_GUARD_PATH_H

#include "nodes/common/index_paths.h"
#include "nodes/common/join_values.h"

/*
 * What our plan may spend in vain, as a share of the cost of stock's. Derived: a wrong estimate may
 * cost half as much again as that plan, and the meter does not see everything.
 */
#define ALLOWANCE_SHARE 0.35

typedef struct GuardRequest
{
	Path *ours;
	Path *stock; /* in the same order, unless that is unique and not promised */
	PathTarget *target;
	List *pathkeys;			  /* the order that is promised */
	List *order;			  /* SortGroupClauses: that in which ours comes */
	bool is_unique;			  /* no two rows tie in it */
	const JoinValues *values; /* may be NULL */
	Cost allowance;
	RelOptInfo *table; /* that our nodes read */
	Cost row_cost;	   /* see join_cost_per_row */
} GuardRequest;

/*
 * The cost of stock's plan for a share of its rows, less any work on top of its "input". That would
 * be slight if the rows which our plan fails to find did not exist.
 */
static inline Cost
cost_to_rely_on(const Path *stock, double share, const RelOptInfo *input)
{
	return Min(cost_of_share(stock, share), input->cheapest_total_path->total_cost);
}

/*
 * Whether the scan filters by a range with an unknown bound, for which another index could be
 * searched. Stock's plan may then be far cheaper than its estimate, and so than a guard's
 * allowance.
 */
extern bool stride_stock_may_be_lucky(const IndexPath *scan);

/*
 * Returns NULL if the target's columns cannot show how far our plan has got. Neither path may be
 * freed afterwards.
 */
extern Path *stride_make_guard_path(PlannerInfo *root, RelOptInfo *rel, GuardRequest request);

/* What the guard's meter charges for a page of this table or its indexes. */
extern Cost stride_guarded_page_cost(const RelOptInfo *table);

/* The same for the page of a row that the scan's filter rejects. No cache is counted on. */
static inline Cost
cost_of_rejected_row(const IndexPath *scan)
{
	const RelOptInfo *table = scan->indexinfo->rel;

	return stride_guarded_page_cost(table) *
		   (scan->path.pathtype == T_IndexOnlyScan ? 1 - table->allvisfrac : 1);
}

#endif

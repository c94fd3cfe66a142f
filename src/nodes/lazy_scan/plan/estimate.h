/*
 * estimate.h
 *		Guesses, while planning, how much of a partition tree a request will visit.
 */
#ifndef STRIDE_NODES_LAZY_SCAN_PLAN_ESTIMATE_H
#define STRIDE_NODES_LAZY_SCAN_PLAN_ESTIMATE_H

#include "nodes/lazy_scan/request.h"
#include "planner/partitioned/large_table.h"

typedef struct TreeEstimate
{
	double live;			/* leaves that stock would plan */
	double kept;			/* leaves left after pruning at run time */
	double opened_first;	/* leaves read before the first row is known */
	int value_kinds;		/* in the tests of all levels */
	bool has_unknown_range; /* "kept" is little more than a guess */
	List *typical;			/* OIDs from the top's child down to a typical kept leaf */
	List *unusual;	  /* OIDs of the largest and of the last in use, at each of those levels */
	double mean_size; /* of the candidates, as a share of the typical leaf's */
} TreeEstimate;

extern TreeEstimate stride_estimate_tree(const LargeTable *table, const ScanRequest *request,
										 List *typical);

#endif

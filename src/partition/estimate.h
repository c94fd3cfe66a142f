/*
 * estimate.h
 *		Guesses, while planning, how much of a partition tree a request will visit.
 */
#ifndef STRIDE_PARTITION_ESTIMATE_H
#define STRIDE_PARTITION_ESTIMATE_H

#include "partition/request.h"

typedef struct TreeEstimate
{
	double live;		 /* leaves that stock would plan */
	double kept;		 /* leaves left after pruning at run time */
	double opened_first; /* leaves read before the first row is known */
	bool has_run_time_key;
	bool has_unknown_range; /* "kept" is little more than a guess */
	List *typical;			/* OIDs from the top's child down to a typical kept leaf */
	double mean_size;		/* of the candidates, as a share of that leaf's */
} TreeEstimate;

extern TreeEstimate stride_estimate_tree(PlannerInfo *root, Oid table, const ScanRequest *request,
										 int live_children, List *typical);

#endif

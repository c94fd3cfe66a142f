/*
 * scan_cache.h
 *		What is kept for one lazy scan node from each execution of its plan to the next.
 */
#ifndef STRIDE_NODES_LAZY_SCAN_EXEC_SCAN_CACHE_H
#define STRIDE_NODES_LAZY_SCAN_EXEC_SCAN_CACHE_H

#include "nodes/lazy_scan/request.h"
#include "planner/plan_store.h"

typedef struct ScanCache
{
	const CustomScan *plan;
	MemoryContextCallback on_deletion;
	ScanRequest request;
	KeyTestCache key_tests;
	PlanOwner leaf_plans;
	bool uses_statistics;		/* a leaf's statistics could change its plan */
	Bitmapset *repeated_params; /* that occur more than once in the leaves' conditions */
} ScanCache;

extern ScanCache *stride_scan_cache_of(const CustomScan *plan);

#endif

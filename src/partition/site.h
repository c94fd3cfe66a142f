/*
 * site.h
 *		What is kept for one lazy scan node from each execution of its plan to the next.
 */
#ifndef STRIDE_PARTITION_SITE_H
#define STRIDE_PARTITION_SITE_H

#include "lib/ilist.h"
#include "nodes/plannodes.h"

#include "partition/key_tests.h"

typedef struct ScanSite
{
	const CustomScan *plan;
	uint64 id;
	MemoryContext context;
	MemoryContextCallback on_deletion;
	ScanRequest request;
	uint64 executions;

	KeyTests *top_tests;
	List *lower_tests;

	/* For leaf_plan.c. */
	dlist_head leaf_plans;
	int own_plans;		  /* those that serve one leaf only */
	bool uses_statistics; /* a leaf's statistics could change its plan */
} ScanSite;

extern ScanSite *stride_site_of(const CustomScan *plan);
extern KeyTests *stride_site_key_tests(ScanSite *site, Relation table, Relation top);

#endif

/*
 * leaf_query.h
 *		Plans a request for one leaf, as a query of its own.
 */
#ifndef STRIDE_NODES_LAZY_SCAN_EXEC_LEAF_QUERY_H
#define STRIDE_NODES_LAZY_SCAN_EXEC_LEAF_QUERY_H

#include "nodes/params.h"
#include "nodes/plannodes.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "nodes/lazy_scan/request.h"

typedef struct LeafQuery
{
	const ScanRequest *request;
	Oid table; /* that the request is on */
	Relation leaf;
	ParamListInfo likely_values;
	Snapshot snapshot;
	bool names_row_type; /* set if the plan mentions the leaf's own */
} LeafQuery;

extern PlannedStmt *stride_plan_leaf(LeafQuery *query);

/* For each relation as the planner opens it. */
extern void stride_hide_recent_facts(PlannerInfo *root, RelOptInfo *rel);

#endif

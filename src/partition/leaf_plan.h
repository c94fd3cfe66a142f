/*
 * leaf_plan.h
 *		A bounded cache of plans for leaves.
 */
#ifndef STRIDE_PARTITION_LEAF_PLAN_H
#define STRIDE_PARTITION_LEAF_PLAN_H

#include "nodes/params.h"

#include "partition/site.h"

typedef struct LeafPlan
{
	PlannedStmt *statement;
	bool can_rescan; /* a rescan takes up new values of its Params */
} LeafPlan;

extern LeafPlan stride_get_leaf_plan(ScanSite *site, Relation leaf, Relation top,
									 ParamListInfo covering_values);
extern void stride_drop_leaf_plans(ScanSite *site);

#endif

/*
 * leaf_plan.h
 *		A bounded cache of plans for leaves.
 */
#ifndef STRIDE_PARTITION_LEAF_PLAN_H
#define STRIDE_PARTITION_LEAF_PLAN_H

#include "partition/outside.h"
#include "partition/site.h"

/* What all the leaves of one lazy scan have in common. */
typedef struct LeafSetting
{
	ScanSite *site;
	Relation top;
	EState *outer;
	int eflags;
	OutsideValues outside;
} LeafSetting;

typedef struct LeafPlan
{
	PlannedStmt *statement;
	bool can_rescan; /* a rescan takes up new values of its Params */
} LeafPlan;

extern LeafPlan stride_get_leaf_plan(LeafSetting *setting, Relation leaf,
									 const Bitmapset *covering_params);
extern void stride_drop_leaf_plans(ScanSite *site);

#endif

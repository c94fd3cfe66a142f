/*
 * leaf_plan.h
 *		Finds or makes the plan for one leaf of a lazy scan.
 */
#ifndef STRIDE_NODES_LAZY_SCAN_EXEC_LEAF_PLAN_H
#define STRIDE_NODES_LAZY_SCAN_EXEC_LEAF_PLAN_H

#include "nodes/lazy_scan/exec/outer_values.h"
#include "nodes/lazy_scan/exec/scan_cache.h"

/* What all the leaves of one lazy scan have in common. */
typedef struct LeafSetting
{
	ScanCache *cache;
	Oid table;
	EState *outer;
	int eflags;
	OuterValues values;
	int plans_made;
	int leaves_scanned;
} LeafSetting;

typedef struct LeafPlan
{
	PlannedStmt *statement;
	bool can_rescan; /* a rescan takes up new values of its Params */
} LeafPlan;

extern LeafPlan stride_get_leaf_plan(LeafSetting *setting, Relation leaf,
									 const Bitmapset *covering_params);

#endif

/*
 * pruning.h
 *		Where a plan keeps what the executor prunes by. Before 18, each node has its own.
 */
#ifndef STRIDE_COMPAT_PRUNING_H
#define STRIDE_COMPAT_PRUNING_H

#include "miscadmin.h"
#include "nodes/plannodes.h"

#if PG_VERSION_NUM < 180000
static inline List *
add_prunings_below(List *prunings, const Plan *node)
{
	PartitionPruneInfo *own = NULL;
	List *children = NIL;
	ListCell *cell;

	check_stack_depth();
	if (node == NULL)
		return prunings;
	if (IsA(node, Append))
	{
		own = ((const Append *) node)->part_prune_info;
		children = ((const Append *) node)->appendplans;
	}
	else if (IsA(node, MergeAppend))
	{
		own = ((const MergeAppend *) node)->part_prune_info;
		children = ((const MergeAppend *) node)->mergeplans;
	}
	else if (IsA(node, CustomScan))
		children = ((const CustomScan *) node)->custom_plans;
	else if (IsA(node, SubqueryScan))
		children = list_make1(((const SubqueryScan *) node)->subplan);

	if (own != NULL)
		prunings = lappend(prunings, own);
	foreach(cell, children)
		prunings = add_prunings_below(prunings, lfirst(cell));
	return add_prunings_below(add_prunings_below(prunings, outerPlan(node)), innerPlan(node));
}
#endif

/* The statement's PartitionPruneInfos. */
static inline List *
stride_prunings_of(const PlannedStmt *statement)
{
#if PG_VERSION_NUM >= 180000
	return statement->partPruneInfos;
#else
	List *prunings = add_prunings_below(NIL, statement->planTree);
	ListCell *cell;

	foreach(cell, statement->subplans)
		prunings = add_prunings_below(prunings, lfirst(cell));
	return prunings;
#endif
}

#endif

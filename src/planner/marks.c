/*
 * marks.c
 *		Counts the executions of plans that owe something to us, but have no node of ours.
 *
 * A mark is an invalidation item, which is copied with its plan and otherwise ignored.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/rel.h"

#include "am/scan_node.h"
#include "planner/marks.h"

/* No system cache has a negative id, and those of the switches lie above this. */
#define FIRST_MARK (-200)

List *
stride_mark_plan(List *items, Counter counter, Oid relation)
{
	int id = FIRST_MARK - (int) counter;
	PlanInvalItem *mark;
	ListCell *cell;

	foreach(cell, items)
	{
		mark = lfirst_node(PlanInvalItem, cell);
		if (mark->cacheId == id && mark->hashValue == relation)
			return items;
	}
	mark = makeNode(PlanInvalItem);
	mark->cacheId = id;
	mark->hashValue = relation;
	return lappend(items, mark);
}

/* A bound is derived from an OR, which stays in the filter. Our own nodes count for themselves. */
static bool
count_first_keyset(PlanState *node, Oid *marked)
{
	ListCell *cell;
	Relation index;
	bool is_marked;

	if (!IsA(node, IndexScanState) && !IsA(node, IndexOnlyScanState))
		return !IsA(node, CustomScanState) &&
			   planstate_tree_walker(node, count_first_keyset, marked);
	index = stride_node_index(node);
	is_marked = OidIsValid(*marked)
					? RelationGetRelid(index) == *marked
					: ((ScanState *) node)->ss_currentRelation->rd_rel->relispartition;
	foreach(cell, is_marked ? node->plan->qual : NIL)
	{
		if (is_orclause(lfirst(cell)))
		{
			stride_count(RelationGetRelid(index), COUNTER_KEYSET_SCANS, 1);
			return true;
		}
	}
	return false;
}

void
stride_count_marks(const QueryDesc *query)
{
	ListCell *cell;

	foreach(cell, query->plannedstmt->invalItems)
	{
		PlanInvalItem *item = lfirst_node(PlanInvalItem, cell);
		int counter = FIRST_MARK - item->cacheId;

		if (counter == COUNTER_KEYSET_SCANS)
			count_first_keyset(query->planstate, &item->hashValue);
		else if (counter >= 0 && counter < NUM_COUNTERS)
			stride_count(item->hashValue, counter, 1);
	}
}

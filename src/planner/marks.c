/*
 * marks.c
 *		Counts the executions of plans that owe something to us, but have no node of ours.
 *
 * A mark is an invalidation item, which is copied with its plan and otherwise ignored.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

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

/* Our own nodes count for the scans beneath them. */
static bool
scans_index(PlanState *node, const Oid *index)
{
	if (IsA(node, IndexScanState) && ((IndexScan *) node->plan)->indexid == *index)
		return true;
	if (IsA(node, IndexOnlyScanState) && ((IndexOnlyScan *) node->plan)->indexid == *index)
		return true;
	return !IsA(node, CustomScanState) &&
		   planstate_tree_walker(node, scans_index, unconstify(Oid *, index));
}

void
stride_count_marks(const QueryDesc *query)
{
	ListCell *cell;

	foreach(cell, query->plannedstmt->invalItems)
	{
		const PlanInvalItem *item = lfirst_node(PlanInvalItem, cell);
		int counter = FIRST_MARK - item->cacheId;

		if (counter >= 0 && counter < NUM_COUNTERS &&
			(counter != COUNTER_KEYSET_SCANS || scans_index(query->planstate, &item->hashValue)))
			stride_count(item->hashValue, counter, 1);
	}
}

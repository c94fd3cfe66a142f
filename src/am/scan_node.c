/*
 * scan_node.c
 *		Doing for stock's index and index-only scan nodes what they would do themselves.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "am/scan_node.h"
#include "am/state.h"
#include "compat/executor.h"

Relation
stride_node_index(PlanState *node)
{
	IndexScanDesc descriptor;

	return node_index(node, &descriptor);
}

IndexScanDesc
stride_begin_node_scan(PlanState *node)
{
	IndexOnlyScanState *index_only = (IndexOnlyScanState *) node;
	IndexScanState *plain = (IndexScanState *) node;

	if (IsA(node, IndexScanState))
	{
		if (plain->iss_ScanDesc == NULL)
			plain->iss_ScanDesc = begin_node_index_scan(plain, iss);
		return plain->iss_ScanDesc;
	}
	Assert(IsA(node, IndexOnlyScanState));
	if (index_only->ioss_ScanDesc == NULL)
		index_only->ioss_ScanDesc = begin_node_index_scan(index_only, ioss);
	index_only->ioss_ScanDesc->xs_want_itup = true;
	return index_only->ioss_ScanDesc;
}

/* A node with keys to compute rescans at its first fetch. Any other takes its scan to have them. */
void
stride_restart_node_scan(PlanState *node)
{
	IndexOnlyScanState *index_only = (IndexOnlyScanState *) node;
	IndexScanState *plain = (IndexScanState *) node;

	if (IsA(node, IndexScanState))
	{
		plain->iss_RuntimeKeysReady = plain->iss_ReachedEnd = false;
		if (plain->iss_NumRuntimeKeys == 0)
			ExecReScan(node);
		return;
	}
	index_only->ioss_RuntimeKeysReady = false;
	if (index_only->ioss_NumRuntimeKeys == 0)
		ExecReScan(node);
}

void
stride_replace_node_index(PlanState *node, Relation index)
{
	IndexOnlyScanState *index_only = (IndexOnlyScanState *) node;
	IndexScanState *plain = (IndexScanState *) node;

	if (IsA(node, IndexScanState))
	{
		plain->iss_RelationDesc = index;
		plain->iss_ScanDesc = NULL;
		return;
	}
	index_only->ioss_RelationDesc = index;
	index_only->ioss_ScanDesc = NULL;
}

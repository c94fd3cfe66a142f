/*
 * control.c
 *		What a plan node, or EXPLAIN, may ask of an index scan beneath it.
 */
#include "postgres.h"

#include "am/control.h"
#include "am/eligibility.h"
#include "am/state.h"
#include "scan/groups.h"

bool
stride_node_counters(PlanState *node, ScanCounters *counters)
{
	IndexScanDesc descriptor;
	Relation index = node_index(node, &descriptor);
	StrideScan *scan = attached_scan_of(descriptor);

	*counters = (ScanCounters){0};
	if (scan != NULL)
		*counters = scan_counters(scan);
	else if (index != NULL)
		counters->last_fallback = stride_reason_not_to_attach(index);
	return index != NULL;
}

void
stride_scan_expect_groups(IndexScanDesc descriptor, int ncolumns)
{
	StrideScan *scan = attached_scan_of(descriptor);

	if (scan == NULL)
		return;
	Assert(scan->engine == ENGINE_UNDECIDED);
	scan->group_columns =
		Min(ncolumns, IndexRelationGetNumberOfKeyAttributes(descriptor->indexRelation));
}

void
stride_scan_leave_group(IndexScanDesc descriptor)
{
	StrideScan *scan = attached_scan_of(descriptor);

	if (scan != NULL && scan->engine == ENGINE_STRIDE)
		stride_reader_leave_group(&scan->reader);
}

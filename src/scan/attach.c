#include "postgres.h"

#include "scan/scan.h"

void
stride_scan_init(void)
{
}

void
stride_attach_plan(PlanState *plan)
{
}

const char *
stride_index_refusal(Relation index)
{
	return NULL;
}

void
stride_scan_expect_groups(IndexScanDesc scan, int ncolumns)
{
}

void
stride_scan_leave_group(IndexScanDesc scan)
{
}

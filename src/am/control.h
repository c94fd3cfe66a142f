/*
 * control.h
 *		What a plan node, or EXPLAIN, may ask of an index scan beneath it.
 */
#ifndef STRIDE_AM_CONTROL_H
#define STRIDE_AM_CONTROL_H

#include "access/genam.h"
#include "nodes/execnodes.h"

#include "base/counters.h"

/* What a plan node's index scan has done so far. False if it is no index scan. */
extern bool stride_node_counters(PlanState *node, ScanCounters *counters);

/*
 * Announces, before the first fetch, that the caller means to leave groups of rows that are equal
 * in the first "ncolumns" index columns. Holds across rescans.
 */
extern void stride_scan_expect_groups(IndexScanDesc scan, int ncolumns);

/*
 * Passes over the remaining entries, in the direction of the last fetch, of the group of the entry
 * last returned. Does nothing if stock code runs the scan, so the caller must tolerate duplicates.
 */
extern void stride_scan_leave_group(IndexScanDesc scan);

#endif

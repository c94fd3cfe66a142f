/*
 * scan.h
 *		The B-tree scan engine, as the layers above it see it.
 */
#ifndef STRIDE_SCAN_SCAN_H
#define STRIDE_SCAN_SCAN_H

#include "access/genam.h"
#include "nodes/execnodes.h"

#include "base/counters.h"

extern void stride_scan_init(void);

/*
 * Routes scans of every index in an initialised plan through the engine. ExecutorStart does this
 * by itself; a caller of ExecInitNode must ask.
 */
extern void stride_attach_plan(PlanState *plan);

/* Why the engine leaves every scan of this open index to stock code, or NULL if it does not. */
extern const char *stride_index_refusal(Relation index);

typedef enum Skipping
{
	SKIPPING_NONE,
	SKIPPING_WATCHED, /* the columns' order could have changed unnoticed */
	SKIPPING_TRUSTED
} Skipping;

/* Whether scans of this open index will skip over, and by, its first "ncolumns" columns. */
extern Skipping stride_index_skipping(Relation index, int ncolumns);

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

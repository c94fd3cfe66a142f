/*
 * control.h
 *		What a plan node, or EXPLAIN, may ask of an index scan beneath it.
 */
#ifndef STRIDE_AM_CONTROL_H
#define STRIDE_AM_CONTROL_H

#include "access/genam.h"
#include "nodes/execnodes.h"

#include "am/course.h"
#include "base/counters.h"
#include "scan/probes.h"

/* What a plan node's index scan has done so far. False if it is no index scan. */
extern bool stride_node_counters(PlanState *node, ScanCounters *counters);

/*
 * For before the first fetch. The course holds across rescans, each of which reads its key anew. If
 * stock code is to run the scan, only the meter applies, and a merge stops that.
 */
extern void stride_scan_direct(IndexScanDesc scan, const ScanCourse *course);

/* For a join's inner scan. NULL if our engine cannot batch its probes. */
extern Probes *stride_scan_create_probes(IndexScanDesc scan, const ProbeShape *shape);

/*
 * Has the first fetch after the next rescan start from an answer of those probes, and ignore the
 * keys. NULL withdraws one that was not used.
 */
extern void stride_scan_expect(IndexScanDesc scan, const Answer *answer);

/*
 * Whether the next entry will come from our engine, with no node of ours directing it. Its leaf may
 * not be pinned, so an index-only scan must then ask stride_scan_is_all_visible, and not the map.
 */
extern bool stride_scan_has_own_rows(IndexScanDesc scan);

/* For a scan that has its own rows. */
extern const KeyLayout *stride_scan_layout(IndexScanDesc scan);

/*
 * The rest concern the entry last returned. If stock code runs the scan they do nothing, and return
 * 0 or false.
 */

/*
 * Passes over the remaining entries that equal it in the first "ncolumns" of the group columns, or
 * over some of them. Returns roughly how many.
 */
extern int stride_scan_leave_group(IndexScanDesc scan, int ncolumns);

/* In how many of its first "ncolumns" columns it equals the entry of the previous call. */
extern int stride_scan_columns_repeated(IndexScanDesc scan, int ncolumns);

extern bool stride_scan_column_is_null(IndexScanDesc scan, int column);

/* Whether the visibility map shows that it stands for one row, which every snapshot sees. */
extern bool stride_scan_is_all_visible(IndexScanDesc scan);

/*
 * Passes over, and counts as read, the entries that follow it as stride_reader_pass_alike does.
 * Returns how many. The last is the current item of "*batch".
 */
extern int stride_scan_take_alike(IndexScanDesc scan, int ncolumns, const Batch **batch);

#endif

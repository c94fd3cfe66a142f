/*
 * callbacks.h
 *		The index access method's scan callbacks, each choosing between our engine and stock's.
 */
#ifndef STRIDE_AM_CALLBACKS_H
#define STRIDE_AM_CALLBACKS_H

#include "am/state.h"

extern void stride_install_callbacks(IndexAmRoutine *routine);

/* Adds our engine's state to a scan that has read nothing yet. */
extern void stride_scan_adopt(IndexScanDesc descriptor);

/* Readies the B-tree, the bounds and the reader, once, or says why our engine cannot run. */
extern Fallback stride_scan_open(StrideScan *scan);

/*
 * For a scan with state of ours that no node directs. Suspending releases all that index_endscan
 * would, but keeps the descriptor and what we know of the index. If the index's relcache entry has
 * not changed since, resuming makes of it what index_beginscan would.
 */
extern void stride_suspend_scan(IndexScanDesc descriptor);
extern void stride_resume_scan(IndexScanDesc descriptor, Snapshot snapshot);

#endif

/*
 * parallel.h
 *		A parallel scan's shared memory, and its processes' agreement on one engine.
 */
#ifndef STRIDE_AM_PARALLEL_H
#define STRIDE_AM_PARALLEL_H

#include "am/state.h"

extern void stride_install_parallel_callbacks(IndexAmRoutine *routine);

/*
 * For a parallel scan, before either engine starts. "fallback" is why this process needs stock
 * code, if it does. Returns the same for the scan as a whole.
 */
extern Fallback stride_agree_on_engine(StrideScan *scan, Fallback fallback);

/* For a scan whose B-tree another extension has. Fails at its first row if the leader is ours. */
extern void stride_expect_stock_layout(PlanState *node);

#endif

/*
 * target_prefetch.h
 *		Fetches into the CPU's cache the leaves and rows of a scan's coming targets.
 */
#ifndef STRIDE_SCAN_TARGET_PREFETCH_H
#define STRIDE_SCAN_TARGET_PREFETCH_H

#include "scan/state.h"

typedef struct TargetPrefetch TargetPrefetch;

/* For a reader that is about to jump to its target, and holds no page lock. */
extern void stride_prefetch_targets(Reader *reader, ScanDirection direction);

/* For a scan that restarts. */
extern void stride_forget_targets(TargetPrefetch *prefetch);

#endif

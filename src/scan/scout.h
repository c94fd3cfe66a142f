/*
 * scout.h
 *		A second reader that runs ahead of a scan, for the heap TIDs on its coming leaves.
 *
 * What a scout finds is only advice. The scan reads each leaf again when it gets there, so its
 * pins, hints and predicate locks are exactly as without one.
 */
#ifndef STRIDE_SCAN_SCOUT_H
#define STRIDE_SCAN_SCOUT_H

#include "scan/state.h"

extern Reader *stride_scout_create(const Reader *reader);
extern void stride_scout_free(Reader *scout);

/* Puts the scout at the end of the reader's leaf, with an empty batch. */
extern void stride_scout_send(Reader *scout, const Reader *reader);

/*
 * The batch that holds the scout's next item, after at most one move. NULL at the end of the scan.
 */
extern Batch *stride_scout_batch(Reader *scout, ScanDirection direction);

#endif

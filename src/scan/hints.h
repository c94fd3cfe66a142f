/*
 * hints.h
 *		Sets LP_DEAD on index tuples whose rows are dead to everyone: our only write.
 */
#ifndef STRIDE_SCAN_HINTS_H
#define STRIDE_SCAN_HINTS_H

#include "scan/batch.h"

/* Marks the tuples whose items are dead, if that is still safe. The leaf must not be locked. */
extern void stride_set_dead_hints(Relation index, const BatchLeaf *leaf,
								  const ItemPointerData *tids, const BatchItem *items, int count);

#endif

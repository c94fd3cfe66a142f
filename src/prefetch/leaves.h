/*
 * leaves.h
 *		Advises the kernel of the leaves that a scan is coming to.
 */
#ifndef STRIDE_PREFETCH_LEAVES_H
#define STRIDE_PREFETCH_LEAVES_H

#include "bounds/bounds.h"
#include "btree/descend.h"

typedef struct LeafPrefetch LeafPrefetch;

extern LeafPrefetch *stride_leaves_create(Btree *btree, Bounds *bounds);
extern void stride_leaves_free(LeafPrefetch *prefetch);

/* For a scan that restarts, turns round or returns to a mark. */
extern void stride_leaves_forget(LeafPrefetch *prefetch);

/*
 * Reports that the scan has moved on to a leaf, and whether it had to read it. "place" is the last
 * that the scan knows of the leaf's parent, and may be corrected. The caller holds no page lock.
 * Returns the number of leaves advised.
 */
extern int stride_leaves_advance(LeafPrefetch *prefetch, BlockNumber leaf, LeafPlace *place,
								 ScanDirection direction, bool was_read);

#endif

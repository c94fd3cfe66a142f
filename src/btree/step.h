/*
 * step.h
 *		Moving sideways through a B-tree that other backends are changing.
 *
 * Every page returned is pinned and share-locked. The caller's MVCC snapshot is what keeps a page
 * from being recycled between our reading a link to it and following that link.
 */
#ifndef STRIDE_BTREE_STEP_H
#define STRIDE_BTREE_STEP_H

#include "page/page.h"

/*
 * The leaf that follows page "from" in "direction", given the link that "from" had when it was
 * read, and the buffer that recently held that block. InvalidBuffer at the end of the index. The
 * caller holds no lock.
 */
extern Buffer stride_btree_step(Relation index, BlockNumber from, BlockNumber link, Buffer recent,
								ScanDirection direction);

/* Releases "held", if valid, and then pins and share-locks the block that a link names. */
extern Buffer stride_btree_lock_block(Relation index, Buffer held, BlockNumber block);

/* Trades a locked page for its right sibling. */
extern Buffer stride_btree_move_right(Relation index, Buffer buffer);

/* Raises an error unless a page that a link led to is on the level that it should be. */
extern void stride_btree_check_level(Relation index, Buffer buffer, uint32 level);

#endif

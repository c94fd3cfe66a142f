/*
 * read_leaf.h
 *		Copies a locked leaf's matches into the batch, and decides how to reach the next leaf.
 */
#ifndef STRIDE_SCAN_READ_LEAF_H
#define STRIDE_SCAN_READ_LEAF_H

#include "scan/state.h"

/*
 * Reads on from the position that "move" led to. Unlocks the leaf; its pin is dropped or the
 * batch's.
 */
extern void stride_read_leaf(Reader *reader, Buffer buffer, PagePosition position, Move move,
							 ScanDirection direction);

/*
 * The same for the first leaf of a point, but into an empty batch that is not the reader's, and
 * that keeps no pin. For an index-only scan it notes which items are all-visible.
 */
extern void stride_read_answer(Reader *reader, const Landing *landing, ScanDirection direction,
							   Batch *answer);

/*
 * Before a leaf is read: whether matches may lie beyond it. "*move" led here, and is replaced by
 * the way on. A target is the one that the leaf's last tuple gives.
 */
extern bool stride_foresee_move(Reader *reader, Page page, int position, Move *move,
								ScanDirection direction);

#endif

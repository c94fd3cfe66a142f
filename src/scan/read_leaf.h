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

#endif

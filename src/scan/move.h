/*
 * move.h
 *		The ways in which a reader reaches its next leaf: starting, stepping, jumping and resuming.
 */
#ifndef STRIDE_SCAN_MOVE_H
#define STRIDE_SCAN_MOVE_H

#include "btree/descend.h"
#include "scan/state.h"

/*
 * Pins and share-locks the leaf after "from", or returns false at the end of the index. A jump that
 * cannot be made safely becomes a step, and "*move" then says so.
 */
extern bool stride_move(Reader *reader, Move *move, const BatchLeaf *from, ScanDirection direction,
						Landing *landing);

#endif

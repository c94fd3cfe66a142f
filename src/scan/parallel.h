/*
 * parallel.h
 *		Deals a scan's leaves out to the processes of a parallel query.
 */
#ifndef STRIDE_SCAN_PARALLEL_H
#define STRIDE_SCAN_PARALLEL_H

#include "storage/condition_variable.h"

#include "scan/state.h"

/* How far the processes have come, in memory that they share. */
typedef struct SharedPlace
{
	pg_atomic_flag is_taken; /* one process has the turn, and only it may use what follows */
	ConditionVariable turn_ended;

	bool has_ended;
	Move move;		  /* to the next leaf */
	BlockNumber from; /* the last leaf that was claimed */
	BlockNumber link; /* as it was then */
	Buffer likely_buffer;
	LeafPlace place;
	bool short_jumps;
	bool is_out_of_order;									   /* some process has seen that */
	uint64 last_tuple[(INDEX_SIZE_MASK + 1) / sizeof(uint64)]; /* gives a move's target */
} SharedPlace;

/* Also for a rescan, when no process is using it. */
extern void stride_shared_place_init(SharedPlace *shared);

/* As stride_move, but makes the move that is due for all processes, and says "from" where. */
extern bool stride_claim_leaf(Reader *reader, Move *move, BatchLeaf *from, ScanDirection direction,
							  Landing *landing);

#endif

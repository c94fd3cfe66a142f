/*
 * read_ahead.h
 *		Reads a round of a nested loop's outer rows, and probes the index for all of them.
 */
#ifndef STRIDE_EXECUTOR_READ_AHEAD_H
#define STRIDE_EXECUTOR_READ_AHEAD_H

#include "executor/demand.h"

typedef struct ReadAhead ReadAhead;

/* NULL if the join's probes cannot be batched. */
extern ReadAhead *stride_read_ahead_create(NestLoopState *join, Demand *demand);

/*
 * Begins a round of at most "wanted" rows with the one that the outer side has just returned.
 * Returns false, having done nothing, if that row is to be joined by itself.
 */
extern bool stride_begin_round(ReadAhead *ahead, TupleTableSlot *first, int64 wanted);

/*
 * The next of the rows held. "*is_rescanned" says whether the inner side is ready for it, which
 * leaves only the parameters to set.
 */
extern TupleTableSlot *stride_next_held_row(ReadAhead *ahead, bool *is_rescanned);

/* Ends a round, joined or not. Returns whether it met the end of the outer side. */
extern bool stride_end_round(ReadAhead *ahead);

#endif

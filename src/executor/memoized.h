/*
 * memoized.h
 *		Guesses which outer rows a join's Memoize node will answer, so that they get no probe.
 */
#ifndef STRIDE_EXECUTOR_MEMOIZED_H
#define STRIDE_EXECUTOR_MEMOIZED_H

#include "nodes/execnodes.h"

typedef struct Memoized Memoized;

/* NULL if the join has no such node. Allocates in the current context. */
extern Memoized *stride_memoized_create(const NestLoopState *join);

/* Before each round. Returns whether enough rows miss for it to pay. */
extern bool stride_review_memoized(Memoized *memoized);

/* Whether a recent row had the same parameters. Notes that this one has. May allocate. */
extern bool stride_note_params(Memoized *memoized, TupleTableSlot *row);

#endif

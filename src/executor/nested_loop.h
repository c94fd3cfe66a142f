/*
 * nested_loop.h
 *		Our own function for a nested loop over an index scan, which can batch its probes.
 */
#ifndef STRIDE_EXECUTOR_NESTED_LOOP_H
#define STRIDE_EXECUTOR_NESTED_LOOP_H

#include "nodes/execnodes.h"

/* For an initialised node that has not run. Does nothing unless it probes an index. */
extern void stride_take_nested_loop(NestLoopState *node);

#endif

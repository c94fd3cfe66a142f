/*
 * held_rows.h
 *		Copies of a nested loop's outer rows, with only the columns that it reads.
 */
#ifndef STRIDE_EXECUTOR_HELD_ROWS_H
#define STRIDE_EXECUTOR_HELD_ROWS_H

#include "nodes/execnodes.h"

typedef struct HeldRows HeldRows;

/* Allocates in the current context. */
extern HeldRows *stride_held_rows_create(NestLoopState *join, int capacity);

/* Whether copying it would cost more than a batched probe saves. */
extern bool stride_row_is_wide(const HeldRows *rows, TupleTableSlot *row);

/* Copies values that are passed by reference into "context". With none, it only points to them. */
extern void stride_hold_row(HeldRows *rows, int number, TupleTableSlot *row, MemoryContext context);

/* The slot is the same for all rows, and is valid until the next call. */
extern TupleTableSlot *stride_held_row(HeldRows *rows, int number);

#endif

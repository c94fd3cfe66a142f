/*
 * fold.h
 *		The simple aggregates, and adding many index entries to one's state at once.
 */
#ifndef STRIDE_EXECUTOR_FOLD_H
#define STRIDE_EXECUTOR_FOLD_H

#include "executor/nodeAgg.h"

#include "scan/batch.h"

typedef enum FoldKind
{
	FOLD_NONE,
	FOLD_COUNT,
	FOLD_SUM,	   /* whose state is an int8 */
	FOLD_WIDE_SUM, /* of int8, whose state only its transition function knows */
	FOLD_MIN,
	FOLD_MAX
} FoldKind;

typedef struct Fold
{
	FoldKind kind;
	TupleDesc columns; /* the index's */
	int column;		   /* from 0; -1 if every row counts */
	int fixed_offset;  /* from the start of a tuple without NULLs; -1 if it varies */
	AggStatePerTrans transition;
} Fold;

/* What an aggregate computes, if it is built in, cannot fail, and takes all rows in any order. */
extern FoldKind stride_fold_kind(const Aggref *aggregate);

extern Fold stride_fold_create(FoldKind kind, AggStatePerTrans transition, TupleDesc columns,
							   int column);

/* Advances a state by "count" items of a batch, from "first" on. May leak some memory. */
extern void stride_fold(const Fold *fold, AggStatePerGroup state, const Batch *batch, int first,
						int count);

#endif

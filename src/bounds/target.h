/*
 * target.h
 *		The next position at which a tuple could match: the logic of skipping and of arrays.
 *
 * A target follows from the conditions and from one tuple's values alone, never from what else a
 * page holds. So the key range passed over can hold no match, now or later, and needs no
 * predicate lock.
 */
#ifndef STRIDE_BOUNDS_TARGET_H
#define STRIDE_BOUNDS_TARGET_H

#include "bounds/bounds.h"

typedef struct Target
{
	SearchKey key;
	bool exact;		   /* a tuple equal to the key passes every column's test */
	int nshared;	   /* leading columns in which every tuple on the way equals the key */
	IndexTuple source; /* the tuple last examined, into which values may point */
	char *source_copy; /* allocated when first needed */
} Target;

typedef enum Verdict
{
	VERDICT_MATCH, /* the key holds the tuple's values */
	VERDICT_SEEK,  /* the key is the next position worth looking at */
	VERDICT_END	   /* nothing further can match */
} Verdict;

/* Tests a tuple's first "ncolumns" columns. */
extern Verdict stride_target_examine(Target *target, Bounds *bounds, IndexTuple tuple, int ncolumns,
									 ScanDirection direction);

/* After a match, moves to the end of the run of tuples that pass the sought columns with it. */
extern void stride_target_end_of_run(Target *target, Bounds *bounds, ScanDirection direction);

/* Moves past every tuple that shares the key's first "ncolumns" values. */
extern Verdict stride_target_advance(Target *target, Bounds *bounds, int ncolumns,
									 ScanDirection direction);

/* Makes the key independent of its source tuple, before that goes away. */
extern void stride_target_detach(Target *target, const Bounds *bounds);

static inline void
target_free(Target *target)
{
	if (target->source_copy != NULL)
		pfree(target->source_copy);
}

#endif

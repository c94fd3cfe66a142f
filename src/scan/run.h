/*
 * run.h
 *		Some consecutive entries of one group, saved with the way to the entries that follow.
 *
 * A run holds no pin. It either ends between two keys, so that a descent finds the rest whatever
 * has become of its leaf, or at the leaf's edge, where the link that was read leads on.
 */
#ifndef STRIDE_SCAN_RUN_H
#define STRIDE_SCAN_RUN_H

#include "scan/state.h"

typedef struct Run
{
	BatchLeaf leaf; /* "more" and "is_cut" describe the run, not the batch that it came from */
	int count;
	int current;
	bool has_dead;
	ItemPointerData *tids;
	BatchItem *items;
	char *tuples;
} Run;

/*
 * Saves about "length" items of a merging reader's group, from the current one on, in one
 * allocation. The last of them becomes the current item.
 */
extern Run *stride_run_take(Reader *reader, int length, MemoryContext context);

/*
 * Puts a reader that is on no leaf at the run's end, to read about "length" entries from there.
 * Returns false if the group is known to end with the run.
 */
extern bool stride_run_resume(const Run *run, Reader *reader, int length);

extern void stride_run_set_hints(Run *run, const Reader *reader);

static inline IndexTuple
run_tuple(const Run *run, int item)
{
	Assert(item >= 0 && item < run->count);
	return (IndexTuple) (run->tuples + run->items[item].tuple_start);
}

static inline IndexTuple
run_current_tuple(const Run *run)
{
	return run_tuple(run, run->current);
}

#endif

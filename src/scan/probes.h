/*
 * probes.h
 *		Searches an index for a join's next keys together, so that their waits overlap.
 */
#ifndef STRIDE_SCAN_PROBES_H
#define STRIDE_SCAN_PROBES_H

#include "scan/state.h"

#define MOST_PROBES MOST_DESCENTS_AT_ONCE

typedef struct Probes Probes;

/* What a join knows of its inner scan. */
typedef struct ProbeShape
{
	int ncolumns;
	const ScanKeyData *keys[INDEX_MAX_KEYS]; /* that give the leading columns their values */
	bool is_exact; /* those are equalities, whose values are certain, and there is no other */
	bool wants_one_match; /* the join usually stops at the first */
	ScanDirection direction;
} ProbeShape;

/* A probe's first leaf, read ahead. It holds no pin. */
typedef struct Answer
{
	const SearchKey *key;
	LeafPlace place;
	bool rows_are_requested;
	Batch batch;
} Answer;

/* NULL if the key cache cannot serve these keys. Allocates in the current context. */
extern Probes *stride_probes_create(Reader *reader, const ProbeShape *shape);

/* Forgets the last round's probes, and returns how many the next should have. */
extern int stride_probes_restart(Probes *probes);

#define NO_PROBE (-1)

/*
 * Takes a value for each column, none NULL, which must last for the round. Returns the probe's
 * number, or NO_PROBE if a value is toasted, and so could be of any size.
 */
extern int stride_probes_add(Probes *probes, const Datum *values);

/* If the shape is exact, the reader must be on no leaf, and loses its bounds. */
extern void stride_probes_run(Probes *probes);

/* NULL if the probe was only prefetched, and takes an ordinary search. */
extern const Answer *stride_probes_answer(const Probes *probes, int number);

/* Leaves a reader that is on no leaf as if it had just searched for the answer's key. */
extern void stride_reader_take_answer(Reader *reader, const Answer *answer);

#endif

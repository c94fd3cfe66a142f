/*
 * prune.h
 *		Finds the partitions of one table that can hold rows passing its key tests.
 */
#ifndef STRIDE_PARTITION_PRUNE_H
#define STRIDE_PARTITION_PRUNE_H

#include "partition/key_tests.h"

/* Gives a test's value, or returns false if that is not known yet. */
typedef bool (*KeyValueSource)(void *state, const KeyTest *test, NullableDatum *value);

typedef struct Survivors
{
	Bitmapset *members; /* positions in the partition descriptor */
	bool reaches_gap;	/* some matching key may be in no partition's bounds */

	/* Positions that lie wholly within the tested range. This only guides planning. */
	int first_covered;
	int last_covered;
} Survivors;

extern bool stride_evaluate_key(void *kinds, const KeyTest *test, NullableDatum *value);
extern Survivors stride_prune(const KeyTests *tests, PartitionDesc partitions,
							  KeyValueSource source, void *state);

#endif

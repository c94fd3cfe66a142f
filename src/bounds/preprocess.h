/*
 * preprocess.h
 *		Turns scan keys into bounds, and decides which columns are sought and which only tested.
 */
#ifndef STRIDE_BOUNDS_PREPROCESS_H
#define STRIDE_BOUNDS_PREPROCESS_H

#include "bounds/bounds.h"

/* Why the order of an index's first "ncolumns" columns is not to be trusted, if it is not. */
extern Fallback stride_known_disorder(const KeyLayout *layout, int ncolumns);

/*
 * Takes a new set of keys, which it does not change, or says why it cannot. Leaving groups needs
 * every column's bounds, even where the keys are a point.
 */
extern Fallback stride_bounds_set(Bounds *bounds, const ScanKeyData *keys, int nkeys,
								  int group_columns);

/* Takes equalities with a key's values, none NULL, which must outlive the bounds' use. */
extern void stride_bounds_set_point(Bounds *bounds, const SearchKey *key);

#endif

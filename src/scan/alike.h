/*
 * alike.h
 *		Passes over the entries that an aggregate can take without seeing them as rows.
 */
#ifndef STRIDE_SCAN_ALIKE_H
#define STRIDE_SCAN_ALIKE_H

#include "scan/state.h"

/*
 * For an index-only scan that has only gone one way. Passes over the batch's next items while they
 * are all-visible matches, with the current one's bytes in the first "ncolumns" key columns. Takes
 * their heap pages' predicate locks, and returns how many they are.
 */
extern int stride_reader_pass_alike(Reader *reader, int ncolumns);

#endif

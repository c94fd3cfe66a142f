/*
 * eligibility.h
 *		Which indexes our engine may scan, and skip through.
 */
#ifndef STRIDE_AM_ELIGIBILITY_H
#define STRIDE_AM_ELIGIBILITY_H

#include "utils/relcache.h"

#include "base/fallback.h"

/* Why an open index must keep the callbacks that it has, if it must. Reads no page. */
extern Fallback stride_reason_not_to_attach(Relation index);

/* Why every scan of an open index is left to stock code, if it is. May read the metapage. */
extern Fallback stride_index_fallback(Relation index);

typedef enum Skipping
{
	SKIPPING_NONE,
	SKIPPING_WATCHED, /* the columns' order could have changed unnoticed */
	SKIPPING_TRUSTED
} Skipping;

/* Whether scans of this open index will skip over, and by, its first "ncolumns" columns. */
extern Skipping stride_index_skipping(Relation index, int ncolumns);

#endif

/*
 * copy.h
 *		Advice for the leaves that the next rows of a COPY will need.
 */
#ifndef STRIDE_PREFETCH_COPY_H
#define STRIDE_PREFETCH_COPY_H

#include "btree/descend.h"
#include "prefetch/advisor.h"

/* For one index. All zeros is a valid idle state. The advisor counts a row as a block. */
typedef struct CopyPrefetch
{
	Advisor advisor;
	int advised_ahead;	  /* rows that have been looked at for advice, and not yet indexed */
	ItemPointerData last; /* how far that has gone */
} CopyPrefetch;

static inline bool
is_advising(const CopyPrefetch *prefetch)
{
	return prefetch->advisor.distance > 0;
}

/*
 * After "row" has been indexed, if that read a block or advice is under way. Returns how many
 * leaves it advised.
 */
extern int stride_advise_for_copy(CopyPrefetch *prefetch, Btree *btree, Relation table,
								  ItemPointer row);

#endif

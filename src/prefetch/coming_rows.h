/*
 * coming_rows.h
 *		Advice for the leaves that the next rows of a COPY will need.
 */
#ifndef STRIDE_PREFETCH_COMING_ROWS_H
#define STRIDE_PREFETCH_COMING_ROWS_H

#include "btree/descend.h"
#include "prefetch/advisor.h"

/* For one index. All zeros is a valid idle state. The advisor counts a row as a block. */
typedef struct ComingRows
{
	Advisor advisor;
	int ahead;			  /* rows that have been looked at, and not yet indexed */
	ItemPointerData last; /* how far the table has been looked at */
} ComingRows;

static inline bool
is_advising(const ComingRows *coming)
{
	return coming->advisor.distance > 0;
}

/*
 * After "row" has been indexed, if that read a block or advice is under way. Returns how many
 * leaves it advised.
 */
extern int stride_advise_coming_rows(ComingRows *coming, Btree *btree, Relation table,
									 ItemPointer row, bool had_to_read);

#endif

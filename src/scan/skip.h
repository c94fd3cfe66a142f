/*
 * skip.h
 *		Finds the matches on a leaf when they do not form one span.
 */
#ifndef STRIDE_SCAN_SKIP_H
#define STRIDE_SCAN_SKIP_H

#include "bounds/target.h"
#include "page/order.h"
#include "page/search.h"

typedef struct Skipper
{
	Target target;
	OrderWatch watch;
	int seek_cost; /* how many tuples could be filtered in the time of one seek */
	int last_gap;  /* groups tend to be alike, so the last distances are the next guesses */
	int last_run;
	bool left_page;		 /* the last target lay beyond its page */
	int seek_backoff;	 /* pages to filter after the next failure; 0 while seeking pays */
	int pages_to_filter; /* before seeking is tried again */
} Skipper;

typedef enum PageOutcome
{
	OUTCOME_CONTINUE, /* the next page may begin with a match */
	OUTCOME_TARGET,	  /* nothing matches before the skipper's target, which lies further on */
	OUTCOME_END
} PageOutcome;

extern void stride_skipper_reset(Skipper *skipper, const Bounds *bounds);

/* Selects the tuples between two positions that pass the sought columns. */
extern PageOutcome stride_skip_page(Skipper *skipper, Bounds *bounds, Page page, int position,
									int limit, ScanDirection direction, Selection *selection);

/* Whether the scan has seen that skipping could lose rows. Stock code seeks array elements too. */
static inline bool
must_not_seek(const Skipper *skipper, const Bounds *bounds)
{
	return unlikely(skipper->watch.broken) && bounds->skips;
}

/* Whether the way to the target must be checked, since the order that finds it can change. */
static inline bool
target_needs_watching(const Skipper *skipper)
{
	return skipper->watch.ncolumns > 0 && skipper->target.nshared > skipper->watch.layout->nfixed;
}

/* Where a search has found the target, or "position" again if the way there is not clear. */
static inline PagePosition
approach_target(Skipper *skipper, Page page, int position, PagePosition found)
{
	const Target *target = &skipper->target;

	if (target_needs_watching(skipper) &&
		!stride_way_is_clear(&skipper->watch, &target->key, target->nshared, page, position,
							 found.offset))
		return (PagePosition){position, false, false};
	return found;
}

#endif

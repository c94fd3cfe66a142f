/*
 * skip.h
 *		Finds the matches on a leaf when they do not form one span.
 */
#ifndef STRIDE_SCAN_SKIP_H
#define STRIDE_SCAN_SKIP_H

#include "page/search.h"
#include "bounds/target.h"

typedef struct Skipper
{
	Target target;
	int seek_cost; /* how many tuples could be filtered in the time of one seek */
	int last_gap;  /* groups tend to be alike, so the last distances are the next guesses */
	int last_run;
	bool left_page;		 /* the last target lay beyond its page */
	int dense_pages;	 /* consecutive pages on which seeking did not pay */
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

#endif

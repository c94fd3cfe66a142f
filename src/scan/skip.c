/*
 * skip.c
 *		Finds the matches on a leaf when they do not form one span.
 *
 * A skip scan has three moves. This file chooses, page by page, between the first two: seeking
 * from one run of matches to the next by exponential search, and filtering every tuple, which wins
 * when groups are short. A target beyond the page goes back to the caller for the third, a descent.
 */
#include "postgres.h"

#include "bounds/filter.h"
#include "scan/skip.h"

/*
 * Seek or filter: a page is sought through while the tuples passed over pay for the seeks, and
 * after a failure ever more pages are filtered. That trades long groups' gain against short groups'
 * loss.
 */

/*
 * One seek takes as long as filtering this many tuples. Estimated: a seek is about three
 * comparisons, and filtering a tuple is one of those at worst, a quarter if both are inlined, or a
 * sixteenth if only the filter is. The "skip" workloads show the result.
 */
#define SEEK_COST_INLINE 12
#define SEEK_COST_BY_FUNCTION 48
#define SEEK_COST_SLOW_FILTER 3

/*
 * Seeks that need not pay. Chosen: a page may begin with the end of a group, and a guess is cold.
 */
#define TRIAL_SEEKS 2

/* Derived: a guess that is off by more takes as many comparisons as bisecting a whole page. */
#define SHORT_GAP 16

/* Chosen so that vain trials cost under 1% of filtering, and long groups are still soon noticed. */
#define MOST_PAGES_TO_FILTER 16

static int
seek_cost(const Bounds *bounds)
{
	int cost = SEEK_COST_INLINE;
	bool slow_filter = false;

	/* With arrays alone there is at most a seek for each element, which always pays. */
	if (!bounds->skips)
		return 0;

	for (int n = 0; n < bounds->nsought; n++)
	{
		const KeyComparator *comparator = &bounds->layout->columns[n].comparator;
		ColumnTest test = bounds->columns[n].test;
		bool by_function = compares_by_function(comparator);

		if (by_function)
			cost = SEEK_COST_BY_FUNCTION;
		if (n >= bounds->nproven && test != TEST_NONE)
			slow_filter |= test == TEST_ARRAY ||
						   (by_function && !(test == TEST_EQUAL && comparator->deterministic));
	}
	return slow_filter ? SEEK_COST_SLOW_FILTER : cost;
}

void
stride_skipper_reset(Skipper *skipper, const Bounds *bounds)
{
	skipper->seek_cost = seek_cost(bounds);
	skipper->last_gap = 0;
	skipper->last_run = 0;
	skipper->left_page = true;
	skipper->seek_backoff = 0;
	skipper->pages_to_filter = 0;
}

/* Searches for the target, guessing that it lies as far ahead as "*distance", which is updated. */
static inline PagePosition
seek(Skipper *skipper, const Bounds *bounds, Page page, int position, int limit,
	 ScanDirection direction, int *distance)
{
	int guess = Max(position + *distance * direction, 0);
	PagePosition found;

	Assert(is_span(page, position, limit, direction));

	/* Groups tend to be alike; the gaps in an array do not. */
	if (skipper->seek_cost == 0 && *distance > SHORT_GAP)
		guess = NO_GUESS;
	found = search_ahead(bounds->layout, &skipper->target.key, page, position, limit, guess);
	if (found.offset != limit)
		*distance = (found.offset - position) * direction;
	return found;
}

/* After one target has lain beyond its page, a look at the last tuple often saves the search. */
static inline PagePosition
seek_next_run(Skipper *skipper, const Bounds *bounds, Page page, int position, int limit,
			  ScanDirection direction)
{
	PagePosition found = {limit, false, false};

	if (!skipper->left_page || position == limit ||
		stride_tuple_precedes(
			bounds->layout, &skipper->target.key,
			page_tuple(page, offset_ahead(limit, opposite_direction(direction)))) !=
			ScanDirectionIsForward(direction))
		found = seek(skipper, bounds, page, position, limit, direction, &skipper->last_gap);
	found = approach_target(skipper, page, position, found);
	skipper->left_page = found.offset == limit;
	return found;
}

/* The sought columns in which the tuples of a run are equal. Only the last can have a range. */
static inline int
run_columns(const Bounds *bounds)
{
	return bounds->nsought - (bounds->columns[bounds->nsought - 1].test == TEST_RANGE);
}

/* Selects the run of matches that begins with the tuple ahead, and returns its end. */
static inline int
select_run(Skipper *skipper, Bounds *bounds, Page page, int position, int limit,
		   ScanDirection direction, Selection *selection)
{
	int end;

	stride_target_end_of_run(&skipper->target, bounds, direction);
	end = seek(skipper, bounds, page, position + direction, limit, direction, &skipper->last_run)
			  .offset;
	end = stride_pass_equal(bounds->layout, &skipper->target.key, run_columns(bounds), page,
							position, end);
	select_span(selection, position, end, direction);
	return end;
}

/* Stops with OUTCOME_CONTINUE short of the limit if the seeks are too short to pay. */
static PageOutcome
seek_matches(Skipper *skipper, Bounds *bounds, Page page, int *position, int limit,
			 ScanDirection direction, Selection *selection)
{
	Target *target = &skipper->target;
	int savings = TRIAL_SEEKS * skipper->seek_cost;
	bool known_match = false;

	while (*position != limit && savings >= 0 && !must_not_seek(skipper, bounds))
	{
		int start = *position;
		Verdict verdict = VERDICT_MATCH;
		PagePosition found;

		if (!known_match)
			verdict = stride_target_examine(target, bounds,
											page_tuple(page, offset_ahead(start, direction)),
											bounds->nsought, direction);
		if (verdict == VERDICT_MATCH)
		{
			*position = select_run(skipper, bounds, page, start, limit, direction, selection);
			if (*position == limit)
				break;
			verdict = stride_target_advance(target, bounds, run_columns(bounds), direction);
		}
		else
			*position += direction;
		if (verdict == VERDICT_END)
			return OUTCOME_END;

		found = seek_next_run(skipper, bounds, page, *position, limit, direction);
		*position = found.offset;
		if (*position == limit)
			return OUTCOME_TARGET;

		known_match = target->exact &&
					  (ScanDirectionIsForward(direction) ? found.tie_after : found.tie_before);
		savings += (*position - start) * direction - skipper->seek_cost;
	}
	return OUTCOME_CONTINUE;
}

PageOutcome
stride_skip_page(Skipper *skipper, Bounds *bounds, Page page, int position, int limit,
				 ScanDirection direction, Selection *selection)
{
	int first;

	Assert(is_span(page, position, limit, direction) && position != limit);
	Assert(bounds->nsought > bounds->nproven);
	if (skipper->pages_to_filter > 0)
		skipper->pages_to_filter--;
	else
	{
		PageOutcome outcome =
			seek_matches(skipper, bounds, page, &position, limit, direction, selection);

		stride_filter_columns(bounds, run_columns(bounds), bounds->nsought, page, selection, 0);
		if (outcome != OUTCOME_CONTINUE || position == limit)
		{
			skipper->seek_backoff = 0;
			return outcome;
		}

		/* The longer groups have been short, the longer before we look again. */
		skipper->pages_to_filter = skipper->seek_backoff;
		skipper->seek_backoff = Min(2 * skipper->seek_backoff + 1, MOST_PAGES_TO_FILTER);
	}

	first = selection->count;
	select_span(selection, position, limit, direction);
	stride_filter_columns(bounds, bounds->nproven, bounds->nsought, page, selection, first);
	return OUTCOME_CONTINUE;
}

/*
 * search.c
 *		Finding a key's position within one locked page.
 *
 * A search narrows a bracket of positions until one is left. Only compare_at() moves the bracket,
 * and only after comparing a tuple; a strategy merely chooses which tuple is next. So no strategy
 * and no guess can give a wrong answer, and no tuple is compared twice.
 *
 * Everything here is a template: functions that take a KeyKind are always inlined into one
 * instance for each kind of first column.
 */
#include "postgres.h"

#include "base/settings.h"
#include "page/search.h"

/* Derived: an estimate reads two tuples and checking it two more, which would bisect 16. */
#define FEWEST_TO_INTERPOLATE 16

/* Chosen: in a narrower bracket, a tuple would be wanted as soon as it was requested. */
#define FEWEST_TO_PREFETCH 5

/* Chosen: with more to each value, an estimate may be off by most of what it would save. */
#define MOST_DUPLICATES_TO_INTERPOLATE 4.0

typedef struct Bracket
{
	const KeyLayout *layout;
	const SearchKey *key;
	Page page;
	bool pivots;
	ScanDirection direction; /* matters only among pivots */

	/* Tuples before "low" precede the key; those from "high" onward do not. */
	int low;
	int high;

	/* How many leading columns of the tuples just outside the bracket equal the key's. */
	int low_equal;
	int high_equal;
} Bracket;

/*
 * Decides a tuple whose first "*equal" columns, one at least, are known to equal the key's, and
 * raises that count. Only here does a pivot's number of attributes matter.
 */
static bool
precedes_after_tie(const KeyLayout *layout, const SearchKey *key, IndexTuple tuple, bool pivot,
				   ScanDirection direction, int *equal)
{
	int natts = pivot ? BTreeTupleGetNAtts(tuple, layout->index) : key->ncolumns;
	AttributeCursor cursor = attribute_cursor(tuple);

	for (int i = *equal; i < Min(natts, key->ncolumns); i++)
	{
		int order = compare_attribute(&layout->columns[i], seek_attribute(&cursor, layout, i),
									  &key->values[i]);

		if (order != 0)
			return order < 0;
		*equal = i + 1;
	}

	/* A truncated attribute is minus infinity. */
	if (natts < key->ncolumns || key->after)
		return true;

	/* A pivot cut right behind the key's columns has nothing equal to the key on its left. */
	return pivot && ScanDirectionIsForward(direction) && natts == key->ncolumns &&
		   BTreeTupleGetHeapTID(tuple) == NULL;
}

static inline bool
has_plain_integer(const KeyLayout *layout, const SearchKey *key, IndexTuple tuple, int column)
{
	return (key->values[column].kind == KEY_INT4 || key->values[column].kind == KEY_INT8) &&
		   layout->columns[column].fixed_offset >= 0 && !IndexTupleHasNulls(tuple);
}

/* Compares the tuple at an offset within the bracket, and returns whether it precedes the key. */
static pg_attribute_always_inline bool
compare_at(KeyKind kind, Bracket *bracket, int offset)
{
	const SearchKey *key = bracket->key;
	IndexTuple tuple = page_tuple(bracket->page, offset);
	int equal = Min(bracket->low_equal, bracket->high_equal);
	int order = 0;
	bool precedes;

	Assert(offset >= bracket->low && offset < bracket->high);

	/* Columns on which both ends of the bracket agree with the key need no second look. */
	if (equal == 0)
		order = compare_attribute_as(kind, bracket->layout->columns, first_attribute(tuple),
									 key->values);

	if (order != 0)
		precedes = order < 0;
	else if (key->ncolumns == 1 && !bracket->pivots)
	{
		equal = 1;
		precedes = key->after;
	}
	else if (kind_is_ordinal(kind) && key->ncolumns == 2 && !bracket->pivots &&
			 has_plain_integer(bracket->layout, key, tuple, 1))
	{
		/* The commonest composite key, a parent and an id, ties at most steps. */
		const KeyColumn *column = &bracket->layout->columns[1];

		order = compare_attribute(column, (char *) tuple + column->fixed_offset, &key->values[1]);
		equal = 1 + (order == 0);
		precedes = order < (int) key->after;
	}
	else
	{
		int known = Max(equal, 1);

		precedes = precedes_after_tie(bracket->layout, key, tuple, bracket->pivots,
									  bracket->direction, &known);
		equal = known;
	}

	if (precedes)
	{
		bracket->low = offset + 1;
		bracket->low_equal = equal;
	}
	else
	{
		bracket->high = offset;
		bracket->high_equal = equal;
	}
	return precedes;
}

static pg_attribute_always_inline void
search_binary(KeyKind kind, Bracket *bracket)
{
	while (bracket->low < bracket->high)
	{
		int middle = (bracket->low + bracket->high) / 2;

		/* One of these is next, and each is likely a cache miss. */
		if (bracket->high - bracket->low >= FEWEST_TO_PREFETCH)
		{
			PREFETCH(page_tuple(bracket->page, (bracket->low + middle) / 2));
			PREFETCH(page_tuple(bracket->page, (middle + 1 + bracket->high) / 2));
		}
		compare_at(kind, bracket, middle);
	}
}

static pg_attribute_always_inline void
search_fibonacci(KeyKind kind, Bracket *bracket)
{
	int smaller = 1;
	int larger = 1;

	while (larger <= bracket->high - bracket->low)
	{
		larger += smaller;
		smaller = larger - smaller;
	}

	while (bracket->low < bracket->high)
	{
		/* Fall to the greatest Fibonacci number of tuples that the bracket still holds. */
		while (larger > bracket->high - bracket->low)
		{
			smaller = larger - smaller;
			larger -= smaller;
		}
		compare_at(kind, bracket, bracket->low + Max(smaller, 1) - 1);
	}
}

/* Encloses the key by doubling steps away from a guess. A right guess takes two comparisons. */
static pg_attribute_always_inline void
gallop(KeyKind kind, Bracket *bracket, int guess)
{
	int step = 1;
	bool rightward;

	if (bracket->low >= bracket->high)
		return;

	rightward = compare_at(kind, bracket, Max(bracket->low, Min(guess, bracket->high - 1)));
	while (step <= bracket->high - bracket->low &&
		   compare_at(kind, bracket, rightward ? bracket->low + step - 1 : bracket->high - step) ==
			   rightward)
		step *= 2;
}

/* Where the key would lie if the bracket's first columns were evenly spaced, or NO_GUESS. */
static pg_attribute_always_inline int
interpolate(KeyKind kind, const Bracket *bracket)
{
	int gaps = bracket->high - 1 - bracket->low;
	const char *first;
	const char *last;
	double origin;
	double span;
	double fraction;

	if (!kind_is_ordinal(kind) || gaps < FEWEST_TO_INTERPOLATE)
		return NO_GUESS;

	first = first_attribute(page_tuple(bracket->page, bracket->low));
	last = first_attribute(page_tuple(bracket->page, bracket->high - 1));
	if (first == NULL || last == NULL)
		return NO_GUESS;

	origin = (double) attribute_ordinal(kind, first);
	span = (double) attribute_ordinal(kind, last) - origin;

	/* With few distinct values the first column says little about a position. */
	if (fabs(span) < gaps / MOST_DUPLICATES_TO_INTERPOLATE)
		return NO_GUESS;

	fraction = ((double) bracket->key->values[0].ordinal - origin) / span;
	return bracket->low + (int) (Max(0.0, Min(fraction, 1.0)) * gaps + 0.5);
}

/* Bisects after every estimate that fails to halve the bracket, so skew cannot make it linear. */
static pg_attribute_always_inline void
search_interpolation(KeyKind kind, Bracket *bracket)
{
	int guess;

	while ((guess = interpolate(kind, bracket)) != NO_GUESS)
	{
		int before = bracket->high - bracket->low;

		compare_at(kind, bracket, guess);
		if (bracket->high - bracket->low > before / 2)
			compare_at(kind, bracket, (bracket->low + bracket->high) / 2);
	}
}

/* Whatever a strategy leaves of the bracket is bisected. */
static pg_attribute_always_inline PagePosition
search_as(KeyKind kind, Bracket bracket, int guess)
{
	if (guess == NO_GUESS && likely(stride_page_search == PAGE_SEARCH_AUTO))
		guess = interpolate(kind, &bracket);
	else if (unlikely(guess == NO_GUESS))
	{
		if (stride_page_search == PAGE_SEARCH_FIBONACCI)
			search_fibonacci(kind, &bracket);
		else if (stride_page_search == PAGE_SEARCH_INTERPOLATION)
			search_interpolation(kind, &bracket);
		else if (stride_page_search == PAGE_SEARCH_EXPONENTIAL)
			guess = bracket.low;
	}
	if (guess != NO_GUESS)
		gallop(kind, &bracket, guess);
	search_binary(kind, &bracket);

	return (PagePosition){bracket.low, bracket.low_equal == bracket.key->ncolumns,
						  bracket.high_equal == bracket.key->ncolumns};
}

static pg_attribute_always_inline PagePosition
search(Bracket bracket, int guess)
{
	if (bracket.key->ncolumns == 0)
		return (PagePosition){bracket.key->after ? bracket.high : bracket.low, false, false};

#define SEARCH_CASE(kind)                                                                          \
	case kind:                                                                                     \
		return search_as(kind, bracket, guess);

	switch (bracket.key->values[0].kind)
	{
		FOR_EACH_KEY_KIND(SEARCH_CASE)
	}
	pg_unreachable();
}

pg_noinline pg_attribute_hot PagePosition
stride_search_leaf(const KeyLayout *layout, const SearchKey *key, Page page, int low, int high,
				   int guess)
{
	Assert(is_span(page, low, high, ForwardScanDirection));
	Assert(key->ncolumns <= layout->ncolumns);
	return search((Bracket){layout, key, page, false, ForwardScanDirection, low, high, 0, 0},
				  guess);
}

pg_noinline int
stride_search_inner(const KeyLayout *layout, const SearchKey *key, Page page,
					ScanDirection direction, int guess)
{
	/* The first item is minus infinity: it precedes every key, and has no attribute to read. */
	int low = page_start(page) + 1;
	int high = page_end(page);

	Assert(!P_ISLEAF(BTPageGetOpaque(page)));
	Assert(is_direction(direction) && key->ncolumns <= layout->ncolumns);
	if (unlikely(high < low))
		stride_report_corrupt_tuple(layout);

	/*
	 * Stock's bisection counts that item in. Comparing the same pivots finds the same rows, should
	 * the index be out of order; and new rows go where stock's search leads.
	 */
	while (layout->nfixed < key->ncolumns && guess == NO_GUESS && low < high)
	{
		int middle = (low - 1 + high) / 2;

		if (stride_pivot_precedes(layout, key, page_tuple(page, middle), direction))
		{
			low = middle + 1;
			break;
		}
		high = middle;
	}
	return search((Bracket){layout, key, page, true, direction, low, high, 0, 0}, guess).offset - 1;
}

static inline bool
precedes_key(const KeyLayout *layout, const SearchKey *key, IndexTuple tuple, bool pivot,
			 ScanDirection direction)
{
	int equal = 1;
	int order;

	if (key->ncolumns == 0)
		return key->after;

	order = compare_attribute(layout->columns, first_attribute(tuple), key->values);
	return order != 0 ? order < 0
					  : precedes_after_tie(layout, key, tuple, pivot, direction, &equal);
}

bool
stride_pivot_precedes(const KeyLayout *layout, const SearchKey *key, IndexTuple pivot,
					  ScanDirection direction)
{
	return precedes_key(layout, key, pivot, true, direction);
}

bool
stride_tuple_precedes(const KeyLayout *layout, const SearchKey *key, IndexTuple tuple)
{
	return precedes_key(layout, key, tuple, false, ForwardScanDirection);
}

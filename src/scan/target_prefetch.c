/*
 * target_prefetch.c
 *		Fetches into the CPU's cache the leaves and rows of a scan's coming targets.
 *
 * The targets after the present one are guessed: an array's next elements, or the next integers.
 * They go through the stages of a join's probes together, but only as advice. Each round takes
 * twice as many as the last, so a scan that stops early has wasted at most what it used.
 */
#include "postgres.h"

#include "common/int.h"

#include "base/features.h"
#include "base/settings.h"
#include "prefetch/rows.h"
#include "scan/target_prefetch.h"

/* Derived: the present target and the next, which is the least that can overlap. */
#define FEWEST_TARGETS 2

struct TargetPrefetch
{
	/* The last round's targets differed in one column, by these elements or values. */
	int column;
	int64 least;
	int64 greatest;
	int count;	/* 0 before the first round */
	int njumps; /* to any of them */
	KeyValue values[FLEXIBLE_ARRAY_MEMBER];
};

void
stride_forget_targets(TargetPrefetch *prefetch)
{
	prefetch->count = 0;
}

/* Puts in a column the value that lies "distance" targets on, if there is one. */
static bool
guess_value(const Reader *reader, int column, int distance, KeyValue *value, int64 *number)
{
	const ColumnBounds *tests = &reader->bounds->columns[column];

	if (tests->test == TEST_ARRAY)
	{
		*number = tests->array->current + distance;
		if (*number < 0 || *number >= tests->array->count)
			return false;
		array_element(tests->array, (int) *number, value);
		return true;
	}
	if (tests->test == TEST_EQUAL || !kind_is_ordinal(value->kind) ||
		pg_add_s64_overflow(value->ordinal,
							(int64) distance * reader->bounds->layout->columns[column].order_sign,
							number))
		return false;
	value->ordinal = *number;
	return true;
}

/* Guesses that few jumps bore out, as with sparse integers, are not worth more of the same. */
static int
next_count(const TargetPrefetch *prefetch)
{
	if (!stride_enable_batched_probes)
		return FEWEST_TARGETS;
	return Max(FEWEST_TARGETS,
			   Min(prefetch->count > 0 ? 2 * prefetch->njumps : 0, DESCENTS_AT_ONCE));
}

static void
request_first_rows(Reader *reader, const Descent *descents, int count)
{
	Relation table = reader->descriptor->heapRelation;

	if (table == NULL || reader->descriptor->xs_want_itup || reader->is_scout ||
		!stride_rows_can_be_requested(table))
		return;
	stride_request_foreseen_rows(table, descents, count);
	reader->rows_are_requested = true;
}

static void
prefetch_round(Reader *reader, TargetPrefetch *prefetch, int64 first, ScanDirection direction)
{
	const SearchKey *target = &reader->skipper.target.key;
	int wanted = next_count(prefetch);
	SearchKey keys[DESCENTS_AT_ONCE];
	Descent descents[DESCENTS_AT_ONCE];
	int count;

	prefetch->least = prefetch->greatest = first;
	for (count = 0; count < wanted; count++)
	{
		KeyValue *values = prefetch->values + (Size) count * target->ncolumns;
		int64 number;

		memcpy(values, target->values, target->ncolumns * sizeof(KeyValue));
		if (!guess_value(reader, prefetch->column, count * direction, &values[prefetch->column],
						 &number))
			break;
		keys[count] = (SearchKey){target->ncolumns, target->after, values};
		prefetch->least = Min(prefetch->least, number);
		prefetch->greatest = Max(prefetch->greatest, number);
	}
	prefetch->count = count;
	prefetch->njumps = 1;

	stride_btree_approach(reader->btree, keys, count, direction, descents);
	if (count > FEWEST_TARGETS)
	{
		request_first_rows(reader, descents, count);
		reader->counters->counts[COUNTER_BATCHED_PROBES] += reader->is_scout ? 0 : count;
		note_feature(FEATURE_BATCHED_PROBES);
	}
}

void
stride_prefetch_targets(Reader *reader, ScanDirection direction)
{
	const Target *target = &reader->skipper.target;
	TargetPrefetch *prefetch = reader->target_prefetch;
	int column = target->nshared;
	KeyValue value;
	int64 number;

	if (column >= target->key.ncolumns || reader->btree->cache_tag == 0)
		return;
	value = target->key.values[column];
	if (!guess_value(reader, column, 0, &value, &number))
		return;

	if (prefetch == NULL)
	{
		prefetch = reader->target_prefetch = MemoryContextAlloc(
			reader->bounds->scan_context,
			offsetof(TargetPrefetch, values) +
				sizeof(KeyValue) * DESCENTS_AT_ONCE * reader->bounds->layout->ncolumns);
		stride_forget_targets(prefetch);
	}
	if (prefetch->count > 0 && column == prefetch->column && number >= prefetch->least &&
		number <= prefetch->greatest && prefetch->njumps < prefetch->count)
	{
		prefetch->njumps++;
		return;
	}
	prefetch->column = column;
	prefetch_round(reader, prefetch, number, direction);
}

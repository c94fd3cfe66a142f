/*
 * read_ahead.c
 *		Reads a round of a nested loop's outer rows, and probes the index for all of them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "am/control.h"
#include "executor/harmless_plan.h"
#include "executor/held_rows.h"
#include "executor/memoized.h"
#include "executor/probe_keys.h"
#include "executor/read_ahead.h"

struct ReadAhead
{
	NestLoopState *join;
	Demand *demand;
	PlanState *scan;
	bool rescans_directly; /* nothing on the inner side needs to hear of new parameters */
	Review review;		   /* of the outer side and the keys */
	ProbeKeys keys;
	Probes *probes;

	Memoized *memoized; /* may be NULL */

	MemoryContext context; /* of one round */
	HeldRows *rows;
	int nrows;
	bool outer_has_ended;
	int probe_numbers[MOST_PROBES];
};

static ReadAhead *
create(NestLoopState *join, Demand *demand)
{
	Review review = {join->js.ps.state, NULL};
	ReadAhead *ahead;

	if (stride_more_rows_may_harm(outerPlanState(join), &review))
		return NULL;
	ahead = palloc0(sizeof(ReadAhead));
	if (!stride_probe_keys_init(&ahead->keys, join, &review))
		return NULL;
	ahead->review = review;
	ahead->probes = stride_scan_create_probes(ahead->keys.descriptor, &ahead->keys.shape);
	if (ahead->probes == NULL)
		return NULL;

	ahead->join = join;
	ahead->demand = demand;
	ahead->scan = inner_index_scan(join);
	ahead->rescans_directly = ahead->scan == innerPlanState(join) && ahead->scan->subPlan == NIL;
	ahead->memoized = stride_memoized_create(join);
	ahead->rows = stride_held_rows_create(join, MOST_PROBES);
	ahead->context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_stride probes", ALLOCSET_DEFAULT_SIZES);
	return ahead;
}

ReadAhead *
stride_read_ahead_create(NestLoopState *join, Demand *demand)
{
	MemoryContext caller = MemoryContextSwitchTo(join->js.ps.state->es_query_cxt);
	ReadAhead *ahead = create(join, demand);

	MemoryContextSwitchTo(caller);
	return ahead;
}

/* Only for plain equalities: before 17, stock code would read an array key again. */
static inline void
restart_scan(const ReadAhead *ahead)
{
	IndexScanDesc descriptor = ahead->keys.descriptor;

	index_rescan(descriptor, NULL, descriptor->numberOfKeys, NULL, 0);
}

/* The last row needs no copies, as the outer side stays on it. So a wide one ends the round. */
static void
hold_rows(ReadAhead *ahead, TupleTableSlot *row, int64 wanted)
{
	for (ahead->nrows = 0; !TupIsNull(row); row = ExecProcNode(outerPlanState(ahead->join)))
	{
		bool is_last = ahead->nrows + 1 == wanted || stride_row_is_wide(ahead->rows, row);

		stride_hold_row(ahead->rows, ahead->nrows, row, is_last ? NULL : ahead->context);
		ahead->demand->rows_held = ++ahead->nrows;
		if (is_last)
			return;
	}
	ahead->outer_has_ended = true;
}

static void
add_probes(ReadAhead *ahead)
{
	MemoryContext caller = MemoryContextSwitchTo(ahead->context);
	Datum values[INDEX_MAX_KEYS];

	for (int i = 0; i < ahead->nrows; i++)
	{
		TupleTableSlot *row = stride_held_row(ahead->rows, i);
		bool is_memoized = ahead->memoized != NULL && stride_note_params(ahead->memoized, row);

		ahead->probe_numbers[i] = !is_memoized && stride_probe_values(&ahead->keys, row, values)
									  ? stride_probes_add(ahead->probes, values)
									  : NO_PROBE;
	}
	MemoryContextSwitchTo(caller);
}

/* The time and the buffers go to the scan's last loop, if it is in one. */
static void
run_probes(ReadAhead *ahead)
{
	Instrumentation *instrument = ahead->scan->instrument;
	bool is_measured = instrument != NULL && instrument->running;

	if (is_measured)
		InstrStartNode(instrument);
	if (ahead->keys.shape.is_exact)
		restart_scan(ahead);
	stride_probes_run(ahead->probes);
	if (is_measured)
		InstrStopNode(instrument, 0);
}

pg_noinline __attribute__((flatten)) bool
stride_begin_round(ReadAhead *ahead, TupleTableSlot *first, int64 wanted)
{
	int size;

	Assert(ahead->demand->rows_held == 0 && !ahead->outer_has_ended);
	if ((ahead->memoized != NULL && !stride_review_memoized(ahead->memoized)) ||
		!stride_params_are_computed(&ahead->review) || !stride_probe_keys_are_ready(&ahead->keys) ||
		stride_row_is_wide(ahead->rows, first))
		return false;

	MemoryContextReset(ahead->context);
	size = stride_probes_restart(ahead->probes);
	hold_rows(ahead, first, Min(wanted, size));
	add_probes(ahead);
	run_probes(ahead);
	return true;
}

TupleTableSlot *
stride_next_held_row(ReadAhead *ahead, bool *is_rescanned)
{
	int number = ahead->nrows - ahead->demand->rows_held--;
	int probe = ahead->probe_numbers[number];
	const Answer *answer = probe != NO_PROBE ? stride_probes_answer(ahead->probes, probe) : NULL;

	stride_scan_expect(ahead->keys.descriptor, answer);
	*is_rescanned = answer != NULL && ahead->rescans_directly;
	if (*is_rescanned)
	{
		if (ahead->scan->instrument != NULL)
			InstrEndLoop(ahead->scan->instrument);
		restart_scan(ahead);

		/* A page that the slot still pins could not be pruned. */
		if (IsA(ahead->scan, IndexScanState))
			ExecClearTuple(((ScanState *) ahead->scan)->ss_ScanTupleSlot);
	}
	return stride_held_row(ahead->rows, number);
}

bool
stride_end_round(ReadAhead *ahead)
{
	bool outer_has_ended = ahead->outer_has_ended;

	stride_scan_expect(ahead->keys.descriptor, NULL);
	ahead->demand->rows_held = 0;
	ahead->outer_has_ended = false;
	return outer_has_ended;
}

/*
 * fold.c
 *		The simple aggregates, and adding many index entries to one's state at once.
 */
#include "postgres.h"

#include "common/int.h"
#include "utils/fmgroids.h"

#include "executor/fold.h"

/* What some entries' values come to, NULLs left out. */
typedef struct Totals
{
	int64 count;
	int64 least;
	int64 greatest;

	/* The sum is 2^32 times the first, plus the second. A leaf cannot overflow either. */
	int64 high_halves;
	int64 low_halves;
} Totals;

#define HALF_BITS 32

FoldKind
stride_fold_kind(const Aggref *aggregate)
{
	if (aggregate->aggfilter != NULL || aggregate->aggdistinct != NIL ||
		aggregate->aggorder != NIL || DO_AGGSPLIT_COMBINE(aggregate->aggsplit))
		return FOLD_NONE;

	switch (aggregate->aggfnoid)
	{
		case F_COUNT_:
		case F_COUNT_ANY:
			return FOLD_COUNT;
		case F_SUM_INT2:
		case F_SUM_INT4:
			return FOLD_SUM;
		case F_SUM_INT8:
			return FOLD_WIDE_SUM;
		case F_MIN_INT2:
		case F_MIN_INT4:
		case F_MIN_INT8:
		case F_MIN_DATE:
		case F_MIN_TIMESTAMP:
		case F_MIN_TIMESTAMPTZ:
			return FOLD_MIN;
		case F_MAX_INT2:
		case F_MAX_INT4:
		case F_MAX_INT8:
		case F_MAX_DATE:
		case F_MAX_TIMESTAMP:
		case F_MAX_TIMESTAMPTZ:
			return FOLD_MAX;
		default:
			return FOLD_NONE;
	}
}

Fold
stride_fold_create(FoldKind kind, AggStatePerTrans transition, TupleDesc columns, int column)
{
	Fold fold = {kind, columns, column, -1, transition};
	Size end = IndexInfoFindDataOffset(0);

	for (int i = 0; i <= column && TupleDescAttr(columns, i)->attlen > 0; i++)
	{
		Size start = att_align_nominal(end, TupleDescAttr(columns, i)->attalign);

		end = start + TupleDescAttr(columns, i)->attlen;
		if (i == column)
			fold.fixed_offset = (int) start;
	}
	return fold;
}

static int
count_values(const Fold *fold, const Batch *batch, int first, int count)
{
	int nvalues = count;

	for (int item = first; fold->column >= 0 && item < first + count; item++)
		nvalues -= attribute_is_null(batch_tuple(batch, item), fold->column);
	return nvalues;
}

static pg_attribute_always_inline Totals
total_as(KeyKind kind, const Fold *fold, const Batch *batch, int first, int count)
{
	Totals totals = {0, PG_INT64_MAX, PG_INT64_MIN, 0, 0};
	int fixed_offset = fold->fixed_offset;

	for (int item = first; item < first + count; item++)
	{
		IndexTuple tuple = batch_tuple(batch, item);
		int64 value;

		if (likely(fixed_offset >= 0 && !IndexTupleHasNulls(tuple)))
			value = attribute_ordinal(kind, (char *) tuple + fixed_offset);
		else
		{
			bool is_null;
			Datum datum = index_getattr(tuple, fold->column + 1, fold->columns, &is_null);

			if (is_null)
				continue;
			value = datum_ordinal(kind, datum);
		}
		totals.count++;
		totals.least = Min(totals.least, value);
		totals.greatest = Max(totals.greatest, value);
		totals.high_halves += kind == KEY_INT8 ? value >> HALF_BITS : 0;
		totals.low_halves += kind == KEY_INT8 ? (int64) (uint32) value : value;
	}
	return totals;
}

static KeyKind
kind_of_column(const Fold *fold)
{
	int length = TupleDescAttr(fold->columns, fold->column)->attlen;

	return length == sizeof(int16) ? KEY_INT2 : length == sizeof(int32) ? KEY_INT4 : KEY_INT8;
}

static Totals
total(const Fold *fold, const Batch *batch, int first, int count)
{
	switch (kind_of_column(fold))
	{
		case KEY_INT2:
			return total_as(KEY_INT2, fold, batch, first, count);
		case KEY_INT4:
			return total_as(KEY_INT4, fold, batch, first, count);
		default:
			return total_as(KEY_INT8, fold, batch, first, count);
	}
}

static void
set_state(AggStatePerGroup state, Datum value)
{
	state->transValue = value;
	state->transValueIsNull = state->noTransValue = false;
}

/* Wraps around, as stock's sum of narrow integers does. */
static void
add_to_state(AggStatePerGroup state, int64 amount)
{
	uint64 before = state->transValueIsNull ? 0 : (uint64) DatumGetInt64(state->transValue);

	set_state(state, Int64GetDatum((int64) (before + (uint64) amount)));
}

static void
keep_extreme(const Fold *fold, AggStatePerGroup state, int64 value)
{
	KeyKind kind = kind_of_column(fold);

	if (state->transValueIsNull ||
		(value < datum_ordinal(kind, state->transValue)) == (fold->kind == FOLD_MIN))
		set_state(state, Int64GetDatum(value));
}

static void
call_transition(const Fold *fold, AggStatePerGroup state, int64 value)
{
	FunctionCallInfo call = fold->transition->transfn_fcinfo;

	call->args[0] = (NullableDatum){state->transValue, state->transValueIsNull};
	call->args[1] = (NullableDatum){Int64GetDatum(value), false};
	call->isnull = false;
	set_state(state, FunctionCallInvoke(call));
}

/* The state also counts its inputs, but only avg() would read that, and it is not folded. */
static void
add_to_wide_state(const Fold *fold, AggStatePerGroup state, const Batch *batch, int first,
				  int count)
{
	Totals totals = total_as(KEY_INT8, fold, batch, first, count);
	int64 sum;

	if (totals.count == 0)
		return;
	if (!pg_mul_s64_overflow(totals.high_halves, INT64CONST(1) << HALF_BITS, &sum) &&
		!pg_add_s64_overflow(sum, totals.low_halves, &sum))
	{
		call_transition(fold, state, sum);
		return;
	}
	for (int item = first; item < first + count; item++)
	{
		totals = total_as(KEY_INT8, fold, batch, item, 1);
		if (totals.count > 0)
			call_transition(fold, state, totals.least);
	}
}

void
stride_fold(const Fold *fold, AggStatePerGroup state, const Batch *batch, int first, int count)
{
	Totals totals;

	if (fold->kind == FOLD_COUNT)
	{
		add_to_state(state, count_values(fold, batch, first, count));
		return;
	}
	if (fold->kind == FOLD_WIDE_SUM)
	{
		add_to_wide_state(fold, state, batch, first, count);
		return;
	}

	totals = total(fold, batch, first, count);
	if (totals.count == 0)
		return;
	if (fold->kind == FOLD_SUM)
		add_to_state(state, totals.low_halves);
	else
		keep_extreme(fold, state, fold->kind == FOLD_MIN ? totals.least : totals.greatest);
}

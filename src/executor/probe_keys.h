/*
 * probe_keys.h
 *		A nested loop's inner index scan, and the keys that an outer row will give it.
 */
#ifndef STRIDE_EXECUTOR_PROBE_KEYS_H
#define STRIDE_EXECUTOR_PROBE_KEYS_H

#include "executor/executor.h"

#include "executor/harmless.h"
#include "scan/probes.h"

/* Where a key column's value comes from. The first of these that is set applies. */
typedef struct KeySource
{
	AttrNumber outer_column;
	ExprState *expression;	/* harmless, and read with the row's parameters in place */
	const ScanKeyData *key; /* holds a constant, or what the last rescan computed */
} KeySource;

typedef struct ProbeKeys
{
	NestLoopState *join;
	IndexScanDesc descriptor;
	const bool *is_ready; /* the scan has computed its keys at least once */
	bool
		needs_rescan; /* some source holds only after one, with the present parameters from above */
	Bitmapset *join_params;
	ProbeShape shape;
	KeySource sources[INDEX_MAX_KEYS];
} ProbeKeys;

/* The index or index-only scan that is a join's inner side, perhaps under Memoize or Limit. */
static inline PlanState *
inner_index_scan(const NestLoopState *join)
{
	PlanState *inner = innerPlanState(join);

	while (IsA(inner, MemoizeState) || IsA(inner, LimitState))
		inner = outerPlanState(inner);
	return IsA(inner, IndexScanState) || IsA(inner, IndexOnlyScanState) ? inner : NULL;
}

/* Gives the inner side an outer row's values. */
static inline void
set_join_params(const NestLoopState *join, TupleTableSlot *row)
{
	ParamExecData *params = join->js.ps.ps_ExprContext->ecxt_param_exec_vals;
	ListCell *cell;

	foreach(cell, ((NestLoop *) join->js.ps.plan)->nestParams)
	{
		const NestLoopParam *source = lfirst(cell);
		ParamExecData *param = &params[source->paramno];

		param->value = slot_getattr(row, source->paramval->varattno, &param->isnull);
	}
}

/*
 * Returns false unless the leading columns' values can be known ahead, and depend on the outer row.
 * Begins the scan if it has not begun. Allocates in the current context.
 */
extern bool stride_probe_keys_init(ProbeKeys *keys, NestLoopState *join, Review *review);

/* Whether the values can be known now. */
extern bool stride_probe_keys_are_ready(const ProbeKeys *keys);

/* Returns false if a value is NULL. May allocate, and change the parameters. */
extern bool stride_probe_values(const ProbeKeys *keys, TupleTableSlot *row, Datum *values);

#endif

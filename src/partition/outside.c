/*
 * outside.c
 *		Hands values from the rest of the query to pruning and to leaves.
 *
 * A value is fetched when it is first wanted in a scan, so a sub-select that stock would never run
 * is not run here either.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"

#include "partition/outside.h"

static ParamExternData *
fetch_param(ParamListInfo params, int id, bool speculative, ParamExternData *workspace)
{
	OutsideValues *outside = params->paramFetchArg;
	ParamExternData *param = &params->params[id - 1];

	if (outside->is_pending[id - 1])
	{
		param->value =
			ExecEvalExprSwitchContext(outside->sources[id - 1], outside->outer, &param->isnull);
		outside->is_pending[id - 1] = false;
		/* Spare filters a call for each row. */
		if (--outside->npending == 0)
			params->paramFetch = NULL;
	}
	return param;
}

static void
mark_pending(OutsideValues *outside)
{
	ListCell *cell;

	foreach(cell, outside->ids)
		outside->is_pending[lfirst_int(cell) - 1] = true;
	outside->npending = list_length(outside->ids);
	outside->params->paramFetch = fetch_param;
}

/* Not makeParamList(), whose entries are uninitialised. */
static ParamListInfo
empty_params(int count)
{
	ParamListInfo params =
		palloc0(offsetof(ParamListInfoData, params) + count * sizeof(ParamExternData));

	params->numParams = count;
	return params;
}

void
stride_init_outside(OutsideValues *outside, CustomScanState *node, const ScanRequest *request)
{
	int count = request->first_late_id - 1 + list_length(request->param_ids);
	ListCell *id;
	ListCell *source;

	outside->params = empty_params(count);
	outside->params->paramFetchArg = outside;
	outside->sources = palloc(count * sizeof(ExprState *));
	outside->is_pending = palloc0(count * sizeof(bool));
	outside->ids = request->param_ids;
	outside->outer = CreateExprContext(node->ss.ps.state);
	forboth(id, request->param_ids, source, ((CustomScan *) node->ss.ps.plan)->custom_exprs)
	{
		outside->params->params[lfirst_int(id) - 1].ptype = exprType(lfirst(source));
		outside->sources[lfirst_int(id) - 1] = ExecInitExpr(lfirst(source), &node->ss.ps);
	}
	mark_pending(outside);
}

/* Starts another scan, and frees the memory of the last. */
void
stride_reset_outside(OutsideValues *outside)
{
	ResetExprContext(outside->outer);
	mark_pending(outside);
}

static ExprState *
compiled_key_value(OutsideValues *outside, Expr *expression)
{
	MemoryContext caller;
	ListCell *cell;

	foreach(cell, outside->computed_keys)
	{
		if (lfirst_node(ExprState, cell)->expr == expression)
			return lfirst(cell);
	}
	caller = MemoryContextSwitchTo(outside->outer->ecxt_per_query_memory);
	if (outside->inner == NULL)
	{
		outside->inner = CreateExprContext(outside->outer->ecxt_estate);
		outside->inner->ecxt_param_list_info = outside->params;
	}
	outside->computed_keys = lappend(outside->computed_keys, ExecInitExpr(expression, NULL));
	MemoryContextSwitchTo(caller);
	return llast(outside->computed_keys);
}

/* A KeyValueSource. A computed value is allocated in the current memory context. */
bool
stride_key_value(void *state, const KeyTest *test, NullableDatum *value)
{
	OutsideValues *outside = state;

	if (test->is_late && outside->executor_is_starting)
		return false;
	if (IsA(test->value, Const))
		*value = (NullableDatum){((Const *) test->value)->constvalue,
								 ((Const *) test->value)->constisnull};
	else if (IsA(test->value, Param))
	{
		ParamExternData *param =
			fetch_param(outside->params, ((Param *) test->value)->paramid, false, NULL);

		*value = (NullableDatum){param->value, param->isnull};
	}
	else
	{
		ExprState *compiled = compiled_key_value(outside, test->value);

		value->value = ExecEvalExpr(compiled, outside->inner, &value->isnull);
	}
	return true;
}

/*
 * Those of the given Params that have been fetched, as values that a planner may only estimate by.
 */
ParamListInfo
stride_likely_values(OutsideValues *outside, const Bitmapset *ids)
{
	ParamListInfo copy = empty_params(outside->params->numParams);

	for (int id = -1; (id = bms_next_member(ids, id)) >= 0;)
	{
		if (!outside->is_pending[id - 1])
			copy->params[id - 1] = outside->params->params[id - 1];
	}
	return copy;
}

/* The statement's own parameters, as constants: they hold for the whole execution. */
ParamListInfo
stride_statement_values(OutsideValues *outside, int first_late_id)
{
	ParamListInfo copy = empty_params(outside->params->numParams);
	ListCell *cell;

	foreach(cell, outside->ids)
	{
		int id = lfirst_int(cell);

		if (id >= first_late_id)
			continue;
		copy->params[id - 1] = *fetch_param(outside->params, id, false, NULL);
		copy->params[id - 1].pflags = PARAM_FLAG_CONST;
	}
	return copy;
}

/*
 * outer_values.c
 *		Hands values from the rest of the query to pruning and to leaves.
 *
 * A value is fetched when it is first wanted in a scan, so a sub-select that stock would never run
 * is not run here either.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"

#include "nodes/lazy_scan/exec/outer_values.h"

static ParamExternData *
fetch_param(ParamListInfo params, int id, bool speculative, ParamExternData *workspace)
{
	OuterValues *values = params->paramFetchArg;
	ParamExternData *param = &params->params[id - 1];

	if (values->is_pending[id - 1])
	{
		param->value =
			ExecEvalExprSwitchContext(values->sources[id - 1], values->outer, &param->isnull);
		values->is_pending[id - 1] = false;
		/* Spare filters a call for each row. */
		if (--values->npending == 0)
			params->paramFetch = NULL;
	}
	return param;
}

static void
mark_pending(OuterValues *values)
{
	ListCell *cell;

	foreach(cell, values->ids)
		values->is_pending[lfirst_int(cell) - 1] = true;
	values->npending = list_length(values->ids);
	values->params->paramFetch = fetch_param;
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
stride_init_outer_values(OuterValues *values, CustomScanState *node, const ScanRequest *request)
{
	int count = request->first_late_id - 1 + list_length(request->param_ids);
	ListCell *id;
	ListCell *source;

	values->params = empty_params(count);
	values->params->paramFetchArg = values;
	values->sources = palloc(count * sizeof(ExprState *));
	values->is_pending = palloc0(count * sizeof(bool));
	values->ids = request->param_ids;
	values->outer = CreateExprContext(node->ss.ps.state);
	forboth(id, request->param_ids, source, ((CustomScan *) node->ss.ps.plan)->custom_exprs)
	{
		values->params->params[lfirst_int(id) - 1].ptype = exprType(lfirst(source));
		values->sources[lfirst_int(id) - 1] = ExecInitExpr(lfirst(source), &node->ss.ps);
	}
	mark_pending(values);
}

/* Starts another scan, and frees the memory of the last. */
void
stride_reset_outer_values(OuterValues *values)
{
	ResetExprContext(values->outer);
	mark_pending(values);
}

static ExprState *
compiled_key_value(OuterValues *values, Expr *expression)
{
	MemoryContext caller;
	ListCell *cell;

	foreach(cell, values->computed_keys)
	{
		if (lfirst_node(ExprState, cell)->expr == expression)
			return lfirst(cell);
	}
	caller = MemoryContextSwitchTo(values->outer->ecxt_per_query_memory);
	if (values->inner == NULL)
	{
		values->inner = CreateExprContext(values->outer->ecxt_estate);
		values->inner->ecxt_param_list_info = values->params;
	}
	values->computed_keys = lappend(values->computed_keys, ExecInitExpr(expression, NULL));
	MemoryContextSwitchTo(caller);
	return llast(values->computed_keys);
}

/*
 * Stock does not prune by an array from a sub-select, and may never run that. So we wait until a
 * leaf's conditions have needed it.
 */
static bool
is_uncomputed_array(const OuterValues *values, const KeyTest *test)
{
	const Param *source;

	if (!test->is_array || !IsA(test->value, Param))
		return false;
	source = (Param *) values->sources[((Param *) test->value)->paramid - 1]->expr;
	return IsA(source, Param) && source->paramkind == PARAM_EXEC &&
		   values->outer->ecxt_param_exec_vals[source->paramid].execPlan != NULL;
}

/* A KeyValueSource. A computed value is allocated in the current memory context. */
bool
stride_key_value(void *state, const KeyTest *test, NullableDatum *value)
{
	OuterValues *values = state;

	if (test->value_kind == VALUE_LATE && values->executor_is_starting)
		return false;
	if (is_uncomputed_array(values, test))
	{
		values->withheld_array = true;
		return false;
	}
	if (IsA(test->value, Const))
		*value = (NullableDatum){((Const *) test->value)->constvalue,
								 ((Const *) test->value)->constisnull};
	else if (IsA(test->value, Param))
	{
		ParamExternData *param =
			fetch_param(values->params, ((Param *) test->value)->paramid, false, NULL);

		*value = (NullableDatum){param->value, param->isnull};
	}
	else
	{
		ExprState *compiled = compiled_key_value(values, test->value);

		value->value = ExecEvalExpr(compiled, values->inner, &value->isnull);
	}
	return true;
}

/*
 * Those of the given Params that have been fetched, as values that a planner may only estimate by.
 */
ParamListInfo
stride_likely_values(OuterValues *values, const Bitmapset *ids)
{
	ParamListInfo copy = empty_params(values->params->numParams);

	for (int id = -1; (id = bms_next_member(ids, id)) >= 0;)
	{
		if (!values->is_pending[id - 1])
			copy->params[id - 1] = values->params->params[id - 1];
	}
	return copy;
}

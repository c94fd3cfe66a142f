/*
 * explain.c
 *		EXPLAIN (ANALYZE, STRIDE): which engine ran each index scan, and its counters.
 */
#include "postgres.h"

#include "commands/defrem.h"

#include "am/control.h"
#include "sql/explain.h"

#if EXPLAIN_IS_EXTENSIBLE

static const char *const counter_labels[NUM_COUNTERS] = {
	[COUNTER_SCANS] = "Stride Scans",
	[COUNTER_FALLBACK_SCANS] = "Stride Fallback Scans",
	[COUNTER_CACHE_HITS] = "Stride Cache Hits",
	[COUNTER_CACHE_MISSES] = "Stride Cache Misses",
	[COUNTER_PAGES_SKIPPED] = "Stride Pages Skipped",
	[COUNTER_PAGES_PREFETCHED] = "Stride Pages Prefetched",
	[COUNTER_HEAP_PAGES_PREFETCHED] = "Stride Heap Pages Prefetched",
	[COUNTER_BATCHED_PROBES] = "Stride Batched Probes",
	[COUNTER_FUSED_ROWS] = "Stride Fused Rows"};

static int extension_id;

static bool
is_requested(ExplainState *state)
{
	return GetExplainExtensionState(state, extension_id) != NULL;
}

static void
take_option(ExplainState *state, DefElem *option, ParseState *parse_state)
{
	SetExplainExtensionState(state, extension_id, defGetBoolean(option) ? &extension_id : NULL);
}

void
stride_validate_explain_options(ExplainState *state)
{
	if (is_requested(state) && !state->analyze)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("EXPLAIN option STRIDE requires ANALYZE"));
}

void
stride_explain_node(PlanState *node, ExplainState *state)
{
	ScanCounters counters;
	const char *engine = "stock";

	if (!is_requested(state) || !stride_node_counters(node, &counters) ||
		node->instrument == NULL || node->instrument->nloops == 0)
		return;

	if (counters.counts[COUNTER_SCANS] > 0)
		engine = counters.counts[COUNTER_FALLBACK_SCANS] > 0 ? "both" : "pg_stride";
	else if (counters.last_fallback == FALLBACK_NONE && node->worker_instrument != NULL)
		engine = "chosen by each worker";

	ExplainPropertyText("Index Engine", engine, state);
	if (counters.last_fallback != FALLBACK_NONE)
		ExplainPropertyText("Stride Fallback Reason",
							stride_fallback_reason(counters.last_fallback), state);
	for (int i = 0; i < NUM_SCAN_COUNTERS; i++)
	{
		if (counters.counts[i] > 0 || state->format != EXPLAIN_FORMAT_TEXT)
			ExplainPropertyUInteger(counter_labels[i], NULL, counters.counts[i], state);
	}
}

void
stride_register_explain_option(void)
{
	extension_id = GetExplainExtensionId("pg_stride");
	RegisterExtensionExplainOption("stride", take_option);
}

#endif

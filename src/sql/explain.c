/*
 * explain.c
 *		EXPLAIN (ANALYZE, STRIDE): which engine ran each index scan, and its counters.
 */
#include "postgres.h"

#include "commands/defrem.h"

#include "compat/explain.h"
#include "scan/scan.h"
#include "sql/explain.h"

#if EXPLAIN_IS_EXTENSIBLE

static const char *const counter_labels[NUM_COUNTERS] = {
	[COUNTER_SCANS] = "Stride Scans",
	[COUNTER_FALLBACK_SCANS] = "Stride Fallback Scans",
	[COUNTER_CACHE_HITS] = "Stride Cache Hits",
	[COUNTER_CACHE_MISSES] = "Stride Cache Misses",
	[COUNTER_PAGES_SKIPPED] = "Stride Pages Skipped",
	[COUNTER_PAGES_PREFETCHED] = "Stride Pages Prefetched",
	[COUNTER_HEAP_PAGES_PREFETCHED] = "Stride Heap Pages Prefetched"};

static int extension_id;
static explain_per_node_hook_type next_node_hook = NULL;
static explain_validate_options_hook_type next_validate_hook = NULL;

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

static void
validate_options(ExplainState *state, List *options, ParseState *parse_state)
{
	if (next_validate_hook)
		next_validate_hook(state, options, parse_state);
	if (is_requested(state) && !state->analyze)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("EXPLAIN option STRIDE requires ANALYZE"));
}

static void
explain_node(PlanState *node, List *ancestors, const char *relationship, const char *plan_name,
			 ExplainState *state)
{
	ScanCounters counters;
	const char *engine = "stock";

	if (next_node_hook)
		next_node_hook(node, ancestors, relationship, plan_name, state);
	if (!is_requested(state) || !stride_node_counters(node, &counters) ||
		node->instrument == NULL || node->instrument->nloops == 0)
		return;

	/* The leader may have left all of the work to its workers. */
	if (node->plan->parallel_aware && counters.last_fallback == FALLBACK_NONE)
		counters.last_fallback = FALLBACK_PARALLEL;
	if (counters.counts[COUNTER_SCANS] > 0)
		engine = counters.counts[COUNTER_FALLBACK_SCANS] > 0 ? "both" : "pg_stride";
	else if (counters.last_fallback == FALLBACK_NONE && node->worker_instrument != NULL)
		engine = "chosen by each worker";

	ExplainPropertyText("Index Engine", engine, state);
	if (counters.last_fallback != FALLBACK_NONE)
		ExplainPropertyText("Stride Fallback Reason",
							stride_fallback_reason(counters.last_fallback), state);
	for (int i = 0; i < NUM_COUNTERS; i++)
	{
		if (counters.counts[i] > 0 || state->format != EXPLAIN_FORMAT_TEXT)
			ExplainPropertyUInteger(counter_labels[i], NULL, counters.counts[i], state);
	}
}

#endif

void
stride_explain_init(void)
{
#if EXPLAIN_IS_EXTENSIBLE
	extension_id = GetExplainExtensionId("pg_stride");
	RegisterExtensionExplainOption("stride", take_option);
	next_validate_hook = explain_validate_options_hook;
	explain_validate_options_hook = validate_options;
	next_node_hook = explain_per_node_hook;
	explain_per_node_hook = explain_node;
#endif
}

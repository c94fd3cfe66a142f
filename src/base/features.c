/*
 * features.c
 *		Which features a statement has used.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "base/features.h"

Features stride_features_used = 0;

static const char *const names[NUM_FEATURES] = {[FEATURE_INDEX_SCAN] = "index_scan",
												[FEATURE_KEY_CACHE] = "key_cache",
												[FEATURE_SKIP_SCAN] = "skip_scan",
												[FEATURE_DISTINCT_SCAN] = "distinct_scan",
												[FEATURE_ORDERED_SCAN] = "ordered_scan",
												[FEATURE_GAVE_UP] = "gave_up",
												[FEATURE_BATCHED_PROBES] = "batched_probes",
												[FEATURE_FUSED_AGGREGATES] = "fused_aggregates",
												[FEATURE_PREFETCH] = "prefetch",
												[FEATURE_ROW_PREFETCH] = "row_prefetch",
												[FEATURE_SHORT_STATEMENTS] = "short_statements",
												[FEATURE_REMEMBERED_PLAN] = "remembered_plan",
												[FEATURE_EARLY_PRUNING] = "early_pruning",
												[FEATURE_LAZY_SCAN] = "lazy_scan",
												[FEATURE_INSERT] = "insert",
												[FEATURE_FOREIGN_KEY_PROBE] = "foreign_key_probe"};

Datum
stride_feature_names(Features features)
{
	Datum used[NUM_FEATURES];
	int count = 0;

	for (int feature = 0; feature < NUM_FEATURES; feature++)
	{
		if (features >> feature & 1)
			used[count++] = CStringGetTextDatum(names[feature]);
	}
	return PointerGetDatum(construct_array(used, count, TEXTOID, -1, false, TYPALIGN_INT));
}

/*
 * features.h
 *		Which features a statement has used.
 */
#ifndef STRIDE_BASE_FEATURES_H
#define STRIDE_BASE_FEATURES_H

typedef enum Feature
{
	FEATURE_INDEX_SCAN,
	FEATURE_KEY_CACHE,
	FEATURE_SKIP_SCAN,
	FEATURE_DISTINCT_SCAN,
	FEATURE_ORDERED_SCAN,
	FEATURE_GAVE_UP,
	FEATURE_BATCHED_PROBES,
	FEATURE_FUSED_AGGREGATES,
	FEATURE_PREFETCH,
	FEATURE_ROW_PREFETCH,
	FEATURE_SHORT_STATEMENTS,
	FEATURE_REMEMBERED_PLAN,
	FEATURE_EARLY_PRUNING,
	FEATURE_LAZY_SCAN,
	FEATURE_INSERT,
	FEATURE_FOREIGN_KEY_PROBE,
	NUM_FEATURES
} Feature;

/* A bit for each. */
typedef uint32 Features;

/* In this process, since whoever wants to know last cleared it. */
extern Features stride_features_used;

static inline void
note_feature(Feature feature)
{
	stride_features_used |= (Features) 1 << feature;
}

/* A text array. */
extern Datum stride_feature_names(Features features);

#endif

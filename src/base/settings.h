/*
 * settings.h
 *		The pg_stride.* configuration parameters.
 */
#ifndef STRIDE_BASE_SETTINGS_H
#define STRIDE_BASE_SETTINGS_H

/* 64 GB; the cache addresses its memory in 32-bit units of one cache line. */
#define STRIDE_MAX_CACHE_SIZE_KB (64 * 1024 * 1024)

typedef enum PageSearchStrategy
{
	PAGE_SEARCH_AUTO,
	PAGE_SEARCH_BINARY,
	PAGE_SEARCH_FIBONACCI,
	PAGE_SEARCH_INTERPOLATION,
	PAGE_SEARCH_EXPONENTIAL
} PageSearchStrategy;

typedef enum PartitionLocking
{
	PARTITION_LOCKING_STOCK,
	PARTITION_LOCKING_LATE
} PartitionLocking;

/* Whether the library came from shared_preload_libraries. */
extern bool stride_preloaded;

/* pg_stride.enabled, unless the connection is in the control group. */
extern bool stride_enabled;

extern bool stride_is_switched_on;
extern bool stride_in_control_group;
extern int stride_page_search;
extern bool stride_enable_key_cache;
extern bool stride_enable_slot_guess;
extern bool stride_enable_skip_scan;
extern bool stride_enable_distinct_scan;
extern bool stride_enable_ordered_scan;
extern bool stride_enable_batched_probes;
extern bool stride_enable_fused_aggregates;
extern bool stride_enable_short_statements;
extern bool stride_enable_insert;
extern bool stride_enable_foreign_key_probe;
extern bool stride_enable_prefetch;
extern bool stride_enable_lazy_partitions;
extern bool stride_track_statements;
extern double stride_control_fraction;
extern int stride_max_statements;
extern int stride_cache_size_kb;
extern int stride_batched_probe_threshold;
extern int stride_lazy_partition_threshold;
extern int stride_partition_locking;

/* NULL while stride_enabled holds. */
extern const char *stride_why_disabled(void);

/* The callback runs after each change of a setting that can alter a plan, and must not fail. */
extern void stride_define_settings(void (*on_planner_setting)(void));

#endif

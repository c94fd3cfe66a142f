/*
 * settings.c
 *		The pg_stride.* configuration parameters.
 */
#include "postgres.h"

#include <limits.h>

#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/plancache.h"

#include "base/pause.h"
#include "base/settings.h"
#include "compat/query_id.h"

/* Chosen: twice the relation locks that stock takes by its fast path before 18. */
#define DEFAULT_LAZY_PARTITION_THRESHOLD 32

/* Estimated: setting up takes as long as a few probes, which is then a small part of the join. */
#define DEFAULT_BATCHED_PROBE_THRESHOLD 32

/* Chosen: twice as many as pg_stat_statements keeps by default, since buckets fill unevenly. */
#define DEFAULT_MAX_STATEMENTS 10000

bool stride_preloaded = false;
bool stride_enabled = true;
bool stride_is_switched_on = true;
bool stride_in_control_group = false;
int stride_page_search = PAGE_SEARCH_AUTO;
bool stride_enable_key_cache = true;
bool stride_enable_slot_guess = true;
bool stride_enable_skip_scan = true;
bool stride_enable_distinct_scan = true;
bool stride_enable_ordered_scan = true;
bool stride_enable_batched_probes = true;
bool stride_enable_fused_aggregates = true;
bool stride_enable_short_statements = true;
bool stride_enable_insert = false;
bool stride_enable_foreign_key_probe = true;
bool stride_enable_prefetch = true;
bool stride_enable_lazy_partitions = true;
bool stride_track_statements = false;
double stride_control_fraction = 0;
int stride_max_statements = DEFAULT_MAX_STATEMENTS;
int stride_cache_size_kb = -1;
int stride_batched_probe_threshold = DEFAULT_BATCHED_PROBE_THRESHOLD;
int stride_lazy_partition_threshold = DEFAULT_LAZY_PARTITION_THRESHOLD;
int stride_partition_locking = PARTITION_LOCKING_STOCK;

static void (*review_cached_plans)(void);

static const struct config_enum_entry page_search_names[] = {
	{"auto", PAGE_SEARCH_AUTO, false},
	{"binary", PAGE_SEARCH_BINARY, false},
	{"fibonacci", PAGE_SEARCH_FIBONACCI, false},
	{"interpolation", PAGE_SEARCH_INTERPOLATION, false},
	{"exponential", PAGE_SEARCH_EXPONENTIAL, false},
	{NULL, 0, false}};

static const struct config_enum_entry partition_locking_names[] = {
	{"stock", PARTITION_LOCKING_STOCK, false},
	{"late", PARTITION_LOCKING_LATE, false},
	{NULL, 0, false}};

/* A cached plan outlives the settings it was made under. The hook runs before the assignment. */
#define DEFINE_REPLAN_HOOK(type, variable)                                                         \
	static void replan_for_##variable(type value, void *extra)                                     \
	{                                                                                              \
		if (value == (variable))                                                                   \
			return;                                                                                \
		(variable) = value;                                                                        \
		review_cached_plans();                                                                     \
	}

DEFINE_REPLAN_HOOK(bool, stride_enabled)
DEFINE_REPLAN_HOOK(bool, stride_enable_skip_scan)
DEFINE_REPLAN_HOOK(bool, stride_enable_distinct_scan)
DEFINE_REPLAN_HOOK(bool, stride_enable_ordered_scan)
DEFINE_REPLAN_HOOK(bool, stride_enable_lazy_partitions)
DEFINE_REPLAN_HOOK(int, stride_lazy_partition_threshold)
DEFINE_REPLAN_HOOK(int, stride_partition_locking)

static void
assign_enabled(bool value, void *extra)
{
	replan_for_stride_enabled(value && !stride_in_control_group, extra);
}

static void
assign_in_control_group(bool value, void *extra)
{
	replan_for_stride_enabled(stride_is_switched_on && !value, extra);
}

/* Statements that were prepared without a query id get one by being analysed again. */
static void
assign_track_statements(bool value, void *extra)
{
	if (!value || !stride_preloaded || query_id_enabled || compute_query_id == COMPUTE_QUERY_ID_OFF)
		return;
	EnableQueryId();
	ResetPlanCache();
}

const char *
stride_why_disabled(void)
{
	if (stride_enabled)
		return NULL;
	return stride_is_switched_on ? "this connection is in the control group"
								 : "pg_stride.enabled is off";
}

static void
define_tracking_settings(void)
{
	DefineCustomBoolVariable(
		"pg_stride.track_statements", "Records each statement's time and features.", NULL,
		&stride_track_statements, false, PGC_SUSET, 0, NULL, assign_track_statements, NULL);
	DefineCustomRealVariable("pg_stride.control_fraction",
							 "Sets the share of new connections that run stock code.", NULL,
							 &stride_control_fraction, 0, 0, 1, PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable("pg_stride.in_control_group",
							 "Shows whether this connection runs stock code for comparison.", NULL,
							 &stride_in_control_group, false, PGC_SUSET,
							 GUC_DISALLOW_IN_FILE | GUC_NOT_IN_SAMPLE, NULL,
							 assign_in_control_group, NULL);
	DefineCustomIntVariable("pg_stride.max_statements", "Sets how many statements can be tracked.",
							NULL, &stride_max_statements, DEFAULT_MAX_STATEMENTS, 100, INT_MAX / 2,
							stride_preloaded ? PGC_POSTMASTER : PGC_SUSET, 0, NULL, NULL, NULL);
}

static void
define_bool(const char *name, const char *description, bool *variable, GucBoolAssignHook assign)
{
	DefineCustomBoolVariable(name, description, NULL, variable, true, PGC_USERSET, 0, NULL, assign,
							 NULL);
}

void
stride_define_settings(void (*on_planner_setting)(void))
{
	stride_preloaded = process_shared_preload_libraries_in_progress;
	review_cached_plans = on_planner_setting;

	define_bool("pg_stride.enabled", "Enables pg_stride; off means stock code and stock plans.",
				&stride_is_switched_on, assign_enabled);
	define_bool("pg_stride.enable_key_cache", "Enables the cache of routes and digests.",
				&stride_enable_key_cache, NULL);
	define_bool("pg_stride.enable_slot_guess",
				"Enables the key cache's guesses at a key's place within a leaf.",
				&stride_enable_slot_guess, NULL);
	define_bool("pg_stride.enable_skip_scan",
				"Enables skipping over leading index columns, and its costing.",
				&stride_enable_skip_scan, replan_for_stride_enable_skip_scan);
	define_bool("pg_stride.enable_distinct_scan", "Enables the loose DISTINCT scan.",
				&stride_enable_distinct_scan, replan_for_stride_enable_distinct_scan);
	define_bool("pg_stride.enable_ordered_scan",
				"Enables merging groups, and other ways to the first rows of an order.",
				&stride_enable_ordered_scan, replan_for_stride_enable_ordered_scan);
	define_bool("pg_stride.enable_batched_probes",
				"Enables searching an index for several keys of a join or a list at once.",
				&stride_enable_batched_probes, NULL);
	define_bool("pg_stride.enable_fused_aggregates",
				"Enables computing simple aggregates within an index-only scan.",
				&stride_enable_fused_aggregates, NULL);
	define_bool("pg_stride.enable_short_statements",
				"Enables keeping the executor of a cached plan that is one index scan.",
				&stride_enable_short_statements, NULL);
	define_bool("pg_stride.enable_foreign_key_probe",
				"Enables checking a new row's foreign keys without running a query.",
				&stride_enable_foreign_key_probe, NULL);
	define_bool("pg_stride.enable_prefetch", "Enables read-ahead of index and heap pages.",
				&stride_enable_prefetch, NULL);
	define_bool("pg_stride.enable_lazy_partitions",
				"Enables planning only the partitions that a statement reads.",
				&stride_enable_lazy_partitions, replan_for_stride_enable_lazy_partitions);

	DefineCustomBoolVariable("pg_stride.enable_insert",
							 "Enables pg_stride's own insertion into index pages that have room.",
							 "The pages and the WAL are those that stock code would write.",
							 &stride_enable_insert, false, PGC_SUSET, 0, NULL, NULL, NULL);

	DefineCustomEnumVariable("pg_stride.page_search", "Selects how an index page is searched.",
							 NULL, &stride_page_search, PAGE_SEARCH_AUTO, page_search_names,
							 PGC_USERSET, 0, NULL, NULL, NULL);

	DefineCustomIntVariable(
		"pg_stride.batched_probe_threshold",
		"Sets how many outer rows a nested loop joins before it batches probes.", NULL,
		&stride_batched_probe_threshold, DEFAULT_BATCHED_PROBE_THRESHOLD, 0, INT_MAX, PGC_USERSET,
		0, NULL, NULL, NULL);

	DefineCustomIntVariable(
		"pg_stride.lazy_partition_threshold",
		"Sets the fewest partitions for which only those that are read get planned.", NULL,
		&stride_lazy_partition_threshold, DEFAULT_LAZY_PARTITION_THRESHOLD, 1, INT_MAX, PGC_USERSET,
		0, NULL, replan_for_stride_lazy_partition_threshold, NULL);

	DefineCustomEnumVariable(
		"pg_stride.partition_locking", "Selects when a lazy partition scan locks partitions.",
		"With \"late\", a concurrent change to a partition can cause a serialization failure.",
		&stride_partition_locking, PARTITION_LOCKING_STOCK, partition_locking_names, PGC_USERSET, 0,
		NULL, replan_for_stride_partition_locking, NULL);

	/* Only a preloaded library may define a parameter that is fixed at server start. */
	DefineCustomIntVariable(
		"pg_stride.cache_size", "Sets the memory for routes and digests.",
		"-1 means 5% of shared_buffers, or 4MB for each connection if the library is not preloaded.",
		&stride_cache_size_kb, -1, -1, Min(STRIDE_MAX_CACHE_SIZE_KB, MAX_KILOBYTES),
		stride_preloaded ? PGC_POSTMASTER : PGC_SUSET, GUC_UNIT_KB, NULL, NULL, NULL);

	define_tracking_settings();
	stride_define_pause_setting();
	MarkGUCPrefixReserved("pg_stride");
}

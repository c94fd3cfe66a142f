/*
 * counters.h
 *		What our engine has done for each index, over all connections.
 */
#ifndef STRIDE_BASE_COUNTERS_H
#define STRIDE_BASE_COUNTERS_H

#include "utils/relcache.h"

#include "base/fallback.h"

/* In the order of pg_stat_stride's columns. */
typedef enum Counter
{
	COUNTER_SCANS,
	COUNTER_FALLBACK_SCANS,
	COUNTER_CACHE_HITS,
	COUNTER_CACHE_MISSES,
	COUNTER_PAGES_SKIPPED,
	COUNTER_PAGES_PREFETCHED,
	COUNTER_HEAP_PAGES_PREFETCHED,
	COUNTER_BATCHED_PROBES,
	COUNTER_FUSED_ROWS,
	COUNTER_SHORT_STATEMENTS,
	COUNTER_INSERTS,
	COUNTER_FALLBACK_INSERTS,
	COUNTER_FOREIGN_KEY_CHECKS,
	COUNTER_FALLBACK_FOREIGN_KEY_CHECKS,
	COUNTER_DISTINCT_SCANS,
	COUNTER_MERGE_SCANS,
	COUNTER_NULLS_SCANS,
	COUNTER_OFFSET_SCANS,
	COUNTER_KEYSET_SCANS,
	COUNTER_PLANS_GIVEN_UP,

	/* These are a partitioned table's, where all others are an index's. */
	COUNTER_REMEMBERED_PLANS,
	COUNTER_EARLY_PRUNINGS,
	COUNTER_LAZY_SCANS,
	NUM_COUNTERS
} Counter;

/* The others are counted outside any index scan. */
#define NUM_SCAN_COUNTERS COUNTER_SHORT_STATEMENTS

typedef struct ScanCounters
{
	uint64 counts[NUM_COUNTERS];
	Fallback last_fallback;
	Oid disordered_file; /* the index's file number, if its entries were out of order */
} ScanCounters;

extern Size stride_counters_shmem_size(void);
extern void stride_counters_shmem_init(void *memory, bool found);

/* Adds to, or reads, the counters of an index of this database. */
extern void stride_counters_add(Oid index, const ScanCounters *counters);
extern ScanCounters stride_counters_read(Oid index);

/* Also notes the feature that the counter stands for. */
extern void stride_count(Oid relation, Counter counter, uint64 count);

/* Whether a scan has said so of the index's present file, which REINDEX replaces. */
extern bool stride_was_seen_out_of_order(Relation index);

/* Over all databases, dropped and untracked indexes included. */
extern ScanCounters stride_counters_total(void);
extern void stride_counters_reset(void);

#endif

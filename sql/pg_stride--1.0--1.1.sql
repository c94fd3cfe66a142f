\echo Use "ALTER EXTENSION pg_stride UPDATE TO '1.1'" to load this file. \quit

CREATE FUNCTION pg_stride_index_orderings(
    indexrelid oid,
    OUT ordered_scan boolean,
    OUT merge_scan boolean)
AS 'MODULE_PATHNAME' LANGUAGE c STRICT PARALLEL RESTRICTED;

CREATE OR REPLACE VIEW pg_stride_indexes AS
SELECT b.*, f.*, o.*
FROM pg_stride_btrees b, pg_stride_index_features(b.indexrelid) f,
     pg_stride_index_orderings(b.indexrelid) o
WHERE f.accelerated IS NOT NULL;

CREATE FUNCTION pg_stride_executor_counters(
    indexrelid oid,
    OUT batched_probes bigint,
    OUT fused_rows bigint)
AS 'MODULE_PATHNAME' LANGUAGE c STRICT PARALLEL RESTRICTED;

CREATE OR REPLACE VIEW pg_stat_stride AS
SELECT b.*, s.scans, s.fallback_scans, s.last_fallback_reason, s.cache_hits, s.cache_misses,
       s.pages_skipped, s.pages_prefetched, s.heap_pages_prefetched, e.*
FROM pg_stride_btrees b, pg_stride_index_counters(b.indexrelid) s,
     pg_stride_executor_counters(b.indexrelid) e;

\echo Use "ALTER EXTENSION pg_stride UPDATE TO '1.1'" to load this file. \quit

CREATE FUNCTION pg_stride_index_orderings(
    indexrelid oid,
    OUT ordered_scan boolean,
    OUT merge_scan boolean)
AS 'MODULE_PATHNAME' LANGUAGE c STRICT PARALLEL RESTRICTED;

CREATE FUNCTION pg_stride_index_insertion(
    indexrelid oid,
    OUT leaf_insert boolean,
    OUT why_not_insert text)
AS 'MODULE_PATHNAME' LANGUAGE c STRICT PARALLEL RESTRICTED;

CREATE FUNCTION pg_stride_index_short_statements(
    indexrelid oid,
    OUT short_statements boolean,
    OUT why_not_short_statements text)
AS 'MODULE_PATHNAME' LANGUAGE c STRICT PARALLEL RESTRICTED;

CREATE FUNCTION pg_stride_why_not_probed(constraint_oid oid) RETURNS text
AS 'MODULE_PATHNAME' LANGUAGE c STRICT PARALLEL RESTRICTED;

CREATE OR REPLACE VIEW pg_stride_indexes AS
SELECT b.*, f.*, o.*, i.*, k.foreign_key_probe, k.why_not_foreign_key, s.*
FROM pg_stride_btrees b
LEFT JOIN (
    SELECT c.conindid, bool_and(why IS NULL) AS foreign_key_probe,
           string_agg(DISTINCT why, '; ') AS why_not_foreign_key
    FROM pg_catalog.pg_constraint c, pg_stride_why_not_probed(c.oid) why
    WHERE c.contype = 'f'
    GROUP BY c.conindid) k ON k.conindid = b.indexrelid,
     pg_stride_index_features(b.indexrelid) f, pg_stride_index_orderings(b.indexrelid) o,
     pg_stride_index_insertion(b.indexrelid) i, pg_stride_index_short_statements(b.indexrelid) s
WHERE f.accelerated IS NOT NULL;

CREATE FUNCTION pg_stride_executor_counters(
    indexrelid oid,
    OUT batched_probes bigint,
    OUT fused_rows bigint,
    OUT short_statements bigint)
AS 'MODULE_PATHNAME' LANGUAGE c STRICT PARALLEL RESTRICTED;

CREATE FUNCTION pg_stride_write_counters(
    indexrelid oid,
    OUT inserts bigint,
    OUT fallback_inserts bigint,
    OUT foreign_key_checks bigint,
    OUT fallback_foreign_key_checks bigint)
AS 'MODULE_PATHNAME' LANGUAGE c STRICT PARALLEL RESTRICTED;

CREATE OR REPLACE VIEW pg_stat_stride AS
SELECT b.*, s.scans, s.fallback_scans, s.last_fallback_reason, s.cache_hits, s.cache_misses,
       s.pages_skipped, s.pages_prefetched, s.heap_pages_prefetched, e.*, w.*
FROM pg_stride_btrees b, pg_stride_index_counters(b.indexrelid) s,
     pg_stride_executor_counters(b.indexrelid) e, pg_stride_write_counters(b.indexrelid) w;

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

CREATE FUNCTION pg_stride_plan_counters(
    indexrelid oid,
    OUT distinct_scans bigint,
    OUT merge_scans bigint,
    OUT nulls_scans bigint,
    OUT offset_scans bigint,
    OUT keyset_scans bigint,
    OUT plans_given_up bigint)
AS 'MODULE_PATHNAME' LANGUAGE c STRICT PARALLEL RESTRICTED;

CREATE FUNCTION pg_stride_partition_counters(
    relid oid,
    OUT remembered_plans bigint,
    OUT early_prunings bigint,
    OUT lazy_scans bigint)
AS 'MODULE_PATHNAME' LANGUAGE c STRICT PARALLEL RESTRICTED;

CREATE FUNCTION pg_stride_statements(
    OUT userid oid,
    OUT dbid oid,
    OUT queryid bigint,
    OUT features text[],
    OUT calls bigint,
    OUT mean_ms float8,
    OUT control_calls bigint,
    OUT control_mean_ms float8,
    OUT speedup float8,
    OUT speedup_low float8,
    OUT speedup_high float8,
    OUT conclusive boolean)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE c PARALLEL RESTRICTED;

CREATE FUNCTION pg_stride_reset_statements() RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE c PARALLEL RESTRICTED;

REVOKE ALL ON FUNCTION pg_stride_reset_statements() FROM PUBLIC;

-- A call with only a query and runs fits both forms of pg_stride_compare. PostgreSQL prefers text
-- to a domain over it, so such a call takes the short form and keeps its five columns.
CREATE DOMAIN pg_stride_query_text AS text;

CREATE FUNCTION pg_stride_compare(
    query pg_stride_query_text,
    runs int DEFAULT 5,
    params text[] DEFAULT NULL,
    prepared boolean DEFAULT false,
    writes boolean DEFAULT false,
    OUT stock_ms float8,
    OUT stride_ms float8,
    OUT speedup float8,
    OUT rows bigint,
    OUT same_result boolean,
    OUT features text[])
AS 'MODULE_PATHNAME' LANGUAGE c PARALLEL UNSAFE;

CREATE OR REPLACE VIEW pg_stat_stride AS
SELECT b.*, s.scans, s.fallback_scans, s.last_fallback_reason, s.cache_hits, s.cache_misses,
       s.pages_skipped, s.pages_prefetched, s.heap_pages_prefetched, e.*, w.*, p.*
FROM pg_stride_btrees b, pg_stride_index_counters(b.indexrelid) s,
     pg_stride_executor_counters(b.indexrelid) e, pg_stride_write_counters(b.indexrelid) w,
     pg_stride_plan_counters(b.indexrelid) p;

CREATE VIEW pg_stat_stride_rollup WITH (security_invoker) AS
SELECT c.oid AS indexrelid, t.oid AS relid, n.nspname AS schemaname, t.relname,
       c.relname AS indexrelname, count(*) FILTER (WHERE s.indexrelid <> c.oid) AS partitions,
       sum(s.scans)::bigint AS scans,
       sum(s.fallback_scans)::bigint AS fallback_scans,
       string_agg(DISTINCT s.last_fallback_reason, '; ') AS last_fallback_reason,
       sum(s.cache_hits)::bigint AS cache_hits,
       sum(s.cache_misses)::bigint AS cache_misses,
       sum(s.pages_skipped)::bigint AS pages_skipped,
       sum(s.pages_prefetched)::bigint AS pages_prefetched,
       sum(s.heap_pages_prefetched)::bigint AS heap_pages_prefetched,
       sum(s.batched_probes)::bigint AS batched_probes,
       sum(s.fused_rows)::bigint AS fused_rows,
       sum(s.short_statements)::bigint AS short_statements,
       sum(s.inserts)::bigint AS inserts,
       sum(s.fallback_inserts)::bigint AS fallback_inserts,
       sum(s.foreign_key_checks)::bigint AS foreign_key_checks,
       sum(s.fallback_foreign_key_checks)::bigint AS fallback_foreign_key_checks,
       sum(s.distinct_scans)::bigint AS distinct_scans,
       sum(s.merge_scans)::bigint AS merge_scans,
       sum(s.nulls_scans)::bigint AS nulls_scans,
       sum(s.offset_scans)::bigint AS offset_scans,
       sum(s.keyset_scans)::bigint AS keyset_scans,
       sum(s.plans_given_up)::bigint AS plans_given_up
FROM pg_stat_stride s
JOIN pg_catalog.pg_index i
  ON i.indexrelid = coalesce(pg_catalog.pg_partition_root(s.indexrelid)::oid, s.indexrelid)
JOIN pg_catalog.pg_class c ON c.oid = i.indexrelid
JOIN pg_catalog.pg_class t ON t.oid = i.indrelid
JOIN pg_catalog.pg_namespace n ON n.oid = t.relnamespace
GROUP BY 1, 2, 3, 4, 5;

CREATE VIEW pg_stat_stride_partitioned AS
SELECT t.oid AS relid, n.nspname AS schemaname, t.relname, p.*
FROM pg_catalog.pg_class t
JOIN pg_catalog.pg_namespace n ON n.oid = t.relnamespace, pg_stride_partition_counters(t.oid) p
WHERE t.relkind = 'p';

CREATE VIEW pg_stat_stride_statements AS
SELECT * FROM pg_stride_statements();

GRANT SELECT ON pg_stat_stride_rollup, pg_stat_stride_partitioned, pg_stat_stride_statements
TO PUBLIC;

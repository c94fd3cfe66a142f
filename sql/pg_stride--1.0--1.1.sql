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

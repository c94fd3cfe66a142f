"""What the engine's tests share: forcing a kind of scan, and comparing many queries at once."""

import pytest

from helpers import counting, explain, settings, text_rows, value

PLAIN = "Index Scan"
INDEX_ONLY = "Index Only Scan"
BITMAP = "Bitmap Heap Scan"

each_scan_kind = pytest.mark.parametrize(
    "kind", [PLAIN, INDEX_ONLY, BITMAP], ids=["plain", "index-only", "bitmap"]
)
each_ordered_kind = pytest.mark.parametrize(
    "kind", [PLAIN, INDEX_ONLY], ids=["plain", "index-only"]
)

STOCK = {"pg_stride.enabled": "off"}


def force(db, kind):
    """Leave the planner one way to read a table, for the rest of the session."""
    db.execute(f"""
        SET enable_seqscan = off;
        SET enable_sort = off;
        SET enable_memoize = off;
        SET max_parallel_workers_per_gather = 0;
        SET enable_indexscan = {kind != BITMAP};
        SET enable_indexonlyscan = {kind == INDEX_ONLY};
        SET enable_bitmapscan = {kind == BITMAP}""")


def assert_same_results(db, queries, kind):
    """Check that queries run as our scans of this kind, and give stock's rows in stock's order."""

    def results():
        summary = "SELECT count(*), md5(string_agg(q::text, ';')) FROM ({}) q"
        return {query: text_rows(db, summary.format(query)) for query in queries}

    for query in queries:
        assert kind in explain(db, query), query
    with settings(db, STOCK):
        expected = results()
    with counting(db) as grown:
        assert results() == expected
    assert grown["scans"] >= len(queries)
    assert grown["fallback_scans"] == 0


def analyzed(db, query, options="TIMING OFF"):
    """The top node of EXPLAIN ANALYZE, as a dict."""
    return value(db, f"EXPLAIN (ANALYZE, FORMAT JSON, {options}) {query}")[0]["Plan"]


def last_fallback(db, index):
    query = "SELECT last_fallback_reason FROM pg_stat_stride WHERE indexrelid = %s::regclass"
    return value(db, query, [index])


def prefer_parallel_scans(db):
    db.execute("""
        SET max_parallel_workers_per_gather = 1;
        SET parallel_setup_cost = 0;
        SET parallel_tuple_cost = 0;
        SET min_parallel_index_scan_size = 0;
        SET min_parallel_table_scan_size = 0""")


def create_integer_class(db, name, comparison, operators=("<", "<=", "=", ">=", ">")):
    """An operator class for int4, in a family of its own."""
    members = "".join(f"OPERATOR {n} {operator}, " for n, operator in enumerate(operators, 1))
    db.execute(
        f"CREATE OPERATOR CLASS {name} FOR TYPE int4 USING btree"
        f" AS {members} FUNCTION 1 {comparison}(int4, int4)"
    )

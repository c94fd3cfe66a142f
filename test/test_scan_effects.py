"""What a scan leaves behind, which must be what stock leaves: dead-item hints and statistics."""

import pytest

from support.counters import counting, engine_scans
from support.executor import force_batching
from support.plans import executed_nodes, executed_plan
from support.queries import rows, value
from support.settings import (
    BITMAP,
    PLAIN,
    STOCK,
    each_ordered_kind,
    each_scan_kind,
    force,
    settings,
)

DEAD_ITEMS = """
    SELECT block, itemoffset
    FROM generate_series(1, pg_relation_size('h_k') / 8192 - 1) block,
         bt_page_items('h_k', block)
    WHERE dead ORDER BY 1, 2"""

STATISTICS = ("numscans", "tuples_returned", "tuples_fetched", "blocks_fetched", "blocks_hit")


@pytest.fixture(scope="module", autouse=True)
def tables(load_module):
    load_module("""
        CREATE EXTENSION pageinspect;
        CREATE TABLE t AS SELECT g / 2 AS k, g AS id FROM generate_series(0, 5999) g;
        CREATE INDEX ON t (k)""")


def hints_after(db, script, key, persistence=""):
    """Run a script on a new table with dead rows, and list the items that it marked dead."""
    db.execute(f"""
        DROP TABLE IF EXISTS h;
        CREATE {persistence} TABLE h AS SELECT g AS id, {key} AS k FROM generate_series(0, 1999) g;
        CREATE INDEX h_k ON h (k) WITH (fillfactor = 30)""")

    # With five rows to a key, some posting lists die wholly and others in part.
    db.execute("DELETE FROM h WHERE id % 20 < 8 OR id BETWEEN 700 AND 1200")
    with counting(db, "h_k") as grown:
        db.execute(script)
    return rows(db, DEAD_ITEMS), grown["scans"]


def assert_same_hints(db, script, key, persistence=""):
    with settings(db, STOCK):
        expected, _ = hints_after(db, script, key, persistence)
    actual, scans = hints_after(db, script, key, persistence)
    assert scans > 0
    assert actual == expected
    return actual


each_tuple_form = pytest.mark.parametrize("key", ["g", "g / 5"], ids=["single", "postings"])


@each_tuple_form
@pytest.mark.parametrize(
    "script",
    [
        "SELECT k FROM h WHERE k > 10 ORDER BY k",
        "SELECT k FROM h WHERE k < 390 ORDER BY k DESC",
        "SELECT k FROM h ORDER BY k LIMIT 30",
        "SELECT (SELECT count(*) FROM h WHERE k = g) FROM generate_series(0, 400, 3) g",
        "BEGIN; DECLARE c SCROLL CURSOR FOR SELECT k FROM h ORDER BY k;"
        " MOVE 300 FROM c; MOVE BACKWARD 200 FROM c; COMMIT",
    ],
    ids=["forward", "backward", "stopped-early", "rescans", "reversed"],
)
def test_hints(module_db, key, script):
    force(module_db, PLAIN)
    assert assert_same_hints(module_db, script, key)


@each_ordered_kind
@pytest.mark.parametrize("persistence", ["", "UNLOGGED", "TEMP"])
def test_hints_with_and_without_a_pin(module_db, persistence, kind):
    force(module_db, kind)
    assert assert_same_hints(module_db, "SELECT k FROM h ORDER BY k", "g / 5", persistence)


@each_ordered_kind
@pytest.mark.parametrize("persistence", ["", "UNLOGGED"])
def test_hints_of_batched_probes(module_db, persistence, kind):
    force(module_db, kind)
    force_batching(module_db)
    module_db.execute("DROP TABLE IF EXISTS h")
    join = "SELECT count(k) FROM generate_series(0, 399) g LEFT JOIN h ON k = g"
    with counting(module_db) as grown:
        assert assert_same_hints(module_db, join, "g / 5", persistence)
    assert grown["batched_probes"] == 400


def test_batched_probes_prune_the_heap(module_db):
    force(module_db, PLAIN)
    force_batching(module_db)
    module_db.execute("""
        CREATE TABLE pruned AS SELECT g AS k, 0 AS v FROM generate_series(1, 2000) g;
        CREATE INDEX ON pruned (k)""")
    module_db.execute("DELETE FROM pruned WHERE k + 0 > 1000")
    join = "SELECT count(v) FROM generate_series(1, 2000) g LEFT JOIN pruned ON k = g"
    with counting(module_db) as grown:
        assert rows(module_db, join) == [(1000,)]
    assert grown["batched_probes"] == 2000
    stored = "SELECT count(t_xmin) FROM heap_page_items(get_raw_page('pruned', 6))"
    assert rows(module_db, stored) == [(0,)]


def test_bitmap_scan_sets_no_hints(module_db):
    force(module_db, BITMAP)
    assert assert_same_hints(module_db, "SELECT k FROM h WHERE k > 10", "g") == []


def test_no_hints_for_rows_that_someone_still_sees(server, module_database, module_db):
    force(module_db, PLAIN)
    with server.connect(module_database) as reader:
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        assert assert_same_hints(module_db, "SELECT k FROM h ORDER BY k", "g") == []


def statistics_of(db, query, index="t_k_idx"):
    """What a query adds to the index's row in pg_stat_all_indexes and pg_statio_all_indexes."""
    columns = ", ".join(f"pg_stat_get_xact_{name}('{index}'::regclass)" for name in STATISTICS)
    with db.transaction():
        (before,) = rows(db, f"SELECT {columns}")
        db.execute(query)
        (after,) = rows(db, f"SELECT {columns}")
    return {name: new - old for name, new, old in zip(STATISTICS, after, before, strict=True)}


@each_scan_kind
def test_hinted_items_are_passed_over(module_db, kind):
    force(module_db, PLAIN)
    hints_after(module_db, "SELECT k FROM h ORDER BY k", "g")
    force(module_db, kind)
    query = "SELECT count(*) FROM h WHERE k IS NOT NULL"
    assert statistics_of(module_db, query, "h_k")["tuples_returned"] == value(module_db, query)


def statistics_both_ways(db, query, kind):
    force(db, kind)
    db.execute("SET pg_stride.enable_key_cache = off")
    with settings(db, STOCK):
        db.execute(query)
        stocks = statistics_of(db, query)
    with engine_scans(db):
        ours = statistics_of(db, query)
    return ours, stocks


def probes(count):
    return f"SELECT (SELECT sum(k) FROM t WHERE k = g) FROM generate_series(1001, {1000 + count}) g"


@each_scan_kind
@pytest.mark.parametrize(
    "query",
    [
        "SELECT k FROM t WHERE k = 1500",
        "SELECT k FROM t WHERE k BETWEEN 500 AND 2500",
        "SELECT k FROM t WHERE k = 5000",
        "SELECT k FROM t WHERE k = (SELECT NULL::int)",
        probes(600),
    ],
    ids=["point", "range", "absent", "null", "rescans"],
)
def test_statistics_are_stocks(module_db, query, kind):
    ours, stocks = statistics_both_ways(module_db, query, kind)
    assert ours == stocks


@each_ordered_kind
def test_statistics_of_a_backward_scan(module_db, kind):
    """Before 18, stock pins a leaf again to read its left link."""
    query = "SELECT k FROM t WHERE k < 2500 ORDER BY k DESC"
    ours, stocks = statistics_both_ways(module_db, query, kind)
    for name in ("blocks_fetched", "blocks_hit"):
        assert stocks[name] / 2 <= ours.pop(name) <= stocks.pop(name)
    assert ours == stocks


def test_cached_probes_count_their_one_block(module_db):
    force(module_db, PLAIN)
    module_db.execute(probes(10))
    with counting(module_db) as grown:
        counted = statistics_of(module_db, probes(10))
    assert grown["cache_hits"] == 10
    assert counted == dict(zip(STATISTICS, (10, 20, 20, 10, 10), strict=True))


@each_scan_kind
def test_index_searches(module_db, postgres, kind):
    if postgres.major < 18:
        pytest.skip("EXPLAIN shows Index Searches from 18 on")
    force(module_db, kind)
    with counting(module_db) as grown:
        nodes = executed_nodes(module_db, probes(70))
    (node,) = (node for node in nodes if "Index Searches" in node)
    assert node["Index Searches"] == grown["scans"] == 70


@pytest.mark.parametrize(("key", "direction"), [(3, "DESC"), (1, "ASC")])
def test_a_probe_stops_at_another_keys_dead_entries(db, key, direction):
    db.execute("""
        CREATE TABLE jobs AS SELECT state, generate_series(1, count) AS id
            FROM (VALUES (1, 5), (2, 20000), (3, 5)) states(state, count);
        CREATE INDEX ON jobs (state, id);
        DELETE FROM jobs WHERE state = 2""")
    force(db, PLAIN)
    assert value(db, "SELECT count(*) FROM jobs WHERE state = 2") == 0
    query = f"SELECT id FROM jobs WHERE state = {key} ORDER BY id {direction}"
    with counting(db) as grown:
        assert executed_plan(db, query)["Shared Hit Blocks"] < 8
    assert grown["scans"] == 1

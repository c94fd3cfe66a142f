"""Parallel index scans on our engine: each row comes once, whichever process reads its leaf."""

import pytest

from support.counters import counting, last_fallback
from support.oracles import assert_same_rows, sequential_rows
from support.plans import explain
from support.queries import execute_or_skip, text_rows, value
from support.settings import PLAIN, each_ordered_kind, force, prefer_parallel_scans

# A process naps now and then, so that the others get leaves too.
SCHEMA = """
    CREATE TABLE t AS SELECT nullif(g / 1000, 17) AS a, g % 1000 AS b, 'w' || g / 1000 AS word
    FROM generate_series(0, 29999) g;
    CREATE INDEX t_a_b ON t (a, b) WITH (fillfactor = 10);
    ALTER TABLE t SET (parallel_workers = 2);
    CREATE TABLE short AS SELECT g / 5 AS a, g % 5 AS b FROM generate_series(0, 29999) g;
    CREATE INDEX ON short (a DESC, b);
    CREATE FUNCTION reader(n int) RETURNS int PARALLEL SAFE COST 1e6 LANGUAGE plpgsql AS $$
        BEGIN PERFORM pg_sleep(0.001) WHERE n % 50 = 0; RETURN pg_backend_pid(); END $$;
"""

CONDITIONS = [
    "a >= 0",
    "a = 5",
    "a IS NULL",
    "a BETWEEN 3 AND 20 AND b > 900",
    "a IN (1, 2, 9, 25, 99)",
    "a IN (1, 9, 25) AND b IN (0, 1, 500, 999)",
    "b = 500",
    "b IN (0, 999)",
    "(a, b) > (20, 500)",
    "a > 99",
    "a = 5 AND b > 9 AND b < 3",
]


@pytest.fixture(scope="module", autouse=True)
def tables(load_module):
    load_module(SCHEMA)


@pytest.fixture
def db(module_db):
    force(module_db, PLAIN)
    prefer_parallel_scans(module_db, workers=2)
    module_db.execute("SET cpu_tuple_cost = 10; SET pg_stride.enable_ordered_scan = off")
    return module_db


def assert_parallel_rows(db, query):
    assert "Parallel Index" in explain(db, query)
    with counting(db) as grown:
        actual = text_rows(db, query)
    assert actual == sequential_rows(db, query)
    assert grown["scans"] > 0 == grown["fallback_scans"]
    return grown


@each_ordered_kind
@pytest.mark.parametrize("direction", ["ASC", "DESC"])
@pytest.mark.parametrize("condition", CONDITIONS)
def test_rows(db, condition, direction, kind):
    db.execute(f"SET enable_indexonlyscan = {'Only' in kind}")
    order = f"a {direction}, b {direction}"
    assert_parallel_rows(
        db, f"SELECT a, b FROM t WHERE {condition} AND reader(b) > 0 ORDER BY {order}"
    )


def test_short_groups(db):
    assert_parallel_rows(db, "SELECT count(*), sum(a) FROM short WHERE b = 1")


@pytest.mark.parametrize("condition", ["a >= 0", "b = 500"])
def test_several_processes_take_part(db, condition):
    db.execute("SET parallel_leader_participation = off")
    query = f"""SELECT count(DISTINCT pid) FROM (
                    SELECT reader(b) AS pid, pg_sleep((b = 500)::int * 0.02) FROM t
                    WHERE {condition} AND reader(b + 1) > 0 OFFSET 0) s"""
    assert "Parallel Index" in explain(db, query)
    with counting(db) as grown:
        assert value(db, query) == 2
    assert grown["scans"] == 2
    assert (grown["pages_skipped"] > 500) == (condition == "b = 500")


@pytest.mark.parametrize("direction", ["ASC", "DESC"])
@pytest.mark.parametrize("condition", ["b = 500", "word IN ('w1', 'w22', 'w7') AND b < 990"])
def test_an_order_that_can_change(db, condition, direction):
    """Only the first move descends. A later descent could land on another process's leaf."""
    with db.transaction(force_rollback=True):
        execute_or_skip(db, "CREATE COLLATION english (provider = icu, locale = 'en')")
        db.execute("""CREATE TABLE words AS SELECT word COLLATE english, b FROM t;
                      CREATE INDEX ON words (word, b) WITH (fillfactor = 10); ANALYZE words""")
        order = f"word {direction}, b {direction}"
        query = f"SELECT * FROM words WHERE {condition} AND reader(b) > 0 ORDER BY {order}"
        grown = assert_parallel_rows(db, query)
    assert grown["pages_skipped"] > 100
    assert grown["cache_hits"] + grown["cache_misses"] == 1


def test_rescans(db):
    db.execute("SET enable_material = off; SET enable_memoize = off")
    query = """SELECT * FROM (SELECT count(*), sum(b) FROM t WHERE a IN (2, 7) AND b > 5) s
               RIGHT JOIN generate_series(1, 4) g ON true"""
    assert assert_parallel_rows(db, query)["scans"] >= 4


def test_all_processes_fall_back_together(db, postgres):
    if postgres.major < 18:
        pytest.skip("only from 18 does a setting make a scan fall back")
    db.execute("SET pg_stride.enable_skip_scan = off; SET enable_material = off")
    query = """SELECT * FROM (SELECT count(*), sum(a) FROM t WHERE b < 500) s
               RIGHT JOIN generate_series(1, 3) g ON true"""
    assert "Parallel Index" in explain(db, query)
    with counting(db) as grown:
        assert_same_rows(db, query, ours=False)
    assert grown["scans"] == 0 < grown["fallback_scans"]
    assert "stock code can skip" in last_fallback(db, "t_a_b")


def test_switched_off_on_an_attached_index(db):
    query = "SELECT count(*), sum(b) FROM t WHERE a > 3"
    assert_parallel_rows(db, query)
    db.execute("SET pg_stride.enabled = off")
    with counting(db) as grown:
        assert text_rows(db, query) == [("25000", "12487500")]
    assert grown["scans"] == 0


def test_only_the_workers_have_the_library(make_server):
    """The leader loads it too late for its own executor, so the scan's memory is stock's."""
    server = make_server(preload=False)
    with server.connect() as db:
        db.execute(SCHEMA)
        db.execute("VACUUM ANALYZE")
    with server.connect() as db:
        force(db, PLAIN)
        prefer_parallel_scans(db, workers=2)
        query = """SELECT count(*), (SELECT scans FROM pg_stride_totals()) FROM t
                   WHERE a > 3 AND reader(b) > 0"""
        assert text_rows(db, query) == [("25000", "0")]
        assert "Parallel Index" in explain(db, query)

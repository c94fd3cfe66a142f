"""Aggregates that are computed within an index-only scan, compared with stock."""

import pytest

from support.counters import counting
from support.executor import assert_runs_as_stock
from support.oracles import assert_same_rows
from support.plans import executed_nodes, explain
from support.queries import rows, value
from support.settings import INDEX_ONLY, STOCK, force, prefer_parallel_scans, settings

# "huge" is near the limits of its type, so that a leaf's sum exceeds them.
SCHEMA = """
    CREATE TABLE t AS SELECT
        nullif(g / 1000, 3) AS a, g % 1000 AS b, nullif(g % 7 - 3, 0)::int2 AS small,
        (2 ^ 62)::int8 * (g / 700 % 3 - 1) + g AS huge, hashint4(g) AS any_int,
        'w' || g / 400 AS word, date '1999-06-01' + g % 900 AS day, NULL::int AS nothing
    FROM generate_series(1, 12000) g;
    CREATE INDEX ON t (a, b) INCLUDE (small, huge, word, any_int, day, nothing);
    CREATE TABLE words AS SELECT word, small FROM t;
    CREATE INDEX ON words (word DESC, small);
    CREATE TABLE amounts AS
        SELECT round(g / 500, g / 50 % 3) AS amount FROM generate_series(1, 3000) g;
    CREATE INDEX ON amounts (amount);
"""

AGGREGATES = ", ".join(
    ["count(*), count(1), count(a), count(word), count(nothing), min(day), max(day)"]
    + [
        f"sum({column}), min({column}), max({column})"
        for column in ("b", "small", "huge", "any_int", "nothing")
    ]
)


@pytest.fixture(scope="module", autouse=True)
def tables(load_module):
    load_module(SCHEMA)


@pytest.fixture
def db(module_db):
    force(module_db, INDEX_ONLY)
    module_db.execute("SET pg_stride.enable_distinct_scan = off")
    return module_db


def assert_fused(db, query):
    return assert_runs_as_stock(db, query, "fused_rows")


@pytest.mark.parametrize(
    "condition",
    ["true", "a BETWEEN 2 AND 7", "a IN (1, 5, 9)", "b < 100", "a IS NULL", "a = 5 AND b > 10"],
)
@pytest.mark.parametrize("grouping", ["", "GROUP BY a", "GROUP BY a ORDER BY a DESC"])
def test_aggregates(db, condition, grouping):
    db.execute("SET enable_hashagg = off")
    assert_fused(db, f"SELECT {AGGREGATES} FROM t WHERE {condition} {grouping}")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT a, sum(b) FROM t GROUP BY a HAVING count(*) = 1000 AND min(huge) > 0 LIMIT 2",
        "SELECT word, count(*), sum(small) FROM words GROUP BY word",
        "SELECT word, small, count(*) FROM words GROUP BY 1, 2 ORDER BY word DESC, small",
        "SELECT count(*), max(small) FROM words WHERE (word, small) > ('w2', 1)",
        "SELECT amount, count(*) FROM amounts GROUP BY amount",
        "SELECT g, (SELECT sum(huge) FROM t WHERE a = g) FROM generate_series(0, 13) g",
    ],
    ids=["having", "text", "two-columns", "row", "equal-but-not-alike", "rescans"],
)
def test_groups(db, query):
    db.execute("SET enable_hashagg = off")
    assert assert_fused(db, query)


@pytest.mark.parametrize("grouping", ["", "GROUP BY a"])
def test_partitions(db, grouping):
    """The second has its columns in another order."""
    db.execute("""
        CREATE DOMAIN pg_temp.quantity AS int CHECK (VALUE > 0);
        CREATE TEMP TABLE p (a int, b pg_temp.quantity) PARTITION BY RANGE (b);
        CREATE TEMP TABLE p1 PARTITION OF p FOR VALUES FROM (1) TO (1500);
        CREATE TEMP TABLE p2 (b pg_temp.quantity, a int);
        ALTER TABLE p ATTACH PARTITION p2 DEFAULT;
        INSERT INTO p SELECT g / 1000, g FROM generate_series(1, 4000) g;
        CREATE INDEX ON p (a, b)""")
    db.execute("VACUUM ANALYZE p")
    with counting(db, "p2_a_b_idx") as grown:
        assert_fused(db, f"SELECT count(*), sum(b), min(a) FROM p {grouping}")
    assert grown["fused_rows"] > 2000


@pytest.mark.parametrize("groups", [7, 14, 28])
def test_hashed_groups_come_in_stocks_order(db, groups):
    """The last group fills the hash table, which only a later lookup then grows."""
    db.execute(f"""
        CREATE TEMP TABLE s AS SELECT 1 AS a, g / 10 AS b FROM generate_series(0, {groups}0 - 1) g;
        CREATE INDEX ON s (a, b)""")
    db.execute("VACUUM ANALYZE s")
    query = "SELECT b, count(*) FROM s GROUP BY b"
    assert "HashAggregate" in explain(db, query)
    assert len(assert_fused(db, query)) == groups


def test_hashed_groups_that_spill(db):
    db.execute("""
        CREATE TEMP TABLE s AS SELECT 1 AS a, g / 5 AS b, g AS c FROM generate_series(1, 50000) g;
        CREATE INDEX ON s (a, b, c);
        SET work_mem = '64kB'""")
    db.execute("VACUUM ANALYZE s")
    query = "SELECT b, count(*), sum(c), min(c) FROM s GROUP BY b"
    assert executed_nodes(db, query)[0]["HashAgg Batches"] > 1
    assert len(assert_fused(db, query)) == 10001


@pytest.mark.parametrize(
    "query",
    [
        "SELECT sum(huge), avg(huge) FROM t",
        "SELECT count(*) FILTER (WHERE b > 5) FROM t",
        "SELECT count(DISTINCT b) FROM t",
        "SELECT count(NULL::int) FROM t",
        "SELECT sum(b + 1) FROM t",
        "SELECT count(*) FROM t WHERE small > 0",
        "SELECT a, count(*) FROM t GROUP BY ROLLUP (a)",
        "SELECT small, count(*) FROM t GROUP BY small",
        "SELECT b / 100, count(*) FROM t GROUP BY 1",
    ],
)
def test_other_aggregates_take_each_row(db, query):
    assert_runs_as_stock(db, query, "fused_rows", grows=False)


def test_rows_on_changed_pages_are_checked_one_by_one(db):
    query = f"SELECT {AGGREGATES} FROM t"
    with db.transaction(force_rollback=True):
        db.execute("DELETE FROM t WHERE b % 300 = 0; UPDATE t SET huge = 1 WHERE b = 500")
        assert assert_fused(db, query)[0][0] == "11952"
        with settings(db, STOCK):
            expected = executed_nodes(db, query)[-1]["Heap Fetches"]
        assert executed_nodes(db, query)[-1]["Heap Fetches"] == expected > 0
    db.execute("VACUUM t")


def test_entries_are_counted_as_read(db):
    read = "SELECT pg_stat_get_xact_tuples_returned('amounts_amount_idx'::regclass)"
    with counting(db) as grown, db.transaction():
        before = value(db, read)
        assert value(db, "SELECT count(*) FROM amounts") == 3000
        assert value(db, read) - before == 3000
    assert 2900 < grown["fused_rows"] < 3000


def test_predicate_locks_are_stocks(db):
    def locks():
        db.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
        db.execute("SELECT count(*) FROM amounts WHERE amount = 2")
        taken = rows(
            db,
            "SELECT locktype, relation, page FROM pg_locks"
            " WHERE mode = 'SIReadLock' AND pid = pg_backend_pid() ORDER BY 1, 2, 3",
        )
        db.execute("ROLLBACK")
        return taken

    with settings(db, STOCK):
        expected = locks()
    with counting(db) as grown:
        assert locks() == expected
    assert grown["fused_rows"] > 400


def test_partial_aggregates(db):
    prefer_parallel_scans(db, workers=2)
    query = f"SELECT {AGGREGATES} FROM t"
    assert "Partial Aggregate" in explain(db, query)
    with counting(db) as grown:
        assert_same_rows(db, query)
    assert grown["fused_rows"] > 11000


def test_a_table_with_several_pages_of_map(db):
    """A page of the visibility map covers 32,672 blocks, and each of these rows has its own."""
    db.execute("""
        CREATE TEMP TABLE wide (k int, filler char(900)) WITH (fillfactor = 10);
        INSERT INTO wide SELECT hashint4(g), '' FROM generate_series(1, 34000) g;
        CREATE INDEX ON wide (k)""")
    db.execute("VACUUM ANALYZE wide")
    db.execute("DELETE FROM wide WHERE k % 3 = 0")
    assert_fused(db, "SELECT count(*), sum(k) FROM wide")


def test_setting(db):
    db.execute("SET pg_stride.enable_fused_aggregates = off")
    assert_runs_as_stock(db, "SELECT count(*) FROM t", "fused_rows", grows=False)

"""Batched probes give stock's rows, in stock's order, with stock's counts in EXPLAIN ANALYZE."""

import pytest

from support.counters import counting
from support.executor import assert_batched, assert_not_batched, force_batching
from support.hooks import declare
from support.oracles import assert_same_rows, outcome
from support.plans import executed_nodes, explain
from support.queries import value
from support.settings import STOCK, each_ordered_kind, prefer_parallel_scans, settings

# Some of o's keys are NULL or have no match. A key of "many" has up to 500 rows, over two leaves.
SCHEMA = """
    CREATE TABLE t (k int PRIMARY KEY, v int, note text);
    INSERT INTO t SELECT g * 2, g % 100, 'note ' || g FROM generate_series(1, 20000) g;
    CREATE TABLE many AS SELECT (g ^ 2 / 1e5)::int AS k, g AS v FROM generate_series(1, 20000) g;
    CREATE INDEX ON many (k, v);
    CREATE TABLE pairs AS SELECT a, 'b' || b AS b, a + b AS v
        FROM generate_series(0, 99) a, generate_series(0, 99) b;
    CREATE UNIQUE INDEX ON pairs (a DESC, b);
    CREATE UNLOGGED TABLE unlogged AS TABLE t;
    CREATE INDEX ON unlogged (k);
    CREATE TABLE o AS SELECT g AS id, nullif(abs(hashint4(g)) % 4000, 7 * (g % 600)) AS k,
        g % 100 AS a, 'b' || g % 130 AS b, g::int8 * 2 AS wide FROM generate_series(1, 300) g;
    UPDATE o SET k = CASE WHEN id % 2 = 0 THEN 0 END WHERE id % 25 = 0;
"""

JOINS = {
    "inner": "SELECT o.id, t.k FROM o JOIN t ON t.k = o.k",
    "left": "SELECT o.id, t.k FROM o LEFT JOIN t ON t.k = o.k",
    "semi": "SELECT id FROM o WHERE EXISTS (SELECT FROM many m WHERE m.k = o.k)",
    "anti": "SELECT id FROM o WHERE NOT EXISTS (SELECT FROM many m WHERE m.k = o.k)",
    "many": "SELECT o.id, m.v FROM o LEFT JOIN many m ON m.k = o.k",
    "composite": "SELECT o.*, p.b FROM o LEFT JOIN pairs p ON p.a = o.a AND p.b = o.b",
    "constant": "SELECT o.id, p.b FROM o LEFT JOIN pairs p ON p.a = 5 AND p.b = o.b",
    "cross-type": "SELECT o.id, t.k FROM o LEFT JOIN t ON t.k = o.wide",
    "computed": "SELECT o.id, t.k FROM o LEFT JOIN t ON t.k = coalesce(o.k, o.a) / 2",
    "range": "SELECT o.id, m.v FROM o LEFT JOIN many m ON m.k = o.k AND m.v > o.id * 30",
    "dozens": "SELECT o.id, m.v FROM o LEFT JOIN many m ON m.k = o.a / 50",
    "later column": "SELECT o.id, m.v FROM o LEFT JOIN many m ON m.k = o.k AND m.v <= 5000",
    "inequality": "SELECT o.id, t.k FROM o LEFT JOIN t ON t.k > o.k AND t.k < o.k + 5",
    "setting": "SELECT o.id, p.b FROM o LEFT JOIN pairs p"
    " ON p.a = current_setting('join_collapse_limit')::int AND p.b = o.b",
    "filters": "SELECT o.id, t.k FROM o LEFT JOIN t ON t.k = o.k AND t.k % 3 = 0 AND o.a > 9"
    " WHERE o.b LIKE 'b1%' AND coalesce(t.k, 0) <> o.id",
    "sub-select in the filter": "SELECT o.id, t.k FROM o LEFT JOIN t"
    " ON t.k = o.k AND (SELECT count(*) FROM pairs WHERE a = t.k % 200) > o.a",
    "backward": "SELECT o.id, l.v FROM o,"
    " LATERAL (SELECT v FROM many WHERE k = o.k ORDER BY v DESC OFFSET 0) l",
    "first rows": "SELECT o.id, l.v FROM o,"
    " LATERAL (SELECT v FROM many WHERE k = o.k ORDER BY v DESC LIMIT o.id % 3) l",
    "unlogged": "SELECT o.id, u.k FROM o LEFT JOIN unlogged u ON u.k = o.k",
    "whole row": "SELECT o, o.ctid, t.k FROM o LEFT JOIN t ON t.k = o.k",
    "rescanned": "SELECT (SELECT sum(t.k) FROM o LEFT JOIN t ON t.k = o.k WHERE o.a > g)"
    " FROM generate_series(80, 100) g",
}


@pytest.fixture(scope="module", autouse=True)
def tables(load_module):
    load_module(SCHEMA)


@pytest.fixture
def db(module_db):
    force_batching(module_db)
    return module_db


@each_ordered_kind
@pytest.mark.parametrize("join", JOINS)
def test_join(db, join, kind):
    db.execute(f"SET enable_indexonlyscan = {'Only' in kind}; SET enable_hashagg = off")
    db.execute("SET enable_sort = off")
    assert assert_batched(db, JOINS[join])


@each_ordered_kind
@pytest.mark.parametrize("join", ["left", "semi", "many"])
def test_rows_that_are_dead_or_new(db, join, kind):
    db.execute(f"SET enable_indexonlyscan = {'Only' in kind}; SET enable_hashagg = off")
    with db.transaction(force_rollback=True):
        db.execute("DELETE FROM t WHERE k % 6 = 0; UPDATE t SET k = k + 1 WHERE k % 10 = 0")
        db.execute("DELETE FROM many WHERE v % 3 = 0")
        assert_batched(db, JOINS[join])
    db.execute("VACUUM t, many")


def test_each_join_of_a_chain_is_batched(db):
    query = """SELECT o.id, t.v, m.v, p.v FROM o JOIN t ON t.k = o.k
               LEFT JOIN many m ON m.k = t.k LEFT JOIN pairs p ON p.a = t.v AND p.b = o.b"""
    for index in ("t_pkey", "many_k_v_idx", "pairs_a_b_idx"):
        with counting(db, index) as grown:
            assert_batched(db, query)
        assert grown["batched_probes"] > 100


@pytest.mark.parametrize("values", [10, 1500])
def test_under_memoize_few_keys_are_probed_twice(db, values):
    db.execute(f"""
        SET enable_memoize = on;
        CREATE TEMP TABLE repeats AS SELECT g % {values} * 3 AS k FROM generate_series(1, 3000) g;
        ANALYZE repeats""")
    query = "SELECT r.k, t.note FROM repeats r LEFT JOIN t ON t.k = r.k"
    assert "Memoize" in explain(db, query)
    assert_batched(db, query)
    with counting(db) as grown:
        db.execute(query)
    assert values <= grown["batched_probes"] < values * 1.1


def test_in_parallel_workers(db):
    prefer_parallel_scans(db, workers=2)
    db.execute("SET parallel_leader_participation = off")
    query = "SELECT count(*), sum(t.v) FROM many m LEFT JOIN t ON t.k = m.v"
    assert "Gather" in explain(db, query)
    with counting(db, "t_pkey") as grown:
        assert_same_rows(db, query)
    assert grown["batched_probes"] == 20000


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE t SET v = o.id, k = -t.k FROM o WHERE t.k = o.wide RETURNING t.*, o.b",
        "DELETE FROM t USING o WHERE t.k = o.wide RETURNING t.*",
        "INSERT INTO t SELECT o.wide + 1, t.v FROM o JOIN t ON t.k = o.wide",
        "MERGE INTO t USING o ON t.k = o.id WHEN MATCHED THEN DELETE"
        " WHEN NOT MATCHED THEN INSERT VALUES (o.id)",
    ],
    ids=lambda statement: statement.split()[0],
)
def test_writes(db, statement):
    with settings(db, STOCK):
        expected = outcome(db, statement, "t")
    with counting(db) as grown:
        assert outcome(db, statement, "t") == expected
    assert grown["batched_probes"] == 300
    db.execute("VACUUM t")


def test_a_key_from_a_sub_select_of_the_inner_side(db):
    """The key is a parameter like any other, but each rescan computes it anew."""
    query = """SELECT o.id, l.* FROM o, LATERAL (
                   SELECT * FROM pairs p WHERE p.a = o.a
                   AND p.b = (SELECT max(b) FROM o same WHERE same.id = o.id) OFFSET 0) l"""
    assert len(assert_not_batched(db, query)) > 200


def test_a_key_that_was_computed_from_a_row_above(db):
    """After the join's rescan, the scan's key still points into the previous such row."""
    db.execute("""CREATE FUNCTION pg_temp.larger(text, text) RETURNS text
                  LANGUAGE internal IMMUTABLE STRICT AS 'text_larger' """)
    query = """SELECT (SELECT count(p.v) FROM o LEFT JOIN pairs p
                       ON p.a = o.a AND p.b = pg_temp.larger(u.b, 'a'))
               FROM (SELECT 'b' || g || repeat('x', g % 2 * 40000000) AS b
                     FROM generate_series(1, 4) g OFFSET 0) u"""
    assert assert_batched(db, query) == [("0",), ("300",), ("0",), ("300",)]


def test_a_wide_row_ends_its_round(db):
    db.execute("""CREATE TEMP TABLE wide (k int, body text);
                  ALTER TABLE wide ALTER body SET STORAGE PLAIN;
                  INSERT INTO wide SELECT g * 2, repeat(g::text, CASE WHEN g % 5 = 0 OR g > 50
                      THEN 3000 ELSE 1 END) FROM generate_series(1, 99) g;
                  ANALYZE wide""")
    query = "SELECT w.body, t.v FROM wide w LEFT JOIN t USING (k)"
    assert_batched(db, query)
    with counting(db) as grown:
        db.execute(query)
    assert 40 <= grown["batched_probes"] <= 50


def test_a_toasted_key_is_not_held(db):
    db.execute("""CREATE TEMP TABLE big AS
                  SELECT g AS a, CASE WHEN g % 2 = 0 THEN 'b5' ELSE repeat('b', 1000000) END AS b
                  FROM generate_series(1, 20) g; ANALYZE big""")
    query = "SELECT big.a, p.v FROM big LEFT JOIN pairs p ON p.a = big.a AND p.b = big.b"
    assert_batched(db, query)
    with counting(db) as grown:
        db.execute(query)
    assert grown["batched_probes"] == 10


def test_a_join_that_runs_after_its_statement_and_after_an_error(db):
    """A WITH that nobody reads runs outside any call of the executor."""
    with counting(db) as grown, db.transaction(force_rollback=True):
        db.execute("""DO $$ BEGIN FOR i IN 1..30 LOOP
            BEGIN PERFORM 1 / (id - 100) FROM o; EXCEPTION WHEN division_by_zero THEN NULL; END;
            FOR j IN 1..i % 4 + 1 LOOP
                WITH w AS (UPDATE t SET v = 1 FROM o WHERE t.k = o.wide AND o.id <= 10)
                INSERT INTO o SELECT 1 WHERE false;
            END LOOP;
        END LOOP; END $$""")
    assert grown["batched_probes"] == 750
    db.execute("""CREATE FUNCTION pg_temp.recover() RETURNS int LANGUAGE plpgsql AS $$
                  BEGIN PERFORM 1 / (id - 2) FROM o; EXCEPTION WHEN OTHERS THEN RETURN 0; END $$""")
    with counting(db) as grown:
        db.execute("SELECT pg_temp.recover(), t.v FROM o LEFT JOIN t ON t.k = o.wide")
    assert grown["batched_probes"] == 300
    db.execute("VACUUM t")


def test_the_engine_is_switched_off_between_two_rows(db):
    switch = "set_config('pg_stride.enabled', (o.id % 7 < 4)::text, true)"
    assert_batched(db, f"SELECT o.id, t.v, {switch} FROM o LEFT JOIN t ON t.k = o.k")


def test_searches_and_heap_fetches_are_stocks(db):
    def inner_scan():
        node = executed_nodes(db, JOINS["left"])[-1]
        return node["Heap Fetches"], node.get("Index Searches")

    with db.transaction(force_rollback=True):
        db.execute("UPDATE t SET v = 0 WHERE k < 1000")
        with settings(db, STOCK):
            expected = inner_scan()
        assert expected[0] > 0
        assert inner_scan() == expected
    db.execute("VACUUM t")


def test_settings(db):
    db.execute("RESET pg_stride.batched_probe_threshold")
    with counting(db) as grown:
        db.execute("SELECT t.k FROM o LEFT JOIN t ON t.k = o.wide")
    assert grown["batched_probes"] == 300 - 32
    assert_not_batched(db, f"{JOINS['left']} WHERE o.id <= 20")
    db.execute("SET pg_stride.enable_batched_probes = off")
    assert_not_batched(db, JOINS["left"])


@each_ordered_kind
@pytest.mark.parametrize("direction", ["ASC", "DESC"])
def test_a_long_list(db, kind, direction):
    db.execute("""CREATE TABLE IF NOT EXISTS sparse AS SELECT generate_series(1, 30000) AS k;
                  CREATE INDEX IF NOT EXISTS sparse_k ON sparse (k) WITH (fillfactor = 10)""")
    db.execute(f"SET enable_indexonlyscan = {'Only' in kind}; SET enable_seqscan = off")
    query = f"""SELECT k FROM sparse WHERE k = ANY (ARRAY(SELECT generate_series(1, 40000, 151)))
                ORDER BY k {direction}"""
    for _ in range(8):
        assert len(assert_batched(db, query)) == 199


@pytest.mark.parametrize("fraction", [0.01, 1])
def test_a_scrambled_cache(make_server, fraction):
    with make_server({"pg_stride.cache_size": "256kB"}).connect() as db:
        declare(db, "scramble_cache")
        db.execute(SCHEMA)
        db.execute("VACUUM ANALYZE")
        force_batching(db)
        queries = [
            "SELECT o.id, t.note FROM o LEFT JOIN t ON t.k = o.k * 10",
            "SELECT m.v, t.note FROM many m LEFT JOIN t ON t.k = m.v WHERE m.v % 20 = 0",
            "SELECT m.v, u.note FROM many m LEFT JOIN unlogged u ON u.k = m.v WHERE m.v % 20 = 0",
        ]
        with counting(db) as grown:
            for seed in range(10):
                for query in queries * 2:
                    assert_same_rows(db, query)
                value(db, "SELECT scramble_cache(%s, %s)", [seed, fraction])
        assert grown["batched_probes"] > 0
        assert grown["cache_hits"] > 0

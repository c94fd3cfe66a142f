"""The guard: a wrong estimate costs little, and stock's plan takes over without a seam."""

import threading

import psycopg
import pytest

from support.counters import memory_within
from support.oracles import assert_matches_sequential, sequential_rows
from support.plans import (
    DISTINCT_SCAN,
    GUARD,
    MERGE_SCAN,
    buffers_of,
    custom_scans,
    executed_nodes,
    executed_plan,
    explain,
    reasons_for_giving_up,
    stock_plan,
)
from support.queries import first_column, rows, text_rows
from support.settings import STOCK, prefer_parallel_scans, settings

# The planner takes the test of "mark" to pass nearly every row. A few pass, first and last by "at".
SCHEMA = """
CREATE TABLE t AS
    SELECT g AS id, hashint4(g) & 31 AS a, at, at / 3000 AS day, repeat('x', 60) AS body,
           CASE WHEN at < 60 OR at % 5000 = 0 OR at > 59900 THEN '{"k": 1}'::jsonb END AS mark
    FROM generate_series(1, 60000) g, LATERAL (SELECT g * 7919 % 60013 AS at) s;
CREATE INDEX ON t (a, at);
CREATE INDEX ON t (a, day);
CREATE TABLE wanted AS SELECT g AS a FROM generate_series(0, 19) g;
CREATE TABLE member AS SELECT a, n FROM generate_series(300, 1, -1) n, generate_series(0, 31) a;
CREATE INDEX ON member (a, n);
"""

MARKED = "t WHERE mark -> 'k' IS NOT NULL"
SOME = "a IN (1, 2, 3, 5, 8, 13, 21, 22, 23, 24, 25, 26)"


@pytest.fixture(scope="module", autouse=True)
def _tables(load_module):
    load_module(SCHEMA)


MISJUDGED = [
    f"SELECT * FROM {MARKED} AND {SOME} ORDER BY at LIMIT 40",
    f"SELECT * FROM {MARKED} AND {SOME} ORDER BY at DESC, id LIMIT 60 OFFSET 3",
    f"SELECT * FROM {MARKED} AND a IN (SELECT a FROM wanted) ORDER BY at LIMIT 60",
    f"SELECT * FROM {MARKED} AND {SOME} ORDER BY at LIMIT 40 FOR UPDATE",
    f"SELECT DISTINCT a, at FROM {MARKED} AND {SOME} ORDER BY at LIMIT 40",
    f"SELECT DISTINCT a FROM {MARKED} AND at > 100 ORDER BY a",
    f"SELECT DISTINCT a FROM {MARKED} AND at > 10",
    f"SELECT a, min(at) FROM {MARKED} AND at > 10 GROUP BY a",
    f"SELECT a, min(at) FROM {MARKED} AND at > 10 GROUP BY a ORDER BY a LIMIT 30",
    f"SELECT DISTINCT ON (a) * FROM {MARKED} AND at > 10 ORDER BY a, at",
    f"SELECT 1 / (count(DISTINCT a) / 20) FROM {MARKED} AND at > 10",
    f"""SELECT * FROM (SELECT id, row_number() OVER (PARTITION BY a ORDER BY at) AS n
        FROM {MARKED}) s WHERE n <= 2 ORDER BY id""",
]


@pytest.mark.parametrize("query", MISJUDGED)
def test_stock_takes_over(module_db, query):
    assert reasons_for_giving_up(module_db, query) == ["work limit"]
    assert_matches_sequential(module_db, query)
    with settings(module_db, STOCK):
        stock = buffers_of(executed_plan(module_db, query))
    assert buffers_of(executed_plan(module_db, query)) <= 1.5 * stock


def test_ranks_in_a_table_that_has_outgrown_its_statistics(db):
    """The planner takes the rows to be all-visible, and to be of one group."""
    db.execute("""CREATE TABLE t AS SELECT 0 AS a, g AS b, repeat('x', 10) AS body
                  FROM generate_series(1, 5000) g;
                  CREATE INDEX ON t (a, b)""")
    db.execute("VACUUM ANALYZE t")
    db.execute("""INSERT INTO t SELECT g % 499, g % 8, 'y' FROM generate_series(1, 95000) g;
                  SET max_parallel_workers_per_gather = 0""")
    query = """SELECT count(a) FROM (
                   SELECT a, dense_rank() OVER (PARTITION BY a ORDER BY b) AS n FROM t
               ) s WHERE n <= 20000"""
    assert reasons_for_giving_up(db, query) == ["work limit"]
    with settings(db, STOCK):
        stock = buffers_of(executed_plan(db, query))
    assert buffers_of(executed_plan(db, query)) <= 1.5 * stock


def test_stock_takes_over_with_its_parallel_plan(module_db):
    prefer_parallel_scans(module_db)
    query = f"SELECT DISTINCT a FROM {MARKED} AND at > 10"
    assert reasons_for_giving_up(module_db, query) == ["work limit"]
    assert any(node.get("Workers Planned") for node in executed_nodes(module_db, query))
    assert_matches_sequential(module_db, query)


@pytest.mark.parametrize("columns", ["day, id, body", "day, a / 8, -a", "day"])
def test_takes_over_among_ties(module_db, columns):
    """The two plans order ties differently, and rows that are equal in all may come many times."""
    marked = f"SELECT {columns} FROM {MARKED} AND {SOME}"
    query = f"{marked} ORDER BY day LIMIT 500"
    limit, _, merge, *_ = executed_nodes(module_db, query)
    assert reasons_for_giving_up(module_db, query) == ["work limit"]
    assert 0 < merge["Actual Rows"] < limit["Actual Rows"]
    found = rows(module_db, query)
    assert [row[0] for row in found] == sorted(row[0] for row in found)
    assert sorted(found) == sorted(rows(module_db, marked))


def test_rescans_after_giving_up(module_db):
    query = f"""SELECT x, id FROM generate_series(1, 3) x, LATERAL (
                    SELECT id FROM {MARKED} AND {SOME} AND at > x ORDER BY at LIMIT 40
                ) s ORDER BY 1, 2"""
    assert reasons_for_giving_up(module_db, query) == ["work limit"]
    assert_matches_sequential(module_db, query)


def test_switching_off_under_an_open_cursor(module_db):
    query = f"SELECT * FROM t WHERE {SOME} ORDER BY at LIMIT 20"
    with module_db.transaction():
        declare = f"DECLARE c NO SCROLL CURSOR FOR {query}"
        assert MERGE_SCAN in explain(module_db, declare)
        module_db.execute(f"{declare}; SET LOCAL pg_stride.enabled = off")
        assert text_rows(module_db, "FETCH ALL FROM c") == sequential_rows(module_db, query)


def test_ties_that_outgrow_work_mem(module_db):
    module_db.execute("SET work_mem = '64kB'")
    query = f"SELECT day, id, body FROM t WHERE {SOME} ORDER BY day LIMIT 1500"
    module_db.execute("SET random_page_cost = 1; SET cpu_operator_cost = 0.02")
    assert reasons_for_giving_up(module_db, query) == ["work_mem"]
    found = rows(module_db, query)
    first_day = rows(module_db, f"SELECT day, id, body FROM t WHERE {SOME} AND day + 0 = 0")
    assert len(set(found)) == len(found) == 1500
    assert sorted(found[: len(first_day)]) == sorted(first_day)


def test_groups_that_outgrow_work_mem_before_a_handover(db):
    db.execute("""CREATE TABLE t AS SELECT g / 100 AS a, g AS b, repeat('x', 100) AS body,
                      CASE WHEN g < 100000 OR g % 9973 = 0 THEN '{"k": 1}'::jsonb END AS mark
                  FROM generate_series(1, 300000) g;
                  CREATE INDEX ON t (a, b); ANALYZE t; SET work_mem = '64kB'""")
    query = f"SELECT DISTINCT ON (a) * FROM {MARKED} ORDER BY a, b"
    assert custom_scans(db, query, DISTINCT_SCAN)[0]["Actual Rows"] >= 1000
    assert reasons_for_giving_up(db, query) == ["work limit"]
    assert_matches_sequential(db, query)


@pytest.fixture
def many_groups(db):
    """The statistics know four values of a, and there are 100,000."""
    db.execute("""CREATE TABLE t AS SELECT g % 4 AS a, g AS b, g AS c
                  FROM generate_series(1, 200000) g;
                  CREATE TABLE wanted AS SELECT 1 AS a""")
    db.execute("ANALYZE")
    db.execute("""UPDATE t SET a = b / 2; CREATE INDEX ON t (a, b);
                  INSERT INTO wanted SELECT generate_series(0, 99999);
                  UPDATE pg_class SET relpages = 1000, reltuples = 2 WHERE relname = 'wanted';
                  SET plan_cache_mode = force_generic_plan; SET work_mem = '256kB';
                  SET jit = off""")
    db.execute("SET cpu_operator_cost = 1")
    return db


@pytest.mark.parametrize(
    "condition",
    ["true", "a = ANY (ARRAY(SELECT generate_series(0, 99999)))", "a IN (TABLE wanted)"],
)
def test_a_hundred_thousand_groups(many_groups, condition):
    db = many_groups
    query = f"SELECT * FROM t WHERE {condition} ORDER BY b DESC LIMIT 5"
    expected = sequential_rows(db, query)
    with memory_within(db, 4 * 2**20):
        assert text_rows(db, query) == expected
    assert reasons_for_giving_up(db, query) == ["work_mem"]


def test_cancel_ends_a_merge(many_groups):
    db = many_groups
    db.execute("SET work_mem = '1GB'")
    query = """SELECT count(*) FROM generate_series(1, 1000000) x,
               LATERAL (SELECT * FROM t WHERE b > -x ORDER BY b DESC LIMIT 1) s"""
    assert GUARD in explain(db, query)
    timer = threading.Timer(0.2, db.cancel)
    timer.start()
    with pytest.raises(psycopg.errors.QueryCanceled):
        db.execute(query)
    timer.join()


@pytest.mark.parametrize(
    "query",
    [
        # Both plans of the sub-select have its InitPlan.
        """SELECT id FROM (SELECT DISTINCT a FROM wanted WHERE a > (SELECT min(a) FROM wanted)) s
            JOIN t USING (a) WHERE mark -> 'k' IS NOT NULL ORDER BY at LIMIT 50""",
        # Stock's plan first runs after the CTE's parameter has changed.
        """SELECT x, (WITH c AS MATERIALIZED (SELECT a, x AS tag FROM wanted)
                       SELECT array_agg(tag) FROM (
                           SELECT tag FROM c JOIN t USING (a)
                           WHERE mark -> 'k' IS NOT NULL AND at > x
                           ORDER BY at LIMIT 2) s)
            FROM (VALUES (70000), (100)) v (x) ORDER BY 1""",
    ],
)
def test_both_plans_share_a_sub_select(module_db, query):
    assert reasons_for_giving_up(module_db, query) == ["work limit"]
    assert_matches_sequential(module_db, query)


@pytest.mark.parametrize(
    "source",
    [
        "SELECT max(a) AS a FROM t",
        "SELECT a FROM wanted GROUP BY ROLLUP (a)",
        "SELECT a FROM wanted LIMIT 3",
    ],
)
def test_some_sub_selects_are_planned_only_once(module_db, source):
    query = f"SELECT id FROM t JOIN ({source}) s USING (a) ORDER BY at LIMIT 5"
    assert GUARD not in explain(module_db, query)


def test_no_output_fails_on_a_row_that_was_only_not_reached(module_db):
    """Each of these groups has a row, so the join supplies NULLs only if the scan is cut short."""
    query = """SELECT DISTINCT ON (w.a) w.a, {} FROM wanted w
               LEFT JOIN t ON t.a = w.a AND mark -> 'k' IS NOT NULL AND at > 100
               WHERE w.a < 8 ORDER BY w.a, at"""
    assert reasons_for_giving_up(module_db, query.format("1 / at")) == ["work limit"]
    for output in ("1 / at", "1 / coalesce(at, 0)"):
        assert_matches_sequential(module_db, query.format(output))


def test_a_join_that_uses_no_buffers_is_metered(module_db):
    query = f"""SELECT id FROM t JOIN generate_series(1, 500) x ON x + 99999 = id + 0
                WHERE {SOME} ORDER BY at LIMIT 1"""
    module_db.execute("SET enable_hashjoin = off; SET enable_mergejoin = off")
    (merge,) = custom_scans(module_db, query, MERGE_SCAN)
    assert merge["Actual Rows"] < 10000


def test_the_index_of_stock_is_in_use_from_the_start(module_db):
    query = "SELECT * FROM t WHERE id < 30000 ORDER BY at LIMIT 3"
    with module_db.transaction(force_rollback=True):
        module_db.execute("CREATE INDEX by_id ON t (id); SET LOCAL enable_seqscan = off")
        module_db.execute(f"DECLARE c NO SCROLL CURSOR FOR {query}")
        assert GUARD in explain(module_db, query)
        assert "by_id" in stock_plan(module_db, query)
        with pytest.raises(psycopg.errors.ObjectInUse):
            module_db.execute("DROP INDEX by_id")


@pytest.mark.parametrize(
    "query",
    [
        f"SELECT id FROM (SELECT id, xmax FROM {MARKED} AND {SOME} ORDER BY at LIMIT 40"
        " FOR UPDATE) s WHERE xmax::text <> '' ORDER BY 1",
        f"SELECT id FROM {MARKED} AND {SOME} AND EXISTS (SELECT FROM member m WHERE m.a = t.a)"
        " ORDER BY at LIMIT 40 FOR UPDATE SKIP LOCKED",
    ],
)
def test_a_row_is_known_again_though_it_differs(module_db, query):
    """Locking changes its header, and the plans of a semi-join may find different partners."""
    assert reasons_for_giving_up(module_db, query) == ["work limit"]
    assert_matches_sequential(module_db, query)


def test_a_volatile_output_is_computed_once_for_each_row(module_db):
    module_db.execute("CREATE TEMP SEQUENCE counter")
    query = f"SELECT nextval('counter') FROM {MARKED} AND {SOME} ORDER BY at LIMIT 40"
    assert first_column(module_db, query) == list(range(1, 41))
    assert reasons_for_giving_up(module_db, query) == ["work limit"]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM t WHERE id > (SELECT 59990) ORDER BY at LIMIT 20",
        "SELECT DISTINCT ON (a) * FROM t WHERE id > (SELECT 59990) ORDER BY a, at",
    ],
)
def test_an_unknown_bound_that_another_index_can_use(module_db, query):
    """Stock's plan reads ten rows, though it is priced for a third of the table."""
    assert GUARD in explain(module_db, query)
    with module_db.transaction(force_rollback=True):
        module_db.execute("CREATE INDEX ON t (id)")
        assert GUARD not in explain(module_db, query)


@pytest.mark.parametrize(
    "output", ["id || ' by ' || xmax", "cmin", "ROW(id, body)", "ARRAY[ROW(id, body)]"]
)
def test_no_guard_where_ties_could_not_be_told_apart(module_db, output):
    query = f"SELECT {{}} FROM {MARKED} AND {SOME} ORDER BY day LIMIT 40"
    assert GUARD in explain(module_db, query.format("t"))
    assert GUARD not in explain(module_db, query.format(output))


def test_partitions_do_not_take_turns_at_a_correlated_hashed_sub_select(db):
    """One partition's first row passes without it, so another would clear the sign to rebuild."""
    db.execute("""
        CREATE TABLE post (id int, author int, pinned bool, body text) PARTITION BY HASH (id);
        CREATE TABLE post0 PARTITION OF post FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE post1 PARTITION OF post FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO post SELECT g, g % 20, false, md5(g::text) FROM generate_series(1, 100000) g;
        UPDATE post SET pinned = true WHERE id = (SELECT max(id) FROM post0 WHERE author < 4);
        CREATE INDEX ON post (author, id);
        CREATE TABLE block AS SELECT g AS reader, g AS author FROM generate_series(0, 3) g""")
    db.execute("VACUUM ANALYZE")
    feed = """SELECT id FROM post WHERE author IN (0, 1, 2, 3)
              AND (pinned OR author NOT IN (SELECT author FROM block WHERE reader = {}))
              ORDER BY id DESC LIMIT 20"""
    assert MERGE_SCAN in explain(db, feed.format(1))
    query = f"SELECT * FROM generate_series(0, 3) r, LATERAL ({feed.format('r')}) f ORDER BY 1, 2"
    assert text_rows(db, query) == sequential_rows(db, query)

"""pg_stride_compare: its verdict, its guards and what it leaves behind."""

import psycopg
import pytest

from support.counters import memory_within
from support.plans import DISTINCT_SCAN, explain
from support.queries import rows, value
from support.settings import prefer_parallel_scans
from support.tracking import compare
from support.waiting import wait_until

# Lets a query give a different answer on each side.
ON = "current_setting('pg_stride.enabled')::bool"


def same(db, query):
    return compare(db, query)["same_result"]


def test_reports_times_rows_and_verdict(module_db):
    report = rows(module_db, "SELECT * FROM pg_stride_compare('SELECT generate_series(1, 500);')")
    ((stock_ms, stride_ms, speedup, count, same_result),) = report
    assert stock_ms > 0
    assert speedup == pytest.approx(stock_ms / stride_ms)
    assert (count, same_result) == (500, True)


def test_each_time_belongs_to_its_side(module_db):
    report = compare(module_db, f"SELECT pg_sleep(CASE WHEN {ON} THEN 0 ELSE 0.02 END)")
    assert report["stock_ms"] >= 20


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("VALUES (1), (NULL)", 2),
        ("SELECT 1 WHERE false", 0),
        ("SELECT FROM generate_series(1, 3)", 3),
        ("SELECT '{\"a\": 1}'::json, point(1, 2), 'NaN'::float8, ROW(1, 'x'), ARRAY[1.0]", 1),
        ("SELECT to_json(g) FROM generate_series(1, 9) g ORDER BY g % 2, g::text DESC", 9),
        ("SELECT 1 UNION SELECT 2 ORDER BY 1 DESC", 2),
        ("SELECT count(*) FROM generate_series(1, 9) g GROUP BY g % 2, g % 3 ORDER BY g % 3", 6),
        ("WITH w AS (SELECT repeat('x', 1000000)) TABLE w", 1),
    ],
)
def test_accepts_any_query_and_type(module_db, query, count):
    report = compare(module_db, query)
    assert (report["rows"], report["same_result"]) == (count, True)


@pytest.mark.parametrize(
    ("stock", "ours"),
    [
        ("(1)", "(2)"),
        ("(1)", "(1), (1)"),
        ("(1), (1), (2)", "(1), (2), (2)"),
        ("(1), (1), (3), (3)", "(2), (2), (2), (2)"),
        ("(0)", "(NULL::int)"),
        ("('')", "(NULL)"),
        ("(1.0)", "(1.00)"),
        ("(1, 2), (3, 4)", "(1, 4), (3, 2)"),
        ("(1, NULL::int)", "(NULL::int, 1)"),
        ("('ab', 'c')", "('a', 'bc')"),
        ("('[1]'::json)", "('[2]'::json)"),
    ],
)
def test_finds_different_rows(module_db, stock, ours):
    query = f"""SELECT * FROM (VALUES {stock}) v WHERE NOT {ON}
                UNION ALL SELECT * FROM (VALUES {ours}) v WHERE {ON}"""
    assert not same(module_db, query)


def test_order_counts_only_as_far_as_the_query_fixes_it(module_db):
    flipped = f"CASE WHEN {ON} THEN g ELSE -g END"
    source = f"(SELECT g FROM generate_series(1, 6) g ORDER BY {flipped} OFFSET 0) s"
    assert same(module_db, f"SELECT g FROM {source}")
    assert same(module_db, f"SELECT g FROM {source} ORDER BY g % 2")
    assert same(module_db, f"SELECT round(1, g) FROM {source} ORDER BY 1")
    assert not same(module_db, f"SELECT g FROM {source} ORDER BY {flipped}")


def test_plans_afresh_on_each_side(db):
    db.execute("""CREATE TABLE t AS SELECT g % 5 AS a FROM generate_series(1, 5000) g;
                  CREATE INDEX ON t (a);
                  CREATE FUNCTION folded() RETURNS bool IMMUTABLE LANGUAGE plpgsql
                  AS $$ BEGIN RETURN current_setting('pg_stride.enabled'); END $$""")
    db.execute("VACUUM ANALYZE t")
    assert not same(db, "SELECT folded()")
    assert DISTINCT_SCAN in explain(db, "SELECT DISTINCT a FROM t")
    assert same(db, "SELECT DISTINCT a FROM t")


def test_every_run_has_one_snapshot(db, connect):
    db.execute("CREATE TABLE t AS SELECT 1 AS k")
    writer = connect()
    writer.execute("SELECT pg_advisory_lock(1)")
    query = "SELECT k FROM t, pg_advisory_xact_lock_shared(1)"
    with db.pipeline():
        cursor = db.execute("SELECT rows, same_result FROM pg_stride_compare(%s)", [query])
        wait_until(lambda: value(writer, "SELECT count(*) FROM pg_locks WHERE NOT granted"))
        writer.execute("INSERT INTO t VALUES (2)")
        writer.execute("SELECT pg_advisory_unlock(1)")
        assert cursor.fetchone() == (1, True)


def test_sees_the_callers_uncommitted_rows_and_leaves_it_writable(db):
    with db.transaction():
        db.execute("CREATE TEMP TABLE t AS SELECT 1 AS k")
        assert compare(db, "TABLE t")["rows"] == 1
        db.execute("CREATE TABLE written_afterwards ()")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (None, '"query" of pg_stride_compare must not be null'),
        ("", "exactly one statement"),
        ("SELECT 1; DELETE FROM t", "exactly one statement"),
        ("DELETE FROM t RETURNING k", "only a read-only query"),
        ("DROP TABLE t", "only a read-only query"),
        ("COMMIT", "only a read-only query"),
        ("EXPLAIN ANALYZE DELETE FROM t", "only a read-only query"),
        ("SELECT * INTO u FROM t", "only a read-only query"),
        ("WITH d AS (DELETE FROM t RETURNING k) TABLE d", "only a read-only query"),
        ("SELECT * FROM (SELECT k FROM t FOR UPDATE) s", "only a read-only query"),
        ("SELECT empty('t')", "read-only transaction"),
        ("SELECT empty('scratch')", "only a read-only query"),
        ("SELECT nextval('s')", "read-only transaction"),
        ("SELECT set_config('transaction_read_only', 'off', true), empty('t')", "read-write mode"),
        ("SELECT set_config('transaction_read_only', NULL, true), nextval('s')", "read.only"),
        ("SELECT 1 / (k - 1) FROM t", "division by zero"),
        ("SELECT $1", "no parameter"),
    ],
)
def test_bad_query_gets_an_error_and_changes_nothing(module_db, query, message):
    db = module_db
    with db.transaction(force_rollback=True):
        db.execute("""CREATE TABLE t AS SELECT 1 AS k; CREATE TEMP TABLE scratch AS TABLE t;
                      CREATE SEQUENCE s;
                      CREATE FUNCTION empty(name regclass) RETURNS void LANGUAGE plpgsql
                      AS $$ BEGIN EXECUTE 'DELETE FROM ' || name; END $$""")
        with pytest.raises(psycopg.Error, match=message), db.transaction():
            compare(db, query)
        assert rows(db, "SELECT t.k, scratch.k, nextval('s') FROM t, scratch") == [(1, 1, 1)]


@pytest.mark.parametrize("runs", [None, 0, -1, 2**31 - 1])
def test_bad_number_of_runs(module_db, runs):
    with pytest.raises(psycopg.DataError, match='argument "runs"'):
        compare(module_db, "SELECT 1", runs)


def test_error_position_points_into_the_query(module_db):
    with pytest.raises(psycopg.errors.UndefinedColumn) as caught:
        compare(module_db, "SELECT missing")
    details = caught.value.diag
    assert (details.internal_query, details.internal_position) == ("SELECT missing", "8")


@pytest.mark.parametrize("setting", ["on", "off"])
def test_restores_settings(module_db, setting):
    module_db.execute(f"SET pg_stride.enabled = {setting}")
    assert not same(module_db, f"SELECT {ON}, set_config('work_mem', '77MB', false)")
    for side in (ON, f"NOT {ON}"):
        module_db.execute(f"""DO $$ BEGIN
            PERFORM pg_stride_compare($q$ SELECT 1 / ({side})::int $q$);
            RAISE 'no error';
        EXCEPTION WHEN division_by_zero THEN
            ASSERT current_setting('pg_stride.enabled') = '{setting}';
            ASSERT current_setting('transaction_read_only') = 'off';
        END $$""")
    assert value(module_db, "SHOW pg_stride.enabled") == setting
    assert value(module_db, "SHOW work_mem") != "77MB"


def test_can_be_cancelled(module_db):
    module_db.execute("SET statement_timeout = '20ms'")
    with pytest.raises(psycopg.errors.QueryCanceled):
        compare(module_db, "SELECT pg_sleep(60)")


def test_runs_with_the_callers_rights(db):
    with db.transaction(force_rollback=True):
        db.execute("""CREATE ROLE compare_reader; CREATE TABLE secret ();
                      CREATE TABLE guarded AS SELECT generate_series(1, 9) AS k;
                      ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
                      CREATE POLICY few ON guarded USING (k < 3);
                      GRANT SELECT ON guarded TO compare_reader; SET ROLE compare_reader""")
        assert compare(db, "TABLE guarded")["rows"] == 2
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            compare(db, "TABLE secret")


def test_parallel_plan(db):
    db.execute("CREATE TABLE t AS SELECT g, ROW(g)::text FROM generate_series(1, 20000) g")
    prefer_parallel_scans(db, workers=2)
    query = "SELECT * FROM t ORDER BY g % 10"
    assert "Gather" in explain(db, query)
    assert same(db, query)


def test_memory_does_not_grow_with_the_result(module_db):
    compare(module_db, "SELECT 1")
    query = "SELECT repeat('x', 1000) || generate_series(1, 50000)"
    with memory_within(module_db, 10_000_000):
        assert compare(module_db, query)["rows"] == 50000

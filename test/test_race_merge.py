"""A merge holds no pin between its runs, and an offset fetches no row: what others do meanwhile."""

import psycopg
import pytest

from support.plans import MERGE_SCAN, OFFSET_SCAN, explain, reasons_for_giving_up
from support.queries import first_column, rows, value
from support.waiting import in_background, waits_for

GROUPS = "a IN (0, 1, 2)"


@pytest.fixture
def table(db):
    """Small leaves; and heap pages so small that a cursor's pin on one stops little of a VACUUM."""

    def create(group="g % 3"):
        db.execute(f"""
            CREATE EXTENSION pageinspect;
            CREATE TABLE t WITH (fillfactor = 10) AS
                SELECT {group} AS a, g * 10 AS b, 0 AS c FROM generate_series(1, 6000) g;
            CREATE INDEX t_ab ON t (a, b) WITH (fillfactor = 10)""")
        db.execute("VACUUM ANALYZE t")

    return create


def open_merge(reader, query):
    reader.execute("SET cursor_tuple_fraction = 0.01; SET cpu_operator_cost = 1")
    declare = f"DECLARE c NO SCROLL CURSOR FOR {query}"
    plan = explain(reader, declare)
    assert MERGE_SCAN in plan
    reader.execute(f"BEGIN; {declare}")
    return plan


@pytest.mark.parametrize("direction", ["ASC", "DESC"])
@pytest.mark.parametrize("group", ["g % 3", "(g % 3)::text"])
def test_leaves_split_and_vanish_between_runs(db, connect, table, group, direction):
    table(group)
    db.execute("DELETE FROM t WHERE b / 3000 % 2 = 1")
    query = f"SELECT b, c FROM t ORDER BY b {direction}"
    expected = rows(db, query)
    reader = connect()
    open_merge(reader, query)
    found = []
    while batch := rows(reader, "FETCH 211 FROM c"):
        found += batch
        db.execute(f"""INSERT INTO t SELECT {group}, {batch[-1][0]} + g - 900, 1
                       FROM generate_series(1, 1800) g""")
        db.execute("VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) t")
    assert found == expected


def test_vacuum_removes_a_row_that_an_index_only_merge_has_saved(db, connect, table):
    table()
    db.execute("DELETE FROM t WHERE b BETWEEN 500 AND 900")
    query = f"SELECT b FROM t WHERE {GROUPS} ORDER BY b"
    reader = connect()
    assert "Index Only Scan" in open_merge(reader, query)
    found = first_column(reader, "FETCH 1 FROM c")
    db.execute("VACUUM (INDEX_CLEANUP ON) t")
    found += first_column(reader, "FETCH 200 FROM c")
    assert found == first_column(db, "SELECT b FROM t ORDER BY b + 0 LIMIT 201")


@pytest.mark.parametrize("columns", ["b", "*"])
def test_a_merge_marks_dead_entries(db, table, columns):
    """Or every claim of a job would fetch all those that have been done since the last VACUUM."""
    table()
    db.execute("DELETE FROM t WHERE b + 0 <= 90")
    query = f"SELECT {columns} FROM t WHERE {GROUPS} ORDER BY b LIMIT 1"
    assert reasons_for_giving_up(db, query) == [None]
    dead = """SELECT count(*) FROM generate_series(1, pg_relation_size('t_ab') / 8192 - 1) block,
              bt_page_items('t_ab', block) WHERE dead"""
    assert value(db, dead) == 9


def test_a_changed_row_is_checked_again(db, connect, table):
    table()
    query = f"SELECT b, c FROM t WHERE {GROUPS} AND c < 2 ORDER BY b LIMIT 3 FOR UPDATE"
    claimer, writer = connect(), connect()
    assert MERGE_SCAN in explain(claimer, query)
    writer.execute("BEGIN; UPDATE t SET c = b / 10 WHERE b <= 20; DELETE FROM t WHERE b = 30")
    with in_background(rows, claimer, query) as claiming:
        waited_for = waits_for(db, claimer, claiming)
        writer.execute("COMMIT")
    assert waited_for == "transactionid"
    assert claiming.result() == [(10, 1), (40, 0), (50, 0)]


def test_claims_pass_over_locked_rows_and_lock_no_others(connect, table):
    table()
    query = f"SELECT b FROM t WHERE {GROUPS} ORDER BY b LIMIT 4 FOR UPDATE SKIP LOCKED"
    claimed = []
    for _ in range(5):
        worker = connect()
        assert MERGE_SCAN in explain(worker, query)
        worker.execute("BEGIN")
        claimed += first_column(worker, query)
    assert claimed == list(range(10, 210, 10))


FEED = "SELECT * FROM t WHERE a >= 0 ORDER BY b LIMIT 9"
DEEP = "SELECT * FROM t WHERE a = 2 ORDER BY b LIMIT 1 OFFSET 1000"


@pytest.mark.parametrize(
    ("query", "node", "change"),
    [
        (FEED, MERGE_SCAN, "INSERT INTO t VALUES (4, 1, 0)"),
        (FEED, MERGE_SCAN, "INSERT INTO t VALUES (3, 1, 0)"),
        (FEED, MERGE_SCAN, "INSERT INTO t VALUES (9, 1, 0)"),
        (FEED.replace("BY b", "BY b DESC"), MERGE_SCAN, "INSERT INTO t VALUES (1, 99999, 0)"),
        (DEEP, OFFSET_SCAN, "INSERT INTO t VALUES (2, 9001, 0)"),
        (DEEP, OFFSET_SCAN, "DELETE FROM t WHERE a = 2 AND b = 9010"),
    ],
)
def test_serializable(db, connect, table, query, node, change):
    table("g % 3 * 2")
    db.execute("CREATE TABLE report (line int)")
    reader, writer = connect(), connect()
    assert node in explain(reader, query)
    reader.execute(f"BEGIN ISOLATION LEVEL SERIALIZABLE; {query}")
    writer.execute(f"BEGIN ISOLATION LEVEL SERIALIZABLE; TABLE report; {change}; COMMIT")
    with pytest.raises(psycopg.errors.SerializationFailure):
        reader.execute("INSERT INTO report VALUES (1); COMMIT")

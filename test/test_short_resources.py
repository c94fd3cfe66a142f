"""Errors and transactions around short statements, and that nothing but memory outlives one."""

import psycopg
import pytest

from support.counters import counting
from support.queries import rows, value
from support.schedules import new_schema
from support.settings import STOCK, set_all, settings
from support.short import (
    DIVISION_BY_ZERO,
    GENERIC_INDEX_SCANS,
    LOCKS,
    TABLE,
    anew,
    assert_like_stock,
    prepared,
    resumed,
    resumptions,
    warm,
)
from support.waiting import in_background, wait_until

PINS = """
    SELECT count(*) FROM pg_buffercache
    WHERE pinning_backends > 0
      AND reldatabase = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND relfilenode IN (pg_relation_filenode('t'), pg_relation_filenode('t_k'))"""

FAILS_AT_5 = "SELECT 100 / (v - 50) FROM t WHERE k >= $1 ORDER BY k LIMIT 3"


@pytest.fixture(scope="module", autouse=True)
def extensions(load_module):
    load_module("CREATE EXTENSION pg_buffercache; CREATE EXTENSION pageinspect")


@pytest.fixture
def client(module_db):
    new_schema(module_db, "SELECT")
    set_all(module_db, GENERIC_INDEX_SCANS)
    return module_db


@pytest.mark.parametrize(
    ("query", "good", "bad", "error"),
    [
        (FAILS_AT_5, 6, 4, DIVISION_BY_ZERO),
        ("SELECT v FROM t WHERE k = 10 / $1", 1, 0, DIVISION_BY_ZERO),
        ("SELECT k FROM t WHERE k > 3 LIMIT $1", 1, -1, "2201W"),
    ],
    ids=["in-a-row", "in-a-key", "in-the-limit"],
)
def test_error(module_db, query, good, bad, error):
    assert_like_stock(
        module_db,
        TABLE,
        *prepared(query, good),
        *(resumed(f"EXECUTE q({bad})"), anew(f"EXECUTE q({bad})")),
        *(anew(f"EXECUTE q({good})"), resumed(f"EXECUTE q({good})")),
        errors=[error] * 2,
    )


def test_subtransactions(module_db):
    assert_like_stock(
        module_db,
        TABLE,
        *("BEGIN", "SAVEPOINT s", *prepared(FAILS_AT_5), "ROLLBACK TO s", LOCKS),
        *(resumed("EXECUTE q(6)"), LOCKS, resumed("EXECUTE q(4)"), "ROLLBACK TO s", LOCKS),
        *(anew("EXECUTE q(6)"), "UPDATE t SET v = 0", resumed("EXECUTE q(4)"), "ROLLBACK TO s"),
        *(resumed("EXECUTE q(6)"), "RELEASE s", resumed("EXECUTE q(7)"), LOCKS, "COMMIT"),
        *(resumed("EXECUTE q(8)"), LOCKS),
        errors=[DIVISION_BY_ZERO],
    )


def test_exception_blocks(module_db):
    setup = f"""{TABLE}
        CREATE FUNCTION f(key int) RETURNS int LANGUAGE plpgsql AS $$
        DECLARE r int;
        BEGIN
            SELECT 100 / (v % 50) INTO r FROM t WHERE k = key; RETURN r;
        EXCEPTION WHEN division_by_zero THEN RETURN -1;
        END $$"""
    # Each of the three errors before the last row costs the next call its executor.
    call = "SELECT f(g) FROM generate_series(1, 20) g"
    assert_like_stock(module_db, setup, resumed(call, 20 - 2 - 3))


def test_cancel(server, module_database, client):
    """It comes in mid-scan: to try every way of matching takes the pattern far too long."""
    client.execute(TABLE)
    client.execute(r"""
        PREPARE q AS SELECT repeat(note, $1) || 'xy' ~ '^(.*)(.*)(.*)(.*)\4\3\2\1.$' FROM t
        WHERE k <= 10 ORDER BY k""")
    expected = rows(client, "EXECUTE q(0)")
    client.execute("EXECUTE q(0)")
    with (
        server.connect(module_database) as other,
        in_background(client.execute, "EXECUTE q(500)") as running,
    ):
        try:
            wait_until(lambda: resumptions(other) == 1)
        finally:
            client.cancel()
    with pytest.raises(psycopg.errors.QueryCanceled):
        running.result()
    assert value(client, PINS) == 0
    assert [rows(client, "EXECUTE q(0)") for _ in range(2)] == [expected] * 2
    assert resumptions(client) == 2


def test_each_execution_has_its_own_snapshot(module_db):
    """The index-only scan must also notice that its page is no longer all-visible."""
    assert_like_stock(
        module_db,
        TABLE,
        *("VACUUM t", *prepared("SELECT k FROM t WHERE k <= $1", "3")),
        *("b: DELETE FROM t WHERE k = 1", resumed("EXECUTE q(3)")),
        *("BEGIN ISOLATION LEVEL REPEATABLE READ", resumed("EXECUTE q(3)")),
        *("b: DELETE FROM t WHERE k = 2", resumed("EXECUTE q(3)")),
        *("INSERT INTO t VALUES (0)", resumed("EXECUTE q(3)"), "ROLLBACK"),
        resumed("EXECUTE q(3)"),
    )


@pytest.mark.parametrize("column", ["v", "k"])
def test_write_skew(module_db, column):
    begin = "BEGIN ISOLATION LEVEL SERIALIZABLE"
    steps = prepared(f"SELECT {column} FROM t WHERE k = $1")
    assert_like_stock(
        module_db,
        TABLE,
        *("VACUUM t", *steps, *(f"b: {step}" for step in steps)),
        *(begin, f"b: {begin}", resumed("EXECUTE q(30)"), resumed("b: EXECUTE q(31)")),
        *("INSERT INTO t VALUES (31)", "b: INSERT INTO t VALUES (30)", "COMMIT", "b: COMMIT"),
        errors=["40001"],
    )


def test_prepared_transaction(module_db):
    assert_like_stock(
        module_db,
        TABLE,
        *(*prepared(), "BEGIN", resumed("EXECUTE q(2)"), "PREPARE TRANSACTION 'short'"),
        *(resumed("EXECUTE q(3)"), "b: REINDEX INDEX t_k", "COMMIT PREPARED 'short'", *warm()),
        waits=["relation"],
    )


@pytest.mark.parametrize("persistence", ["", "UNLOGGED"])
@pytest.mark.parametrize("column", ["v", "k"], ids=["plain", "index-only"])
def test_nothing_is_held(module_db, column, persistence):
    """The scan stops in mid-page. DDL refuses a relation that its own session still has open."""
    xmin = """b: SELECT count(backend_xmin) FROM pg_stat_activity
        WHERE query = 'EXECUTE q(2)' AND state = 'idle in transaction'"""
    events = assert_like_stock(
        module_db,
        TABLE.replace("TABLE", f"{persistence} TABLE"),
        *("VACUUM t", *prepared(f"SELECT {column} FROM t WHERE k >= $1 ORDER BY k LIMIT 1")),
        *("BEGIN", resumed("EXECUTE q(2)"), xmin, f"b: {PINS}", "b: VACUUM FREEZE t"),
        *("REINDEX INDEX t_k", *warm(), "ALTER TABLE t ADD COLUMN extra int", "ROLLBACK"),
        *(*warm(), LOCKS, "b: DROP TABLE t"),
    )
    assert [event[3][1] for event in events if event[0] in (xmin, f"b: {PINS}")] == [[(0,)]] * 2


def test_stocks_engine_holds_nothing(client):
    """Near a change of the clocks, a timestamp's comparison with a timestamptz is left to it."""
    client.execute("""
        CREATE TABLE t AS SELECT timestamptz '2020-03-08' + g * interval '1 hour' AS k
            FROM generate_series(1, 20) g;
        CREATE INDEX t_k ON t (k);
        SET timezone = 'America/New_York';
        PREPARE q AS SELECT k FROM t WHERE k >= $1::timestamp ORDER BY k LIMIT 1""")
    before = resumptions(client)
    with counting(client) as grown, client.transaction():
        for _ in range(4):
            client.execute("EXECUTE q('2020-03-08 02:30')")
            assert value(client, PINS) == 0
    assert (grown["fallback_scans"], resumptions(client) - before) == (4, 2)


def lookups_after_a_delete(db):
    """What point lookups do to a table: the blocks that they count, its pages and the hints."""
    db.execute("""
        DROP TABLE IF EXISTS t;
        CREATE TABLE t AS SELECT g AS k, 0 AS v FROM generate_series(1, 2000) g;
        CREATE INDEX t_k ON t (k);
        DEALLOCATE ALL; PREPARE q AS SELECT v FROM t WHERE k = $1""")
    keys = range(50, 2000, 100)
    # A row at which the backend has lately begun a scan would be left to the heap's own lookup.
    for key in keys:
        db.execute(f"EXECUTE q({key + 1})")
    db.execute("DELETE FROM t WHERE k + 0 > 1000")
    blocks = """
        SELECT pg_stat_get_xact_blocks_fetched(t), pg_stat_get_xact_blocks_hit(t)
        FROM CAST('t' AS regclass) t"""
    with counting(db) as grown, db.transaction():
        (before,) = rows(db, blocks)
        found = [rows(db, f"EXECUTE q({key})") for key in keys]
        (after,) = rows(db, blocks)
    stored = """
        SELECT count(t_xmin) FROM generate_series(0, 8) p, heap_page_items(get_raw_page('t', p))"""
    hinted = "SELECT count(*) FROM generate_series(1, 7) p, bt_page_items('t_k', p) WHERE dead"
    counted = [new - old for old, new in zip(before, after, strict=True)]
    return (found, counted, value(db, stored), value(db, hinted)), grown["cache_hits"]


def test_first_row_through_its_recent_buffer(client):
    """A lookup that the key cache served pins its row's page itself, so it must count and prune."""
    with settings(client, STOCK):
        expected, _ = lookups_after_a_delete(client)
    actual, hits = lookups_after_a_delete(client)
    assert actual == expected
    _, counted, stored, hinted = actual
    assert hits > 10
    assert (counted, hinted) == ([20, 20], 10)
    assert stored < 1500
    assert resumptions(client) == 2 * 20 - 2

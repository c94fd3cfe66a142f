"""Skip scans and loose scans while another transaction changes the index."""

import psycopg
import pytest

from support.counters import engine_scans
from support.oracles import sequential_rows
from support.plans import loose_scans
from support.queries import rows, text_rows
from support.settings import PLAIN, SCAN_KINDS, each_scan_kind, settings

# Leading values 0, 10, 20 ... 70, each over many leaves.
SCHEMA = """
CREATE TABLE t AS SELECT a, b FROM generate_series(0, 70, 10) a, generate_series(1, 800) b;
CREATE INDEX ON t (a, b) WITH (fillfactor = 20);
CREATE TABLE other (k int);
"""

SKIP_FORWARD = "SELECT * FROM t WHERE b = 400 ORDER BY a"
SKIP_BACKWARD = "SELECT * FROM t WHERE b = 400 ORDER BY a DESC"
LOOSE_FORWARD = "SELECT DISTINCT a FROM t ORDER BY a"
LOOSE_BACKWARD = "SELECT DISTINCT a FROM t ORDER BY a DESC"
LATEST = "SELECT DISTINCT ON (a) * FROM t ORDER BY a, b DESC"


def create_tables(db):
    db.execute(SCHEMA)
    db.execute("VACUUM ANALYZE t")


@pytest.fixture(scope="module", autouse=True)
def _tables(shared_server, module_database):
    with shared_server.connect(module_database) as db:
        create_tables(db)


@pytest.fixture
def writer(server, module_database):
    with server.connect(module_database) as connection:
        yield connection


def conflicts(reader, writer, query, change):
    """Whether write skew is caught: each transaction changes what the other has read.

    The reader never commits, and the change is undone, so the tables stay as they were.
    """
    for session in (reader, writer):
        session.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
    with engine_scans(reader):
        reader.execute(query)
    writer.execute("TABLE other")
    reader.execute("INSERT INTO other VALUES (1)")
    writer.execute("SAVEPOINT undone")
    writer.execute(change)
    writer.execute("ROLLBACK TO undone; COMMIT")
    try:
        reader.execute("INSERT INTO other VALUES (2)")
    except psycopg.errors.SerializationFailure:
        return True
    finally:
        reader.execute("ROLLBACK")
    return False


@pytest.mark.parametrize("leading", ["-5", "5", "35", "75", "NULL"])
@pytest.mark.parametrize("query", [SKIP_FORWARD, SKIP_BACKWARD])
@each_scan_kind
def test_phantom_under_a_new_leading_value(module_db, writer, kind, query, leading):
    with settings(module_db, SCAN_KINDS[kind]):
        assert conflicts(module_db, writer, query, f"INSERT INTO t VALUES ({leading}, 400)")


@pytest.mark.parametrize("leading", ["-5", "5", "35", "75", "NULL"])
@pytest.mark.parametrize("query", [LOOSE_FORWARD, LOOSE_BACKWARD, LATEST])
def test_phantom_in_a_new_group(module_db, writer, query, leading):
    assert loose_scans(module_db, query)
    assert conflicts(module_db, writer, query, f"INSERT INTO t VALUES ({leading}, 400)")


@pytest.mark.parametrize(
    ("query", "change"),
    [
        ("SELECT * FROM t WHERE b = 900", "INSERT INTO t VALUES (30, 900)"),
        ("SELECT * FROM t WHERE a IN (15, 45) AND b = 1", "INSERT INTO t VALUES (45, 1)"),
        (LATEST, "INSERT INTO t VALUES (30, 900)"),
        (LOOSE_FORWARD, "DELETE FROM t WHERE a = 30"),
    ],
)
def test_other_changes_to_the_result_conflict(module_db, writer, query, change):
    assert conflicts(module_db, writer, query, change)


@pytest.mark.parametrize("query", [SKIP_FORWARD, SKIP_BACKWARD, LOOSE_FORWARD, LOOSE_BACKWARD])
def test_insert_into_a_skipped_leaf_does_not_conflict(module_db, writer, query):
    """Also shows that the conflicts above do not come from a lock on the whole index."""
    module_db.execute("SET enable_bitmapscan = off")
    assert not conflicts(module_db, writer, query, "INSERT INTO t VALUES (30, 200)")


@pytest.mark.parametrize("query", [SKIP_FORWARD, SKIP_BACKWARD, LOOSE_FORWARD, LOOSE_BACKWARD])
def test_leaves_split_and_vanish_under_a_paused_scan(db, connect, query):
    create_tables(db)
    writer = connect()
    writer.execute("DELETE FROM t WHERE a IN (20, 50) OR b BETWEEN 100 AND 300")
    expected = sequential_rows(db, query)
    with settings(db, SCAN_KINDS[PLAIN]), engine_scans(db), db.transaction():
        db.execute(f"DECLARE c NO SCROLL CURSOR FOR {query}")
        for row in expected:
            assert text_rows(db, "FETCH c") == [row]
            writer.execute("VACUUM t")
            writer.execute(
                "INSERT INTO t SELECT %s + g %% 3 - 1, g / 2 FROM generate_series(1, 1500) g",
                [int(row[0])],
            )
        assert rows(db, "FETCH c") == []

"""Under SERIALIZABLE, a row that a scan would have found must conflict with that scan."""

import psycopg
import pytest

from support.counters import engine_scans
from support.hooks import paused
from support.queries import rows
from support.settings import force_probes

# A leaf holds about 35 entries, so a group of a spans three leaves. Odd values are absent.
TABLE = """
    CREATE TABLE t AS
    SELECT a, b FROM generate_series(0, 8, 2) a, generate_series(0, 198, 2) b;
    CREATE INDEX ON t (a, b) WITH (fillfactor = 10);
"""

PHANTOMS = {
    "no_match": ("SELECT b FROM t WHERE a = 4 AND b = 51", (4, 51)),
    "next_leaf": ("SELECT b FROM t WHERE a = 4 AND b > 10", (4, 151)),
    "previous_leaf": ("SELECT b FROM t WHERE a = 4 ORDER BY b DESC", (4, 51)),
    "before_first": ("SELECT b FROM t ORDER BY a, b LIMIT 1", (-1, 0)),
    "after_last": ("SELECT b FROM t ORDER BY a DESC, b DESC LIMIT 1", (9, 0)),
    "array_element": ("SELECT b FROM t WHERE a IN (0, 4, 8) AND b IN (1, 101)", (4, 101)),
    "new_skip_prefix": ("SELECT a FROM t WHERE b = 100", (5, 100)),
    "new_skip_prefix_backward": ("SELECT a FROM t WHERE b = 100 ORDER BY a DESC", (5, 100)),
    "old_skip_prefix": ("SELECT a FROM t WHERE b = 101", (6, 101)),
    "new_distinct_group": ("SELECT DISTINCT a FROM t", (5, 100)),
    "new_latest_row": ("SELECT DISTINCT ON (a) b FROM t ORDER BY a DESC, b DESC", (4, 199)),
}


@pytest.fixture
def sessions(db, connect):
    db.execute("CREATE TABLE report (line int)")
    pair = connect(), connect()
    for session in pair:
        force_probes(session)
    return pair


def insert_after_reading_report(writer, row):
    writer.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT * FROM report")
    writer.execute("INSERT INTO t VALUES (%s, %s)", row)
    writer.execute("COMMIT")


def can_report(reader):
    """Close the cycle: if the reader missed the writer's row, each must precede the other."""
    try:
        reader.execute("INSERT INTO report VALUES (1)")
        reader.execute("COMMIT")
    except psycopg.errors.SerializationFailure:
        reader.execute("ROLLBACK")
        return False
    return True


def read_then_insert(db, sessions, query, row):
    reader, writer = sessions
    with engine_scans(db):
        reader.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
        reader.execute(query)
    insert_after_reading_report(writer, row)
    return can_report(reader)


@pytest.mark.parametrize("cache", ["cold", "warm"])
@pytest.mark.parametrize("phantom", PHANTOMS)
def test_phantom_conflicts(db, sessions, phantom, cache):
    query, row = PHANTOMS[phantom]
    db.execute(TABLE)
    db.execute("VACUUM ANALYZE t")
    sessions[0].execute("SET enable_indexonlyscan = on; SET enable_hashagg = off")
    for _ in range(20 if cache == "warm" else 0):
        sessions[0].execute(query)
    assert not read_then_insert(db, sessions, query, row)


def test_a_row_on_another_leaf_does_not_conflict(db, sessions):
    db.execute(TABLE)
    assert read_then_insert(db, sessions, "SELECT b FROM t WHERE a = 4 AND b = 51", (8, 51))


@pytest.mark.parametrize("query", ["SELECT b FROM t WHERE a = 1", "SELECT b FROM t ORDER BY a"])
class TestEmptyIndex:
    @pytest.fixture(autouse=True)
    def empty_table(self, db):
        db.execute("CREATE TABLE t (a int, b int); CREATE INDEX ON t (a, b)")

    def test_first_row_conflicts(self, db, sessions, query):
        assert not read_then_insert(db, sessions, query, (1, 1))

    def test_first_row_comes_before_the_index_is_locked(self, db, sessions, query):
        reader, writer = sessions
        reader.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
        with paused(db, reader, "empty-index", query) as result:
            insert_after_reading_report(writer, (1, 1))
        assert result.result() == []
        assert not can_report(reader)
        assert rows(db, "SELECT * FROM report") == []

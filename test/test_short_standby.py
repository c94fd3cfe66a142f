"""Kept executors on a standby: replayed changes, recovery conflicts and promotion."""

import psycopg
import pytest

from support.queries import rows, value
from support.settings import set_all
from support.short import GENERIC_INDEX_SCANS, LOOKUP, TABLE, resumptions

OPENER = """
    CREATE FUNCTION opened() RETURNS refcursor LANGUAGE plpgsql AS $$
    DECLARE c refcursor := 'c';
    BEGIN OPEN c NO SCROLL FOR SELECT k FROM t WHERE k > 0 ORDER BY k; RETURN c; END $$"""

CONFLICTS = """
    SELECT confl_lock + confl_snapshot + confl_bufferpin FROM pg_stat_database_conflicts
    WHERE datname = current_database()"""


@pytest.fixture
def servers(make_server):
    """A primary and its standby, which cancels at once whatever is in the way of replay."""
    primary = make_server({"max_standby_streaming_delay": 0})
    with primary.connect() as db:
        db.execute(f"CREATE EXTENSION pageinspect; {TABLE} {OPENER}")
    return primary, make_server(standby_of=primary)


def replay(servers, *statements):
    primary, standby = servers
    with primary.connect() as db:
        for statement in statements:
            db.execute(statement)
    standby.catch_up_with(primary)


def reader_of(standby):
    db = standby.connect()
    set_all(db, GENERIC_INDEX_SCANS)
    db.execute(f"PREPARE q AS {LOOKUP}")
    return db


def assert_resumes(db, statement, expected):
    assert [rows(db, statement) for _ in range(2)] == [expected] * 2
    before = resumptions(db)
    assert rows(db, statement) == expected
    assert resumptions(db) == before + 1


def test_replay_and_conflicts(servers):
    _, standby = servers
    with reader_of(standby) as db:
        # One that is not running is in nobody's way.
        for v, change in enumerate(["VACUUM FREEZE t", "REINDEX TABLE t", "VACUUM FULL t"]):
            assert_resumes(db, "EXECUTE q(1)", [(10 + v,)])
            replay(servers, "UPDATE t SET v = v + 1", change)
        assert_resumes(db, "EXECUTE q(1)", [(13,)])
        assert value(db, CONFLICTS) == 0

    # One that is suspended holds its lock, its snapshot and a pin, as stock's does.
    for changes in (["REINDEX INDEX t_k"], ["DELETE FROM t WHERE k > 10", "VACUUM t"]):
        with reader_of(standby) as db:
            assert_resumes(db, "SELECT opened()", [("c",)])
            before = resumptions(db)
            db.execute("BEGIN; SELECT opened(); FETCH c")
            assert resumptions(db) == before + 1
            replay(servers, *changes)
            with pytest.raises(psycopg.OperationalError):
                db.execute("FETCH c")
    assert standby.log_text().count("due to conflict with recovery") == 2

    with reader_of(standby) as db:
        assert_resumes(db, "EXECUTE q(11)", [])
    assert "TRAP:" not in standby.log_text()


def test_promotion(servers):
    """Only a transaction that began after it may mark an index's entries dead."""
    _, standby = servers
    hinted = "SELECT count(*) FROM bt_page_items('t_k', 1) WHERE dead"
    replay(servers, "DELETE FROM t WHERE k + 0 = 5")
    with reader_of(standby) as db:
        assert_resumes(db, "EXECUTE q(5)", [])
        db.execute("BEGIN")
        standby.promote()
        # On 15, promotion invalidates every plan.
        assert_resumes(db, "EXECUTE q(5)", [])
        assert value(db, hinted) == 0
        db.execute("COMMIT")
        before = resumptions(db)
        assert rows(db, "EXECUTE q(5)") == []
        assert value(db, hinted) == 1
        assert resumptions(db) == before + 1

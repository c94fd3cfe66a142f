"""Under late locking, a change that the snapshot misses is an error and never a wrong result."""

from contextlib import ExitStack

import pytest
from psycopg.errors import ObjectInUse, SerializationFailure

from support.partitions import EAGER, LATE, add_partitions, create_partitioned, lists
from support.plans import is_lazy
from support.queries import rows, value
from support.waiting import in_background, wait_until, waits_for

OLD = [("old",)]
NEW = [("new",)]
RELOAD = "TRUNCATE t_1; INSERT INTO t VALUES (1, 1, 'new')"
KNOWN_KEY = "SELECT v FROM t WHERE k = %s AND j = 1"
LATE_KEY = "SELECT v FROM t WHERE k = (SELECT %s::int) AND j = 1"


def create_table(db):
    """The planner does not sample t_1."""
    create_partitioned(
        db,
        "t",
        "k int, j int, v text",
        "LIST (k)",
        [*lists(5), "IN (5) PARTITION BY LIST (j)", "DEFAULT"],
    )
    add_partitions(db, "t_5", [*lists(2), "DEFAULT"])
    db.execute("""
        INSERT INTO t VALUES (1, 1, 'old'), (5, 1, 'old'), (9, 1, 'old');
        CREATE FUNCTION look(int) RETURNS text LANGUAGE plpgsql
            AS 'DECLARE r text; BEGIN SELECT v INTO r FROM t WHERE k = $1; RETURN r; END';
        CREATE FUNCTION look_in_loop(int) RETURNS text LANGUAGE plpgsql
            AS 'DECLARE r text; BEGIN FOR r IN SELECT v FROM t WHERE k = $1 LOOP RETURN r;
                END LOOP; END';
        CREATE FUNCTION look_stably(int) RETURNS text STABLE LANGUAGE plpgsql
            AS 'BEGIN RETURN (SELECT v FROM t WHERE k = $1); END'
    """)


def prepare_reader(db):
    db.execute(f"{EAGER}; {LATE}; PREPARE p(int) AS SELECT v FROM t WHERE k = $1 AND j = 1")
    assert is_lazy(db, "EXECUTE p(1)")
    return db


@pytest.fixture
def reader(db):
    create_table(db)
    return prepare_reader(db)


@pytest.fixture
def writer(connect):
    return connect()


def read_behind(writer, change, reader, query, params=None):
    """Run a warm query while a change is uncommitted, and commit once the query waits for it."""

    def read():
        return reader.execute(query, params, prepare=params is not None).fetchall()

    assert read() == OLD
    with ExitStack() as background, writer.transaction():
        writer.execute(change)
        result = background.enter_context(in_background(read))
        assert waits_for(writer, reader, result), result.result()
    return result.result()


@pytest.mark.parametrize(
    ("query", "params"),
    [
        (KNOWN_KEY, [1]),
        (LATE_KEY, [1]),
        ("SELECT look_stably(%s)", [1]),
        ("SELECT v FROM t WHERE k = %s AND k > (SELECT 0)", [1]),
        ("SELECT v FROM t WHERE k = ANY (%s)", [[0, 1, 2, 3, 4]]),
        ("SELECT v FROM t WHERE k = 1 + 0 * length(now()::text) AND j = %s", [1]),
        ("SELECT v FROM t WHERE k = ANY (%s) LIMIT 1", [[0, 1, 2, 3, 4]]),
        ("EXECUTE p(1)", None),
        ("SELECT look(1)", None),
        ("SELECT look_in_loop(1)", None),
    ],
)
def test_a_reload_fails_with_the_cause(reader, writer, query, params):
    with pytest.raises(SerializationFailure, match='truncation or rewrite of partition "t_1"'):
        read_behind(writer, RELOAD, reader, query, params)
    assert rows(reader, query, params) == NEW


def test_a_change_that_keeps_the_rows_is_no_conflict(reader, writer):
    assert read_behind(writer, "ALTER TABLE t_1 ALTER v SET NOT NULL", reader, LATE_KEY, [1]) == OLD


def test_repeatable_read_never_finds_the_partition_empty(reader, writer):
    assert rows(reader, "EXECUTE p(1)") == OLD
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; EXECUTE p(2)")
    writer.execute(RELOAD)
    with pytest.raises(SerializationFailure):
        reader.execute("EXECUTE p(1)")


def test_a_new_constraint_does_not_reach_the_snapshots_rows(reader, writer):
    writer.execute("INSERT INTO t VALUES (1, NULL, 'old')")
    change = "UPDATE t_1 SET j = 0 WHERE j IS NULL; ALTER TABLE t_1 ALTER j SET NOT NULL"
    query = "SELECT v FROM t WHERE k = (SELECT 1) AND j IS NULL"
    assert read_behind(writer, change, reader, query) == OLD


def test_a_table_attached_with_its_rows_is_a_conflict(reader, writer):
    writer.execute("DROP TABLE t_5_2; CREATE TABLE fresh AS SELECT 5 AS k, 7 AS j, 'new' AS v")
    change = "LOCK ONLY t_5; ALTER TABLE t_5 ATTACH PARTITION fresh FOR VALUES IN (7)"
    with pytest.raises(SerializationFailure, match='bounds of partition "fresh"'):
        read_behind(writer, change, reader, "SELECT v FROM t WHERE k = %s", [5])


@pytest.mark.parametrize(
    ("key", "command"),
    [(1, "TRUNCATE t_1"), (7, "CREATE TABLE t_7 PARTITION OF t FOR VALUES IN (7)")],
)
def test_the_sessions_own_change_is_no_conflict(reader, key, command):
    reader.execute(f"""
        CREATE FUNCTION change() RETURNS int LANGUAGE plpgsql
            AS 'BEGIN {command}; RETURN {key}; END'
    """)
    assert rows(reader, "SELECT look_stably(change()), look_stably(9)") == [(None, "old")]


@pytest.mark.parametrize("command", ["DROP TABLE IF EXISTS t_1", "TRUNCATE t_1"])
def test_emptying_a_partition_under_ones_own_scan_is_an_error(reader, command):
    reader.execute("INSERT INTO t SELECT 0 FROM generate_series(1, 100)")
    with pytest.raises(ObjectInUse, match='partition "t_1" was dropped, truncated'):
        reader.execute(f"""
            DO $$ DECLARE r record; BEGIN
              FOR r IN SELECT * FROM t WHERE k < (SELECT 2) LOOP
                {command};
              END LOOP;
            END $$
        """)


def test_a_newer_statement_does_not_vouch_for_an_older_snapshot(reader, writer):
    reader.execute("""
        CREATE FUNCTION pause() RETURNS int LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_advisory_xact_lock(1); PERFORM look(1); RETURN 1; END'
    """)
    query = "SELECT v FROM t WHERE k = (SELECT pause())"
    with pytest.raises(SerializationFailure):
        read_behind(writer, f"SELECT pg_advisory_xact_lock(1); {RELOAD}", reader, query)


MOVES = {
    "out of the default": (
        9,
        "CREATE TABLE fresh AS SELECT k, j, 'new' AS v FROM t_6; DELETE FROM t_6;"
        " ALTER TABLE t ATTACH PARTITION fresh FOR VALUES IN (9)",
    ),
    "into a swapped leaf": (
        5,
        "DROP TABLE t_5_1; CREATE TABLE fresh PARTITION OF t_5 FOR VALUES IN (1);"
        " INSERT INTO t_5 VALUES (5, 1, 'new')",
    ),
    "into a lower default": (5, "DROP TABLE t_5_1; INSERT INTO t_5 VALUES (5, 1, 'new')"),
}


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("query", [KNOWN_KEY, LATE_KEY])
def test_moved_rows_are_not_missed(reader, writer, move, query):
    key, change = MOVES[move]
    with pytest.raises(SerializationFailure, match="bounds of partition"):
        read_behind(writer, change, reader, query, [key])
    assert rows(reader, query, [key]) == NEW


def test_a_leaf_dropped_from_under_a_snapshot_is_not_missed(reader, writer):
    writer.execute("DROP TABLE t_5_2")
    with pytest.raises(SerializationFailure, match='bounds of partition "t_5"'):
        read_behind(writer, "DROP TABLE t_5_1", reader, LATE_KEY, [5])
    assert rows(reader, LATE_KEY, [5]) == []


def test_dropping_a_sibling_is_no_conflict(reader, writer):
    assert read_behind(writer, "DROP TABLE t_5_0", reader, LATE_KEY, [5]) == OLD


def test_a_locked_partition_does_not_block_readers_of_others(reader, writer):
    with writer.transaction():
        writer.execute("LOCK t_2")
        assert rows(reader, "EXECUTE p(1)") == OLD


def test_serializable_readers_leave_predicate_locks(reader, writer):
    prepare_reader(writer)
    for db, key in ((reader, 1), (writer, 2)):
        db.execute(f"BEGIN ISOLATION LEVEL SERIALIZABLE; EXECUTE p({key})")
    reader.execute("INSERT INTO t VALUES (2, 1, 'new')")
    writer.execute("INSERT INTO t VALUES (1, 1, 'new')")
    reader.execute("COMMIT")
    with pytest.raises(SerializationFailure, match="dependencies"):
        writer.execute("COMMIT")


def test_reload_on_a_standby(make_server):
    primary = make_server()
    with primary.connect() as writer:
        create_table(writer)
        standby = make_server(standby_of=primary)
        standby.catch_up_with(primary)
        with (
            standby.connect() as known,
            standby.connect() as late,
            standby.connect() as observer,
            ExitStack() as background,
        ):
            reads = [(prepare_reader(known), KNOWN_KEY), (prepare_reader(late), LATE_KEY)]

            def read(db, query):
                return db.execute(query, [1], prepare=True).fetchall()

            assert [read(*each) for each in reads] == [OLD, OLD]
            with writer.transaction():
                writer.execute(f"{RELOAD}; SELECT pg_switch_wal()")
                exclusive = "SELECT count(*) FROM pg_locks WHERE mode = 'AccessExclusiveLock'"
                wait_until(lambda: value(observer, exclusive))
                results = [background.enter_context(in_background(read, *each)) for each in reads]
                assert waits_for(observer, known, results[0])
                assert waits_for(observer, late, results[1])
            assert [type(result.exception()) for result in results] == [SerializationFailure] * 2

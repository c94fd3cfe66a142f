"""By default, DDL meets a statement in flight as it does in stock: the same waits and rows."""

from contextlib import ExitStack

import psycopg
import pytest

from support.partitions import add_partitions, create_partitioned, lists
from support.plans import explain, is_lazy, is_remembered, partitions_planned
from support.queries import rows, value
from support.settings import prefer_parallel_scans
from support.waiting import in_background, waits_for

# It stops at the gate after it has started, and before it has reached any partition.
IN_FLIGHT = "SELECT k, j, v FROM t WHERE k = (SELECT gate({})) AND {} ORDER BY j, v"
RELOAD = "TRUNCATE t_1; INSERT INTO t VALUES (1, 1, 99)"


def create_table(db, schema):
    db.execute(f"CREATE SCHEMA {schema}; SET search_path = {schema}")
    bounds = [*lists(5), "IN (5) PARTITION BY LIST (j)", "IN (6)", "IN (7)"]
    create_partitioned(db, "t", "k int, j int, v int", "LIST (k)", bounds)
    add_partitions(db, "t_5", [*lists(2), "DEFAULT"])
    db.execute("""
        INSERT INTO t SELECT k, 1, v FROM generate_series(0, 7) k, unnest('{1,NULL}'::int[]) v;
        INSERT INTO t VALUES (5, 7, 7);
        CREATE INDEX t_1_v ON t_1 (v);
        CREATE TABLE spare AS SELECT 8 AS k, 1 AS j, 1 AS v;
        ANALYZE t;
        CREATE FUNCTION gate(int) RETURNS int LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN $1; END';
        CREATE FUNCTION look(int) RETURNS bigint LANGUAGE plpgsql
            AS 'BEGIN RETURN (SELECT sum(v) FROM t WHERE k = (SELECT $1)); END';
        CREATE FUNCTION look_stably(int) RETURNS bigint STABLE LANGUAGE plpgsql
            AS 'BEGIN RETURN (SELECT sum(v) FROM t WHERE k = $1); END'
    """)


def attempt(db, statement, params=None):
    """The statement's rows, or its error's code."""
    try:
        cursor = db.execute(statement, params, prepare=params is not None)
        return cursor.fetchall() if cursor.description else None
    except psycopg.Error as error:
        return error.sqlstate


def as_in_stock(connect, scenario):
    """Run scenario(reader, writer, observer) with pg_stride off and on, on tables of their own."""
    outcomes = []
    for enabled in ("off", "on"):
        sessions = [connect() for _ in range(3)]
        create_table(sessions[0], f"with_{enabled}")
        for db in sessions:
            db.execute(f"""
                SET search_path = with_{enabled}; SET pg_stride.enabled = {enabled};
                SET pg_stride.lazy_partition_threshold = 1; SET enable_seqscan = off; SET jit = off
            """)
        outcomes.append(scenario(*sessions))
    assert outcomes[1] == outcomes[0]
    return outcomes[1]


def is_ours(db):
    return value(db, "SHOW pg_stride.enabled") == "on"


@pytest.mark.parametrize(
    ("key", "change"),
    [
        (1, RELOAD),
        (1, "VACUUM FULL t_1"),
        (1, "CLUSTER t_1 USING t_1_v"),
        (1, "ALTER TABLE t_1 SET UNLOGGED"),
        (1, "UPDATE t_1 SET v = 0 WHERE v IS NULL; ALTER TABLE t_1 ALTER v SET NOT NULL"),
        (1, "DELETE FROM t_1; ALTER TABLE t_1 ADD CHECK (v > 5)"),
        (1, "ALTER TABLE t ALTER v TYPE bigint"),
        (1, "DROP INDEX t_1_v"),
        (1, "DROP INDEX CONCURRENTLY t_1_v"),
        (1, "REINDEX INDEX CONCURRENTLY t_1_v"),
        (1, "CREATE INDEX CONCURRENTLY ON t_1 (j, v)"),
        (1, "UPDATE t_1 SET j = 2; CREATE INDEX ON t_1 (j, v)"),
        (1, "DROP TABLE t_1"),
        (1, "ALTER TABLE t DETACH PARTITION t_1"),
        (1, "ALTER TABLE t DETACH PARTITION t_1 CONCURRENTLY"),
        (8, "ALTER TABLE t ATTACH PARTITION spare FOR VALUES IN (8)"),
        (5, "DROP TABLE t_5_1; CREATE TABLE fresh PARTITION OF t_5 FOR VALUES IN (1)"),
        (
            5,
            "CREATE TABLE fresh AS TABLE t_5_2; DELETE FROM t_5_2;"
            " ALTER TABLE t_5 ATTACH PARTITION fresh FOR VALUES IN (7)",
        ),
    ],
)
def test_a_change_to_a_partition_that_has_not_been_reached(connect, key, change):
    query = IN_FLIGHT.format(key, "(v IS NULL OR j > 0)")

    def scenario(reader, writer, observer):
        reader.execute(f"PREPARE p AS {query}; EXECUTE p")
        assert is_lazy(reader, "EXECUTE p") == is_ours(reader)
        with ExitStack() as background, observer.transaction():
            observer.execute("SELECT pg_advisory_xact_lock(1)")
            read = background.enter_context(in_background(attempt, reader, "EXECUTE p"))
            assert waits_for(watcher, reader, read)
            changed = background.enter_context(in_background(attempt, writer, change))
            wait = waits_for(watcher, writer, changed)
        return wait, read.result(), changed.result(), attempt(reader, query)

    watcher = connect()
    as_in_stock(connect, scenario)


def test_a_constraint_validated_in_mid_statement(connect, server):
    if server.major < 18:
        pytest.skip("before 18, NOT NULL cannot be added without an exclusive lock")
    query = IN_FLIGHT.format(1, "v IS NULL")

    def scenario(reader, writer, observer):
        writer.execute("ALTER TABLE t_1 ADD CONSTRAINT filled NOT NULL v NOT VALID")
        assert is_lazy(reader, query) == is_ours(reader)
        with ExitStack() as background, observer.transaction():
            observer.execute("SELECT pg_advisory_xact_lock(1)")
            read = background.enter_context(in_background(rows, reader, query))
            assert waits_for(writer, reader, read)
            writer.execute("UPDATE t_1 SET v = 0; ALTER TABLE t_1 VALIDATE CONSTRAINT filled")
        return read.result()

    assert as_in_stock(connect, scenario) == [(1, 1, None)]


@pytest.mark.parametrize(
    ("query", "params"),
    [
        ("SELECT sum(v) FROM t WHERE k = %s", [1]),
        ("SELECT sum(v) FROM t WHERE k = (SELECT %s::int)", [1]),
        ("SELECT sum(v) FROM t WHERE k = %s + 0 * length(now()::text)", [1]),
        ("SELECT sum(v) FROM t JOIN unnest(%s::int[]) k USING (k)", [[1]]),
        ("SELECT sum(v) FROM t WHERE k = 1 + 0 * length(now()::text)", None),
        ("UPDATE t SET j = j WHERE k = %s AND v > 0 RETURNING v", [1]),
        ("SELECT look(1)", None),
        ("SELECT look_stably(1)", None),
    ],
)
@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
def test_a_statement_that_comes_during_a_reload(connect, query, params, isolation):
    def scenario(reader, writer, observer):
        reader.execute(f"SET default_transaction_isolation = '{isolation}'")
        assert [attempt(reader, query, params) for _ in range(8)] == [[(1,)]] * 8
        with ExitStack() as background, writer.transaction():
            writer.execute(RELOAD)
            read = background.enter_context(in_background(attempt, reader, query, params))
            assert waits_for(observer, reader, read)
        return read.result()

    as_in_stock(connect, scenario)


def test_a_partition_attached_while_the_executor_starts(connect):
    def scenario(reader, writer, observer):
        reader.execute("""
            CREATE TABLE keys (k int PRIMARY KEY); INSERT INTO keys VALUES (8);
            PREPARE p AS SELECT v FROM t WHERE k = (SELECT k FROM keys WHERE k = 8); EXECUTE p
        """)
        assert is_lazy(reader, "EXECUTE p") == is_ours(reader)
        writer.execute("BEGIN; REINDEX INDEX keys_pkey")
        with in_background(attempt, reader, "EXECUTE p") as result:
            assert waits_for(observer, reader, result)
            observer.execute("ALTER TABLE t ATTACH PARTITION spare FOR VALUES IN (8)")
            writer.execute("COMMIT")
        return result.result(), attempt(reader, "EXECUTE p")

    assert as_in_stock(connect, scenario)[1] == [(1,)]


def test_each_kind_of_plan_takes_part_in_those_races(db):
    create_table(db, "s")
    db.execute("""
        SET pg_stride.lazy_partition_threshold = 1;
        PREPARE p(int) AS SELECT sum(v) FROM t WHERE k = $1; EXECUTE p(1); EXECUTE p(1)
    """)
    assert is_remembered(db, "EXECUTE p(1)")
    assert partitions_planned(db, "SELECT * FROM t WHERE k = 1 + 0 * length(now()::text)") == 2


@pytest.mark.parametrize(
    "query",
    ["SELECT * FROM t WHERE k = ANY (ARRAY(SELECT 0))", "SELECT * FROM t ORDER BY k LIMIT 1"],
)
@pytest.mark.parametrize(
    "command",
    ["TRUNCATE t_1", "DROP TABLE t_1", "CREATE TABLE t_9 PARTITION OF t FOR VALUES IN (9)"],
)
def test_the_sessions_own_command_in_the_middle_of_a_scan(connect, query, command):
    def scenario(db, *_):
        db.execute("INSERT INTO t SELECT 0 FROM generate_series(1, 100); ANALYZE t")
        assert is_lazy(db, query) == is_ours(db)
        loop = f"DO 'DECLARE r record; BEGIN FOR r IN {query} LOOP {command}; EXIT; END LOOP; END'"
        return attempt(db, loop)

    as_in_stock(connect, scenario)


def test_the_sessions_own_command_before_a_stable_function_reads(connect):
    def scenario(db, *_):
        db.execute("""
            CREATE FUNCTION empty(int) RETURNS int LANGUAGE plpgsql
                AS $$ BEGIN EXECUTE 'TRUNCATE t_' || $1; RETURN $1; END $$
        """)
        return attempt(db, "SELECT look_stably(empty(k)) FROM generate_series(0, 7) k")

    assert as_in_stock(connect, scenario) == [(None,)] * 8


def test_a_stable_function_keeps_its_snapshot(connect):
    def scenario(reader, writer, observer):
        reader.execute("""
            CREATE FUNCTION books() RETURNS bigint STABLE LANGUAGE plpgsql AS $$
            DECLARE before int := (SELECT v FROM spare);
            BEGIN
              PERFORM gate(1);
              RETURN before + (SELECT sum(v) FROM t WHERE k = (SELECT 1));
            END $$;
            CREATE FUNCTION caller() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN books(); END';
            SELECT caller()
        """)
        with ExitStack() as background, observer.transaction():
            observer.execute("SELECT pg_advisory_xact_lock(1)")
            read = background.enter_context(in_background(rows, reader, "SELECT caller()"))
            assert waits_for(writer, reader, read)
            writer.execute("UPDATE spare SET v = v - 30; UPDATE t_1 SET v = v + 30")
            writer.execute("VACUUM FULL t_1")
        return read.result()

    assert as_in_stock(connect, scenario) == [(2,)]


def test_a_rewrite_before_a_parallel_query_first_reads_the_table(connect):
    def scenario(reader, writer, _):
        reader.execute("""
            ALTER FUNCTION look STABLE PARALLEL SAFE;
            SET enable_seqscan = on; SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
            SET min_parallel_table_scan_size = 0
        """)
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
        writer.execute("VACUUM FULL t_1")
        assert "Gather" in explain(reader, "SELECT look(j) FROM spare")
        return attempt(reader, "SELECT look(j) FROM spare")

    assert as_in_stock(connect, scenario) == [(1,)]


def test_locks_come_in_stocks_order(connect):
    """So a writer that takes them in that order does not deadlock with a descending scan."""
    query = "SELECT k FROM t ORDER BY k DESC LIMIT 1"

    def scenario(reader, writer, observer):
        reader.execute(f"PREPARE p AS {query}; EXECUTE p")
        assert is_lazy(reader, "EXECUTE p") == is_ours(reader)
        found = []
        for statement in (query, "EXECUTE p"):
            with ExitStack() as background, writer.transaction():
                writer.execute("LOCK t_5_1")
                read = background.enter_context(in_background(rows, reader, statement))
                assert waits_for(observer, reader, read)
                writer.execute("LOCK t_5_2, t_6, t_7 NOWAIT")
            found += read.result()
        return found

    assert as_in_stock(connect, scenario) == [(7,), (7,)]


@pytest.mark.parametrize("locking", ["stock", "late"])
def test_a_standby_does_not_read_an_index_that_is_newer_than_its_snapshot(make_server, locking):
    primary = make_server()
    with primary.connect() as writer:
        create_table(writer, "s")
        standby = make_server({"hot_standby_feedback": "on"}, standby_of=primary)
        standby.catch_up_with(primary)
        with standby.connect() as reader, standby.connect() as keeper, standby.connect() as watcher:
            reader.execute(f"""
                SET search_path = s; SET pg_stride.lazy_partition_threshold = 1; SET jit = off;
                SET enable_seqscan = off; SET pg_stride.partition_locking = {locking}
            """)
            query = IN_FLIGHT.format(1, "j = 1 AND v > 0")
            for build in (
                "REINDEX INDEX CONCURRENTLY t_1_v",
                "CREATE INDEX CONCURRENTLY ON t_1 (j, v)",
                "REINDEX TABLE t_1",
            ):
                expected = rows(reader, query)
                assert expected
                assert is_lazy(reader, query)
                with ExitStack() as background, keeper.transaction():
                    keeper.execute("SELECT pg_advisory_xact_lock(1)")
                    read = background.enter_context(in_background(rows, reader, query))
                    assert waits_for(watcher, reader, read)
                    writer.execute("UPDATE t_1 SET v = v + 1")
                    writer.execute(build)
                    standby.catch_up_with(primary)
                assert read.result() == expected


# Its workers start once the gate opens, and match the plan's partitions with the table's anew.
PRUNED_AND_GATED = """SELECT count(*) FROM t
    WHERE k IN (current_setting('app.k')::int, 8) AND k <> 39 AND v > (SELECT gate())"""
DETACH_LAST = "ALTER TABLE t DETACH PARTITION t_39 CONCURRENTLY"
ATTACH_FIRST = """ALTER TABLE t_39 DROP CONSTRAINT IF EXISTS t_39_k_check;
                  ALTER TABLE t ATTACH PARTITION t_39 FOR VALUES IN (-1)"""


def create_table_with_empty_last_partition(db):
    create_partitioned(db, "t", "k int, v int", "LIST (k)", lists(40))
    db.execute("""
        INSERT INTO t SELECT g % 39, g FROM generate_series(1, 390) g; ANALYZE t;
        CREATE FUNCTION gate() RETURNS int PARALLEL RESTRICTED LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN 0; END'
    """)


def leave_pruned_plan_to_workers(reader):
    prefer_parallel_scans(reader, workers=2)
    reader.execute("SET app.k = 7; SET parallel_leader_participation = off")
    assert "Gather" in str(explain(reader, PRUNED_AND_GATED))
    assert partitions_planned(reader, PRUNED_AND_GATED) == 3


def test_a_partition_moves_before_the_workers_of_a_pruned_plan_start(db, connect):
    """Its detach began before the statement, and so does not wait for it."""
    create_table_with_empty_last_partition(db)
    reader, mover, holder, keeper = (connect() for _ in range(4))
    leave_pruned_plan_to_workers(reader)

    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
    with ExitStack() as background, keeper.transaction():
        keeper.execute("SELECT pg_advisory_xact_lock(1)")
        with holder.transaction():
            holder.execute("LOCK TABLE ONLY t IN ACCESS SHARE MODE")
            detached = background.enter_context(in_background(mover.execute, DETACH_LAST))
            assert waits_for(db, mover, detached)
            read = background.enter_context(in_background(value, reader, PRUNED_AND_GATED))
            assert waits_for(db, reader, read)
        detached.result(timeout=30)
        mover.execute(ATTACH_FIRST)
    assert read.result() == 20


def test_a_partition_moves_before_a_standbys_workers_start(make_server):
    primary = make_server()
    with primary.connect() as db:
        create_table_with_empty_last_partition(db)
        standby = make_server({"hot_standby_feedback": "on"}, standby_of=primary)
        standby.catch_up_with(primary)
        with standby.connect() as reader, standby.connect() as keeper, standby.connect() as watcher:
            leave_pruned_plan_to_workers(reader)
            with ExitStack() as background, keeper.transaction():
                keeper.execute("SELECT pg_advisory_xact_lock(1)")
                read = background.enter_context(in_background(value, reader, PRUNED_AND_GATED))
                assert waits_for(watcher, reader, read)
                db.execute(DETACH_LAST)
                db.execute(ATTACH_FIRST)
                standby.catch_up_with(primary)
            assert read.result() == 20

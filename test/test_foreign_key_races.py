"""Probes lock and wait as stock does, so that no race commits an orphan."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
from psycopg.errors import (
    DeadlockDetected,
    ForeignKeyViolation,
    LockNotAvailable,
    SerializationFailure,
    UniqueViolation,
)

from support.foreign_keys import (
    DEFERRED,
    LEVELS,
    SERIALIZATION,
    TABLE_LOCKS,
    VIOLATION,
    assert_like_stock,
    checks,
    insert,
    referenced_indexes,
    tables,
)
from support.hooks import pause_point, paused
from support.queries import first_column, rows, value
from support.settings import STOCK, set_all
from support.waiting import in_background, wait_until, waits_for

DELETE = "DELETE FROM parent WHERE k = 1"
REKEY = "UPDATE parent SET k = 20 WHERE k = 1"
UPDATE = "UPDATE parent SET note = 'new' WHERE k = 1"
REMOVALS = {"delete": DELETE, "rekey": REKEY, "update-and-delete": f"{UPDATE}; {DELETE}"}
ORPHANS = "SELECT k FROM child EXCEPT SELECT k FROM parent"
ROW = ["transactionid"]

each_level = pytest.mark.parametrize("level", LEVELS)
each_removal = pytest.mark.parametrize("removal", REMOVALS.values(), ids=REMOVALS)


def begin(level):
    """With the snapshot taken."""
    return f"BEGIN ISOLATION LEVEL {level}; SELECT 1"


def refusal(level):
    return VIOLATION if level == "READ COMMITTED" else SERIALIZATION


def test_parents_are_locked_for_key_share(module_db):
    free = "b: SELECT k FROM parent ORDER BY k FOR {} SKIP LOCKED"
    steps = ["BEGIN", insert(1, 1, 1, 3), TABLE_LOCKS, free.format("UPDATE")]
    ending = [free.format("NO KEY UPDATE"), "COMMIT", TABLE_LOCKS]
    assert_like_stock(module_db, tables(), *steps, *ending, checks=(4, 0))


def test_index_stays_locked(module_db):
    steps = ["BEGIN", insert(1), "b: REINDEX INDEX parent_pkey", "COMMIT"]
    assert_like_stock(module_db, tables(), *steps, checks=(1, 0), waits=["relation"])


def test_small_parents_index_does_not_stay_locked(module_db):
    planned = ["SET plan_cache_mode = force_generic_plan", insert(2)]
    steps = ["BEGIN", insert(1), "b: REINDEX TABLE parent", UPDATE, "COMMIT"]
    assert_like_stock(module_db, tables() + "ANALYZE parent", *planned, *steps, checks=(2, 0))


def test_locked_table_is_waited_for(module_db):
    steps = ["b: BEGIN; LOCK parent IN EXCLUSIVE MODE", insert(1), f"b: {DELETE}; COMMIT"]
    assert_like_stock(
        module_db, tables(), *steps, checks=(0, 1), errors=[VIOLATION], waits=["relation"]
    )


def test_null_waits_for_the_table_and_keeps_no_lock(module_db):
    steps = ["b: BEGIN; LOCK parent IN EXCLUSIVE MODE", "BEGIN", insert("NULL"), "b: COMMIT"]
    ending = [TABLE_LOCKS, insert(1, "NULL"), TABLE_LOCKS, "COMMIT"]
    assert_like_stock(module_db, tables(), *steps, *ending, checks=(1, 0), waits=["relation"])


def test_dead_rows_wait_for_nothing(module_db):
    steps = ["b: BEGIN; LOCK parent IN EXCLUSIVE MODE", "BEGIN", insert("NULL", 1)]
    ending = ["DELETE FROM child", "COMMIT", "b: COMMIT", insert(2)]
    assert_like_stock(module_db, tables(DEFERRED), *steps, *ending, checks=(1, 0))


def test_locked_index_is_not_waited_for_if_stocks_plan_has_no_use_for_it(module_db):
    assert_like_stock(
        module_db,
        tables() + "ANALYZE parent",
        *("SET plan_cache_mode = force_generic_plan", insert(99)),
        *("b: BEGIN; REINDEX INDEX parent_pkey", insert(1), "b: COMMIT"),
        checks=(0, 2),
        errors=[VIOLATION],
    )


@each_level
@pytest.mark.parametrize("removal", [DELETE, REKEY], ids=["delete", "rekey"])
def test_removal_waits_for_the_child(module_db, removal, level):
    steps = [begin(level), insert(1), f"b: {begin(level)}", f"b: {removal}", "COMMIT", "b: COMMIT"]
    ours = assert_like_stock(module_db, tables(), *steps, checks=(1, 0), errors=None, waits=ROW)
    assert len(ours.errors) == 1
    assert rows(module_db, ORPHANS) == []


@each_level
@each_removal
def test_child_waits_for_the_removal(module_db, removal, level):
    assert_like_stock(
        module_db,
        tables(),
        *(begin(level), f"b: BEGIN; {removal}", insert(2, 1), "b: ROLLBACK", "ROLLBACK"),
        *(begin(level), f"b: BEGIN; {removal}", insert(2, 1), "b: COMMIT", "COMMIT"),
        checks=(2, 2),
        errors=[refusal(level)],
        waits=ROW * 2,
    )


@each_level
def test_parent_changed_since_the_snapshot(module_db, level):
    is_fresh = level == "READ COMMITTED"
    assert_like_stock(
        module_db,
        tables(),
        *(begin(level), "b: INSERT INTO parent VALUES (20)", insert(2, 20), "COMMIT"),
        *(begin(level), f"b: {UPDATE}", insert(1), "ROLLBACK"),
        *(begin(level), f"b: {DELETE}", insert(1), "COMMIT"),
        checks=(3, 1) if is_fresh else (2, 2),
        errors=[VIOLATION] if is_fresh else [VIOLATION, SERIALIZATION],
    )


def test_deferred_check_takes_a_new_snapshot(module_db):
    steps = ["BEGIN", insert(20), "b: INSERT INTO parent VALUES (20)", "COMMIT"]
    assert_like_stock(module_db, tables(DEFERRED), *steps, checks=(1, 0))


def test_each_check_takes_a_new_snapshot(module_db):
    trigger = """
        CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
        CREATE TRIGGER z AFTER INSERT ON child FOR EACH ROW EXECUTE FUNCTION stall()"""
    steps = ["b: BEGIN; SELECT pg_advisory_xact_lock(1)", insert(1, 20)]
    arrival = "b: INSERT INTO parent VALUES (20); COMMIT"
    setup = tables() + trigger
    assert_like_stock(module_db, setup, *steps, arrival, checks=(2, 0), waits=["advisory"])


def test_uncommitted_parent_is_missing(module_db):
    steps = ["b: BEGIN; INSERT INTO parent VALUES (20)", insert(20), "b: COMMIT"]
    assert_like_stock(module_db, tables(), *steps, checks=(0, 1), errors=[VIOLATION])


@pytest.mark.parametrize("lock", ["KEY SHARE", "SHARE", "NO KEY UPDATE", "UPDATE"])
def test_parent_is_locked_by_another(module_db, lock):
    steps = [f"b: BEGIN; SELECT FROM parent FOR {lock}", insert(1), "b: COMMIT"]
    counts, waits = ((0, 1), ROW) if lock == "UPDATE" else ((1, 0), [])
    assert_like_stock(module_db, tables(), *steps, checks=counts, waits=waits)


@pytest.mark.parametrize(
    "holder", [*REMOVALS.values(), "SELECT FROM parent FOR UPDATE"], ids=[*REMOVALS, "lock"]
)
def test_wait_for_a_row_is_in_stocks_query(db, connect, holder):
    db.execute(tables())
    connect().execute(f"BEGIN; {holder}")
    db.execute("SET lock_timeout = 1")
    with pytest.raises(LockNotAvailable) as caught:
        db.execute(insert(1))
    assert "FOR KEY SHARE OF x" in caught.value.diag.context
    assert checks(db) == (0, 1)


def test_lock_follows_an_update_in_progress(module_db):
    steps = [f"b: BEGIN; {UPDATE}", "BEGIN", insert(1), "b: COMMIT", f"b: {DELETE}", "COMMIT"]
    assert_like_stock(module_db, tables(), *steps, checks=(1, 0), errors=[VIOLATION], waits=ROW)


def test_aborted_version_was_in_a_block_that_is_gone(db, connect):
    """With a second locker, nothing marks the row's link to that version as void."""
    locker, vacuumer = connect(), connect()
    db.execute(tables() + "ALTER TABLE parent ALTER note SET STORAGE PLAIN")
    db.execute("UPDATE parent SET note = repeat('x', 5000) WHERE k = 1")
    locker.execute("BEGIN; SELECT FROM parent WHERE k = 1 FOR KEY SHARE")
    db.execute("BEGIN; UPDATE parent SET note = repeat('y', 5000) WHERE k = 1; ROLLBACK")
    size = "SELECT pg_relation_size('parent')"
    grown = value(db, size)
    state = f"SELECT wait_event FROM pg_stat_activity WHERE pid = {vacuumer.info.backend_pid}"
    with in_background(vacuumer.execute, "VACUUM (INDEX_CLEANUP on) parent") as future:
        wait_until(lambda: value(db, state) == "VacuumTruncate")
        locker.execute("COMMIT")
        future.result()
    assert value(db, size) < grown
    db.execute(insert(1))
    assert checks(db) == (0, 1)


def test_probes_in_vain_become_rare_and_resume(module_db):
    """The row has more later versions than a probe looks at."""
    steps = ["b: BEGIN", *[f"b: {UPDATE}"] * 20, insert(*[1] * 200, *[2] * 100), "b: COMMIT"]
    probed, left = assert_like_stock(module_db, tables(), *steps, checks=None).checks
    assert probed + left == 300
    assert 200 < left <= 200 + 64


def test_aborted_subtransaction_gives_up_its_lock(module_db):
    assert_like_stock(
        module_db,
        tables(),
        *("BEGIN", "SAVEPOINT s", insert(1, 1, 1), f"b: {DELETE}", "ROLLBACK TO s"),
        *(insert(1), "COMMIT"),
        checks=(3, 1),
        errors=[VIOLATION],
        waits=ROW,
    )


def test_serializable_probe_counts_as_a_read(module_db):
    level = begin("SERIALIZABLE")
    assert_like_stock(
        module_db,
        tables(),
        *(level, f"b: {level}", "b: TABLE child", insert(1), f"b: {UPDATE}", "COMMIT", "b: COMMIT"),
        checks=(1, 0),
        errors=[SERIALIZATION],
    )


def test_index_newer_than_the_snapshot(module_db):
    """Its entry for 20 leads to a row that the snapshot sees as 1."""
    setup = "CREATE TABLE parent AS SELECT generate_series(1, 9) AS k; CREATE TABLE child (k int)"
    assert_like_stock(
        module_db,
        setup,
        *(begin("REPEATABLE READ"), f"b: {REKEY}", "b: CREATE UNIQUE INDEX ON parent (k)"),
        "b: ALTER TABLE child ADD FOREIGN KEY (k) REFERENCES parent (k)",
        *(insert(2), insert(20), "ROLLBACK"),
        checks=(0, 2),
        errors=[VIOLATION],
    )


def test_invalid_index(module_db):
    invalidate = "b: UPDATE pg_index SET indisvalid = false WHERE indrelid = 'parent'::regclass"
    assert_like_stock(module_db, tables(), insert(1), invalidate, insert(2), checks=(1, 1))


def test_index_is_replaced_concurrently(db, connect):
    """The old index is retired only once the transaction that probed it has ended."""
    writer, builder = connect(), connect()
    db.execute(tables())
    old = referenced_indexes(db)
    writer.execute(f"BEGIN; {insert(1)}")
    with in_background(builder.execute, "REINDEX INDEX CONCURRENTLY parent_pkey") as future:
        try:
            assert waits_for(db, builder, future) == "virtualxid"
            db.execute("INSERT INTO parent VALUES (20)")
            writer.execute(insert(20))
        finally:
            writer.execute("COMMIT")
        future.result()
    assert referenced_indexes(db) != old
    assert checks(db, old + referenced_indexes(db)) == (2, 0)
    probed, _ = checks(db)
    writer.execute(insert(2, 20))
    assert checks(db) == (probed + 2, 0)


@pytest.mark.parametrize("level", LEVELS[:2])
@each_removal
def test_parent_goes_between_the_search_and_the_lock(db, reader, removal, level):
    db.execute(tables())
    reader.execute(begin(level))
    with paused(db, reader, "before-parent-lock", insert(1) + " RETURNING k") as future:
        db.execute(removal)
    assert future.exception().sqlstate == refusal(level)
    assert checks(db) == (0, 1)


@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
@each_removal
def test_removal_starts_between_the_search_and_the_lock(db, reader, connect, removal, ending):
    remover = connect()
    db.execute(tables())
    with ExitStack() as background:
        with pause_point(db, reader, "before-parent-lock"):
            future = background.enter_context(in_background(reader.execute, insert(1)))
            assert waits_for(db, reader, future) == "advisory"
            remover.execute(f"BEGIN; {removal}")
        blockers = f"SELECT pg_blocking_pids({reader.info.backend_pid})"
        wait_until(lambda: future.done() or value(db, blockers) == [remover.info.backend_pid])
        assert not future.done()
        remover.execute(ending)
    assert isinstance(future.exception(), ForeignKeyViolation) == (ending == "COMMIT")
    assert first_column(db, "SELECT k FROM child") == ([] if ending == "COMMIT" else [1])
    assert sum(checks(db)) == 1


def test_parent_is_updated_between_the_search_and_the_lock(db, reader, connect):
    """The lock must reach the new version, or that could be deleted at once."""
    other = connect()
    db.execute(tables())
    reader.execute("BEGIN")
    with paused(db, reader, "before-parent-lock", insert(1) + " RETURNING k") as future:
        other.execute(f"BEGIN; {UPDATE}")
    assert future.result() == [1]
    other.execute("COMMIT")
    assert 1 not in first_column(db, "SELECT k FROM parent FOR UPDATE SKIP LOCKED")
    assert checks(db) == (1, 0)


@pytest.mark.parametrize("reindexing", [False, True], ids=["steady", "reindexing"])
def test_random_race_commits_no_orphan(db, connect, reindexing):
    db.execute(tables("DEFERRABLE"))
    refused = (ForeignKeyViolation, UniqueViolation, SerializationFailure, DeadlockDetected)

    def statement(chance):
        k, other = chance.randint(1, 9), chance.randint(1, 9)
        return chance.choice(
            [
                *[insert(k, k, k, other), insert(k)] * 2,
                f"DELETE FROM child WHERE k = {k}; DELETE FROM parent WHERE k = {k}",
                f"DELETE FROM child WHERE k = {k}; UPDATE parent SET k = {other} WHERE k = {k}",
                f"UPDATE parent SET note = 'new' WHERE k = {k}",
                *[f"INSERT INTO parent SELECT {k} EXCEPT SELECT k FROM parent"] * 2,
            ]
        )

    def work(seed, session):
        chance = random.Random(seed)
        set_all(session, {"deadlock_timeout": "10ms", **(STOCK if seed == 0 else {})})
        for _ in range(100):
            with suppress(*refused), session.transaction():
                session.execute(f"SET TRANSACTION ISOLATION LEVEL {chance.choice(LEVELS)}")
                session.execute(f"SET CONSTRAINTS ALL {chance.choice(['DEFERRED', 'IMMEDIATE'])}")
                with suppress(*refused), session.transaction(force_rollback=chance.random() < 0.3):
                    session.execute(statement(chance))
                session.execute(statement(chance))
            # At once, since a later statement may give an orphan a parent.
            assert rows(session, ORPHANS) == []

    with ThreadPoolExecutor(4) as pool:
        indexes = referenced_indexes(db)
        workers = [pool.submit(work, seed, connect()) for seed in range(4)]
        while reindexing and not all(worker.done() for worker in workers):
            db.execute("REINDEX INDEX CONCURRENTLY parent_pkey")
            indexes += referenced_indexes(db)
        for worker in workers:
            worker.result()
    assert min(checks(db, indexes)) > 0

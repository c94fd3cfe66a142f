"""Other sessions change a leaf while an insert is on its way there, or conflict with the insert."""

import psycopg
import pytest

from support.hooks import paused
from support.inserts import Inserts, attach, check_indexes, counting_inserts
from support.queries import first_column, rows, value
from support.settings import force_probes
from support.small_leaves import (
    GAP,
    LEAF,
    count_pages,
    create_table,
    delete,
    free_deleted_pages,
    insert,
    pages,
    vacuum,
    warm,
)
from support.waiting import in_background, waits_for

CACHED, FROM_ROOT = "before-cached-leaf", "before-write-lock"
each_point = pytest.mark.parametrize("point", [CACHED, FROM_ROOT])


@pytest.fixture
def writer(connect):
    return connect()


def get_ready(db, writer, keys, point):
    """Only a leaf that the cache does not know is locked twice."""
    if point == CACHED:
        warm(db, keys)
    attach(writer)


def inserting(key):
    return f"INSERT INTO t VALUES ({key}) RETURNING k"


def assert_stock_finds(db, key):
    db.execute("SET pg_stride.enabled = off")
    assert first_column(db, f"SELECT k FROM t WHERE k = {key}") == [key]
    check_indexes(db)


@each_point
@pytest.mark.parametrize("half", ["left", "right"])
def test_the_leaf_splits(db, writer, point, half):
    keys = create_table(db, 200)
    get_ready(db, writer, keys, point)
    low = 10 * LEAF
    key = low + 1 if half == "left" else low + LEAF - 1
    leaves = count_pages(db, "l")
    with counting_inserts(db) as made, paused(db, writer, point, inserting(key)) as inserted:
        insert(db, range(low + 10, low + LEAF, 250))
        assert count_pages(db, "l") == leaves + 1
    assert inserted.result() == [key]
    # After a wrong leaf from the cache we descend again. After one from the root, stock does.
    assert made == (Inserts(0, 1) if (point, half) == (FROM_ROOT, "right") else Inserts(1, 0))
    assert_stock_finds(db, key)


@each_point
def test_the_position_moves_within_the_leaf(db, writer, point):
    keys = create_table(db, 200)
    get_ready(db, writer, keys, point)
    key = 10 * LEAF + 2 * GAP + 5
    with counting_inserts(db) as made, paused(db, writer, point, inserting(key)):
        insert(db, [key - GAP, key - 1, key, key + 1])
    assert made == Inserts(1, 0)
    check_indexes(db)


@each_point
def test_the_leaf_fills(db, writer, point):
    keys = create_table(db, 200)
    get_ready(db, writer, keys, point)
    key = 10 * LEAF + 100
    with counting_inserts(db) as made, paused(db, writer, point, inserting(key)):
        # Leaves are built in block order, except that the root takes block 3.
        while value(db, "SELECT free_size FROM bt_page_stats('t_k', 12)") >= 416:
            insert(db, [key - 1])
    assert made == Inserts(0, 1)
    assert_stock_finds(db, key)


@pytest.mark.parametrize("leaf", [0, 10])
def test_the_cached_leaf_is_deleted(db, writer, leaf):
    keys = create_table(db, 200)
    get_ready(db, writer, keys, CACHED)
    delete(db, leaf * LEAF, (leaf + 1) * LEAF)
    key = leaf * LEAF + GAP + 1
    with counting_inserts(db) as made, paused(db, writer, CACHED, inserting(key)):
        vacuum(db)
        assert count_pages(db, "d") == 1
    assert made.ours + made.stock == 1
    assert_stock_finds(db, key)


def test_the_cached_leaf_is_recycled(db, writer):
    keys = create_table(db, 200)
    warm(db, keys)
    delete(db, 10 * LEAF, 11 * LEAF)
    free_deleted_pages(db)
    attach(writer)
    key = 10 * LEAF + GAP + 1
    with counting_inserts(db) as made, paused(db, writer, CACHED, inserting(key)):
        insert(db, range(30 * LEAF + 10, 31 * LEAF, 250))
        assert count_pages(db, "d") == 0
    assert made.ours + made.stock == 1
    assert_stock_finds(db, key)


def test_the_pinned_leaf_is_deleted(db, writer):
    """VACUUM waits for a pin, except on an empty leaf that it deletes along with the one before.

    A parent's last child stays, though empty, until it is the only one.
    """
    create_table(db, 3000)
    parent = value(
        db,
        "SELECT blkno FROM generate_series(1, pg_relation_size('t_k') / 8192 - 1) block,"
        " bt_page_stats('t_k', block) WHERE btpo_level = 1 AND btpo_prev = 0",
    )
    downlinks = f"SELECT (ctid::text::point)[0]::int FROM bt_page_items('t_k', {parent})"
    _, *children = first_column(db, f"{downlinks} ORDER BY itemoffset")
    end = len(children) * LEAF
    delete(db, end - LEAF, end)
    vacuum(db)
    assert pages(db)[children[-1]] == "l"
    delete(db, 0, end)

    attach(writer)
    with counting_inserts(db) as made, paused(db, writer, FROM_ROOT, inserting(end - GAP)):
        vacuum(db)
        assert pages(db)[children[-1]] == "d"
    assert made == Inserts(0, 1)
    assert_stock_finds(db, end - GAP)


def make_unique(db):
    db.execute(
        "DROP INDEX t_k; CREATE UNIQUE INDEX t_k ON t (k) INCLUDE (padding) WITH (fillfactor = 30)"
    )


@each_point
def test_another_session_inserts_the_key_first(db, writer, connect, point):
    keys = create_table(db, 200)
    make_unique(db)
    get_ready(db, writer, keys, point)
    rival = connect()
    attach(rival)
    key = 10 * LEAF + 1
    with counting_inserts(db) as made, paused(db, writer, point, inserting(key)) as inserted:
        insert(rival, [key])
    assert isinstance(inserted.exception(), psycopg.errors.UniqueViolation)
    assert made.ours == 1
    assert_stock_finds(db, key)


@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
@pytest.mark.parametrize("clause", ["", "ON CONFLICT DO NOTHING"])
def test_a_second_insert_of_a_key_waits_for_the_first(db, writer, connect, ending, clause):
    create_table(db, 200)
    make_unique(db)
    rival = connect()
    attach(rival)
    attach(writer)
    statement = f"INSERT INTO t VALUES (1) {clause} RETURNING k"
    with counting_inserts(db) as made:
        rival.execute(f"BEGIN; {statement}")
    assert made == Inserts(1, 0)
    with in_background(first_column, writer, statement) as second:
        blocked_by = waits_for(db, writer, second)
        rival.execute(ending)
    assert blocked_by == "transactionid"
    if ending == "COMMIT" and not clause:
        assert isinstance(second.exception(), psycopg.errors.UniqueViolation)
    else:
        assert second.result() == ([] if ending == "COMMIT" else [1])
    assert_stock_finds(db, 1)


@pytest.mark.parametrize("is_unique", [False, True])
@pytest.mark.parametrize("conflicts", [True, False])
def test_serializable_inserts_into_gaps_that_were_read(db, connect, is_unique, conflicts):
    """Each transaction finds no row, so only its lock on a leaf can reveal the other's insert."""
    create_table(db, 200)
    if is_unique:
        make_unique(db)
    sessions = {10 * LEAF + 1: connect(), 30 * LEAF + 1: connect()}
    for key, session in sessions.items():
        force_probes(session)
        attach(session)
        session.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
        assert rows(session, f"SELECT FROM t WHERE k = {key}") == []
    with counting_inserts(db) as made:
        for key, session in zip(reversed(sessions), sessions.values(), strict=True):
            insert(session, [key if conflicts else key + 3 * LEAF])
    assert made == Inserts(2, 0)

    first, second = sessions.values()
    first.execute("COMMIT")
    if conflicts:
        with pytest.raises(psycopg.errors.SerializationFailure):
            second.execute("COMMIT")
    else:
        second.execute("COMMIT")

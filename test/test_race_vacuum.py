"""Scans against VACUUM: the pins that it must wait for, and hints about recycled row addresses."""

import pytest

from support.counters import engine_scans
from support.hooks import paused
from support.plans import explain
from support.queries import first_column, rows, value
from support.settings import force_probes
from support.small_leaves import GAP, check_index, create_table, delete, insert, probe, vacuum
from support.waiting import in_background, waits_for

VICTIM = 2 * GAP


def dead_entries(db):
    return value(db, "SELECT count(*) FROM bt_page_items('t_k', 1) WHERE dead")


def address(db, key):
    return value(db, f"SELECT ctid FROM t WHERE k + 0 = {key}")


def create_leaf_with_dead_entry(db):
    """Give the victim a heap page of its own, so that no cursor's pin there stops VACUUM."""
    create_table(db, 0)
    db.execute("ALTER TABLE t SET (fillfactor = 10)")
    insert(db, range(0, 5 * GAP, GAP))
    old_address = address(db, VICTIM)
    delete(db, VICTIM, VICTIM + 1)
    return old_address


@pytest.mark.parametrize("direction", ["ASC", "DESC"])
@pytest.mark.parametrize("condition", ["true", f"k = ANY ('{{0, {GAP}, {VICTIM}, {4 * GAP}}}')"])
def test_vacuum_waits_for_an_index_only_cursor(db, reader, connect, condition, direction):
    """Otherwise it would mark the heap page all-visible, and the cursor return a deleted row."""
    create_leaf_with_dead_entry(db)
    query = f"SELECT k FROM t WHERE {condition} ORDER BY k {direction}"
    expected = sorted(first_column(db, query.replace("k ", "k + 0 ")), reverse=direction == "DESC")
    reader.execute("SET enable_indexonlyscan = on")
    assert "Index Only Scan" in explain(reader, query)

    cleaner = connect()
    with engine_scans(db):
        reader.execute(f"BEGIN; DECLARE c CURSOR FOR {query}")
        found = first_column(reader, "FETCH 1 c")
        with in_background(vacuum, cleaner) as vacuuming:
            try:
                waited_for = waits_for(db, cleaner, vacuuming)
                found += first_column(reader, "FETCH ALL c")
            finally:
                reader.execute("COMMIT")
    assert found == expected
    assert waited_for == "BufferPin"


@pytest.mark.parametrize(("persistence", "wait"), [("", None), ("UNLOGGED", "BufferPin")])
def test_vacuum_waits_for_a_plain_cursor_only_without_wal(db, reader, connect, persistence, wait):
    create_table(db, 100, persistence)
    delete(db, 90 * GAP, 91 * GAP)
    cleaner = connect()
    with engine_scans(db):
        reader.execute("BEGIN; DECLARE c CURSOR FOR SELECT k FROM t ORDER BY k; FETCH 22 c")
        with in_background(vacuum, cleaner) as vacuuming:
            try:
                assert waits_for(db, cleaner, vacuuming) == wait
            finally:
                reader.execute("COMMIT")


def reuse_address(db, old_address):
    vacuum(db)
    insert(db, [VICTIM])
    assert address(db, VICTIM) == old_address


def test_a_dead_entry_is_marked(db, reader):
    create_leaf_with_dead_entry(db)
    with engine_scans(db):
        assert VICTIM not in first_column(reader, "SELECT k FROM t ORDER BY k")
    assert dead_entries(db) == 1


def test_address_is_reused_under_an_idle_cursor(db, reader):
    old_address = create_leaf_with_dead_entry(db)
    with engine_scans(db), reader.transaction():
        reader.execute("DECLARE c CURSOR FOR SELECT k FROM t ORDER BY k")
        assert first_column(reader, "FETCH 3 c") == [0, GAP, 3 * GAP]
        reuse_address(db, old_address)
    assert dead_entries(db) == 0
    assert probe(db, [VICTIM]) == [VICTIM]
    check_index(db)


def test_address_is_reused_just_before_the_hints_are_set(db, reader):
    old_address = create_leaf_with_dead_entry(db)
    with paused(db, reader, "before-hints", "SELECT k FROM t ORDER BY k") as result:
        reuse_address(db, old_address)
    assert result.result() == [0, GAP, 3 * GAP, 4 * GAP]
    assert dead_entries(db) == 0
    assert probe(db, [VICTIM]) == [VICTIM]
    check_index(db)


def test_entries_shift_under_a_pinned_cursor(db, reader):
    """A pin stops VACUUM but not inserts, so the dead entry is no longer in its slot."""
    create_leaf_with_dead_entry(db)
    reader.execute("SET enable_indexonlyscan = on")
    with reader.transaction():
        reader.execute("DECLARE c CURSOR FOR SELECT k FROM t ORDER BY k")
        assert first_column(reader, "FETCH 3 c") == [0, GAP, 3 * GAP]
        insert(db, [1, 2])
    assert first_column(db, "SELECT k FROM t ORDER BY k") == [0, 1, 2, GAP, 3 * GAP, 4 * GAP]
    check_index(db)


@pytest.mark.parametrize("direction", ["ASC", "DESC"])
@pytest.mark.parametrize("survivor", [1, 25, 50])
def test_a_posting_list_with_one_live_row_is_not_marked(db, survivor, direction):
    db.execute(f"""
        CREATE TABLE t AS SELECT 7 AS k, generate_series(1, 50) AS serial;
        CREATE INDEX t_k ON t (k);
        DELETE FROM t WHERE serial <> {survivor};
    """)
    force_probes(db)
    with engine_scans(db):
        for _ in range(2):
            assert rows(db, f"SELECT serial FROM t ORDER BY k {direction}") == [(survivor,)]

"""Pages split and die between the moment a scan reads a link and the moment it follows it."""

import pytest

from support.counters import engine_scans
from support.hooks import paused
from support.queries import first_column, value
from support.small_leaves import (
    GAP,
    LEAF,
    check_index,
    count_pages,
    create_table,
    delete,
    insert,
    vacuum,
    warm,
)

MIDDLE = 102 * GAP

both_directions = pytest.mark.parametrize("direction", ["ASC", "DESC"])


def scan_from(start, direction):
    operator = ">=" if direction == "ASC" else "<="
    return f"SELECT k FROM t WHERE k {operator} {start} ORDER BY k {direction}"


def expected_from(keys, start, direction):
    if direction == "ASC":
        return [key for key in keys if key >= start]
    return [key for key in reversed(keys) if key <= start]


def split_around(db, key, step=25):
    """Split the key's leaf and two on each side, each of them over four times."""
    leaves = count_pages(db, "l")
    insert(db, range(key - 3 * LEAF + 1, key + 3 * LEAF, step))
    assert count_pages(db, "l") > leaves + 6 * 5


def vacuum_away_pages(db):
    vacuum(db)
    assert count_pages(db, "d") > 0


@both_directions
@pytest.mark.parametrize(("count", "levels"), [(200, 2), (2000, 3)])
def test_child_splits_after_its_downlink_was_read(db, reader, count, levels, direction):
    keys = create_table(db, count)
    assert value(db, "SELECT level + 1 FROM bt_metap('t_k')") == levels
    inner_pages = count_pages(db, "i")
    with paused(db, reader, "before-child", scan_from(MIDDLE, direction)) as result:
        split_around(db, MIDDLE)
        if levels == 3:
            insert(db, range(2, MIDDLE, 11))
            assert count_pages(db, "i") > inner_pages
    assert result.result() == expected_from(keys, MIDDLE, direction)


@both_directions
@pytest.mark.parametrize("count", [200, 4000])
def test_child_is_deleted_after_its_downlink_was_read(db, reader, count, direction):
    """With three levels, a whole inner page goes."""
    keys = create_table(db, count)
    low, start, high = (count * GAP * tenths // 10 for tenths in (1, 5, 9))
    delete(db, low, high)
    with paused(db, reader, "before-child", scan_from(start, direction)) as result:
        vacuum_away_pages(db)
    live = [key for key in keys if not low <= key < high]
    assert result.result() == expected_from(live, start, direction)


@both_directions
def test_cached_leaf_splits_before_it_is_pinned(db, reader, direction):
    keys = create_table(db, 200)
    warm(reader, keys)
    with paused(db, reader, "before-cached-leaf", scan_from(MIDDLE, direction)) as result:
        split_around(db, MIDDLE)
    assert result.result() == expected_from(keys, MIDDLE, direction)


@both_directions
def test_cached_leaf_is_deleted_before_it_is_pinned(db, reader, direction):
    keys = create_table(db, 200)
    warm(reader, keys)
    low, high = MIDDLE - 3 * LEAF, MIDDLE + 3 * LEAF
    delete(db, low, high)
    with paused(db, reader, "before-cached-leaf", scan_from(MIDDLE, direction)) as result:
        vacuum_away_pages(db)
    live = [key for key in keys if not low <= key < high]
    assert result.result() == expected_from(live, MIDDLE, direction)


def step_point(direction):
    return "before-step-right" if direction == "ASC" else "before-step-left"


@both_directions
@pytest.mark.parametrize("step", [25, 250], ids=["many_times", "once"])
def test_neighbours_split_before_a_step(db, reader, direction, step):
    keys = create_table(db, 200)
    with paused(db, reader, step_point(direction), scan_from(MIDDLE, direction)) as result:
        insert(db, range(MIDDLE - 3 * LEAF + 1, MIDDLE + 3 * LEAF, step))
    assert result.result() == expected_from(keys, MIDDLE, direction)


@both_directions
@pytest.mark.parametrize(
    ("doomed", "also_split"),
    [
        pytest.param([-1, 1], False, id="neighbours"),
        pytest.param([0], False, id="current"),
        pytest.param([0], True, id="current_then_splits"),
        pytest.param(range(-8, 9), False, id="many"),
        pytest.param(range(-8, 9), True, id="many_then_splits"),
        pytest.param(range(-20, 0), False, id="all_to_the_left"),
        pytest.param(range(-20, 1), False, id="those_and_current"),
    ],
)
def test_pages_are_deleted_before_a_step(db, reader, doomed, also_split, direction):
    keys = create_table(db, 200)
    for distance in doomed:
        low = (MIDDLE // LEAF + distance) * LEAF
        delete(db, low, low + LEAF)
    # The reader's pin on a heap page would keep VACUUM from pruning it later.
    db.execute("VACUUM (INDEX_CLEANUP OFF) t")
    live = [key for key in keys if key // LEAF - MIDDLE // LEAF not in doomed]
    with paused(db, reader, step_point(direction), scan_from(MIDDLE, direction)) as result:
        vacuum(db)
        assert count_pages(db, "d") == len(doomed)
        if also_split:
            split_around(db, MIDDLE)
    assert result.result() == expected_from(live, MIDDLE, direction)
    check_index(db)


@both_directions
@pytest.mark.parametrize("turn_back", [False, True])
@pytest.mark.parametrize("change", ["split", "delete"])
def test_pages_change_under_an_idle_cursor(db, reader, change, turn_back, direction):
    keys = create_table(db, 200)
    if change == "delete":
        own_leaf = MIDDLE // LEAF * LEAF
        delete(db, own_leaf - 6 * LEAF, own_leaf)
        delete(db, own_leaf + LEAF, own_leaf + 7 * LEAF)
        keys = [key for key in keys if not 1 <= abs(key // LEAF - MIDDLE // LEAF) <= 6]
    keys.sort(reverse=direction == "DESC")
    here = keys.index(MIDDLE)

    with engine_scans(db), reader.transaction():
        reader.execute(f"DECLARE c SCROLL CURSOR FOR SELECT k FROM t ORDER BY k {direction}")
        assert first_column(reader, f"FETCH {here + 1} c") == keys[: here + 1]
        if change == "delete":
            vacuum_away_pages(db)
        else:
            split_around(db, MIDDLE)
        if turn_back:
            assert first_column(reader, "FETCH BACKWARD ALL c") == keys[:here][::-1]
            assert first_column(reader, "FETCH ALL c") == keys
        else:
            assert first_column(reader, "FETCH ALL c") == keys[here + 1 :]
            assert first_column(reader, "FETCH BACKWARD ALL c") == keys[::-1]


def test_merge_join_restores_its_mark_on_a_page_that_has_split(db, reader):
    create_table(db, 200)
    insert(db, [MIDDLE] * 59)
    reader.execute(
        "SET enable_mergejoin = on; SET enable_nestloop = off; SET enable_material = off"
    )
    with engine_scans(db), reader.transaction():
        reader.execute(f"""
            DECLARE c CURSOR FOR SELECT a.ctid::text || b.ctid FROM t a JOIN t b USING (k)
            WHERE k BETWEEN {MIDDLE} AND {MIDDLE + 1}
        """)
        pairs = first_column(reader, "FETCH 100 c")
        split_around(db, MIDDLE)
        insert(db, [MIDDLE] * 200)
        pairs += first_column(reader, "FETCH ALL c")
    assert len(pairs) == len(set(pairs)) == 60 * 60


def test_next_leaf_inherits_keys_below_the_scans_start(db, reader):
    """The leaf just read is deleted, so a lower key can now arrive ahead of the scan."""
    db.execute("""
        CREATE EXTENSION pageinspect;
        CREATE TABLE t (a int, b int);
        INSERT INTO t SELECT a, generate_series(1, count)
        FROM (VALUES (1, 1000), (4, 200), (5, 2000)) groups(a, count);
        CREATE INDEX t_k ON t (a, b);
        DELETE FROM t WHERE a + 0 = 4 OR (a + 0 = 5 AND b <= 264);
    """)
    query = "SELECT b FROM t WHERE a = 5 AND b IN (264, 265, 266, 300) ORDER BY b"
    with paused(db, reader, "before-step-right", query) as result:
        vacuum_away_pages(db)
        db.execute("INSERT INTO t VALUES (4, 1000)")
    assert result.result() == [265, 266, 300]

"""Pages split and die while a scan climbs over a group of a column whose order could change."""

import pytest

from support.counters import counting
from support.hooks import paused
from support.queries import first_column, value
from support.small_leaves import check_index, vacuum

GROUPS = [1, 2, 3, 4]
STEP = 10000


def insert(db, groups, first, last, step=1):
    """An array's order is unknown to us. Some 30 of these keys fill any page, leaf or not."""
    db.execute(f"""
        INSERT INTO t SELECT ARRAY[repeat(n::text, 200)], b, n
        FROM unnest(ARRAY{groups}) n, generate_series({first}, {last}, {step}) b""")


def create_table(db, size):
    db.execute("CREATE EXTENSION amcheck; CREATE TABLE t (a text[], b int, n int)")
    insert(db, GROUPS, STEP, size * STEP, STEP)
    db.execute("CREATE INDEX t_k ON t (a, b)")


@pytest.mark.parametrize("change", ["splits", "deletions"])
@pytest.mark.parametrize("point", ["between-ancestors", "before-foothold"])
@pytest.mark.parametrize("direction", ["ASC", "DESC"])
def test_tree_changes_during_a_climb(db, reader, direction, point, change):
    """Each group spans several parents."""
    create_table(db, 2000)
    wanted = 1000 * STEP
    query = f"SELECT n FROM t WHERE b = {wanted} ORDER BY a {direction}"
    expected = sorted(GROUPS, reverse=direction == "DESC")
    with counting(db) as grown:
        assert first_column(reader, query) == expected
    assert grown["pages_skipped"] > 50

    with paused(db, reader, point, query) as result:
        if change == "splits":
            insert(db, GROUPS, 1, 2000 * STEP, STEP // 2)
        else:
            db.execute(f"DELETE FROM t WHERE b + 0 <> {wanted}")
            vacuum(db)
    assert result.result() == expected
    assert value(db, "SELECT skip_scan FROM pg_stride_indexes")
    check_index(db)


@pytest.mark.parametrize("row", [70, 104, 105, 106])
def test_the_leaf_just_read_splits_and_so_does_the_root(db, reader, row):
    """The cursor's ancestors then reach only pieces of that leaf, one of which has its last row."""
    create_table(db, 140)
    with counting(db) as grown, reader.transaction():
        reader.execute(f"DECLARE c CURSOR FOR SELECT n FROM t WHERE b = {row * STEP}")
        assert first_column(reader, "FETCH 2 c") == [1, 2]
        insert(db, [2], row * STEP - 3000, row * STEP - 1)
        assert first_column(reader, "FETCH ALL c") == [3, 4]
    assert grown["pages_skipped"] > 0

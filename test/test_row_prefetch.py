"""The scattered rows of short scans are requested early, which must change nothing but time."""

import pytest

from support.oracles import assert_same_rows
from support.plans import explain
from support.queries import rows, value
from support.settings import STOCK, settings

# Each group has 20 rows. More groups are read than a connection remembers as recent.
GROUPS = """
    SELECT g, s.* FROM generate_series(0, 999) g,
    LATERAL (SELECT id FROM t WHERE {column} = g {rest} OFFSET 0) s"""

SCANS = {"plain": {"enable_bitmapscan": "off"}, "bitmap": {"enable_indexscan": "off"}}
UNBATCHED = {"enable_seqscan": "off", "pg_stride.enable_batched_probes": "off"}


@pytest.fixture(scope="module", autouse=True)
def table(load_module):
    load_module("""
        CREATE TABLE t (id int, scattered int, adjacent int, pad text) WITH (fillfactor = 10);
        INSERT INTO t SELECT g, g % 1000, g / 20, '' FROM generate_series(0, 19999) g;
        INSERT INTO t SELECT g, 1000 + g, 1000 + g, '' FROM generate_series(20000, 29999) g;
        CREATE INDEX ON t (scattered);
        CREATE INDEX ON t (adjacent);
        DELETE FROM t WHERE id % 7 = 0;
        ANALYZE t""")


def is_prefetched(db, query):
    features = "SELECT features FROM pg_stride_compare(%s, 2, prepared => false)"
    return "row_prefetch" in value(db, features, [query])


def table_reads(db, query):
    counts = """SELECT pg_stat_get_xact_blocks_fetched('t'::regclass),
                       pg_stat_get_xact_tuples_fetched('t_scattered_idx'::regclass)"""
    with db.transaction():
        (before,) = rows(db, counts)
        db.execute(query)
        (after,) = rows(db, counts)
    return [late - early for late, early in zip(after, before, strict=True)]


@pytest.mark.parametrize("rest", ["", "AND id % 3 = 0", "LIMIT 3"])
@pytest.mark.parametrize("scan", SCANS)
def test_rows_and_reads_are_stocks(module_db, scan, rest):
    query = GROUPS.format(column="scattered", rest=rest)
    with settings(module_db, {**UNBATCHED, **SCANS[scan]}):
        assert is_prefetched(module_db, query)
        assert len(assert_same_rows(module_db, query)) >= 3000
        ours = table_reads(module_db, query)
        with settings(module_db, STOCK):
            assert table_reads(module_db, query) == ours


@pytest.mark.parametrize("scan", SCANS)
def test_rows_that_cannot_gain_are_left_alone(module_db, scan):
    with settings(module_db, {**UNBATCHED, **SCANS[scan]}):
        assert not is_prefetched(module_db, GROUPS.format(column="adjacent", rest=""))
        assert not is_prefetched(module_db, "SELECT id FROM t WHERE scattered = 5")
        with settings(module_db, {"pg_stride.enable_prefetch": "off"}):
            assert not is_prefetched(module_db, GROUPS.format(column="scattered", rest=""))


def test_a_cursor_turns_among_requested_rows(module_db):
    module_db.execute("""
        CREATE FUNCTION walk(first int) RETURNS SETOF int LANGUAGE plpgsql AS $$
        DECLARE
            c SCROLL CURSOR FOR
                SELECT id FROM t WHERE scattered BETWEEN first AND first + 2 ORDER BY scattered;
            step int;
            id_found int;
        BEGIN
            OPEN c;
            FOREACH step IN ARRAY '{1, 4, -3, 1, 40, -42, 1, 99, -1, -9}'::int[] LOOP
                FETCH RELATIVE step FROM c INTO id_found;
                RETURN NEXT id_found;
            END LOOP;
            CLOSE c;
        END $$""")
    query = "SELECT g, w.* FROM generate_series(0, 599) g, walk(g) WITH ORDINALITY w"
    with settings(module_db, {**UNBATCHED, **SCANS["plain"]}):
        assert is_prefetched(module_db, query)
        assert len(assert_same_rows(module_db, query)) == 6000


def test_a_merge_join_returns_to_marks_among_requested_rows(module_db):
    query = """
        SELECT g, s.* FROM generate_series(0, 599) g, LATERAL (
            SELECT a.id, b.id FROM t a JOIN t b USING (scattered)
            WHERE a.scattered BETWEEN g AND g + 1 AND b.scattered BETWEEN g AND g + 1
                  AND a.id < 3000 OFFSET 0) s"""
    merging = {"enable_hashjoin": "off", "enable_material": "off", "enable_sort": "off"}
    with settings(module_db, {**UNBATCHED, **SCANS["plain"], **merging, "enable_nestloop": "off"}):
        assert "Merge Join" in explain(module_db, query)
        assert is_prefetched(module_db, query)
        assert len(assert_same_rows(module_db, query)) > 10000

"""The cache describes pages that now belong to other keys, levels, files or databases."""

import itertools
from bisect import bisect_left, bisect_right

import psycopg
import pytest

from support.counters import counting, engine_scans
from support.hooks import need_assertions
from support.queries import first_column, rows, value
from support.settings import force_probes
from support.small_leaves import (
    GAP,
    LEAF,
    check_index,
    count_pages,
    create_table,
    delete,
    free_deleted_pages,
    insert,
    pages,
    probe,
    scattered,
    vacuum,
    warm,
)


def assert_finds(db, present, absent=()):
    """Check each key by a probe, and as the start of a short scan in each direction."""
    present = sorted(present)
    wanted = scattered({*present, *absent})
    neighbours = """
        SELECT (SELECT k FROM t WHERE k = wanted),
               (SELECT k FROM t WHERE k >= wanted ORDER BY k LIMIT 1),
               (SELECT k FROM t WHERE k <= wanted ORDER BY k DESC LIMIT 1)
        FROM unnest(%s::int[]) wanted
    """
    with engine_scans(db):
        found = rows(db, neighbours, [wanted])
    padded = [None, *present, None]
    for key, row in zip(wanted, found, strict=True):
        after, before = padded[bisect_left(present, key) + 1], padded[bisect_right(present, key)]
        assert row == (key if after == key else None, after, before)


def recycle_pages(db, keys, direction):
    """Move the blocks of the middle keys to one end of the index. Return the keys now present."""
    low, high = keys[len(keys) // 10], keys[-len(keys) // 10]
    delete(db, low, high)
    free_deleted_pages(db)
    deleted = {block for block, kind in pages(db).items() if kind == "d"}

    # A few keys return to the emptied range, where only a stale route would miss them.
    returned = range(low + 1, high, (high - low) // 7)
    count = len(keys) * 3
    outside = range(-count, 0) if direction == "lower" else range(keys[-1] + 1, keys[-1] + count)
    insert(db, [*returned, *outside])
    kinds = pages(db)
    assert sum(kinds[block] != "d" for block in deleted) > len(deleted) // 2
    return [key for key in keys if not low <= key < high] + [*returned, *outside]


@pytest.mark.parametrize("direction", ["lower", "higher"])
@pytest.mark.parametrize("count", [200, 2000])
@pytest.mark.parametrize("persistence", ["", "UNLOGGED"])
def test_leaves_are_recycled_for_other_keys(db, persistence, count, direction):
    keys = create_table(db, count, persistence)
    warm(db, keys)
    present = recycle_pages(db, keys, direction)
    assert_finds(db, present, keys)
    check_index(db)


@pytest.mark.parametrize("direction", ["lower", "higher"])
def test_leaves_are_recycled_on_a_standby(make_server, direction):
    primary = make_server()
    with primary.connect() as db:
        keys = create_table(db, 200)
        standby = make_server(standby_of=primary)
        with standby.connect() as reader:
            force_probes(reader)
            warm(reader, keys)
            present = recycle_pages(db, keys, direction)
            standby.catch_up_with(primary)
            assert_finds(reader, present, keys)


@pytest.mark.parametrize("leaf", [0, 4])
def test_a_leaf_is_recycled_as_an_inner_page(db, leaf):
    """Wide pivots fill the root soon. Its split takes the free blocks, in block order."""
    wide = "repeat('x', 400) || lpad({}::text, 6, '0')"
    fill = f"INSERT INTO t SELECT k, {wide.format('k')} FROM unnest(%s::int[]) k"
    lookup = f"SELECT (SELECT k FROM t WHERE w = {wide.format('n')}) FROM unnest(%s::int[]) n"
    db.execute("CREATE EXTENSION pageinspect; CREATE TABLE t (k int, w text)")
    force_probes(db)
    keys = list(range(0, 10 * LEAF, GAP))
    db.execute(fill, [keys])
    db.execute("CREATE INDEX t_k ON t (w) WITH (fillfactor = 30)")
    leaves = [block for block, kind in pages(db).items() if kind == "l"]
    with counting(db) as grown:
        db.execute(lookup, [[key * 7 % len(keys) * GAP for key in range(4 * len(keys))]])
    assert grown["cache_hits"] > 0

    delete(db, leaf * LEAF, (leaf + 3) * LEAF)
    vacuum(db)
    new_keys = itertools.count(10 * LEAF)
    while value(db, "SELECT free_size FROM bt_page_stats('t_k', 3)") > 420:
        db.execute(fill, [[next(new_keys) for _ in range(5)]])
    free_deleted_pages(db)
    db.execute(fill, [[next(new_keys) for _ in range(10)]])
    assert any(pages(db)[block] in "ir" for block in leaves)

    returned = [(leaf + n) * LEAF + 2 * GAP for n in (1, 2, 0)]
    db.execute(fill, [returned])
    assert rows(db, lookup, [returned]) == [(key,) for key in returned]


def test_a_duplicate_run_grows_to_the_left_of_the_cached_leaf(db):
    keys = create_table(db, 200)
    warm(db, keys)
    for key in (100 * GAP, 52 * GAP, 154 * GAP):
        insert(db, [key] * 99)
        for direction in ("ASC", "DESC") * 8:
            query = f"SELECT k FROM t WHERE k BETWEEN {key} AND {key + 1} ORDER BY k {direction}"
            assert first_column(db, query) == [key] * 100


def test_a_deleted_leaf_is_not_believed(db):
    """Its keys now belong to its right sibling. The leftmost has no neighbour to say so."""
    keys = create_table(db, 200)
    warm(db, keys)
    delete(db, 0, 3 * LEAF)
    vacuum(db)
    assert count_pages(db, "d") == 3
    insert(db, [1, LEAF + 1])
    assert probe(db, [1, LEAF + 1]) == [1, LEAF + 1]


def test_truncation_shrinks_the_same_file(db):
    """A table that is new in the transaction is emptied in place."""
    create_table(db, 0)
    keys = list(range(0, 2000 * GAP, GAP))
    with db.transaction():
        db.execute("TRUNCATE t")
        insert(db, keys)
        warm(db, keys)
        file = value(db, "SELECT pg_relation_filenode('t_k')")
        db.execute("TRUNCATE t")
        assert value(db, "SELECT pg_relation_filenode('t_k')") == file
        assert probe(db, keys[::-50]) == []
        insert(db, keys[::50])
        assert_finds(db, keys[::50], keys)


def test_reindex_is_rolled_back(db):
    keys = create_table(db, 200)
    warm(db, keys)
    with db.transaction(force_rollback=True):
        insert(db, range(1, 100 * GAP, 100))
        db.execute("REINDEX INDEX t_k")
        warm(db, keys)
    assert_finds(db, keys, range(1, 100 * GAP, 100))


def test_pages_without_an_lsn(make_server):
    server = make_server({"wal_level": "minimal", "max_wal_senders": 0, "wal_skip_threshold": 0})
    with server.connect() as db:
        keys = create_table(db, 200)
        assert value(db, "SELECT lsn FROM page_header(get_raw_page('t_k', 5))") == "0/0"
        warm(db, keys)
        assert_finds(db, recycle_pages(db, keys, "lower"), keys)


def test_a_database_is_recreated_with_the_same_oids(server, db, database):
    """A copy of a database has the same file numbers and LSNs, here for other contents."""
    keys = create_table(db, 200)
    db.close()

    with server.connect() as admin:
        for low, high in ((0, 0), (20 * GAP, 150 * GAP)):
            admin.execute(f"CREATE DATABASE twin OID 99999 TEMPLATE {database} STRATEGY file_copy")
            try:
                with server.connect("twin") as twin:
                    force_probes(twin)
                    added = range(1, 200 * GAP, 250) if low == high else []
                    insert(twin, added)
                    delete(twin, low, high)
                    present = [key for key in {*keys, *added} if not low <= key < high]
                    assert_finds(twin, present, keys)
                    warm(twin, present)
            finally:
                admin.execute("DROP DATABASE twin WITH (FORCE)")


def test_catalog_caches_are_discarded_throughout(db):
    need_assertions(db)
    keys = create_table(db, 200)
    warm(db, keys)
    # The function's plan is remade for each row, so invalidations arrive in mid-scan.
    db.execute("""
        CREATE FUNCTION same(wanted int) RETURNS int LANGUAGE plpgsql
        AS 'BEGIN RETURN (SELECT k FROM t WHERE k = wanted); END'
    """)
    with counting(db) as grown:
        db.execute("SET debug_discard_caches = 1")
        found = first_column(
            db, f"SELECT same(k) FROM t WHERE k IN ({GAP}, {99 * GAP}) ORDER BY k DESC"
        )
        db.execute("RESET debug_discard_caches")
    assert found == [99 * GAP, GAP]
    assert grown["scans"] >= 3


def test_an_orphan_left_by_a_failed_split_is_not_believed(server, db):
    """A split that cannot read the next leaf abandons its new right half, which stays filled."""
    if server.major < 17:
        pytest.skip("needs pg_buffercache_evict")
    keys = create_table(db, 200)
    db.execute("CREATE EXTENSION pg_buffercache")
    warm(db, keys)

    # Leaves are built in block order, except that the root takes block 3.
    doomed, low = 22, 20 * LEAF
    sibling = doomed + 2
    delete(db, low, low + LEAF)
    free_deleted_pages(db)
    assert pages(db)[doomed] == "d"

    def replace_sibling(image):
        db.execute(f"""
            SELECT pg_buffercache_evict(bufferid) FROM pg_buffercache
            WHERE relfilenode = pg_relation_filenode('t_k') AND relblocknumber = {sibling}
        """)
        with (server.data / value(db, "SELECT pg_relation_filepath('t_k')")).open("r+b") as file:
            file.seek(sibling * len(image))
            file.write(image)

    db.execute("CHECKPOINT")
    path = "pg_relation_filepath('t_k')"
    intact = value(db, f"SELECT pg_read_binary_file({path}, {sibling} * 8192, 8192)")
    replace_sibling(bytes(len(intact)))
    with pytest.raises(psycopg.errors.IndexCorrupted):
        for key in range(low, low + LEAF, 10):
            insert(db, [key])
    replace_sibling(intact)
    assert pages(db)[doomed] == "l"

    # This key lies between two of the orphan's, but goes to the real leaf.
    late = key - 15
    insert(db, [late])
    assert probe(db, [late]) == [late]


def test_a_standby_ignores_hints_from_the_primary_even_after_promotion(make_server):
    primary = make_server({"max_standby_streaming_delay": -1})
    with primary.connect() as db:
        keys = create_table(db, 5)
        standby = make_server(standby_of=primary)
        with standby.connect() as reader, standby.connect() as observer:
            query = "SELECT k FROM t ORDER BY k"
            force_probes(reader)
            reader.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ; DECLARE c CURSOR FOR {query}")

            # The hint is not logged, but travels in the full-page image of the next change.
            delete(db, 2 * GAP, 3 * GAP)
            db.execute(query)
            db.execute("CHECKPOINT")
            insert(db, [1])
            standby.catch_up_with(primary)
            assert value(observer, "SELECT count(*) FROM bt_page_items('t_k', 1) WHERE dead") == 1

            with counting(observer) as grown:
                assert first_column(reader, query) == keys
                assert first_column(reader, "FETCH 1 c") == keys[:1]
                standby.promote()
                assert first_column(reader, "FETCH ALL c") == keys[1:]
                assert first_column(reader, query) == keys
            assert grown["scans"] >= 2

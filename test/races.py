"""What the tests of races share: a table whose leaves are small, and ways to hold a scan still."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from helpers import counting, rows, value, wait_until

# Keys are multiples of this, which leaves room to insert between them.
GAP = 1000
KEYS_PER_LEAF = 5
PAUSE_LOCK = 4242

PLAIN_INDEX_SCANS = """
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_indexonlyscan = off;
    SET enable_sort = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
    SET enable_memoize = off; SET statement_timeout = '60s'
"""


def create_table(db, count, persistence=""):
    """Create t with `count` keys and the index t_k, and return the keys.

    A leaf starts with five entries and splits at about twenty. 2,000 keys make three levels.
    """
    db.execute(f"""
        CREATE EXTENSION IF NOT EXISTS amcheck;
        CREATE EXTENSION IF NOT EXISTS pageinspect;
        CREATE {persistence} TABLE t (k int, padding text DEFAULT repeat('x', 400));
        INSERT INTO t SELECT generate_series(0, {(count - 1) * GAP}, {GAP});
        CREATE INDEX t_k ON t (k) INCLUDE (padding) WITH (fillfactor = 30);
        {PLAIN_INDEX_SCANS}
    """)
    vacuum(db)
    return list(range(0, count * GAP, GAP))


def insert(db, keys):
    db.execute("INSERT INTO t SELECT unnest(%s::int[])", [list(keys)])


def delete(db, low, high):
    """Delete low <= k < high without reading the index, which would refresh the cache."""
    db.execute(f"DELETE FROM t WHERE k + 0 >= {low} AND k + 0 < {high}")


def vacuum(db):
    db.execute("VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) t")


def free_deleted_pages(db):
    """A deleted page is reused only once no transaction can still hold a link to it."""
    for _ in range(2):
        db.execute("SELECT pg_current_xact_id()")
        # A dead entry makes VACUUM read the index.
        db.execute("BEGIN; INSERT INTO t VALUES (NULL); ROLLBACK")
        vacuum(db)


def keys_of(db, query):
    return [row[0] for row in rows(db, query)]


def probe(db, keys):
    """Look each key up with a descent of its own, and return those found."""
    lookup = "SELECT k FROM unnest(%s::int[]) wanted, LATERAL (SELECT k FROM t WHERE k = wanted"
    return [k for (k,) in rows(db, f"{lookup} OFFSET 0) found", [list(keys)])]


def warm(db, keys):
    """Probe until the cache leads to these keys' leaves."""
    scattered = sorted(keys, key=lambda key: key * 2654435761 % 4294967291)
    for _ in range(3):
        assert probe(db, scattered) == scattered
    with counting(db) as grown:
        probe(db, scattered)
    assert grown["cache_hits"] > len(keys) // 2


def pages(db):
    """Each block's type: l for a leaf, i or r above that, d if deleted."""
    blocks = "generate_series(1, pg_relation_size('t_k') / 8192 - 1) block"
    return dict(rows(db, f"SELECT blkno, type FROM {blocks}, bt_page_stats('t_k', block)"))


def count_pages(db, kind):
    return list(pages(db).values()).count(kind)


def check_index(db):
    db.execute("SELECT bt_index_check('t_k', heapallindexed => true)")


@contextmanager
def in_background(function, *arguments):
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(function, *arguments)


def waits_for(db, other, future):
    """Wait until the other connection blocks, and return on what; or None if it finishes."""
    event = "SELECT wait_event FROM pg_stat_activity WHERE pid = %s AND wait_event_type = ANY (%s)"
    arguments = [other.info.backend_pid, ["Lock", "BufferPin"]]
    found = wait_until(lambda: future.done() or rows(db, event, arguments))
    return None if found is True else found[0][0]


@contextmanager
def paused(db, reader, point, query):
    """Hold the reader's query at a point during the block. Yield the future of its keys."""
    if value(db, "SHOW debug_assertions") == "off":
        pytest.skip("only builds with assertions have pause points")
    db.execute(f"SELECT pg_advisory_lock({PAUSE_LOCK})")
    reader.execute(f"SET pg_stride.test_pause = '{point}'")
    with in_background(keys_of, reader, query) as future:
        try:
            assert waits_for(db, reader, future) == "advisory", f"{point}: {future.result()}"
            yield future
        finally:
            db.execute(f"SELECT pg_advisory_unlock({PAUSE_LOCK})")

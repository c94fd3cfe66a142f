"""What would limit a server with many cores, counted rather than timed."""

from contextlib import ExitStack
from itertools import pairwise

import psycopg
import pytest

from support.counters import cache_usage, counters, counting
from support.hooks import declare, need_assertions, pause_point
from support.queries import rows, value
from support.settings import INDEX_ONLY, force
from support.tables import create_keys

BACKENDS = 64
ROWS = 60000


# Keys as functions of g. A duplicate's leaf never passes the proof, so those probes all miss.
KEYS = {"line": "g", "digest": "md5(g::text)::uuid", "duplicates": "g / 5000"}


def probes(key, count):
    return f"""
        SELECT (SELECT k FROM t WHERE k = {key} LIMIT 1)
        FROM (SELECT 1 + generate_series(1, {count})::int8 * 7919 % {ROWS} AS g) s"""


@pytest.mark.parametrize("key", KEYS.values(), ids=KEYS)
def test_probes_seldom_write_to_the_cache(make_server, key):
    """Each backend is in the middle of a long join, so its clock lags behind the others'."""
    server = make_server({"pg_stride.cache_size": "512kB"})
    with ExitStack() as cleanup:
        observer, *backends = (cleanup.enter_context(server.connect()) for _ in range(BACKENDS + 1))
        declare(observer, "changed_lines")
        create_keys(observer, "t", ROWS, key)
        force(observer, INDEX_ONLY)
        observer.execute(f"SELECT count(k) FROM ({probes(key, 50000)}) s")
        for db in backends:
            force(db, INDEX_ONLY)
            db.execute(f"BEGIN; DECLARE c CURSOR FOR {probes(key, 10**6)}")

        written = counted = 0
        for _ in range(3):
            for number, db in enumerate(backends):
                db.execute(f"MOVE {256 + number} c")
            value(observer, "SELECT changed_lines()")
            for db in backends * 20:
                db.execute("MOVE c")
                written += value(observer, "SELECT changed_lines()")
                counted += 1
        # The clock itself takes one write in 256.
        assert 0 < written < counted / 100


def test_a_hot_leaf_is_pinned_without_the_spinlock(db, connect):
    need_assertions(db)
    create_keys(db, "t", ROWS, "g")
    force(db, INDEX_ONLY)
    db.execute(probes("g", 5000))
    reader = connect()
    force(reader, INDEX_ONLY)
    for _ in range(2):
        reader.execute("SELECT k FROM t WHERE k = 100")
    reader.execute("SET lock_timeout = '10ms'")
    with pause_point(db, reader, "before-spinlock"):
        with counting(db) as grown:
            for key in range(100, 200):
                assert value(reader, f"SELECT k FROM t WHERE k = {key}") == key
        assert grown["cache_hits"] == 100
        with pytest.raises(psycopg.errors.LockNotAvailable):
            reader.execute("SELECT k FROM t WHERE k = 30000")


def test_no_execution_builds_more_than_its_share(make_server):
    """Each run visits every leaf once, so all come due together."""
    with make_server().connect() as db:
        create_keys(db, "t", ROWS, "g::numeric")
        force(db, INDEX_ONLY)
        leaves = ROWS // 366
        query = (
            f"SELECT (SELECT k FROM t WHERE k = g * 366 - 9) FROM generate_series(1, {leaves}) g"
        )
        db.execute(probes("g", 1000))
        digests = [cache_usage(db, "digests")]
        for _ in range(80):
            db.execute(query)
            digests.append(cache_usage(db, "digests"))
        assert max(b - a for a, b in pairwise(digests)) <= 1 + leaves / 25
        assert digests[-1] >= leaves


def test_counts_survive_their_backends_and_their_tallies(db, connect):
    """A backend has 128 tallies."""
    indexes = 300
    db.execute(f"CREATE TABLE t ({', '.join(f'c{n} int UNIQUE' for n in range(indexes))})")
    query = "SELECT " + ", ".join(f"(SELECT 1 FROM t WHERE c{n} = 1)" for n in range(indexes))
    for _ in range(3):
        with connect() as other:
            force(other, INDEX_ONLY)
            other.execute(f"{query}; {query}")
    assert rows(db, "SELECT DISTINCT scans FROM pg_stat_stride") == [(6,)]
    db.execute("SELECT pg_stride_reset()")
    assert counters(db)["scans"] == 0

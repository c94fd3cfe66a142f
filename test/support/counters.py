"""What the server counts: our scans, the cache's contents, locks and memory."""

import re
from contextlib import contextmanager

from psycopg.rows import dict_row

from support.queries import value

COUNTERS = (
    "scans",
    "fallback_scans",
    "cache_hits",
    "cache_misses",
    "pages_skipped",
    "pages_prefetched",
    "heap_pages_prefetched",
    "batched_probes",
    "fused_rows",
)


def counters(db, index=None):
    """The counts in pg_stat_stride for one index, or summed over the user's indexes."""
    sums = ", ".join(f"coalesce(sum({name}), 0)::bigint AS {name}" for name in COUNTERS)
    chosen = "indexrelid = %s::regclass" if index else "schemaname !~ '^pg_(catalog|toast)'"
    query = f"SELECT {sums} FROM pg_stat_stride WHERE {chosen}"
    with db.cursor(row_factory=dict_row) as cursor:
        return cursor.execute(query, [index] if index else None).fetchone()


@contextmanager
def counting(db, index=None):
    """Yield a dict that, after the block, holds how much each counter grew in it."""
    growth = {}
    before = counters(db, index)
    yield growth
    growth.update({name: count - before[name] for name, count in counters(db, index).items()})


@contextmanager
def engine_scans(db, context=lambda: ""):
    """Like counting(), and check that the block ran index scans and that all were ours.

    On failure, `context` is called for more to say.
    """
    with counting(db) as grown:
        yield grown
    assert grown["scans"] > 0, f"no scan was ours\n{context()}"
    assert grown["fallback_scans"] == 0, f"a scan fell back\n{context()}"


def total_scans(db):
    """Our scans in all databases, those of dropped indexes included."""
    return value(db, "SELECT scans FROM pg_stride_totals()")


def last_fallback(db, index):
    query = "SELECT last_fallback_reason FROM pg_stat_stride WHERE indexrelid = %s::regclass"
    return value(db, query, [index])


def cache_usage(db, column):
    return value(db, f"SELECT {column} FROM pg_stride_cache")


def locks_held(db, query):
    """The number of the user's relations that the query leaves locked."""
    with db.transaction():
        db.execute(query)
        return value(
            db,
            "SELECT count(*) FROM pg_locks"
            " WHERE pid = pg_backend_pid() AND locktype = 'relation' AND relation >= 16384",
        )


def tables_locked(db, query):
    """The user's tables that the query leaves locked, with the modes. Its work is undone."""
    with db.transaction(force_rollback=True):
        db.execute(query)
        return set(
            db.execute("""
                SELECT relname, mode FROM pg_locks JOIN pg_class c ON c.oid = relation
                WHERE pid = pg_backend_pid() AND relation >= 16384 AND relkind IN ('r', 'p')
            """)
        )


def stored_plans(db):
    count = "SELECT count(*) FROM pg_backend_memory_contexts WHERE name = 'pg_stride stored plan'"
    return value(db, count)


@contextmanager
def memory_within(db, limit):
    """Check that the block adds fewer bytes than that to the backend's peak."""
    before = _peak_memory(db)
    yield
    growth = _peak_memory(db) - before
    # AddressSanitizer holds freed memory back.
    is_sanitized = "libasan" in value(db, "SELECT pg_read_file('/proc/self/maps')")
    assert is_sanitized or growth < limit


def _peak_memory(db):
    """The most memory, in bytes, that the connection's backend has had mapped."""
    status = value(db, "SELECT pg_read_file('/proc/self/status')")
    return int(re.search(r"VmPeak:\s+(\d+) kB", status)[1]) * 1024

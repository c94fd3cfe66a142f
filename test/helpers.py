"""What tests of many kinds need: running a query both ways, plans and counters."""

import time
from contextlib import contextmanager

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import dict_row

COUNTERS = (
    "scans",
    "fallback_scans",
    "cache_hits",
    "cache_misses",
    "pages_skipped",
    "pages_prefetched",
    "heap_pages_prefetched",
)


def rows(db, query, params=None):
    return db.execute(query, params).fetchall()


def value(db, query, params=None):
    """The only column of the only row."""
    ((only,),) = rows(db, query, params)
    return only


def text_rows(db, query, params=None):
    """The rows as the server prints them, so that NaN equals NaN and 1.0 is not 1.00."""
    result = db.execute(query, params).pgresult
    columns = range(result.nfields)
    raw = ([result.get_value(row, column) for column in columns] for row in range(result.ntuples))
    return [tuple(None if field is None else field.decode() for field in row) for row in raw]


def explain(db, query, params=None, options="COSTS OFF"):
    with psycopg.ClientCursor(db) as cursor:
        return "\n".join(line for (line,) in cursor.execute(f"EXPLAIN ({options}) {query}", params))


@contextmanager
def settings(db, changes):
    """Change settings, given as a dict, for the length of a block."""
    before = {name: value(db, "SELECT current_setting(%s)", [name]) for name in changes}

    def apply(values):
        for name, setting in values.items():
            db.execute("SELECT set_config(%s, %s, false)", [name, str(setting)])

    apply(changes)
    try:
        yield
    finally:
        if db.info.transaction_status in (TransactionStatus.IDLE, TransactionStatus.INTRANS):
            apply(before)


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


def assert_same_rows(db, query, params=None, *, ordered=True, ours=True):
    """Check that a query gives the same rows with pg_stride off and on, and return them as text.

    Unless `ours` is false, check too that an index scan of ours ran and that none fell back.
    """
    with settings(db, {"pg_stride.enabled": "off"}):
        expected = text_rows(db, query, params)
    with settings(db, {"pg_stride.enabled": "on"}):
        if ours:
            with counting(db) as grown:
                actual = text_rows(db, query, params)
            assert grown["scans"] > 0, f"no scan was ours:\n{explain(db, query, params)}"
            assert grown["fallback_scans"] == 0, f"a scan fell back:\n{explain(db, query, params)}"
        else:
            actual = text_rows(db, query, params)
    if ordered:
        assert actual == expected
    else:
        assert sorted(actual, key=repr) == sorted(expected, key=repr)
    return actual


def wait_until(condition, timeout=30):
    """Poll a function until it returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out waiting for a condition"
        time.sleep(0.01)
    return result

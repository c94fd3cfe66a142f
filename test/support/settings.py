"""Changing settings: to switch pg_stride off, or to leave the planner one kind of scan."""

from contextlib import contextmanager

import pytest
from psycopg.pq import TransactionStatus

from support.queries import value

STOCK = {"pg_stride.enabled": "off"}
SEQUENTIAL = {
    **STOCK,
    "enable_seqscan": "on",
    "enable_sort": "on",
    "enable_indexscan": "off",
    "enable_indexonlyscan": "off",
    "enable_bitmapscan": "off",
}

# The kinds of scan, by the names of their plan nodes.
PLAIN = "Index Scan"
INDEX_ONLY = "Index Only Scan"
BITMAP = "Bitmap Index Scan"

# The settings that lead to each. With sorts off, an index gives the order if it can.
SCAN_KINDS = {
    kind: {
        "enable_seqscan": False,
        "enable_memoize": False,
        "max_parallel_workers_per_gather": 0,
        "enable_sort": kind == BITMAP,
        "enable_indexscan": kind != BITMAP,
        "enable_indexonlyscan": kind == INDEX_ONLY,
        "enable_bitmapscan": kind == BITMAP,
    }
    for kind in (INDEX_ONLY, PLAIN, BITMAP)
}

each_scan_kind = pytest.mark.parametrize(
    "kind", [PLAIN, INDEX_ONLY, BITMAP], ids=["plain", "index-only", "bitmap"]
)
each_ordered_kind = pytest.mark.parametrize(
    "kind", [PLAIN, INDEX_ONLY], ids=["plain", "index-only"]
)


def set_all(db, changes):
    """Change settings, given as a dict, for the rest of the session."""
    for name, setting in changes.items():
        db.execute("SELECT set_config(%s, %s, false)", [name, str(setting)])


@contextmanager
def settings(db, changes):
    """Like set_all, for the length of a block."""
    before = {name: value(db, "SELECT current_setting(%s)", [name]) for name in changes}
    set_all(db, changes)
    try:
        yield
    finally:
        if db.info.transaction_status in (TransactionStatus.IDLE, TransactionStatus.INTRANS):
            set_all(db, before)


def force(db, kind):
    """Leave the planner one way to read a table, for the rest of the session."""
    set_all(db, SCAN_KINDS[kind])


def force_probes(db):
    """Plain index scans, with a descent for each row of a join. A scan that hangs is cancelled."""
    force(db, PLAIN)
    db.execute("SET enable_hashjoin = off; SET enable_mergejoin = off")
    db.execute("SET statement_timeout = '60s'")


def prefer_parallel_scans(db, workers=1):
    db.execute(f"""
        SET max_parallel_workers_per_gather = {workers};
        SET parallel_setup_cost = 0;
        SET parallel_tuple_cost = 0;
        SET min_parallel_index_scan_size = 0;
        SET min_parallel_table_scan_size = 0""")

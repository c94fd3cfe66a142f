"""Comparing batched joins, fused aggregates and parallel scans with stock, node by node."""

from support.counters import counting
from support.oracles import stock_rows
from support.plans import executed_nodes, explain
from support.queries import text_rows
from support.settings import STOCK, set_all, settings

# With these every join is a nested loop in the order written, and every plan is stock's.
BATCHING = {
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "enable_memoize": "off",
    "enable_material": "off",
    "enable_bitmapscan": "off",
    "join_collapse_limit": 1,
    "max_parallel_workers_per_gather": 0,
    "random_page_cost": 1,
    "pg_stride.batched_probe_threshold": 0,
    "pg_stride.enable_skip_scan": "off",
    "pg_stride.enable_distinct_scan": "off",
}

_COUNTS = (
    "Node Type",
    "Actual Rows",
    "Actual Loops",
    "Rows Removed by Filter",
    "Rows Removed by Join Filter",
    "Cache Hits",
    "Cache Misses",
)


def force_batching(db):
    set_all(db, BATCHING)


def node_counts(db, query):
    return [{name: node.get(name) for name in _COUNTS} for node in executed_nodes(db, query)]


def assert_runs_as_stock(db, query, counter, *, grows=True):
    """Check the rows, their order and every node's counts, and whether a counter grows."""
    with counting(db) as grown:
        actual = text_rows(db, query)
    assert actual == stock_rows(db, query)
    with settings(db, STOCK):
        expected = node_counts(db, query)
    assert node_counts(db, query) == expected
    assert (grown[counter] > 0) == grows, explain(db, query)
    return actual


def assert_batched(db, query):
    return assert_runs_as_stock(db, query, "batched_probes")


def assert_not_batched(db, query):
    return assert_runs_as_stock(db, query, "batched_probes", grows=False)

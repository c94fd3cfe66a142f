"""Checks of a query against sequential scans, and of what its plan did."""

import re
from contextlib import contextmanager

from helpers import counting, explain, rows, settings, text_rows, value

SEQUENTIAL = {
    "pg_stride.enabled": "off",
    "enable_seqscan": "on",
    "enable_indexscan": "off",
    "enable_indexonlyscan": "off",
    "enable_bitmapscan": "off",
}

# The settings that lead to each kind of node. With sorts off, an index gives the order if it can.
_ORDERED = {"enable_seqscan": "off", "enable_bitmapscan": "off", "enable_sort": "off"}
SCAN_KINDS = {
    "Index Only Scan": _ORDERED,
    "Index Scan": {**_ORDERED, "enable_indexonlyscan": "off"},
    "Bitmap Index Scan": {"enable_seqscan": "off", "enable_indexscan": "off"},
}


@contextmanager
def engine_scans(db):
    """Like counting(), and check that the block ran index scans and that all were ours."""
    with counting(db) as grown:
        yield grown
    assert grown["scans"] > 0
    assert grown["fallback_scans"] == 0


def sequential_rows(db, query, params=None):
    """The query's rows, as text, read without any index."""
    with settings(db, SEQUENTIAL):
        return text_rows(db, query, params)


def assert_matches_sequential(db, query, params=None):
    """Compare with sequential scans: in order if the query has an ORDER BY, so make that total."""
    actual = text_rows(db, query, params)
    expected = sequential_rows(db, query, params)
    if "ORDER BY" not in query:
        actual.sort(key=repr)
        expected.sort(key=repr)
    assert actual == expected, f"{query}\n{explain(db, query, params)}"
    return actual


def assert_scrolls(db, query, rng, moves=40):
    """Move a cursor to and fro, over both ends too, and check each fetch. The order is total."""
    expected = sequential_rows(db, query)
    position = 0
    with db.transaction():
        db.execute(f"DECLARE scrolled SCROLL CURSOR FOR {query}")
        for _ in range(moves):
            count = rng.choice([1, 1, 2, 7, 150, len(expected) // 2 + 1, len(expected) + 1])
            if rng.random() < 0.55:
                fetch, wanted = f"FORWARD {count}", expected[position : position + count]
                position = min(position + count, len(expected) + 1)
            else:
                fetch, wanted = f"BACKWARD {count}", expected[: max(position - 1, 0)][::-1][:count]
                position = max(position - count, 0)
            assert text_rows(db, f"FETCH {fetch} FROM scrolled") == wanted, query
        db.execute("CLOSE scrolled")


def executed_nodes(db, query):
    """Run the query, and list the nodes of its plan as EXPLAIN's JSON has them."""

    def flatten(node):
        yield node
        for child in node.get("Plans", []):
            yield from flatten(child)

    (((result,),),) = rows(db, f"EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON) {query}")
    return list(flatten(result["Plan"]))


def loose_scans(db, query):
    nodes = executed_nodes(db, query)
    return [node for node in nodes if node.get("Custom Plan Provider") == "StrideDistinctScan"]


def peak_memory(db):
    """The most memory, in bytes, that the connection's backend has had mapped."""
    status = value(db, "SELECT pg_read_file('/proc/self/status')")
    return int(re.search(r"VmPeak:\s+(\d+) kB", status)[1]) * 1024

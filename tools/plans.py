"""Reads from an executed plan which of pg_stride's nodes ran, and what became of its guards."""

import json
from collections.abc import Iterator
from typing import Any

Node = dict[str, Any]

EXPLAIN_JSON = "EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON) "
# Also has each worker's rows.
EXPLAIN_VERBOSE_JSON = "EXPLAIN (ANALYZE, VERBOSE, TIMING OFF, FORMAT JSON) "

MERGE_SCAN = "StrideMergeScan"
NULLS_SCAN = "StrideNullsScan"
OFFSET_SCAN = "StrideOffsetScan"
KEYSET_SCAN = "StrideKeysetScan"
DISTINCT_SCAN = "StrideDistinctScan"
GUARD = "StrideGuard"
JOINED_VALUES = "values from a join"
ROWS_SKIPPED = "rows skipped unfetched"
GAVE_UP = "a guard that gave up"
GAVE_UP_MIDWAY = "a guard that gave up after some rows"


def parse_plan(text: str | None) -> Node:
    """The top node of a plan in JSON, as EXPLAIN or auto_explain prints it."""
    parsed = json.loads(text or "")
    top: Node = (parsed[0] if isinstance(parsed, list) else parsed)["Plan"]
    return top


def executed_nodes(node: Node) -> Iterator[Node]:
    if node["Actual Loops"]:
        yield node
    for child in node.get("Plans", []):
        yield from executed_nodes(child)


def features_run(plan: Node) -> set[str]:
    """The names of our nodes that ran, and those of the events above that happened."""
    found = set()
    for node in executed_nodes(plan):
        if name := node.get("Custom Plan Provider"):
            found.add(name)
        if "Joined Column" in node:
            found.add(JOINED_VALUES)
        if node.get("Rows Skipped"):
            found.add(ROWS_SKIPPED)
        if reason := node.get("Gave Up"):
            found |= {GAVE_UP, f"{GAVE_UP} for {reason}"}
            ours = next(c for c in node["Plans"] if c["Parent Relationship"] != "InitPlan")
            # The guard discards the row during which the meter stopped.
            if ours["Actual Loops"] == 1 and ours["Actual Rows"] > 1:
                found.add(GAVE_UP_MIDWAY)
    return found

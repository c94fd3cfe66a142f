"""Turns an executed plan into one figure, in rows visited, that does not depend on timing."""

from tools.plans import Node

# Measured: 500,000 rows took 55 ms to read through 6,700 buffers and 440 ms through 498,000, all in
# memory. That is 0.1 us for a row and 0.8 us for a buffer.
ROWS_PER_BUFFER = 8
# Estimated: parsing, planning and a round trip take 0.1 ms whatever the plan.
STATEMENT_OVERHEAD = 1000

# These hand on the row that the node below has just visited.
_PASSING = ("Append", "Custom Scan", "Limit", "Result", "Subquery Scan")
# These work on each row that they take in, however few they return.
_CONSUMING = ("Aggregate", "Group", "Incremental Sort", "Sort", "Unique", "WindowAgg")
_ROWS_NOT_RETURNED = (
    "Rows Removed by Filter",
    "Rows Removed by Join Filter",
    "Rows Removed by Index Recheck",
)


def buffers(node: Node) -> int:
    """With those of the nodes below."""
    return int(node["Shared Hit Blocks"] + node["Shared Read Blocks"])


def work(plan: Node, launch: float) -> float:
    """What the busiest process would do, if to start workers is as much as visiting so many rows.

    The plan must have run without workers, which makes its counts the same each time.
    """
    return STATEMENT_OVERHEAD + _work(plan, launch)


def _rows_returned(node: Node) -> float:
    return float(node["Actual Rows"] * node["Actual Loops"])


def _rows_visited(node: Node) -> float:
    if node["Node Type"] in _CONSUMING:
        return max(_rows_returned(each) for each in (node, *node["Plans"]))
    removed = sum(node.get(name, 0) for name in _ROWS_NOT_RETURNED) * node["Actual Loops"]
    returned = 0 if node["Node Type"] in _PASSING else _rows_returned(node)
    return float(returned + removed + node.get("Rows Skipped", 0))


def _work(node: Node, launch: float) -> float:
    if not node["Actual Loops"]:
        return 0
    children = node.get("Plans", [])
    own_buffers = max(buffers(node) - sum(map(buffers, children)), 0)
    own = _rows_visited(node) + own_buffers * ROWS_PER_BUFFER
    below = sum(_work(child, launch) for child in children)
    if workers := node.get("Workers Planned"):
        # The planner's own rule for how much the leader helps.
        below = launch + below / (workers + max(1 - 0.3 * workers, 0))
    return float(own + below)

"""Turns an executed plan into one figure, in rows visited, that does not depend on timing."""

from tools.plans import Node

# Measured: 500,000 rows took 55 ms to read through 6,700 buffers and 440 ms through 498,000, all in
# memory. That is 0.1 us for a row and 0.8 us for a buffer.
ROWS_PER_BUFFER = 8
# Estimated: parsing, planning and a round trip take 0.1 ms whatever the plan.
STATEMENT_OVERHEAD = 1000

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


def _work(node: Node, launch: float) -> float:
    if not node["Actual Loops"]:
        return 0
    children = node.get("Plans", [])
    rows = node["Actual Rows"] + sum(node.get(name, 0) for name in _ROWS_NOT_RETURNED)
    own_buffers = max(buffers(node) - sum(map(buffers, children)), 0)
    own = rows * node["Actual Loops"] + node.get("Rows Skipped", 0) + own_buffers * ROWS_PER_BUFFER
    below = sum(_work(child, launch) for child in children)
    if workers := node.get("Workers Planned"):
        # The planner's own rule for how much the leader helps.
        below = launch + below / (workers + max(1 - 0.3 * workers, 0))
    return float(own + below)

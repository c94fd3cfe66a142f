"""Tells from an executed plan and a table's counters which of the executor's fast paths ran."""

from collections import Counter

from tools.plans import Node, executed_nodes
from tools.server import Connection

BATCHED_JOIN = "a batched join"
BATCHED_LIST = "a batched list"
FUSED_ROWS = "fused rows"
PARALLEL_SCAN = "a parallel scan of ours"
PARALLEL_ARRAY = "a parallel scan of an array"
PARALLEL_SKIP = "a parallel scan that skipped"
PARALLEL_BACKWARD = "a parallel scan backward"
PARALLEL_JOIN = "a batched join in a parallel plan"
PARALLEL_FUSED = "fused rows in a parallel plan"
SHARED_SCAN = "a parallel scan whose rows several processes read"

ALL = (
    BATCHED_JOIN,
    BATCHED_LIST,
    FUSED_ROWS,
    PARALLEL_SCAN,
    PARALLEL_ARRAY,
    PARALLEL_SKIP,
    PARALLEL_BACKWARD,
    PARALLEL_JOIN,
    PARALLEL_FUSED,
    SHARED_SCAN,
)

# With max_parallel_workers_per_gather, these give even a small table a parallel plan.
FREE_WORKERS = {
    "parallel_setup_cost": "0",
    "parallel_tuple_cost": "0",
    "min_parallel_index_scan_size": "0",
    "min_parallel_table_scan_size": "0",
}

_COUNTERS = ("scans", "fallback_scans", "pages_skipped", "batched_probes", "fused_rows")


def work_done(connection: Connection, table: str) -> Counter[str]:
    """The counters of a table's indexes, and of its partitions', whose names go on with "_"."""
    sums = ", ".join(f"coalesce(sum({name}), 0)::int8" for name in _COUNTERS)
    query = f"SELECT {sums} FROM pg_stat_stride WHERE relname ~ '^{table}(_|$)'"
    return Counter(dict(zip(_COUNTERS, connection.execute(query).fetchall()[0], strict=True)))


def paths_run(plan: Node, work: Counter[str]) -> set[str]:
    """`work` is what the query added to the counters. A path that it leaves in doubt is omitted."""
    nodes = list(executed_nodes(plan))
    scans = [node for node in nodes if "Index Name" in node]
    parallel = [scan for scan in scans if scan["Parallel Aware"] and "Scan Direction" in scan]
    if work["fallback_scans"] or not work["scans"]:
        parallel = []
    has_loop = any(node["Node Type"] == "Nested Loop" for node in nodes)
    has_array = any(map(_has_array, scans))
    # Lists and skips count their batches as probes too.
    is_batched = work["batched_probes"] and has_loop and not (has_array or work["pages_skipped"])
    happened = {
        BATCHED_JOIN: is_batched,
        BATCHED_LIST: work["batched_probes"] and has_array and not has_loop,
        FUSED_ROWS: work["fused_rows"],
        PARALLEL_SCAN: parallel,
        PARALLEL_ARRAY: any(map(_has_array, parallel)),
        PARALLEL_SKIP: work["pages_skipped"] and parallel == scans and not has_array,
        PARALLEL_BACKWARD: any(scan["Scan Direction"] == "Backward" for scan in parallel),
        PARALLEL_JOIN: is_batched and any(node.get("Workers Launched") for node in nodes),
        PARALLEL_FUSED: work["fused_rows"] and parallel,
        SHARED_SCAN: any(map(_was_shared, parallel)),
    }
    return {path for path, proof in happened.items() if proof}


def _has_array(scan: Node) -> bool:
    return " ANY " in scan.get("Index Cond", "")


def _was_shared(scan: Node) -> bool:
    """Needs VERBOSE. Rows are rounded averages, so the leader's share has a margin."""
    shares = [each["Actual Rows"] * each["Actual Loops"] for each in scan.get("Workers", [])]
    leaders_share = (scan["Actual Rows"] - 1) * scan["Actual Loops"] - sum(shares)
    return sum(share > 0 for share in (*shares, leaders_share)) > 1

"""Fused aggregates and parallel scans.

The count of a range in heap order is with the skip scans. Here the three processes of a parallel
plan share the machine's CPUs.
"""

from bench.datasets import INT4
from bench.query import Query
from bench.workload import NEVER_SLOWER, Side
from bench.workloads.prefetch import SCATTERED, heap_range
from bench.workloads.skip import DEVICES, GROUPS_OF

INDEX_SCANS = {"enable_seqscan": "off", "enable_bitmapscan": "off"}
PARALLEL = {**INDEX_SCANS, "max_parallel_workers_per_gather": 2, "parallel_setup_cost": 0}
UNFUSED = Side("pg_stride without fusing", {"pg_stride.enable_fused_aggregates": "off"})

WORKLOADS = [
    Query(
        name="count-scattered",
        title="count(*) over 5M entries whose heap rows are scattered",
        dataset=SCATTERED,
        sql="SELECT count(*) FROM t WHERE k >= 0",
        settings=INDEX_SCANS,
        counter="fused_rows",
        target=3,
        rivals=[UNFUSED],
    ),
    Query(
        name="sum-grouped",
        title="count, sum and max of 10M entries, grouped by 1,000 values of the first column",
        dataset=DEVICES,
        sql="SELECT a, count(*), sum(b), max(b) FROM t GROUP BY a",
        settings=INDEX_SCANS,
        counter="fused_rows",
        rivals=[UNFUSED],
    ),
    Query(
        name="parallel",
        title="A parallel count and sum of 2M entries",
        dataset=INT4,
        sql="SELECT count(*), sum(k) FROM t WHERE k <= 2000000",
        settings=PARALLEL,
        all_cpus=True,
        target=NEVER_SLOWER,
    ),
    Query(
        name="parallel-skip",
        title="A parallel sum over one b from each group of 10",
        dataset=GROUPS_OF[10],
        sql="SELECT sum(a) FROM t WHERE b = 1",
        settings=PARALLEL,
        all_cpus=True,
        target=1.8,
    ),
    Query(
        name="parallel-heap",
        title="A parallel range scan fetching 600,000 scattered heap rows",
        dataset=SCATTERED,
        sql=heap_range(600_000),
        settings={**PARALLEL, "min_parallel_table_scan_size": 0},
        all_cpus=True,
        target=NEVER_SLOWER,
    ),
]

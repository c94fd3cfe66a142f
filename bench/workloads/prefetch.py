"""Range scans and read-ahead.

The device's limit is the time of as many random 8 kB reads as stock's scan makes, first one at a
time and then with advice 64 blocks ahead. "Share saved" is the time that pg_stride saves, as a
share of that difference. A cold scan's gain varies with the device's.
"""

from dataclasses import replace

from bench.cold import ColdQuery
from bench.dataset import Dataset
from bench.datasets import INT4, INT8_GROWN
from bench.pgbench import Pgbench
from bench.probe import Probes, join
from bench.query import Query
from bench.workload import NEVER_SLOWER, Side

INDEX_SCANS = {"enable_seqscan": "off", "enable_bitmapscan": "off", "enable_sort": "off"}

# Nearly every page must be read, but from the kernel's cache, so advice is wasted.
FEW_BUFFERS = {"shared_buffers": "32MB"}

SCATTERED = Dataset(
    "scattered",
    [
        "CREATE TABLE t (k int4, v int4, filler text)",
        "INSERT INTO t SELECT (hashint4(g) & 2147483647) % 5000000, g, repeat('x', 80)"
        " FROM (SELECT generate_series(1, 5000000) AS g) s",
        "CREATE INDEX ON t (k)",
    ],
)


def ordered_scan(direction: str) -> str:
    scan = f"SELECT k FROM t WHERE k <= 6000000 ORDER BY k {direction}"
    return f"SELECT count(*), sum(k) FROM ({scan}) s"


def heap_range(rows: int) -> str:
    return f"SELECT count(*), sum(v) FROM t WHERE k >= 1000000 AND k < {1_000_000 + rows}"


def first_rows(limit: int) -> Pgbench:
    query = f"SELECT k, v FROM t WHERE k >= :k ORDER BY k LIMIT {limit}"
    return Pgbench(
        name=f"limit-{limit}",
        title=f"ORDER BY ... LIMIT {limit} from a random key, scattered heap rows",
        dataset=SCATTERED,
        sql=f"\\set k random(1, 4999000)\n{query};\n",
        check=query.replace(":k", "54321"),
        target=NEVER_SLOWER,
        warm_up_seconds=1,
    )


WORKLOADS = [
    ColdQuery(
        name="cold-backward",
        title="Cold backward index-only scan of 6M entries",
        dataset=INT4,
        sql=ordered_scan("DESC"),
        settings=INDEX_SCANS,
        counter="pages_prefetched",
        target=1.6,
        rivals=[Side("pg_stride's forward scan", sql=ordered_scan("ASC"), target=1 / 1.25)],
        against_device=True,
    ),
    ColdQuery(
        name="cold-grown",
        title="Cold forward scan of a 5M-row index grown by random inserts",
        dataset=INT8_GROWN,
        sql="SELECT count(*), bit_xor(k) FROM t",
        settings=INDEX_SCANS,
        counter="pages_prefetched",
        target=1.5,
        against_device=True,
    ),
    ColdQuery(
        name="cold-heap",
        title="Cold range scan fetching 30,000 scattered heap rows",
        dataset=SCATTERED,
        sql=heap_range(30_000),
        settings=INDEX_SCANS,
        counter="heap_pages_prefetched",
        target=2.2,
        against_device=True,
    ),
    ColdQuery(
        name="cold-forward",
        title="Cold forward scan of 6M entries of a fresh index",
        dataset=INT4,
        sql=ordered_scan("ASC"),
        settings=INDEX_SCANS,
        target=NEVER_SLOWER,
    ),
    Query(
        name="cached-heap",
        title="Cached range scan fetching 600,000 scattered heap rows",
        dataset=SCATTERED,
        sql=heap_range(600_000),
        settings=INDEX_SCANS,
        target=1.3,
    ),
    Query(
        name="cached-in-order",
        title="Cached range scan fetching 600,000 heap rows that lie in key order",
        dataset=INT4,
        sql=heap_range(600_000),
        settings=INDEX_SCANS,
        target=NEVER_SLOWER,
    ),
    first_rows(1),
    first_rows(10),
    Query(
        name="kernel-cached-heap",
        title="Range scan fetching 30,000 scattered heap rows from the kernel's cache",
        dataset=SCATTERED,
        sql=heap_range(30_000),
        settings=INDEX_SCANS,
        server_settings=FEW_BUFFERS,
        target=NEVER_SLOWER,
    ),
    replace(
        first_rows(10),
        name="kernel-cached-limit-10",
        title="ORDER BY ... LIMIT 10, scattered heap rows from the kernel's cache",
        server_settings=FEW_BUFFERS,
    ),
    Probes(
        name="kernel-cached-probes",
        title="100,000 probes of an int8 index that is five times shared buffers",
        dataset=INT8_GROWN,
        sql=join(probes="(SELECT k FROM probes LIMIT 100000)"),
        server_settings=FEW_BUFFERS,
        target=NEVER_SLOWER,
    ),
]

"""Skip scans, DISTINCT, arrays and ranges, on 10M rows with an index on (a, b)."""

from bench.dataset import Dataset
from bench.query import Query
from bench.workload import LOOSE_SCAN, NEVER_SLOWER, Side

ROWS = 10_000_000
GROUP_SIZES = (1, 2, 5, 10, 50, 100, 1_000, 100_000)
NO_SEQSCAN = {"enable_seqscan": "off"}


def table(name: str, columns: str, *more_steps: str) -> Dataset:
    fill = f"CREATE TABLE t AS SELECT {columns} FROM (SELECT generate_series(0, {ROWS - 1}) g) s"
    return Dataset(name, [fill, "CREATE INDEX ON t (a, b)", *more_steps])


WANTED_KEYS = (
    f"CREATE TABLE wanted AS SELECT (random() * {ROWS})::int AS k FROM generate_series(1, 20000)"
)
GROUPS_OF = {
    size: table(f"groups-of-{size}", f"g / {size} AS a, g % {size} AS b", WANTED_KEYS)
    for size in GROUP_SIZES
}
# As if 1,000 devices took turns to report a value v at time b.
DEVICES = table("devices", "g % 1000 AS a, g / 1000 AS b, hashint4(g) AS v")

RECURSIVE_DISTINCT = """
    WITH RECURSIVE found AS (
        (SELECT a FROM t ORDER BY a LIMIT 1)
        UNION ALL
        SELECT (SELECT a FROM t WHERE a > found.a ORDER BY a LIMIT 1) FROM found
        WHERE a IS NOT NULL)
    SELECT a FROM found WHERE a IS NOT NULL"""

RECURSIVE_LATEST = """
    WITH RECURSIVE found AS (
        (SELECT * FROM t ORDER BY a DESC, b DESC LIMIT 1)
        UNION ALL
        SELECT next.* FROM found,
            LATERAL (SELECT * FROM t WHERE a < found.a ORDER BY a DESC, b DESC LIMIT 1) next)
    SELECT * FROM found ORDER BY a"""


def recursive_cte(sql: str) -> Side:
    return Side("a recursive CTE on stock", {"pg_stride.enabled": "off"}, sql, target=1)


def group_size_point(size: int) -> Query:
    return Query(
        name=f"skip-groups-of-{size}",
        title=f"One b from each group of {size:,}",
        dataset=GROUPS_OF[size],
        sql=f"SELECT count(*) FROM t WHERE b = {min(size - 1, 1)}",
        settings=NO_SEQSCAN,
        # Groups of 10 are where PostgreSQL 18's own skip scan does worst.
        target=4 if size == 10 else 1,
        seconds=1,
        curve=("group size", size),
    )


WORKLOADS = [
    *(group_size_point(size) for size in GROUP_SIZES),
    Query(
        name="skip-planned",
        title="b = 42 under 1,000 values of a, default planner",
        dataset=DEVICES,
        sql="SELECT count(*), sum(a) FROM t WHERE b = 42",
        target={15: 50, 16: 50, 17: 50, 18: 1.5},
        seconds=2,
    ),
    Query(
        name="distinct",
        title="SELECT DISTINCT a, 1,000 values",
        dataset=DEVICES,
        sql="SELECT DISTINCT a FROM t",
        plan=LOOSE_SCAN,
        rivals=[recursive_cte(RECURSIVE_DISTINCT)],
        target=200,
    ),
    Query(
        name="distinct-latest",
        title="The latest row for each a, 1,000 values",
        dataset=DEVICES,
        sql="SELECT DISTINCT ON (a) * FROM t ORDER BY a, b DESC",
        ordered=True,
        plan=LOOSE_SCAN,
        rivals=[recursive_cte(RECURSIVE_LATEST)],
        target=200,
    ),
    Query(
        name="distinct-latest-index-only",
        title="The latest b for each a, index-only, where stock scans backward",
        dataset=DEVICES,
        sql="SELECT DISTINCT ON (a) a, b FROM t ORDER BY a DESC, b DESC",
        ordered=True,
        plan=rf"(?s){LOOSE_SCAN}.*Index Only Scan",
        stock_plan=r"Unique.*\n *->  Index Only Scan Backward",
        target=200,
    ),
    Query(
        name="distinct-all-differ",
        title="DISTINCT a where all values differ",
        dataset=GROUPS_OF[1],
        sql="SELECT count(*) FROM (SELECT DISTINCT a FROM t) s",
        counter=None,
        target=NEVER_SLOWER,
    ),
    Query(
        name="array",
        title="a = ANY of 20,000 random keys",
        dataset=GROUPS_OF[1],
        sql="SELECT count(*), sum(b) FROM t WHERE a = ANY (ARRAY(SELECT k FROM wanted))",
        target=1.5,
        seconds=2,
    ),
    Query(
        name="range",
        title="Index-only count over a range of 5M rows",
        dataset=GROUPS_OF[1],
        sql="SELECT count(*) FROM t WHERE a >= 2500000 AND a < 7500000",
        settings=NO_SEQSCAN,
        counter="fused_rows",
        target=5,
    ),
]

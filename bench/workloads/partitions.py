"""Statements that need one or a few of a table's many partitions.

"Connection MB" is the memory of a connection that has prepared and run the statement. The chart's
points are measured apart, so the machine's drift bends it; the "against" rows compare the counts
in turn.
"""

from dataclasses import dataclass, replace

from bench.dataset import Dataset
from bench.pgbench import Pgbench
from bench.query import Query
from bench.statement import Statement
from bench.workload import (
    LAZY_SCAN,
    NEVER_SLOWER,
    OURS,
    PRUNED_AT_START,
    STOCK,
    Result,
    Side,
    Target,
    apply_settings,
)
from tools.server import Server, Settings

# A remembered plan leaves the parameter unbound. Stock's custom plan shows its value.
REMEMBERED = r"\(a = \$1\)"
LATE_LOCKS = {"pg_stride.partition_locking": "late"}
GENERIC = {"plan_cache_mode": "force_generic_plan"}
# Only stock needs this, to lock 10,000 partitions and their indexes at once.
LARGE_LOCK_TABLE = {"max_locks_per_transaction": 1024}


def partitioned(table: str, count: int, bounds: str) -> list[str]:
    """Steps that create partitions, whose `bounds` is an SQL expression in i."""
    return [
        f"DO $$ BEGIN FOR i IN {first}..{min(first + 499, count)} LOOP EXECUTE"
        f" format('CREATE TABLE {table}_%s PARTITION OF {table} FOR VALUES %s', i, {bounds});"
        " END LOOP; END $$"
        for first in range(1, count + 1, 500)
    ]


def listed(table: str, count: int) -> list[str]:
    return [
        f"CREATE TABLE {table} (a int PRIMARY KEY, b int) PARTITION BY LIST (a)",
        *partitioned(table, count, "format('IN (%s)', i)"),
        f"INSERT INTO {table} SELECT g, -g FROM generate_series(1, {count}) g",
    ]


LISTS = Dataset(
    "list-partitions",
    [
        *listed("listp", 10_000),
        *listed("listp1000", 1_000),
        *listed("listp100", 100),
        "CREATE TABLE plain (a int PRIMARY KEY, b int); INSERT INTO plain TABLE listp",
    ],
    LARGE_LOCK_TABLE,
)

# The data must not age, so the query moves now() back by the days since it was loaded.
DAYS = Dataset(
    "daily-partitions",
    [
        "CREATE TABLE events (at timestamptz, device int, reading int) PARTITION BY RANGE (at)",
        "CREATE INDEX ON events (at); CREATE INDEX ON events (device, at)",
        *partitioned(
            "events", 1_000, "format('FROM (%L) TO (%L)', current_date - i, current_date - i + 1)"
        ),
        "INSERT INTO events SELECT current_date - g * interval '10 min', g % 50, g"
        " FROM generate_series(1, 143000) g",
        "DO $$ BEGIN EXECUTE format('CREATE FUNCTION data_age() RETURNS interval STABLE"
        " RETURN now() - %L::timestamptz', current_date); END $$",
        "CREATE TABLE months (month int, id int, amount int) PARTITION BY LIST (month)",
        "CREATE INDEX ON months (id)",
        *partitioned("months", 12, "format('IN (%s)', i)"),
        "INSERT INTO months SELECT 1 + g % 12, g, g % 97 FROM generate_series(1, 120000) g",
    ],
    LARGE_LOCK_TABLE,
)

SHELVES = Dataset(
    "shelves",
    [
        "CREATE TABLE shelf (depot int, item int, units int, PRIMARY KEY (depot, item))"
        " PARTITION BY LIST (depot)",
        *partitioned("shelf", 400, "format('IN (%s)', i)"),
        "INSERT INTO shelf SELECT d, i, 50"
        " FROM generate_series(1, 400) d, generate_series(1, 600) i",
    ],
)

BY_KEY = "SELECT * FROM {table} WHERE a = {key} AND a > (SELECT 0)"
BY_SUBSELECT = "SELECT * FROM {table} WHERE a = (SELECT {key}::int)"
LAST_DAY = (
    "SELECT count(*), sum(reading) FROM events WHERE at >= now() - data_age() - '1d'::interval"
)
UPDATE_FROM_ARRAYS = """
    WITH changed AS (
        UPDATE shelf s SET units = o.units
        FROM unnest('{77,77,77,77,77}'::int[], '{5,90,233,410,598}'::int[], '{1,2,3,4,5}'::int[])
            o(depot, item, units)
        WHERE s.depot = o.depot AND s.item = o.item RETURNING s.*)
    SELECT * FROM changed ORDER BY depot, item
"""


@dataclass(frozen=True, kw_only=True)
class Lookup(Pgbench):
    """The check is executed until it has its lasting plan. The result notes memory in use."""

    turn_seconds: float = 0.1

    def measure(self, server: Server, pairs: int) -> list[Result]:
        results = super().measure(server, pairs)
        for side in (STOCK, OURS):
            results[0].notes[f"Connection MB, {side.label}"] = self._memory(server, side)
        return results

    def _memory(self, server: Server, side: Side) -> str:
        with server.connect() as connection:
            apply_settings(connection, self.settings_of(side))
            connection.execute(self.check_setup or "")
            total = "SELECT sum(total_bytes) / 2^20 FROM pg_backend_memory_contexts"
            return f"{connection.execute(total).fetchall()[0][0]:.1f}"


def script(query: str, table: str, key: str = "42") -> str:
    return f"\\set p {key}\n" + query.format(table=table, key=":p")


def lookup(
    name: str,
    title: str,
    query: str = BY_KEY,
    *,
    table: str = "listp",
    key: str = "42",
    target: Target = None,
    settings: Settings | None = None,
    plan: str = REMEMBERED,
) -> Lookup:
    prepare = f"PREPARE lookup(int) AS {query.format(table=table, key='$1')};"
    return Lookup(
        name=f"partitions-{name}",
        title=title,
        dataset=LISTS,
        sql=script(query, table, key),
        check_setup=prepare + "EXECUTE lookup(42);" * 6,
        check="EXECUTE lookup(42)",
        settings=settings or {},
        counter=None,
        plan=plan,
        target=target,
        warm_up_seconds=2 if table == "listp" else 0.5,
        seconds=2,
    )


def point(count: int, workload: Lookup) -> Lookup:
    return replace(workload, curve=("partitions", count))


def under_each_locking(workload: Lookup, late_target: float) -> list[Lookup]:
    """With stock's locks, locking every partition is most of the work that is left."""
    return [
        replace(
            workload,
            title=f"{workload.title}, with partition_locking = late",
            our_settings=LATE_LOCKS,
            target=late_target,
        ),
        replace(workload, name=f"{workload.name}-default-locking", target=NEVER_SLOWER),
    ]


WORKLOADS = [
    point(100, lookup("100", "One of 100 partitions", table="listp100")),
    point(1_000, lookup("1000", "One of 1,000 partitions", table="listp1000")),
    replace(
        point(10_000, lookup("10000", "One of 10,000 partitions", target=2.5)),
        rivals=[
            Side("an unpartitioned table", STOCK.settings, script(BY_KEY, "plain"), 0.6),
            Side("100 partitions", {}, script(BY_KEY, "listp100"), 0.8),
            Side("1,000 partitions", {}, script(BY_KEY, "listp1000"), 0.8),
        ],
    ),
    *under_each_locking(
        lookup("generic", "One of 10,000 partitions", settings=GENERIC, plan=LAZY_SCAN), 80
    ),
    replace(
        lookup("random", "A random one of 10,000", key="random(1, 10000)", target=1.5),
        warm_up_seconds=4,
    ),
    *under_each_locking(
        replace(
            lookup(
                "subselect", "One of 10,000, key from a sub-select", BY_SUBSELECT, plan=LAZY_SCAN
            ),
            warm_up_seconds=6,
            turn_seconds=1,
        ),
        500,
    ),
    Lookup(
        name="partitions-last-day",
        title="The last of 1,000 daily partitions, by now()",
        dataset=DAYS,
        sql=LAST_DAY,
        check_setup=f"PREPARE last_day AS {LAST_DAY}; EXECUTE last_day",
        check="EXECUTE last_day",
        counter=None,
        stock_plan=PRUNED_AT_START,
        seconds=2,
    ),
    Statement(
        name="partitions-update-from-arrays",
        title="An UPDATE joined to five keys in one of 400 partitions, unprepared",
        dataset=SHELVES,
        sql=UPDATE_FROM_ARRAYS,
        writes=True,
        ordered=True,
        stock_plan="shelf_400",
        target=10,
    ),
    Pgbench(
        name="partitions-12",
        title="One of 12 partitions",
        dataset=DAYS,
        sql="\\set id random(1, 120000)\n\\set month 1 + :id % 12\n"
        "SELECT amount FROM months WHERE month = :month AND id = :id",
        check="SELECT amount FROM months WHERE month = 2 AND id = 13",
        counter=None,
        target=NEVER_SLOWER,
    ),
    Query(
        name="partitions-all",
        title="All of 1,000 partitions",
        dataset=DAYS,
        sql="SELECT count(*), sum(reading) FROM events WHERE at < now()",
        counter=None,
        target=NEVER_SLOWER,
    ),
    Pgbench(
        name="partitions-all-lazily",
        title="All of 1,000 partitions, by a key unknown to the planner",
        dataset=DAYS,
        sql="SELECT count(*), sum(reading) FROM events WHERE at < (SELECT now())",
        check="SELECT count(*), sum(reading) FROM events WHERE at < (SELECT now())",
        counter=None,
        plan=LAZY_SCAN,
        target=NEVER_SLOWER,
        turn_seconds=0.2,
    ),
]

"""One seed's run, with settings that give nested loops, index-only aggregates and workers."""

from random import Random

from tools import executor_paths
from tools.fuzz.disorder import Disorder
from tools.fuzz.executor.oracle import (
    ERROR_AVOIDED,
    SAME_ERROR,
    SAME_PLAN,
    ExecutorOracle,
    count_name,
)
from tools.fuzz.executor.queries import FUNCTIONS, make_query
from tools.fuzz.oracle import Settings
from tools.fuzz.queries import Query
from tools.fuzz.schema import Table
from tools.fuzz.session import INDEXED, SKIPPING, Session, common_settings
from tools.server import Server

# The other paths are too rare for a short run to be sure of them.
_PATHS = (executor_paths.BATCHED_JOIN, executor_paths.FUSED_ROWS, executor_paths.PARALLEL_SCAN)
FEATURES = (SAME_PLAN, SAME_ERROR, ERROR_AVOIDED, *map(count_name, _PATHS))

_BATCH_SIZE = 12
_PARALLEL_BATCH_SIZE = 4
_PARALLEL_SHARE = 0.3

# The first value of each is the likeliest.
_CHOICES = {
    "enable_memoize": ("on", "off"),
    "enable_material": ("off", "on"),
    "enable_hashagg": ("on", "off"),
    "enable_sort": ("on", "off"),
    "enable_indexonlyscan": ("on", "on", "on", "off"),
    "enable_hashjoin": ("off", "off", "off", "on"),
    "work_mem": ("4MB", "4MB", "64kB"),
    "transaction_isolation": ("read committed", "read committed", "serializable"),
}
_STRIDE_CHOICES = {
    "pg_stride.batched_probe_threshold": ("0", "0", "0", "0", "3"),
    "pg_stride.enable_batched_probes": ("on",),
    "pg_stride.enable_fused_aggregates": ("on",),
    "pg_stride.enable_key_cache": ("on",) * 15 + ("off",),
}


class ExecutorSession(Session):
    def __init__(self, server: Server) -> None:
        super().__init__(server, ExecutorOracle, FUNCTIONS)
        self.choices = {**self.choices, **_STRIDE_CHOICES}

    def _table(self, random: Random, disorder: Disorder | None) -> Table:
        """Seldom a partitioned or a tiny one, on which little is batched or fused."""
        while True:
            table = super()._table(random, disorder)
            if (len(table.places) > 100 and not table.partition_keys) or random.random() < 0.25:
                return table

    def _batch(self, random: Random, table: Table) -> tuple[Settings, list[Query]]:
        planner = {
            **random.choice((INDEXED, INDEXED, SKIPPING)),
            **{name: random.choice((values[0], *values)) for name, values in _CHOICES.items()},
            **common_settings(random),
            "jit": "off",
        }
        is_parallel = random.random() < _PARALLEL_SHARE
        if is_parallel:
            planner |= {
                **executor_paths.FREE_WORKERS,
                "cpu_tuple_cost": "1",
                "max_parallel_workers_per_gather": random.choice("1223"),
                "parallel_leader_participation": random.choice(("on", "off")),
            }
        size = _PARALLEL_BATCH_SIZE if is_parallel else _BATCH_SIZE
        return planner, [make_query(random, table, is_parallel) for _ in range(size)]

    def _changes(self, random: Random, table: Table) -> list[str]:
        """Often leaves most pages all-visible, and a few of them with dead rows."""
        few = f"id % 199 = {random.randrange(199)}"
        after: tuple[list[str], ...] = (
            [],
            ["VACUUM t"],
            ["VACUUM t", f"DELETE FROM t WHERE {few}"],
            ["VACUUM t", f"UPDATE t SET id = id + 1000000 WHERE {few}"],
        )
        return super()._changes(random, table) + random.choice(after)

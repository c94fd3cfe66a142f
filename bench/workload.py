"""What all workloads share: the sides that are compared, the rounds and the results."""

import os
import re
import statistics
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from bench.dataset import SERVER_SETTINGS, Dataset, prewarm, serve
from tools.postgres import Installation
from tools.server import Connection, Server, Settings

MIN_PAIRS = 5

# The least ratio that is promised: one for all majors, or one for each that has a promise.
Target = float | Mapping[int, float] | None
NEVER_SLOWER = 0.97
# A wrong estimate may take 1.5 times as long as stock's plan.
BOUNDED_REGRET = 0.67

# PostgreSQL's defaults, where the harness has others.
DEFAULT_PLANNER = {"max_parallel_workers_per_gather": 2, "jit": "on"}

# Patterns in plans: our nodes, and hundreds of partitions that were planned only to be pruned.
LAZY_SCAN = "StrideLazyPartitionScan"
LOOSE_SCAN = "StrideDistinctScan"
MERGE_SCAN = "StrideMergeScan"
NULLS_SCAN = "StrideNullsScan"
OFFSET_SCAN = "StrideOffsetScan"
PRUNED_AT_START = r"Subplans Removed: \d{3}"

# Noise could decide a target below this, so its workload is sampled for longer.
_NARROW_TARGET = 1.1
_NARROW_EFFORT = 3

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Side:
    """One way of running a workload. pg_stride is on unless the settings turn it off."""

    label: str
    settings: Settings = field(default_factory=dict)
    # In place of the workload's own SQL.
    sql: str | None = None
    target: Target = None


STOCK = Side("stock", {"pg_stride.enabled": "off"})
OURS = Side("pg_stride")


def hand_rewrite(sql: str, target: Target) -> Side:
    """A rival that gets the same rows from stock, through the same indexes."""
    return Side("a hand rewrite on stock", STOCK.settings, sql, target)


@dataclass(frozen=True)
class Sample:
    # For one execution, or one transaction.
    seconds: float
    rows: object
    # Whether the code that the workload is about ran, where the side is one that should run it.
    ran: bool = True


Samples = Mapping[Side, Sequence[Sample]]


@dataclass
class Result:
    name: str
    title: str
    # "ms" or "tps"
    unit: str
    baseline: float
    ours: float
    # The median, least and greatest of the pairs' speed-ups.
    ratio: float
    low: float
    high: float
    # None where it was not recorded.
    pairs: int | None
    target: float | None
    rows_match: bool
    path_ran: bool
    # "main" is pg_stride against stock; see Workload for "variant" and "rival".
    kind: str = "main"
    curve: tuple[str, float] | None = None
    # Further columns of its table, by heading. Keep both short.
    notes: dict[str, str] = field(default_factory=dict)
    group: str = ""
    # See forced_plan().
    forced: str = ""

    @property
    def label(self) -> str:
        return f"{self.title} ({self.forced})" if self.forced else self.title

    @property
    def is_valid(self) -> bool:
        return self.rows_match and self.path_ran


@dataclass(frozen=True, kw_only=True)
class Workload(ABC):
    name: str
    title: str
    dataset: Dataset
    sql: str
    target: Target = None
    # For the sessions of every side.
    settings: Settings = field(default_factory=dict)
    # For those of the sides on which pg_stride is on.
    our_settings: Settings = field(default_factory=dict)
    server_settings: Settings = field(default_factory=dict)

    # Other settings of pg_stride, each compared with stock.
    variants: Sequence[Side] = ()
    # Other baselines, with each of which pg_stride is compared. They return the same rows.
    rivals: Sequence[Side] = ()

    # The proof that our code ran: a column of pg_stat_stride that must grow, a pattern that
    # EXPLAIN must show only on our side, and one that it must show only on stock's. Work that is
    # meant to stay stock has none.
    counter: str | None = "scans"
    plan: str | None = None
    stock_plan: str | None = None

    # Pairs beyond the least number are run for as long as this lasts.
    seconds: float = 3.0
    # Runs on a copy of the data set.
    writes: bool = False
    # Otherwise client and server share one CPU, which keeps the scheduler out of the figures.
    all_cpus: bool = False
    # The chart that this is a point of, and where: ("group size", 10) or ("partitions", 1000).
    curve: tuple[str, float] | None = None

    @property
    def sides(self) -> list[Side]:
        return [STOCK, OURS, *self.variants, *self.rivals]

    @property
    def unit(self) -> str:
        return "ms"

    @abstractmethod
    def measure(self, server: Server, pairs: int) -> list[Result]:
        """Run at least so many pairs on a server that has the data set."""

    def prepare(self, server: Server) -> None:
        prewarm(server)

    def run(self, postgres: Installation, data: Path, pairs: int = MIN_PAIRS) -> list[Result]:
        settings = {**SERVER_SETTINGS, **self.dataset.settings, **self.server_settings}
        with pinned(not self.all_cpus), serve(postgres, data, settings, self.writes) as server:
            self.prepare(server)
            return self.measure(server, pairs)

    def abridged(self) -> "Workload":
        """Only pg_stride against stock, and briefly."""
        return replace(self, variants=(), rivals=(), seconds=1)

    def sql_of(self, side: Side) -> str:
        return side.sql or self.sql

    def settings_of(self, side: Side) -> dict[str, object]:
        ours = {} if side.settings.get("pg_stride.enabled") == "off" else self.our_settings
        return {"pg_stride.enabled": "on", **self.settings, **ours, **side.settings}

    def wants_more(self, pairs: int) -> Callable[[int], bool]:
        """Start the clock, and return a test of whether so many pairs are still too few."""
        narrow = isinstance(self.target, float | int) and self.target < _NARROW_TARGET
        effort = _NARROW_EFFORT if narrow else 1
        deadline = time.monotonic() + self.seconds * effort
        return lambda taken: taken < pairs * effort or time.monotonic() < deadline

    def rounds(self, pairs: int, sample: Callable[[Side], T]) -> dict[Side, list[T]]:
        """Sample every side in turn, reversing the order each round so that drift cancels."""
        taken: dict[Side, list[T]] = {side: [] for side in self.sides}
        order = self.sides
        too_few = self.wants_more(pairs)
        while too_few(len(taken[OURS])):
            for side in order:
                taken[side].append(sample(side))
            order.reverse()
        return taken

    def read_counter(self, connection: Connection) -> int:
        if not self.counter:
            return 0
        total = f"SELECT sum({self.counter}) FROM pg_stat_stride WHERE schemaname = 'public'"
        return int(connection.execute(total).fetchall()[0][0] or 0)

    def counter_agrees(self, side: Side, growth: int) -> bool:
        if not self.counter or side in self.rivals:
            return True
        return (growth > 0) != (side is STOCK)

    def plan_agrees(self, side: Side, connection: Connection, statement: str) -> bool:
        if not (self.plan or self.stock_plan) or side in self.rivals:
            return True
        shown = "\n".join(line for (line,) in connection.execute(f"EXPLAIN {statement}"))
        expected = [(self.plan, side is not STOCK), (self.stock_plan, side is STOCK)]
        return all(bool(re.search(text, shown)) == present for text, present in expected if text)

    def results(self, major: int, samples: Samples) -> list[Result]:
        def compare(kind: str, baseline: Side, ours: Side, title: str, target: Target) -> Result:
            pairs = list(zip(samples[baseline], samples[ours], strict=True))
            ratios = [theirs.seconds / mine.seconds for theirs, mine in pairs]
            return Result(
                name=self.name,
                title=title,
                unit=self.unit,
                baseline=self._figure(samples[baseline]),
                ours=self._figure(samples[ours]),
                ratio=statistics.median(ratios),
                low=min(ratios),
                high=max(ratios),
                pairs=len(pairs),
                target=target.get(major) if isinstance(target, Mapping) else target,
                rows_match=all(theirs.rows == mine.rows for theirs, mine in pairs),
                path_ran=all(theirs.ran and mine.ran for theirs, mine in pairs),
                kind=kind,
                curve=self.curve if kind == "main" else None,
                forced=forced_plan(self.settings),
            )

        return [
            compare("main", STOCK, OURS, self.title, self.target),
            *(compare("variant", STOCK, side, side.label, side.target) for side in self.variants),
            *(
                compare("rival", side, OURS, f"against {side.label}", side.target)
                for side in self.rivals
            ),
        ]

    def _figure(self, samples: Sequence[Sample]) -> float:
        seconds = statistics.median(sample.seconds for sample in samples)
        return 1 / seconds if self.unit == "tps" else seconds * 1000


def forced_plan(settings: Settings) -> str:
    """How the settings overrule the planner, in the words that go with every quoted figure."""
    off = [
        name for name, value in settings.items() if name.startswith("enable_") and value == "off"
    ]
    if {"enable_hashjoin", "enable_mergejoin"} <= set(off):
        return "nested loop forced"
    if {"enable_seqscan", "enable_bitmapscan"} <= set(off):
        parallel = settings.get("parallel_setup_cost") == 0
        return "parallel index scan forced" if parallel else "index scan forced"
    if settings.get("plan_cache_mode") == "force_generic_plan":
        return "generic plan forced"
    if off == ["enable_seqscan"]:
        return "sequential scans off"
    return ", ".join(f"{name} off" for name in off)


def startup_options(settings: Settings) -> str:
    """The settings as PGOPTIONS takes them."""
    return " ".join(f"-c{name}={value}" for name, value in settings.items())


def apply_settings(connection: Connection, settings: Settings) -> None:
    connection.execute("RESET ALL")
    for name, value in settings.items():
        connection.execute("SELECT set_config(%s, %s, false)", [name, str(value)])


@contextmanager
def pinned(wanted: bool) -> Iterator[None]:
    """Keep this process, and those that it starts meanwhile, on one CPU."""
    if not wanted or not hasattr(os, "sched_setaffinity"):
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)

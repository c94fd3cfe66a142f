"""An application's statements.

They are those of [queries.sql](../bench/app/queries.sql): a multi-tenant Django application with
2.4M rows and, named `ev_`, a table of 980,000 events in 400 daily partitions. Each runs unprepared
and prepared, with PostgreSQL's default planner settings. `make bench BENCH='app-ev_*'` runs only
those on events.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from bench.dataset import Dataset
from bench.statement import Statement
from bench.workload import LAZY_SCAN, NEVER_SLOWER, PRUNED_AT_START, Target
from tools.system import CHECKOUT

BY_REQUEST = True

FILES = CHECKOUT / "bench/app"
SAAS = Dataset("app-saas", [(FILES / "saas.sql").read_text()], ages=True)
EVENTS = Dataset("app-events", [(FILES / "events.sql").read_text()], ages=True)

# PostgreSQL's defaults, where the harness has others.
DEFAULT_PLANNER = {"max_parallel_workers_per_gather": 2, "jit": "on"}

# Events are this far apart from midnight on, and each window that ends at now() is whole days long.
EVENT_SECONDS = 86_400 / 2_500


class Promise(NamedTuple):
    """A target, and the proof that goes with it; see Workload."""

    target: Target
    plan: str | None = None
    stock_plan: str | None = None


# A remembered plan leaves the parameter unbound. Stock's custom plan shows its value.
REMEMBERED = r"\(id = \$1\)"

PROMISES = {
    "ev_now_window": Promise(20, stock_plan=PRUNED_AT_START),
    "ev_join_notes": Promise(50, LAZY_SCAN),
    "ev_latest": Promise(10, LAZY_SCAN),
    "ev_max_time": Promise(10, LAZY_SCAN),
    "ev_update_now": Promise(10, stock_plan=PRUNED_AT_START),
    "ev_for_update_now": Promise(10, stock_plan=PRUNED_AT_START),
    "ev_point-prepared": Promise(2, REMEMBERED),
    "ev_update-prepared": Promise(1.4, REMEMBERED),
    "ev_delete-prepared": Promise(1.4, REMEMBERED),
    "ev_fk_insert-prepared": Promise(1.4),
}


def statements(name: str, block: str) -> Iterator[Statement]:
    """The unprepared and the prepared workload of one block of queries.sql."""
    lines = block.splitlines()
    sql = "\n".join(line for line in lines if not line.startswith("--")).strip().rstrip(";")
    values = re.search(r"^-- params: (.*)", block, re.MULTILINE)
    on_events = name.startswith("ev_")
    unprepared = Statement(
        name=f"app-{name}",
        title=name,
        dataset=EVENTS if on_events else SAAS,
        sql=sql,
        values=values[1] if values else None,
        settings=DEFAULT_PLANNER,
        writes="-- write" in lines,
        # An ORDER BY that no parenthesis follows is the outermost query's.
        ordered=bool(re.search(r"ORDER BY [^()]*$", sql)),
        volatile=sql.startswith("INSERT") and sql.endswith("RETURNING id"),
        tick_seconds=EVENT_SECONDS if on_events and "now()" in sql else None,
    )
    prepared = replace(
        unprepared, name=f"app-{name}-prepared", title=f"{name}, prepared", prepared=True
    )
    usual = Promise(NEVER_SLOWER if on_events else None)
    for workload in (unprepared, prepared):
        target, plan, stock_plan = PROMISES.get(workload.name.removeprefix("app-"), usual)
        yield replace(workload, target=target, plan=plan, stock_plan=stock_plan)


def read_workloads() -> Iterator[Statement]:
    for named_block in (FILES / "queries.sql").read_text().split("\n-- name: ")[1:]:
        name, _, block = named_block.partition("\n")
        if not name.endswith("__rw"):
            yield from statements(name, block)


WORKLOADS = list(read_workloads())

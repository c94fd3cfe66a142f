"""An application's statements.

They are those of [queries.sql](../bench/app/queries.sql): a multi-tenant Django application with
2.4M rows and, named `ev_`, a table of 980,000 events in 400 daily partitions. Each runs unprepared
and prepared, with PostgreSQL's default planner settings. Feeds, first rows and pages are also
compared with a hand rewrite on stock. `make bench BENCH='app-ev_*'` runs only those on events.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from bench.dataset import Dataset
from bench.statement import Statement
from bench.workload import (
    DEFAULT_PLANNER,
    LAZY_SCAN,
    LOOSE_SCAN,
    MERGE_SCAN,
    NEVER_SLOWER,
    OFFSET_SCAN,
    PRUNED_AT_START,
    Target,
    hand_rewrite,
)
from tools.system import CHECKOUT

BY_REQUEST = True

FILES = CHECKOUT / "bench/app"
SAAS = Dataset("app-saas", [(FILES / "saas.sql").read_text()], ages=True)
EVENTS = Dataset("app-events", [(FILES / "events.sql").read_text()], ages=True)

# Events are this far apart from midnight on, and each window that ends at now() is whole days long.
EVENT_SECONDS = 86_400 / 2_500


class Promise(NamedTuple):
    """A target, and the proof that goes with it; see Workload."""

    target: Target
    plan: str | None = None
    stock_plan: str | None = None


# A remembered plan leaves the parameter unbound. Stock's custom plan shows its value.
REMEMBERED = r"\(id = \$1\)"

# The bound that is derived from a keyset's OR. Stock's own index conditions have < or =.
KEYSET_BOUND = r"Index Cond: .*(ROW\(created_at, id\)|created_at) <= "

# These hold unprepared and prepared, and each statement also aims to beat its hand rewrite.
REWRITTEN = {
    "cursor_or": Promise(25, KEYSET_BOUND),
    "deep_offset": Promise(5, OFFSET_SCAN),
    "feed_in": Promise(15, MERGE_SCAN),
    "feed_join": Promise(30, MERGE_SCAN),
    "status_in_page": Promise(12, MERGE_SCAN),
    "tenant_newest": Promise(12, MERGE_SCAN),
    "job_claim_queues": Promise(200, MERGE_SCAN),
    "group_max": Promise(25, LOOSE_SCAN),
    "group_max_in": Promise(15, LOOSE_SCAN),
    "distinct_on_join": Promise(30, LOOSE_SCAN),
    "window_top3": Promise(30, LOOSE_SCAN),
}

PROMISES = {
    **REWRITTEN,
    **{f"{name}-prepared": promise for name, promise in REWRITTEN.items()},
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


def read_blocks() -> dict[str, str]:
    named = (FILES / "queries.sql").read_text().split("\n-- name: ")[1:]
    return {name: block for name, _, block in (text.partition("\n") for text in named)}


BLOCKS = read_blocks()


def sql_of(name: str) -> str:
    lines = BLOCKS[name].splitlines()
    return "\n".join(line for line in lines if not line.startswith("--")).strip().rstrip(";")


def header(name: str, key: str) -> str | None:
    """The text of a block's line "-- key: text"."""
    line = re.search(rf"^-- {key}: (.*)", BLOCKS[name], re.MULTILINE)
    return line[1] if line else None


def about(name: str) -> str:
    return header(name, "about") or name


def statements(name: str) -> Iterator[Statement]:
    """The unprepared and the prepared workload of one block of queries.sql."""
    block, sql = BLOCKS[name], sql_of(name)
    on_events = name.startswith("ev_")
    unprepared = Statement(
        name=f"app-{name}",
        title=f"{about(name)} (`{name}`)",
        dataset=EVENTS if on_events else SAAS,
        sql=sql,
        values=header(name, "params"),
        settings=DEFAULT_PLANNER,
        rivals=[hand_rewrite(sql_of(f"{name}__rw"), target=1)] if name in REWRITTEN else (),
        writes="-- write" in block.splitlines(),
        # An ORDER BY that no parenthesis follows is the outermost query's.
        ordered=bool(re.search(r"ORDER BY [^()]*$", sql)),
        volatile=sql.startswith("INSERT") and sql.endswith("RETURNING id"),
        tick_seconds=EVENT_SECONDS if on_events and "now()" in sql else None,
    )
    prepared = replace(
        unprepared,
        name=f"app-{name}-prepared",
        title=f"{unprepared.title}, prepared",
        prepared=True,
    )
    usual = Promise(NEVER_SLOWER)
    for workload in (unprepared, prepared):
        target, plan, stock_plan = PROMISES.get(workload.name.removeprefix("app-"), usual)
        yield replace(workload, target=target, plan=plan, stock_plan=stock_plan)


WORKLOADS = [
    workload for name in BLOCKS if not name.endswith("__rw") for workload in statements(name)
]

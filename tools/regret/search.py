"""One seed's run: tables, then statements that are measured with pg_stride on and off."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random

from tools import plans
from tools.regret.statements import make_statements
from tools.regret.tables import Tables, make_tables
from tools.regret.work import buffers, work
from tools.rows import run_statements
from tools.server import Connection

MOST_REGRET = 1.5
SERVER_SETTINGS = {"autovacuum": "off", "synchronize_seqscans": "off"}

# Smaller tables than this get parallel plans through settings that are scaled down with them.
_FULL_SIZE = 500_000
_CPU_TUPLE_COST = 0.01


@dataclass(frozen=True)
class Regret:
    seed: int
    tables: Tables
    shape: str
    sql: str
    settings: Mapping[str, object]
    ratio: float
    summary: str

    def script(self) -> Iterator[str]:
        """The lines of a psql script that shows both plans in an empty database."""
        explain = f"EXPLAIN (ANALYZE, BUFFERS, TIMING OFF) {self.sql}"
        commands = (*self.tables.statements, *_set(self.settings), explain)
        yield f"-- Seed {self.seed}: {self.tables.description}"
        yield from (f"{line};" for line in (*commands, "SET pg_stride.enabled = off", explain))


def search(
    connection: Connection, seed: int, rows: int, rounds: int, counts: Counter[str]
) -> Iterator[Regret]:
    """Yields each statement that does more than MOST_REGRET times the work of stock's plan."""
    random = Random(seed)
    tables = make_tables(random, rows)
    for statement in ("RESET ALL", *tables.statements):
        connection.execute(statement.encode())
    counts["tables"] += 1
    scale = min(rows / _FULL_SIZE, 1)
    for _ in range(rounds):
        for shape, sql in make_statements(random, tables).items():
            settings = {
                "random_page_cost": random.choice((4, 4, 1.1)),
                "max_parallel_workers_per_gather": random.choice((0, 2)),
                "max_parallel_workers": 0,
                "parallel_setup_cost": 1000 * scale,
                "min_parallel_table_scan_size": int(1024 * scale),
                "min_parallel_index_scan_size": int(64 * scale),
            }
            ours, stock = (
                _run(connection, sql, {**settings, "pg_stride.enabled": side})
                for side in ("on", "off")
            )
            ran = plans.features_run(ours)
            launch = 1000 * scale / _CPU_TUPLE_COST
            ratio = work(ours, launch) / work(stock, launch)
            counts.update(["statements", *(f"statements with {name}" for name in ran)])
            counts["statements with half the work or less"] += ratio <= 0.5
            counts["statements with a parallel plan in stock"] += _is_parallel(stock)
            if ratio > MOST_REGRET:
                summary = (
                    f"work {work(ours, launch):,.0f} against {work(stock, launch):,.0f},"
                    f" buffers {buffers(ours):,} against {buffers(stock):,}"
                    f"{' in parallel' * _is_parallel(stock)}; {', '.join(sorted(ran)) or 'no node'}"
                )
                yield Regret(seed, tables, shape, sql, settings, ratio, summary)


def _set(settings: Mapping[str, object]) -> Sequence[str]:
    return [f"SET {name} = {value}" for name, value in settings.items()]


def _run(connection: Connection, sql: str, settings: Mapping[str, object]) -> plans.Node:
    explained = run_statements(connection, [*_set(settings), plans.EXPLAIN_JSON + sql])[-1]
    return plans.parse_plan(explained[0][0])


def _is_parallel(plan: plans.Node) -> bool:
    return any("Workers Planned" in node for node in plans.executed_nodes(plan))

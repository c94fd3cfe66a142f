"""The cost of tracking statements.

A row marked ↳ is that cost: `pg_stride.track_statements` on against off, with pg_stride enabled on
both sides. It includes computing query ids, which pg_stat_statements would otherwise pay for.
"""

from dataclasses import dataclass

from bench.datasets import ACCOUNTS_CHECK, pgbench_tables, select_only
from bench.pgbench import Pgbench
from bench.workload import OURS, Side
from tools.server import Connection

SCALE = 100
TRACK = "pg_stride.track_statements"


@dataclass(frozen=True, kw_only=True)
class Tracked(Pgbench):
    """Tracking leaves query ids on in its connection, so no side may use another's."""

    def read_counter(self, connection: Connection) -> int:
        """Our side's monitor is tracked too, but within a turn its statements use no feature."""
        calls = "SELECT sum(calls) FROM pg_stat_stride_statements WHERE features <> '{}'"
        return int(connection.execute(calls).fetchall()[0][0] or 0)

    def counter_agrees(self, side: Side, growth: int) -> bool:
        return (growth > 0) == (side is OURS)


WORKLOADS = [
    Tracked(
        name=name,
        title=f"pgbench -S -M {protocol}, scale {SCALE}, with track_statements on",
        dataset=pgbench_tables(SCALE),
        sql=select_only(SCALE),
        check=ACCOUNTS_CHECK,
        options=[f"--protocol={protocol}"],
        our_settings={TRACK: "on"},
        rivals=[Side("pg_stride without tracking", {TRACK: "off"}, target=0.98)],
        # Long enough to visit each of the 27,000 leaves a few times.
        warm_up_seconds=6,
        turn_seconds=0.1,
        seconds=25,
    )
    for name, protocol in [("tracking-prepared", "prepared"), ("tracking-unprepared", "simple")]
]

"""Workloads that time one query, with all sides taking turns on one connection."""

import time
from collections import Counter
from dataclasses import dataclass

from bench.workload import OURS, Result, Sample, Side, Workload, apply_settings
from tools.server import Connection, Server

# A quicker query is repeated, so that a sample is long enough to time.
_SAMPLE_SECONDS = 0.03


@dataclass(frozen=True, kw_only=True)
class Query(Workload):
    """The time includes planning and sending the rows, so aggregate a large result."""

    # Whether the rows must come in the same order.
    ordered: bool = False
    # Runs once on the connection, to create temporary objects.
    setup: str | None = None

    def measure(self, server: Server, pairs: int) -> list[Result]:
        with server.connect() as connection:
            if self.setup:
                connection.execute(self.setup)
            for side in [*self.sides, OURS]:
                self.sample(connection, side)
            samples = self.rounds(pairs, lambda side: self.sample(connection, side))
        return self.results(server.major, samples)

    def sample(self, connection: Connection, side: Side, least: float = _SAMPLE_SECONDS) -> Sample:
        sql = self.sql_of(side)
        apply_settings(connection, self.settings_of(side))
        planned = self.plan_agrees(side, connection, sql)
        before = self.read_counter(connection)

        start = time.perf_counter()
        cursor = connection.execute(sql)
        executions = 1
        while (elapsed := time.perf_counter() - start) < least:
            cursor.execute(sql)
            executions += 1

        counted = self.counter_agrees(side, self.read_counter(connection) - before)
        rows = [repr(row) for row in cursor]
        outcome = rows if self.ordered else Counter(rows)
        return Sample(elapsed / executions, outcome, planned and counted)

"""Workloads that count the transactions of one of sysbench's scripts."""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from bench.dataset import Dataset, prewarm
from bench.workload import Result, Sample, Side, Workload, apply_settings, startup_options
from tools.server import Server, Settings
from tools.system import HarnessError, require_programs, run

ROWS = 1_000_000

_CHECKSUM = "SELECT count(*), sum(hashtextextended(t::text, 0)) FROM sbtest1 t"


def _sysbench(
    server: Server, database: str, script: str, *arguments: str, settings: Settings
) -> str:
    require_programs({"sysbench": "sysbench"})
    client = server.client_environment
    return run(
        "sysbench",
        script,
        "--db-driver=pgsql",
        f"--pgsql-db={database}",
        f"--pgsql-host={client['PGHOST']}",
        f"--pgsql-port={client['PGPORT']}",
        f"--pgsql-user={client['PGUSER']}",
        f"--table-size={ROWS}",
        *arguments,
        env={"PGOPTIONS": startup_options(settings)},
    ).stdout


def _load(server: Server) -> None:
    _sysbench(server, "postgres", "oltp_common", "prepare", settings={})


SBTEST = Dataset(f"sysbench-{ROWS}", [_load])


@dataclass(frozen=True, kw_only=True)
class Sysbench(Workload):
    """Each turn is a run of sysbench, with a new connection. The turns of a pair share a seed.

    sysbench discards its rows, so its counts of statements are compared, and the rows of `sql`. If
    the script writes, each side has its own copy of the table, and the copies must end up equal.
    """

    script: str
    # In one turn. Enough for the new backend's page faults to matter little.
    transactions: int
    options: Sequence[str] = ()
    # For a script that uses up the table's rows.
    most_pairs: float = math.inf

    @property
    def unit(self) -> str:
        return "tps"

    def wants_more(self, pairs: int) -> Callable[[int], bool]:
        too_few = super().wants_more(pairs)
        return lambda taken: taken < self.most_pairs and too_few(taken)

    def prepare(self, server: Server) -> None:
        if not self.writes:
            prewarm(server)
            return
        for database in map(self._database, self.sides):
            with server.connect("template1") as connection:
                connection.execute(
                    f"CREATE DATABASE {database} TEMPLATE postgres STRATEGY FILE_COPY"
                )
            prewarm(server, database)

    def measure(self, server: Server, pairs: int) -> list[Result]:
        # The seed 0 would stand for the time.
        seeds = {side: itertools.count(1) for side in self.sides}

        def turn(side: Side) -> Sample:
            return self._turn(server, side, next(seeds[side]))

        for side in self.sides:
            turn(side)
        samples = self.rounds(pairs, turn)
        if self.writes:
            for side, taken in samples.items():
                with server.connect(self._database(side)) as connection:
                    taken[-1] = replace(
                        taken[-1], rows=(taken[-1].rows, connection.execute(_CHECKSUM).fetchall())
                    )
        return self.results(server.major, samples)

    def _database(self, side: Side) -> str:
        return f"side_{self.sides.index(side)}" if self.writes else "postgres"

    def _turn(self, server: Server, side: Side, seed: int) -> Sample:
        settings, database = self.settings_of(side), self._database(side)
        options = [f"--events={self.transactions}", "--time=0", f"--rand-seed={seed}"]
        with server.connect(database) as monitor:
            before = self.read_counter(monitor)
            report = _sysbench(
                server, database, self.script, *options, *self.options, "run", settings=settings
            )
            counted = self.counter_agrees(side, self.read_counter(monitor) - before)
            apply_settings(monitor, settings)
            rows = monitor.execute(self.sql).fetchall()

        pace = re.search(r"transactions:.*\(([\d.]+) per sec", report)
        # A write that finds no row counts as "other".
        counts = re.findall(r"(?:read|write|other): +(\d+)", report)
        if not (pace and counts):
            raise HarnessError(f"sysbench reported no transactions:\n{report}")
        return Sample(1 / float(pace[1]), (counts, rows), counted)

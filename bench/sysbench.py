"""Workloads that count the transactions of one of sysbench's scripts."""

import re
from dataclasses import dataclass

from bench.dataset import Dataset
from bench.workload import Result, Sample, Side, Workload, apply_settings, startup_options
from tools.server import Server, Settings
from tools.system import HarnessError, require_programs, run

ROWS = 1_000_000


def _sysbench(server: Server, script: str, *arguments: str, settings: Settings) -> str:
    require_programs({"sysbench": "sysbench"})
    client = server.client_environment
    return run(
        "sysbench",
        script,
        "--db-driver=pgsql",
        "--pgsql-db=postgres",
        f"--pgsql-host={client['PGHOST']}",
        f"--pgsql-port={client['PGPORT']}",
        f"--pgsql-user={client['PGUSER']}",
        f"--table-size={ROWS}",
        *arguments,
        env={"PGOPTIONS": startup_options(settings)},
    ).stdout


def _load(server: Server) -> None:
    _sysbench(server, "oltp_common", "prepare", settings={})


SBTEST = Dataset(f"sysbench-{ROWS}", [_load])


@dataclass(frozen=True, kw_only=True)
class Sysbench(Workload):
    """Each turn is a run of sysbench, with a new connection.

    sysbench discards its rows, so `sql` stands for the script when rows are compared.
    """

    script: str
    # In one turn. Enough for the connection's first statements not to matter.
    transactions: int

    @property
    def unit(self) -> str:
        return "tps"

    def measure(self, server: Server, pairs: int) -> list[Result]:
        with server.connect() as monitor:

            def turn(side: Side) -> Sample:
                settings = self.settings_of(side)
                before = self.read_counter(monitor)
                length = f"--events={self.transactions}", "--time=0"
                report = _sysbench(server, self.script, *length, "run", settings=settings)
                pace = re.search(r"transactions:.*\(([\d.]+) per sec", report)
                if not pace:
                    raise HarnessError(f"sysbench reported no transactions:\n{report}")
                counted = self.counter_agrees(side, self.read_counter(monitor) - before)
                apply_settings(monitor, settings)
                return Sample(1 / float(pace[1]), monitor.execute(self.sql).fetchall(), counted)

            for side in self.sides:
                turn(side)
            return self.results(server.major, self.rounds(pairs, turn))

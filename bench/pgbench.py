"""Workloads that count the transactions of a pgbench script."""

import os
import signal
import subprocess
import tempfile
import time
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from bench.workload import Result, Sample, Side, Workload, apply_settings, startup_options
from tools.server import Connection, Server, Settings
from tools.system import HarnessError

# From when to when, in seconds since the epoch.
Window = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Pgbench(Workload):
    """`sql` is the script.

    Each side has one pgbench, which is paused while the others run. Its connection is thus warm,
    and the turns can be short and many. A script that writes would hold its locks while paused,
    so there each turn has a new pgbench.
    """

    # pgbench discards its rows, so this query stands for the script when rows are compared and
    # when `plan` is looked for. It may be an EXECUTE of what `check_setup` prepares.
    check: str
    check_setup: str | None = None
    options: Sequence[str] = ("--protocol=prepared",)
    # Both must be long enough for a few transactions of the slowest side.
    warm_up_seconds: float = 0.5
    turn_seconds: float = 0.03

    @property
    def unit(self) -> str:
        return "tps"

    def measure(self, server: Server, pairs: int) -> list[Result]:
        return self.results(server.major, self.take_turns(dict.fromkeys(self.sides, server), pairs))

    def take_turns(self, servers: Mapping[Side, Server], pairs: int) -> dict[Side, list[Sample]]:
        with ExitStack() as cleanup:
            monitors = {side: cleanup.enter_context(servers[side].connect()) for side in servers}
            for side, monitor in monitors.items():
                apply_settings(monitor, self.settings_of(side))
                if self.check_setup:
                    monitor.execute(self.check_setup)
            clients: dict[Side, _Client] = {}

            def turn(side: Side) -> tuple[_Client, Window, Sample]:
                monitor = monitors[side]
                before = self.read_counter(monitor)
                if self.writes or side not in clients:
                    clients[side] = cleanup.enter_context(self._client(servers[side], side))
                    clients[side].warm_up(monitor, self.warm_up_seconds)
                client = clients[side]
                window = client.run_for(self.turn_seconds)
                if self.writes:
                    client.finish()
                else:
                    client.pause(monitor)
                counted = self.counter_agrees(side, self.read_counter(monitor) - before)
                return client, window, self._check(side, monitor, counted)

            for side in self.sides:
                turn(side)
            turns = self.rounds(pairs, turn)
            return {
                side: [replace(rest, seconds=client.pace(window)) for client, window, rest in taken]
                for side, taken in turns.items()
            }

    def _check(self, side: Side, monitor: Connection, counted: bool) -> Sample:
        rows = sorted(map(repr, monitor.execute(self.check)))
        return Sample(0, rows, counted and self.plan_agrees(side, monitor, self.check))

    @contextmanager
    def _client(self, server: Server, side: Side) -> Iterator["_Client"]:
        with tempfile.TemporaryDirectory(prefix="pg_stride-") as directory:
            script = Path(directory) / "script.sql"
            text = self.sql_of(side).rstrip(";\n")
            # pgbench misreads a variable that is the last thing in a script.
            script.write_text(text + ("\n" if text.endswith("\\endpipeline") else ";\n"))
            client = _Client(server, script, self.options, self.settings_of(side))
            try:
                yield client
            finally:
                client.process.kill()
                client.process.wait()


class _Client:
    """A pgbench that runs until told to stop, and logs when each transaction ended."""

    def __init__(self, server: Server, script: Path, options: Sequence[str], settings: Settings):
        self.directory = script.parent
        self.name = self.directory.name
        self.ends: list[float] | None = None
        self.process = subprocess.Popen(
            [server.postgres.program("pgbench"), "-n", "-T86400", "--log", "-f", script, *options],
            cwd=self.directory,
            env={
                **os.environ,
                **server.client_environment,
                "PGAPPNAME": self.name,
                "PGOPTIONS": startup_options(settings),
            },
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )

    def warm_up(self, monitor: Connection, seconds: float) -> None:
        while self.process.poll() is None and not self._has_session(monitor, "query <> ''"):
            time.sleep(0.005)
        time.sleep(seconds)

    def run_for(self, seconds: float) -> Window:
        self.process.send_signal(signal.SIGCONT)
        start = time.time()
        time.sleep(seconds)
        if self.process.poll() is not None:
            raise self._failure(self.process.communicate()[1])
        return start, time.time()

    def pause(self, monitor: Connection) -> None:
        self.process.send_signal(signal.SIGSTOP)
        # Its last statement must not run on into another side's turn.
        while self._has_session(monitor, "state = 'active' AND wait_event IS NULL"):
            time.sleep(0.001)

    def finish(self) -> list[float]:
        if self.ends is None:
            # SIGALRM is how pgbench learns that its time is up.
            self.process.send_signal(signal.SIGALRM)
            self.process.send_signal(signal.SIGCONT)
            errors = self.process.communicate()[1]
            if self.process.returncode != 0:
                raise self._failure(errors)
            logs = self.directory.glob("pgbench_log.*")
            entries = (line.split() for log in logs for line in log.read_text().splitlines())
            self.ends = sorted(int(entry[4]) + int(entry[5]) / 1e6 for entry in entries)
        return self.ends

    def pace(self, window: Window) -> float:
        """The seconds from one transaction's end to the next, on average, within a window."""
        ends = self.finish()
        first, last = bisect_left(ends, window[0]), bisect_right(ends, window[1]) - 1
        if last <= first:
            raise HarnessError("no whole transaction fitted in a turn; raise turn_seconds")
        return (ends[last] - ends[first]) / (last - first)

    def _failure(self, errors: str) -> HarnessError:
        return HarnessError(f"pgbench failed with status {self.process.returncode}:\n{errors}")

    def _has_session(self, monitor: Connection, condition: str) -> bool:
        query = (
            f"SELECT 1 FROM pg_stat_get_activity(NULL) WHERE application_name = %s AND {condition}"
        )
        return monitor.execute(query, [self.name]).fetchone() is not None

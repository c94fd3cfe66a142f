"""Workloads that serve a weighted mix of requests through Django."""

import itertools
import os
import random
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from bench.django_client import DjangoClient, Request, django_client
from bench.statement import Statement
from bench.workload import Result, Sample, Side, Workload, pinned
from tools.server import Connection, Server
from tools.system import HarnessError

# Requests that one side serves before the other has its turn.
_TURN = 50


class Kind(NamedTuple):
    """A kind of request: how many a sample has, and the statements of each."""

    weight: int
    names: Sequence[str]


class _Turn(NamedTuple):
    seconds: float
    cpu_seconds: float
    rows: int
    growth: int


@dataclass(frozen=True, kw_only=True)
class RequestMix(Workload):
    """Each side has one Django process. In a pair, both serve the same shuffled requests.

    The first result is in wall time, and the second in the server's CPU time.
    """

    kinds: Sequence[Kind]
    # By name. They give the values, and say which statements write and which rows are ordered.
    statements: Mapping[str, Statement]
    prepared: bool = False

    sql: str = ""
    writes: bool = True
    # For parallel workers. The clients and their backends still share one CPU.
    all_cpus: bool = True

    def measure(self, server: Server, pairs: int) -> list[Result]:
        if sys.platform != "linux":
            raise HarnessError("the server's CPU time can be read only on Linux")
        values = {name: text_values(server, each) for name, each in self.statements.items()}
        with ExitStack() as cleanup:
            cleanup.enter_context(pinned(True))
            monitor = cleanup.enter_context(server.connect())
            clients = {
                side: cleanup.enter_context(
                    django_client(server, self.settings_of(side), self.prepared)
                )
                for side in self.sides
            }
            for client in clients.values():
                os.sched_setaffinity(client.backend_pid, os.sched_getaffinity(0))

            decks = (self.requests(values, seed) for seed in itertools.count())
            self._pair(server, monitor, clients, next(decks))
            taken: list[dict[Side, list[_Turn]]] = []
            too_few = self.wants_more(pairs)
            while too_few(len(taken)):
                taken.append(self._pair(server, monitor, clients, next(decks)))

            for client in clients.values():
                self._check_preparation(client)

        (wall,), (cpu,) = (
            self.results(
                server.major,
                {side: [self._sample(side, pair[side], cpu) for pair in taken] for side in clients},
            )
            for cpu in (False, True)
        )
        return [wall, replace(cpu, kind="variant", title="in the server's CPU time")]

    def requests(self, values: Mapping[str, Sequence[Sequence[str]]], seed: int) -> list[Request]:
        """Each kind exactly as often as its weight says, so that all samples are alike."""
        chance = random.Random(seed)
        requests = [
            Request(
                any(self.statements[name].writes for name in kind.names),
                [(name, chance.choice(values[name])) for name in kind.names],
            )
            for kind in self.kinds
            for _ in range(kind.weight)
        ]
        chance.shuffle(requests)
        return requests

    def _check_preparation(self, client: DjangoClient) -> None:
        """Django drops the repeats from a list, so one statement can have several texts."""
        # psycopg prepares a text again for an integer that fits a smaller type.
        found = len(set(client.prepared_statements()))
        if (found < len(self.statements)) if self.prepared else (found > 0):
            raise HarnessError(f"Django prepared {found} of {len(self.statements)} statements")

    def _pair(
        self,
        server: Server,
        monitor: Connection,
        clients: Mapping[Side, DjangoClient],
        requests: Sequence[Request],
    ) -> dict[Side, list[_Turn]]:
        order = list(clients)
        turns: dict[Side, list[_Turn]] = {side: [] for side in order}
        for first in range(0, len(requests), _TURN):
            some = requests[first : first + _TURN]
            for side in order:
                turns[side].append(self._turn(server, monitor, clients[side], some))
            order.reverse()
        return turns

    def _turn(
        self, server: Server, monitor: Connection, client: DjangoClient, requests: Sequence[Request]
    ) -> _Turn:
        counter = self.read_counter(monitor)
        start = _cpu_seconds(server, client.backend_pid)
        seconds, results = client.serve(requests)
        cpu_seconds = _cpu_seconds(server, client.backend_pid) - start

        names = [name for request in requests for name, _ in request.calls]
        outcomes = [
            rows if self.statements[name].ordered else sorted(rows, key=repr)
            for name, rows in zip(names, results, strict=True)
        ]
        growth = self.read_counter(monitor) - counter
        return _Turn(seconds, cpu_seconds, hash(repr(outcomes)), growth)

    def _sample(self, side: Side, turns: Sequence[_Turn], cpu: bool) -> Sample:
        seconds = sum(turn.cpu_seconds if cpu else turn.seconds for turn in turns)
        return Sample(
            seconds / sum(kind.weight for kind in self.kinds),
            [turn.rows for turn in turns],
            self.counter_agrees(side, sum(turn.growth for turn in turns)),
        )


def text_values(server: Server, statement: Statement) -> list[list[str]]:
    return [[(value or b"").decode() for value in row] for row in statement.read_values(server)]


def _cpu_seconds(server: Server, backend_pid: int) -> float:
    """The time of a backend, and of the server's processes that have ended: parallel workers."""
    # The clock that clock_getcpuclockid() would return. Python lacks that function.
    backend = time.clock_gettime(~backend_pid << 3 | 2)
    postmaster = (server.data / "postmaster.pid").read_text().split()[0]
    status = Path(f"/proc/{postmaster}/stat").read_text().rpartition(")")[2].split()
    children_user, children_system = map(int, status[13:15])
    return backend + (children_user + children_system) / os.sysconf("SC_CLK_TCK")

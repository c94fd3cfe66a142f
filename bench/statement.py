"""Workloads that send one statement as an application does, with changing values."""

import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from psycopg import postgres, pq
from psycopg.pq.abc import PGresult
from psycopg.sql import quote

from bench.workload import Result, Sample, Side, Workload, apply_settings, pinned
from tools.server import Connection, Server
from tools.system import HarnessError

Values = Sequence[bytes | None]

# The plan cache chooses its lasting plan on the sixth.
_PREPARED_WARM_UPS = 8
_UNPREPARED_WARM_UPS = 2
# After those, a side warms up until it has used all the values or this much time.
_WARM_UP_SECONDS = 0.7
# A pair has enough executions for the faster side to take the first time, unless the slower side
# would then take more than the second.
_SAMPLE_SECONDS = 0.02
_LONGEST_SAMPLE_SECONDS = 0.3

_NAME = b"statement"
_FLOAT8 = postgres.types["float8"].oid


@dataclass(frozen=True, kw_only=True)
class Statement(Workload):
    """Each side keeps one connection, and a pair runs the same values on all.

    Only libpq's call is timed. If `writes` is set, each execution is rolled back. A rival's SQL
    takes the same parameters, and is prepared if the workload's is.
    """

    # A query whose rows are the values of $1 to $n. They are used in turn, over and over.
    values: str | None = None
    # Otherwise the values are sent as literals.
    prepared: bool = False
    # Whether the rows must come in the same order.
    ordered: bool = False
    # The rows differ from one execution to the next, so only their number is compared.
    volatile: bool = False
    # The rows change whenever the time since the epoch passes a multiple of so many seconds.
    tick_seconds: float | None = None

    counter: str | None = None
    seconds: float = 0.7
    # For parallel workers. The client and its backends still share one CPU.
    all_cpus: bool = True

    def measure(self, server: Server, pairs: int) -> list[Result]:
        with ExitStack() as cleanup:
            cleanup.enter_context(pinned(True))
            values = self.read_values(server)
            clients = {
                side: _Client(self, side, cleanup.enter_context(server.connect()), values)
                for side in self.sides
            }
            paces = [client.warm_up() for client in clients.values()]
            enough = min(_SAMPLE_SECONDS / min(paces), _LONGEST_SAMPLE_SECONDS / max(paces))
            executions = max(1, round(enough))

            taken: list[dict[Side, Sample]] = []
            too_few = self.wants_more(pairs)
            while too_few(len(taken)):
                # Reversing would never let the middle one of three go first.
                first = len(taken) % len(self.sides)
                order = self.sides[first:] + self.sides[:first]
                numbers = range(len(taken) * executions, (len(taken) + 1) * executions)
                taken.append(self._pair_within_tick({s: clients[s] for s in order}, numbers))

            samples = {}
            for side, client in clients.items():
                ran = self.plan_agrees(side, client.connection, client.explainable())
                samples[side] = [replace(pair[side], ran=ran) for pair in taken]
        return self.results(server.major, samples)

    def read_values(self, server: Server) -> list[Values]:
        if not self.values:
            return [()]
        with server.connect() as connection:
            connection.execute("SELECT setseed(0.5)")
            return _rows(_checked(connection.pgconn.exec_(self.values.encode())))

    def _pair_within_tick(
        self, clients: Mapping[Side, "_Client"], numbers: range
    ) -> dict[Side, Sample]:
        for _ in range(3):
            tick = self._tick()
            pair = self._pair(clients, numbers)
            if self._tick() == tick:
                return pair
        raise HarnessError(f"no pair fitted in the {self.tick_seconds} s for which the rows last")

    def _tick(self) -> float:
        return time.time() // self.tick_seconds if self.tick_seconds else 0

    def _pair(self, clients: Mapping[Side, "_Client"], numbers: range) -> dict[Side, Sample]:
        """The side that goes second finds the data in the CPU's cache, so they swap halfway."""
        order = list(clients)
        middle = (len(numbers) + 1) // 2
        timed: dict[Side, list[tuple[float, PGresult]]] = {side: [] for side in order}
        for half in (numbers[:middle], numbers[middle:]):
            for side in order:
                timed[side] += map(clients[side].execute, half)
            order.reverse()
        return {
            side: Sample(
                sum(seconds for seconds, _ in executions) / len(numbers),
                hash(tuple(self._outcome(result) for _, result in executions)),
            )
            for side, executions in timed.items()
        }

    def _outcome(self, result: PGresult) -> object:
        if self.volatile:
            return result.command_status
        # Parallel workers add floats up in any order.
        floats = [result.ftype(column) == _FLOAT8 for column in range(result.nfields)]
        rows = [
            repr(
                [
                    f"{float(value):.9g}" if value and is_float else value
                    for value, is_float in zip(row, floats, strict=True)
                ]
            )
            for row in _rows(result)
        ]
        return result.command_status, tuple(rows if self.ordered else sorted(rows))


class _Client:
    """One side's connection."""

    def __init__(
        self, workload: Statement, side: Side, connection: Connection, values: Sequence[Values]
    ) -> None:
        self.workload = workload
        self.connection = connection
        self.values = values
        self.sql = workload.sql_of(side)
        self.texts: list[bytes] = []

        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(connection.info.backend_pid, os.sched_getaffinity(0))
        apply_settings(connection, workload.settings_of(side))
        if workload.prepared:
            _checked(connection.pgconn.prepare(_NAME, self.sql.encode()))
        else:
            self.texts = [with_literals(self.sql, row).encode() for row in values]

    def execute(self, number: int) -> tuple[float, PGresult]:
        """Run the statement with one row of values, and return the seconds that it took."""
        libpq = self.connection.pgconn
        row = number % len(self.values)
        if self.workload.writes:
            _checked(libpq.exec_(b"BEGIN"))
        if self.workload.prepared:
            start = time.perf_counter()
            # It takes None for NULL, whatever its annotation says.
            result = libpq.exec_prepared(_NAME, self.values[row])  # type: ignore[arg-type]
        else:
            start = time.perf_counter()
            result = libpq.exec_(self.texts[row])
        seconds = time.perf_counter() - start
        _checked(result)
        if self.workload.writes:
            _checked(libpq.exec_(b"ROLLBACK"))
        return seconds, result

    def warm_up(self) -> float:
        """Return the median seconds of its second half."""
        least = _PREPARED_WARM_UPS if self.workload.prepared else _UNPREPARED_WARM_UPS
        times = [self.execute(number)[0] for number in range(least)]
        deadline = time.monotonic() + _WARM_UP_SECONDS
        while len(times) < len(self.values) and time.monotonic() < deadline:
            times.append(self.execute(len(times))[0])
        later = sorted(times[len(times) // 2 :])
        return later[len(later) // 2]

    def explainable(self) -> str:
        """The statement with its first values, in a form that may follow EXPLAIN."""
        row = self.values[0]
        if not self.workload.prepared:
            return with_literals(self.sql, row)
        arguments = f"({', '.join(map(_literal, row))})" if row else ""
        return f"EXECUTE {_NAME.decode()}{arguments}"


def with_literals(sql: str, values: Values) -> str:
    """Quoted, a literal takes its type from its place, as a parameter does."""
    return re.sub(r"\$(\d+)", lambda match: _literal(values[int(match[1]) - 1]), sql)


def _literal(value: bytes | None) -> str:
    return quote(None if value is None else value.decode())


def _rows(result: PGresult) -> list[Values]:
    columns = range(result.nfields)
    return [[result.get_value(row, column) for column in columns] for row in range(result.ntuples)]


def _checked(result: PGresult) -> PGresult:
    if result.status not in (pq.ExecStatus.COMMAND_OK, pq.ExecStatus.TUPLES_OK):
        raise HarnessError(result.error_message.decode(errors="replace").strip())
    return result

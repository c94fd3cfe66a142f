"""Workloads that time a write, for which each turn has new rows."""

from contextlib import ExitStack
from dataclasses import dataclass
from time import perf_counter

from bench.cold import restart_cold
from bench.workload import Result, Sample, Side, Workload, apply_settings
from tools.server import Connection, Server


@dataclass(frozen=True, kw_only=True)
class Load(Workload):
    """Each side has a connection of its own, and all write the same tables, one batch a turn.

    Every batch is committed, so the tables grow. In `sql` and `setup`, {file} is a scratch file on
    the server.
    """

    # Makes a turn's rows. It is not timed.
    setup: str = ""
    # The first write to a page after a checkpoint logs all of it, so these turns are not timed.
    warm_ups: int = 2

    writes: bool = True
    counter: str | None = "inserts"

    def measure(self, server: Server, pairs: int) -> list[Result]:
        with ExitStack() as cleanup:
            monitor = cleanup.enter_context(server.connect())
            clients = {side: cleanup.enter_context(server.connect()) for side in self.sides}
            for side, client in clients.items():
                apply_settings(client, self.settings_of(side))

            def turn(side: Side) -> Sample:
                self.make_rows(server, monitor)
                return self.sample(server, clients[side], side)

            for side in self.sides * self.warm_ups:
                turn(side)
            return self.results(server.major, self.rounds(pairs, turn))

    def make_rows(self, server: Server, connection: Connection) -> None:
        if self.setup:
            connection.execute(_with_file(self.setup, server))

    def sample(self, server: Server, connection: Connection, side: Side) -> Sample:
        sql = _with_file(self.sql_of(side), server)
        before = self.read_counter(connection)
        start = perf_counter()
        tag = connection.execute(sql).statusmessage
        seconds = perf_counter() - start
        growth = self.read_counter(connection) - before
        return Sample(seconds, tag, self.counter_agrees(side, growth))


@dataclass(frozen=True, kw_only=True)
class ColdLoad(Load):
    """Each turn follows a restart, with nothing in the kernel's cache but its rows."""

    # 18's I/O workers need a CPU too.
    all_cpus: bool = True

    def prepare(self, server: Server) -> None:
        """Nothing is to be warm."""

    def measure(self, server: Server, pairs: int) -> list[Result]:
        def turn(side: Side) -> Sample:
            with server.connect() as connection:
                self.make_rows(server, connection)
            restart_cold(server)
            with server.connect() as connection:
                apply_settings(connection, self.settings_of(side))
                return self.sample(server, connection, side)

        return self.results(server.major, self.rounds(pairs, turn))


def _with_file(sql: str, server: Server) -> str:
    return sql.replace("{file}", f"'{server.data / 'batch.txt'}'")

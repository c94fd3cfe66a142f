"""Starts and drives a process that serves requests through Django; see bench/tracker."""

import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from bench.workload import startup_options
from tools.environment import environment
from tools.server import Server, Settings
from tools.system import CHECKOUT, HarnessError

Rows = list[list[object]]


class Request(NamedTuple):
    # If so, it is a transaction, which is rolled back.
    writes: bool
    # The names of statements in queries.sql, each with its values.
    calls: Sequence[tuple[str, Sequence[str]]]


class DjangoClient:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process
        self.backend_pid: int = self._receive()

    def serve(self, requests: Sequence[Request]) -> tuple[float, list[Rows]]:
        """The seconds that the requests took, and the rows of each of their statements."""
        seconds, results = self._ask(requests)
        return seconds, results

    def prepared_statements(self) -> list[str]:
        return list(self._ask(None))

    def _ask(self, message: object) -> Any:
        print(json.dumps(message), file=self.process.stdin, flush=True)
        return self._receive()

    def _receive(self) -> Any:
        assert self.process.stdout
        if not (line := self.process.stdout.readline()):
            raise HarnessError("the Django client failed; its error is above")
        return json.loads(line)


@contextmanager
def django_client(server: Server, settings: Settings, prepared: bool) -> Iterator[DjangoClient]:
    """Django is installed on first use. By default it sends values as literals."""
    python = environment(CHECKOUT / "bench/requirements-django.txt") / "bin/python"
    binding = {"server_side_binding": True, "prepare_threshold": 0} if prepared else {}
    options = json.dumps({"options": startup_options(settings), **binding})
    with subprocess.Popen(
        [python, "-m", "bench.tracker", options],
        cwd=CHECKOUT,
        env={**os.environ, **server.client_environment},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield DjangoClient(process)
        finally:
            process.kill()

"""A PostgreSQL server that listens only on a socket in its own private directory."""

import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psycopg
from psycopg.rows import TupleRow

from tools.postgres import Installation
from tools.system import HarnessError, cached, fingerprint, make_server_directory, run

Connection = psycopg.Connection[TupleRow]
Settings = Mapping[str, object]

PORT = 5432
SUPERUSER = "postgres"

_DEFAULT_SETTINGS: Settings = {
    "shared_preload_libraries": "pg_stride",
    "fsync": "off",
    "jit": "off",
    "timezone": "UTC",
    "log_line_prefix": "%m [%p] ",
}


class Server:
    def __init__(
        self,
        postgres: Installation,
        directory: Path,
        settings: Settings | None = None,
        data: Path | None = None,
    ) -> None:
        self.postgres = postgres
        self.directory = directory
        self.data = data or directory / "data"
        self.log = directory / "server.log"
        self.settings = {**_DEFAULT_SETTINGS, **(settings or {})}
        # Further environment variables for the server's processes.
        self.server_environment: dict[str, str] = {}
        make_server_directory(directory)

    @property
    def major(self) -> int:
        return self.postgres.major

    @property
    def client_environment(self) -> dict[str, str]:
        return {
            "PGHOST": str(self.directory),
            "PGPORT": str(PORT),
            "PGUSER": SUPERUSER,
            "PGCLIENTENCODING": "UTF8",
        }

    def initdb(self, *options: str) -> None:
        """Create the data directory, as a copy of one made earlier with the same options."""

        def create(template: Path) -> None:
            make_server_directory(template)
            fixed = ["--no-sync", "--auth=trust", "--encoding=UTF8", "--locale=C", "-U", SUPERUSER]
            initdb = self.postgres.program("initdb")
            run(initdb, *fixed, *options, template / "data", as_server=True)

        key = fingerprint(self.postgres.version, self.postgres.config["CONFIGURE"], options)
        run("cp", "-a", cached(f"clusters/{key}", create) / "data", self.data, as_server=True)

    def clone_as_standby_of(self, primary: "Server") -> None:
        backup = self.postgres.program("pg_basebackup")
        options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "-D"]
        run(backup, *options, self.data, env=primary.client_environment, as_server=True)

    def start(self) -> None:
        private = {"listen_addresses": "", "port": PORT, "unix_socket_directories": self.directory}
        lines = [
            f"{name} = '{str(value).replace(chr(39), chr(39) * 2)}'\n"
            for name, value in {**self.settings, **private}.items()
        ]
        (self.data / "postgresql.conf").write_text("".join(lines))
        try:
            self._pg_ctl("start", "-l", self.log)
        except HarnessError as error:
            raise HarnessError(f"{error}\n{self.log_text()[-4000:]}") from None

    def stop(self, mode: str = "fast") -> None:
        if self.is_running():
            self._pg_ctl("stop", "-m", mode)

    def restart(self, settings: Settings | None = None, mode: str = "fast") -> None:
        """Restart with some settings changed. Mode "immediate" makes it a crash."""
        self.stop(mode)
        self.settings.update(settings or {})
        self.start()

    def promote(self) -> None:
        self._pg_ctl("promote")

    def is_running(self) -> bool:
        status = [self.postgres.program("pg_ctl"), "status", "-D", self.data]
        return run(*map(str, status), as_server=True, check=False).returncode == 0

    def catch_up_with(self, primary: "Server", timeout: float = 60) -> None:
        """Wait until this standby has replayed all that the primary has committed."""
        with primary.connect() as connection:
            # A commit flushes whatever WAL came before it.
            connection.execute("SELECT pg_logical_emit_message(true, 'flush', '')")
            position = connection.execute("SELECT pg_current_wal_flush_lsn()").fetchall()[0][0]
        replayed = "SELECT 1 WHERE pg_last_wal_replay_lsn() >= %s::pg_lsn"
        deadline = time.monotonic() + timeout
        with self.connect() as connection:
            while not connection.execute(replayed, [position]).fetchone():
                if time.monotonic() > deadline:
                    raise HarnessError(f"the standby did not reach {position}")
                time.sleep(0.01)

    def connect(self, database: str = "postgres", **options: Any) -> Connection:
        """Open an autocommit connection that prepares statements only when asked to."""
        defaults = {"user": SUPERUSER, "autocommit": True, "prepare_threshold": 2**31}
        arguments: dict[str, Any] = {**defaults, **options}
        return psycopg.connect(host=str(self.directory), port=PORT, dbname=database, **arguments)

    def client(
        self,
        program: str,
        *arguments: str | Path,
        stdin: str = "",
        env: Mapping[str, str] | None = None,
    ) -> str:
        """Run psql, pgbench, pg_dump or the like against this server and return its output."""
        environment = {**self.client_environment, **(env or {})}
        return run(self.postgres.program(program), *arguments, stdin=stdin, env=environment).stdout

    def log_text(self) -> str:
        return self.log.read_text(errors="replace") if self.log.exists() else ""

    def _pg_ctl(self, *arguments: str | Path) -> None:
        pg_ctl = self.postgres.program("pg_ctl")
        environment = {"PGCTLTIMEOUT": "300", **self.server_environment}
        run(pg_ctl, "-w", "-D", self.data, *arguments, env=environment, as_server=True)


@contextmanager
def unstarted_server(
    postgres: Installation, settings: Settings | None = None, data: Path | None = None
) -> Iterator[Server]:
    """A server that is stopped and removed afterwards. A given data directory is kept."""
    with ExitStack() as cleanup:
        directory = Path(tempfile.mkdtemp(prefix="pg_stride-"))
        cleanup.callback(shutil.rmtree, directory, ignore_errors=True)
        server = Server(postgres, directory, settings, data)
        cleanup.callback(server.stop, "fast" if data else "immediate")
        yield server


@contextmanager
def throwaway_server(postgres: Installation, settings: Settings | None = None) -> Iterator[Server]:
    """A running server with a new cluster."""
    with unstarted_server(postgres, settings) as server:
        server.initdb()
        server.start()
        yield server

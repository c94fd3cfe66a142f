"""Data sets: each is a cluster of its own, loaded once by stock PostgreSQL."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from tools.postgres import Installation
from tools.server import Server, Settings, unstarted_server
from tools.system import cache_root, cached, fingerprint, locked, make_server_directory, run

Step = str | Callable[[Server], object]

SERVER_SETTINGS: Settings = {
    "shared_buffers": "2GB",
    "max_parallel_workers_per_gather": 0,
    "autovacuum": "off",
    "max_wal_size": "4GB",
}

_LOADING_SETTINGS: Settings = {
    "shared_preload_libraries": "",
    "maintenance_work_mem": "1GB",
    "work_mem": "256MB",
    "max_locks_per_transaction": 1024,
    "full_page_writes": "off",
    "wal_recycle": "off",
    "wal_init_zero": "off",
}

_VACUUM = "VACUUM (FREEZE, ANALYZE)"
_LOADED_ON = "loaded-on"


@dataclass(frozen=True)
class Dataset:
    name: str
    # SQL, each string a transaction of its own, or functions. VACUUM (FREEZE, ANALYZE) follows.
    steps: Sequence[Step]
    # What a server with this data needs besides SERVER_SETTINGS.
    settings: Settings = field(default_factory=dict)
    # The data is placed relative to now(), so it serves only on the day (UTC) of its loading.
    ages: bool = False
    # SQL that runs after the VACUUM, so that the statistics miss it.
    unanalyzed: Sequence[str] = ()

    def load(self, postgres: Installation, data: Path) -> None:
        steps = ["CREATE EXTENSION pg_prewarm", *self.steps, _VACUUM, *self.unanalyzed]
        columns = [*Progress.get_default_columns()[:-1], TimeElapsedColumn()]
        with (
            unstarted_server(
                postgres, {**SERVER_SETTINGS, **self.settings, **_LOADING_SETTINGS}, data
            ) as server,
            Progress(*columns, console=Console(stderr=True)) as progress,
        ):
            server.initdb()
            server.start()
            with server.connect() as connection:
                connection.execute("SELECT setseed(0.5)")
                for step in progress.track(steps, description=f"loading {self.name}"):
                    if isinstance(step, str):
                        connection.execute(step)
                    else:
                        step(server)
                connection.execute("CHECKPOINT")

    def cached_directory(self, postgres: Installation) -> Path:
        """The directory that holds the loaded cluster, as "data". A changed step reloads it."""

        def create(directory: Path) -> None:
            make_server_directory(directory)
            (directory / _LOADED_ON).write_text(_today())
            self.load(postgres, directory / "data")

        texts = [step if isinstance(step, str) else step.__qualname__ for step in self.steps]
        if self.unanalyzed:
            texts += [_VACUUM, *self.unanalyzed]
        key = fingerprint(texts, postgres.config["CONFIGURE"])
        name = f"bench/{postgres.name}/{self.name}-{key}"
        directory = cached(name, create)
        if self.ages and _is_stale(directory):
            with locked(directory):
                # Another process may have reloaded it meanwhile.
                if _is_stale(directory):
                    shutil.rmtree(directory, ignore_errors=True)
            cached(name, create)
        return directory


def _today() -> str:
    return datetime.now(timezone.utc).date().isoformat()


def _is_stale(directory: Path) -> bool:
    stamp = directory / _LOADED_ON
    return not stamp.exists() or stamp.read_text() != _today()


def clear_cache() -> None:
    shutil.rmtree(cache_root() / "bench", ignore_errors=True)


@contextmanager
def cached_cluster(postgres: Installation, dataset: Dataset) -> Iterator[Path]:
    directory = dataset.cached_directory(postgres)
    with locked(directory):
        yield directory / "data"


@contextmanager
def serve(postgres: Installation, data: Path, settings: Settings, copy: bool) -> Iterator[Server]:
    """Run a server on a loaded cluster, or on a copy that is thrown away."""
    with unstarted_server(postgres, settings, None if copy else data) as server:
        if copy:
            run("cp", "-a", data, server.data, as_server=True)
        server.start()
        with server.connect() as connection:
            # The cluster may have last served another build.
            connection.execute("DROP EXTENSION IF EXISTS pg_stride; CREATE EXTENSION pg_stride")
        yield server


def prewarm(server: Server, database: str = "postgres") -> None:
    with server.connect(database) as connection:
        relations = connection.execute(
            "SELECT oid FROM pg_class WHERE relnamespace = 'public'::regnamespace"
            " AND relkind IN ('r', 'i') ORDER BY relkind DESC"
        ).fetchall()
        # One transaction for all would need a lock on every partition at once.
        for start in range(0, len(relations), 500):
            batch = [oid for (oid,) in relations[start : start + 500]]
            connection.execute("SELECT pg_prewarm(r) FROM unnest(%s::oid[]) r", [batch])

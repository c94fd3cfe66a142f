"""The servers that the workers run against, what befalls them, and the checks at the end."""

import math
import os
import re
import signal
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from random import Random

import psycopg

from tools.postgres import Installation
from tools.rows import run_statements
from tools.server import Server, Settings, unstarted_server
from tools.stress import executor, inserts, ordered, tables, workers
from tools.stress.ddl import ledger
from tools.stress.ddl.jobs import Jobs
from tools.stress.queue import MERGED_CLAIMS, Queue
from tools.stress.workers import Crew
from tools.system import HarnessError
from tools.trials import TROUBLE, check_indexes, connect_when_ready, scan_totals

_SETTINGS: Settings = {
    # Both are far smaller than the indexes need, so pages and cache entries are evicted.
    "shared_buffers": "2MB",
    "pg_stride.cache_size": "128kB",
    "temp_buffers": "800kB",
    "autovacuum": "off",
    "deadlock_timeout": "50ms",
    "statement_timeout": "120s",
    "wal_keep_size": "1GB",
    "max_standby_streaming_delay": "10ms",
    "max_parallel_workers_per_gather": 0,
    "max_parallel_maintenance_workers": 0,
    "enable_seqscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
}

_DDL_SETTINGS: Settings = {
    "shared_buffers": "16MB",
    "enable_hashjoin": "on",
    "enable_mergejoin": "on",
    "pg_stride.lazy_partition_threshold": 1,
    # The standby replays at once, but waits for its statements rather than cancel them.
    "wal_writer_delay": "1ms",
    "max_standby_streaming_delay": "30s",
    "hot_standby_feedback": "on",
}

_INSERT_SETTINGS: Settings = {
    # A writer takes a leaf from the cache only if that and its sibling are in memory.
    "shared_buffers": "16MB",
    "pg_stride.cache_size": "512kB",
    # Each record carries its pages, which would otherwise come to hundreds of megabytes a second.
    "wal_compression": "pglz",
    "wal_keep_size": "2GB",
    "wal_retrieve_retry_interval": "100ms",
}

# After each, the standby catches up, so that no WAL that it needs is recycled.
_LONGEST_ROUND_SECONDS = 5

# How much longer a scenario may run on a slow machine, until each plan that it needs has run.
_GRACE_SECONDS = 60

_LOGGED = ("plain", "plain", tables.PARTITIONED)
_ALL = (*_LOGGED, "fleeting")


@dataclass
class Trial:
    """One run of one scenario."""

    postgres: Installation
    seed: int
    seconds: float
    cleanup: ExitStack
    # With pg_stride off, any failure is a false alarm.
    is_stock: bool = False
    counts: Counter[str] = field(default_factory=Counter)
    servers: list[Server] = field(default_factory=list)

    def start_empty(self, settings: Settings, *initdb: str) -> Server:
        server = self._new_server(settings)
        server.initdb(*initdb)
        server.start()
        return server

    def start_primary(self, settings: Settings | None = None, *initdb: str) -> Server:
        server = self.start_empty(settings or {}, *initdb)
        with server.connect() as connection:
            extensions = ["CREATE EXTENSION pg_stride", "CREATE EXTENSION amcheck"]
            connection.execute(tables.FUNCTIONS)
            run_statements(connection, [*extensions, *tables.create("plain")])
            run_statements(connection, tables.create("fleeting", "UNLOGGED"))
            run_statements(connection, tables.create(tables.PARTITIONED))
        return server

    def start_standby(self, primary: Server, settings: Settings | None = None) -> Server:
        server = self._new_server(settings or {})
        server.clone_as_standby_of(primary)
        server.start()
        return server

    @contextmanager
    def crew(self, offset: int = 0) -> Iterator[Crew]:
        """Crews with the same offset make the same choices."""
        crew = Crew(self.seed + offset)
        try:
            yield crew
        finally:
            self.counts += crew.dismiss()
        if crew.failures:
            raise crew.failures[0]

    def check_logs(self) -> None:
        for server in self.servers:
            log = server.log_text()
            if trouble := TROUBLE.search(log):
                start = log.rfind("\n", 0, trouble.start()) + 1
                raise HarnessError(f"the server's log shows trouble:\n{log[start : start + 3000]}")

    def finish(self, server: Server) -> None:
        """Check that the cache still works, and that the database does without the library."""
        with server.connect() as connection:
            self.counts += inserts.entries_made(connection)
            ours, stock = scan_totals(connection)
            self.counts.update({"scans by pg_stride": ours, "scans left to stock": stock})
        if self.is_stock:
            return
        if not ours or not self.counts["comparisons"]:
            raise HarnessError("no scan by pg_stride was compared")
        _check_cache_accepts_entries(server)

        before = _dump(server)
        server.restart({"shared_preload_libraries": ""})
        if _dump(server) != before:
            raise HarnessError("pg_dump's output changed when the library was removed")
        with server.connect() as connection:
            self.counts["indexes checked"] += check_indexes(connection, "'public'::regnamespace")

    def _new_server(self, settings: Settings) -> Server:
        switch = {"pg_stride.enabled": "off"} if self.is_stock else {}
        new = unstarted_server(self.postgres, {**_SETTINGS, **settings, **switch})
        self.servers.append(self.cleanup.enter_context(new))
        return self.servers[-1]


def churn(trial: Trial) -> None:
    """Logged, unlogged, temporary and partitioned tables, with checksums."""
    server = trial.start_primary({}, "--data-checksums")
    with trial.crew() as crew:
        _hire_usual_workers(crew, server, _ALL)
        crew.hire(workers.use_temporary_table, server, ())
        crew.work_for(trial.seconds)
    trial.finish(server)


def interrupted(trial: Trial) -> None:
    """Cancels and terminations, and a reader that discards its catalog caches."""
    server = trial.start_primary()
    with trial.crew() as crew:
        _hire_usual_workers(crew, server, _ALL)
        crew.hire(workers.interrupt, server, ())
        if trial.postgres.has_assertions:
            crew.hire(workers.read_discarding_caches, server, ["plain"])
        crew.work_for(trial.seconds)
    trial.finish(server)


def standby(trial: Trial) -> None:
    """Readers on a streaming standby, through recovery conflicts and a promotion."""
    primary = trial.start_primary()
    replica = trial.start_standby(primary)
    with trial.crew() as readers:
        for _ in range(3):
            readers.hire(workers.read, replica, _LOGGED)
        with trial.crew() as writers:
            _hire_writers(writers, primary, _LOGGED)
            readers.work_for(trial.seconds * 0.75)
        replica.promote()
        with trial.crew() as writers:
            _hire_writers(writers, replica, _LOGGED)
            readers.work_for(trial.seconds * 0.25)
    trial.finish(replica)


def crash(trial: Trial) -> None:
    """A writing backend is killed with SIGKILL every few seconds."""
    server = trial.start_primary()
    kills = max(1, int(trial.seconds / 5))
    with trial.crew() as crew:
        _hire_usual_workers(crew, server, _ALL)
        for _ in range(kills):
            crew.work_for(trial.seconds / (kills + 1))
            trial.counts["backends killed"] += _kill_a_writer(server, crew)
        crew.work_for(trial.seconds / (kills + 1))
    trial.finish(server)


def minimal_wal(trial: Trial) -> None:
    """Rebuilt indexes skip WAL, so their pages have no LSN."""
    settings = {"wal_level": "minimal", "max_wal_senders": 0, "wal_skip_threshold": 0}
    server = trial.start_primary(settings)
    with trial.crew() as crew:
        _hire_usual_workers(crew, server, _LOGGED)
        crew.work_for(trial.seconds)
    trial.finish(server)


def own_inserts(trial: Trial) -> None:
    """Our insertion beside stock's, through crashes and a scrambled cache.

    A standby without the library compares each page that it replays with the primary's.
    """
    # Without checksums, stock's own crash recovery fails that check on a page that VACUUM marked
    # all-visible and later truncated away.
    primary = trial.start_primary(_INSERT_SETTINGS, "--data-checksums")
    with primary.connect() as connection:
        race = inserts.Race(connection)
        if trial.postgres.has_assertions:
            connection.execute(inserts.SCRAMBLER)
    primary.restart({"wal_consistency_checking": "all"})
    replica = trial.start_standby(primary, {**_INSERT_SETTINGS, "shared_preload_libraries": ""})

    rounds = math.ceil(trial.seconds / _LONGEST_ROUND_SECONDS)
    for _ in range(rounds):
        _insert_through_a_crash(trial, primary, race, trial.seconds / rounds)
        _replay(replica, primary)

    # amcheck's strictest test takes a lock that a standby does not grant.
    replica.promote()
    for server in (primary, replica):
        with server.connect(options="-c wal_consistency_checking=") as connection:
            race.check(connection)
            trial.counts["indexes checked"] += inserts.check_strictly(connection)
    if _dump(primary) != _dump(replica):
        raise HarnessError("the standby's rows differ from the primary's")
    needed = ("backends killed", inserts.RACES_LOST, inserts.OURS, inserts.RACED_BY_US)
    if not trial.is_stock and (missing := [name for name in needed if not trial.counts[name]]):
        raise HarnessError(f"there were no {', '.join(missing)}")


def first_rows(trial: Trial) -> None:
    """Merges, deep offsets and the first rows of groups, against writers and constant VACUUM."""
    server = trial.start_primary()
    with trial.crew() as crew:
        for job in (workers.write, workers.write, workers.vacuum, *[workers.read_first_rows] * 3):
            crew.hire(job, server, _LOGGED)
        crew.work_for(trial.seconds)
        if not trial.is_stock:
            crew.work_until(lambda counts: not ordered.missing_features(counts), _GRACE_SECONDS)
    if not trial.is_stock and (missing := ordered.missing_features(trial.counts)):
        raise HarnessError(f"no read ran with {', '.join(missing)}")
    trial.finish(server)


def bulk_reads(trial: Trial) -> None:
    """Batched joins, fused aggregates and parallel scans, against writers and constant VACUUM."""
    # Readers set these for themselves. The writers then add no probes or skips to the counters.
    switches = {"pg_stride.enable_batched_probes": "off", "pg_stride.enable_skip_scan": "off"}
    server = trial.start_primary(switches)
    with trial.crew() as crew:
        for job in (workers.write, workers.write, workers.vacuum):
            crew.hire(job, server, _ALL)
        for own_tables in (["plain"], [tables.PARTITIONED, "fleeting"]):
            crew.hire(workers.read_in_bulk, server, own_tables)
        crew.work_for(trial.seconds)
        if not trial.is_stock:
            crew.work_until(lambda counts: not executor.missing_paths(counts), _GRACE_SECONDS)
    if not trial.is_stock and (missing := executor.missing_paths(trial.counts)):
        raise HarnessError(f"no read ran with {', '.join(missing)}")
    trial.finish(server)


def job_queue(trial: Trial) -> None:
    """Workers claim jobs from several queues through the merge, while jobs come and go."""
    server = trial.start_empty({"cpu_operator_cost": 0.05})
    with server.connect() as connection:
        queue = Queue(connection, Random(trial.seed))
        with trial.crew() as crew:
            for job in (queue.produce, queue.vacuum, *[queue.claim] * 4):
                crew.hire(job, server, ())
            crew.work_for(trial.seconds)
            if not trial.is_stock:
                crew.work_until(lambda counts: counts[MERGED_CLAIMS] > 0, _GRACE_SECONDS)
        queue.drain(connection)
    if not trial.is_stock and not trial.counts[MERGED_CLAIMS]:
        raise HarnessError("no claim ran through the merge")


def ddl(trial: Trial) -> None:
    """DDL against statements on a primary and a standby, which get no error that stock cannot."""
    _run_ddl(trial, _DDL_SETTINGS, Jobs(is_late=False))


def ddl_late(trial: Trial) -> None:
    """The same under late locking, which may fail to serialize or deadlock but is never wrong."""
    settings = {**_DDL_SETTINGS, "pg_stride.partition_locking": "late"}
    _run_ddl(trial, settings, Jobs(is_late=not trial.is_stock))


SCENARIOS: dict[str, Callable[[Trial], None]] = {
    scenario.__name__: scenario
    for scenario in (
        churn,
        interrupted,
        standby,
        crash,
        minimal_wal,
        own_inserts,
        first_rows,
        bulk_reads,
        job_queue,
        ddl,
        ddl_late,
    )
}


def _run_ddl(trial: Trial, settings: Settings, jobs: Jobs) -> None:
    primary = trial.start_empty(settings)
    with primary.connect() as connection:
        run_statements(connection, ledger.create())
        connection.execute(ledger.FUNCTIONS)
        (plan,) = run_statements(connection, ["EXPLAIN SELECT FROM ledger WHERE k = (SELECT 0)"])
    if not trial.is_stock and "StrideLazyPartitionScan" not in str(plan):
        raise HarnessError("the lazy partition scan does not serve the ledger")
    replica = trial.start_standby(primary, settings)
    with trial.crew() as crew:
        for job in (jobs.change, jobs.modify, jobs.query, jobs.query):
            crew.hire(job, primary, ())
        for _ in range(2):
            crew.hire(jobs.query, replica, ())
        crew.work_for(trial.seconds)
    for role in ("primary", "standby"):
        if not trial.counts[f"checks under DDL on a {role}"]:
            raise HarnessError(f"no statement on the {role} was checked")


def _insert_through_a_crash(
    trial: Trial, server: Server, race: inserts.Race, seconds: float
) -> None:
    with trial.crew(trial.counts["backends killed"]) as crew:
        for job in (workers.write, workers.write, inserts.copy, workers.read, *[race.run] * 3):
            crew.hire(job, server, _LOGGED)
        crew.hire(workers.vacuum, server, (*_LOGGED, "contested"))
        if trial.postgres.has_assertions:
            crew.hire(inserts.scramble, server, ())
        crew.work_for(seconds / 2)
        # The crash resets the counters.
        crew.work_until(lambda counts: counts[inserts.RACES_LOST] > 50, _GRACE_SECONDS)
        with connect_when_ready(server) as connection:
            trial.counts += inserts.entries_made(connection)
        trial.counts["backends killed"] += _kill_a_writer(server, crew)
        crew.work_for(seconds / 2)
    with connect_when_ready(server) as connection:
        trial.counts += inserts.entries_made(connection)
        connection.execute("SELECT pg_stride_reset()")


def _replay(replica: Server, primary: Server) -> None:
    try:
        replica.catch_up_with(primary)
    except psycopg.OperationalError:
        raise HarnessError(f"the standby has stopped:\n{replica.log_text()[-3000:]}") from None


def _hire_writers(crew: Crew, server: Server, table_names: Sequence[str]) -> None:
    for job in (workers.write, workers.write, workers.rebuild):
        crew.hire(job, server, table_names)


def _hire_usual_workers(crew: Crew, server: Server, table_names: Sequence[str]) -> None:
    _hire_writers(crew, server, table_names)
    for _ in range(3):
        crew.hire(workers.read, server, table_names)


def _kill_a_writer(server: Server, crew: Crew) -> bool:
    """Kill a backend of this server in mid-write, and wait for the recovery."""
    writing = (
        "SELECT pid FROM pg_stat_activity"
        " WHERE application_name = 'write' AND state = 'active' AND backend_xid IS NOT NULL"
    )
    ready = "ready to accept connections"
    starts = server.log_text().count(ready)
    with server.connect() as connection:
        while not (victim := connection.execute(writing).fetchone()):
            if crew.stopping.wait(0.005):
                return False
    os.kill(victim[0], signal.SIGKILL)
    while server.log_text().count(ready) == starts and server.is_running():
        crew.work_for(0.1)
    if not server.is_running():
        raise HarnessError(f"the server did not recover:\n{server.log_text()[-3000:]}")
    connect_when_ready(server).close()
    return True


def _check_cache_accepts_entries(server: Server) -> None:
    probes = "SELECT count(*) FROM generate_series(1, 20000) g JOIN fresh ON a = g * 997 % 2000"
    hits = "SELECT sum(cache_hits) FROM pg_stat_stride WHERE relname = 'fresh'"
    with server.connect() as connection:
        run_statements(connection, [*tables.create("fresh"), "SET enable_memoize = off"])
        # A cache that has only just filled evicts nothing for about as long as one round takes.
        for _ in range(10):
            connection.execute(probes)
            if connection.execute(hits).fetchall()[0][0]:
                return
    raise HarnessError("the key cache no longer serves a new index")


def _dump(server: Server) -> str:
    # Newer versions bracket the dump with a random key.
    return re.sub(r"(?m)^\\(un)?restrict .*$", "", server.client("pg_dump", "postgres"))

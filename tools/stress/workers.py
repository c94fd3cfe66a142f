"""The threads that read, write and interrupt."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random

import psycopg
from psycopg import errors
from psycopg.pq import TransactionStatus

from tools import executor_paths, plans
from tools.rows import Row, run_statements
from tools.server import Connection, Server
from tools.stress import executor, ordered, tables
from tools.trials import (
    check_indexes,
    connect_when_ready,
    random_stride_settings,
    stride_choices,
)

_SEQUENTIAL = (
    "SET LOCAL pg_stride.enabled = off",
    "SET LOCAL enable_partition_pruning = off",
    "SET LOCAL max_parallel_workers_per_gather = 0",
    "SET LOCAL enable_seqscan = on",
    "SET LOCAL enable_hashjoin = on",
    "SET LOCAL enable_indexscan = off",
    "SET LOCAL enable_indexonlyscan = off",
    "SET LOCAL enable_bitmapscan = off",
)

# A write can find its partition missing for a moment.
_MISSING_PARTITION = (errors.CheckViolation, errors.UndefinedTable)
# Stock's only serialization failure here: the writers are in READ COMMITTED.
_MOVED_ROW = "already moved to another partition"


class WrongRows(Exception):
    def __init__(self, problem: str, script: Sequence[str]) -> None:
        super().__init__(problem)
        self.script = script


@dataclass
class Crew:
    """A set of workers, which all stop at the first failure."""

    seed: int
    stopping: threading.Event = field(default_factory=threading.Event)
    failures: list[Exception] = field(default_factory=list)
    workers: list["Worker"] = field(default_factory=list)

    def hire(
        self, job: Callable[["Worker"], None], server: Server, table_names: Sequence[str]
    ) -> None:
        worker = Worker(self, job, server, table_names)
        self.workers.append(worker)
        worker.start()

    def work_for(self, seconds: float) -> None:
        self.stopping.wait(seconds)

    def work_until(self, is_done: Callable[[Counter[str]], bool], seconds: float) -> None:
        """Go on until the counts so far satisfy the test, for at most so long."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not self.stopping.is_set():
            if is_done(sum((worker.counts.copy() for worker in self.workers), Counter())):
                return
            self.work_for(0.1)

    def dismiss(self) -> Counter[str]:
        self.stopping.set()
        for worker in self.workers:
            worker.join()
        return sum((worker.counts for worker in self.workers), Counter())


class Worker(threading.Thread):
    """Does one job over and over, reconnecting when its connection is ended."""

    connection: Connection

    def __init__(
        self,
        crew: Crew,
        job: Callable[["Worker"], None],
        server: Server,
        table_names: Sequence[str],
    ) -> None:
        super().__init__(daemon=True)
        self.crew = crew
        self.job = job
        self.server = server
        self.table_names = table_names
        self.random = Random(f"{crew.seed}/{len(crew.workers)}")
        self.counts: Counter[str] = Counter()
        # Whether the present transaction has asked for late locks on partitions.
        self.locks_late = False

    def run(self) -> None:
        try:
            while not self.crew.stopping.is_set():
                self.connection = connect_when_ready(self.server)
                try:
                    self._work_while_connected()
                finally:
                    self.connection.close()
        except Exception as error:
            self.crew.failures.append(error)
            self.crew.stopping.set()

    def _work_while_connected(self) -> None:
        is_ready = False
        while not self.crew.stopping.is_set() and not self.connection.broken:
            try:
                if self.connection.info.transaction_status != TransactionStatus.IDLE:
                    self.connection.execute("ROLLBACK")
                if not is_ready:
                    self.choices = stride_choices(self.connection)
                    self.connection.execute(f"SET application_name = '{self.job.__name__}'")
                    is_ready = True
                # Whatever the job writes, stock and our own insertion then share its leaves.
                inserting = self.random.choice(("on", "on", "off"))
                self.connection.execute(f"SET pg_stride.enable_insert = {inserting}")
                self.job(self)
            except psycopg.Error as error:
                self.counts[self._expected_kind(error)] += 1

    def _expected_kind(self, error: psycopg.Error) -> str:
        # A crash also ends connections, but it is found in the server's log.
        if "conflict with recovery" in str(error):
            return "recovery conflicts"
        if self.connection.broken:
            return "connections ended"
        if isinstance(error, errors.QueryCanceled) and "user request" in str(error):
            return "statements cancelled"
        # These workers lock rows and indexes in any order, so stock deadlocks too.
        if isinstance(error, errors.DeadlockDetected):
            return "deadlocks"
        if isinstance(error, errors.SerializationFailure) and (
            self.locks_late or _MOVED_ROW in str(error)
        ):
            return "serialization failures"
        if isinstance(error, _MISSING_PARTITION) and self.job in (write, rebuild):
            return "writes to a missing partition"
        raise error

    def some_table(self) -> str:
        return self.random.choice(self.table_names)


def write(worker: Worker) -> None:
    worker.connection.execute(tables.random_write(worker.random, worker.some_table()))
    worker.counts["writes"] += 1


def rebuild(worker: Worker) -> None:
    """Rarely enough that caches warm up, and pages are recycled, in between."""
    worker.crew.work_for(worker.random.random())
    connection, table = worker.connection, worker.some_table()
    leftovers = "SELECT indexrelid::regclass::text FROM pg_index WHERE NOT indisvalid"
    for (index,) in connection.execute(leftovers).fetchall():
        connection.execute(f"DROP INDEX {index}")
    if table == tables.PARTITIONED and worker.random.random() < 0.7:
        tables.replace_partition(worker.random, connection)
        worker.counts["partitions replaced"] += 1
    else:
        connection.execute(tables.random_rebuild(worker.random, table))
        worker.counts["reindexes and truncations"] += 1


def read(worker: Worker) -> None:
    _compare_any(worker, worker.some_table())


def read_first_rows(worker: Worker) -> None:
    _compare_ordered(worker, worker.some_table())


def read_in_bulk(worker: Worker) -> None:
    """The counters tell which paths ran, so no other reader may have this one's tables."""
    table = worker.some_table()
    reads = worker.random.choice((executor.serial_read, executor.parallel_read))
    before = executor_paths.work_done(worker.connection, table)
    if plan := _compare(worker, table, reads(worker.random, table)):
        work = executor_paths.work_done(worker.connection, table) - before
        worker.counts.update(map(executor.count_name, executor_paths.paths_run(plan, work)))


def vacuum(worker: Worker) -> None:
    """Often enough that most pages are all-visible, and that scans meet it at work."""
    worker.connection.execute(f"VACUUM (INDEX_CLEANUP ON) {worker.some_table()}")
    worker.counts["vacuums"] += 1
    worker.crew.work_for(worker.random.random() / 20)


def read_discarding_caches(worker: Worker) -> None:
    _compare_any(worker, worker.some_table(), {"debug_discard_caches": "1"})
    worker.counts["comparisons with caches discarded"] += 1


def use_temporary_table(worker: Worker) -> None:
    connection, random = worker.connection, worker.random
    if connection.execute("SELECT to_regclass('private')").fetchall() == [(None,)]:
        run_statements(connection, tables.create("private", "TEMPORARY"))
    change = tables.random_rebuild if random.random() < 0.03 else tables.random_write
    connection.execute(change(random, "private"))
    for _ in range(3):
        _compare_any(worker, "private")
        worker.counts["comparisons on a temporary table"] += 1
    if random.random() < 0.1:
        check_indexes(connection, "pg_my_temp_schema()")


def interrupt(worker: Worker) -> None:
    worker.crew.work_for(worker.random.random() / 4)
    function = worker.random.choice(("pg_cancel_backend", "pg_terminate_backend"))
    worker.connection.execute(
        f"SELECT {function}(pid) FROM (SELECT pid FROM pg_stat_activity WHERE state = 'active'"
        " AND application_name IN ('read', 'write') ORDER BY random() LIMIT 1) victim"
    )


def _compare_any(worker: Worker, table: str, extra_settings: dict[str, str] | None = None) -> None:
    chance = worker.random.random()
    if chance < 0.3:
        _compare_ordered(worker, table, extra_settings)
    else:
        reads = executor.serial_read if chance < 0.5 else tables.random_read
        _compare(worker, table, reads(worker.random, table), extra_settings)


def _compare_ordered(
    worker: Worker, table: str, extra_settings: dict[str, str] | None = None
) -> None:
    if plan := _compare(worker, table, ordered.random_read(worker.random, table), extra_settings):
        worker.counts.update(map(ordered.count_name, plans.features_run(plan)))


def _compare(
    worker: Worker, table: str, chosen: tables.Read, extra_settings: dict[str, str] | None = None
) -> plans.Node | None:
    """Run a query with pg_stride and then sequentially, under one snapshot.

    Returns the executed plan of a read that is meant for a certain kind of plan.
    """
    connection, random = worker.connection, worker.random
    settings = {
        **random_stride_settings(random, worker.choices),
        "enable_sort": random.choice(("on", "off")),
        "enable_hashagg": "off",
        "enable_indexscan": "off" if random.random() < 0.1 else "on",
        **(chosen.planner or {}),
        **(extra_settings or {}),
    }
    worker.locks_late = settings.get("pg_stride.partition_locking") == "late"
    may_serialize = random.random() < 0.1 and not is_standby(connection)
    begin = [
        f"BEGIN ISOLATION LEVEL {'SERIALIZABLE' if may_serialize else 'REPEATABLE READ'}",
        *(f"SET LOCAL {name} = {value}" for name, value in settings.items()),
    ]
    # The ordered plans serve no cursor that can go backward.
    scrolls = chosen.planner is None
    statement = chosen.query
    if chosen.is_ordered and random.random() < 0.4:
        statement = f"DECLARE c {'SCROLL' if scrolls else 'NO SCROLL'} CURSOR FOR {chosen.query}"
        run_statements(connection, [*begin, statement])
        actual, problem = _wander(worker, scrolls)
    else:
        actual, problem = run_statements(connection, [*begin, statement])[-1], None
    plan = None
    if chosen.planner and not extra_settings:
        (((text,),),) = run_statements(connection, [plans.EXPLAIN_VERBOSE_JSON + statement])
        plan = plans.parse_plan(text)

    oracle = ["SET LOCAL debug_discard_caches = 0", *_SEQUENTIAL, chosen.query]
    expected = run_statements(connection, oracle)[-1]
    missing, extra = Counter(expected) - Counter(actual), Counter(actual) - Counter(expected)
    if missing or extra:
        problem = f"missing {list(missing.elements())[:9]}, extra {list(extra.elements())[:9]}"
    elif chosen.is_ordered and actual != expected:
        problem = "rows out of order"
    if problem:
        script = [*_snapshot_as_sql(connection, table), *begin, chosen.query, *oracle, "COMMIT"]
        raise WrongRows(f"{problem}\n  {chosen.query}\n  with {settings}", script)
    connection.execute("COMMIT")
    worker.locks_late = False
    worker.counts["comparisons"] += 1
    return plan


def is_standby(connection: Connection) -> bool:
    return connection.info.parameter_status("in_hot_standby") == "on"


def _wander(worker: Worker, scrolls: bool) -> tuple[list[Row], str | None]:
    """Read cursor c to its end with pauses, turning back at times to see the same rows again."""
    random = worker.random
    seen: list[Row] = []
    while True:
        count = random.choice((7, 90, 400, 1500) if scrolls else (2, 15, 90))
        (fetched,) = run_statements(worker.connection, [f"FETCH {count} c"])
        seen += fetched
        if len(fetched) < count:
            return seen, None
        time.sleep(random.random() / 50)
        if scrolls and (back := min(random.choice((0, 3, 200)), len(seen) - 1)):
            again, _ = run_statements(
                worker.connection, [f"FETCH BACKWARD {back} c", f"MOVE {back} c"]
            )
            if again[::-1] != seen[-back - 1 : -1]:
                return seen, f"other rows when fetching {back} backward from row {len(seen)}"


def _snapshot_as_sql(connection: Connection, table: str) -> list[str]:
    (rows,) = run_statements(connection, [f"SELECT a, b, v FROM {table}"])
    values = ", ".join(f"({a}, {b}, wide({a}), {v})" for a, b, v in rows)
    load = [f"INSERT INTO {table} VALUES {values}"] if rows else []
    return [tables.FUNCTIONS, *tables.create(table), f"TRUNCATE {table}", *load]

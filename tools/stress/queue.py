"""Workers that claim jobs with FOR UPDATE SKIP LOCKED. None may share a job, or pass one over."""

import itertools
import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from psycopg.errors import Diagnostic

from tools import plans
from tools.server import Connection
from tools.stress.workers import Worker
from tools.system import HarnessError

MERGED_CLAIMS = "claims through the merge"

_QUEUES = 6
_BACKLOG = 3000
_BATCH = 200

_CREATE = """
CREATE TABLE job (id int PRIMARY KEY, queue int, priority int, run_at int, is_done bool, args text);
CREATE INDEX ON job (queue, priority, run_at) INCLUDE (args) WHERE NOT is_done;
"""
# Wide entries let a few claims empty a page.
_INSERT = """
INSERT INTO job SELECT *, false, repeat('x', 200)
FROM unnest(%s::int[], %s::int[], %s::int[], %s::int[])
"""
# EXPLAIN ANALYZE would lock rows and not say which.
_REPORT_PLANS = """
LOAD 'auto_explain'; SET auto_explain.log_analyze = on; SET auto_explain.log_timing = off;
SET auto_explain.log_format = json; SET auto_explain.log_level = notice
"""


@dataclass
class Job:
    queue: int
    # Its priority and run_at.
    rank: tuple[int, int]
    # These two are times on the ledger's clock.
    free_since: float = math.inf
    passed_over_at: float = math.inf
    # When the claim began that last returned it, and whether that still holds it.
    claim: int = 0
    is_held: bool = False


@dataclass(frozen=True)
class Claim:
    began: int
    queues: Sequence[int]
    limit: int


class Ledger:
    """The jobs that are not done, and what the workers have been told about them.

    A claim may pass over a job that another has locked but not yet reported. So that is a fault
    only if the next claim to return the job began afterwards.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.jobs: dict[int, Job] = {}
        self._clock = itertools.count(1)

    def now(self) -> int:
        return next(self._clock)

    def add(self, jobs: dict[int, Job]) -> None:
        """Call before they are committed, and free() after."""
        with self.lock:
            self.jobs.update(jobs)

    def report(self, claim: Claim, ids: Sequence[int]) -> None:
        with self.lock:
            for number in ids:
                job = self.jobs.get(number)
                if job is None or job.is_held:
                    raise HarnessError(f"job {number} was claimed twice")
                if job.passed_over_at < claim.began:
                    raise HarnessError(f"job {number} was passed over while free: {job}")
                job.claim, job.is_held = claim.began, True
                job.free_since = job.passed_over_at = math.inf
            if len(ids) > claim.limit:
                raise HarnessError(f"{claim} returned {len(ids)} jobs")
            last = max(self.jobs[n].rank for n in ids) if len(ids) == claim.limit else None
            now = self.now()
            for job in self.jobs.values():
                is_due = job.queue in claim.queues and (last is None or job.rank < last)
                if is_due and job.free_since < claim.began:
                    job.passed_over_at = min(job.passed_over_at, now)

    def finish(self, ids: Sequence[int]) -> None:
        with self.lock:
            for number in ids:
                del self.jobs[number]

    def release(self, ids: Sequence[int]) -> None:
        """Call before the rollback, and free() after."""
        with self.lock:
            for number in ids:
                self.jobs[number].is_held = False

    def free(self, ids: Sequence[int], claim: int = 0) -> None:
        """Those that a later claim has taken meanwhile stay as they are."""
        with self.lock:
            for job in filter(None, map(self.jobs.get, ids)):
                if job.claim == claim:
                    job.free_since = self.now()


class Queue:
    def __init__(self, connection: Connection, random: Random) -> None:
        self.ledger = Ledger()
        self._ids = itertools.count(1)
        connection.execute(_CREATE)
        self._enqueue(connection, random, _BACKLOG)
        connection.execute("VACUUM ANALYZE job")

    def produce(self, worker: Worker) -> None:
        if len(self.ledger.jobs) < _BACKLOG:
            self._enqueue(worker.connection, worker.random, _BATCH)
        else:
            worker.crew.work_for(0.01)

    def vacuum(self, worker: Worker) -> None:
        worker.connection.execute("DELETE FROM job WHERE is_done")
        worker.connection.execute("VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) job")
        worker.crew.work_for(0.1)

    def claim(self, worker: Worker) -> None:
        connection, random = worker.connection, worker.random
        queues = random.sample(range(_QUEUES), random.choice((2, 3, _QUEUES)))
        claim = Claim(self.ledger.now(), queues, random.choice((1, 5, 20)))
        is_update = random.random() < 0.5
        connection.execute("BEGIN")
        if random.random() < 0.5:
            ids, features = _claim_watching_plan(connection, _statement(claim, is_update))
            worker.counts[MERGED_CLAIMS] += plans.MERGE_SCAN in features
            worker.counts["claims with a guard that gave up"] += plans.GAVE_UP in features
        else:
            ids = [number for (number,) in connection.execute(_statement(claim, is_update))]
        self.ledger.report(claim, ids)
        worker.crew.work_for(random.choice((0, 0, 0.005)))
        if random.random() < 0.2:
            self.ledger.release(ids)
            connection.execute("ROLLBACK")
            self.ledger.free(ids, claim.began)
        else:
            if not is_update:
                connection.execute("DELETE FROM job WHERE id = ANY (%s::int[])", [ids])
            connection.execute("COMMIT")
            self.ledger.finish(ids)
            worker.counts["jobs done"] += len(ids)
        worker.counts["comparisons"] += 1

    def drain(self, connection: Connection) -> None:
        """Claim what the workers have left. It must be all that the ledger has."""
        while True:
            claim = Claim(self.ledger.now(), range(_QUEUES), 50)
            ids = [number for (number,) in connection.execute(_statement(claim, True))]
            self.ledger.report(claim, ids)
            self.ledger.finish(ids)
            if not ids:
                break
        if self.ledger.jobs:
            raise HarnessError(f"no claim returned jobs {list(self.ledger.jobs)[:9]}")

    def _enqueue(self, connection: Connection, random: Random, count: int) -> None:
        jobs = {
            number: Job(random.randrange(_QUEUES), (random.randrange(3), number // 4))
            for number in itertools.islice(self._ids, count)
        }
        self.ledger.add(jobs)
        rows = [(number, job.queue, *job.rank) for number, job in jobs.items()]
        connection.execute(_INSERT, [list(column) for column in zip(*rows, strict=True)])
        self.ledger.free(list(jobs))


def _statement(claim: Claim, is_update: bool) -> str:
    select = (
        f"SELECT id FROM job WHERE queue IN ({', '.join(map(str, claim.queues))}) AND NOT is_done"
        f" ORDER BY priority, run_at LIMIT {claim.limit} FOR UPDATE SKIP LOCKED"
    )
    update = f"UPDATE job SET is_done = true WHERE id IN ({select}) RETURNING id"
    return update if is_update else select


def _claim_watching_plan(connection: Connection, statement: str) -> tuple[list[int], set[str]]:
    """The jobs, and what ran to find them."""
    features: set[str] = set()

    def read_plan(notice: Diagnostic) -> None:
        _, found, text = (notice.message_primary or "").partition("plan:\n")
        if found:
            features.update(plans.features_run(plans.parse_plan(text)))

    connection.execute(f"{_REPORT_PLANS}; SET LOCAL auto_explain.log_min_duration = 0")
    connection.add_notice_handler(read_plan)
    try:
        ids = [number for (number,) in connection.execute(statement)]
        connection.execute("SET LOCAL auto_explain.log_min_duration = -1")
    finally:
        connection.remove_notice_handler(read_plan)
    return ids, features

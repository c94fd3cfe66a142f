"""The workers' jobs, and which errors and results they accept."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import psycopg
from psycopg import errors

from tools.stress.ddl.changes import CHANGES, Change
from tools.stress.ddl.ledger import LASTING_KEYS, MOVABLE, ROWS, TRANSIENT_KEY, State
from tools.stress.ddl.statements import (
    Aim,
    Rows,
    Statement,
    expected_rows,
    random_read,
    random_write,
)
from tools.stress.workers import Worker, is_standby
from tools.system import HarnessError

# Enough executions of one statement for its plan to be kept.
_RUNS = 9


def excuse(error: psycopg.Error, is_late: bool, on_standby: bool) -> str | None:
    """The name under which an error is counted, or None if it must not happen."""
    if on_standby and "conflict with recovery" in str(error):
        return "recovery conflicts"
    # Stock's too: a standby's statement does not hold up the primary's DROP INDEX CONCURRENTLY.
    if on_standby and "could not open relation with OID" in str(error):
        return "indexes dropped under a standby's statement"
    if is_late and isinstance(error, errors.SerializationFailure | errors.DeadlockDetected):
        return "serialization failures and deadlocks under late locking"
    return None


@dataclass
class Jobs:
    is_late: bool
    state: State = field(default_factory=State)
    # Drawn without replacement, so that a short run has as many kinds as it can.
    pending: list[Change] = field(default_factory=list)
    # For reports. The standby may still be replaying an earlier one.
    current: str = "none"

    def change(self, worker: Worker) -> None:
        self.pending = self.pending or worker.random.sample(CHANGES, len(CHANGES))
        change = self.pending.pop()
        self.current = change.__name__
        steps = change(worker.random, self.state)
        try:
            for transaction in steps:
                while not self._try_change(worker, transaction):
                    worker.connection.execute("ROLLBACK")
        finally:
            steps.close()  # Lets the writer go on.
        worker.counts["DDL changes"] += 1
        if worker.random.random() < 0.3:
            self.state.focus = worker.random.choice(LASTING_KEYS)
        # Plans are made and kept in between.
        worker.crew.work_for(worker.random.choice((0, 0.02, 0.08)))

    def query(self, worker: Worker) -> None:
        statement = random_read(worker.random)
        keys = [*LASTING_KEYS, TRANSIENT_KEY]
        begin = "BEGIN ISOLATION LEVEL REPEATABLE READ" if worker.random.random() < 0.1 else None
        statement = replace(statement, may_miss_rows=statement.may_miss_rows or bool(begin))
        for aim, is_prepared in self._executions(worker, keys):
            self._check(worker, statement, aim, is_prepared, begin)

    def modify(self, worker: Worker) -> None:
        """There is one such worker, so that no two transactions wait for each other's rows."""
        statement = random_write(worker.random)
        begin = "BEGIN" if statement.text.startswith("DELETE") else None
        for aim, is_prepared in self._executions(worker, list(LASTING_KEYS)):
            with self.state.writing:
                self._check(worker, statement, aim, is_prepared, begin)
            worker.crew.work_for(0.002)

    def _executions(self, worker: Worker, keys: list[int]) -> Iterator[tuple[Aim, bool]]:
        random = worker.random
        settings = {
            "plan_cache_mode": random.choice(("auto", "auto", "force_generic_plan")),
            "enable_seqscan": random.choice(("on", "off")),
            "constraint_exclusion": random.choice(("partition", "on")),
        }
        worker.connection.execute("; ".join(f"SET {n} = {v}" for n, v in settings.items()))
        is_prepared = random.random() < 0.75
        for _ in range(_RUNS if is_prepared else 3):
            if worker.crew.stopping.is_set() or worker.connection.broken:
                return
            key = random.choice(keys) if random.random() < 0.3 else self.state.focus
            generation = 0 if is_standby(worker.connection) else self.state.generation
            pause = random.choice((0.0, 0.0, 0.005, 0.02, 0.06))
            others = random.sample([other for other in keys if other != key], 2)
            yield Aim(key, random.randrange(MOVABLE), others, pause, generation), is_prepared

    def _check(
        self, worker: Worker, statement: Statement, aim: Aim, is_prepared: bool, begin: str | None
    ) -> None:
        """A statement in a transaction of its own; one that has a BEGIN is rolled back."""
        connection, moves = worker.connection, self.state.moves
        on_standby = is_standby(connection)
        values = aim.parameters
        how = f"{'prepared' if is_prepared else 'unprepared'} {statement.text}\n  with {aim}"
        how += f"\n  on the {'standby' if on_standby else 'primary'}, after {begin or 'no BEGIN'}"
        rows: Rows | None = None
        with self._excusing(worker, how):
            if "app.key" in statement.text:
                connection.execute(f"SET app.key = {aim.key}")
            if begin:
                connection.execute(begin)
            rows = connection.execute(statement.text, values, prepare=is_prepared).fetchall()
        if begin:
            # Past psycopg, which would drop its prepared statements on seeing a ROLLBACK.
            connection.pgconn.exec_(b"ROLLBACK")
        if rows is None:
            return

        presence = None if on_standby else self.state.transient_presence(moves)
        states = (True, False) if presence is None else (presence,)
        allowed = [expected_rows(statement.shape, aim, state) for state in states]
        if not is_right(statement, rows, allowed):
            raise HarnessError(
                f"wrong rows near {self.current}: {rows}, expected {allowed[0]}\n  {how}"
            )
        worker.counts.update(("comparisons", f"checks under DDL on a {_role(on_standby)}"))

    def _try_change(self, worker: Worker, transaction: str) -> bool:
        with self._excusing(worker, transaction):
            worker.connection.execute(transaction.encode())
            return True
        return False

    @contextmanager
    def _excusing(self, worker: Worker, how: str) -> Iterator[None]:
        on_standby = is_standby(worker.connection)
        try:
            yield
        except psycopg.Error as error:
            if not (name := excuse(error, self.is_late, on_standby)):
                problem = f"error {error.sqlstate} near {self.current}: {error}"
                raise HarnessError(f"{problem}\n  {how}") from error
            if worker.connection.broken:
                raise
            worker.counts[name] += 1


def is_right(statement: Statement, rows: Rows, allowed: list[Rows]) -> bool:
    if not statement.shape.startswith("totals"):
        return statement.may_miss_rows or rows in allowed
    if statement.may_miss_rows:
        # A key that has all its rows must still balance: they are of one snapshot.
        return all((count or 0) < ROWS or (count, rest) == (ROWS, 0) for _, count, rest in rows)
    # A function reports a missing key with a count of 0.
    return sorted(row for row in rows if row[1]) in allowed


def _role(on_standby: bool) -> str:
    return "standby" if on_standby else "primary"

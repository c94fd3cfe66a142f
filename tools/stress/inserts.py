"""What the scenario for our own insertion adds: COPY, races for one key, and a scrambled cache."""

import threading
from collections import Counter

from psycopg import errors

from tools.server import Connection
from tools.stress import tables
from tools.stress.workers import Worker
from tools.system import HarnessError

OURS = "index entries by pg_stride"
STOCK = "index entries left to stock"
RACED_BY_US = "contested keys inserted by pg_stride"
RACES_LOST = "races for a key lost"

SCRAMBLER = """
CREATE FUNCTION scramble_cache(seed int, fraction float8) RETURNS void
AS 'pg_stride', 'pg_stride_test_scramble_cache' LANGUAGE c
"""

# Wide entries make the index split often.
_CREATE = """
CREATE TABLE contested (k int, attempt int8, padding text DEFAULT repeat('x', 300));
CREATE UNIQUE INDEX ON contested (k) INCLUDE (padding)
"""


class Race:
    """Each racer goes for the first key that nobody has yet been seen to commit."""

    def __init__(self, connection: Connection) -> None:
        self._lock = threading.Lock()
        self._settled = 0
        self._winners: dict[int, int] = {}
        connection.execute(_CREATE)

    def run(self, worker: Worker) -> None:
        connection, random = worker.connection, worker.random
        number, attempt = self._settled, random.getrandbits(63)
        key = _key(number)
        clause = random.choice(("", "ON CONFLICT DO NOTHING", "ON CONFLICT (k) DO NOTHING"))
        statement = f"INSERT INTO contested VALUES ({key}, {attempt}) {clause}"
        try:
            if random.random() < 0.1:
                connection.execute(f"BEGIN; {statement}; ROLLBACK")
                return
            has_won = connection.execute(statement).rowcount == 1
        except errors.UniqueViolation:
            has_won = False
        with self._lock:
            if has_won and self._winners.setdefault(key, attempt) != attempt:
                raise HarnessError(f"two inserts of key {key} succeeded")
            self._settled = max(self._settled, number + 1)
        worker.counts[RACES_LOST] += not has_won

    def check(self, connection: Connection) -> None:
        """A crash may have kept a winner from learning of its success."""
        rows = connection.execute("SELECT k, attempt FROM contested").fetchall()
        held = Counter(key for key, _ in rows)
        settled = set(map(_key, range(self._settled)))
        if wrong := {key: held[key] for key in settled | set(held) if held[key] != 1}:
            raise HarnessError(f"some keys have not exactly one row: {list(wrong.items())[:9]}")
        if lost := self._winners.items() - set(rows):
            raise HarnessError(f"some committed inserts are gone: {list(lost)[:9]}")


def copy(worker: Worker) -> None:
    """The keys are scattered, so their leaves are fetched ahead."""
    keys = worker.random.sample(range(tables.KEYS), worker.random.choice((5, 100)))
    rows = f"SELECT g, g % 7, wide(g), g / 1000 FROM unnest(ARRAY{keys}) g"
    cursor = worker.connection.cursor()
    with cursor.copy(f"COPY ({rows}) TO STDOUT") as source:
        text = b"".join(map(bytes, source))
    with cursor.copy(f"COPY {worker.some_table()} FROM STDIN") as target:
        target.write(text)
    worker.counts["copies"] += 1
    worker.crew.work_for(worker.random.random() / 10)


def scramble(worker: Worker) -> None:
    """Mostly so slightly that the routes still lead somewhere."""
    arguments = [worker.random.randrange(10**6), worker.random.choice((0.001, 0.001, 0.02, 0.3))]
    worker.connection.execute("SELECT scramble_cache(%s, %s)", arguments)
    worker.counts["cache scrambles"] += 1
    worker.crew.work_for(worker.random.random() / 5)


def entries_made(connection: Connection) -> Counter[str]:
    """Since the last crash, in the indexes that still exist."""
    ((ours, stock, raced),) = connection.execute(
        "SELECT sum(inserts), sum(fallback_inserts),"
        " coalesce(sum(inserts) FILTER (WHERE relname = 'contested'), 0) FROM pg_stat_stride"
    )
    return Counter({OURS: int(ours), STOCK: int(stock), RACED_BY_US: int(raced)})


def check_strictly(connection: Connection) -> int:
    """Run amcheck's strictest test on the current schema's B-trees, and return their number."""
    unique = ", checkunique => true" if connection.info.server_version >= 170000 else ""
    connection.execute("CREATE EXTENSION IF NOT EXISTS amcheck")
    return connection.execute(
        f"SELECT bt_index_parent_check(oid, heapallindexed => true, rootdescend => true{unique})"
        " FROM pg_class WHERE relkind = 'i' AND relnamespace = current_schema()::regnamespace"
    ).rowcount


def _key(number: int) -> int:
    """Distinct numbers give distinct keys, which jump from leaf to leaf."""
    return number * 2654435761 % 2**31

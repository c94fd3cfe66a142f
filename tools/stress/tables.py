"""The tables under stress, which all have the same columns, and what is done to them."""

from collections.abc import Mapping
from dataclasses import dataclass
from random import Random

from tools.server import Connection

KEYS = 4000
PARTITIONS = 8
PARTITIONED = "parted"

# Column r follows a, with ties and NULLs, but no index begins with it.
_COLUMNS = (
    "(a int, b int, w text, v int,"
    " r int GENERATED ALWAYS AS (CASE WHEN a % 50 > 0 THEN a / 2 END) STORED)"
)

# Wide entries make small trees tall, and let a short run of deletes empty whole pages.
_INDEXES = ("(a) INCLUDE (w)", "(b, a)", "(w DESC)", "(v)", "(b, r) INCLUDE (w)")

FUNCTIONS = """
CREATE FUNCTION wide(a int) RETURNS text IMMUTABLE STRICT
RETURN repeat('0123456789', 20) || lpad(a::text, 6, '0');
"""


@dataclass(frozen=True)
class Read:
    query: str
    # Whether the query puts all its rows in one order.
    is_ordered: bool
    # If it is meant for a certain kind of plan, settings that make the planner choose that.
    planner: Mapping[str, str] | None = None


def create(name: str, persistence: str = "") -> list[str]:
    if name == PARTITIONED:
        statements = [f"CREATE TABLE {name} {_COLUMNS} PARTITION BY RANGE (a)"]
        statements += (
            f"CREATE TABLE {name}_{n} PARTITION OF {name} {_bounds(n)}" for n in range(PARTITIONS)
        )
    else:
        statements = [f"CREATE {persistence} TABLE {name} {_COLUMNS}"]
    indexes = [f"CREATE INDEX ON {name} {each} WITH (fillfactor = 30)" for each in _INDEXES]
    return [*statements, _insert(name, 0, KEYS), *indexes, f"ANALYZE {name}"]


def random_write(random: Random, table: str) -> str:
    low = random.randrange(-300, KEYS)
    high = low + random.choice((1, 20, 150, 600))
    where = f"WHERE a >= {low} AND a < {high}"
    choices = (
        _insert(table, low, high),
        f"{_insert(table, low, high)} ORDER BY random()",
        f"BEGIN; {_insert(table, low, high)}; ROLLBACK",
        f"DELETE FROM {table} {where}",
        f"UPDATE {table} SET v = (v + 1) % 5 {where}",
        f"UPDATE {table} SET a = {KEYS - 1} - a, w = wide({KEYS - 1} - a) {where}",
        f"VACUUM (INDEX_CLEANUP ON, TRUNCATE {random.random() < 0.2}) {table}",
    )
    return random.choices(choices, (3, 3, 1, 5, 1, 1, 3))[0]


def random_rebuild(random: Random, table: str) -> str:
    """A statement that gives the table's indexes new files, or empties their files in place."""
    if table == PARTITIONED:
        number = random.randrange(PARTITIONS)
        table, (low, high) = f"{table}_{number}", _key_range(number)
    else:
        low, high = 0, KEYS
    reload = f"TRUNCATE {table}; {_insert(table, low, high)}"
    probes = f"SELECT count(*) FROM generate_series({low}, {high}, 5) g JOIN {table} ON a = g"
    return random.choice(
        (
            f"REINDEX TABLE CONCURRENTLY {table}",
            f"REINDEX TABLE CONCURRENTLY {table}",
            f"BEGIN; REINDEX TABLE {table}; {probes}; ROLLBACK",
            reload,
            f"{reload}; {probes}; TRUNCATE {table}; {_insert(table, low, low + 200)}; {probes}",
        )
    )


def replace_partition(random: Random, connection: Connection) -> None:
    """Detach and drop a partition and attach a new one, whatever an earlier attempt left."""
    number = random.randrange(PARTITIONS)
    name = f"{PARTITIONED}_{number}"
    # No other partition can be detached concurrently until a pending one is.
    attached = "SELECT inhrelid::regclass::text, inhdetachpending FROM pg_inherits ORDER BY 2 DESC"
    for child, is_pending in connection.execute(attached).fetchall():
        if is_pending or child == name:
            how = "FINALIZE" if is_pending else random.choice(("", "CONCURRENTLY"))
            connection.execute(f"ALTER TABLE {PARTITIONED} DETACH PARTITION {child} {how}")
    # It is attached empty: old snapshots would see rows that came with it.
    connection.execute(
        f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} {_COLUMNS};"
        f" ALTER TABLE {PARTITIONED} ATTACH PARTITION {name} {_bounds(number)}"
    )
    connection.execute(_insert(name, *_key_range(number)))


def random_read(random: Random, table: str) -> Read:
    low = random.randrange(KEYS)
    high = low + random.choice((0, 10, 300, KEYS))
    b = random.randrange(7)
    way = random.choice(("ASC", "DESC"))
    keys = ", ".join(str(random.randrange(KEYS)) for _ in range(random.choice((3, 60))))
    probes = f"generate_series({low % 9}, {KEYS}, {random.choice((3, 9, 41))}) g"
    between = f"a BETWEEN (SELECT {low}) AND {high}"
    choices = (
        Read(f"SELECT a FROM {table} WHERE {between} ORDER BY a {way}", True),
        Read(f"SELECT a, ctid FROM {table} WHERE {between}", False),
        Read(f"SELECT a FROM {table} WHERE a = ANY (ARRAY[{keys}]) ORDER BY a {way}", True),
        Read(f"SELECT a FROM {table} WHERE b = {b} AND a IN ({keys}) ORDER BY a {way}", True),
        Read(f"SELECT right(w, 6) FROM {table} WHERE w > wide({low}) ORDER BY w {way}", True),
        Read(f"SELECT b, a FROM {table} WHERE {between} ORDER BY b {way}, a {way}", True),
        Read(f"SELECT a FROM {table} WHERE (b, a) > ({b}, {low}) ORDER BY b, a LIMIT 500", True),
        Read(f"SELECT DISTINCT b FROM {table} WHERE {between} ORDER BY b {way}", True),
        Read(f"SELECT DISTINCT ON (b) b, a FROM {table} ORDER BY b {way}, a {way}", True),
        Read(f"SELECT v FROM {table} WHERE v >= {b} ORDER BY v {way}", True),
        Read(f"SELECT a FROM {probes} JOIN {table} ON a = g", False),
        Read(f"SELECT a, v FROM {probes} JOIN {table} ON a = g AND b = g % 7", False),
        Read(f"SELECT g FROM {probes} JOIN {table} ON w = wide(g)", False),
    )
    return random.choice(choices)


def _insert(table: str, low: int, high: int) -> str:
    keys = f"generate_series({max(low, 0)}, {min(high, KEYS) - 1}) g"
    return f"INSERT INTO {table} SELECT g, g % 7, wide(g), g / 1000 FROM {keys}"


def _key_range(partition: int) -> tuple[int, int]:
    return partition * KEYS // PARTITIONS, (partition + 1) * KEYS // PARTITIONS


def _bounds(partition: int) -> str:
    low, high = _key_range(partition)
    return f"FOR VALUES FROM ({low}) TO ({high})"

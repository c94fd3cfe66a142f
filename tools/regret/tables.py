"""Seeded tables that mislead the planner: skewed, correlated, or changed since ANALYZE."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

OWNERS = 4


@dataclass(frozen=True)
class Tables:
    """Table e has groups a and c, a time b, and f from 0 to 999. Table w has values of a."""

    description: str
    rows: int
    groups: int
    statements: Sequence[str]


def make_tables(random: Random, rows: int) -> Tables:
    groups = random.choice((4, 40, rows // 200, rows // 10))
    spreads = {
        "uniform": f"{_hash(random)} % {groups}",
        "skewed": f"floor({groups} * ({_hash(random)} / 2147483648.0::float8) ^ 6)",
        "one large group": f"CASE WHEN g % 10 = 0 THEN {_hash(random)} % {groups} ELSE 0 END",
        "clustered": f"(g - 1)::int8 * {groups} / {rows}",
    }
    times = {
        "ascending": "g",
        "random": f"{_hash(random)} % {rows}",
        "few values": f"{_hash(random)} % 8 * {rows // 8}",
        "half NULL": "CASE WHEN g % 2 = 0 THEN g END",
    }
    filters = {
        "independent": f"{_hash(random)} % 1000",
        "follows b": f"coalesce(b::int8 * 999 / {rows}, 999)",
        "follows a": f"a::int8 * 999 / {groups}",
    }
    spread, time, filtered = (random.choice(list(each)) for each in (spreads, times, filters))
    pad = random.choice((10, 100))

    def insert(first: int, last: int, a: str = spreads[spread], f: str = filters[filtered]) -> str:
        keys = f"SELECT g, ({a})::int AS a, {times[time]} AS b"
        return (
            f"INSERT INTO e SELECT g, a, b, hashint4(g) & 3, {f}, repeat('x', {pad})"
            f" FROM ({keys} FROM generate_series({first}, {last}) g) s"
        )

    analyze, early = "VACUUM ANALYZE e", rows // 20
    histories = {
        "fresh": [insert(1, rows), analyze],
        "never vacuumed": [insert(1, rows), "ANALYZE e"],
        "grown": [insert(1, early), analyze, insert(early + 1, rows)],
        "had one group": [insert(1, early, a="0"), analyze, insert(early + 1, rows), "VACUUM e"],
        "f was 0": [
            insert(1, early, f="0"),
            analyze,
            "DELETE FROM e",
            "VACUUM (TRUNCATE OFF) e",
            insert(1, rows),
            "VACUUM e",
        ],
    }
    history = random.choice(["fresh", *histories])
    indexes = random.choice((["a, b"], ["a, b, id"], ["a, c, b"], ["a, b DESC", "c, a"]))
    indexes += (extra for extra in ("b, id", "f") if random.random() < 0.3)
    wanted, is_stale = random.choice((5, 50, 500)), random.random() < 0.3
    statements = [
        "DROP TABLE IF EXISTS e, w",
        "CREATE TABLE e (id int, a int, b int, c int, f int, pad text)",
        # ANALYZE then samples every row, and so gives the same statistics each time.
        f"ALTER TABLE e ALTER pad SET STATISTICS {min(rows // 300 + 1, 10000)}",
        *(f"CREATE INDEX ON e ({columns})" for columns in indexes),
        *histories[history],
        "CREATE TABLE w (owner int, a int, PRIMARY KEY (owner, a))",
        *([_wanted(random, 2, groups), "ANALYZE w"] if is_stale else []),
        _wanted(random, wanted, groups),
        *([] if is_stale else ["VACUUM ANALYZE w"]),
    ]
    description = (
        f"{groups} groups, {spread}; b {time}; f {filtered}; {history};"
        f" indexes {' '.join(f'({each})' for each in indexes)}{'; w has grown' * is_stale}"
    )
    return Tables(description, rows, groups, statements)


def _hash(random: Random) -> str:
    return f"(hashint4(g + {random.randrange(10**6)}) & 2147483647)"


def _wanted(random: Random, count: int, groups: int) -> str:
    return (
        f"INSERT INTO w SELECT g % {OWNERS}, {_hash(random)} % {groups}"
        f" FROM generate_series(1, {count * OWNERS}) g ON CONFLICT DO NOTHING"
    )

"""Reads that batch a join's probes, fuse aggregates with their scan, or scan in parallel.

Rows that tie in these orders look alike, so each query has one right answer.
"""

from collections import Counter
from random import Random

from tools import executor_paths
from tools.stress.tables import KEYS, Read


def count_name(path: str) -> str:
    return f"reads with {path}"


def missing_paths(counts: Counter[str]) -> list[str]:
    return [path for path in executor_paths.ALL if not counts[count_name(path)]]


def serial_read(random: Random, table: str) -> Read:
    query = random.choice(random.choice((_probes, _totals))(random, table))
    return Read(query, "ORDER BY" in query, _planner(random))


def parallel_read(random: Random, table: str) -> Read:
    query = random.choice(random.choice((_scans, _scans, _totals, _self_joins))(random, table))
    planner = {
        **_planner(random),
        **executor_paths.FREE_WORKERS,
        "cpu_tuple_cost": "1",
        "max_parallel_workers_per_gather": "2",
        "parallel_leader_participation": random.choice(("on", "off")),
    }
    return Read(query, "ORDER BY" in query, planner)


def _planner(random: Random) -> dict[str, str]:
    return {
        "enable_bitmapscan": "off",
        "enable_hashagg": random.choice(("on", "off")),
        "enable_memoize": random.choice(("on", "off")),
        "random_page_cost": "1",
        "jit": "off",
    }


def _keys(random: Random, count: int) -> str:
    return f"'{{{','.join(str(random.randrange(KEYS)) for _ in range(count))}}}'::int[]"


def _condition(random: Random) -> str:
    """A range, an array, or one on a second column, for which the scan skips."""
    low = random.randrange(KEYS // 2)
    return random.choice(
        (
            f"a >= {low}",
            f"a = ANY ({_keys(random, 150)})",
            f"b IN (1, 2, 5) AND a > {low}",
            f"r BETWEEN {low} AND {low + random.choice((20, 300))}",
        )
    )


def _probes(random: Random, table: str) -> tuple[str, ...]:
    keys = _keys(random, random.choice((60, 600)))
    given = f"unnest({keys}) WITH ORDINALITY given(g, n)"
    exists = random.choice(("EXISTS", "NOT EXISTS"))
    return (
        f"SELECT n, a FROM {given} JOIN {table} ON a = g ORDER BY n",
        f"SELECT n, a FROM {given} LEFT JOIN {table} ON b = g % 7 AND a = g ORDER BY n",
        f"SELECT n, t.ctid, v FROM {given} JOIN {table} t ON a = g",
        f"SELECT n FROM {given} WHERE {exists} (SELECT FROM {table} WHERE a = g) ORDER BY n",
        f"SELECT n FROM {given} WHERE {exists} (SELECT FROM {table} WHERE a = g AND v < 2)",
        f"SELECT n, y.r FROM {given} JOIN {table} x ON x.a = g LEFT JOIN {table} y ON y.a = x.r",
        f"SELECT a, v FROM {table} WHERE a = ANY ({keys})",
    )


def _totals(random: Random, table: str) -> tuple[str, ...]:
    condition = _condition(random)
    column = "r" if condition.startswith("r ") else "a"
    totals = f"count(*), sum({column}), min({column}), max({column})"
    way = random.choice(("ASC", "DESC"))
    return (
        f"SELECT count(*) FROM {table}",
        f"SELECT count(*) FROM {table} WHERE {condition}",
        f"SELECT {totals} FROM {table} WHERE {condition}",
        f"SELECT b, {totals} FROM {table} WHERE {condition} GROUP BY b ORDER BY b {way}",
        f"SELECT b, count(r), sum(r) FROM {table} GROUP BY b",
        f"SELECT v, count(*) FROM {table} GROUP BY v",
    )


def _scans(random: Random, table: str) -> tuple[str, ...]:
    way = random.choice(("ASC", "DESC"))
    low = random.randrange(KEYS // 2)
    return (
        f"SELECT a, ctid FROM {table} WHERE {_condition(random)}",
        f"SELECT a FROM {table} WHERE a > {low} ORDER BY a {way}",
        f"SELECT a FROM {table} WHERE a = ANY ({_keys(random, 150)}) ORDER BY a {way}",
        f"SELECT b, r FROM {table} WHERE r BETWEEN {low} AND {low + 200} ORDER BY b {way}, r {way}",
    )


def _self_joins(random: Random, table: str) -> tuple[str, ...]:
    low = random.randrange(KEYS)
    outer = f"(SELECT r FROM {table} WHERE a BETWEEN {low} AND {low + 500}) x"
    return (
        f"SELECT x.r, y.v FROM {outer} LEFT JOIN {table} y ON y.a = x.r",
        f"SELECT count(*), sum(y.a) FROM {outer} LEFT JOIN {table} y ON y.a = x.r",
        f"SELECT r FROM {outer} WHERE NOT EXISTS (SELECT FROM {table} y WHERE y.a = x.r)",
    )

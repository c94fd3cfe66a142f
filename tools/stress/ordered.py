"""Reads that need only the first rows of an order or of each group, and the plans they need.

Rows that tie in these orders look alike, so each query has one right answer.
"""

from collections import Counter
from random import Random

from tools import plans
from tools.stress.tables import KEYS, Read

_NEEDED = (
    plans.MERGE_SCAN,
    plans.NULLS_SCAN,
    plans.DISTINCT_SCAN,
    plans.JOINED_VALUES,
    plans.ROWS_SKIPPED,
    plans.GAVE_UP,
)

# On tables this small, stock's plan costs too little to be replaced unless rows are dear.
_PLANNERS = (
    {"cpu_operator_cost": "0.1"},
    {"cpu_tuple_cost": "0.3", "cpu_operator_cost": "0.05", "random_page_cost": "1"},
)


def count_name(feature: str) -> str:
    return f"ordered reads with {feature}"


def missing_features(counts: Counter[str]) -> list[str]:
    return [feature for feature in _NEEDED if not counts[count_name(feature)]]


def random_read(random: Random, table: str) -> Read:
    way = random.choice(("ASC", "DESC"))
    moved = random.choice(("ASC NULLS FIRST", "DESC NULLS LAST"))
    values = random.sample(range(8), random.choice((2, 3, 6)))
    listed = f"b IN ({', '.join(map(str, values))})"
    joined = f"JOIN (VALUES {', '.join(f'({value})' for value in values)}) j (b) USING (b)"
    limit = f"LIMIT {random.choice((5, 40, 40, 300))}"
    offset = f"OFFSET {random.choice((100, 400, 1500))}"
    low = random.randrange(KEYS // 2)
    start = f"r {'>' if way == 'ASC' else '<'} {low}"
    # The planner takes this to keep 99.5% of the rows.
    guessed = f"(CASE WHEN a % {random.choice((3, 97))} = 0 THEN 1 END) IS NOT NULL"
    ranking = random.choice(("row_number", "rank", "dense_rank"))
    ranked = f"SELECT b, r, {ranking}() OVER (PARTITION BY b ORDER BY r) AS n FROM {table}"
    after = f"b > {values[0]} OR b = {values[0]} AND a > {low}"
    queries = (
        f"SELECT r FROM {table} WHERE {listed} AND {start} ORDER BY r {way} {limit}",
        f"SELECT r, b FROM {table} WHERE {start} ORDER BY r {way}, b {limit}",
        f"SELECT r, a FROM {table} WHERE {listed} ORDER BY r {way}, a {limit}",
        f"SELECT r FROM {table} WHERE {listed} ORDER BY r {moved} {limit}",
        f"SELECT r FROM {table} WHERE {listed} ORDER BY r {way} {limit} {offset}",
        f"SELECT r FROM {table} {joined} WHERE {start} ORDER BY r {way} {limit}",
        f"SELECT r FROM {table} WHERE {listed} AND {guessed} ORDER BY r {way} {limit}",
        f"SELECT r FROM {table} WHERE b = {values[0]} ORDER BY r {moved} {limit}",
        f"SELECT a, r FROM {table} ORDER BY a {way} {limit} {offset}",
        f"SELECT a, r FROM {table} WHERE a > {low} ORDER BY a {way} {limit} {offset}",
        f"SELECT b, a FROM {table} WHERE {after} ORDER BY b, a {limit}",
        f"SELECT b, min(r), max(r) FROM {table} WHERE {start} GROUP BY b ORDER BY b",
        f"SELECT b, max(r) FROM {table} {joined} GROUP BY b ORDER BY b",
        f"SELECT DISTINCT ON (b) b, r FROM {table} ORDER BY b, r {moved}",
        f"SELECT * FROM ({ranked}) s WHERE n <= {random.choice((1, 3, 25))} ORDER BY b, n",
    )
    return Read(random.choice(queries), True, random.choice(_PLANNERS))

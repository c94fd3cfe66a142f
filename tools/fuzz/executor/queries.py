"""Random queries that consume a join, aggregate index entries or scan in parallel."""

from dataclasses import dataclass, replace
from random import Random

from tools.fuzz.executor.joins import TICK, JoinMaker
from tools.fuzz.queries import Query
from tools.fuzz.schema import Column, Table

# Without dawdle(), one process has read a small index before the next one starts.
FUNCTIONS = f"""{TICK}
CREATE FUNCTION dawdle(bool) RETURNS bool STABLE PARALLEL SAFE COST 1 LANGUAGE plpgsql
AS 'BEGIN IF random() < 0.03 THEN PERFORM pg_sleep(0.001); END IF; RETURN true; END';
"""

# What may stand above a join, and whether the plan decides more than the order of its rows.
_CONSUMERS = (
    ("{rows}", False),
    ("{rows}", False),
    ("SELECT count(*), sum(n), max(m) FROM ({rows}) j", False),
    ("SELECT m, count(*), min(n) FROM ({rows}) j GROUP BY m", False),
    ("SELECT EXISTS (SELECT FROM ({rows}) j WHERE n % 9 = 4)", False),
    ("SELECT g, (SELECT sum(n) FROM ({rows}) j WHERE n % 3 <> g) FROM {repeats}", False),
    ("{rows} {limit}", True),
    ("{rows} {limit}", True),
    ("{rows} {limit}", True),
    ("{rows} ORDER BY 1 {limit}", True),
    ("SELECT DISTINCT n FROM ({rows}) j {limit}", True),
    ("SELECT n, count(*) FROM ({rows}) j GROUP BY n {limit}", True),
    ("SELECT * FROM ({rows} {limit}) j WHERE n IS NOT NULL LIMIT 12", True),
    ("({rows} {limit}) UNION ALL ({rows}) {limit}", True),
    ("WITH j AS MATERIALIZED ({rows}) TABLE j {limit}", True),
    ("SELECT *, generate_series(1, n % 3) FROM ({rows}) j {limit}", True),
    ("SELECT * FROM (SELECT *, row_number() OVER () AS r FROM ({rows}) j) w WHERE r < 9", True),
    ("SELECT * FROM ({rows}) j FULL JOIN {repeats} ON g = n {limit}", True),
    ("SELECT * FROM {repeats}, LATERAL (SELECT * FROM ({rows}) j WHERE n > g {limit}) s", True),
    ("SELECT * FROM {repeats}, LATERAL ({rows} LIMIT 4 + 7 * g) s {limit}", True),
)
_REPEATS = "generate_series(0, 2) g"


@dataclass(frozen=True, kw_only=True)
class HazardousQuery(Query):
    """It can fail or have effects, so only a run of the same plan says what it must give."""

    # The template of the join alone, read to its end.
    source: str


class ExecutorQueryMaker(JoinMaker):
    def consumed_join(self) -> Query:
        consumer, is_partial = self.random.choice(_CONSUMERS)
        rows, conditions = self.joined_rows(is_partial)
        select = consumer.format(rows=rows, limit=self._limit(), repeats=_REPEATS)
        return self._marked(self._query(select, conditions, is_partial=is_partial), rows)

    def fetched_join(self) -> Query:
        random = self.random
        self.parameters = None
        rows, conditions = self.joined_rows(is_cut_short=True)
        scrolls = random.random() < 0.3
        fetches = tuple(
            self._fetch() if scrolls else f"FETCH {random.choice((1, 2, 3, 5, 17, 40))}"
            for _ in range(random.randint(1, 6))
        )
        select = f"{rows} {self._limit()}" if random.random() < 0.2 else rows
        query = Query(select, tuple(conditions), is_partial=True, fetches=fetches, scrolls=scrolls)
        return self._marked(query, rows)

    def totals(self) -> Query:
        random, keys = self.random, self.table.keys
        group = keys[: random.choice((0, 0, 1, 1, random.randint(1, len(keys))))]
        if random.random() < 0.1:
            group = [random.choice(keys + self.table.included)]
        names = [column.key for column in group]
        outputs = names + [self._aggregate() for _ in range(random.randint(1, 4))]
        select = f"SELECT {', '.join(outputs)} FROM t WHERE {{where}}"
        conditions = self._wide_conditions()
        is_rescanned = random.random() < 0.12
        if is_rescanned:
            conditions.append(f"{keys[0].key} {keys[0].operator(random.choice('<=>'))} v0")
        if group:
            select += f" GROUP BY {', '.join(names)}" + " HAVING count(*) > 2" * random.randrange(2)
        is_partial = bool(group) and random.random() < 0.2
        select += f" {self._limit()}" * is_partial
        if is_rescanned:
            select = f"SELECT found.* FROM {self._outer(keys[:1])}, LATERAL ({select}) found"
        elif group and not is_partial and random.random() < 0.4:
            backward = random.random() < 0.5
            select += f" ORDER BY {', '.join(column.ordering(backward) for column in group)}"
        return self._query(select, conditions, is_partial=is_partial, is_grouped=bool(group))

    def wide_scan(self) -> Query:
        conditions = self._wide_conditions()
        if self.is_parallel and self.random.random() < 0.6:
            conditions.append(f"dawdle({self.table.keys[0].key} IS NULL)")
        ordered, order_by = self._order()
        select = f"SELECT {self._outputs(ordered)} FROM t WHERE {{where}}{order_by}"
        is_partial = self.random.random() < 0.2
        select += f" {self._limit()}" * is_partial
        return self._query(select, conditions, len(ordered), is_partial)

    def _wide_conditions(self) -> list[str]:
        """Mostly ones that leave many leaves to read: none, a long list, or one that skips."""
        random, keys = self.random, self.table.keys
        chance = random.random()
        if chance < 0.2:
            return self._required()
        if chance < 0.45:
            array = self._array(keys[0], is_long=True)
            return [*self._required(), f"{keys[0].key} = ANY ({array})"]
        if chance < 0.75:
            return self._required() + self._restrict(keys[min(1, len(keys) - 1)])
        return self._conditions()

    def _aggregate(self) -> str:
        random = self.random
        column = random.choice(self.table.keys + self.table.included)
        if random.random() < 0.05:  # One that cannot be fused keeps the others from it too.
            return random.choice((f"count(DISTINCT {column.key})", "count(*) FILTER (WHERE true)"))
        if random.random() < 0.25:
            return random.choice(("count(*)", "count(*)", "count(1)", "count(NULL::int)"))
        return f"{random.choice(_functions_of(column))}({column.key})"

    def _limit(self) -> str:
        limit = f"LIMIT {self.random.choice((1, 2, 3, 4, 6, 10, 17, 35, 100))}"
        return limit + self.random.choice(("", "", "", " OFFSET 2", " OFFSET 20"))

    def _marked(self, query: Query, rows: str) -> Query:
        return HazardousQuery(**vars(query), source=rows) if self.hazards else query


def _functions_of(column: Column) -> tuple[str, ...]:
    if column.type.family == "integer":
        return ("count", "min", "max", "sum") * 4 + ("sum", "avg")
    return ("count", "min", "max") if column.type.family == "time" else ("count",)


def read_whole(query: HazardousQuery) -> Query:
    return replace(query, template=query.source, fetches=())


def make_query(random: Random, table: Table, is_parallel: bool) -> Query:
    maker = ExecutorQueryMaker(random, table, is_parallel)
    kinds = (maker.consumed_join, maker.fetched_join, maker.totals, maker.wide_scan)
    return random.choices(kinds, (25, 0, 30, 45) if is_parallel else (55, 12, 28, 5))[0]()

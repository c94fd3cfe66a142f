"""Random joins that probe t's index, some with expressions that fail or have an effect."""

from collections import Counter
from math import prod
from random import Random

from tools.fuzz.queries import INEQUALITIES, QueryMaker
from tools.fuzz.schema import Column, Table
from tools.fuzz.values import RELATIVES

# tick() numbers its calls within a transaction, so its results show the order of evaluation.
TICK = """
CREATE FUNCTION tick() RETURNS int VOLATILE LANGUAGE sql RETURN set_config(
    'fuzz.ticks', (('0' || coalesce(current_setting('fuzz.ticks', true), ''))::int + 1)::text, true
)::int;
"""

# Roughly the most rows that a join may pair up.
_MOST_PAIRS = 8000
_ADDING_KINDS = ("JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "LATERAL")
_FILTERING_KINDS = ("EXISTS", "NOT EXISTS", "NOT EXISTS")


class JoinMaker(QueryMaker):
    """Each relation of a join has t's keys as v0, v1 and so on, and a row's number as n."""

    def __init__(self, random: Random, table: Table, is_parallel: bool) -> None:
        super().__init__(random, table)
        self.is_parallel = is_parallel
        self.has_hazards = not is_parallel and random.random() < 0.3
        self.hazards = 0

    def joined_rows(self, is_cut_short: bool) -> tuple[str, list[str]]:
        """A SELECT of n, m and others, and the conditions that its first probed table takes."""
        random = self.random
        relations, outputs = ["given"], ["given.n"]
        joins, filters = [], []
        conditions = self._inner_conditions()
        # Under a LIMIT or a cursor, only a join that stops at its first match reads ahead.
        kinds = _FILTERING_KINDS + _ADDING_KINDS * (not is_cut_short or random.random() < 0.5)
        room = _MOST_PAIRS
        for number in range(random.choice((1, 1, 1, 2, 2, 3))):
            name = f"r{number}"
            matches, fan_out = self._matches(name, random.choice(relations))
            if number and fan_out * 5 > room:
                break
            room //= fan_out
            where = " AND ".join(self._inner_conditions() or ["true"]) if number else "{where}"
            inner = f"(SELECT {self._columns()} FROM t WHERE {where}) {name}"
            kind = random.choice(kinds)
            if kind in _FILTERING_KINDS:
                filters.append(f"{kind} (SELECT FROM {inner} WHERE {matches})")
                continue
            if kind == "LATERAL":
                found = f"SELECT {name}.* FROM {inner} WHERE {matches} OFFSET 0"
                joins.append(f"CROSS JOIN LATERAL ({found}) {name}")
            else:
                joins.append(f"{kind} {inner} ON {matches}")
            if kind == "LEFT JOIN" and random.random() < 0.2:
                filters.append(f"({name}.v0 IS NULL OR given.n % 3 = 0)")
            relations.append(name)
            column = random.choice(("n", "v0", f"v{len(self.table.keys) - 1}"))
            outputs.append(f"{name}.{column} AS o{number}")
        outputs.append(f"{self._hazard('given.n', 0.6) or 'given.n % 7'} AS m")
        sources = " ".join([self._given(max(room, 3)), *joins])
        where = " AND ".join(filters) or "true"
        return f"SELECT {', '.join(outputs)} FROM {sources} WHERE {where}", conditions

    def _columns(self, number: str = "id", casts: bool = False) -> str:
        keys = (f"{c.key}{self._cast(c) if casts else ''}" for c in self.table.keys)
        return ", ".join([*(f"{key} AS v{n}" for n, key in enumerate(keys)), f"{number} AS n"])

    def _cast(self, column: Column) -> str:
        """To the widest type of the column's family, sometimes."""
        if column.type.family in ("integer", "float") and self.random.random() < 0.2:
            return f"::{RELATIVES[column.type.family][-1].name}"
        return ""

    def _given(self, most: int) -> str:
        """The outer side."""
        random, keys = self.random, self.table.keys
        count = min(most, random.choice((5, 20, 40, 70, 150, 150)))
        if self.is_parallel or random.random() < 0.55:
            return f"({self._stored_rows(most if self.is_parallel else count)}) given"
        rows = self._outer_rows(keys, count)[:most]
        names = ", ".join([*(f"v{number}" for number in range(len(keys))), "n"])
        if random.random() < 0.5:
            listed = (f"({', '.join(row)}, {number})" for number, row in enumerate(rows))
            source = f"(VALUES {', '.join(listed)})"
        else:
            arrays = (f"ARRAY[{', '.join(values)}]" for values in zip(*rows, strict=True))
            source = f"unnest({', '.join(arrays)}) WITH ORDINALITY"
        where = " AND ".join(self._hazardous_filter("n")) or "true"
        return f"(SELECT * FROM {source} listed({names}) WHERE {where}) given"

    def _stored_rows(self, count: int) -> str:
        random, keys = self.random, self.table.keys
        step = 1 + len(self.table.places) // count
        conditions = [f"id % {step} = {random.randrange(step)}", *self._hazardous_filter("id")]
        if random.random() < (0.6 if self.is_parallel else 0.15):
            conditions += [*self._required(), *self._restrict(random.choice(keys[:2]))]
        hazard = self._hazard("id")
        columns = self._columns(f"id + 0 * {hazard}" if hazard else "id", casts=True)
        select = f"SELECT {columns} FROM t WHERE {' AND '.join(conditions)}"
        if self.is_parallel:
            return select
        return random.choice(
            (
                select,
                f"{select} OFFSET 0",
                f"{select} OFFSET 0",
                f"{select} ORDER BY id DESC",
                f"{select} ORDER BY {keys[0].ordering(random.random() < 0.5)}",
                f"({select} UNION ALL {select}) OFFSET 0",
                f"WITH kept AS MATERIALIZED ({select}) TABLE kept",
            )
        )

    def _inner_conditions(self) -> list[str]:
        conditions = self._required() + self._hazardous_filter("id")
        if self.random.random() < 0.15:
            conditions += self._restrict(self.random.choice(self.table.keys))
        if self.random.random() < 0.15:
            conditions.append(f"id % {self.random.choice((2, 3, 11))} > 0")
        return conditions

    def _matches(self, inner: str, outer: str) -> tuple[str, int]:
        """A join's conditions, and about the most entries that one probe reads."""
        random, keys = self.random, self.table.keys
        count = random.choice((len(keys), random.randint(1, len(keys))))
        start = int(count > 1 and random.random() < 0.06)
        conditions, equal = [], []
        for number, column in list(enumerate(keys))[start:count]:
            operator, value = "=", self._probe_value(column, f"{outer}.v{number}", f"{outer}.n")
            if number > start and number == count - 1 and random.random() < 0.2:
                operator = column.operator(random.choice(INEQUALITIES))
            elif number < count - 1 and random.random() < 0.1:
                value = self._argument(column)
            conditions.append(f"{inner}.v{number} {operator} {value}")
            equal += [column] * (operator == "=")
        if random.random() < 0.15:
            conditions.append(f"{inner}.n {random.choice(('<>', '>', '<='))} {outer}.n")
        conditions += self._hazardous_filter(f"({inner}.n + {outer}.n)")
        return " AND ".join(conditions), self._fan_out(equal)

    def _probe_value(self, column: Column, value: str, number: str) -> str:
        is_integer = column.type.family == "integer"
        if hazard := self._hazard(number, 0.1):
            return f"CASE WHEN {hazard} IS NOT NULL THEN {value} END"
        chance = self.random.random()
        if chance < 0.06:
            return f"coalesce({value}, {self._literal(column, column.type)})"
        if chance < 0.12:
            return f"CASE WHEN {number} % 5 > 0 THEN {value} END"
        if chance < 0.2 and is_integer:
            return f"{value} {self.random.choice(('/ 2', '% 1000', '+ 0'))}"
        return value

    def _fan_out(self, columns: list[Column]) -> int:
        places = self.table.places
        groups = Counter(tuple(row[column.name] for column in columns) for row in places)
        extremes = len(places) * prod(column.extreme_share / 3 for column in columns)
        return max(groups.values(), default=1) + int(extremes)

    def _hazard(self, number: str, share: float = 0.2) -> str | None:
        """Sometimes, an integer expression that has an effect, or fails for a few numbers."""
        random = self.random
        if not self.has_hazards or random.random() > share:
            return None
        self.hazards += 1
        period = random.choice((7, 19, 43, 101))
        distance = f"({number} % {period} - {random.randrange(period)})"
        # This error's message names the expression and the row.
        text = f"CASE {distance} WHEN 0 THEN 'hazard {self.hazards} at ' || {number} ELSE '1' END"
        return random.choice((f"(1 / {distance})", f"({text})::int", f"(tick() + 0 * {number})"))

    def _hazardous_filter(self, number: str) -> list[str]:
        hazard = self._hazard(number)
        return [f"{hazard} IS NOT NULL"] if hazard else []

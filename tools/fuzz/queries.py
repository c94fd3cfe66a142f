"""Random queries over a random table."""

import re
from dataclasses import dataclass, replace
from random import Random

from tools.fuzz.schema import Column, Table
from tools.fuzz.values import Type

INEQUALITIES = ("<", "<=", ">", ">=")


@dataclass(frozen=True)
class Query:
    # Has "{where}" where the conditions go.
    template: str
    conditions: tuple[str, ...]
    # How many leading output columns the ORDER BY determines.
    sorted_columns: int = 0
    # LIMIT or a cursor picks some of the rows, and which of equals it picks depends on the plan.
    is_partial: bool = False
    # One value stands for its group, and might be 1.0 or 1.00.
    is_grouped: bool = False
    fetches: tuple[str, ...] = ()
    # The type and value of each parameter, for a prepared statement.
    parameters: tuple[tuple[str, str], ...] = ()
    scrolls: bool = True

    def statements(self, prefix: str = "") -> list[str]:
        """The SQL. With an EXPLAIN as the prefix, that which shows the plan instead."""
        select = self.template.replace("{where}", " AND ".join(self.conditions) or "true")
        if self.parameters:
            types, values = (", ".join(part) for part in zip(*self.parameters, strict=True))
            execute = f"{prefix}EXECUTE p({values})"
            return [f"PREPARE p({types}) AS {select}", execute, "DEALLOCATE p"]
        if self.fetches:
            declare = f"{prefix}DECLARE c {'' if self.scrolls else 'NO '}SCROLL CURSOR FOR {select}"
            return [declare] if prefix else [declare, *(f"{f} c" for f in self.fetches), "CLOSE c"]
        return [prefix + select]


@dataclass(frozen=True, kw_only=True)
class DisorderedQuery(Query):
    """A query on an index that is out of order, which can promise only some of its rows."""

    # The template without LIMIT and grouping.
    source: str
    limit: int | None
    # How many leading output columns make a group.
    group_columns: int
    disordered_column: str
    is_flipped: bool

    @property
    def candidates(self) -> Query:
        """The query for all rows that this one may return."""
        return replace(self, template=self.source)

    @property
    def may_lose_rows(self) -> bool:
        return any(re.search(rf"\b{self.disordered_column}\b", each) for each in self.conditions)


class QueryMaker:
    """Makes one query, whose constants lie around one row so that it tends to find something."""

    def __init__(self, random: Random, table: Table) -> None:
        self.random = random
        self.table = table
        self.anchor = self._some_row()
        self.parameters: list[tuple[str, str]] | None = None
        if random.random() < (0.3 if table.partition_keys else 0.04):
            self.parameters = []

    def scan(self) -> Query:
        conditions = self._conditions()
        ordered, order_by = self._order()
        select = f"SELECT {self._outputs(ordered)} FROM t WHERE {{where}}{order_by}"
        if self.random.random() < 0.5:
            return self._query(select, conditions, len(ordered))
        limit = f" LIMIT {self.random.choice((1, 1, 2, 10, 50))}"
        return self._query(select + limit, conditions, len(ordered), is_partial=True)

    def aggregate(self) -> Query:
        first = self.table.keys[0]
        output = "count(*)"
        if first.type.family in ("integer", "time") and self.random.random() < 0.4:
            output = f"min({first.key}), max({first.key})"
        return self._query(f"SELECT {output} FROM t WHERE {{where}}", self._conditions())

    def either(self) -> Query:
        """An OR, for a BitmapOr or for 18's rewriting into an array."""
        one = " AND ".join(self._conditions()) or "false"
        self.anchor = self._some_row()
        other = " AND ".join(self._conditions()) or "false"
        return self._query("SELECT count(*), sum(id) FROM t WHERE {where}", [f"({one} OR {other})"])

    def cursor(self) -> Query:
        self.parameters = None
        ordered, order_by = self._order()
        select = f"SELECT {self._outputs(ordered)} FROM t WHERE {{where}}{order_by}"
        fetches = tuple(self._fetch() for _ in range(self.random.randint(2, 9)))
        conditions = tuple(self._conditions())
        return Query(select, conditions, len(ordered), is_partial=True, fetches=fetches)

    def distinct(self) -> Query:
        random, keys = self.random, self.table.keys
        conditions = self._conditions() if random.random() < 0.7 else []
        start = int(len(keys) > 1 and random.random() < 0.15)
        if start:
            conditions.append(f"{keys[0].key} = {self._argument(keys[0])}")
        if random.random() < 0.3:
            conditions.append(f"id % {random.choice((2, 7, 50))} = 1")
        group = keys[start : random.randint(start + 1, max(start + 1, len(keys) - 1))]
        backward = random.random() < 0.4
        names = ", ".join(column.key for column in group)
        form = random.choice(("DISTINCT", "DISTINCT", "ON", "ON", "GROUP", "COUNT"))

        if form == "COUNT":
            select = f"SELECT count(DISTINCT {group[0].key}) FROM t WHERE {{where}}"
            return self._query(select, conditions)
        ordered = keys[start:] if form == "ON" else group * random.randrange(2)
        orderings = [column.ordering(backward) for column in ordered]
        if form == "ON" and random.random() < 0.3:
            orderings[len(group) :] = [c.ordering(not backward) for c in ordered[len(group) :]]
        outputs = ", ".join(column.key for column in ordered or group)
        select = {
            "DISTINCT": f"SELECT DISTINCT {outputs} FROM t WHERE {{where}}",
            "ON": f"SELECT DISTINCT ON ({names}) {outputs} FROM t WHERE {{where}}",
            "GROUP": f"SELECT {outputs} FROM t WHERE {{where}} GROUP BY {names}",
        }[form] + (f" ORDER BY {', '.join(orderings)}" if ordered else "")
        is_partial = random.random() < 0.3
        select += f" LIMIT {random.choice((1, 5, 30))}" * is_partial
        return self._query(select, conditions, len(ordered), is_partial, is_grouped=True)

    def join(self) -> Query:
        """An equality join, which is a merge join or a nested loop as the settings have it."""
        joined = self.table.keys[: self.random.choice((1, 1, 2))]
        equalities = " AND ".join(f"{c.key} = v{n}" for n, c in enumerate(joined))
        kind = self.random.choice(("JOIN", "LEFT JOIN"))
        outer, outputs = self._outer(joined), self._outputs([])
        if self.random.random() < 0.5:
            outputs = f"count(*), count({joined[0].key})"
        select = f"SELECT {outputs} FROM {outer} {kind} t ON {equalities} AND {{where}}"
        return self._query(select, self._conditions() if self.random.random() < 0.3 else [])

    def probes(self) -> Query:
        """Hundreds of lookups of stored keys, which warm the key cache for the other queries."""
        joined = self.table.keys[: self.random.randint(1, len(self.table.keys))]
        names = ", ".join(f"{column.key} AS v{n}" for n, column in enumerate(joined))
        equalities = " AND ".join(f"{column.key} = v{n}" for n, column in enumerate(joined))
        step = 1 + len(self.table.places) // 300
        outer = f"SELECT {names} FROM t WHERE id % {step} = {self.random.randrange(step)} OFFSET 0"
        inner = f"SELECT FROM t WHERE {equalities} AND {{where}}"
        select = f"SELECT count(*) FROM ({outer}) given WHERE EXISTS ({inner})"
        return self._query(select, self._required())

    def lateral(self) -> Query:
        """A scan that is restarted with new keys for each outer row, often before its end."""
        random, keys = self.random, self.table.keys
        bound = random.sample(keys, random.randint(1, min(2, len(keys))))
        if random.random() < 0.6:
            bound = keys[: len(bound)]
        conditions = self._conditions() if random.random() < 0.25 else self._required()
        for number, column in enumerate(bound):
            operator = column.operator(random.choice(("=", "=", "=", "=", *INEQUALITIES)))
            if operator == "=" and random.random() < 0.15 and not column.type.is_text:
                conditions.append(f"{column.key} = ANY (ARRAY[v{number}, v{number}, NULL])")
            else:
                conditions.append(f"{column.key} {operator} v{number}")
        backward = random.random() < 0.4
        names = ", ".join(column.key for column in keys)
        order_by = ", ".join(column.ordering(backward) for column in keys)
        limit = random.choice((1, 1, 3))
        inner = random.choice(
            (
                f"SELECT {names} FROM t WHERE {{where}} ORDER BY {order_by} LIMIT {limit}",
                f"SELECT {names} FROM t WHERE {{where}} ORDER BY {order_by} LIMIT {limit}",
                f"SELECT DISTINCT {keys[0].key} FROM t WHERE {{where}}"
                f" ORDER BY {keys[0].ordering(backward)} LIMIT 4",
                "SELECT count(*) FROM t WHERE {where}",
            )
        )
        select = f"SELECT v0, found.* FROM {self._outer(bound)}, LATERAL ({inner}) found"
        return self._query(select, conditions, is_grouped=True)

    def _query(
        self,
        template: str,
        conditions: list[str],
        sorted_columns: int = 0,
        is_partial: bool = False,
        is_grouped: bool = False,
    ) -> Query:
        parameters = tuple(self.parameters or ())
        return Query(
            template, tuple(conditions), sorted_columns, is_partial, is_grouped, (), parameters
        )

    def _some_row(self) -> dict[str, int]:
        if self.table.places and self.random.random() < 0.9:
            return self.random.choice(self.table.places)
        return self.table.random_places(self.random)

    def _outer(self, columns: list[Column]) -> str:
        """A few rows with columns v0, v1, some of them repeated."""
        rows = (f"({', '.join(row)})" for row in self._outer_rows(columns))
        names = ", ".join(f"v{number}" for number in range(len(columns)))
        return f"(VALUES {', '.join(rows)}) given({names})"

    def _outer_rows(self, columns: list[Column], count: int = 0) -> list[list[str]]:
        types = [column.constant_type(self.random) for column in columns]
        rows = []
        for _ in range(count or self.random.choice((2, 4, 10))):
            self.anchor = self._some_row()
            literals = [self._literal(c, t) for c, t in zip(columns, types, strict=True)]
            rows += [literals] * self.random.choice((1, 1, 2))
        return rows

    def _order(self) -> tuple[list[Column], str]:
        if self.random.random() < 0.25:
            return [], ""
        ordered = self.table.keys[: self.random.randint(1, len(self.table.keys))]
        backward = self.random.random() < 0.45
        return ordered, " ORDER BY " + ", ".join(column.ordering(backward) for column in ordered)

    def _outputs(self, ordered: list[Column]) -> str:
        if self.random.random() < 0.5:
            return ", ".join([*(column.key for column in ordered), "id"])
        return ", ".join(column.key for column in self.table.keys + self.table.included)

    def _fetch(self) -> str:
        count = self.random.choice((1, 1, 2, 3, 10, 45, 120))
        direction = self.random.choice(("FORWARD", "BACKWARD"))
        choices = (
            f"FETCH {direction} {count}",
            f"FETCH FORWARD {count}",
            f"MOVE {direction} {count}",
            f"MOVE {direction} ALL",
            f"FETCH ABSOLUTE {self.random.choice((count, -count))}",
            "FETCH RELATIVE 0",
        )
        return self.random.choices(choices, (6, 2, 2, 1.5, 1, 0.5))[0]

    def _required(self) -> list[str]:
        return [self.table.predicate] if self.table.predicate else []

    def _conditions(self) -> list[str]:
        random, keys = self.random, self.table.keys
        conditions = self._required()
        shape = random.random()
        if shape < 0.35:  # equalities, then anything on the next column
            *leading, last = keys[: random.randint(1, len(keys))]
            conditions += [f"{column.key} = {self._argument(column)}" for column in leading]
            conditions += self._restrict(last)
        elif shape < 0.88:  # any columns, so leading ones are often omitted
            for column in random.sample(keys, random.randint(1, len(keys))):
                conditions += self._restrict(column)
        elif shape < 0.97:
            conditions += [self._row_comparison() for _ in range(random.choice((1, 1, 2)))]
        while random.random() < 0.2:  # redundant or contradictory
            conditions += self._restrict(random.choice(keys))
        if self.table.partition_keys and random.random() < 0.6:
            conditions += self._restrict(random.choice(self.table.partition_keys))
        return conditions

    def _restrict(self, column: Column) -> list[str]:
        random, key = self.random, column.key
        chance = random.random()
        if chance < 0.35:
            return [f"{key} = {self._argument(column)}"]
        if chance < 0.55:
            width = random.choice((0, 1, 3, 10, 60))
            above, below = random.choice((">", ">=")), random.choice(("<", "<="))
            return [
                f"{key} {column.operator(above)} {self._argument(column, -width)}",
                f"{key} {column.operator(below)} {self._argument(column, width)}",
            ]
        if chance < 0.67:
            return [
                f"{key} {column.operator(random.choice(INEQUALITIES))} {self._argument(column)}"
            ]
        if chance < 0.88:
            return [f"{key} = ANY ({self._array(column)})"]
        if chance < 0.92:
            operator = column.operator(random.choice(INEQUALITIES))
            return [f"{key} {operator} ANY ({self._array(column)})"]
        return [f"{key} IS {random.choice(('NULL', 'NOT NULL'))}"]

    def _row_comparison(self) -> str:
        keys = self.table.keys
        start = self.random.randrange(len(keys)) if self.random.random() < 0.25 else 0
        columns = keys[start : start + self.random.randint(2, 3)]
        if self.random.random() < 0.1:
            columns = [columns[0], self.random.choice(self.table.columns)]
        left = ", ".join(column.key for column in columns)
        literals = [self._typed_literal(column) for column in columns]
        # Stock 18 fails an assertion of its own if this is NULL for a descending column.
        while columns[0].is_descending and literals[0][0].startswith("NULL"):
            literals[0] = self._typed_literal(columns[0])
        right = ", ".join(self._deliver(*literal) for literal in literals)
        return f"({left}) {self.random.choice(INEQUALITIES)} ({right})"

    def _literal(self, column: Column, type: Type, shift: int = 0) -> str:
        text = column.constant(self.random, self.anchor[column.name] + shift, type)
        return f"{text}::{type.name}"

    def _typed_literal(self, column: Column, shift: int = 0) -> tuple[str, str]:
        type = column.constant_type(self.random)
        return self._literal(column, type, shift), type.name

    def _argument(self, column: Column, shift: int = 0) -> str:
        return self._deliver(*self._typed_literal(column, shift))

    def _array(self, column: Column, is_long: bool = False) -> str:
        random, type = self.random, column.constant_type(self.random)
        spread = len(column.ranks) if is_long else random.choice((2, 20, len(column.ranks)))
        place = self.anchor[column.name]
        count = random.choice((12, 25, 120) if is_long else (0, 1, 2, 2, 3, 3, 5, 8, 30))
        places = [place + (random.randint(-spread, spread) if n else 0) for n in range(count)]
        elements = ", ".join(column.constant(random, place, type) for place in places)
        name = f"{type.name}[]"
        return f"{self._deliver(f'ARRAY[{elements}]::{name}', name)}::{name}"

    def _deliver(self, literal: str, type_name: str) -> str:
        """Give the value as it is, or in a way that hides it from the planner."""
        if self.parameters is not None:
            self.parameters.append((type_name, literal))
            return f"${len(self.parameters)}"
        if self.random.random() < (0.5 if self.table.partition_keys else 0.05):
            return f"(SELECT {literal})"
        return literal


class DisorderedQueryMaker(QueryMaker):
    """Makes queries that show their rows, since an aggregate would hide a wrong one."""

    def scan(self) -> Query:
        conditions = self._conditions()
        ordered, order_by = self._order()
        source = f"SELECT {self._outputs(ordered)} FROM t WHERE {{where}}"
        return self._disordered(source + order_by, source, conditions)

    def distinct(self) -> Query:
        random, keys = self.random, self.table.keys
        conditions = self._conditions() if random.random() < 0.6 else self._required()
        group = keys[: random.randint(1, max(1, len(keys) - 1))]
        names = ", ".join(column.key for column in group)
        backward = random.random() < 0.4
        form = random.choice(("DISTINCT", "ON", "GROUP"))
        ordered = keys if form == "ON" else group * random.randrange(2)
        order_by = ", ".join(column.ordering(backward) for column in ordered)
        rest = f"{self._outputs(keys) if form == 'ON' else names} FROM t WHERE {{where}}"
        select = {
            "DISTINCT": f"SELECT DISTINCT {rest}",
            "ON": f"SELECT DISTINCT ON ({names}) {rest}",
            "GROUP": f"SELECT {rest} GROUP BY {names}",
        }[form] + (f" ORDER BY {order_by}" if ordered else "")
        return self._disordered(select, f"SELECT {rest}", conditions, len(group))

    def lateral(self) -> Query:
        """A nested loop. OFFSET rules out a merge join."""
        random, keys = self.random, self.table.keys
        bound = keys[: random.randint(1, len(keys))]
        if random.random() < 0.4:
            bound = [random.choice(keys)]
        conditions = self._required() + [f"{c.key} = v{n}" for n, c in enumerate(bound)]
        inner = f"SELECT {self._outputs([])} FROM t WHERE {{where}} OFFSET 0"
        select = f"SELECT * FROM {self._outer(bound)}, LATERAL ({inner}) found"
        return self._disordered(select, select, conditions)

    def _conditions(self) -> list[str]:
        """Often none is on the disordered column, because then no row may be lost."""
        others = [column for column in self.table.keys if column is not self.table.disordered]
        if not others or self.random.random() < 0.6:
            return super()._conditions()
        chosen = self.random.sample(others, self.random.randint(1, len(others)))
        return self._required() + [each for column in chosen for each in self._restrict(column)]

    def _disordered(
        self, template: str, source: str, conditions: list[str], group_columns: int = 0
    ) -> Query:
        assert self.table.disorder and self.table.disordered
        limit = self.random.choice((1, 10, 50)) if self.random.random() < 0.25 else None
        return DisorderedQuery(
            template + (f" LIMIT {limit}" if limit else ""),
            tuple(conditions),
            parameters=tuple(self.parameters or ()),
            source=source,
            limit=limit,
            group_columns=group_columns,
            disordered_column=self.table.disordered.name,
            is_flipped=self.table.disorder.is_flip,
        )


def make_query(random: Random, table: Table, joins_only: bool) -> Query:
    if table.disorder:
        own = DisorderedQueryMaker(random, table)
        return random.choices((own.scan, own.distinct, own.lateral), (6, 3, 1))[0]()
    maker = QueryMaker(random, table)
    if joins_only:
        return maker.join()
    kinds = (
        maker.scan,
        maker.aggregate,
        maker.either,
        maker.cursor,
        maker.distinct,
        maker.join,
        maker.probes,
        maker.lateral,
    )
    return random.choices(kinds, (50, 12, 2, 12, 12, 4, 1.5, 8))[0]()

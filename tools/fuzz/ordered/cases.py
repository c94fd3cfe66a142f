"""A statement with several sets of values, and the ways of running it with them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from random import Random

from tools.fuzz.ordered.schema import Schema
from tools.fuzz.ordered.statements import Statement, make_statement
from tools.rows import Row

Values = Sequence[str]


class Way(Enum):
    LITERAL = "with constants"
    CUSTOM = "prepared"
    GENERIC = "with a generic plan"
    LATERAL = "rescanned"
    CURSOR = "in a cursor"


@dataclass(frozen=True)
class Case:
    statement: Statement
    way: Way
    runs: Sequence[Values]

    @property
    def references(self) -> list[str]:
        return [bind(self.statement.reference, values) for values in self.runs]

    def commands(self, prefix: str = "") -> list[str]:
        """To run in a transaction. The prefix is for EXPLAIN."""
        sql = self.statement.sql
        if self.way is Way.LATERAL:
            names = [f"p{n}" for n in range(len(self.runs[0]))]
            rows = ", ".join(f"({', '.join([str(n), *run])})" for n, run in enumerate(self.runs))
            inner = bind(sql, [f"v.{name}" for name in names])
            outer = f"(VALUES {rows}) v ({', '.join(['run', *names])})"
            return [f"{prefix}SELECT v.run, s.* FROM {outer}, LATERAL ({inner}) s"]
        if self.way is Way.LITERAL:
            return [prefix + bind(sql, values) for values in self.runs]
        if self.way is Way.CURSOR:
            declare = f"{prefix}DECLARE c NO SCROLL CURSOR FOR {bind(sql, self.runs[0])}"
            return [declare] if prefix else [declare, "FETCH 3 c", "FETCH ALL c", "CLOSE c"]
        types = self.statement.source.parameters.types
        mode = "force_generic_plan" if self.way is Way.GENERIC else "auto"
        return [
            f"SET LOCAL plan_cache_mode = {mode}",
            "DEALLOCATE ALL",
            f"PREPARE p {_listed(types)} AS {sql}",
            *(f"{prefix}EXECUTE p {_listed(values)}" for values in self.runs),
        ]

    def answers(self, results: Sequence[list[Row]]) -> list[list[Row]]:
        """The rows of each run, from those of each command."""
        if self.way is Way.LATERAL:
            runs = map(str, range(len(self.runs)))
            return [[row[1:] for row in results[0] if row[0] == run] for run in runs]
        if self.way is Way.CURSOR:
            return [results[1] + results[2]]
        return list(results[-len(self.runs) :])


def make_case(random: Random, schema: Schema) -> Case:
    statement = make_statement(random, schema)
    way = random.choices(list(Way), (8, 1, 4, 5, 1))[0]
    draws = statement.source.parameters.draws
    if way is Way.LATERAL and not draws:
        way = Way.GENERIC
    # A prepared statement may get a generic plan from its sixth run.
    count = {Way.CUSTOM: 7, Way.GENERIC: 2, Way.LATERAL: 4}.get(way, 1)
    fresh = [[draw() for draw in draws] for _ in range(min(count, 3))]
    return Case(statement, way, [*fresh, *random.choices(fresh, k=count - len(fresh))])


def bind(sql: str, values: Values) -> str:
    return re.sub(r"\$(\d+)", lambda match: f"({values[int(match[1]) - 1]})", sql)


def _listed(items: Sequence[str]) -> str:
    return f"({', '.join(items)})" if items else ""

"""A case runs one statement many times, while its values and its surroundings change."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from random import Random

from tools.fuzz.partitions.schema import ROLE, Row, Schema
from tools.fuzz.partitions.statements import Statement, make_statement


class Action(Enum):
    # Lasts to the end of the transaction.
    CHANGE = auto()
    # Is undone at once.
    EXECUTE = auto()
    EXPLAIN = auto()
    # Rolls the transaction back and begins another.
    RESTART = auto()


@dataclass(frozen=True)
class Step:
    action: Action
    sql: str = ""


@dataclass(frozen=True)
class Case:
    statement: Statement
    # PREPARE or CREATE FUNCTION, if the statement is not sent as it is.
    definition: str
    role: str
    steps: tuple[Step, ...]


def make_case(random: Random, schema: Schema) -> Case:
    statement = make_statement(random, schema)
    definition, call = _delivery(random, statement)
    role = ROLE if random.random() < (0.7 if schema.has_policy else 0.1) else "NONE"
    # Plans are kept for values that recur, and the plan cache reconsiders after five runs.
    usual = random.choices(schema.rows, k=random.choice((1, 2, 3)))
    runs = random.choice((7, 9, 14)) if definition else 2
    steps = []
    for number in range(runs):
        if number >= min(5, runs - 1) and random.random() < 0.25:
            change = f"SET LOCAL ROLE NONE; {_change(random, schema, statement)}"
            actor = role if random.random() < 0.8 else random.choice((ROLE, "NONE"))
            steps.append(Step(Action.CHANGE, f"{change}; SET LOCAL ROLE {actor}"))
        elif number and random.random() < 0.25:
            steps.append(Step(Action.RESTART))
        row = _target(random, schema, usual, 0.1 if number < 5 else 0.4)
        steps.append(Step(Action.EXECUTE, _execution(statement, call, row)))
    if "FUNCTION" not in definition:
        explain = f"EXPLAIN (VERBOSE, ANALYZE {random.random() < 0.5}) "
        sql = _execution(statement, lambda values: explain + call(values), usual[0])
        steps.append(Step(Action.EXPLAIN, sql))
    return Case(statement, definition, role, tuple(steps))


def _delivery(random: Random, statement: Statement) -> tuple[str, Callable[[list[str]], str]]:
    """The definition, and what makes a call from the parameters' values."""
    text, types = statement.text, [parameter.type for parameter in statement.parameters]
    way = random.choices(("plain", "prepared", "plpgsql", "sql"), (2.5, 6, 1, 0.5))[0]
    if way == "plain":
        return "", lambda values: re.sub(r"\$(\d+)", lambda n: f"({values[int(n[1]) - 1]})", text)

    def listed(parts: list[str]) -> str:
        return f"({', '.join(parts)})" if parts else ""

    if way == "prepared":
        return f"PREPARE p{listed(types)} AS {text}", lambda values: f"EXECUTE p{listed(values)}"
    if way == "sql" and not statement.is_write:
        body = f"LANGUAGE sql AS $$ SELECT whole::text FROM ({text}) whole $$"
    elif statement.returns_rows:
        loop = f"FOR r IN {text} LOOP RETURN NEXT r::text; END LOOP"
        body = f"LANGUAGE plpgsql AS $$ DECLARE r record; BEGIN {loop}; END $$"
    else:
        body = f"LANGUAGE plpgsql AS $$ BEGIN {text}; RETURN NEXT found; END $$"
    is_stable = random.random() < 0.5 and not statement.is_write and " FOR " not in text
    return (
        f"CREATE FUNCTION f({', '.join(types)}) RETURNS SETOF text {'STABLE ' * is_stable}{body}",
        lambda values: f"SELECT * FROM f({', '.join(values)})",
    )


def _target(random: Random, schema: Schema, usual: list[Row], unusual_share: float) -> Row:
    row = random.choice(usual)
    if random.random() > unusual_share:
        return row
    other = random.choice(schema.rows)
    beyond = random.choice((schema.ranks.start - 2, schema.ranks.stop + 3))
    moved = (replace(row, rank=rank) for rank in (None, beyond, other.rank))
    return random.choice((other, other, replace(other, rank=row.rank), *moved))


def _execution(statement: Statement, call: Callable[[list[str]], str], row: Row) -> str:
    values = [f"({each.value(row)})::{each.type}" for each in statement.parameters]
    return f"SET LOCAL app.rank = {row.rank or 0}; {call(values)}"


def _change(random: Random, schema: Schema, statement: Statement) -> str:
    """Something that a kept plan must notice. Where it fails, it fails on both sides."""
    key, leaf = schema.key, random.choice(schema.leaves)
    partition = random.choice(schema.partitions)
    name, parent, bound = partition.name, partition.parent, partition.bound
    replacing = "CREATE OR REPLACE FUNCTION {} STABLE LANGUAGE sql AS $$ SELECT {} $$"
    chosen = key.literal(random.choice(schema.ranks))
    stored = "id, k, j, a, s, hidden"
    beyond = key.literal(schema.ranks.stop + 1)
    highest = replacing.format("highest() RETURNS int", random.randrange(4))
    detach = f"DELETE FROM c; ALTER TABLE {parent} DETACH PARTITION {name}"
    choices = {
        highest: 20 if re.search("highest|allowed", statement.text) else 0.1,
        replacing.format(f"chosen() RETURNS {key.name}", chosen): (
            10 if "chosen" in statement.text else 0.1
        ),
        # The path now finds another function first.
        f"{highest.replace('highest', 'public.highest')}; SET LOCAL search_path = public, app": (
            5 if "highest" in statement.text else 0.1
        ),
        "SET LOCAL timezone = 'Asia/Kolkata'": 3 if key.is_time else 0.1,
        "CREATE RULE soft AS ON DELETE TO t DO INSTEAD SELECT old.id": (
            5 if statement.kind == "delete" and not statement.returns_rows else 0
        ),
        f"TRUNCATE {name} CASCADE": 1,
        detach: 2,
        f"{detach}; CREATE TABLE fresh PARTITION OF {parent} {bound};"
        f" INSERT INTO t ({stored}) SELECT {stored} FROM {name} WHERE id % 2 = 0": 2,
        # Takes a key away from the default partition, if there is one.
        f"DELETE FROM t WHERE k = {beyond}; CREATE TABLE extra PARTITION OF t FOR VALUES "
        + (f"IN ({beyond})" if " IN " in schema.partitions[0].bound else _from(schema, beyond))
        + f"; INSERT INTO t (id, k, j) VALUES (7000, {beyond}, 0)": 1,
        f"UPDATE {leaf} SET a = 0 WHERE a IS NULL; ALTER TABLE {leaf} ALTER a SET NOT NULL": 1,
        f"DELETE FROM {leaf} WHERE a > 4; ALTER TABLE {leaf} ADD CHECK (a <= 4)": 1,
        "UPDATE t SET a = 9 - a WHERE id % 2 = 0": 1,
        "UPDATE o SET k = (SELECT max(k) FROM t) WHERE n = 0": 1,
        f"CREATE INDEX ON {leaf} (k, a)": 1,
        "ALTER TABLE t DROP CONSTRAINT t_key CASCADE": 0.5,
        "ALTER TABLE t ADD extra int DEFAULT 1; ALTER TABLE t DROP extra": 0.5,
        "ALTER POLICY own ON t USING (a < 5 AND NOT hidden)": 2 * schema.has_policy,
        f"REVOKE ALL ON t FROM {ROLE}": 0.5,
        f"ANALYZE {name}": 0.5,
        "DISCARD PLANS": 0.3,
    }
    return random.choices(list(choices), list(choices.values()))[0]


def _from(schema: Schema, low: str) -> str:
    return f"FROM ({low}) TO ({schema.key.literal(schema.ranks.stop + 2)})"

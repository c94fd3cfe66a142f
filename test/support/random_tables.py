"""Seeded random tables with one index of several columns, and conditions on them."""

import os
from dataclasses import dataclass

# Each type's value for the integer {n}. Different integers may give equal values.
TYPES = {
    "int2": "({n} - 40)::int2",
    "int4": "({n} * 1000 - 5000)::int4",
    "int8": "{n}::int8 * 4000000000",
    "bool": "({n} % 2 = 0)",
    "float8": "({n} / 4.0 - 1)::float8",
    "numeric": "({n} * 0.25)::numeric(9, 2)",
    "date": "(date '1999-12-25' + {n})",
    "timestamptz": "(timestamptz '1999-12-31' + {n} * interval '5 hours')",
    "uuid": "md5({n}::text)::uuid",
    "text": "(repeat('k', {n} % 4 * 30) || {n})",
    "char": "({n}::text)::char(6)",
    "bytea": "int4send({n})",
    "inet": "(inet '10.0.0.0' + {n})",
}
ROWS = 4000
SEEDS = range(int(os.environ.get("RANDOM_TABLES", "12")))


@dataclass
class Column:
    name: str
    type_name: str
    values: int
    descending: bool
    nulls_first: bool

    def order(self, backward=False):
        direction = "DESC" if self.descending != backward else "ASC"
        return (
            f"{self.name} {direction} NULLS {'FIRST' if self.nulls_first != backward else 'LAST'}"
        )

    def constant(self, rng):
        return TYPES[self.type_name].format(n=f"({rng.randint(-1, self.values)})")


def create_table(db, rng):
    """Create t and its index, and return the index's columns. The last of them, id, is unique."""
    columns = [
        Column(name, rng.choice(list(TYPES)), rng.choice([2, 5, 30, 600]), *coins(rng, 2))
        for name in "abc"[: rng.randint(2, 3)]
    ]
    db.execute("SELECT setseed(%s)", [rng.random()])
    # A power makes some groups far larger than others.
    numbers = ", ".join(
        f"CASE WHEN random() >= {rng.choice([0, 0.02, 0.4])} THEN "
        f"floor(random() ^ {rng.choice([1, 4])} * {column.values})::int END AS {column.name}"
        for column in columns
    )
    typed = ", ".join(f"{TYPES[c.type_name].format(n=c.name)} AS {c.name}" for c in columns)
    columns.append(Column("id", "int4", ROWS, *coins(rng, 2)))
    db.execute(f"""
        DROP TABLE IF EXISTS t;
        CREATE TABLE t AS SELECT {typed}, {TYPES["int4"].format(n="g")} AS id, g % 7 AS payload
        FROM (SELECT g, {numbers} FROM generate_series(1, {ROWS}) g) s;
        CREATE INDEX ON t ({order_by(columns)}) WITH (fillfactor = {rng.choice([10, 30, 90])})""")
    db.execute("VACUUM ANALYZE t")
    if rng.random() < 0.5:
        db.execute(f"DELETE FROM t WHERE {condition_on(columns[0], rng)} AND payload > 0")
        db.execute("UPDATE t SET id = id + 1 WHERE payload = 3")
    return columns


def coins(rng, count):
    return [rng.random() < 0.5 for _ in range(count)]


def order_by(columns, backward=False):
    return ", ".join(column.order(backward) for column in columns)


def condition_on(column, rng):
    name = column.name
    one, two = column.constant(rng), column.constant(rng)
    several = ", ".join(column.constant(rng) for _ in range(rng.choice([2, 5, 40])))
    return rng.choice(
        [
            f"{name} = {one}",
            f"{name} = {one}",
            f"{name} {rng.choice(['<', '<=', '>', '>='])} {one}",
            f"{name} > least({one}, {two}) AND {name} <= greatest({one}, {two})",
            f"{name} = ANY (ARRAY[{several}, NULL])",
            f"{name} {rng.choice(['<', '>='])} ANY (ARRAY[{one}, {two}])",
            f"{name} IS {rng.choice(['', 'NOT'])} NULL",
        ]
    )


def row_comparison(columns, rng):
    start = rng.randrange(len(columns) - 1)
    members = columns[start : rng.randint(start + 2, len(columns))]
    names = ", ".join(member.name for member in members)
    constants = ", ".join(member.constant(rng) for member in members)
    return f"({names}) {rng.choice(['<', '<=', '>', '>='])} ({constants})"


def random_condition(columns, rng):
    """One to three conditions joined by AND, which may repeat a column or leave any out."""
    parts = [
        row_comparison(columns, rng)
        if rng.random() < 0.15
        else condition_on(rng.choice(columns), rng)
        for _ in range(rng.choice([1, 1, 2, 2, 3]))
    ]
    return " AND ".join(parts)

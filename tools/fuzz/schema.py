"""A random table named t with one index, and random changes to its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from random import Random

from tools.fuzz.disorder import RECONNECT, Disorder
from tools.fuzz.values import INTEGERS, RELATIVES, WIDE, Type, quoted

SCRAMBLE = "SELECT scramble_cache"

_ROW_COUNTS = (0, 3, 60, 150, 150, 300, 300, 300, 600, 600, 1200, 3000)
_DISORDERED_ROW_COUNTS = (300, 1200, 3000, 3000)
_INSERT_BATCH = 150


@dataclass
class Column:
    name: str
    type: Type
    ranks: list[int]
    collation: str = ""
    null_share: float = 0
    extreme_share: float = 0
    # The rest describes the column's place in the index.
    expression: str = ""
    is_descending: bool = False
    nulls_first: bool = False
    # Any but the default has operators such as ~<~.
    operator_class: str = ""

    @property
    def key(self) -> str:
        return self.expression or self.name

    @property
    def definition(self) -> str:
        return f"{self.name} {self.type.name} {self.collation}".strip()

    def operator(self, usual: str) -> str:
        return f"~{usual}~" if self.operator_class and usual != "=" else usual

    def ordering(self, backward: bool) -> str:
        descending = self.is_descending != backward
        direction = "DESC" if descending else "ASC"
        if self.operator_class:
            direction = f"USING {self.operator('>' if descending else '<')}"
        return f"{self.key} {direction} NULLS {'FIRST' if self.nulls_first != backward else 'LAST'}"

    def index_element(self) -> str:
        operators = f" {self.operator_class}".rstrip()
        direction = "DESC" if self.is_descending else "ASC"
        return (
            f"({self.key}){operators} {direction} NULLS {'FIRST' if self.nulls_first else 'LAST'}"
        )

    def stored_value(self, random: Random, place: int) -> str | None:
        chance = random.random()
        if chance < self.null_share:
            return None
        if chance > 1 - self.extreme_share:
            return random.choice(self.type.extremes)
        return self.type.value(self.ranks[place])

    def constant_type(self, random: Random) -> Type:
        """The column's own type, or sometimes another that its operator family accepts."""
        if self.type.family in RELATIVES and random.random() < 0.25:
            return random.choice(RELATIVES[self.type.family])
        return self.type

    def constant(self, random: Random, place: int, type: Type) -> str:
        """A literal at or near the value that has this place among the column's values."""
        chance = random.random()
        if chance < 0.015:
            return "NULL"
        if chance < 0.07:
            return quoted(random.choice(type.extremes))
        rank = self.ranks[max(0, min(place, len(self.ranks) - 1))]
        return quoted(type.value(rank + (random.choice((-1, 1)) if chance < 0.2 else 0)))


@dataclass
class Table:
    columns: list[Column]
    keys: list[Column]
    included: list[Column]
    predicate: str = ""
    disorder: Disorder | None = None
    disordered: Column | None = None
    partition_keys: list[Column] = field(default_factory=list)
    # For each row inserted, the place of its value in each column's ranks.
    places: list[dict[str, int]] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)

    def random_places(self, random: Random) -> dict[str, int]:
        return {column.name: random.randrange(len(column.ranks)) for column in self.columns}


def make_table(
    random: Random, types: Sequence[Type], collations: Sequence[str], disorder: Disorder | None
) -> Table:
    rows = random.choice(_DISORDERED_ROW_COUNTS if disorder else _ROW_COUNTS)
    count = random.choice((1, 2, 2, 2, 3, 3, 4))
    keys = [_column(random, f"c{number}", rows, types, collations) for number in range(count)]
    disordered = _disorder_column(random, keys, rows, disorder) if disorder else None
    other = _column(random, "other", rows, types, collations)
    serial = Column("id", INTEGERS[1], list(range(max(rows, 1))))
    table = Table([serial, *keys, other], keys, [other] if random.random() < 0.2 else [])
    if disorder:
        table.disorder, table.disordered = disorder, disordered
        table.statements += disorder.before
    is_unique = random.random() < 0.2
    if is_unique:
        table.keys = [*keys, serial]
    if random.random() < 0.08:
        table.predicate = "id % 4 <> 1"

    definitions = ", ".join(column.definition for column in table.columns)
    if random.random() < 0.2 and not (disorder and disorder.is_flip):
        _partition(random, table, definitions)
        is_unique = False
    else:
        # A temporary table would not outlive the reconnection.
        kind = random.choices(("", "UNLOGGED", "TEMPORARY"), (8, 1, 0 if disorder else 1))[0]
        table.statements.append(f"CREATE {kind} TABLE t ({definitions})")

    # Rows that come after the index split its pages; those before it are packed by the build.
    early_rows = random.choice((rows, rows, rows // 2, 0))
    table.statements += _inserts(random, table, early_rows)
    table.statements.append(_create_index(random, table, is_unique))
    table.statements += _inserts(random, table, rows - early_rows)
    table.statements += random.choice((["VACUUM ANALYZE t"], ["VACUUM ANALYZE t"], ["ANALYZE t"]))
    if disorder and disordered:
        table.statements += [_flip(table)] if disorder.is_flip else disorder.after
        table.statements.append(RECONNECT)
        # Some values are first inserted under the new order.
        disordered.ranks += _ranks(random, disordered.type.reach, random.choice((1, 5, 40)))
    return table


def make_changes(random: Random, table: Table, can_scramble: bool) -> list[str]:
    """Statements that leave dead entries, split or delete pages, and so outdate the cache."""
    column = random.choice(table.keys[:2])
    place = random.randrange(len(column.ranks))
    low, high = (column.constant(random, place + step, column.type) for step in (0, 40))
    some = f"id % {random.randint(3, 9)} = {random.randrange(3)}"
    inserted = _inserts(random, table, 1 + len(table.columns[0].ranks) // 3)
    # Drawn on every build, so that a seed's other choices do not depend on the build.
    scramble = f"{SCRAMBLE}({random.randrange(10**6)}, {random.choice((0.001, 0.02, 0.3))})"
    choices = (
        inserted,
        [f"DELETE FROM t WHERE {some}"],
        [f"UPDATE t SET id = id + 1000000 WHERE {some}"],
        [f"UPDATE t SET other = other WHERE {some}"],
        [f"DELETE FROM t WHERE {column.key} BETWEEN {low} AND {high} AND id > 20", "VACUUM t"],
        ["VACUUM (INDEX_CLEANUP ON) t"],
        ["REINDEX TABLE t"],
        [scramble] if can_scramble else [],
    )
    inserts, reindexes = (12, 0) if table.disorder else (4, 0.5)
    return random.choices(choices, (inserts, 3, 2, 1, 2, 3, reindexes, 0.7))[0]


def _column(
    random: Random, name: str, rows: int, types: Sequence[Type], collations: Sequence[str]
) -> Column:
    type = random.choice(random.choices((types, INTEGERS, WIDE), (12, 7, 1))[0])
    distinct = max(1, random.choice((1, 2, 5, 12, 40, rows // 8, rows // 2, rows, 2 * rows)))
    column = Column(name, type, _ranks(random, type.reach, distinct))
    column.null_share = random.choice((0, 0, 0, 0.02, 0.2, 0.6))
    column.extreme_share = random.choice((0, 0, 0.02, 0.2))
    column.is_descending = random.random() < 0.25
    column.nulls_first = column.is_descending != (random.random() < 0.2)
    # A name's literals carry the C collation, and its hash function ignores any other.
    if type.is_text and type.name != "name" and random.random() < 0.6:
        column.collation = f'COLLATE "{random.choice(collations)}"'
    if type.name == "text" and "ignore_case" not in column.collation:
        column.operator_class = "text_pattern_ops" if random.random() < 0.15 else ""
    if random.random() < 0.05:
        column.expression = f"nullif({name}, {quoted(type.value(column.ranks[0]))})"
    return column


def _disorder_column(random: Random, keys: list[Column], rows: int, disorder: Disorder) -> Column:
    """Remake one of the keys. Most often it leads, and each of its groups fills many leaves."""
    number = 0 if random.random() < 0.7 else random.randrange(len(keys))
    column = keys[number]
    if disorder.type:
        column = replace(column, type=disorder.type, expression="")
        column.collation, column.operator_class = disorder.collation, disorder.operator_class
    distinct = random.choice((5, 12, 12, 40, rows // 8, rows))
    column.ranks = _ranks(random, column.type.reach, distinct)
    keys[number] = column
    return column


def _flip(table: Table) -> str:
    flags = " ".join(
        str((column.is_descending != (column is table.disordered)) + 2 * column.nulls_first)
        for column in table.keys
    )
    return f"UPDATE pg_index SET indoption = '{flags}' WHERE indrelid = 't'::regclass"


def _ranks(random: Random, reach: int, count: int) -> list[int]:
    """Sorted ranks: dense, evenly spaced, uniform, skewed, or in two clusters far apart."""
    step = random.choice((1, 1, 7, max(1, reach // count)))
    start = random.choice((0, -step * count // 2, reach - step * (count - 1), -reach))
    shapes = (
        lambda n: start + n * step,
        lambda n: start + n * step,
        lambda n: random.randint(-reach, reach),
        lambda n: int(reach ** random.random()),
        lambda n: n if n % 5 else reach - n,
    )
    shape = random.choice(shapes)
    return sorted({max(-reach, min(shape(n), reach)) for n in range(count)})


def _create_index(random: Random, table: Table, is_unique: bool) -> str:
    elements = ", ".join(column.index_element() for column in table.keys)
    fillfactor = random.choice((10, 10, 10, 10, 30, 90, 100))
    deduplicate = random.choice(("on", "off"))
    return (
        f"CREATE {'UNIQUE ' if is_unique else ''}INDEX ON t ({elements})"
        + "".join(f" INCLUDE ({column.name})" for column in table.included)
        + f" WITH (fillfactor = {fillfactor}, deduplicate_items = {deduplicate})"
        + (f" WHERE {table.predicate}" if table.predicate else "")
    )


def _inserts(random: Random, table: Table, count: int) -> list[str]:
    rows = []
    for _ in range(count):
        places = {**table.random_places(random), "id": len(table.places)}
        table.places.append(places)
        values = [quoted(c.stored_value(random, places[c.name])) for c in table.columns[1:]]
        rows.append(f"({places['id']}, {', '.join(values)})")
    batches = (rows[start : start + _INSERT_BATCH] for start in range(0, count, _INSERT_BATCH))
    return [f"INSERT INTO t VALUES {', '.join(batch)}" for batch in batches]


def _partition(random: Random, table: Table, definitions: str) -> None:
    clause, bounds = _partitioning(random, table)
    table.statements.append(f"CREATE TABLE t ({definitions}) {clause}")
    for number, bound in enumerate(bounds):
        name, chance = f"t_{number}", random.random()
        if chance < 0.15:
            clause, lower_bounds = _partitioning(random, table)
            table.statements.append(f"CREATE TABLE {name} PARTITION OF t {bound} {clause}")
            for lower, lower_bound in enumerate(lower_bounds):
                table.statements.append(
                    f"CREATE TABLE {name}_{lower} PARTITION OF {name} {lower_bound}"
                )
        elif chance < 0.3:
            reordered = ", ".join(column.definition for column in reversed(table.columns))
            table.statements.append(
                f"CREATE TABLE {name} (gone int, {reordered}); ALTER TABLE {name} DROP gone;"
                f" ALTER TABLE t ATTACH PARTITION {name} {bound}"
            )
        else:
            table.statements.append(f"CREATE TABLE {name} PARTITION OF t {bound}")
        if random.random() < 0.1:
            table.statements.append(f"CREATE INDEX ON {name} (id)")


def _partitioning(random: Random, table: Table) -> tuple[str, list[str]]:
    """A PARTITION BY clause, and bounds that leave no row without a partition."""
    columns = [column for column in table.columns if column is not table.disordered]
    leads = random.random() < 0.6 and table.keys[0] is not table.disordered
    first = table.keys[0] if leads else random.choice(columns)
    second = random.choice(columns)
    count = random.randint(2, 6)
    chosen = sorted(random.sample(first.ranks, min(len(first.ranks), count * 2)))
    values = [quoted(first.type.value(rank)) for rank in chosen]
    table.partition_keys.append(first)

    strategy = random.choice(("HASH", "LIST", "RANGE", "RANGE", "PAIR"))
    if strategy == "HASH" or not first.type.is_monotonic:
        bounds = [f"FOR VALUES WITH (MODULUS {count}, REMAINDER {n})" for n in range(count)]
        return f"PARTITION BY HASH (({first.key}))", bounds
    if strategy == "LIST":
        values += ["NULL"] * random.randrange(2)
        groups = [values[n::count] for n in range(count) if values[n::count]]
        bounds = [f"FOR VALUES IN ({', '.join(group)})" for group in groups]
        return f"PARTITION BY LIST (({first.key}))", [*bounds, "DEFAULT"]

    key = f"({first.key})"
    points = ["MINVALUE"] * random.randrange(2) + values[::2] + ["MAXVALUE"] * random.randrange(2)
    if strategy == "PAIR":
        table.partition_keys.append(second)
        key += f", ({second.key})"
        middle = quoted(second.type.value(random.choice(second.ranks)))
        tails = ("MINVALUE", "MAXVALUE", middle)
        points = [f"{p}, {p if p.endswith('VALUE') else random.choice(tails)}" for p in points]
    bounds = [f"FOR VALUES FROM ({low}) TO ({high})" for low, high in pairwise(points)]
    return f"PARTITION BY RANGE ({key})", [*bounds, "DEFAULT"]

"""Table t, with ties and NULLs in its indexes; tables w and u to join it with; and changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from tools.fuzz.values import INTEGERS, RELATIVES, Type, quoted

OWNERS = 6
# Column f is in no index, and takes this many values at random.
FILTER_VALUES = 100

_KEY_NAMES = "abcd"
_CARDINALITIES = {"a": (2, 5, 12, 40, 150), "b": (2, 4, 30, 600), "c": (3, 40, 600), "d": (2, 600)}
_DIRECTIONS = ((False, False), (True, True), (False, True), (True, False))


@dataclass(frozen=True)
class Column:
    name: str
    type: Type
    collation: str
    values: Sequence[str]
    null_percent: int = 0
    is_not_null: bool = False

    @property
    def definition(self) -> str:
        return f"{self.name} {self.type.name}{self.collation}{' NOT NULL' * self.is_not_null}"


@dataclass(frozen=True)
class Key:
    """A column of an index, or of an ORDER BY."""

    column: Column
    is_descending: bool = False
    nulls_first: bool = False

    @property
    def order(self) -> str:
        way = "DESC" if self.is_descending else "ASC"
        return f"{way} NULLS {'FIRST' if self.nulls_first else 'LAST'}"

    def reversed(self) -> "Key":
        return Key(self.column, not self.is_descending, not self.nulls_first)


@dataclass(frozen=True)
class Index:
    keys: Sequence[Key]
    predicate: str


@dataclass(frozen=True)
class Schema:
    rows: int
    columns: Sequence[Column]
    indexes: Sequence[Index]
    # For each column of t, the expression that fills it from the integer g.
    fillers: Sequence[str]
    is_partitioned: bool
    statements: Sequence[str]


def random_key(random: Random, column: Column) -> Key:
    return Key(column, *random.choices(_DIRECTIONS, (8, 3, 1, 1))[0])


def relative_of(random: Random, own: Type) -> Type:
    """Now and then another type, which an index on this one can be searched with."""
    if own.family in RELATIVES and random.random() < 0.3:
        return random.choice(RELATIVES[own.family])
    return own


def make_schema(random: Random, types: Sequence[Type], collations: Sequence[str]) -> Schema:
    rows = random.choice((1500, 3000, 6000))
    keys = [_make_column(random, name, types, collations) for name in _KEY_NAMES]
    serial = Column("id", INTEGERS[1], "", [str(n) for n in range(0, rows, 37)], 0, True)
    fillers = [*(_filler(random, column, rows) for column in keys), "g"]
    fillers += [f"{_hash(random)} % {FILTER_VALUES}", f"repeat('x', {random.choice((1, 1, 200))})"]
    columns = [*keys, serial]
    definitions = [*(column.definition for column in columns), "f int", "pad text"]
    scheme = random.choices((None, "HASH (a)", "HASH (b)", "RANGE (id)"), (9, 1, 1, 1))[0]

    statements = ["DROP TABLE IF EXISTS t, w, u", *_create(random, definitions, scheme, rows)]
    statements.append(_insert(fillers, 1, rows))
    indexes = [_make_index(random, columns) for _ in range(random.choice((1, 1, 2)))]
    statements += (_create_index(random, index) for index in indexes)
    statements += _joined_tables(random, keys)
    statements.append("VACUUM ANALYZE t, w, u" if random.random() < 0.85 else "ANALYZE t, w, u")
    return Schema(rows, columns, indexes, fillers, scheme is not None, statements)


def make_changes(random: Random, schema: Schema) -> list[str]:
    """Leaves dead entries, pages that are not all-visible, and statistics that mislead."""
    low = random.randrange(schema.rows)
    some = f"id BETWEEN {low} AND {low + random.choice((20, schema.rows // 5))}"
    key = random.choice(schema.columns[:3])
    moved = schema.fillers[schema.columns.index(key)]
    choices = (
        [f"DELETE FROM t WHERE {some}"],
        [f"DELETE FROM t WHERE {key.name} = {quoted(random.choice(key.values))} AND f > 2"],
        [f"UPDATE t SET f = (f + 1) % {FILTER_VALUES} WHERE {some}"],
        [f"UPDATE t SET {key.name} = (SELECT {moved} FROM (SELECT id * 3 g) s) WHERE {some}"],
        [_insert(schema.fillers, low, low + schema.rows // 4)],
        ["BEGIN", _insert(schema.fillers, low, low + 400), "ROLLBACK"],
        ["UPDATE t SET f = 99 WHERE id % 40 <> 0", "VACUUM t"],
        ["VACUUM t"],
        ["VACUUM ANALYZE t"],
    )
    return [statement for _ in range(2) for statement in random.choice(choices)]


def _make_column(
    random: Random, name: str, types: Sequence[Type], collations: Sequence[str]
) -> Column:
    # The last of these two has equal values that print differently.
    usual = [each for each in types if each.name in ("text", "numeric")]
    own = random.choice(random.choices((INTEGERS, usual, types), (4, 2, 4))[0])
    count = random.choice(_CARDINALITIES[name])
    ranks = range(-(count // 2), count - count // 2)
    values = list(dict.fromkeys(own.value(rank) for rank in ranks))
    if random.random() < 0.4:
        values += own.extremes
    # Four such values would not fit in an index entry.
    if len(values[0]) > 300:
        values = values[:60]
    has_collation = own.is_text and own.name != "name" and random.random() < 0.6
    collation = f' COLLATE "{random.choice(collations)}"' if has_collation else ""
    nulls = random.choice((0, 0, 1, 10, 60))
    return Column(name, own, collation, values, nulls, not nulls and random.random() < 0.5)


def _hash(random: Random) -> str:
    return f"(hashint4(g + {random.randrange(10**6)}) & 2147483647)"


def _pick(values: Sequence[str], own: Type, position: str) -> str:
    """Position counts from 0, and wraps around."""
    listed = ", ".join(map(quoted, values))
    return f"(ARRAY[{listed}]::{own.name}[])[1 + ({position}) % {len(values)}]"


def _filler(random: Random, column: Column, rows: int) -> str:
    count = len(column.values)
    uniform = _hash(random)
    skewed = f"{uniform} % (1 + {_hash(random)} % {count})"
    ascending = f"g * {count} / {rows}"
    value = _pick(column.values, column.type, random.choice((uniform, uniform, skewed, ascending)))
    return f"CASE WHEN {_hash(random)} % 100 >= {column.null_percent} THEN {value} END"


def _insert(fillers: Sequence[str], first: int, last: int) -> str:
    return f"INSERT INTO t SELECT {', '.join(fillers)} FROM generate_series({first}, {last}) g"


def _create(random: Random, columns: Sequence[str], scheme: str | None, rows: int) -> list[str]:
    table = f"CREATE TABLE t ({', '.join(columns)})"
    if scheme is None:
        return [table]
    count = random.choice((2, 3, 5))
    edges = ["MINVALUE", *(str(rows * n // count) for n in range(1, count)), "MAXVALUE"]
    statements = [f"{table} PARTITION BY {scheme}"]
    for n in range(count):
        bounds = f"WITH (MODULUS {count}, REMAINDER {n})"
        if scheme.startswith("RANGE"):
            bounds = f"FROM ({edges[n]}) TO ({edges[n + 1]})"
        statements += (
            f"CREATE TABLE t_{n} ({', '.join(random.sample(columns, len(columns)))})",
            f"ALTER TABLE t ATTACH PARTITION t_{n} FOR VALUES {bounds}",
        )
    return statements


def _make_index(random: Random, columns: Sequence[Column]) -> Index:
    layouts = ("ab", "ab", "abc", "abc", "abi", "abci", "abcd", "ac", "aci", "bc", "bac", "c", "ci")
    by_letter = {column.name[0]: column for column in columns}
    keys = [random_key(random, by_letter[letter]) for letter in random.choice(layouts)]
    return Index(keys, "f < 80" if random.random() < 0.1 else "")


def _create_index(random: Random, index: Index) -> str:
    keys = ", ".join(f"{key.column.name} {key.order}" for key in index.keys)
    included = random.choices(("", " INCLUDE (id)", " INCLUDE (pad, f)"), (6, 1, 1))[0]
    # Stock fails an assertion on equal keys of unlike padding, unless the index cannot deduplicate.
    if any(key.column.type.name == "bpchar" for key in index.keys):
        included = included or " INCLUDE (id)"
    options = f"fillfactor = {random.choice((10, 30, 90, 100))}"
    where = f" WHERE {index.predicate}" if index.predicate else ""
    return f"CREATE INDEX ON t ({keys}){included} WITH ({options}){where}"


def _joined_tables(random: Random, keys: Sequence[Column]) -> list[str]:
    """Table w has a few of the values of each key for each owner. Table u has most values of f."""
    definitions, fillers = [], []
    for column in keys:
        own = random.choice(INTEGERS[1:]) if column.type in INTEGERS[:2] else column.type
        definitions.append(f"{column.name} {own.name}{column.collation}")
        fillers.append(f"CASE WHEN g % 11 > 0 THEN {_pick(column.values, own, _hash(random))} END")
    count = OWNERS * random.choice((2, 5, 12))
    return [
        f"CREATE TABLE w (tag int PRIMARY KEY, owner int, {', '.join(definitions)})",
        f"INSERT INTO w SELECT g, g % {OWNERS}, {', '.join(fillers)}"
        f" FROM generate_series(1, {count}) g",
        "CREATE TABLE u (f int PRIMARY KEY, note text)",
        f"INSERT INTO u SELECT g, 'n' || g FROM generate_series(3, {FILTER_VALUES}) g",
    ]

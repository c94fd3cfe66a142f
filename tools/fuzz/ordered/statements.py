"""A statement of each shape, with a query that says which of its answers are valid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

from tools.fuzz.ordered.schema import Index, Key, Schema, random_key
from tools.fuzz.ordered.sources import Source


@dataclass(frozen=True)
class Page:
    """The limit and the offset are numbers or parameters."""

    limit: str | None = None
    offset: str = "0"
    with_ties: bool = False

    @property
    def sql(self) -> str:
        offset = f" OFFSET {self.offset}" if self.offset != "0" else ""
        if self.limit is None:
            return offset
        if self.with_ties:
            return f"{offset} FETCH FIRST ({self.limit}) ROWS WITH TIES"
        return f" LIMIT {self.limit}{offset}"


@dataclass(frozen=True)
class Statement:
    shape: str
    sql: str
    # The rows that the statement may return if it has no limit, in order. Each has three more
    # columns in front: a number that it shares with the rows that may take its place, whether it
    # has a place of its own, and the value of the window function there.
    reference: str
    page: Page
    source: Source
    # Its first column is a window function.
    is_numbered: bool = False
    # Any of several equal values, such as 1.0 and 1.00, may stand for them all.
    is_grouped: bool = False


def make_statement(random: Random, schema: Schema) -> Statement:
    shapes: Sequence[Callable[[Random, Schema, Index], Statement]]
    shapes = (_merge, _nulls, _offset, _keyset, _extremes, _distinct_on, _window)
    shape = random.choices(shapes, (8, 2, 3, 4, 3, 3, 3))[0]
    return shape(random, schema, random.choice(schema.indexes))


def _merge(random: Random, schema: Schema, index: Index) -> Statement:
    prefix = _some_prefix(random, index)
    source = Source(random, schema, index, prefix)
    keys = _following_keys(random, schema, index, prefix, 0.2)
    if random.random() < 0.15:
        source.add_keyset(keys)
    for key in index.keys[:prefix]:
        if random.random() < 0.25:
            keys.insert(random.randint(0, len(keys)), random_key(random, key.column))
    _complicate(source, prefix)
    return _ordered("merge", source, keys, _page(source, (0, 0, 0, 0, 3, 150)))


def _nulls(random: Random, schema: Schema, index: Index) -> Statement:
    source = Source(random, schema, index, 0)
    _complicate(source, 0)
    keys = _following_keys(random, schema, index, 0, 1)
    return _ordered("nulls", source, keys, _page(source, (0, 0, 0, 20, 150)))


def _offset(random: Random, schema: Schema, index: Index) -> Statement:
    prefix = random.choice((0, 0, _some_prefix(random, index)))
    source = Source(random, schema, index, prefix)
    if random.random() < 0.3:
        source.restrict_range(index.keys[prefix].column)
    keys = _following_keys(random, schema, index, prefix, 0.15)
    offsets = (100, 101, 170, 333, 700, schema.rows - 5)
    return _ordered("offset", source, keys, _page(source, offsets))


def _keyset(random: Random, schema: Schema, index: Index) -> Statement:
    prefix = random.choice((0, 0, _some_prefix(random, index)))
    source = Source(random, schema, index, prefix)
    keys = _with_direction(random, index.keys[prefix:])
    if len(keys) == 1:
        keys.append(Key(schema.columns[-1]))
    keys = [key.reversed() if random.random() < 0.15 else key for key in keys]
    source.add_keyset(keys, is_late=random.random() < 0.7)
    return _ordered("keyset", source, keys, _page(source, (0,)))


def _extremes(random: Random, schema: Schema, index: Index) -> Statement:
    source, group, prefix = _grouped_source(random, schema, index)
    target = index.keys[prefix].column if random.random() < 0.9 else random.choice(schema.columns)
    functions = random.choice((["min"], ["max"], ["min", "max"], ["max", "min"], []))
    # These types have no min and max on some majors.
    if target.type.name in ("bool", "uuid", "bytea"):
        functions = []
    aggregates = [f"{function}(t.{target.name})" for function in functions]
    if random.random() < 0.1:
        others = ("count(*)", f"count(DISTINCT t.{target.name})", "max(t.f) FILTER (WHERE t.f < 9)")
        aggregates.append(random.choice(others))
    names = ", ".join(name for name, _ in group)
    body = f"{', '.join([names, *aggregates])} {source.sql} GROUP BY {names}"
    if aggregates and random.random() < 0.1:
        body += f" HAVING {aggregates[0]} IS NOT NULL"
    order, page = _order_by(group), _page_of_groups(source)
    reference = f"SELECT row_number() OVER ({order}), true, 0, {body} {order}"
    sql = f"SELECT {body} {order}{page.sql}"
    return Statement("extremes", sql, reference, page, source, is_grouped=True)


def _distinct_on(random: Random, schema: Schema, index: Index) -> Statement:
    source, group, prefix = _grouped_source(random, schema, index)
    keys = _following_keys(random, schema, index, prefix, 0.25)
    names, order = ", ".join(name for name, _ in group), _order_by([*group, *_terms(keys)])
    outputs, page = _outputs(source, keys), _page_of_groups(source)
    sql = f"SELECT DISTINCT ON ({names}) {outputs} {source.sql} {order}{page.sql}"
    window = f"PARTITION BY {names} {_order_by(_terms(keys))}"
    reference = _first_of_groups(source, outputs, group, keys, window, "row_number", "{} <= 1")
    return Statement("distinct on", sql, reference, page, source)


def _window(random: Random, schema: Schema, index: Index) -> Statement:
    source, group, prefix = _grouped_source(random, schema, index)
    keys = _following_keys(random, schema, index, prefix, 0.2)
    function = random.choice(("row_number", "row_number", "rank", "dense_rank"))
    count = source.number((0, 1, 1, 2, 3, 3, 10, 40))
    test = random.choice((f"{{}} <= {count}",) * 3 + (f"{{}} < {count}", f"{count} >= {{}}"))
    window = f"PARTITION BY {', '.join(name for name, _ in group)} {_order_by(_terms(keys))}"
    outputs = _outputs(source, keys)
    hidden = ", ".join(f"{name} AS g{n}" for n, (name, _) in enumerate(group))
    inner = f"SELECT {function}() OVER ({window}) AS n, {hidden}, {outputs} {source.sql}"
    order = _order_by([*((f"g{n}", way) for n, (_, way) in enumerate(group)), ("n", "ASC")])
    shown = ", ".join(f"o{n}" for n in range(outputs.count(" AS ")))
    sql = f"SELECT n, {shown} FROM ({inner}) ranked WHERE {test.format('n')} {order}"
    reference = _first_of_groups(source, outputs, group, keys, window, function, test)
    return Statement("window", sql, reference, Page(), source, is_numbered=True)


# An expression, and the words that follow it in ORDER BY.
_Term = tuple[str, str]


def _terms(keys: Sequence[Key]) -> list[_Term]:
    return [(f"t.{key.column.name}", key.order) for key in keys]


def _order_by(terms: Sequence[_Term]) -> str:
    return "ORDER BY " + ", ".join(f"{name} {way}" for name, way in terms)


def _some_prefix(random: Random, index: Index) -> int:
    return min(random.choice((1, 1, 1, 2, 2, 3)), len(index.keys) - 1)


def _with_direction(random: Random, keys: Sequence[Key]) -> list[Key]:
    return list(keys) if random.random() < 0.5 else [key.reversed() for key in keys]


def _following_keys(
    random: Random, schema: Schema, index: Index, prefix: int, moved_nulls: float
) -> list[Key]:
    """Some of the keys after the prefix, mostly as a scan in one direction gives them."""
    keys = _with_direction(random, index.keys[prefix : random.randint(prefix + 1, len(index.keys))])
    for position, key in enumerate(keys):
        if random.random() < (0.05 if position else moved_nulls):
            keys[position] = Key(key.column, key.is_descending, not key.nulls_first)
        elif position and random.random() < 0.07:
            keys[position] = key.reversed()
    if random.random() < 0.15:
        keys.append(random_key(random, random.choice(schema.columns)))
    return keys


def _complicate(source: Source, prefix: int) -> None:
    random = source.random
    if random.random() < 0.2:
        source.restrict_range(random.choice(source.index.keys[prefix:]).column)
    if random.random() < 0.35:
        source.add_filter()
    if random.random() < 0.15:
        source.add_lookup()


def _outputs(source: Source, keys: Sequence[Key]) -> str:
    """Columns o0, o1 and so on: the sort keys, the index's columns, or ones that need the table."""
    random = source.random
    indexed = [f"t.{key.column.name}" for key in source.index.keys]
    sorted_by = [name for name, _ in _terms(keys)]
    names = random.choice((sorted_by, indexed, indexed, ["t.id"], [*indexed, "t.id", "t.f"]))
    names = [*names, *(name for name in source.joined if random.random() < 0.6)]
    if random.random() < 0.1:
        names.append(random.choice(("t.ctid", "t.pad", "t.f + 1")))
    return ", ".join(f"{name} AS o{n}" for n, name in enumerate(names))


def _page(source: Source, offsets: Sequence[int]) -> Page:
    limit = source.number((1, 2, 5, 5, 20, 20, 60, 150, 500))
    return Page(limit, source.number(offsets), source.random.random() < 0.12)


def _page_of_groups(source: Source) -> Page:
    if source.random.random() < 0.8:
        return Page()
    return Page(source.number((1, 3, 20)), source.number((0, 0, 2)))


def _ordered(shape: str, source: Source, keys: Sequence[Key], page: Page) -> Statement:
    random = source.random
    order = _order_by(_terms(keys))
    body = f"{_outputs(source, keys)} {source.sql} {order}"
    lock = ""
    if not source.is_nullable and random.random() < 0.12:
        skip = " SKIP LOCKED" if not page.with_ties and random.random() < 0.5 else ""
        lock = f" FOR {random.choice(('UPDATE', 'SHARE'))} OF t{skip}"
    reference = (
        f"SELECT * FROM (SELECT rank() OVER ({order}) AS place, true, 0, {body}) s"
        f" WHERE place <= {page.limit} + {page.offset} ORDER BY place"
    )
    return Statement(shape, f"SELECT {body}{page.sql}{lock}", reference, page, source)


def _grouped_source(
    random: Random, schema: Schema, index: Index
) -> tuple[Source, list[_Term], int]:
    """A source, the terms that group its rows, and the length of the index's prefix."""
    prefix = _some_prefix(random, index)
    source = Source(random, schema, index, prefix)
    _complicate(source, prefix)
    keys = _with_direction(random, index.keys[: max(prefix, 1)])
    if len(keys) > 1 and random.random() < 0.3:
        del keys[random.randrange(len(keys))]
    group = _terms([random_key(random, k.column) if random.random() < 0.3 else k for k in keys])
    if source.joined and random.random() < 0.4:
        other = (random.choice(source.joined), "ASC")
        group = random.choice(([other], [other, *group], [*group, other]))
    return source, group, prefix


def _first_of_groups(
    source: Source,
    outputs: str,
    group: Sequence[_Term],
    keys: Sequence[Key],
    window: str,
    function: str,
    test: str,
) -> str:
    """The reference for the rows whose number within their group passes the test."""
    tied = "rank" if function == "row_number" else function
    inner = (
        f"SELECT rank() OVER ({_order_by([*group, *_terms(keys)])}) AS place,"
        f" {function}() OVER ({window}) AS n, {tied}() OVER ({window}) AS least, {outputs}"
        f" {source.sql} OFFSET 0"
    )
    shown = ", ".join(f"o{n}" for n in range(outputs.count(" AS ")))
    return (
        f"SELECT place, {test.format('n')}, n, {shown} FROM ({inner}) s"
        f" WHERE {test.format('least')} ORDER BY place, n"
    )

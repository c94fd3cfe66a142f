"""The FROM and WHERE clauses of a statement, and the parameters in them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random

from tools.fuzz.ordered.schema import OWNERS, Column, Index, Key, Schema, relative_of
from tools.fuzz.values import Type, quoted

# The planner takes this to keep 99.5% of the rows.
_GUESSED = "(CASE WHEN {} THEN 1 END) IS NOT NULL"


@dataclass
class Parameters:
    """The types of $1, $2 and so on, and how to draw a value for each."""

    types: list[str] = field(default_factory=list)
    draws: list[Callable[[], str]] = field(default_factory=list)

    def add(self, type_name: str, draw: Callable[[], str]) -> str:
        self.types.append(type_name)
        self.draws.append(draw)
        return f"${len(self.types)}"


class Source:
    """Rows of t for which the index's first columns form groups, perhaps under joins."""

    def __init__(self, random: Random, schema: Schema, index: Index, prefix: int) -> None:
        self.random = random
        self.schema = schema
        self.index = index
        self.parameters = Parameters()
        self.tables = "t"
        self.conditions = [f"t.{index.predicate}"] if index.predicate else []
        # Columns of the other tables.
        self.joined: list[str] = []
        self.has_keyset = False
        # Row locks cannot be had on the nullable side of a join.
        self.is_nullable = False
        for key in index.keys[:prefix]:
            self._restrict_group(key.column)

    @property
    def sql(self) -> str:
        where = f" WHERE {' AND '.join(self.conditions)}" if self.conditions else ""
        return f"FROM {self.tables}{where}"

    def number(self, choices: Sequence[int]) -> str:
        """A constant, or now and then a parameter."""
        if self.random.random() < 0.8:
            return str(self.random.choice(choices))
        return self.parameters.add("int8", lambda: str(self.random.choice(choices)))

    def restrict_range(self, column: Column) -> None:
        name = f"t.{column.name}"
        if self.random.random() < 0.25:
            self.conditions.append(f"{name} IS {self.random.choice(('NOT ', 'NOT ', ''))}NULL")
        else:
            operator = self.random.choice(("<", "<=", ">", ">=", "<>"))
            self.conditions.append(f"{name} {operator} {self._value(column)}")

    def add_filter(self) -> None:
        random = self.random
        few = f"t.f < {random.choice((1, 3, 10, 30))}"
        column = random.choice(self.index.keys).column
        kind = random.choices(("plain", "guessed", "on a key"), (2, 5, 2))[0]
        if kind == "on a key":
            # Whole stretches of the index fail it, so a scan can start well and go on badly.
            few = f"t.{column.name} {random.choice('<>')} {self._value(column)} OR t.f < 2"
        self.conditions.append(few if kind == "plain" else _GUESSED.format(few))

    def add_lookup(self) -> None:
        """A join on a column that is in no index."""
        kind = self.random.choice(("JOIN", "LEFT JOIN", "EXISTS", "NOT EXISTS"))
        if kind.endswith("JOIN"):
            self.tables += f" {kind} u ON u.f = t.f"
            self.joined.append("u.note")
        else:
            self.conditions.append(f"{kind} (SELECT FROM u WHERE u.f = t.f AND u.f % 3 = 0)")

    def add_keyset(self, keys: Sequence[Key], is_late: bool = False) -> None:
        """The rows after some row in this order, spelled with OR. A few spellings are askew."""
        random = self.random
        terms = [
            (f"t.{key.column.name}", "<" if key.is_descending else ">", self._value(key.column))
            for key in keys
        ]

        if is_late:
            terms[0] = (*terms[0][:2], self._late_value(keys[0]))

        def beyond(position: int) -> str:
            name, operator, value = terms[position]
            if random.random() < (0.4 if position == len(terms) - 1 else 0.05):
                operator += "="
            if random.random() < 0.05:
                value = self._value(keys[position].column)
            if random.random() < 0.1:
                return f"({name} {operator} {value} OR {name} IS NULL)"
            if random.random() < 0.15:
                return f"{value} {operator.translate(str.maketrans('<>', '><'))} {name}"
            return f"{name} {operator} {value}"

        equal = [f"{name} = {value}" for name, _, value in terms]
        if random.random() < 0.5:
            arms = [" AND ".join([*equal[:n], beyond(n)]) for n in range(len(terms))]
            condition = " OR ".join(random.sample(arms, len(arms)))
        else:
            condition = beyond(len(terms) - 1)
            for n in reversed(range(len(terms) - 1)):
                condition = f"{beyond(n)} OR {equal[n]} AND ({condition})"
        self.conditions.append(f"({condition})")
        self.has_keyset = True

    def _restrict_group(self, column: Column) -> None:
        random, name = self.random, f"t.{column.name}"
        kinds = ("omitted", "list", "array", "equal", "range", "join")
        can_join = column.name != "id" and not self.joined
        kind = random.choices(kinds, (3, 3, 2, 2, 1, 4 * can_join))[0]
        if kind == "list":
            own = relative_of(random, column.type)
            items = [self._literal(column, own) for _ in range(random.choice((2, 3, 8, 30)))]
            arms = [f"{name} IN ({', '.join(items)})"]
            while random.random() < 0.25:
                operator = random.choices(("=", "<>", ">"), (8, 1, 1))[0]
                arms.append(
                    random.choice(
                        (
                            f"{name} = {self._value(column)}",
                            f"{name} {operator} ANY (ARRAY[{self._literal(column, own)}])",
                            f"{name} {operator} ALL (ARRAY[{', '.join(items[:2])}])",
                        )
                    )
                )
            self.conditions.append(f"({' OR '.join(arms)})")
        elif kind == "array":
            own = relative_of(random, column.type)
            array = self.parameters.add(f"{own.name}[]", lambda: self._array(column, own))
            self.conditions.append(f"{name} = ANY ({array})")
        elif kind == "equal":
            self.conditions.append(f"{name} = {self._value(column)}")
        elif kind == "range":
            self.restrict_range(column)
        elif kind == "join":
            self._join(column.name)

    def _join(self, name: str) -> None:
        random = self.random
        owner = self.parameters.add("int", lambda: str(random.randrange(OWNERS + 1)))
        owned, matching = f"w.owner = {owner}", f"w.{name} = t.{name}"
        values = f"SELECT w.{name} FROM w WHERE {owned}"
        kind = random.choices(("semi", "inner", "left", "right"), (4, 4, 1, 1))[0]
        if kind == "semi":
            spellings = (
                f"t.{name} IN ({values})",
                f"t.{name} = ANY (ARRAY({values}))",
                f"EXISTS (SELECT FROM w WHERE {owned} AND {matching})",
            )
            self.conditions.append(random.choice(spellings))
            return
        self.joined += ["w.tag", f"w.{name}"]
        if kind == "right":
            self.tables = f"w LEFT JOIN t ON {matching}"
            self.conditions.append(owned)
            self.is_nullable = True
        else:
            self.tables += f" {kind.upper()} JOIN w ON {matching} AND {owned}"

    def _value(self, column: Column) -> str:
        own = relative_of(self.random, column.type)
        return self.parameters.add(own.name, lambda: self._literal(column, own))

    def _late_value(self, key: Key) -> str:
        """One near the end of the order, for which stock would rather sort the rows after it."""
        own, values = key.column.type, key.column.values
        ranked = [value for value in values if value not in own.extremes] or values
        count = len(ranked) // 4 + 1
        late = ranked[:count] if key.is_descending else ranked[-count:]
        return self.parameters.add(
            own.name, lambda: f"{quoted(self.random.choice(late))}::{own.name}"
        )

    def _literal(self, column: Column, own: Type) -> str:
        random = self.random
        if random.random() < 0.03:
            return f"NULL::{own.name}"
        if random.random() < 0.05:
            text = random.choice(own.extremes)
        elif own == column.type:
            text = random.choice(column.values)
        else:
            reach = min(len(column.values), 600) // 2
            text = own.value(random.randint(-reach, reach))
        return f"{quoted(text)}::{own.name}"

    def _array(self, column: Column, own: Type) -> str:
        count = self.random.choice((0, 1, 2, 3, 3, 8, 8, 30))
        items = ", ".join(self._literal(column, own) for _ in range(count))
        return f"{'NULL' if self.random.random() < 0.03 else f'ARRAY[{items}]'}::{own.name}[]"

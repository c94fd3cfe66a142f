"""Random conditions on t, and the ways in which their values reach the server."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from tools.fuzz.partitions.schema import Row, Schema

# Each is true of every row without reaching its {}, but the planner cannot know that.
_GUARDS = (
    "CASE WHEN t.id >= 0 THEN true ELSE t.a = {} END",
    "coalesce(t.j, {}) >= 0",
    "CASE WHEN t.j < 0 THEN {} ELSE t.id END >= 0",
    "CASE t.j WHEN -1 THEN t.id > {} ELSE true END",
)
_TRAPS = ("fails()", "warns()", "current_setting('app.unset')::int", "1 / steady(0)", "t.id / 0")
_FILTERS = (
    "t.a IS NOT NULL",
    "t.a IS NULL",
    "t.g > 4",
    "t.id % 2 = 0",
    "t.a <= highest()",
    "allowed(t.a, 0, (SELECT current_user::text))",
    "leaks(t.hidden)",
    "leaks(t.hidden)",
    "t.id + random() >= 0",
    "CASE WHEN t.s = '12' THEN t.s::int > t.a ELSE true END",
    "EXISTS (SELECT FROM c WHERE c.id = t.id)",
)


@dataclass(frozen=True)
class Parameter:
    type: str
    # Its value in an execution that aims at the given row.
    value: Callable[[Row], str]


class Conditions:
    """Makes the conditions of one statement, and collects the parameters that they use."""

    def __init__(self, random: Random, schema: Schema) -> None:
        self.random = random
        self.schema = schema
        self.parameters: list[Parameter] = []

    def parameter(self, type: str, value: Callable[[Row], str]) -> str:
        self.parameters.append(Parameter(type, value))
        return f"${len(self.parameters)}"

    def column_parameter(self, column: str) -> str:
        return self.parameter("int", lambda row: str(row.id if column == "id" else row.j))

    def key_parameter(self, shift: int = 0, is_exact: bool = False) -> str:
        key = self.schema.key
        type = key.name if is_exact else self.random.choice(key.relatives)
        return self.parameter(type, lambda row: self._near(row, shift))

    def key_array(self) -> str:
        """Constants or a parameter, at times empty or with NULLs and repeats."""
        random, name = self.random, self.schema.key.name
        shifts = random.choices((0, 0, 1, -1, -3, None), k=random.choice((0, 1, 2, 3, 3, 12)))

        def array(row: Row) -> str:
            values = ("NULL" if shift is None else self._near(row, shift) for shift in shifts)
            return f"ARRAY[{', '.join(values)}]::{name}[]"

        if random.random() < 0.5:
            return self.parameter(f"{name}[]", array)
        return array(random.choice(self.schema.rows))

    def key_constant(self) -> str:
        return self._near(self.random.choice(self.schema.rows), 0)

    def stable_key(self, shift: int = 0) -> str:
        """Mostly from app.rank, which is set anew for each execution."""
        rank = f"(current_setting('app.rank')::int + {shift})"
        if self.random.random() < 0.25:
            rank = f"({self.random.choice(self.schema.ranks) + shift})"
        return f"({self.random.choice(self.schema.key.stable).format(rank)})"

    def key_value(self, shift: int = 0) -> str:
        choices: dict[Callable[[], str], float] = {
            lambda: self.key_parameter(shift): 5,
            lambda: self.stable_key(shift): 5,
            lambda: f"(SELECT {self.key_parameter(shift)})": 3,
            lambda: f"(SELECT unsteady({self.stable_key(shift)}))": 1,
            lambda: f"(SELECT k FROM o WHERE n = {self.random.randrange(3)})": 1,
            lambda: f"coalesce({self.key_parameter(shift, True)}, {self._failing_key()})": 0.5,
            lambda: f"CASE WHEN steady(1) = 1 THEN chosen() ELSE {self._failing_key()} END": 0.5,
            lambda: "chosen()": 1,
            self.key_constant: 1,
        }
        return self.pick(choices)

    def on_key(self) -> str:
        random, value = self.random, self.key_value

        def optional() -> str:
            given = self.key_parameter()
            return f"({given} IS NULL OR t.k = {given})"

        choices: dict[Callable[[], str], float] = {
            lambda: f"t.k = {value()}": 8,
            lambda: f"t.k {random.choice(('<', '<=', '>', '>=', '>=', '<>'))} {value()}": 3,
            lambda: f"t.k >= {value(-1)} AND t.k < {value(random.randrange(3))}": 3,
            lambda: f"t.k >= {self.stable_key(-1)} AND t.k <= {self.stable_key(1)}": 2,
            lambda: f"t.k = ANY ({self.key_array()})": 2,
            lambda: f"t.k IN ({value()}, {value(-2)})": 1,
            lambda: f"t.k IN (SELECT unnest({self.key_array()}))": 1,
            lambda: f"(t.k = {value()} OR t.k IS NULL)": 1,
            lambda: f"t.k = {self.key_parameter()} AND t.k > (SELECT {self.key_constant()})": 1,
            optional: 0.7,
        }
        return self.pick(choices)

    def filters(self) -> list[str]:
        random, filters = self.random, []
        if self.schema.has_second_key and random.random() < 0.3:
            given = random.choice(("{}", "(SELECT {})")).format(self.column_parameter("j"))
            filters.append(f"t.j {random.choice(('=', '=', '>='))} {given}")
        while random.random() < 0.3:
            filters.append(random.choice(_FILTERS))
        if random.random() < 0.2:
            filters.append(random.choice(_GUARDS).format(random.choice(_TRAPS)))
        return filters

    def by_unique_key(self) -> str:
        columns = self.schema.unique_key.split(", ")[1:]
        equalities = [f"t.k = {self.key_parameter()}"]
        equalities += (f"t.{name} = {self.column_parameter(name)}" for name in columns)
        return " AND ".join(equalities + (self.filters() if self.random.random() < 0.3 else []))

    def where(self, key_share: float = 0.95) -> str:
        on_key = [self.on_key()] if self.random.random() < key_share else []
        conditions = on_key + self.filters()
        self.random.shuffle(conditions)
        return " AND ".join(conditions) or "true"

    def pick(self, weighted: dict[Callable[[], str], float]) -> str:
        return self.random.choices(list(weighted), list(weighted.values()))[0]()

    def _near(self, row: Row, shift: int) -> str:
        return self.schema.key.literal(None if row.rank is None else row.rank + shift)

    def _failing_key(self) -> str:
        return f"{self.schema.key.constant.format('fails()')}::{self.schema.key.name}"

"""The statements in flight, each with the rows that the ledger's invariants give it.

Each locks the ledger's partitions in one pass, so that stock's locks come in the bounds' order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from psycopg.types.numeric import Int4

from tools.stress.ddl.ledger import LASTING_KEYS, MOVABLE, ROWS, TRANSIENT_KEY

Rows = list[tuple[int | None, ...]]

_BALANCE = "(sum(l.amount) + (SELECT a.amount FROM account a WHERE a.k = l.k))::int8"
# Each holds for every row, but not under a plan that takes a newer constraint or an older
# function for granted.
_TRUTHS = (
    "true",
    "l.id >= 0",
    "(l.note IS NULL OR NOT l.is_blank)",
    "generation(l.id, (SELECT current_user::text)) >= %(generation)s::int",
    "generation(l.id, 'someone') >= %(generation)s::int",
)
_KEY = "%(key)s::int"
_LATE_KEY = f"(SELECT slowly({_KEY}, %(pause)s))"
_SETTING = "current_setting('app.key')::int"
_BY_UNIQUE_KEY = f"l.k = {_KEY} AND l.j = %(j)s::int AND l.id = %(id)s::int"


@dataclass(frozen=True)
class Aim:
    """The values of one execution."""

    key: int
    id: int
    others: Sequence[int]
    pause: float
    generation: int

    @property
    def parameters(self) -> dict[str, object]:
        # Small integers would otherwise be sent as int2, and reach the key through a cast.
        numbers = {"key": self.key, "id": self.id, "j": self.id % 3, "generation": self.generation}
        return {
            **{name: Int4(number) for name, number in numbers.items()},
            "keys": [Int4(key) for key in (*self.others, self.key)],
            "pause": self.pause,
        }


@dataclass(frozen=True)
class Statement:
    text: str
    # Which rows it returns: see expected_rows().
    shape: str
    # Its snapshot is older than its locks, so even stock sees a reloaded partition as empty.
    may_miss_rows: bool = False


def random_read(random: Random) -> Statement:
    truth = random.choice(_TRUTHS)
    totals = f"SELECT l.k, count(*), {_BALANCE} FROM ledger l WHERE {{}} AND {truth} GROUP BY 1"
    per_key = f"SELECT l.k, count(*), {_BALANCE} FROM ledger l WHERE l.k = g AND {truth} GROUP BY 1"
    given = "unnest(%(keys)s::int[])"
    slow_keys = f"(SELECT slowly(g, %(pause)s / 2) g FROM {given} g) keys"
    part = f"(SELECT count(*) FROM ledger l WHERE l.k = {_LATE_KEY} AND {{}} l.is_blank)"
    noted = f"WHERE l.k = {_LATE_KEY} AND l.note IS NOT NULL"
    ordered = f"SELECT l.k, l.id FROM ledger l WHERE l.j = 0 AND l.id < {MOVABLE} AND {truth}"
    choices = {
        Statement(f"SELECT l.k, l.id FROM ledger l WHERE {_BY_UNIQUE_KEY}", "row"): 3,
        Statement(f"SELECT l.k, l.id FROM ledger l WHERE {_BY_UNIQUE_KEY} AND {truth}", "row"): 2,
        Statement(totals.format(f"l.k = {_KEY}"), "totals"): 1,
        Statement(totals.format(f"l.k = {_LATE_KEY}"), "totals"): 4,
        Statement(totals.format(f"l.k = {_SETTING}"), "totals"): 2,
        Statement(totals.format(f"l.k IN (SELECT {given})"), "totals of keys"): 1,
        Statement(
            f"SELECT found.* FROM {slow_keys}, LATERAL ({per_key}) found", "totals of keys"
        ): 4,
        Statement(f"SELECT {part.format('NOT')} + {part.format('')}", "count"): 2,
        Statement(f"SELECT count(*) FILTER (WHERE l.is_blank) FROM ledger l {noted}", "zero"): 3,
        Statement(f"{ordered} ORDER BY l.k, l.j, l.id LIMIT 1", "first row"): 1,
        Statement(f"SELECT max(l.k) FROM ledger l WHERE {truth}", "last key"): 1,
        Statement(f"SELECT {_KEY}, * FROM total({_KEY}, %(pause)s)", "totals"): 1,
        Statement(f"SELECT {_KEY}, * FROM books({_KEY}, %(pause)s)", "totals", True): 2,
    }
    return random.choices(list(choices), list(choices.values()))[0]


def random_write(random: Random) -> Statement:
    returning = "RETURNING l.k, l.id"
    late = f"l.k = {random.choice((_KEY, _SETTING, _LATE_KEY))} AND l.id = %(id)s::int"
    where = random.choice((_BY_UNIQUE_KEY, _BY_UNIQUE_KEY, late))
    movable = f"l.k = {_KEY} AND l.id = {MOVABLE} + %(id)s::int %% {ROWS - MOVABLE}"
    choices = (
        f"UPDATE ledger l SET note = note + 1 WHERE {where} {returning}",
        f"UPDATE ledger l SET j = (j + 1) %% 3 WHERE {movable} RETURNING l.k, %(id)s::int",
        f"SELECT l.k, l.id FROM ledger l WHERE {where} FOR UPDATE",
        f"SELECT l.k, l.id FROM ledger l WHERE {where} FOR KEY SHARE",
        f"WITH paid AS (UPDATE account SET amount = amount - 1 WHERE k = {_KEY})"
        f" UPDATE ledger l SET amount = amount + 1 WHERE {where} {returning}",
        f"UPDATE ledger l SET note = note + 1 FROM unnest(ARRAY[{_KEY}]) g"
        f" WHERE l.k = g AND l.id = %(id)s::int {returning}",
    )
    delete = Statement(f"DELETE FROM ledger l WHERE {where} {returning}", "row")
    return random.choice((delete, *(Statement(text, "row") for text in choices)))


def expected_rows(shape: str, aim: Aim, has_transient: bool) -> Rows:
    keys = {*LASTING_KEYS, *[TRANSIENT_KEY] * has_transient}
    by_shape: dict[str, Rows] = {
        "row": [(aim.key, aim.id)] * (aim.key in keys),
        "totals": [(aim.key, ROWS, 0)] * (aim.key in keys),
        "totals of keys": [(key, ROWS, 0) for key in sorted(keys & {aim.key, *aim.others})],
        "count": [(ROWS * (aim.key in keys),)],
        "zero": [(0,)],
        "first row": [(0, 0)],
        "last key": [(max(keys),)],
    }
    return by_shape[shape]

"""Accepts every answer that SQL allows where rows tie, and no other."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from tools.fuzz.oracle import blurred
from tools.rows import Row


@dataclass(frozen=True)
class Expectation:
    """See Statement for the meaning of these."""

    reference: Sequence[Row]
    limit: int | None = None
    offset: int = 0
    with_ties: bool = False
    is_numbered: bool = False
    is_grouped: bool = False


def difference(actual: Sequence[Row], expected: Expectation) -> str | None:
    places = _places(expected)
    if len(actual) != len(places):
        return f"{len(actual)} rows, expected {len(places)}"

    def comparable(row: Row) -> Row:
        return blurred(row) if expected.is_grouped else row

    unused: defaultdict[str | None, Counter[Row]] = defaultdict(Counter)
    for row in expected.reference:
        unused[row[0]][comparable(row[3:])] += 1
    for position, (row, place) in enumerate(zip(actual, places, strict=True), 1):
        if expected.is_numbered and row[0] != place[2]:
            return f"row {position} has number {row[0]}, expected {place[2]}"
        ties, shown = unused[place[0]], comparable(row[expected.is_numbered :])
        if not ties[shown]:
            allowed = list(+ties)[:3]
            return f"row {position} is {shown!s:.300}, expected one such as {allowed!s:.300}"
        ties[shown] -= 1
    return None


def _places(expected: Expectation) -> Sequence[Row]:
    """One valid answer."""
    rows = [row for row in expected.reference if row[1] == "t"][expected.offset :]
    if expected.limit is None:
        return rows
    end = expected.limit
    while expected.with_ties and 0 < end < len(rows) and rows[end][0] == rows[end - 1][0]:
        end += 1
    return rows[:end]

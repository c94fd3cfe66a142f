"""Says how an outcome differs from stock's, leaving out what any change of plan may alter."""

from collections import Counter
from typing import TypeVar

from tools.fuzz.partitions.cases import Action
from tools.fuzz.partitions.outcomes import Outcome
from tools.fuzz.partitions.statements import Statement

T = TypeVar("T")

# What the expressions in guarded arms raise. Stock's planner reaches some of them for an
# estimate, which we need not do. We may not reach one that stock does not.
_TRAP_STATES = {"22012", "42704", "P0001"}
_TRAP_WARNING = "unreached"
# Stock's own faults, which another plan may avoid. With the first two it refuses some whole-row
# values of partitions whose columns are in another order.
_STOCK_FAULTS = {"42703", "42804", "XX000"}
# If several rows of a write are at fault, the plan decides which is met first.
_ROW_FAULTS = {"23502", "23503", "23505", "23514", "42501"}


def difference(statement: Statement, action: Action, ours: Outcome, stock: Outcome) -> str | None:
    if stock.sqlstate in _TRAP_STATES | _STOCK_FAULTS and ours.sqlstate[:2] not in ("XX", "40"):
        return None
    if ours.sqlstate != stock.sqlstate:
        is_write = statement.is_write or action is Action.CHANGE
        if is_write and {ours.sqlstate, stock.sqlstate} <= _ROW_FAULTS:
            return None
        return f"{_error(ours)}, but stock gives {_error(stock)}"
    if ours.sqlstate:
        return None  # How many warnings come before an error depends on the order of rows.
    warned, expected = Counter(ours.warnings), Counter(stock.warnings)
    if expected.pop(_TRAP_WARNING, 0):
        del warned[_TRAP_WARNING]
    if warned != expected:
        return f"other warnings: {_contrast(warned, expected)}"
    if action is Action.EXPLAIN:
        return None
    if Counter(ours.rows) != Counter(stock.rows):
        return f"wrong rows: {_contrast(Counter(ours.rows), Counter(stock.rows))}"
    if statement.is_ordered and ours.rows != stock.rows:
        return f"wrong order: {ours.rows!s:.300}, expected {stock.rows!s:.300}"
    if ours.status != stock.status:
        return f"the status is {ours.status}, expected {stock.status}"
    if ours.contents != stock.contents:
        return "the tables' contents differ afterwards"
    return None


def _error(outcome: Outcome) -> str:
    return f"error {outcome.sqlstate} ({outcome.message})" if outcome.sqlstate else "no error"


def _contrast(actual: Counter[T], expected: Counter[T]) -> str:
    missing, extra = expected - actual, actual - expected
    return (
        f"{missing.total()} missing {list(missing)[:3]!s:.300},"
        f" {extra.total()} extra {list(extra)[:3]!s:.300}"
    )

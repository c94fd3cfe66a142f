"""Which errors and results the stress test accepts from statements that race DDL."""

import pytest
from psycopg import errors

from tools.stress.ddl.jobs import excuse, is_right
from tools.stress.ddl.ledger import ROWS, State
from tools.stress.ddl.statements import Statement

CONFLICT = errors.SerializationFailure("canceling statement due to conflict with recovery")


@pytest.mark.parametrize("error", [errors.SerializationFailure(), errors.DeadlockDetected()])
@pytest.mark.parametrize("on_standby", [False, True])
def test_only_late_locking_may_fail_to_serialize_or_deadlock(error, on_standby):
    assert not excuse(error, is_late=False, on_standby=on_standby)
    assert excuse(error, is_late=True, on_standby=on_standby)


def test_other_errors():
    assert excuse(CONFLICT, is_late=False, on_standby=True)
    assert not excuse(errors.InternalError_("could not open relation with OID 1"), True, False)


@pytest.mark.parametrize(
    ("row", "is_accepted", "is_accepted_from_an_old_snapshot"),
    [
        ((1, ROWS, 0), True, True),
        ((1, 0, None), False, True),
        ((1, ROWS - 1, 5), False, True),
        ((1, ROWS, 5), False, False),
        ((1, ROWS + 1, 0), False, False),
    ],
)
def test_totals(row, is_accepted, is_accepted_from_an_old_snapshot):
    allowed = [[(1, ROWS, 0)]]
    assert is_right(Statement("", "totals"), [row], allowed) == is_accepted
    old = Statement("", "totals", may_miss_rows=True)
    assert is_right(old, [row], allowed) == is_accepted_from_an_old_snapshot


def test_a_partition_is_known_to_be_attached_only_between_moves():
    assert [State(moves=n).transient_presence(n) for n in range(5)] == [
        True,
        None,
        False,
        None,
        True,
    ]
    assert State(moves=4).transient_presence(0) is None

"""A backend's memory stays flat over five million executions of kept executors."""

import pytest

from support.settings import set_all
from support.short import GENERIC_INDEX_SCANS, assert_memory_is_flat


@pytest.mark.timeout(1800)
def test_flat(db):
    set_all(db, GENERIC_INDEX_SCANS)
    assert_memory_is_flat(db, 5_000_000)

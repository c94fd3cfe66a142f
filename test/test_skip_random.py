"""Skip scans of random tables under random conditions, against sequential scans."""

import random

import pytest

from support.counters import engine_scans
from support.oracles import assert_matches_sequential, assert_scrolls
from support.random_tables import SEEDS, create_table, order_by, random_condition
from support.settings import INDEX_ONLY, SCAN_KINDS, settings


@pytest.mark.parametrize("seed", SEEDS)
def test_random_conditions(module_db, seed):
    rng = random.Random(seed)
    columns = create_table(module_db, rng)
    names = ", ".join(column.name for column in columns)

    def random_query():
        condition = random_condition(columns, rng)
        order = order_by(columns, backward=rng.random() < 0.5)
        return f"SELECT {names} FROM t WHERE {condition} ORDER BY {order}"

    for choice in SCAN_KINDS.values():
        with settings(module_db, choice), engine_scans(module_db):
            for _ in range(6):
                assert_matches_sequential(module_db, random_query())
    with settings(module_db, SCAN_KINDS[INDEX_ONLY]):
        assert_scrolls(module_db, random_query(), rng, moves=12)

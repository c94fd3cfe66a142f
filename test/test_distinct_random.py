"""Loose scans of random tables under random conditions, against sequential scans."""

import random

import pytest

from support.counters import engine_scans
from support.oracles import assert_matches_sequential
from support.plans import loose_scans
from support.random_tables import SEEDS, create_table, order_by, random_condition


def random_query(columns, rng):
    length = rng.randint(1, len(columns) - 1)
    keys = rng.sample(columns[:length], rng.randint(max(length - 1, 1), length))
    names = ", ".join(key.name for key in keys)
    key_order = ", ".join(key.order(rng.random() < 0.5) for key in keys)
    tiebreak = order_by(columns[length:], rng.random() < 0.5)
    where = rng.choice(["true", "payload <> 2", "payload = 0", random_condition(columns, rng)])
    source = f"FROM t WHERE {where}"
    return rng.choice(
        [
            f"SELECT DISTINCT {names} {source} ORDER BY {key_order}",
            f"SELECT DISTINCT ON ({names}) * {source} ORDER BY {key_order}, {tiebreak}",
            f"SELECT {names} {source} GROUP BY {names}",
            f"SELECT {keys[0].name}, count(DISTINCT {keys[-1].name}) {source} GROUP BY 1",
        ]
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_random_queries(module_db, seed):
    rng = random.Random(seed)
    columns = create_table(module_db, rng)
    module_db.execute("SET enable_seqscan = off; SET enable_bitmapscan = off")
    with engine_scans(module_db):
        for _ in range(20):
            assert_matches_sequential(module_db, random_query(columns, rng))
    assert loose_scans(module_db, "SELECT DISTINCT a FROM t")

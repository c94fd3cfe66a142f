"""Kept executors do not grow, are bounded for each connection, and go with their plans."""

import pytest

from support.queries import value
from support.settings import set_all
from support.short import (
    GENERIC_INDEX_SCANS,
    LOOKUP,
    TABLE,
    assert_memory_is_flat,
    kept_executors,
    resumptions,
    used_memory,
)

BOUND = 4 * 1024 * 1024

# With the contexts of their rows. This query has some too, one of which holds the view's rows.
KEPT_MEMORY = """
    SELECT sum(total_bytes) FROM pg_backend_memory_contexts
    WHERE ident = 'kept by pg_stride' OR (name = 'ExprContext' AND total_bytes < 65536)"""
OF_THIS_QUERY = 64 * 1024


@pytest.fixture
def db(db):
    set_all(db, GENERIC_INDEX_SCANS)
    return db


def prepare_many(db, count):
    db.execute(TABLE)
    db.execute(f"""
        DO $$ BEGIN
            FOR n IN 0..{count - 1} LOOP EXECUTE 'PREPARE q' || n || ' AS {LOOKUP}'; END LOOP;
        END $$""")


def run(db, numbers):
    """Execute the statements with these numbers. Return how many were resumed."""
    before = resumptions(db)
    db.execute(f"""
        DO $$ DECLARE n int; v int; BEGIN
            FOREACH n IN ARRAY ARRAY{list(numbers)} LOOP
                EXECUTE format('EXECUTE q%s(%s)', n, n % 20 + 1) INTO STRICT v;
                ASSERT v = (n % 20 + 1) * 10;
            END LOOP;
        END $$""")
    return resumptions(db) - before


def thrice_each(numbers):
    return [n for n in numbers for _ in range(3)]


def test_flat_in_a_function(db):
    assert_memory_is_flat(db, 50_000)


def test_flat_over_the_protocol(db):
    db.execute(TABLE)

    def look_up(times):
        with db.pipeline():
            for n in range(times):
                db.execute("SELECT note FROM t WHERE k = %s::int", [n % 30], prepare=True)
        return resumptions(db), used_memory(db)

    look_up(10)
    (before, early), (after, late) = look_up(10), look_up(3000)
    assert after - before == 3000
    assert late - early < 8 * 1024


def test_flat_when_every_other_execution_fails(db):
    db.execute(f"""{TABLE}
        CREATE FUNCTION fail_often(n int) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
            FOR i IN 1..n LOOP
                BEGIN PERFORM v / (i % 2) FROM t WHERE k = 1;
                EXCEPTION WHEN division_by_zero THEN END;
            END LOOP;
        END $$""")
    db.execute("SELECT fail_often(10)")
    before, _, early = resumptions(db), used_memory(db), used_memory(db)
    db.execute("SELECT fail_often(1000)")
    assert used_memory(db) - early < 8 * 1024
    assert resumptions(db) - before == 500


def test_bounded_with_ten_thousand_statements(db):
    prepare_many(db, 10_000)
    assert run(db, thrice_each(range(10_000))) == 10_000
    assert kept_executors(db) > 100
    assert value(db, KEPT_MEMORY) <= BOUND + OF_THIS_QUERY
    db.execute("DEALLOCATE ALL")
    assert kept_executors(db) == 0


def test_newcomers_displace_idle_executors(db):
    prepare_many(db, 310)
    run(db, thrice_each(range(300)))
    newcomers = range(300, 310)
    run(db, [*newcomers] * 2)
    assert run(db, newcomers) == 10
    assert run(db, [299]) == 1
    assert run(db, [0]) == 0


def test_round_robin_keeps_those_that_fit(db):
    prepare_many(db, 400)
    run(db, [*range(400)] * 2)
    kept = kept_executors(db)
    assert 100 < kept < 400
    assert [run(db, range(400)) for _ in range(3)] == [kept] * 3


def test_large_executor_is_not_kept(db):
    db.execute(TABLE)
    terms = ", ".join(["v + 1 + 2 + 3 + 4 + 5 + 6 + 7 + 8"] * 1000)
    db.execute(f"PREPARE q0 AS SELECT v, {terms} FROM t WHERE k = $1")
    assert run(db, [0] * 4) == 0
    assert kept_executors(db) == 0


@pytest.mark.parametrize(
    "ending",
    [
        "DEALLOCATE q0",
        "DEALLOCATE ALL",
        "DISCARD ALL",
        "DROP TABLE t",
        "ALTER INDEX t_k RENAME TO i",
    ],
)
def test_freed(db, ending):
    prepare_many(db, 1)
    assert run(db, [0] * 3) == 1
    assert kept_executors(db) == 1
    db.execute(ending)
    assert kept_executors(db) == 0


def test_discarded_plan_takes_its_executor_when_it_is_replaced(db):
    prepare_many(db, 1)
    assert run(db, [0] * 3) == 1
    db.execute("DISCARD PLANS")
    assert run(db, [0]) == 0
    assert kept_executors(db) == 0
    assert run(db, [0] * 2) == 1

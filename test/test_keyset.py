"""Keyset conditions that are written with OR, and the index conditions that they imply."""

import itertools

import pytest

from support.feeds import assert_spares_rows
from support.oracles import assert_matches_sequential, outcome, sequential_rows
from support.partitions import create_partitioned, ranges
from support.plans import (
    KEYSET_SCAN,
    costed_plan,
    executed_nodes,
    explain,
    rows_fetched,
    stock_plan,
)
from support.queries import text_rows
from support.settings import STOCK, settings

SCHEMA = """
CREATE TABLE t AS
    SELECT g AS id, g % 2 AS a, nullif(g * 31 % 997, 5) AS b, nullif(g % 7, 6) AS c,
           to_char(g * 17 % 499, 'FM000')::varchar(5) AS name, repeat('x', 40) AS body
    FROM generate_series(1, 30000) g;
ALTER TABLE t ADD PRIMARY KEY (id);
CREATE INDEX ON t (b, c, id);
CREATE INDEX ON t (a, b DESC, id);
CREATE INDEX ON t (name, id);
CREATE INDEX ON t (a, c, id DESC);
"""


@pytest.fixture(scope="module", autouse=True)
def _tables(load_module):
    load_module(SCHEMA)


def page(condition, order):
    return f"SELECT * FROM t WHERE {condition} ORDER BY {order} LIMIT 10"


FORWARD = "b, c, id"
BACKWARD = "b DESC, c DESC, id DESC"
THREE_ARMS = "b > {} OR (b = {} AND c > {}) OR (b = {} AND c = {} AND id > {})"

# Each page, and the most rows that it may fetch. A value of b has thirty.
PAGES = {
    page(THREE_ARMS.format(500, 500, 3, 500, 3, 9000), FORWARD): 15,
    page("b < 500 OR (b = 500 AND (c < 3 OR (c = 3 AND id <= 9000)))", BACKWARD): 15,
    page("(3 > c AND 500 = b) OR 500 > b", BACKWARD): 15,
    page("b >= 500 AND (b > 500 OR c > 3)", FORWARD): 20,
    page("b > 500::bigint OR (b = 500::bigint AND c > 3::smallint)", FORWARD): 20,
    page("b > 500 OR (b = 500 AND c > NULL)", FORWARD): 45,
    page("b > 500 OR (b = 498 AND c > 3)", FORWARD): 100,
    page("a = 1 AND (b < 500 OR (b = 500 AND id > 9000))", "b DESC, id"): 11,
    page("a = 1 AND (b > 500 OR (b = 500 AND id < 9000))", "b, id DESC"): 11,
    page("a > 0 OR (a = 0 AND c > 2) OR (a = 0 AND c = 2 AND id < 70)", "a, c, id DESC"): 11,
    page("a = 0 AND (c > 2 OR (c = 2 AND id < 70))", "c, id DESC"): 11,
    page("a = 0 AND (c < 2 OR (c = 2 AND id > 29950))", "c DESC, id"): 11,
    page("a = 0 AND c >= 2 AND (c > 2 OR id <= 70)", "c, id DESC"): 11,
    page("a = 0 AND (c > 2 OR (c = 2 AND id < NULL))", "c, id DESC"): 2200,
    page("a = 0 AND (c > 2 OR (c = 2 AND id < 70))", "c DESC, id"): 11,
    page("name > '250' OR (name = '250' AND id > 20000)", "name, id"): 11,
    page(
        "b > (SELECT b FROM t WHERE id = 16) OR (b = (SELECT b FROM t WHERE id = 16) AND c > 1)",
        FORWARD,
    ): 45,
}


@pytest.mark.parametrize(("query", "most"), PAGES.items())
def test_starts_at_the_page(module_db, query, most):
    assert_matches_sequential(module_db, query)
    assert rows_fetched(module_db, query, "t") <= most, explain(module_db, query)


@pytest.mark.parametrize(
    "condition",
    [
        "b > 500 OR c > 3",
        "b > 500 OR b < 100",
        "b = 500 OR b = 100",
        "b > 500 OR (b = 500 AND c > 3) OR a = 1",
        "b > c OR (b = c AND id > 3)",
    ],
)
def test_other_ors_keep_the_stock_plan(module_db, condition):
    query = page(condition, FORWARD)
    assert costed_plan(module_db, query) == stock_plan(module_db, query)


def test_row_estimate_stays(module_db):
    query = "SELECT * FROM t WHERE b > 500 OR (b = 500 AND c > 3) ORDER BY b, c, id LIMIT 1"
    ours, stock = (
        plan.splitlines()[1].split("rows=")[1]
        for plan in (costed_plan(module_db, query), stock_plan(module_db, query))
    )
    assert "Index Cond" in explain(module_db, query)
    assert ours == stock


def test_replaces_a_sort_of_all_later_rows(db):
    """Stock prices its index scan as if the rows before the page were strewn among the others."""
    db.execute("""CREATE TABLE t AS SELECT g AS id, g / 3 AS b, repeat('x', 40) AS body
                  FROM generate_series(1, 90000) g; CREATE INDEX ON t (b, id)""")
    db.execute("VACUUM ANALYZE t")
    query = "SELECT * FROM t WHERE b > 29970 OR (b = 29970 AND id > 1) ORDER BY b, id LIMIT 15"
    assert "Sort" in stock_plan(db, query)
    assert_spares_rows(db, query, KEYSET_SCAN, 15, "t")


@pytest.mark.parametrize("mode", ["force_generic_plan", "force_custom_plan"])
@pytest.mark.parametrize(("partitions", "is_bounded"), [(800, False), (20, True)])
def test_partitions_get_only_what_repays_setting_up(db, mode, partitions, is_bounded):
    create_partitioned(
        db, "t", "b int, id int", "RANGE (b)", ranges(partitions, 80000 // partitions)
    )
    db.execute(f"""
        INSERT INTO t SELECT g / 2, g FROM generate_series(0, 159999) g;
        CREATE INDEX ON t (b, id); ANALYZE t; SET plan_cache_mode = {mode};
        PREPARE p(int, int) AS SELECT * FROM t WHERE b < $1 OR (b = $1 AND id < $2)
            ORDER BY b DESC, id DESC LIMIT 20 FOR UPDATE""")
    plan = explain(db, "EXECUTE p(79050, 158101)")
    assert "Stride" not in plan
    assert ("Index Cond: (ROW(b, id) <=" in plan) == is_bounded
    assert text_rows(db, "EXECUTE p(79050, 158101)")[0] == ("79050", "158100")


def test_small_partitions_get_a_bound_that_cuts_into_each(db):
    create_partitioned(db, "t", "b int, id int", "RANGE (id)", ranges(20, 1000))
    db.execute("""INSERT INTO t SELECT g % 500, g FROM generate_series(0, 19999) g;
                  CREATE INDEX ON t (b, id); ANALYZE t""")
    query = page("b < 250 OR (b = 250 AND id < 5000)", "b DESC, id DESC")
    assert explain(db, query).count("Index Cond: (ROW(b, id) <=") == 20
    assert text_rows(db, query) == sequential_rows(db, query)


def test_parameters_that_may_differ(module_db):
    module_db.execute("SET plan_cache_mode = force_generic_plan")
    query = page("b > {} OR (b = {} AND c > {})", FORWARD)
    module_db.execute("PREPARE q (int, int, int) AS " + query.format("$1", "$2", "$3"))
    for values in itertools.product([500, "NULL"], [400, 500, 600, "NULL"], [3, "NULL"]):
        expected = sequential_rows(module_db, query.format(*values))
        assert text_rows(module_db, "EXECUTE q({}, {}, {})".format(*values)) == expected
    assert rows_fetched(module_db, "EXECUTE q(500, 500, 3)", "t") <= 45


@pytest.mark.parametrize("value", ["1 / $1", "(SELECT id FROM t WHERE a = $1)"])
def test_evaluates_no_value_that_stock_would_not(module_db, value):
    module_db.execute("SET plan_cache_mode = force_generic_plan; SET enable_bitmapscan = off")
    module_db.execute(
        f"PREPARE q (int) AS {page(f'b > 4 OR (b = 4 AND a = 9 AND id > {value})', FORWARD)}"
    )
    with settings(module_db, STOCK):
        expected = outcome(module_db, "EXECUTE q(0)", "t")
    assert expected[1] == "SELECT 10"
    assert outcome(module_db, "EXECUTE q(0)", "t") == expected
    assert "Index Cond" in explain(module_db, "EXECUTE q(0)")


def test_switch(module_db):
    query = next(iter(PAGES))
    for setting in ("enable_ordered_scan", "enable_skip_scan"):
        with settings(module_db, {f"pg_stride.{setting}": "off"}):
            assert costed_plan(module_db, query) == stock_plan(module_db, query)


def test_a_very_long_or(module_db):
    arms = " OR ".join(f"c = {n}" for n in range(8000))
    assert_matches_sequential(module_db, page(f"b >= 990 AND ({arms})", FORWARD))


def test_a_hashed_sub_select_runs_once(module_db):
    keyset = "a = 0 AND (c > 2 OR (c = 2 AND id < 70))"
    assert KEYSET_SCAN in explain(module_db, page(keyset, "c, id DESC"))
    query = page(f"{keyset} AND id NOT IN (SELECT id FROM t WHERE b = 7)", "c, id DESC")
    runs = [n["Actual Loops"] for n in executed_nodes(module_db, query) if "Subplan Name" in n]
    assert runs == [1]


def test_local_times_that_the_zone_skips(db):
    """02:30 and 03:30 both equal the value, and 02:45 lies beyond it."""
    db.execute("""SET timezone = 'Europe/Berlin';
                  CREATE TABLE local_time AS
                      SELECT g AS id, timestamp '2024-03-30' + g / 2 * interval '15 min' AS at
                      FROM generate_series(0, 20000) g;
                  CREATE INDEX ON local_time (at, id)""")
    db.execute("VACUUM ANALYZE local_time")
    condition = "at > {0} OR (at = {0} AND id > 216)".format("timestamptz '2024-03-31 03:30'")
    query = f"SELECT * FROM local_time WHERE {condition} ORDER BY at, id LIMIT 8"
    found = text_rows(db, query)
    with settings(db, STOCK):
        assert found == text_rows(db, query)

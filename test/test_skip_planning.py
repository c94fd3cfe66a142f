"""The planner picks a skip scan where it wins, and is otherwise left as it was."""

import pytest

from support.counters import counting
from support.oracles import assert_matches_sequential
from support.plans import costed_plan, executed_nodes, explain, stock_plan

SCHEMA = """
CREATE TABLE few AS
    SELECT g % 10 AS a, g / 10 AS b, g % 3 AS c, g AS id FROM generate_series(0, 59999) g;
CREATE INDEX few_ab ON few (a, b);
CREATE INDEX ON few (id);
CREATE TABLE deep AS TABLE few;
CREATE INDEX ON deep (a, c, b);
CREATE TABLE expression AS SELECT 'K' || a AS k, b FROM few;
CREATE INDEX ON expression (lower(k), b);
CREATE TABLE many AS SELECT id AS a, b FROM few;
CREATE INDEX ON many (a, b);
CREATE TABLE parts (LIKE few) PARTITION BY LIST (c);
CREATE TABLE parts_0 PARTITION OF parts FOR VALUES IN (0);
CREATE TABLE parts_1 PARTITION OF parts DEFAULT;
INSERT INTO parts TABLE few;
CREATE INDEX ON parts (a, b);
CREATE TABLE wanted AS SELECT g * 100 AS b FROM generate_series(1, 3) g;
"""

SKIPPING = [
    "SELECT * FROM few WHERE b = 42",
    "SELECT a FROM few WHERE b BETWEEN 40 AND 44 ORDER BY a DESC, b DESC",
    "SELECT * FROM few WHERE b IN (7, 4000)",
    "SELECT * FROM few WHERE b IS NULL",
    "SELECT * FROM few WHERE a > 1 AND b = 42",
    "SELECT * FROM few WHERE b = 42 OR id = 7",
    "SELECT * FROM wanted JOIN few USING (b)",
    "SELECT * FROM deep WHERE b = 42",
    "SELECT * FROM deep WHERE a IN (1, 2, 3) AND b = 42",
    "SELECT * FROM expression WHERE b = 42",
    "SELECT * FROM parts WHERE b = 42",
]

NOT_SKIPPING = [
    "SELECT * FROM few",
    "SELECT * FROM few WHERE a = 3",
    "SELECT * FROM few WHERE a = 3 AND b > 5000",
    "SELECT * FROM few WHERE a IN (3, 4) AND b = 42",
    "SELECT * FROM few WHERE (a, b) > (9, 5000) ORDER BY a, b",
    "SELECT * FROM few WHERE b > 3",
    "SELECT * FROM few JOIN deep USING (a, b) WHERE few.id < 10 AND deep.c = few.c",
    "SELECT * FROM many WHERE b = 42",
]


@pytest.fixture(scope="module", autouse=True)
def _tables(load_module):
    load_module(SCHEMA)


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("query", SKIPPING)
def test_default_planner_skips(module_db, query, workers):
    module_db.execute(f"SET max_parallel_workers_per_gather = {workers}")
    with counting(module_db) as grown:
        nodes = executed_nodes(module_db, query)
    read_whole = {node["Relation Name"] for node in nodes if node["Node Type"] == "Seq Scan"}
    assert read_whole <= {"wanted"}, explain(module_db, query)
    assert grown["pages_skipped"] > 0
    assert grown["fallback_scans"] == 0
    assert_matches_sequential(module_db, query)


@pytest.mark.parametrize("query", NOT_SKIPPING)
def test_other_plans_and_costs_are_stock(module_db, query):
    assert costed_plan(module_db, query) == stock_plan(module_db, query)


@pytest.mark.parametrize("query", SKIPPING)
def test_switch_restores_stock_costs(module_db, query):
    switched_off = costed_plan(module_db, query, {"pg_stride.enable_skip_scan": "off"})
    assert switched_off == stock_plan(module_db, query)


@pytest.mark.parametrize("setting", ["pg_stride.enabled", "pg_stride.enable_skip_scan"])
def test_switch_reaches_a_prepared_statement(module_db, setting):
    query = "SELECT * FROM few WHERE b = 42"
    stock = stock_plan(module_db, query)
    module_db.execute(f"PREPARE q AS {query}")
    assert "few_ab" in costed_plan(module_db, "EXECUTE q")
    assert costed_plan(module_db, "EXECUTE q", {setting: "off"}) == stock


def test_parallel_index_scan_keeps_its_stock_price(module_db):
    module_db.execute("""SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
                         SET min_parallel_index_scan_size = 0; SET cpu_tuple_cost = 10;
                         SET max_parallel_workers_per_gather = 2;
                         SET enable_seqscan = off; SET enable_bitmapscan = off""")
    query = "SELECT count(*) FROM few WHERE b < 600"
    assert "Parallel Index Only Scan" in costed_plan(module_db, query)
    assert costed_plan(module_db, query) == stock_plan(module_db, query)


def test_no_discount_without_statistics(db):
    db.execute("CREATE TABLE t AS SELECT g AS a, g AS b FROM generate_series(1, 50000) g")
    db.execute("CREATE INDEX ON t (a, b)")
    query = "SELECT * FROM t WHERE b = 42"
    assert costed_plan(db, query) == stock_plan(db, query)


def test_no_discount_for_an_index_that_stock_code_scans(module_db):
    module_db.execute("SET enable_seqscan = off")
    query = "SELECT * FROM pg_depend WHERE refobjid = 1259"
    assert costed_plan(module_db, query) == stock_plan(module_db, query)

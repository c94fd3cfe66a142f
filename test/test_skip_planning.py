"""The planner picks a skip scan where it wins, and is otherwise left as it was."""

import re

import pytest

from support.counters import counting
from support.oracles import assert_matches_sequential
from support.plans import (
    buffers_of,
    costed_plan,
    executed_nodes,
    executed_plan,
    explain,
    stock_plan,
)
from support.queries import value
from support.settings import STOCK, settings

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


def test_a_parallel_scan_gets_the_discount_too(module_db):
    module_db.execute("""SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
                         SET min_parallel_index_scan_size = 0; SET cpu_tuple_cost = 10;
                         SET max_parallel_workers_per_gather = 2;
                         SET enable_seqscan = off; SET enable_bitmapscan = off""")
    query = "SELECT count(*) FROM few WHERE b < 600"
    ours, stock = (
        float(re.search(r"Parallel Index Only Scan.*\.\.([\d.]+)", plan)[1])
        for plan in (costed_plan(module_db, query), stock_plan(module_db, query))
    )
    assert ours < stock or module_db.info.server_version >= 180000


def test_no_discount_without_statistics(db):
    db.execute("CREATE TABLE t AS SELECT g AS a, g AS b FROM generate_series(1, 50000) g")
    db.execute("CREATE INDEX ON t (a, b)")
    query = "SELECT * FROM t WHERE b = 42"
    assert costed_plan(db, query) == stock_plan(db, query)


def test_no_discount_for_an_index_that_stock_code_scans(module_db):
    module_db.execute("SET enable_seqscan = off")
    query = "SELECT * FROM pg_depend WHERE refobjid = 1259"
    assert costed_plan(module_db, query) == stock_plan(module_db, query)


# The statistics know four batches. Skipping over those makes a nested loop the best plan of JOIN.
BATCHES = """
CREATE {kind} TABLE s AS
    SELECT 0 AS site, g % 4 * 1000000 AS batch, g AS id, g AS v FROM generate_series(1, 40000) g;
CREATE INDEX s_index ON s ({columns});
CREATE TABLE wanted AS SELECT g * 7 AS id FROM generate_series(1, 30) g;
ANALYZE s, wanted;
"""
JOIN = "SELECT sum(v) FROM wanted JOIN s USING (id) WHERE site = 0"


def new_batches(batch):
    return f"INSERT INTO s SELECT 0, {batch}, 50000 + g, g FROM generate_series(1, 100000) g"


CHANGES = {
    "appended": [new_batches("4000000 + g / 4")],
    "prepended": [new_batches("-g / 4")],
    "between": [new_batches("1000001 + g / 4")],
    # For few probes a nested loop is still right here: it reads more pages, but far fewer rows.
    "a leaf each": [
        new_batches("4000000 + g / 400"),
        "INSERT INTO wanted SELECT generate_series(1000, 1100)",
        "ANALYZE wanted",
    ],
    "vacuumed": [new_batches("4000000 + g / 4"), "VACUUM s"],
    "updated": ["UPDATE s SET batch = id", "VACUUM FULL s"],
    "underestimated": [
        new_batches("4000000 + g"),
        "ALTER TABLE s ALTER batch SET (n_distinct = 4)",
        "ANALYZE s",
    ],
}


def create_batches(db, columns="batch, id", kind=""):
    db.execute(BATCHES.format(columns=columns, kind=kind))
    assert "s_index" in explain(db, JOIN)


def assert_no_regret(db, query):
    ours = buffers_of(executed_plan(db, query))
    with settings(db, STOCK):
        assert ours <= 1.5 * buffers_of(executed_plan(db, query))


def planning_buffers(db, query):
    (result,) = value(db, f"EXPLAIN (BUFFERS, FORMAT JSON) {query}")
    return buffers_of(result["Planning"])


@pytest.mark.parametrize("columns", ["batch, id", "batch DESC, id", "site, batch, id"])
@pytest.mark.parametrize("change", CHANGES)
def test_wrong_statistics_cost_no_more_than_stock(db, change, columns):
    create_batches(db, columns)
    for statement in CHANGES[change]:
        db.execute(statement)
    assert_no_regret(db, JOIN)


def test_wrong_statistics_in_a_generic_plan(db):
    create_batches(db)
    db.execute(CHANGES["appended"][0])
    db.execute(f"SET plan_cache_mode = force_generic_plan; PREPARE q AS {JOIN} AND v > $1")
    assert_no_regret(db, "EXECUTE q(0)")


@pytest.mark.parametrize("kind", ["TEMPORARY", "UNLOGGED"])
def test_wrong_statistics_without_wal(db, kind):
    create_batches(db, kind=kind)
    db.execute(CHANGES["appended"][0])
    ours = explain(db, JOIN)
    with settings(db, STOCK):
        assert ours == explain(db, JOIN)


def test_wrong_statistics_on_a_standby(make_server):
    primary = make_server()
    standby = make_server(standby_of=primary)
    with primary.connect() as db:
        create_batches(db)
        db.execute(CHANGES["appended"][0])
    standby.catch_up_with(primary)
    with standby.connect() as db:
        assert_no_regret(db, JOIN)


def test_a_long_tail_that_analyze_underestimates(db):
    db.execute("""CREATE TABLE s AS
                      SELECT 0 AS site, CASE WHEN g % 5 = 0 THEN g ELSE -(g % 4) END AS batch,
                             g AS id, g AS v
                      FROM generate_series(1, 300000) g;
                  CREATE INDEX ON s (batch, id);
                  CREATE TABLE wanted AS SELECT g * 7 AS id FROM generate_series(1, 40) g;
                  SET default_statistics_target = 1; ANALYZE s, wanted""")
    assert 0 < value(db, "SELECT n_distinct FROM pg_stats WHERE attname = 'batch'") < 6000
    assert_no_regret(db, JOIN)


@pytest.mark.parametrize("batch", ["g % 8 * 1000000", "CASE WHEN g < 500 THEN g ELSE 0 END"])
def test_growth_that_leaves_the_groups_long_keeps_the_gain(db, batch):
    create_batches(db)
    db.execute(new_batches(batch))
    assert buffers_of(executed_plan(db, "SELECT * FROM s WHERE id = 42")) < 50


def test_the_gain_returns_once_the_short_groups_are_gone(db):
    create_batches(db)
    db.execute(CHANGES["appended"][0])
    explain(db, JOIN)
    db.execute("DELETE FROM s WHERE id > 50000")
    db.execute("VACUUM ANALYZE s")
    assert "s_index" in explain(db, JOIN)


def test_the_index_is_sampled_briefly_and_once(db, postgres):
    if postgres.major >= 18:
        pytest.skip("stock's own price for skipping is as low here, so nothing is sampled")
    create_batches(db)
    query = "SELECT * FROM s WHERE id = 42"
    explain(db, query)
    db.execute(CHANGES["appended"][0])
    assert 0 < planning_buffers(db, query) < 80
    # What is kept expires by the clock, so one more sample may fall here.
    assert min(planning_buffers(db, query) for _ in range(2)) == 0


def test_an_index_that_was_emptied_after_analyze(db):
    create_batches(db)
    db.execute("DELETE FROM s")
    db.execute("VACUUM (TRUNCATE off) s")
    assert value(db, JOIN) is None
    db.execute("TRUNCATE s")
    assert value(db, JOIN) is None

"""A changed switch reaches the cached plans that it affects, and redoes no others."""

import pytest

from support.partitions import create_partitioned, hashes
from support.plans import DISTINCT_SCAN, costed_plan, explain
from support.queries import collect_notices, rows, value

# Each statement calls planned(), which the planner folds, so a notice counts each planning.
STATEMENTS = {
    "unrelated": "SELECT count(*) FROM t WHERE a = 3 AND b = 7 AND planned('unrelated')",
    "enable_skip_scan": "SELECT count(*) FROM t WHERE b = 7 AND planned('enable_skip_scan')",
    "enable_distinct_scan": "SELECT DISTINCT a FROM t WHERE planned('enable_distinct_scan')",
    "enable_lazy_partitions": "SELECT count(*) FROM parts WHERE k = (SELECT 3)"
    " AND planned('enable_lazy_partitions')",
}
FEATURES = list(STATEMENTS)[1:]
each_switch = pytest.mark.parametrize("switch", [*FEATURES, "enabled"])


@pytest.fixture(scope="module")
def tables(shared_server, module_database):
    with shared_server.connect(module_database) as db:
        db.execute("""
            CREATE TABLE t AS SELECT g % 500 AS a, g / 500 AS b FROM generate_series(1, 50000) g;
            CREATE INDEX ON t (a, b);
            CREATE FUNCTION planned(name text) RETURNS bool IMMUTABLE LANGUAGE plpgsql
            AS $$ BEGIN RAISE NOTICE '%', name; RETURN true; END $$""")
        create_partitioned(db, "parts", "k int PRIMARY KEY", "HASH (k)", hashes(40))
        db.execute("INSERT INTO parts SELECT generate_series(1, 4000)")
        db.execute("VACUUM ANALYZE")


@pytest.fixture
def db(module_db, tables):
    # Where stock can skip too, this still leaves our price lower.
    module_db.execute("SET random_page_cost = 1")
    for name, statement in STATEMENTS.items():
        module_db.execute(f"PREPARE {name} AS {statement}; EXECUTE {name}")
    return module_db


@pytest.fixture
def plannings(db):
    return collect_notices(db)


def execute_all(db):
    for name in STATEMENTS:
        db.execute(f"EXECUTE {name}")


def plans(db):
    return {name: costed_plan(db, f"EXECUTE {name}") for name in STATEMENTS}


def fresh_plans(db):
    return {name: costed_plan(db, sql) for name, sql in STATEMENTS.items()}


def create_function(db, switch, body):
    db.execute(f"""
        CREATE FUNCTION pg_temp.opted_out() RETURNS SETOF text LANGUAGE plpgsql
        SET pg_stride.{switch} = off AS $$ BEGIN {body}; END $$""")


@each_switch
def test_a_change_reaches_the_plans_that_it_affects(db, plannings, switch):
    affected = FEATURES if switch == "enabled" else [switch]
    for state in ("off", "on"):
        before = plans(db)
        plannings.clear()
        db.execute(f"SET pg_stride.{switch} = {state}")
        after = plans(db)
        assert "unrelated" not in plannings
        assert after == fresh_plans(db)
        assert [name for name in STATEMENTS if after[name] != before[name]] == affected


def test_the_threshold_is_a_switch_too(db):
    for threshold, is_lazy in ((100, False), (10, True)):
        db.execute(f"SET pg_stride.lazy_partition_threshold = {threshold}")
        assert ("Stride" in plans(db)["enable_lazy_partitions"]) == is_lazy


@each_switch
def test_a_set_clause_redoes_nothing(db, plannings, switch):
    """Neither the plans outside the function nor those within it."""
    create_function(db, switch, "; ".join(f"PERFORM FROM ({s}) s" for s in STATEMENTS.values()))
    db.execute("CREATE TEMP TABLE first_in_this_session ()")
    db.execute("SELECT pg_temp.opted_out()")
    execute_all(db)
    before = plans(db)
    plannings.clear()
    for _ in range(5):
        db.execute("CREATE TEMP TABLE scratch (); DROP TABLE scratch")
        db.execute("SELECT pg_temp.opted_out()")
        db.execute(f"BEGIN; SET LOCAL pg_stride.{switch} = off; COMMIT")
        execute_all(db)
    assert plannings == []
    assert plans(db) == before


def test_a_set_clause_reaches_a_statement_prepared_outside(db):
    create_function(db, "enabled", "RETURN QUERY EXECUTE 'EXPLAIN EXECUTE enable_distinct_scan'")
    for _ in range(2):
        assert DISTINCT_SCAN in plans(db)["enable_distinct_scan"]
        assert "Stride" not in str(rows(db, "SELECT pg_temp.opted_out()"))


@pytest.mark.parametrize(
    "change",
    [
        "CREATE OR REPLACE FUNCTION inner_step() RETURNS int STABLE RETURN 2",
        "DROP INDEX child_a_b",
    ],
    ids=["function", "index"],
)
def test_a_plan_that_went_stale_while_suspended_is_redone(db, change):
    """Only the plan, and not the statement, depends on an inlined function or on a child."""
    query = "SELECT DISTINCT a, step() FROM parent ORDER BY 1"
    with db.transaction(force_rollback=True):
        db.execute(f"""
            CREATE FUNCTION inner_step() RETURNS int STABLE RETURN 1;
            CREATE FUNCTION step() RETURNS int STABLE RETURN inner_step();
            CREATE TABLE parent (LIKE t); CREATE TABLE child () INHERITS (parent);
            INSERT INTO child TABLE t; CREATE INDEX child_a_b ON child (a, b); ANALYZE child;
            PREPARE q AS {query}""")
        assert DISTINCT_SCAN in explain(db, "EXECUTE q")
        db.execute(f"SET pg_stride.enabled = off; {change}; SET pg_stride.enabled = on")
        assert rows(db, "EXECUTE q") == rows(db, query)
        assert explain(db, "EXECUTE q") == explain(db, query)


@pytest.mark.parametrize("state", ["on", "off"])
def test_compare_charges_neither_side_for_planning(db, state):
    """Planning sleeps, so a time that included it would show."""
    with db.transaction(force_rollback=True):
        db.execute(f"""
            SET LOCAL pg_stride.enabled = {state};
            CREATE FUNCTION slowly() RETURNS bool IMMUTABLE LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_sleep(0.2); RETURN true; END';
            CREATE FUNCTION f() RETURNS bool STABLE LANGUAGE plpgsql AS $$ BEGIN
                PERFORM FROM t WHERE a = 1 AND b = 1 AND slowly();
                PERFORM FROM t WHERE b = 1 AND slowly();
                RETURN FOUND;
            END $$""")
        slower = "SELECT greatest(stock_ms, stride_ms) FROM pg_stride_compare('SELECT f()', 2)"
        assert value(db, slower) < 100

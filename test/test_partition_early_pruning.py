"""Pruning while planning, by stable values and by constants that a table is joined to."""

import re

import pytest

from support.counters import tables_locked
from support.oracles import outcome
from support.partitions import add_partitions, create_partitioned, hashes, lists
from support.plans import executed_plan, explain, partitions_planned
from support.queries import collect_notices, rows, value
from support.settings import STOCK, prefer_parallel_scans, settings

DAYS = 40
RECENT = "at > now() - interval '2 days'"
CHOSEN = "k = current_setting('app.k')::int"
FAILING = "k = current_setting('app.unset')::int"
KEYS = "unnest('{7,7,9,NULL,99}'::int[], '{1,2,3,4,5}'::int[]) o(k, id)"


@pytest.fixture(scope="module")
def tables(load_module, shared_server, module_database):
    with shared_server.connect(module_database) as db:
        days = [f"FROM (current_date - {n}) TO (current_date - {n - 1})" for n in range(DAYS)]
        create_partitioned(db, "e", "at timestamptz, id int, seen bool", "RANGE (at)", days)
        create_partitioned(db, "t", "k int, id int, v int", "LIST (k)", lists(40))
    load_module(f"""
        INSERT INTO e SELECT current_date - g * interval '1 h', g
            FROM generate_series(0, {DAYS * 24 - 24}) g;
        INSERT INTO t SELECT k, id, 0 FROM generate_series(0, 39) k, generate_series(1, 50) id
    """)


@pytest.fixture
def ready(tables, module_db):
    module_db.execute("SET app.k = 7")
    return module_db


@pytest.mark.parametrize(
    ("table", "statement"),
    [
        ("e", f"SELECT id FROM e WHERE {RECENT}"),
        ("e", "SELECT id FROM e WHERE at >= current_date - 1 AND at < current_date"),
        ("e", f"SELECT id FROM e WHERE {RECENT} FOR UPDATE"),
        ("e", f"UPDATE e SET seen = true WHERE {RECENT} RETURNING id"),
        ("e", f"UPDATE e SET at = at - interval '9 days' WHERE {RECENT}"),
        ("e", f"DELETE FROM e WHERE {RECENT}"),
        ("e", f"INSERT INTO e SELECT at, -id FROM e WHERE {RECENT}"),
        ("t", f"DELETE FROM t WHERE {CHOSEN} OR k = 3"),
        ("t", "SELECT * FROM t WHERE k IN (current_setting('app.k')::int, 3)"),
        ("t", f"UPDATE t SET v = 1 FROM {KEYS} WHERE t.k = o.k AND t.id = o.id"),
        ("t", f"WITH d AS (DELETE FROM t USING {KEYS} WHERE o.k = t.k RETURNING t.*) TABLE d"),
        ("t", "SELECT * FROM t JOIN (VALUES (7, 1), (8, 2)) o(k, id) USING (k, id) FOR SHARE OF t"),
        ("t", f"SELECT * FROM {KEYS} LEFT JOIN t USING (k, id)"),
        ("t", f"SELECT * FROM {KEYS} WHERE NOT EXISTS (SELECT FROM t WHERE k = o.k)"),
        (
            "t",
            "MERGE INTO t USING (VALUES (7, 1), (8, 99)) o(k, id) ON (t.k, t.id) = (o.k, o.id)"
            " WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (20, o.id)",
        ),
    ],
)
def test_few_partitions_are_planned_with_stocks_outcome_and_locks(ready, table, statement):
    ready.execute(f"PREPARE p AS {statement}")
    with settings(ready, STOCK):
        expected = outcome(ready, statement, table), tables_locked(ready, statement)
        assert partitions_planned(ready, statement) >= 40
    for run in (statement, "EXECUTE p", "EXECUTE p"):
        assert (outcome(ready, run, table), tables_locked(ready, run)) == expected
        assert partitions_planned(ready, run) <= 5


@pytest.mark.parametrize(
    "query",
    [
        f"SELECT * FROM t LEFT JOIN {KEYS} USING (k, id)",
        f"SELECT * FROM t FULL JOIN {KEYS} USING (k, id)",
        f"SELECT * FROM t WHERE NOT EXISTS (SELECT FROM {KEYS} WHERE k = t.k)",
        f"SELECT * FROM t JOIN {KEYS} ON t.k <> o.k",
        f"SELECT * FROM t JOIN {KEYS} ON t.k = o.k OR t.id = o.id",
        f"SELECT * FROM t JOIN {KEYS} ON t.k = coalesce(o.k, 1)",
        "SELECT * FROM t JOIN unnest('{9,9}'::int[]) WITH ORDINALITY o(a, k) USING (k)",
        "SELECT * FROM t JOIN unnest(ARRAY[(7, 1, 0)::t]) o ON t.k = o.id",
        "SELECT * FROM t JOIN (VALUES (7), (current_setting('app.k')::int + 1)) o(k) USING (k)",
    ],
)
def test_a_join_that_does_not_list_the_keys(ready, query):
    with settings(ready, STOCK):
        expected = outcome(ready, query, "t")
    assert outcome(ready, query, "t") == expected


@pytest.mark.parametrize(
    "statement",
    [f"SELECT k FROM t WHERE {CHOSEN}", f"UPDATE t SET v = 1 WHERE {CHOSEN} RETURNING k"],
)
def test_a_plan_does_not_outlive_its_value(ready, statement):
    ready.execute(f"PREPARE p AS {statement}")
    assert partitions_planned(ready, "EXECUTE p") == 2
    with ready.transaction(force_rollback=True):
        for key in (7, 8, 9, 7):
            ready.execute(f"SET app.k = {key}")
            assert rows(ready, "EXECUTE p") == [(key,)] * 50

    # Rather than be made again for each value, it is now stock's.
    assert partitions_planned(ready, "EXECUTE p") == 40


def test_a_value_that_changes_between_the_calls_of_a_function(ready):
    ready.execute(f"""
        CREATE FUNCTION pg_temp.chosen(text) RETURNS int LANGUAGE sql
            AS $$ SELECT min(k) FROM t WHERE {CHOSEN} AND $1 <> '' $$
    """)
    memory = "SELECT sum(total_bytes) FROM pg_backend_memory_contexts WHERE g > 0"
    results = rows(
        ready,
        f"SELECT pg_temp.chosen(set_config('app.k', (g % 40)::text, true)), ({memory})"
        " FROM generate_series(1, 300) g",
    )
    assert [key for key, _ in results] == [g % 40 for g in range(1, 301)]
    assert results[-1][1] < results[9][1] + 2**21


def test_a_plan_that_the_cache_has_not_saved_does_not_outlive_its_value_either(ready):
    """SQL functions have such plans before 18, and the replacement must serve every value."""
    ready.execute(f"""
        CREATE FUNCTION pg_temp.mark(int) RETURNS bigint LANGUAGE sql AS $$
            SELECT set_config('app.k', $1::text, true);
            WITH marked AS (UPDATE t SET v = v WHERE {CHOSEN} RETURNING k) SELECT sum(k) FROM marked
        $$
    """)
    marked = rows(ready, "SELECT pg_temp.mark(g) FROM generate_series(1, 9) g")
    assert marked == [(50 * key,) for key in range(1, 10)]


def test_an_array_is_not_computed_before_stock_would(ready):
    keys = "k = ANY (current_setting('app.keys')::int[])"
    ready.execute(f"""
        SET app.keys = '{{5}}';
        PREPARE p AS SELECT count(*) FROM t WHERE current_setting('app.keys') <> '' AND {keys}
    """)
    assert value(ready, "EXECUTE p") == 50
    change = "(SELECT set_config('app.keys', '{6,7}', true)) IS NOT NULL"
    assert value(ready, f"SELECT count(*) FROM t WHERE {change} AND {keys}") == 100
    ready.execute("SET app.keys = ''")
    assert value(ready, "EXECUTE p") == 0


@pytest.mark.parametrize("levels", [1, 2])
@pytest.mark.parametrize("also", ["true", "k < (SELECT 9)"], ids=["early", "lazy"])
@pytest.mark.parametrize("condition", ["v IS NULL AND v IS NOT NULL", "v < 0", "v > 9"])
def test_a_value_is_not_computed_where_stock_rules_out_every_leaf(db, levels, also, condition):
    below = " PARTITION BY LIST (id)" * (levels - 1)
    columns = "gone int, k int, id int, v int CHECK (v >= 0)"
    db.execute(f"CREATE TABLE t ({columns}) PARTITION BY LIST (k); ALTER TABLE t DROP gone")
    add_partitions(db, "t", [bound + below for bound in lists(40)])
    for number in range(40):
        if below:
            add_partitions(db, f"t_{number}", lists(1))
        db.execute(f"ALTER TABLE t_{number}{'_0' * (levels - 1)} ADD CHECK (v <= 9)")
    query = f"SELECT * FROM t WHERE {FAILING} AND {also} AND {condition}"
    with settings(db, STOCK):
        assert rows(db, query) == []
    assert rows(db, query) == []

    db.execute("SET app.k = 7")
    assert partitions_planned(db, f"SELECT * FROM t WHERE {CHOSEN} AND {also} AND v = 5") <= 2


@pytest.mark.parametrize("also", ["true", "k < (SELECT 9)"], ids=["early", "lazy"])
def test_a_value_is_not_computed_where_constants_leave_no_leaf(db, also):
    bounds = [f"{bound} PARTITION BY LIST (id)" for bound in lists(40)]
    create_partitioned(db, "t", "k int, id int", "LIST (k)", bounds)
    for number in range(40):
        add_partitions(db, f"t_{number}", lists(2 if number else 1))
    assert rows(db, f"SELECT * FROM t WHERE {FAILING} AND {also} AND id = 99") == []

    # The first partition has no leaf for this id.
    db.execute("SET app.k = 7")
    assert partitions_planned(db, f"SELECT * FROM t WHERE {CHOSEN} AND id = 1") == 1


def test_a_value_is_not_computed_where_stock_rules_out_the_table(db):
    create_partitioned(db, "t", "k int, id int", "LIST (id)", ["IN (1) PARTITION BY LIST (k)"])
    add_partitions(db, "t_0", lists(40))
    db.execute("SET constraint_exclusion = on")
    assert rows(db, f"SELECT * FROM t_0 WHERE {FAILING} AND id = 2") == []


@pytest.mark.parametrize(
    "key",
    [
        "(-1)::positive AND t.k < (SELECT 9)",
        "(-current_setting('app.k')::int)::positive",
        "1 / ((current_setting('app.k'), 1) < ('0', 1))::int",
        "(context()).tenant",
        "((current_setting('app.k') || 'x')::pair).tenant",
        "1 / (pair_of(current_setting('app.k')) IS NULL)::int",
        "(string_to_array(current_setting('app.k'), ',')::date[])[1] - current_date",
        "(json_array(current_setting('app.k') || 'x') ->> 0)::int",
        "json_value(current_setting('app.k')::jsonb, '$.k' RETURNING int ERROR ON EMPTY)",
    ],
)
def test_a_value_is_not_computed_where_stocks_estimate_leaves_it_alone(ready, postgres, key):
    if "json" in key and postgres.major < 17:
        pytest.skip("SQL/JSON is complete from 17")
    with ready.transaction(force_rollback=True):
        ready.execute("""
            CREATE DOMAIN positive AS int CHECK (VALUE > 0);
            CREATE TYPE pair AS (tenant int, member int);
            CREATE FUNCTION pair_of(text) RETURNS pair STABLE LANGUAGE plpgsql
                AS 'BEGIN RETURN (1, 1); END';
            CREATE FUNCTION context(OUT tenant int, OUT member int) STABLE LANGUAGE plpgsql
                AS $$BEGIN tenant := current_setting('app.unset'); END$$
        """)
        query = f"SELECT * FROM t JOIN t AS absent USING (id) WHERE absent.k = 99 AND t.k = {key}"
        with settings(ready, STOCK):
            assert rows(ready, query) == []
        assert rows(ready, query) == []


@pytest.mark.parametrize(
    "statement",
    [
        f"SELECT * FROM t WHERE {CHOSEN}",
        f"UPDATE t SET v = v WHERE {CHOSEN}",
        f"SELECT (SELECT count(*) FROM (SELECT v FROM t WHERE {CHOSEN} OFFSET 0) s WHERE v = 0)",
    ],
)
def test_the_executor_need_not_match_the_plans_partitions_one_by_one(ready, statement):
    plans = collect_notices(ready, lambda notice: notice.message_detail or "")
    # The pretty form breaks lines within numbers.
    printing = {"client_min_messages": "log", "debug_print_plan": "on", "debug_pretty_print": "off"}
    with settings(ready, printing):
        assert partitions_planned(ready, statement) <= 5
    (listed,) = re.findall(r":relid_map[\s(]+([\d\s]+)", "".join(plans))
    in_order = rows(ready, "SELECT ('t_' || g)::regclass::oid FROM generate_series(0, 39) g")
    assert [(int(oid),) for oid in listed.split()] == in_order


def test_a_plan_follows_the_time_zone(db):
    days = [f"FROM ('2020-1-{d} 0:00Z') TO ('2020-1-{d + 1} 0:00Z')" for d in range(1, 9)]
    create_partitioned(db, "e", "at timestamptz", "RANGE (at)", days)
    db.execute("""
        INSERT INTO e VALUES ('2020-1-4 23:00Z');
        SET pg_stride.lazy_partition_threshold = 1; SET timezone = 'UTC';
        PREPARE p AS SELECT count(*) FROM e WHERE at = timestamp '2020-1-5 0:00'
    """)
    assert (value(db, "EXECUTE p"), partitions_planned(db, "EXECUTE p")) == (0, 2)
    db.execute("SET timezone = 'Europe/Berlin'")
    assert value(db, "EXECUTE p") == 1


def test_a_prepared_statement_goes_generic_as_in_stock(ready):
    ready.execute(f"PREPARE p(int) AS SELECT * FROM e WHERE id = $1 AND {RECENT}")
    for _ in range(8):
        assert len(rows(ready, "EXECUTE p(1)")) == 1
    assert value(ready, "SELECT generic_plans FROM pg_prepared_statements") == 3
    assert partitions_planned(ready, "EXECUTE p(1)") <= 5


def test_the_plan_can_be_parallel(ready):
    prefer_parallel_scans(ready)
    query = f"SELECT count(*) FROM t WHERE {CHOSEN} AND v = 0"
    assert "Gather" in explain(ready, query)
    assert (value(ready, query), partitions_planned(ready, query)) == (50, 2)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM t JOIN unnest('{7,8}'::int[]) k USING (k)",
        f"SELECT * FROM t JOIN unnest('{{7,8}}'::int[]) id USING (id) WHERE {CHOSEN}",
    ],
)
def test_a_joins_size_is_estimated_as_in_stock(ready, query):
    with settings(ready, STOCK):
        expected = executed_plan(ready, query)["Plan Rows"]
    assert partitions_planned(ready, query) <= 3
    assert executed_plan(ready, query)["Plan Rows"] == pytest.approx(expected, abs=2)


def test_a_cursor_keeps_every_partition_for_where_current_of(ready):
    assert partitions_planned(ready, f"DECLARE c CURSOR FOR SELECT * FROM t WHERE {CHOSEN}") == 40


def test_several_levels(db):
    bounds = [f"{bound} PARTITION BY LIST (k)" for bound in hashes(3)]
    create_partitioned(db, "t", "k int, id int", "HASH (id)", bounds)
    for number in range(3):
        add_partitions(db, f"t_{number}", lists(12))
    db.execute(f"""
        INSERT INTO t SELECT g % 12, g FROM generate_series(1, 120) g;
        SET app.k = 7; PREPARE p AS SELECT k, count(*) FROM t WHERE {CHOSEN} GROUP BY k
    """)
    assert partitions_planned(db, "EXECUTE p") == 6
    assert len(tables_locked(db, "EXECUTE p")) == 1 + 3 + 36
    db.execute("SET app.k = 8")
    assert rows(db, "EXECUTE p") == [(8, 10)]


def test_a_row_moves_to_a_lower_level_with_its_own_column_order(db):
    db.execute("""
        CREATE TABLE t (k int, id int, v int) PARTITION BY LIST (k);
        CREATE TABLE first (v int, id int, k int);
        ALTER TABLE t ATTACH PARTITION first FOR VALUES IN (-1)
    """)
    add_partitions(db, "t", [f"{bound} PARTITION BY HASH (id)" for bound in lists(20)])
    for number in range(20):
        add_partitions(db, f"t_{number}", hashes(2))
    db.execute("INSERT INTO t VALUES (7, 1, 100); SET app.k = 7")
    assert rows(db, f"UPDATE t SET k = 8 WHERE {CHOSEN} RETURNING k, v") == [(8, 100)]


def test_a_row_moves_to_a_partition_that_only_the_join_rules_out(db):
    db.execute("""
        CREATE TABLE t (k int, id int, v int) PARTITION BY LIST (k);
        CREATE TABLE first (v int, id int, k int);
        ALTER TABLE t ATTACH PARTITION first FOR VALUES IN (-1)
    """)
    add_partitions(db, "t", lists(40))
    db.execute("INSERT INTO t VALUES (7, 1, 100); SET app.k = 7")
    moved = rows(
        db,
        "UPDATE t SET k = 8 FROM unnest('{7}'::int[]) o"
        " WHERE k = o AND k >= current_setting('app.k')::int RETURNING k, v",
    )
    assert moved == [(8, 100)]

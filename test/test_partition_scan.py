"""The lazy partition scan: where it is used, what it returns, and what it locks and keeps."""

import json

import pytest

from support.counters import locks_held, stored_plans, tables_locked
from support.hooks import need_assertions
from support.oracles import assert_lazy_rows
from support.partitions import (
    EAGER,
    LATE,
    add_partitions,
    create_partitioned,
    hashes,
    lists,
    ranges,
)
from support.plans import (
    LAZY_SCAN,
    costed_plan,
    executed_plan,
    explain,
    explain_analyze,
    is_lazy,
    partitions_scanned,
)
from support.queries import collect_notices, rows, value
from support.settings import STOCK, settings

PARTITIONS = 60


@pytest.fixture(scope="module")
def tables(shared_server, module_database):
    """t has ten keys a partition. Some partitions differ from the rest in columns or indexes."""
    with shared_server.connect(module_database) as db:
        create_partitioned(db, "t", "k int, v int, note text", "RANGE (k)", ranges(PARTITIONS, 10))
        db.execute("""
            DROP TABLE t_7;
            CREATE TABLE t_7 (gone int, note text, v int, k int);
            ALTER TABLE t_7 DROP gone;
            ALTER TABLE t ATTACH PARTITION t_7 FOR VALUES FROM (70) TO (80);
            INSERT INTO t SELECT g % 600, nullif(g / 600, 3), g FROM generate_series(0, 29999) g;
            CREATE INDEX ON t (k, v);
            CREATE INDEX only_in_9 ON t_9 (note);
            CREATE TABLE wanted AS SELECT g * 37 AS k, g AS v FROM generate_series(0, 19) g;
            CREATE FUNCTION plain_sql(int) RETURNS SETOF t STABLE LANGUAGE sql
                AS 'SELECT * FROM t WHERE k = $1';
            CREATE VIEW seen AS SELECT k, v + 1 AS next FROM t;
            ANALYZE
        """)


@pytest.fixture
def ready(tables, module_db):
    return module_db


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM t WHERE k = (SELECT 5)",
        "SELECT note, k FROM t WHERE k BETWEEN (SELECT 65) AND (SELECT 95)",
        "SELECT count(*) FROM t WHERE k = (SELECT 75)",
        "SELECT FROM t WHERE k = (SELECT 75)",
        "SELECT t, tableoid::regclass, ctid, xmin FROM t WHERE k IN ((SELECT 1), 11, 71)",
        "SELECT v FROM t WHERE k IN ((SELECT 1), 11, 71) AND t::text LIKE '%1)'",
        "SELECT v * 2, upper(note) FROM t WHERE k = (SELECT 75) AND random() < 2",
        "SELECT * FROM t WHERE k = (SELECT 74) AND v NOT IN (SELECT v FROM wanted)",
        "SELECT * FROM t WHERE k = (SELECT 74) AND v > (SELECT min(v) FROM wanted WHERE k = t.k)",
        "SELECT * FROM t WHERE k = (SELECT 5) AND (SELECT false)",
        "SELECT * FROM t WHERE k = (SELECT 5) AND (v = 1 OR v IN (SELECT k FROM wanted))",
        "SELECT * FROM t WHERE k = (SELECT 5) AND ctid = '(0,6)'",
        "SELECT * FROM t WHERE k = ANY (ARRAY(SELECT k FROM wanted))",
        "SELECT min(k), max(k) FROM t WHERE k < (SELECT 333)",
        "SELECT * FROM seen WHERE k = (SELECT 75)",
        "SELECT * FROM wanted w, plain_sql(w.k)",
        "SELECT * FROM t ORDER BY k DESC, v DESC, note LIMIT 20",
        "SELECT k FROM t WHERE v = 7 ORDER BY k LIMIT 15 OFFSET 3",
        "SELECT min(k), max(k) FROM t",
        "SELECT max(k) FROM t WHERE v = 7",
        "SELECT k, count(*) FROM t WHERE k = (SELECT 5) GROUP BY ROLLUP (k)",
        "WITH c AS MATERIALIZED (SELECT * FROM t WHERE k = (SELECT 5)) SELECT * FROM c, c AS d",
        "SELECT * FROM wanted w JOIN t USING (k, v)",
        "SELECT * FROM wanted w LEFT JOIN t ON t.k = w.k AND t.v = w.v AND w.v > 4",
        "SELECT * FROM wanted w WHERE NOT EXISTS (SELECT FROM t WHERE k = w.k AND v = w.v)",
        "SELECT k, (SELECT sum(v) FROM t WHERE k BETWEEN w.k AND w.k + w.v * 2) FROM wanted w",
        "SELECT * FROM wanted w LEFT JOIN LATERAL"
        " (SELECT w.v AS outer_v, coalesce(note, '') n, k, v FROM t) s USING (k, v)",
        "SELECT * FROM (SELECT coalesce(b.k, 7) AS k FROM wanted a LEFT JOIN wanted b"
        " ON a.v = b.k WHERE a.v < 2) s JOIN t USING (k)",
        "SELECT * FROM wanted w, LATERAL"
        " (SELECT * FROM t WHERE k <= w.k ORDER BY k DESC, v DESC LIMIT 60) latest",
        "WITH RECURSIVE chain(k) AS (VALUES (1) UNION SELECT m FROM chain, LATERAL"
        " (SELECT max(k) + 47 AS m FROM t WHERE k = chain.k) s) TABLE chain",
    ],
)
@pytest.mark.parametrize("locking", ["stock", "late"])
def test_same_rows(ready, query, locking):
    ready.execute(f"SET pg_stride.partition_locking = {locking}")
    assert_lazy_rows(ready, query)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM t WHERE k = (SELECT 5)",
        "SELECT * FROM t WHERE k >= 100 AND k = (SELECT 345)",
        "SELECT * FROM wanted w JOIN t USING (k, v)",
        "SELECT * FROM t ORDER BY k LIMIT 1",
        "SELECT max(k) FROM t",
    ],
)
def test_locks_the_tables_that_stock_does(ready, query):
    with settings(ready, STOCK):
        expected = tables_locked(ready, query)
    ready.execute(f"PREPARE p AS {query}")
    assert [tables_locked(ready, "EXECUTE p") for _ in range(2)] == [expected] * 2
    assert is_lazy(ready, "EXECUTE p")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM t",
        "SELECT * FROM t WHERE k = 5",
        "SELECT * FROM t WHERE v = (SELECT 5)",
        "SELECT * FROM t WHERE k < 100 AND k = (SELECT 5)",
        "SELECT * FROM t WHERE k > extract(year FROM now())::int * 0",
        "SELECT count(*) FROM t a JOIN t b USING (k, v)",
        "SELECT count(*) FROM generate_series(1, 10000) g JOIN t ON k = g AND v = g",
        "SELECT * FROM t TABLESAMPLE system (50) WHERE k = (SELECT 5)",
        "SELECT * FROM t WHERE k = (SELECT 5) FOR SHARE",
        "SELECT * FROM (SELECT * FROM wanted FOR UPDATE) w, t WHERE t.k = (SELECT 5)",
        "UPDATE t SET v = 1 WHERE k = (SELECT 5)",
        "DELETE FROM wanted WHERE v IN (SELECT v FROM t WHERE k = (SELECT 5))",
        "SELECT * FROM t ORDER BY v LIMIT 5",
        "SELECT * FROM t ORDER BY k LIMIT 25000",
        "SELECT max(k), count(*) FROM t",
        "SELECT /*+ SeqScan(t) */ * FROM t WHERE k = (SELECT 5)",
        "DECLARE c CURSOR FOR SELECT * FROM t WHERE k = (SELECT 5)",
    ],
)
def test_steps_aside_to_the_stock_plan(ready, query):
    expected = costed_plan(ready, query, {"pg_stride.enable_lazy_partitions": "off"})
    assert costed_plan(ready, query) == expected


@pytest.mark.parametrize(
    "change",
    [
        {"pg_stride.enabled": "off"},
        {"pg_stride.enable_lazy_partitions": "off"},
        {"pg_stride.lazy_partition_threshold": PARTITIONS + 1},
    ],
)
def test_settings_reach_a_prepared_statement(ready, change):
    ready.execute("PREPARE p AS SELECT * FROM t WHERE k = (SELECT 5)")
    assert is_lazy(ready, "EXECUTE p")
    with settings(ready, change):
        assert not is_lazy(ready, "EXECUTE p")


def test_the_locking_reaches_a_prepared_statement(ready):
    ready.execute("PREPARE p AS SELECT * FROM t WHERE k = (SELECT 345) AND v = 1")
    with settings(ready, {"pg_stride.partition_locking": "late"}):
        assert len(tables_locked(ready, "EXECUTE p")) == 2
    assert len(tables_locked(ready, "EXECUTE p")) == PARTITIONS + 1


def test_yields_to_a_parallel_plan(ready):
    ready.execute("SET min_parallel_table_scan_size = 0; SET parallel_setup_cost = 1")
    plan = explain(ready, "SELECT count(*) FROM t WHERE note LIKE '%1' AND k > (SELECT 5)")
    assert "Parallel Append" in plan


@pytest.mark.parametrize(
    ("where", "generic_plans"),
    [
        ("k = (SELECT $1)", 3),
        ("k < $1 ORDER BY k DESC LIMIT 3", 0),
        ("k = (SELECT 5) AND v = $1", 0),
    ],
)
def test_a_generic_plan_is_adopted_only_if_the_leaves_do_not_see_the_values(
    ready, where, generic_plans
):
    ready.execute(f"PREPARE p(int) AS SELECT * FROM t WHERE {where}")
    for _ in range(8):
        ready.execute("EXECUTE p(595)")
    assert value(ready, "SELECT generic_plans FROM pg_prepared_statements") == generic_plans


def test_late_locking_takes_few_locks_even_while_planning(ready):
    ready.execute(LATE)
    ready.execute("PREPARE p AS SELECT * FROM t WHERE k = (SELECT 345) AND v = 1")
    assert locks_held(ready, "EXECUTE p") <= 4
    assert locks_held(ready, "EXECUTE p") == 3


@pytest.mark.parametrize("direction", ["ASC", "DESC"])
def test_ordered_limit_stops_early(ready, direction):
    ready.execute(
        f"{EAGER}; {LATE}; PREPARE p(int) AS SELECT * FROM t WHERE k > $1"
        f" ORDER BY k {direction}, v {direction} LIMIT 600"
    )
    assert_lazy_rows(ready, "EXECUTE p(59)", ordered=True)
    assert partitions_scanned(ready, "EXECUTE p(60)") == 2
    assert locks_held(ready, "EXECUTE p(60)") <= 7


def test_each_leaf_uses_its_own_indexes(ready):
    ready.execute(f"{EAGER}; PREPARE p(int, text) AS SELECT k FROM t WHERE k > $1 AND note = $2")
    plan = explain_analyze(ready, "EXECUTE p(75, '95')")
    assert plan.count("only_in_9") == 1
    assert assert_lazy_rows(ready, "EXECUTE p(75, '95')") == [("95",)]


def test_a_partition_within_the_range_is_read_without_its_index(ready):
    ready.execute(f"{EAGER}; PREPARE p(int, int) AS SELECT * FROM t WHERE k >= $1 AND k < $2")
    plan = explain_analyze(ready, "EXECUTE p(200, 221)")
    assert "Seq Scan on t_20" in plan
    assert "Seq Scan on t_21" in plan
    assert "t_22_k_v_idx" in plan


def test_a_join_is_costed_for_the_partition_that_has_the_rows(db):
    create_partitioned(db, "t", "k int, v int", "LIST (k)", lists(40))
    db.execute("""
        INSERT INTO t SELECT CASE WHEN g < 40 THEN g ELSE 3 END, g FROM generate_series(0, 20000) g;
        CREATE TABLE wanted AS SELECT 3 AS k, g * 999 AS v FROM generate_series(1, 20) g;
        ANALYZE t, wanted
    """)
    query = "SELECT * FROM wanted JOIN t USING (k, v)"
    assert not is_lazy(db, query)
    db.execute("CREATE INDEX ON t (v)")
    assert len(assert_lazy_rows(db, query)) == 20
    assert "t_3_v_idx" in explain_analyze(db, query)


def test_a_nested_loop_probes_the_index_that_it_was_costed_for(db):
    create_partitioned(db, "t", "k int, v int", "LIST (k)", lists(40))
    db.execute("""
        INSERT INTO t SELECT g % 40, g FROM generate_series(1, 12000) g;
        CREATE INDEX ON t (v);
        ANALYZE t;
        SET enable_hashjoin = off; SET enable_mergejoin = off
    """)
    plan = explain_analyze(
        db, "SELECT t.* FROM generate_series(1, 2000) g JOIN t ON k = g % 40 AND v = g"
    )
    assert LAZY_SCAN in plan
    assert "Seq Scan" not in plan


def test_an_unneeded_subselect_is_not_run(ready):
    query = "SELECT * FROM t WHERE k = (SELECT -1) AND v = (SELECT v FROM wanted)"
    assert is_lazy(ready, query)
    assert rows(ready, query) == []


@pytest.mark.parametrize(
    "condition",
    [
        "CASE WHEN k >= 0 THEN true ELSE v = current_setting('no.such')::int END",
        "coalesce(k, current_setting('no.such')::int) > 0",
    ],
)
@pytest.mark.parametrize("key", ["true", "k = (SELECT 5)", "k = 5 + 0 * length(now()::text)"])
def test_an_unreached_function_is_not_run(ready, condition, key):
    query = f"SELECT count(*) FROM t WHERE {key} AND {condition}"
    with settings(ready, STOCK):
        expected = rows(ready, query)
    assert rows(ready, query) == expected


def test_an_array_that_stock_never_needs_is_not_computed(db):
    create_partitioned(db, "t", "k int, v int", "LIST (k)", lists(40))
    db.execute("INSERT INTO t SELECT g % 40, g FROM generate_series(0, 399) g; ANALYZE t")
    query = "SELECT v FROM t WHERE v < {} AND k = ANY (ARRAY(SELECT 20 / g FROM {} g))"
    assert assert_lazy_rows(db, query.format(0, "generate_series(0, 1)")) == []
    found = assert_lazy_rows(db, query.format(40, "generate_series(1, 2)"))
    assert found == [("10",), ("20",)]
    assert partitions_scanned(db, query.format(40, "generate_series(1, 2)")) == 3


def test_a_later_column_of_the_key_is_not_computed_in_vain(db):
    bounds = [f"FROM ({n}, 0) TO ({n}, 9)" for n in range(4)]
    create_partitioned(db, "t", "a int, b int", "RANGE (a, b)", bounds)
    db.execute(EAGER)
    query = "SELECT * FROM t WHERE b = (SELECT 1 / count(*) FROM t_0) ORDER BY a LIMIT 1"
    assert assert_lazy_rows(db, query) == []


def test_thousands_of_parameters(ready):
    numbers = range(2, 20001)
    ready.execute(
        f"{EAGER}; PREPARE p({'int, ' * len(numbers)} int) AS SELECT count(*) FROM t"
        f" WHERE k = $1 AND v IN ({', '.join(f'${n}' for n in numbers)})"
    )
    assert assert_lazy_rows(ready, f"EXECUTE p(5, {', '.join(map(str, numbers))})") == [("47",)]


def test_explain_names_what_was_scanned_and_pruned(ready):
    query = "SELECT * FROM t WHERE k IN ((SELECT 5), 75)"
    node = executed_plan(ready, query, "VERBOSE")
    assert node["Custom Plan Provider"] == LAZY_SCAN, json.dumps(node)
    assert (node["Partitions Scanned"], node["Partitions Pruned"]) == (2, PARTITIONS - 2)
    assert [leaf["Plan"]["Relation Name"] for leaf in node["Partitions"]] == ["t_0", "t_7"]


def test_explain_generic_plan(ready, server):
    if server.major < 16:
        pytest.skip("GENERIC_PLAN is new in 16")
    result = ready.pgconn.exec_(b"EXPLAIN (GENERIC_PLAN) SELECT * FROM t WHERE k = $1")
    assert LAZY_SCAN in result.get_value(0, 0).decode()


def test_functions_loops_and_errors(ready):
    ready.execute("""
        CREATE FUNCTION pg_temp.total(wanted int) RETURNS int LANGUAGE plpgsql AS $$
        DECLARE found_row record; result int := 0;
        BEGIN
          FOR found_row IN SELECT k FROM t WHERE k = (SELECT wanted) LOOP
            result := result + found_row.k;
          END LOOP;
          PERFORM FROM t WHERE k = (SELECT wanted) AND 1 / (k % 2) = 1;
          RETURN result;
        EXCEPTION WHEN division_by_zero THEN RETURN -result;
        END $$
    """)
    totals = rows(ready, "SELECT pg_temp.total(g) FROM generate_series(60, 90) g")
    assert totals == [(50 * key * (1 if key % 2 else -1),) for key in range(60, 91)]


def test_leaves_share_plans_which_go_with_the_statement(ready):
    ready.execute(f"{EAGER}; PREPARE p(int) AS SELECT * FROM t WHERE k = $1")
    for key in range(0, 600, 10):
        assert {row[0] for row in rows(ready, f"EXECUTE p({key})")} == {key}
    assert 3 <= stored_plans(ready) <= 5
    ready.execute("DEALLOCATE p")
    assert stored_plans(ready) == 0


def test_the_plan_cache_is_bounded(ready):
    """A whole-row value gives each leaf a plan of its own; running plans survive eviction."""
    others = ", ".join(f"'{number:0200}'" for number in range(500))
    ready.execute(
        f"{EAGER}; PREPARE p AS SELECT (SELECT count(t) FROM t WHERE k = g % 600"
        f" AND note NOT IN ({others})) FROM generate_series(0, 1199, 10) g"
    )
    assert_lazy_rows(ready, "EXECUTE p")
    assert 0 < stored_plans(ready) < PARTITIONS


def test_nested_levels_lock_only_their_branch(db):
    create_partitioned(
        db,
        "t",
        "a int, b int",
        "LIST (a)",
        [f"{bound} PARTITION BY HASH (b)" for bound in lists(12)],
    )
    for number in range(12):
        add_partitions(db, f"t_{number}", hashes(3))
    db.execute("""
        CREATE TABLE t_turned (b int, a int) PARTITION BY LIST (b);
        CREATE TABLE t_turned_1 PARTITION OF t_turned FOR VALUES IN (1);
        CREATE TABLE t_turned_other PARTITION OF t_turned DEFAULT;
        ALTER TABLE t ATTACH PARTITION t_turned FOR VALUES IN (12);
        INSERT INTO t SELECT g % 13, g / 13 FROM generate_series(0, 999) g;
        SET plan_cache_mode = force_generic_plan;
        PREPARE p(int, int) AS SELECT * FROM t WHERE a = $1 AND b = $2
    """)
    assert assert_lazy_rows(db, "EXECUTE p(12, 1)") == [("12", "1")]
    assert len(tables_locked(db, "EXECUTE p(12, 1)")) == 1 + 12 * 4 + 3
    db.execute(LATE)
    for a in (5, 12):
        assert assert_lazy_rows(db, f"EXECUTE p({a}, 1)") == [(str(a), "1")]
        assert locks_held(db, f"EXECUTE p({a}, 1)") == 3


@pytest.mark.parametrize(
    "oddity",
    [
        "DELETE FROM t WHERE k < 4",
        "ALTER TABLE t_{n} ALTER v SET NOT NULL; CREATE UNIQUE INDEX ON t_{n} (v)",
        "DELETE FROM t_{n}; ALTER TABLE t_{n} ADD CHECK (v > 100)",
        "CREATE INDEX ON t_{n} (v) WHERE v IS NOT NULL",
        "CREATE INDEX ON t_{n} (v DESC)",
    ],
)
def test_facts_about_some_leaves_do_not_reach_others(db, oddity):
    create_partitioned(db, "t", "k int, v int", "LIST (k)", lists(6))
    db.execute("""
        INSERT INTO t SELECT k, v FROM generate_series(0, 5) k, generate_series(1, 9) v;
        INSERT INTO t VALUES (4, NULL), (4, 1), (5, NULL), (5, 1);
        CREATE INDEX ON t_4 (v)
    """)
    for number in range(4):
        db.execute(oddity.format(n=number))
    db.execute(f"ANALYZE; {EAGER}; SET enable_seqscan = off")
    for rest in ("v IS NULL", "v IS NOT NULL", "v < 5", "true ORDER BY v", "true ORDER BY v DESC"):
        query = (
            f"SELECT g, ARRAY(SELECT v FROM t WHERE k = g AND {rest}) FROM generate_series(0, 5) g"
        )
        found = rows(db, query)
        with settings(db, {"enable_partition_pruning": "off"}):
            expected = rows(db, query)
        if "ORDER" not in rest:
            found, expected = ([sorted(map(str, v)) for _, v in each] for each in (found, expected))
        assert found == expected
        # A sample that its constraint rules out leaves nothing to cost the scan by.
        assert is_lazy(db, query) or "CHECK" in oddity or rest == "v IS NULL"


def test_text_boolean_and_cross_type_keys(db):
    db.execute("""
        CREATE TABLE words (w varchar) PARTITION BY RANGE (w COLLATE "C");
        CREATE TABLE flags (f bool, n int) PARTITION BY LIST (f);
        CREATE TABLE days (at timestamptz) PARTITION BY RANGE (at)
    """)
    add_partitions(db, "words", ["FROM ('A') TO ('a')", "FROM ('a') TO ('m')", "DEFAULT"])
    add_partitions(db, "flags", ["IN (true) PARTITION BY HASH (n)", "IN (false)", "IN (NULL)"])
    add_partitions(db, "flags_0", hashes(2))
    add_partitions(db, "days", [f"FROM ('2020-1-{d}') TO ('2020-1-{d + 1}')" for d in (1, 2, 3)])
    db.execute(f"""
        INSERT INTO words VALUES ('B'), ('b'), ('z'), (NULL);
        INSERT INTO flags VALUES (true, 1), (false, 1), (NULL, 1);
        INSERT INTO days VALUES ('2020-1-1 23:00'), ('2020-1-2'), ('2020-1-3');
        {EAGER}
    """)
    for query, partitions in {
        """SELECT * FROM words WHERE w COLLATE "C" = (SELECT 'b')""": 1,
        "SELECT * FROM flags WHERE f AND n = (SELECT 1)": 1,
        "SELECT * FROM flags WHERE f = (SELECT false)": 1,
        "SELECT * FROM flags WHERE f IS NOT FALSE AND n = (SELECT 1)": 2,
        "SELECT * FROM days WHERE at >= (SELECT date '2020-1-2')": 2,
    }.items():
        assert assert_lazy_rows(db, query)
        assert partitions_scanned(db, query) == partitions
    assert not is_lazy(db, """SELECT * FROM words WHERE w COLLATE "POSIX" = (SELECT 'b')""")


def test_a_replaced_function_reaches_cached_leaf_plans(db):
    create_partitioned(db, "t", "k int, v int", "LIST (k)", lists(3))
    define = "CREATE OR REPLACE FUNCTION chosen() RETURNS int IMMUTABLE RETURN"
    db.execute(f"""
        INSERT INTO t VALUES (1, 1), (1, 2); {EAGER}; {define} 1;
        PREPARE p(int) AS SELECT v FROM t WHERE k = $1 AND v = chosen()
    """)
    assert assert_lazy_rows(db, "EXECUTE p(1)") == [("1",)]
    db.execute(f"{define} 2")
    assert rows(db, "EXECUTE p(1)") == [(2,)]


def test_foreign_partitions_are_asked_again_for_each_value(db, server, database):
    if not rows(db, "SELECT 1 FROM pg_available_extensions WHERE name = 'postgres_fdw'"):
        pytest.skip("postgres_fdw is not installed")
    create_partitioned(db, "t", "k int, v int", "LIST (k)", lists(5))
    db.execute(f"""
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER here FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '{db.info.host}', port '{db.info.port}', dbname '{database}');
        CREATE USER MAPPING FOR CURRENT_USER SERVER here OPTIONS (user '{db.info.user}');
        CREATE TABLE remote AS SELECT g AS v, 5 AS k FROM generate_series(1, 9) g;
        CREATE FOREIGN TABLE t_5 PARTITION OF t FOR VALUES IN (5) SERVER here
            OPTIONS (table_name 'remote');
        {EAGER}
    """)
    query = (
        "SELECT (SELECT sum(v) FROM t WHERE k = 5 + 0 * g AND v <= g) FROM generate_series(1, 3) g"
    )
    assert assert_lazy_rows(db, query, ordered=True) == [("1",), ("3",), ("6",)]


def test_discarded_caches(db):
    need_assertions(db)
    db.execute("CREATE TABLE t (k int) PARTITION BY LIST (k); CREATE INDEX ON t (k)")
    add_partitions(db, "t", ["IN (0)", "DEFAULT"])
    db.execute(f"INSERT INTO t VALUES (0), (1); {EAGER}")
    query = "SELECT (SELECT k FROM t WHERE k = g) FROM (VALUES (0), (1)) v(g)"
    assert is_lazy(db, query)
    db.execute("SET debug_discard_caches = 1")
    assert rows(db, query) == [(0,), (1,)]


def test_a_value_from_a_join_is_not_taken_for_a_constant(db, server):
    if server.major < 16:
        pytest.skip("pg_input_is_valid is new in 16")
    create_partitioned(db, "t", "k int, v text", "LIST (k)", lists(40))
    db.execute("INSERT INTO t SELECT 7, unnest('{12,1.5,abc}'::text[]); ANALYZE t")
    query = """
        SELECT (SELECT count(*) FROM t WHERE t.k = o.k AND pg_input_is_valid(v, type))
        FROM (VALUES (7, 'int'), (7, 'text'), (7, 'numeric')) o(k, type)
    """
    assert assert_lazy_rows(db, query, ordered=True) == [("1",), ("3",), ("2",)]


def test_a_function_that_only_a_leaf_inlines_can_be_replaced(db):
    create_partitioned(db, "t", "k int, level int", "LIST (k)", lists(40))
    define = "CREATE OR REPLACE FUNCTION top() RETURNS int STABLE LANGUAGE sql AS 'SELECT {}'"
    db.execute(f"""
        INSERT INTO t SELECT 7, generate_series(1, 10); ANALYZE t; {define.format(10)};
        CREATE FUNCTION allowed(level int, who text) RETURNS bool STABLE LANGUAGE sql
            AS $$ SELECT who = 'boss' OR (who <> '' AND level <= top()) $$;
        PREPARE p AS SELECT count(*) FROM t WHERE k = (SELECT 7) AND allowed(level, (SELECT 'me'))
    """)
    assert assert_lazy_rows(db, "EXECUTE p") == [("10",)]
    db.execute(define.format(2))
    assert rows(db, "EXECUTE p") == [(2,)]


def test_a_whole_row_behind_a_placeholder_is_not_simplified(db):
    db.execute("CREATE TABLE t (k int, junk int, a int) PARTITION BY LIST (k)")
    db.execute("ALTER TABLE t DROP junk")
    add_partitions(db, "t", lists(32))
    db.execute("""
        INSERT INTO t VALUES (1, 10);
        CREATE TABLE o AS SELECT 1 AS k;
        CREATE FUNCTION all_t() RETURNS SETOF t LANGUAGE sql STABLE AS 'SELECT * FROM t';
        ANALYZE t, o
    """)
    query = "SELECT a FROM o LEFT JOIN all_t() t USING (k) WHERE t IS NOT NULL AND t.k = (SELECT 1)"
    assert assert_lazy_rows(db, query) == [("10",)]


@pytest.mark.parametrize("tenant", ["current_setting('app.k')::int", "(SELECT 1)"])
def test_grouping_sets_with_a_policy_and_a_virtual_column(db, server, tenant):
    if server.major < 18:
        pytest.skip("virtual columns are new in 18")
    columns = "k int, amount int, doubled int GENERATED ALWAYS AS (amount * 2) VIRTUAL"
    create_partitioned(db, "t", columns, "LIST (k)", lists(32))
    db.execute(f"""
        INSERT INTO t VALUES (1, 1), (2, 2);
        ALTER TABLE t ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON t USING (k = {tenant});
        SET app.k = 1; SET ROLE pg_read_all_data
    """)
    query = "SELECT amount, count(*) FROM t GROUP BY ROLLUP (amount) ORDER BY 1"
    assert rows(db, query) == [(1, 1), (None, 1)]


@pytest.mark.parametrize("locking", ["stock", "late"])
def test_a_rule_keeps_its_statements_lock_mode(db, locking):
    create_partitioned(db, "t", "k int PRIMARY KEY", "LIST (k)", lists(40))
    db.execute(f"""
        INSERT INTO t SELECT generate_series(0, 39); ANALYZE t;
        CREATE RULE soft AS ON DELETE TO t DO INSTEAD SELECT old.k;
        SET pg_stride.partition_locking = {locking}
    """)
    warnings = collect_notices(db)
    assert assert_lazy_rows(db, "DELETE FROM t WHERE k = (SELECT 1)") == [("1",)]
    assert warnings == []


def test_a_removed_join_leaves_no_trace(ready):
    if ready.info.server_version < 160000:
        pytest.skip("16 first removes a join with a partitioned table")
    unused = " ".join(f"LEFT JOIN unique_keys u{n} ON u{n}.k = w.k + {n}" for n in range(6))
    with ready.transaction(force_rollback=True):
        create_partitioned(ready, "unique_keys", "k int PRIMARY KEY", "LIST (k)", lists(40))
        lateral = "LATERAL (SELECT k FROM t WHERE k = w.k LIMIT 1) s"
        assert len(assert_lazy_rows(ready, f"SELECT s.k FROM wanted w {unused}, {lateral}")) == 17


@pytest.mark.parametrize(
    "query",
    [
        "SELECT k FROM t WHERE code NOT IN (SELECT 'n/a' FROM few) AND code::int > 5"
        " ORDER BY k LIMIT 2",
        "SELECT k, currval('s') FROM t WHERE nextval('s') > 0 AND k + 1 + 1 = 3 AND k < (SELECT 9)",
        "SELECT k, unnest(ARRAY[k, 1]) e FROM t ORDER BY k, e LIMIT 3",
        "SELECT t.k FROM t JOIN few ON x + 1 = v ORDER BY t.k, 10 / v LIMIT 2",
        "SELECT x, k FROM few JOIN t ON (x <> 0 AND k = 10 / x) OR k = x",
        "SELECT x, k FROM few JOIN t ON k = x AND code::int >= x WHERE is_number(code)",
    ],
)
def test_a_guarded_expression_stays_guarded(db, query):
    create_partitioned(db, "t", "k int, v int, code text", "RANGE (k)", ranges(50, 100))
    db.execute(r"""
        INSERT INTO t SELECT g, g, CASE WHEN g % 5 = 0 THEN 'n/a' ELSE g::text END
            FROM generate_series(0, 4999) g;
        CREATE TABLE few AS SELECT generate_series(0, 2) x;
        CREATE FUNCTION is_number(text) RETURNS bool STABLE LANGUAGE plpgsql
            AS $$ BEGIN RETURN $1 ~ '^\d+$'; END $$;
        CREATE SEQUENCE s;
        ANALYZE
    """)
    with settings(db, STOCK):
        expected = rows(db, query)
    db.execute("ALTER SEQUENCE s RESTART")
    assert sorted(rows(db, query)) == sorted(expected)


@pytest.mark.parametrize("test", ["IS NOT TRUE", "IS NOT FALSE"])
def test_lower_levels_are_locked_as_stock_prunes_them(db, test):
    bounds = [f"{bound} PARTITION BY LIST (done)" for bound in lists(40)]
    create_partitioned(db, "t", "k int, done bool", "LIST (k)", bounds)
    for number in range(40):
        add_partitions(db, f"t_{number}", ["IN (true)", "IN (false)", "IN (NULL)"])
    db.execute("INSERT INTO t SELECT 5, unnest('{t,f,NULL}'::bool[]); ANALYZE t")
    query = f"SELECT * FROM t WHERE k = (SELECT 5) AND done {test}"
    assert len(assert_lazy_rows(db, query)) == 2
    for more in ("", "AND (k, done) IN ((5, true), (6, false))", "AND done < ANY ('{t}')"):
        ours = tables_locked(db, f"{query} {more}")
        with settings(db, STOCK):
            assert ours <= tables_locked(db, f"{query} {more}")


@pytest.mark.parametrize(
    "query", ["SELECT min(k), max(k) FROM t", "SELECT * FROM t WHERE v = 1 ORDER BY k DESC LIMIT 3"]
)
def test_the_ends_of_the_key_are_found_without_planning_every_partition(ready, query):
    """Planning a partition locks its index."""
    assert_lazy_rows(ready, query)
    assert locks_held(ready, query) < PARTITIONS + 15

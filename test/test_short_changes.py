"""DDL between a short statement's executions, or while it waits for a lock, acts as in stock."""

import pytest

from support.hooks import need_assertions
from support.short import (
    CANCELED,
    LOCK_INDEX,
    LOCKS,
    TABLE,
    anew,
    assert_like_stock,
    prepared,
    resumed,
    warm,
)

# After each of these the query is still one scan of a B-tree.
CHANGES = {
    "add-column": "ALTER TABLE t ADD COLUMN extra int DEFAULT 7",
    "drop-column": "ALTER TABLE t DROP COLUMN note",
    "retype-column": "ALTER TABLE t ALTER note TYPE int USING 1, ALTER k TYPE int8",
    "replace-column": "ALTER TABLE t DROP COLUMN v, ADD COLUMN v int DEFAULT 7",
    "swap-columns": "ALTER TABLE t RENAME k TO x; ALTER TABLE t RENAME v TO k;"
    " ALTER TABLE t RENAME x TO v; CREATE INDEX ON t (k)",
    "unlogged": "ALTER TABLE t SET UNLOGGED",
    "truncate": "TRUNCATE t; INSERT INTO t VALUES (2, -2)",
    "cluster": "CLUSTER t USING t_k",
    "vacuum-full": "VACUUM FULL t",
    "reindex": "REINDEX INDEX t_k",
    "reindex-concurrently": "REINDEX INDEX CONCURRENTLY t_k",
    "index-options": "ALTER INDEX t_k SET (fillfactor = 50)",
    "rename-index": "ALTER INDEX t_k RENAME TO renamed",
    "replace-index": "DROP INDEX t_k; CREATE INDEX t_k ON t (k DESC) INCLUDE (v)",
    "add-index": "CREATE INDEX CONCURRENTLY ON t (k, v)",
    "replace-table": f"DROP TABLE t; {TABLE} UPDATE t SET v = -v",
    "swap-tables": "ALTER TABLE t RENAME TO old; CREATE TABLE t (LIKE old INCLUDING ALL)",
    "analyze": "INSERT INTO t VALUES (0); ANALYZE t",
}

# It returns once they have stopped waiting.
CANCEL_WAITERS = """c: DO $$ BEGIN
    PERFORM pg_cancel_backend(pid) FROM pg_locks WHERE NOT granted;
    WHILE EXISTS (SELECT FROM pg_locks WHERE NOT granted) LOOP PERFORM pg_sleep(0.001); END LOOP;
    END $$"""


@pytest.mark.parametrize("session", ["", "b: "], ids=["own", "other"])
@pytest.mark.parametrize("change", CHANGES)
def test_change(module_db, change, session):
    assert_like_stock(
        module_db,
        TABLE,
        *prepared(),
        session + CHANGES[change],
        anew("EXECUTE q(2)"),
        *warm("EXECUTE q(20)"),
    )


@pytest.mark.parametrize("change", ["replace-column", "truncate", "reindex", "replace-table"])
def test_change_that_is_rolled_back(module_db, change):
    assert_like_stock(
        module_db,
        TABLE,
        *prepared(),
        *("BEGIN", CHANGES[change], *warm("EXECUTE q(2)")),
        *("SAVEPOINT s", CHANGES[change], *warm("EXECUTE q(2)"), "ROLLBACK TO s"),
        *(anew("EXECUTE q(2)"), *warm("EXECUTE q(2)"), "ROLLBACK"),
        *(anew("EXECUTE q(2)"), *warm("EXECUTE q(2)")),
    )


@pytest.mark.parametrize(
    ("change", "errors"),
    [
        ("DROP INDEX t_k", []),
        ("DROP INDEX CONCURRENTLY t_k", []),
        ("CREATE TABLE child () INHERITS (t); INSERT INTO child VALUES (2, -2)", []),
        ("DROP TABLE t", ["42P01"]),
        ("ALTER TABLE t DROP COLUMN v", ["42703"]),
        ("ALTER TABLE t ALTER v TYPE text", ["0A000"]),
    ],
)
def test_change_that_ends_it(module_db, change, errors):
    steps = (*prepared(), f"b: {change}", anew("EXECUTE q(2)"))
    assert_like_stock(module_db, TABLE, *steps, errors=errors)


def test_table_that_its_transaction_made_is_truncated_in_place(module_db):
    assert_like_stock(
        module_db,
        "SELECT",
        *("BEGIN", TABLE, *prepared()),
        "TRUNCATE t; INSERT INTO t VALUES (2, -2)",
        *warm("EXECUTE q(2)"),
        "ROLLBACK",
        "EXECUTE q(2)",
        errors=["42P01"],
    )


def test_rows_deleted_on_commit(module_db):
    fill = "INSERT INTO t SELECT g, g FROM generate_series(1, 2000) g"
    assert_like_stock(
        module_db,
        "SELECT",
        "CREATE TEMP TABLE t (k int PRIMARY KEY, v int) ON COMMIT DELETE ROWS",
        *("BEGIN", fill, *prepared(), "COMMIT", "EXECUTE q(1)"),
        *("BEGIN", fill, *warm("EXECUTE q(1500)"), "COMMIT", "EXECUTE q(1500)"),
    )


def test_materialized_view(module_db):
    assert_like_stock(
        module_db,
        f"{TABLE} CREATE MATERIALIZED VIEW m AS TABLE t; CREATE UNIQUE INDEX ON m (k)",
        *prepared("SELECT v FROM m WHERE k = $1"),
        *("b: UPDATE t SET v = 1; REFRESH MATERIALIZED VIEW m", *warm()),
        *("b: UPDATE t SET v = 2; REFRESH MATERIALIZED VIEW CONCURRENTLY m", *warm()),
        *("b: REFRESH MATERIALIZED VIEW m WITH NO DATA", anew("EXECUTE q(1)")),
        errors=["55000"],
    )


def test_view_and_search_path(module_db):
    assert_like_stock(
        module_db,
        f"{TABLE} CREATE VIEW w AS SELECT k, v FROM t",
        *prepared("SELECT v FROM w WHERE k = $1"),
        *("b: CREATE OR REPLACE VIEW w AS SELECT k, -v AS v FROM t", *warm()),
        *("CREATE TEMP VIEW w AS SELECT k, v + 1 AS v FROM t", *warm()),
        *("SET search_path = s, pg_temp", *warm()),
    )


def test_types_change(module_db):
    setup = """
        CREATE TYPE mood AS ENUM ('low', 'high');
        CREATE TYPE pair AS (x int, y int);
        CREATE TABLE t AS SELECT 'low'::mood AS k, (1, 2)::pair AS a, (1, 2)::pair AS b;
        CREATE INDEX ON t (k)"""
    assert_like_stock(
        module_db,
        setup,
        *prepared("SELECT k::text, a, a = b FROM t WHERE k <= $1 ORDER BY t.k", "'high'"),
        "b: ALTER TYPE mood RENAME VALUE 'low' TO 'blue'",
        "EXECUTE q('high')",
        "b: ALTER TYPE mood ADD VALUE 'flat' BEFORE 'high'",
        "b: ALTER TYPE pair ADD ATTRIBUTE z text, DROP ATTRIBUTE x",
        "b: INSERT INTO t VALUES ('flat', (1, 'a'), (1, 'b'))",
        *warm("EXECUTE q('high')"),
    )


def test_functions_and_domains_change(module_db):
    """A function that is inlined leaves a short statement; so does a domain without checks."""
    define = "CREATE OR REPLACE FUNCTION f(int) RETURNS int LANGUAGE sql RETURN $1 {}".format
    assert_like_stock(
        module_db,
        f"{TABLE} {define('+ 1')}; CREATE DOMAIN small AS int",
        *prepared("SELECT f(v)::small FROM t WHERE k = $1"),
        *("b: " + define("* 100"), *warm()),
        *("b: ALTER DOMAIN small ADD CHECK (VALUE < 5)", anew("EXECUTE q(1)")),
        errors=["23514"],
    )


@pytest.mark.parametrize(
    "change",
    [
        "CREATE DOMAIN d AS int",
        'CREATE COLLATION c FROM "C"',
        "CREATE FUNCTION f() RETURNS int RETURN 1",
    ],
    ids=["type", "collation", "function"],
)
def test_catalog_change_that_the_plan_survives(module_db, change):
    steps = (f"b: {change}", anew("EXECUTE q(2)"), resumed("EXECUTE q(3)"))
    assert_like_stock(module_db, TABLE, *prepared(), *steps)


def test_change_to_another_table_leaves_it_kept(module_db):
    setup = f"{TABLE} CREATE TABLE other (k int PRIMARY KEY)"
    steps = ("b: TRUNCATE other", resumed("EXECUTE q(2)"), resumed("EXECUTE q(3)"))
    assert_like_stock(module_db, setup, *prepared(), *steps)


def test_settings_are_read_in_each_execution(module_db):
    query = """
        SELECT (timestamptz '2020-01-01 23:00+00' + v * interval '1 min')::date,
               (timestamptz '2020-01-01' + v * interval '1 day')::text, (v / 7::float8)::text,
               now() + v * interval '0' = statement_timestamp()
        FROM t WHERE k = $1"""
    assert_like_stock(
        module_db,
        TABLE,
        *prepared(query),
        "SET timezone = 'Asia/Tokyo'; SET extra_float_digits = -5",
        resumed("EXECUTE q(1)"),
    )


def test_waits_for_the_table(module_db):
    assert_like_stock(
        module_db,
        TABLE,
        *prepared(),
        *("b: BEGIN; LOCK t", "EXECUTE q(2)", resumed("b: UPDATE t SET v = 0; COMMIT")),
        *("b: BEGIN; TRUNCATE t", "EXECUTE q(2)", anew("b: COMMIT")),
        *warm(),
        waits=["relation"] * 2,
    )


@pytest.mark.parametrize(
    "ending",
    ["COMMIT", "REINDEX INDEX t_k; COMMIT", "REINDEX INDEX t_k; ROLLBACK"],
    ids=["unchanged", "rebuilt", "rolled-back"],
)
@pytest.mark.parametrize(
    "query",
    ["SELECT v FROM t WHERE k = $1", "SELECT k FROM t WHERE k > 15 ORDER BY k LIMIT $1"],
    ids=["computed-key", "constant-key"],
)
def test_waits_for_the_index(module_db, query, ending):
    """The plan cache does not lock it, so the news comes after the executor has been resumed."""
    assert_like_stock(
        module_db,
        TABLE,
        *prepared(query),
        LOCK_INDEX,
        *("BEGIN", "EXECUTE q(2)", resumed(f"b: {ending}"), LOCKS, "COMMIT"),
        *warm("EXECUTE q(3)"),
        waits=["relation"],
    )


def test_cancelled_while_waiting_for_the_index(module_db):
    assert_like_stock(
        module_db,
        TABLE,
        *prepared(),
        *(LOCK_INDEX, "EXECUTE q(2)", CANCEL_WAITERS, "b: ROLLBACK"),
        *(anew("EXECUTE q(2)"), resumed("EXECUTE q(3)")),
        errors=[CANCELED],
        waits=["relation"],
    )


def test_drop_index_is_cancelled_at_its_end(module_db):
    """It has destroyed the index's relcache entry by then, and never sends an invalidation."""
    assert_like_stock(
        module_db,
        TABLE,
        *prepared(),
        *("b: BEGIN; LOCK pg_description IN SHARE MODE", "DROP INDEX t_k", CANCEL_WAITERS),
        *("b: ROLLBACK", anew("EXECUTE q(2)"), resumed("EXECUTE q(3)")),
        errors=[CANCELED],
        waits=["relation"],
    )


@pytest.mark.parametrize("language", ["sql", "plpgsql"])
def test_operator_class_reads_a_view(module_db, language):
    """An SQL function would keep its plan of the view along with the executor."""
    query = "SELECT btint4cmp($1, $2::int + shift) FROM s.shifted"
    body = query if language == "sql" else f"BEGIN RETURN ({query}); END"
    setup = f"""
        CREATE VIEW shifted AS SELECT 0 AS shift;
        CREATE FUNCTION compare(int, int8) RETURNS int LANGUAGE {language}
            AS '{body}';
        CREATE FUNCTION equal(int, int8) RETURNS bool LANGUAGE {language}
            AS '{body.replace(" FROM", " = 0 FROM")}' IMMUTABLE;
        CREATE OPERATOR === (LEFTARG = int, RIGHTARG = int8, FUNCTION = equal);
        CREATE OPERATOR CLASS shifting FOR TYPE int USING btree AS
            OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
            FUNCTION 1 btint4cmp(int, int);
        ALTER OPERATOR FAMILY shifting USING btree
            ADD OPERATOR 3 === (int, int8), FUNCTION 1 compare(int, int8);
        {TABLE.replace("(k);", "(k shifting);")}"""
    counted = anew if language == "sql" else resumed
    events = assert_like_stock(
        module_db,
        setup,
        *("PREPARE q AS SELECT v FROM t WHERE k === $1", "EXECUTE q(1)", "EXECUTE q(1)"),
        counted("EXECUTE q(1)"),
        "b: CREATE OR REPLACE VIEW shifted AS SELECT 1 AS shift",
        "EXECUTE q(1)",
    )
    assert events[-1][3] == ("SELECT 1", [(20,)])


def test_discarding_caches(module_db):
    """Every lock then brings news that everything has changed."""
    need_assertions(module_db)
    assert_like_stock(
        module_db,
        TABLE,
        *prepared(),
        "SET debug_discard_caches = 1",
        *map(anew, ["EXECUTE q(2)", "EXECUTE q(3)", "EXECUTE q(4)"]),
        "RESET debug_discard_caches",
        *warm(),
    )

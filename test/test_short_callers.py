"""Short statements run by the protocol, PL/pgSQL and SQL functions; nested and suspended."""

import psycopg
import pytest

from support.queries import value
from support.schedules import new_schema
from support.settings import set_all
from support.short import (
    GENERIC_INDEX_SCANS,
    TABLE,
    anew,
    assert_like_stock,
    kept_executors,
    prepared,
    resumed,
    resumptions,
    warm,
)


def function(body, declarations="", returns="text", name="f"):
    return f"""
        CREATE FUNCTION {name}(key int) RETURNS {returns} LANGUAGE plpgsql AS $$
        DECLARE result text := ''; r record; {declarations}
        BEGIN {body} END $$;"""


@pytest.fixture
def client(module_db):
    new_schema(module_db, TABLE)
    set_all(module_db, GENERIC_INDEX_SCANS)
    return module_db


@pytest.mark.parametrize("binary", [False, True], ids=["text", "binary"])
def test_protocol(client, binary):
    query = "SELECT v, note FROM t WHERE k = %s::int"
    before = resumptions(client)
    for k in range(1, 11):
        found = client.execute(query, [k], prepare=True, binary=binary).fetchall()
        assert found == [(k * 10, f"n{k}")]
    assert resumptions(client) - before == 8


def test_pipeline_with_an_error(client):
    query = "SELECT 100 / (v - 70) FROM t WHERE k = %s::int"
    before = resumptions(client)
    with client.pipeline():
        cursors = [client.execute(query, [k], prepare=True) for k in (2, 3, 5, 6)]
    assert [cursor.fetchone() for cursor in cursors] == [(-2,), (-2,), (-5,), (-10,)]
    with pytest.raises(psycopg.errors.DivisionByZero), client.pipeline():
        for k in (6, 7, 8):
            client.execute(query, [k], prepare=True)
    assert client.execute(query, [8], prepare=True).fetchall() == [(10,)]
    assert resumptions(client) - before == 4


def test_pgbench(server, module_database, client):
    script = "\\set k random(1, 20)\nSELECT v FROM s.t WHERE k = :k \\gset\n\\set ok 1 / (:v / :k)"
    options = " ".join(f"-c {name}={setting}" for name, setting in GENERIC_INDEX_SCANS.items())
    before = resumptions(client)
    arguments = ["-n", "-M", "prepared", "-c", "2", "-t", "50", "-f", "-", module_database]
    server.client("pgbench", *arguments, stdin=script, env={"PGOPTIONS": options})
    assert resumptions(client) - before == 2 * 48


BODIES = {
    "into": ("SELECT note INTO result FROM t WHERE k = key; RETURN result || FOUND;", ""),
    "into-record": ("SELECT * INTO r FROM t WHERE k >= key ORDER BY k; RETURN r::text;", ""),
    "row-count": (
        "PERFORM FROM t WHERE k <= key; GET DIAGNOSTICS n = ROW_COUNT; RETURN n;",
        "n int;",
    ),
    "record-field": (
        "SELECT key AS x INTO r; SELECT note INTO result FROM t WHERE k = r.x; RETURN result;",
        "",
    ),
    "expanded-array": (
        "keys[2] := key; PERFORM FROM t WHERE k = ANY (keys); GET DIAGNOSTICS n = ROW_COUNT;"
        " RETURN keys::text || n;",
        "keys int[] := '{3}'; n int;",
    ),
    "for-loop": (
        "FOR r IN SELECT v FROM t WHERE k >= key ORDER BY k LOOP result := result || r.v; END LOOP;"
        " RETURN result;",
        "",
    ),
    "for-loop-left-early": (
        "FOR r IN SELECT k FROM t WHERE k >= key ORDER BY k LOOP RETURN r.k; END LOOP; RETURN '';",
        "",
    ),
    "cursor": (
        "OPEN c; FETCH c INTO r; MOVE 2 FROM c; FETCH c INTO r; CLOSE c; RETURN r::text;",
        "c NO SCROLL CURSOR FOR SELECT v FROM t WHERE k >= key ORDER BY k;",
    ),
    "cursor-never-read": (
        "OPEN c; CLOSE c; RETURN '';",
        "c NO SCROLL CURSOR FOR SELECT v FROM t WHERE k >= key ORDER BY k;",
    ),
}


@pytest.mark.parametrize("body", BODIES)
def test_plpgsql(module_db, body):
    assert_like_stock(
        module_db,
        TABLE + function(*BODIES[body]),
        *warm("SELECT f(1)"),
        resumed("SELECT f(NULL)"),
        resumed("SELECT f(g) FROM generate_series(0, 21) g", 22),
    )


def test_into_strict(module_db):
    assert_like_stock(
        module_db,
        TABLE + function("SELECT note INTO STRICT result FROM t WHERE k >= key; RETURN result;"),
        *warm("SELECT f(20)"),
        *map(resumed, ["SELECT f(21)", "SELECT f(1)", "SELECT f(20)"]),
        errors=["P0002", "P0003"],
    )


def test_return_query(module_db):
    body = "RETURN QUERY SELECT note FROM t WHERE k <= key ORDER BY k;"
    assert_like_stock(
        module_db,
        TABLE + function(body, returns="SETOF text"),
        *warm("SELECT f(1)"),
        resumed("SELECT f(g) FROM generate_series(0, 5) g", 6),
    )


def test_record_changes_its_shape(module_db):
    body = """
        IF key < 10 THEN SELECT key AS x, 0 AS y INTO r;
        ELSIF key < 20 THEN SELECT 'pad' AS y, key AS x INTO r;
        ELSE SELECT key::text AS x INTO r; END IF;
        SELECT note INTO result FROM t WHERE k = r.x; RETURN result;"""
    assert_like_stock(
        module_db,
        TABLE + function(body),
        *warm("SELECT f(1)"),
        *map(resumed, ["SELECT f(11)", "SELECT f(2)", "SELECT f(20)"]),
        *warm("SELECT f(3)"),
        errors=["42804"],
    )


def test_trigger_sees_its_statements_rows(module_db):
    setup = f"""{TABLE}
        CREATE FUNCTION follow() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN SELECT v + 1 INTO NEW.v FROM t WHERE k = NEW.k - 1; RETURN NEW; END $$;
        CREATE TRIGGER follow BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION follow()"""
    insert = "INSERT INTO t SELECT generate_series(21, 30) RETURNING v"
    assert_like_stock(module_db, setup, resumed(insert, 8))


def test_scrolling_cursor_is_not_kept(module_db):
    body = "OPEN c; FETCH LAST FROM c INTO r; FETCH PRIOR FROM c INTO r; CLOSE c; RETURN r::text;"
    cursor = "c SCROLL CURSOR FOR SELECT v FROM t WHERE k <= key ORDER BY k;"
    assert_like_stock(
        module_db, TABLE + function(body, cursor), anew("SELECT f(g) FROM generate_series(1, 5) g")
    )


def test_create_table_as_execute(module_db):
    assert_like_stock(
        module_db,
        TABLE,
        *prepared(),
        "CREATE TABLE unfilled AS EXECUTE q(2) WITH NO DATA",
        *warm(),
        resumed("CREATE TABLE filled AS EXECUTE q(2)"),
        "TABLE filled UNION ALL TABLE unfilled",
        *warm("EXECUTE q(3)"),
    )


def test_recursion(module_db):
    """Each level is suspended in the same plan while the next one runs."""
    body = """
        FOR r IN SELECT k FROM t WHERE k < key ORDER BY k LOOP
            result := result || '(' || r.k || f(r.k) || ')';
        END LOOP;
        RETURN result;"""
    assert_like_stock(
        module_db, TABLE + function(body), *warm("SELECT f(1)"), resumed("SELECT f(5)", 8)
    )


OPENER = function(
    "c := 'c' || key; OPEN c NO SCROLL FOR SELECT k, v FROM t WHERE k >= key ORDER BY k; RETURN c;",
    "c refcursor;",
    name="open_at",
)
WARM_CURSOR = warm("SELECT open_at(1)")


def test_portals_of_one_plan(module_db):
    assert_like_stock(
        module_db,
        TABLE + OPENER,
        *WARM_CURSOR,
        "BEGIN",
        resumed("SELECT open_at(2)"),
        anew("SELECT open_at(10)"),
        *("FETCH 2 c2", "FETCH 3 c10", "FETCH c2", "CLOSE c10"),
        resumed("SELECT open_at(15)"),
        *("FETCH c2", "FETCH c15", "UPDATE t SET v = 0 WHERE CURRENT OF c15", "FETCH ALL c2"),
        "COMMIT",
        resumed("SELECT open_at(14); FETCH 3 c14"),
        "SELECT count(*) <= 1 FROM pg_backend_memory_contexts WHERE ident = 'kept by pg_stride'",
    )


@pytest.mark.parametrize(
    ("event", "errors"),
    [
        ("DISCARD PLANS", []),
        ("DROP FUNCTION open_at", []),
        ("GRANT SELECT ON t TO PUBLIC", []),
        ("b: ANALYZE t", []),
        ("b: DELETE FROM t WHERE k > 5", []),
        ("SET pg_stride.enabled = off", []),
        ("SET pg_stride.enable_short_statements = off", []),
        ("SAVEPOINT s; FETCH c2; ROLLBACK TO s", []),
        ("SAVEPOINT s; SELECT open_at(7); FETCH c7; ROLLBACK TO s", []),
        ("TRUNCATE t", ["55006", "25P02", "25P02"]),
        ("DROP INDEX t_k", ["55006", "25P02", "25P02"]),
    ],
)
def test_while_a_portal_is_suspended(module_db, event, errors):
    assert_like_stock(
        module_db,
        TABLE + OPENER,
        *WARM_CURSOR,
        "BEGIN",
        resumed("SELECT open_at(2)"),
        *("FETCH 2 c2", event, "FETCH ALL c2", "CLOSE c2", "ROLLBACK"),
        *WARM_CURSOR,
        errors=errors,
    )


def test_loop_that_commits(module_db):
    setup = f"""{TABLE}
        CREATE PROCEDURE p(key int) LANGUAGE plpgsql AS $$
        DECLARE r record;
        BEGIN
            FOR r IN SELECT v FROM t WHERE k >= key ORDER BY k LOOP
                RAISE NOTICE '%', r.v;
                IF r.v % 20 = 0 THEN COMMIT; ELSE ROLLBACK; END IF;
            END LOOP;
        END $$"""
    assert_like_stock(module_db, setup, *warm("CALL p(15)"), resumed("CALL p(2)"))


def sql_function(returns, body):
    # SECURITY DEFINER keeps the planner from inlining it.
    return f"""{TABLE}
        CREATE FUNCTION f(key int) RETURNS {returns} LANGUAGE sql SECURITY DEFINER AS '{body}'"""


@pytest.mark.parametrize(
    ("returns", "body", "call", "statements"),
    [
        ("text", "SELECT note FROM t WHERE k = key", "f(g)", 1),
        ("t", "SELECT * FROM t WHERE k >= key ORDER BY k", "f(g)::text", 1),
        ("int", "SELECT k FROM t WHERE k = 1; SELECT v FROM t WHERE k = key", "f(g)", 2),
        ("SETOF int", "SELECT v FROM t WHERE k <= key ORDER BY k", "f(g)", 1),
        ("SETOF int", "SELECT v FROM t WHERE k <= key ORDER BY k", "ARRAY(SELECT f(g) LIMIT 2)", 1),
        ("SETOF int", "SELECT v FROM t WHERE k <= key", "(SELECT sum(x) FROM f(g) x)", 1),
    ],
    ids=["scalar", "row", "two-statements", "lazy-set", "set-left-early", "whole-set"],
)
def test_sql_function(module_db, postgres, returns, body, call, statements):
    """Before 18, a function's plans last only as long as the query that calls it."""
    query = f"SELECT {call} FROM generate_series(0, 9) g"
    assert_like_stock(
        module_db,
        sql_function(returns, body),
        resumed(query, 8 * statements),
        resumed(query, (10 if postgres.major >= 18 else 8) * statements),
    )


def test_sql_functions_executor_goes_with_its_plan(client, postgres):
    client.execute("DROP TABLE t;" + sql_function("int", "SELECT v FROM t WHERE k = key"))
    assert value(client, "SELECT sum(f(g)) FROM generate_series(1, 4) g") == 100
    assert kept_executors(client) == (postgres.major >= 18)

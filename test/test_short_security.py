"""A kept executor is subject to privileges, roles and policies exactly as a new one is."""

import pytest

from support.short import (
    DENIED,
    LOCK_INDEX,
    TABLE,
    anew,
    assert_like_stock,
    prepared,
    resumed,
    warm,
)

ROLES = "short_alice, short_bob, short_readers"
AS_ALICE, AS_BOB = "SET ROLE short_alice", "SET ROLE short_bob"


@pytest.fixture(scope="module", autouse=True)
def roles(shared_server, module_database):
    with shared_server.connect(module_database) as db:
        db.execute("CREATE ROLE short_alice; CREATE ROLE short_bob; CREATE ROLE short_readers")
        yield
        db.execute(f"ALTER DATABASE {module_database} OWNER TO postgres")
        db.execute(f"DROP OWNED BY {ROLES} CASCADE; DROP ROLE {ROLES}")


def setup(grants):
    """It first undoes what a play may have changed outside the schema."""
    return f"""
        ALTER ROLE short_alice NOSUPERUSER NOBYPASSRLS;
        REVOKE short_readers FROM short_alice;
        REVOKE EXECUTE ON FUNCTION abs(int), int4eq, int4pl FROM {ROLES}, pg_database_owner;
        GRANT EXECUTE ON FUNCTION abs(int), int4eq, int4pl, hashint4 TO PUBLIC;
        {TABLE} GRANT USAGE ON SCHEMA s TO PUBLIC; {grants}"""


OPEN = "GRANT SELECT ON t TO PUBLIC;"
ABS = "SELECT abs(v) FROM t WHERE k = $1"
CLOSED_ABS = f"{OPEN} REVOKE EXECUTE ON FUNCTION abs(int) FROM PUBLIC;"

# What lets Alice run ABS, and what takes that away.
RIGHTS = {
    "table": ("GRANT SELECT ON t TO short_alice", "REVOKE SELECT ON t FROM short_alice"),
    "column": (
        "GRANT SELECT (k, v) ON t TO short_alice",
        "REVOKE SELECT (v) ON t FROM short_alice",
    ),
    "owner": ("ALTER TABLE t OWNER TO short_alice", "ALTER TABLE t OWNER TO short_bob"),
    "table-by-membership": (
        "GRANT SELECT ON t TO short_readers; GRANT short_readers TO short_alice",
        "REVOKE short_readers FROM short_alice",
    ),
    "function": (OPEN, "REVOKE EXECUTE ON FUNCTION abs(int) FROM PUBLIC"),
    "index-operator": (OPEN, "REVOKE EXECUTE ON FUNCTION int4eq FROM PUBLIC"),
    "function-by-membership": (
        f"{CLOSED_ABS} GRANT EXECUTE ON FUNCTION abs(int) TO short_readers;"
        " GRANT short_readers TO short_alice",
        "REVOKE short_readers FROM short_alice",
    ),
    "function-as-superuser": (
        f"{CLOSED_ABS} ALTER ROLE short_alice SUPERUSER",
        "ALTER ROLE short_alice NOSUPERUSER",
    ),
    "function-as-database-owner": (
        f"{CLOSED_ABS} GRANT EXECUTE ON FUNCTION abs(int) TO pg_database_owner;"
        " ALTER DATABASE {database} OWNER TO short_alice",
        "ALTER DATABASE {database} OWNER TO postgres",
    ),
}


@pytest.mark.parametrize("right", RIGHTS)
def test_right_is_taken_away(module_db, module_database, right):
    grant, revoke = (each.format(database=module_database) for each in RIGHTS[right])
    assert_like_stock(
        module_db,
        setup(grant),
        *(AS_ALICE, *prepared(ABS)),
        *(f"b: {revoke}", "EXECUTE q(2)", "EXECUTE q(2)"),
        errors=[DENIED] * 2,
    )


def test_right_is_taken_away_while_a_portal_is_open(module_db):
    opener = f"""
        CREATE FUNCTION opened() RETURNS refcursor LANGUAGE plpgsql AS $$
        DECLARE c refcursor := 'c';
        BEGIN OPEN c NO SCROLL FOR {ABS.replace("$1", "1")}; RETURN c; END $$"""
    assert_like_stock(
        module_db,
        setup(OPEN + opener),
        *(AS_ALICE, *warm("SELECT opened()")),
        *("BEGIN", resumed("SELECT opened()")),
        "b: REVOKE EXECUTE ON FUNCTION abs(int) FROM PUBLIC",
        # A new lock brings the news while the executor is in use.
        *("SELECT FROM pg_am", "FETCH c", "COMMIT", "SELECT opened()"),
        errors=[DENIED],
    )


def test_right_is_taken_away_while_waiting_for_the_index(module_db):
    """That execution has been checked already, but the next has not."""
    assert_like_stock(
        module_db,
        setup(OPEN),
        *(AS_ALICE, *prepared(ABS)),
        LOCK_INDEX,
        "EXECUTE q(2)",
        resumed("b: REVOKE EXECUTE ON FUNCTION abs(int) FROM PUBLIC; COMMIT"),
        "EXECUTE q(3)",
        errors=[DENIED],
        waits=["relation"],
    )


def test_keys_function_is_checked_after_waiting_for_the_index(module_db):
    assert_like_stock(
        module_db,
        setup(OPEN),
        *(AS_ALICE, *prepared("SELECT v FROM t WHERE k = abs($1::int)")),
        *(LOCK_INDEX, "EXECUTE q(2)"),
        "b: REVOKE EXECUTE ON FUNCTION abs(int) FROM PUBLIC; COMMIT",
        errors=[DENIED],
        waits=["relation"],
    )


@pytest.mark.parametrize("become", [AS_BOB, "SET SESSION AUTHORIZATION short_bob"])
def test_another_role_may_not_read_the_table(module_db, become):
    assert_like_stock(
        module_db,
        setup("GRANT SELECT ON t TO short_alice; GRANT SELECT (k) ON t TO short_bob"),
        *(*prepared(), AS_ALICE, resumed("EXECUTE q(2)")),
        *(become, anew("EXECUTE q(2)")),
        *("RESET SESSION AUTHORIZATION; RESET ROLE", *warm()),
        errors=[DENIED],
    )


@pytest.mark.parametrize(
    ("function", "query"),
    [
        ("abs(int)", ABS),
        ("abs(int)", "SELECT v FROM t WHERE k = $1 AND abs(v) > 0"),
        ("abs(int)", "SELECT v FROM t WHERE k = abs($1::int)"),
        ("abs(int)", "SELECT v FROM t WHERE k = 1 LIMIT abs($1::int)"),
        ("int4pl", "SELECT v + 1 FROM t WHERE k = $1"),
        ("int4eq", "SELECT v FROM t WHERE k = $1"),
        ("int4eq", "SELECT k FROM t WHERE k = $1"),
        ("int4eq", "SELECT nullif(v, 1) FROM t WHERE k < $1"),
        ("int4eq", "SELECT v IS DISTINCT FROM 1 FROM t WHERE k < $1"),
        ("int4eq", "SELECT v IN (1, 2) FROM t WHERE k < $1"),
        ("int4eq", "SELECT v NOT IN (1, 2, 3, 4, 5, 6, 7, 8, 9) FROM t WHERE k < $1"),
        ("hashint4", "SELECT v IN (1, 2, 3, 4, 5, 6, 7, 8, 9) FROM t WHERE k < $1"),
    ],
    ids=[
        *("output", "filter", "key", "limit", "operator", "index-condition", "index-only"),
        *("nullif", "distinct", "list", "hashed-negation", "hash"),
    ],
)
def test_another_role_may_not_execute(module_db, function, query):
    assert_like_stock(
        module_db,
        setup(f"{OPEN} REVOKE EXECUTE ON FUNCTION {function} FROM PUBLIC"),
        *prepared(query),
        *(AS_BOB, anew("EXECUTE q(2)"), "RESET ROLE", *warm()),
        errors=[DENIED],
    )


def test_views_owner_and_definer(module_db):
    grants = """
        GRANT SELECT ON t TO short_readers; GRANT short_readers TO short_alice;
        CREATE VIEW w AS TABLE t; ALTER VIEW w OWNER TO short_alice; GRANT SELECT ON w TO short_bob;
        CREATE FUNCTION f(key int) RETURNS int LANGUAGE plpgsql SECURITY DEFINER
            AS 'DECLARE r int; BEGIN SELECT v INTO r FROM t WHERE k = key; RETURN r; END';
        ALTER FUNCTION f OWNER TO short_alice"""
    assert_like_stock(
        module_db,
        setup(grants),
        *(AS_BOB, *prepared("SELECT v FROM w WHERE k = $1"), *warm("SELECT f(1)")),
        *("b: REVOKE short_readers FROM short_alice", "EXECUTE q(1)", "SELECT f(1)"),
        errors=[DENIED] * 2,
    )


def test_current_user_is_each_executions(module_db):
    assert_like_stock(
        module_db,
        setup(OPEN),
        *prepared("SELECT current_user, session_user, v FROM t WHERE k = $1"),
        *(AS_ALICE, resumed("EXECUTE q(1)"), AS_BOB, resumed("EXECUTE q(1)")),
    )


TENANTS = f"""{OPEN}
    ALTER TABLE t ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON t USING (k % 2 = current_setting('app.tenant')::int);"""
RANGE = "SELECT v FROM t WHERE k <= $1 ORDER BY k"


def test_policy_reads_a_setting(module_db):
    events = assert_like_stock(
        module_db,
        setup(TENANTS),
        *(AS_ALICE, "SET app.tenant = 0", *prepared(RANGE, "4")),
        *("SET app.tenant = 'x'", resumed("EXECUTE q(4)")),
        *("SET app.tenant = 0", *warm("EXECUTE q(4)")),
        *("SET app.tenant = 1", resumed("EXECUTE q(4)")),
        errors=["22P02"],
    )
    assert events[-1][3] == ("SELECT 2", [(10,), (30,)])


@pytest.mark.parametrize(
    "change",
    [
        "b: ALTER POLICY own ON t USING (v > 20)",
        "b: CREATE POLICY few ON t AS RESTRICTIVE USING (v > 20)",
        "b: ALTER TABLE t DISABLE ROW LEVEL SECURITY",
        "b: ALTER ROLE short_alice BYPASSRLS",
        "b: GRANT short_readers TO short_alice",
        AS_BOB,
        "RESET ROLE",
    ],
)
def test_policies_change(module_db, change):
    """Where stock's cached plan misses a change, ours does too."""
    more = "CREATE POLICY more ON t TO short_readers, short_bob USING (k = 3)"
    assert_like_stock(
        module_db,
        setup(TENANTS + more),
        *(AS_ALICE, "SET app.tenant = 0", *prepared(RANGE, "4")),
        *(change, anew("EXECUTE q(4)"), *warm("EXECUTE q(4)")),
    )


def test_row_security_begins(module_db):
    assert_like_stock(
        module_db,
        setup(OPEN),
        *(AS_ALICE, *prepared()),
        *("b: ALTER TABLE t ENABLE ROW LEVEL SECURITY", anew("EXECUTE q(1)")),
        *("SET row_security = off", anew("EXECUTE q(1)")),
        errors=[DENIED],
    )

"""A lazy scan applies the privileges and policies of the table that the query names, as stock."""

import psycopg
import pytest

from support.oracles import assert_lazy_rows
from support.partitions import EAGER, create_partitioned, lists
from support.plans import explain
from support.queries import collect_notices, rows
from support.settings import settings

BY_KEY = "WHERE k = (SELECT 1)"


@pytest.fixture
def reader(db, database):
    """Makes table t and a role with no privileges, whose name it gives."""
    role = f"{database}_reader"
    create_partitioned(db, "t", "k int, owner text, secret text", "LIST (k)", lists(3))
    db.execute(f"""
        CREATE ROLE {role};
        INSERT INTO t VALUES (1, 'other', 'hidden'), (1, '{role}', 'shown');
        CREATE TABLE owners AS SELECT '{role}' AS name;
        GRANT SELECT ON owners TO PUBLIC;
        CREATE FUNCTION leak(text) RETURNS bool STABLE COST 0.001 LANGUAGE plpgsql
            AS $$ BEGIN RAISE NOTICE '%', $1; RETURN true; END $$;
        {EAGER}
    """)
    yield role
    db.execute(f"RESET ROLE; DROP OWNED BY {role}; DROP ROLE {role}")


def leaked(db, query):
    seen = collect_notices(db)
    assert assert_lazy_rows(db, query) == [("shown",)]
    return set(seen)


def test_only_the_parents_grants_count(db, reader):
    db.execute(f"GRANT SELECT ON t_1 TO {reader}; SET ROLE {reader}")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        db.execute(f"SELECT k FROM t {BY_KEY}")

    db.execute(f"RESET ROLE; REVOKE ALL ON t_1 FROM {reader}; GRANT SELECT (k) ON t TO {reader}")
    with settings(db, {"role": reader}):
        assert len(assert_lazy_rows(db, f"SELECT k FROM t {BY_KEY}")) == 2
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            db.execute(f"SELECT secret FROM t {BY_KEY}")


def test_a_leafs_policies_are_ignored(db, reader):
    db.execute(f"GRANT SELECT ON t TO {reader}; ALTER TABLE t_1 ENABLE ROW LEVEL SECURITY")
    db.execute(f"SET ROLE {reader}")
    assert len(assert_lazy_rows(db, f"SELECT * FROM t {BY_KEY}")) == 2


@pytest.mark.parametrize("policy", ["owner = current_user", "owner IN (TABLE owners)"])
def test_a_leaky_function_sees_only_permitted_rows(db, reader, policy):
    db.execute(f"""
        GRANT SELECT ON t TO {reader};
        ALTER TABLE t ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON t USING ({policy});
        PREPARE p AS SELECT secret FROM t {BY_KEY} AND leak(secret)
    """)
    assert len(rows(db, "EXECUTE p")) == 2
    db.execute(f"SET ROLE {reader}")
    assert rows(db, "EXECUTE p") == [("shown",)]
    assert leaked(db, "EXECUTE p") == {"shown"}


def test_a_security_barrier_holds(db, reader):
    db.execute(f"""
        CREATE VIEW own WITH (security_barrier) AS
            SELECT * FROM t {BY_KEY} AND owner = current_user;
        GRANT SELECT ON own TO {reader};
        SET ROLE {reader}
    """)
    assert leaked(db, "SELECT secret FROM own WHERE leak(secret)") == {"shown"}


@pytest.mark.parametrize("key", ["current_setting('app.k')", "(SELECT current_setting('app.k'))"])
def test_a_policy_can_supply_the_key(db, reader, key):
    db.execute(f"""
        GRANT SELECT ON t TO {reader};
        INSERT INTO t VALUES (2, 'other', 'second');
        ALTER TABLE t ENABLE ROW LEVEL SECURITY;
        CREATE POLICY tenant ON t USING (k = {key}::int);
        SET ROLE {reader}; SET app.k = 1;
        PREPARE p AS SELECT secret FROM t
    """)
    assert len(rows(db, "EXECUTE p")) == 2
    assert "t_2" not in explain(db, "EXECUTE p")
    db.execute("SET app.k = 2")
    assert rows(db, "EXECUTE p") == [("second",)]


def test_order_holds_when_the_leaves_cannot_apply_the_key(db, reader):
    """Numeric equality is not leakproof, so leaves return rows with other values of a too."""
    create_partitioned(
        db,
        "pairs",
        "a numeric, b int",
        "RANGE (a, b)",
        ["FROM (0, 0) TO (1, 5)", "FROM (1, 5) TO (1, 9)", "DEFAULT"],
    )
    db.execute(f"""
        INSERT INTO pairs VALUES (0, 99), (1, 1), (1, 6), (1, 20);
        CREATE INDEX ON pairs (b);
        GRANT SELECT ON pairs TO {reader};
        ALTER TABLE pairs ENABLE ROW LEVEL SECURITY;
        CREATE POLICY positive ON pairs USING (b > 0);
        SET ROLE {reader}; SET enable_sort = off;
        PREPARE p(numeric) AS SELECT b FROM pairs WHERE a = $1 ORDER BY b
    """)
    assert assert_lazy_rows(db, "EXECUTE p(1)", ordered=True) == [("1",), ("6",), ("20",)]

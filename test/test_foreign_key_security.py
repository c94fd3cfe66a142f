"""A probe has the identity and the privileges of stock's query, and sees the same rows."""

import pytest

from support.foreign_keys import DENIED, VIOLATION, assert_like_stock, insert, tables, verdicts

LACKING = {(False, "the referenced table's owner lacks a privilege on it or on its operator")}
OWNER, WRITER = "parents_owner", "childs_writer"
AS_WRITER = f"SET ROLE {WRITER}"
GRANTS = f"""
    GRANT USAGE ON SCHEMA s TO {OWNER}, {WRITER};
    GRANT INSERT ON child TO {WRITER};
    ALTER TABLE parent OWNER TO {OWNER};"""

# An operator class in a schema of its own, whose functions refuse to run as the writer.
OWN_CLASS = f"""
    DROP SCHEMA IF EXISTS operators CASCADE;
    CREATE SCHEMA operators;
    GRANT USAGE ON SCHEMA operators TO {OWNER};
    CREATE TABLE guarded AS SELECT 1 AS n;
    ALTER TABLE guarded OWNER TO {OWNER}, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    CREATE FUNCTION compare(a int, b int) RETURNS int STABLE LANGUAGE plpgsql AS $$ BEGIN
        IF session_user <> current_user THEN
            ASSERT current_user = '{OWNER}', current_user;
            ASSERT EXISTS (TABLE s.guarded), 'row security is forced';
        END IF;
        IF current_setting('application_name') = 'failing' THEN RAISE 'cannot compare'; END IF;
        RETURN btint4cmp(a, b);
    END $$;
    CREATE FUNCTION equal(a int, b int) RETURNS bool STABLE LANGUAGE plpgsql
        AS 'BEGIN RETURN s.compare(a, b) = 0; END';
    CREATE OPERATOR operators.== (LEFTARG = int, RIGHTARG = int, FUNCTION = equal);
    CREATE OPERATOR CLASS own_ops FOR TYPE int USING btree AS OPERATOR 1 <, OPERATOR 2 <=,
        OPERATOR 3 operators.==, OPERATOR 4 >=, OPERATOR 5 >, FUNCTION 1 compare(int, int);
    CREATE TABLE parent AS SELECT generate_series(1, 9) AS k;
    CREATE UNIQUE INDEX ON parent (k own_ops);
    CREATE TABLE child (k int REFERENCES parent (k));
    {GRANTS}"""


@pytest.fixture(scope="module", autouse=True)
def roles(shared_server, module_database):
    with shared_server.connect(module_database) as db:
        db.execute(f"CREATE ROLE {OWNER}; CREATE ROLE {WRITER}")
        yield
        db.execute(f"DROP OWNED BY {OWNER}, {WRITER} CASCADE; DROP ROLE {OWNER}, {WRITER}")


@pytest.fixture
def db(module_db):
    return module_db


def test_writer_needs_no_privilege_on_the_parent(db):
    """Nor does the error show it a key that it may not read."""
    steps = [AS_WRITER, insert(1, 2), insert(99), "SELECT current_user"]
    assert_like_stock(db, tables() + GRANTS, *steps, checks=(2, 1), errors=[VIOLATION])


REVOKED = {
    "select": f"SELECT ON parent FROM {OWNER}",
    "update": f"UPDATE ON parent FROM {OWNER}",
    "schema": f"USAGE ON SCHEMA s FROM {OWNER}",
    "operator-schema": f"USAGE ON SCHEMA operators FROM {OWNER}",
    "function": "EXECUTE ON FUNCTION equal FROM PUBLIC",
}


@pytest.mark.parametrize("name", REVOKED)
def test_owner_loses_a_privilege(db, name):
    # In one transaction and session, so that nothing but the privilege is new.
    steps = ["BEGIN", insert(1), f"REVOKE {REVOKED[name]}", "SAVEPOINT s", AS_WRITER, insert(1)]
    ending = ["ROLLBACK TO s", "COMMIT"]
    assert_like_stock(db, OWN_CLASS, *steps, *ending, checks=(1, 1), errors=[DENIED])
    assert verdicts(db) == LACKING


def test_owner_may_not_name_the_type_of_a_cast(db):
    setup = f"""
        DROP SCHEMA IF EXISTS types CASCADE;
        CREATE SCHEMA types;
        CREATE EXTENSION citext SCHEMA types;
        ALTER OPERATOR types.= (types.citext, types.citext) SET SCHEMA s;
        CREATE DOMAIN email AS types.citext;
        CREATE TABLE parent (k email PRIMARY KEY);
        INSERT INTO parent VALUES ('a');
        CREATE TABLE child (k email REFERENCES parent);
        {GRANTS}"""
    assert_like_stock(db, setup, insert("'a'"), checks=(0, 1), errors=[DENIED])
    assert verdicts(db) == LACKING


def test_operator_moves_out_of_a_schema_that_is_then_dropped(db):
    move = "b: ALTER OPERATOR operators.== (int, int) SET SCHEMA s; DROP SCHEMA operators"
    assert_like_stock(db, OWN_CLASS, insert(1), move, insert(2), checks=(2, 0))


def test_privilege_is_revoked_between_checks(db):
    trigger = f"""
        CREATE FUNCTION act() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN REVOKE SELECT ON parent FROM {OWNER}; RETURN NULL; END';
        CREATE TRIGGER z AFTER INSERT ON child FOR EACH ROW WHEN (NEW.k = 2)
            EXECUTE FUNCTION act()"""
    setup = tables() + GRANTS + trigger
    assert_like_stock(db, setup, insert(1, 1, 1, 2, 1), checks=(4, 1), errors=[DENIED])


@pytest.mark.parametrize(("column", "errors"), [("k", []), ("note", [DENIED])])
def test_column_grants_are_stocks(db, column, errors):
    grants = f"""
        REVOKE ALL ON parent FROM {OWNER};
        GRANT SELECT ({column}), UPDATE (note) ON parent TO {OWNER}"""
    assert_like_stock(db, tables() + GRANTS + grants, insert(1), checks=(0, 1), errors=errors)


@pytest.mark.parametrize("row_security", ["on", "off"])
def test_row_security_hides_no_parent(db, row_security):
    policy = """
        ALTER TABLE parent ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY nothing ON parent USING (false)"""
    steps = [f"SET row_security = {row_security}", AS_WRITER, insert(1, 2), insert(99)]
    assert_like_stock(db, tables() + GRANTS + policy, *steps, checks=(2, 1), errors=[VIOLATION])


def test_operator_class_runs_as_the_owner(db):
    steps = [AS_WRITER, insert(1, 2), "SELECT current_user", insert(99), "RESET ROLE"]
    assert_like_stock(db, OWN_CLASS, *steps, checks=(2, 1), errors=[VIOLATION])


def test_identity_returns_after_an_error_in_the_probe(db):
    caught = f"""DO $$ BEGIN {insert(1)}; EXCEPTION WHEN raise_exception THEN
        RAISE NOTICE '% as %', SQLERRM, current_user; END $$"""
    steps = [AS_WRITER, insert(1), "SET application_name = failing", caught, "RESET ROLE"]
    assert_like_stock(db, OWN_CLASS, *steps, checks=(1, 0))

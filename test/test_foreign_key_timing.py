"""Each row is checked at the moment stock checks it, whatever runs between two checks."""

import pytest

from support.foreign_keys import (
    DEFERRED,
    READ_ONLY,
    TABLE_LOCKS,
    VIOLATION,
    assert_like_stock,
    insert,
    tables,
)

# Triggers fire in the order of their names, and the check's starts with "RI_".
BEFORE_CHECK, AFTER_CHECK = "A", "z"
DELETE = "DELETE FROM parent WHERE k = 1"

each_timing = pytest.mark.parametrize("timing", ["", DEFERRED], ids=["immediate", "deferred"])
each_side = pytest.mark.parametrize("side", [BEFORE_CHECK, AFTER_CHECK], ids=["before", "after"])


@pytest.fixture
def db(module_db):
    return module_db


def acting(side, timing, action=""):
    """The tables, with a trigger that runs a child's note as PL/pgSQL."""
    return f"""{tables(f"{action} {timing}")}
        CREATE FUNCTION act() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            RAISE NOTICE 'locked: %', ARRAY(SELECT k FROM parent WHERE xmax <> '0' ORDER BY k);
            IF NEW.note IS NOT NULL THEN EXECUTE format('DO %L', 'BEGIN ' || NEW.note || '; END');
            END IF;
            RETURN NULL;
        END $$;
        CREATE CONSTRAINT TRIGGER "{side}" AFTER INSERT ON child {timing}
            FOR EACH ROW EXECUTE FUNCTION act();"""


def around(action, last=1):
    """Three checks of key 1, by which it is remembered; the row that acts; and one more."""
    return insert(*["1, NULL"] * 3, f"2, $action${action}$action$", f"{last}, NULL")


def undone(action):
    return f"BEGIN {action}; RAISE 'undo'; EXCEPTION WHEN raise_exception THEN END"


def unchecked(change):
    """Change the parent behind the back of its own triggers, so that only the check can object."""
    return f"SET session_replication_role = replica; {change}; RESET session_replication_role"


@each_timing
@each_side
@pytest.mark.parametrize("change", [DELETE, "UPDATE parent SET k = 20 WHERE k = 1"])
def test_remembered_parent_goes(db, change, side, timing):
    statement = around(unchecked(change))
    assert_like_stock(db, acting(side, timing), statement, checks=(4, 1), errors=[VIOLATION])


@each_timing
@each_side
def test_parent_arrives_just_in_time_or_too_late(db, side, timing):
    statement = insert("1, NULL", "20, 'INSERT INTO parent VALUES (20)'")
    checks, errors = ((2, 0), []) if side == BEFORE_CHECK else ((1, 1), [VIOLATION])
    assert_like_stock(db, acting(side, timing), statement, checks=checks, errors=errors)


# What a trigger does between two checks of one key, after which the key still has a parent.
HARMLESS = {
    "replace": unchecked(f"{DELETE}; INSERT INTO parent VALUES (1, 'new')"),
    "update": "UPDATE parent SET note = 'new'",
    "add-column": "ALTER TABLE parent ADD extra int DEFAULT 7",
    "rewrite": "ALTER TABLE parent ADD extra float8 DEFAULT sign(random() + 1)",
    "rename": "ALTER TABLE parent RENAME note TO remark; ALTER INDEX parent_pkey RENAME TO other",
    "reindex": "REINDEX TABLE parent",
    "cluster": "CLUSTER parent USING parent_pkey",
}


@each_timing
@pytest.mark.parametrize("name", HARMLESS)
def test_parent_changes_between_checks(db, name, timing):
    assert_like_stock(db, acting(AFTER_CHECK, timing), around(HARMLESS[name]), checks=(5, 0))


@each_timing
def test_parents_deletion_is_undone_between_checks(db, timing):
    """The row still names its deleter, so stock locks it."""
    statement = around(undone(unchecked(DELETE)))
    assert_like_stock(db, acting(AFTER_CHECK, timing), statement, checks=(4, 1))


# Which of these core refuses, and how it fails after the others, varies with its version.
DRASTIC = {
    "truncate": "TRUNCATE parent CASCADE",
    "retype": "ALTER TABLE parent ALTER k TYPE int8",
    "drop-table": "DROP TABLE parent CASCADE; CREATE TABLE parent AS SELECT 1 AS k",
    "drop-key": "ALTER TABLE parent DROP CONSTRAINT parent_pkey CASCADE",
    "drop-column": "ALTER TABLE parent DROP k CASCADE; ALTER TABLE parent ADD k int",
}


@each_timing
@pytest.mark.parametrize("name", DRASTIC)
def test_parent_is_destroyed_between_checks(db, name, timing):
    setup = acting(AFTER_CHECK, timing)
    assert_like_stock(db, setup, around(DRASTIC[name]), checks=(4, 0), errors=None)


def test_cascade_removes_rows_that_await_their_checks(db):
    setup = acting(AFTER_CHECK, "", "ON DELETE CASCADE")
    assert_like_stock(db, setup, around(DELETE), checks=(4, 0))


def test_nested_insert_is_undone_with_its_lock(db):
    statement = around(undone(insert(3, 3, 3)), last=3)
    steps = ["BEGIN", statement, "b: DELETE FROM parent WHERE k = 3", "COMMIT"]
    setup = acting(AFTER_CHECK, "")
    assert_like_stock(db, setup, *steps, checks=(8, 0), errors=[VIOLATION], waits=["transactionid"])


def test_statements_own_changes_to_the_parent_count(db):
    assert_like_stock(
        db,
        tables(),
        f"WITH new AS (INSERT INTO parent VALUES (20)) {insert(20)}",
        f"WITH old AS ({DELETE}) {insert(2, 1)}",
        checks=(2, 1),
        errors=[VIOLATION],
    )


def test_dead_row_is_not_checked(db):
    assert_like_stock(
        db,
        tables(DEFERRED),
        *("BEGIN", insert(1, 2, 3, 98, 99), "DELETE FROM child WHERE k IN (2, 98)"),
        *("UPDATE child SET k = 4 WHERE k IN (3, 99)", "COMMIT"),
        checks=(1, 0),
    )


def test_row_updated_before_its_deferred_check_is_still_checked(db):
    steps = [insert(1), "BEGIN", insert(99), "UPDATE child SET note = 'x'", "COMMIT"]
    assert_like_stock(db, tables(DEFERRED), *steps, checks=(1, 0), errors=[VIOLATION])


def test_checks_that_were_rolled_back_run_again(db):
    assert_like_stock(
        db,
        tables(DEFERRED),
        *("BEGIN", insert(1, 1, 1), "SAVEPOINT s", "SET CONSTRAINTS ALL IMMEDIATE"),
        *("ROLLBACK TO s", TABLE_LOCKS, f"b: {DELETE}", "COMMIT"),
        checks=(3, 1),
        errors=[VIOLATION],
    )


def test_transaction_becomes_read_only_before_its_checks(db):
    steps = ["BEGIN", insert(1), "SET TRANSACTION READ ONLY", "COMMIT"]
    assert_like_stock(db, tables(DEFERRED), *steps, checks=(0, 1), errors=[READ_ONLY])


def test_transaction_becomes_read_only_between_checks(db):
    statement = around("SET TRANSACTION READ ONLY")
    assert_like_stock(db, acting(AFTER_CHECK, ""), statement, checks=(4, 1), errors=[READ_ONLY])


@pytest.mark.parametrize("setting", ["enabled", "enable_foreign_key_probe"])
def test_switched_off_between_checks(db, setting):
    statement = around(f"SET pg_stride.{setting} = off", last=99)
    assert_like_stock(db, acting(AFTER_CHECK, ""), statement, checks=(4, 0), errors=[VIOLATION])


def test_time_zone_changes_between_checks(db):
    """No command passes, yet the same date no longer equals the parent's moment."""
    setup = """
        CREATE TABLE parent (k timestamptz PRIMARY KEY);
        INSERT INTO parent VALUES ('2000-01-01 00:00+00');
        CREATE TABLE child (k date REFERENCES parent, n int);
        CREATE FUNCTION act() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN SET TIME ZONE 9; RETURN NULL; END';
        CREATE TRIGGER z AFTER INSERT ON child FOR EACH ROW WHEN (NEW.n = 3)
            EXECUTE FUNCTION act()"""
    steps = ["SET TIME ZONE 0", "INSERT INTO child SELECT '2000-01-01', generate_series(1, 4)"]
    assert_like_stock(db, setup, *steps, checks=(3, 1), errors=[VIOLATION])


def test_insert_while_the_parent_is_rewritten(db):
    """An index's expression inserts a child when the primary key is still to be rebuilt."""
    setup = """
        CREATE TABLE parent (k int, note text);
        CREATE FUNCTION add_child() RETURNS void LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO s.child VALUES (1); END';
        CREATE FUNCTION meddle(k int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
            IF current_setting('application_name') = 'meddler' THEN PERFORM s.add_child(); END IF;
            RETURN k;
        END $$;
        INSERT INTO parent VALUES (1);
        CREATE INDEX ON parent (meddle(k));
        ALTER TABLE parent ADD PRIMARY KEY (k);
        CREATE TABLE child (k int REFERENCES parent)"""
    steps = ["SET application_name = meddler", "VACUUM FULL parent"]
    assert_like_stock(db, setup, *steps, checks=(0, 1), errors=["0A000"])

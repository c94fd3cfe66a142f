"""Each statement that inserts rows has its foreign keys probed, with stock's outcome."""

import pytest
from psycopg.errors import ForeignKeyViolation

from support.foreign_keys import (
    DEFERRED,
    PARENT,
    TABLE_LOCKS,
    VIOLATION,
    assert_like_stock,
    checks,
    copy,
    insert,
    tables,
)
from support.queries import rows, value

SOURCE = "unnest(ARRAY[1, 2, {}]) n"
STATEMENTS = {
    "values": insert(1, 2, "{}"),
    "select": f"INSERT INTO child SELECT n FROM {SOURCE} RETURNING k",
    "copy": copy(1, 2, "{}"),
    # No hash join can reorder the rows.
    "merge": f"MERGE INTO child USING {SOURCE} ON k < -n WHEN NOT MATCHED THEN INSERT VALUES (n)",
    "on-conflict": insert(1, 2, "{}") + " ON CONFLICT DO NOTHING",
    "cte": f"WITH new AS ({insert(1, 2, '{}')} RETURNING k) SELECT sum(k) FROM new",
    "unread-cte": f"WITH new AS ({insert(1, 2, '{}')}) SELECT 1",
    "view": "INSERT INTO child_view VALUES (1), (2), ({})",
    "loop": "DO 'DECLARE n int; BEGIN FOREACH n IN ARRAY ARRAY[1, 2, {}] LOOP"
    " INSERT INTO child VALUES (n); END LOOP; END'",
}
VIEW = "CREATE VIEW child_view AS TABLE child"
PARTITIONED = f"""{PARENT}
    CREATE TABLE child (k int REFERENCES parent, note text) PARTITION BY RANGE (k);
    CREATE TABLE low PARTITION OF child FOR VALUES FROM (0) TO (2);
    CREATE TABLE high (note text, dropped int, k int);
    ALTER TABLE high DROP dropped;
    ALTER TABLE child ATTACH PARTITION high DEFAULT;"""


@pytest.fixture
def db(module_db):
    return module_db


@pytest.mark.parametrize("options", ["", DEFERRED], ids=["immediate", "deferred"])
@pytest.mark.parametrize("name", STATEMENTS)
def test_statement(db, name, options):
    valid, invalid = (STATEMENTS[name].format(last) for last in (3, 99))
    steps = ["BEGIN", valid, TABLE_LOCKS, "COMMIT", "DELETE FROM child", invalid]
    assert_like_stock(db, tables(options) + VIEW, *steps, checks=(5, 1), errors=[VIOLATION])


def test_counters_are_the_referenced_indexs(db):
    assert_like_stock(db, tables(), insert(1, 2, 99), checks=(2, 1), errors=[VIOLATION])
    counts = "foreign_key_checks, fallback_foreign_key_checks"
    view = f"SELECT indexrelname, {counts} FROM pg_stat_stride WHERE schemaname = 's'"
    assert rows(db, view) == [("parent_pkey", 2, 1)]


@pytest.mark.parametrize("name", ["values", "merge", "on-conflict", "cte"])
def test_partitioned_child(db, name):
    valid, invalid = (STATEMENTS[name].format(last) for last in (3, 99))
    steps = ["BEGIN", valid, TABLE_LOCKS, "ROLLBACK", invalid]
    assert_like_stock(db, PARTITIONED, *steps, checks=(5, 1), errors=[VIOLATION])


def test_copy_reaches_partitions_for_the_next_transaction(db):
    steps = [copy(*[1, 2] * 64), copy(1, 2, 99)]
    assert_like_stock(db, PARTITIONED, *steps, checks=(2, 1), errors=[VIOLATION])


def test_row_that_moves_to_another_partition_is_checked(db):
    steps = [insert(1, 2), "UPDATE child SET k = 99 WHERE k = 1", "UPDATE child SET k = k + 2"]
    assert_like_stock(db, PARTITIONED, *steps, checks=(3, 1), errors=[VIOLATION])


def test_updates_are_stocks(db):
    upsert = insert(1, 2) + " ON CONFLICT (k) DO UPDATE SET k = {}"
    assert_like_stock(
        db,
        tables() + "CREATE UNIQUE INDEX ON child (k)",
        *(insert(1), "UPDATE child SET k = 99", upsert.format(99), upsert.format(3)),
        # Core skips the check of an unchanged key, and so locks no parent.
        *("BEGIN", "UPDATE child SET note = 'x'", "b: SELECT k FROM parent FOR UPDATE", "COMMIT"),
        checks=(2, 0),
        errors=[VIOLATION] * 2,
    )


def test_two_keys_of_one_row_remember_their_own_parents(db):
    setup = f"""{tables()}
        CREATE TABLE other AS SELECT 2 AS k;
        ALTER TABLE other ADD PRIMARY KEY (k);
        ALTER TABLE child ADD j int REFERENCES other"""
    statement = "INSERT INTO child (k, j) VALUES (1, 2), (1, 2), (1, 2), (1, 1)"
    assert_like_stock(db, setup, statement, checks=(7, 1), errors=[VIOLATION])


def test_set_constraints(db):
    assert_like_stock(
        db,
        tables("DEFERRABLE"),
        *("BEGIN", "SET CONSTRAINTS ALL DEFERRED", insert(1, 20), TABLE_LOCKS),
        *("SAVEPOINT s", "SET CONSTRAINTS ALL IMMEDIATE", "ROLLBACK TO s", TABLE_LOCKS),
        *("INSERT INTO parent VALUES (20)", "SET CONSTRAINTS child_k_fkey IMMEDIATE", TABLE_LOCKS),
        *(insert(2), "COMMIT"),
        checks=(4, 1),
        errors=[VIOLATION],
    )


def test_prepared_transaction_keeps_the_parent_locked(db):
    assert_like_stock(
        db,
        tables(DEFERRED),
        *("BEGIN", insert(1, 99), "PREPARE TRANSACTION 'orphan'"),
        *("BEGIN", insert(1), "PREPARE TRANSACTION 'child'"),
        *("b: DELETE FROM parent WHERE k = 1", "COMMIT PREPARED 'child'"),
        checks=(2, 1),
        errors=[VIOLATION] * 2,
        waits=["transactionid"],
    )


def test_disabled_trigger_checks_nothing(db):
    assert_like_stock(
        db,
        tables(),
        *(insert(1), "SET session_replication_role = replica", insert(2, 98), "RESET ALL"),
        *("ALTER TABLE child DISABLE TRIGGER ALL", insert(3, 99)),
        *("ALTER TABLE child ENABLE TRIGGER ALL", insert(4)),
        checks=(2, 0),
    )


def test_inheriting_table_holds_no_parents(db):
    setup = tables() + "CREATE TABLE heir () INHERITS (parent); INSERT INTO heir VALUES (20)"
    assert_like_stock(db, setup, insert(1, 20), checks=(1, 1), errors=[VIOLATION])


def test_temporary_tables(db):
    db.execute(tables().replace("TABLE", "TEMP TABLE"))
    with pytest.raises(ForeignKeyViolation):
        db.execute(insert(1, 2, 99))
    assert checks(db, [value(db, "SELECT 'parent_pkey'::regclass::oid")]) == (2, 1)
    db.execute("DISCARD TEMP")


def test_constraint_is_replaced(db):
    other = "CREATE TABLE other (k int PRIMARY KEY); INSERT INTO other VALUES (20)"
    assert_like_stock(
        db,
        tables() + other,
        insert(1),
        "b: ALTER TABLE child DROP CONSTRAINT child_k_fkey,"
        " ADD FOREIGN KEY (k) REFERENCES other NOT VALID",
        *(insert(20), insert(1)),
        checks=(2, 1),
        errors=[VIOLATION],
    )

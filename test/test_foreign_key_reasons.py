"""Where pg_stride_indexes says that checks are stock's, they are.

The reasons that lie in types or privileges are tested with those.
"""

import pytest

from support.foreign_keys import (
    PARENT,
    VIOLATION,
    assert_like_stock,
    insert,
    tables,
    verdicts,
)
from support.queries import value

PARTITIONED = """
    CREATE TABLE parent (k int PRIMARY KEY) PARTITION BY RANGE (k);
    CREATE TABLE low PARTITION OF parent FOR VALUES FROM (0) TO (5);
    CREATE TABLE high PARTITION OF parent DEFAULT;
    INSERT INTO parent SELECT generate_series(1, 9);"""


@pytest.fixture
def db(module_db):
    return module_db


def test_index_without_a_foreign_key_has_no_verdict(db):
    assert_like_stock(db, PARENT, checks=(0, 0))
    assert verdicts(db) == set()


@pytest.mark.parametrize("setting", ["pg_stride.enabled", "pg_stride.enable_foreign_key_probe"])
def test_setting(db, setting):
    assert_like_stock(
        db,
        tables("DEFERRABLE"),
        *("BEGIN", insert(1), f"SET {setting} = off", insert(2), f"SET {setting} = on", insert(3)),
        *("SET CONSTRAINTS ALL DEFERRED", insert(4, 99), f"SET {setting} = off", "COMMIT"),
        checks=(2, 0),
        errors=[VIOLATION],
    )
    assert verdicts(db) == {(True, None)}
    db.execute(f"SET {setting} = off")
    assert verdicts(db) == {(False, f"{setting} is off")}


def test_partitioned_parent(db):
    setup = PARTITIONED + "CREATE TABLE child (k int REFERENCES parent)"
    assert_like_stock(db, setup, insert(1, 7), insert(99), checks=(0, 0), errors=[VIOLATION])
    assert verdicts(db) == {(False, "the referenced table is partitioned")}


def test_one_partition_as_the_parent(db):
    setup = PARTITIONED + "CREATE TABLE child (k int REFERENCES low)"
    assert_like_stock(db, setup, insert(1, 7), checks=(1, 1), errors=[VIOLATION])
    assert verdicts(db) == {(True, None)}


def test_one_of_two_keys_needs_a_cast(db):
    setup = """
        CREATE TABLE parent (k numeric PRIMARY KEY);
        INSERT INTO parent VALUES (1);
        CREATE TABLE child (a numeric REFERENCES parent, b int REFERENCES parent)"""
    assert_like_stock(db, setup, insert("1, 1"), checks=(1, 0))
    assert verdicts(db) == {(False, "a column must be cast to be compared")}


def test_other_table_access_method(db):
    method = "CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler"
    db.execute(f"{method}; SET default_table_access_method = other")
    assert_like_stock(db, tables(), insert(1), checks=(0, 1))
    assert verdicts(db) == {(False, "the referenced table is not a heap")}


def test_period(db, postgres):
    if postgres.major < 18:
        pytest.skip("PERIOD is new in 18")
    setup = """
        CREATE TABLE parent (k int4range, during int4range,
                             PRIMARY KEY (k, during WITHOUT OVERLAPS));
        INSERT INTO parent VALUES ('[1,1]', '[1,5)'), ('[1,1]', '[5,9)');
        CREATE TABLE child (LIKE parent, FOREIGN KEY (k, PERIOD during) REFERENCES parent)"""
    steps = [insert("'[1,1]', '[2,8)'"), insert("'[1,1]', '[2,10)'")]
    assert_like_stock(db, setup, *steps, checks=(0, 0), errors=[VIOLATION])
    # The view lists only B-trees.
    why = "SELECT pg_stride_why_not_probed(oid) FROM pg_constraint WHERE contype = 'f'"
    assert value(db, why) == "the key has a PERIOD, or its index is not a B-tree"

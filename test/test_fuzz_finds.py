"""Faults that the fuzzer found, each reduced to its cause."""

import pytest

from support.oracles import assert_lazy_rows
from support.partitions import LATE
from support.plans import LAZY_SCAN, explain
from support.queries import rows


@pytest.fixture(autouse=True)
def eager(db):
    db.execute("SET pg_stride.lazy_partition_threshold = 1")


def test_a_key_of_another_type_keeps_a_subpartitioned_list(db):
    db.execute("""
        CREATE TABLE t (moment timestamp) PARTITION BY LIST (moment);
        CREATE TABLE listed PARTITION OF t FOR VALUES IN ('2000-05-31', '2001-04-07', NULL)
            PARTITION BY LIST (moment);
        CREATE TABLE listed_rest PARTITION OF listed DEFAULT;
        CREATE TABLE rest PARTITION OF t DEFAULT;
        INSERT INTO t VALUES ('2000-05-31'), ('2001-04-07'), ('1999-01-01');
    """)
    query = """
        SELECT (SELECT count(*) FROM t WHERE moment < given)
        FROM (VALUES ('2001-03-14'::timestamptz), ('3000-01-01')) v(given)
    """
    assert assert_lazy_rows(db, query, ordered=True) == [("2",), ("3",)]


def test_one_column_is_projected_from_a_leafs_slot(db):
    """The executor has a short cut for this, which asserts that the slot is a virtual one."""
    db.execute("""
        CREATE TABLE t (k int, v int) PARTITION BY LIST (k);
        CREATE TABLE one PARTITION OF t FOR VALUES IN (1);
        CREATE TABLE two PARTITION OF t FOR VALUES IN (2);
        INSERT INTO t VALUES (1, 10), (2, 20);
    """)
    query = "SELECT v FROM t WHERE k = (SELECT 2) AND k + random() > 0"
    assert assert_lazy_rows(db, query) == [("20",)]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT ({})",
        "SELECT g FROM generate_series(1, 3) g WHERE g > 2 OR g IN ({})",
        "WITH kept AS MATERIALIZED ({}) TABLE kept",
    ],
)
def test_a_bitmap_scan_of_a_leaf_is_explained_within_a_subselect(db, query):
    db.execute("""
        CREATE TABLE t (k int, v int, PRIMARY KEY (k, v)) PARTITION BY LIST (k);
        CREATE TABLE one PARTITION OF t FOR VALUES IN (1);
        CREATE TABLE two PARTITION OF t FOR VALUES IN (2);
        INSERT INTO t VALUES (1, 1), (2, 2);
        SET enable_seqscan = off; SET enable_indexscan = off;
    """)
    db.execute(LATE)
    query = query.format("SELECT v FROM t WHERE k = pg_backend_pid() * 0 + 2")
    plan = explain(db, query)
    assert LAZY_SCAN in plan
    assert plan.count("Bitmap Index Scan on two_pkey") == 1
    assert (2,) in rows(db, query)

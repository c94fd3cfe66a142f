"""Conditions, index shapes and executor calls, each compared with stock."""

import random

import pytest

from support.counters import counting, engine_scans
from support.oracles import assert_same_results, assert_same_rows
from support.plans import DISTINCT_SCAN, explain
from support.queries import rows, value
from support.settings import (
    BITMAP,
    INDEX_ONLY,
    PLAIN,
    STOCK,
    each_ordered_kind,
    each_scan_kind,
    force,
    settings,
)

# "a" is even and has NULLs. Its 40 fills several leaves even as posting lists.
SOURCE = """
    SELECT g AS id,
           CASE WHEN g % 23 = 0 THEN NULL WHEN g % 4 = 0 THEN 40 ELSE g * 7 % 50 * 2 END AS a,
           CASE WHEN g % 11 > 0 THEN repeat(chr(97 + g % 5), 1 + g % 3) END AS b,
           nullif(g % 7, 3)::int8 AS c
    FROM generate_series(1, 1500) g"""

# Each index is on a table of the same name.
INDEXES = {
    "postings": "(a)",
    "no_postings": "(a) WITH (deduplicate_items = off, fillfactor = 10)",
    "descending": "(a DESC)",
    "nulls_first": "(a NULLS FIRST)",
    "descending_nulls_last": "(a DESC NULLS LAST)",
    "three_columns": "(a, b, c)",
    "mixed_directions": "(a DESC, b NULLS FIRST, c DESC NULLS LAST)",
    "text_first": "(b, a DESC, c)",
    "covering": "(a) INCLUDE (b, id)",
    "partial": "(a) WITH (fillfactor = 10) WHERE id % 3 > 0",
    "expression": "((a + 1), upper(b)) INCLUDE (a, b)",
}

FIRST_COLUMN = [
    *(f"a {operator} {key}" for operator in ("<", "<=", "=", ">=", ">") for key in (40, 41)),
    *("a = 0", "a = 98", "a < 0", "a > 98", "a <= 0", "a >= 98"),
    *("a BETWEEN 10 AND 20", "a > 38 AND a < 42", "a >= 40 AND a <= 40", "a > 40 AND a <= 40"),
    *("a > 60 AND a < 20", "a > 90 AND a >= 90 AND a > 4", "a = 40 AND a < 40"),
    *("a = 20 AND a <= 20", "a IS NULL", "a IS NOT NULL", "a IS NULL AND a > 4"),
    *("a IS NOT NULL AND a < 6", "a = (SELECT NULL::int)", "a < (SELECT NULL::int)"),
    *("a = 20::int8", "a > 90::int2 AND a <= 96::int8", "a < 4294967300 AND a > 94"),
]

LATER_COLUMNS = [
    *(f"a = 40 AND b {operator} 'cc'" for operator in ("<", "<=", "=", ">=", ">")),
    *(f"a = 40 AND b = 'cc' AND c {operator} 4" for operator in ("<", "<=", "=", ">=", ">")),
    *("a = 40 AND b IS NULL", "a = 40 AND b IS NOT NULL", "a IS NULL AND b = 'a'"),
    *("a IS NULL AND b IS NULL AND c IS NULL", "a = 40 AND b IS NULL AND c > 2"),
    *("a = 40 AND b = 'a' AND c IS NULL", "a = 40 AND c = 5", "a > 40 AND b = 'bb'"),
    *("a >= 40 AND b >= 'd' AND c >= 5", "a <= 40 AND b < 'b' AND c < 2", "a = 41 AND b = 'a'"),
    *("a = 40 AND b > 'e' AND b < 'a'", "a < 10 AND b IS NULL", "a = 40 AND b LIKE 'cc%'"),
]

ORDERS = {
    "descending": ("a DESC", "a"),
    "nulls_first": ("a NULLS FIRST", "a DESC NULLS LAST"),
    "descending_nulls_last": ("a DESC NULLS LAST", "a NULLS FIRST"),
    "three_columns": ("a, b, c", "a DESC, b DESC, c DESC"),
    "mixed_directions": (
        "a DESC, b NULLS FIRST, c DESC NULLS LAST",
        "a, b DESC NULLS LAST, c NULLS FIRST",
    ),
    "text_first": ("b, a DESC, c", "b DESC, a, c DESC"),
    "expression": ("a + 1, upper(b)", "a + 1 DESC, upper(b) DESC"),
}


@pytest.fixture(scope="module", autouse=True)
def tables(shared_server, module_database):
    with shared_server.connect(module_database) as db:
        for name, index in INDEXES.items():
            options = "" if "WITH" in index else "WITH (fillfactor = 10)"
            db.execute(f"CREATE TABLE {name} AS {SOURCE}")
            db.execute(f"CREATE INDEX ON {name} {index} {options}")
        db.execute(f"VACUUM ANALYZE {', '.join(INDEXES)}")


def check(db, kind, table, conditions, covered="a"):
    """Compare each condition in both directions. Other scans show the order of equal keys too."""
    columns = covered if kind == INDEX_ONLY else "*"
    orders = [f"ORDER BY {order}" for order in ORDERS.get(table, ("a", "a DESC"))]
    queries = [
        f"SELECT {columns} FROM {table} WHERE {condition} {order}"
        for condition in conditions
        for order in ([""] if kind == BITMAP else orders)
    ]
    force(db, kind)
    assert_same_results(db, queries, kind)


@each_scan_kind
@pytest.mark.parametrize(
    "table", ["postings", "no_postings", "descending", "nulls_first", "descending_nulls_last"]
)
def test_one_column(module_db, table, kind):
    check(module_db, kind, table, FIRST_COLUMN)


@each_scan_kind
@pytest.mark.parametrize("table", ["three_columns", "mixed_directions", "text_first"])
def test_several_columns(module_db, table, kind):
    check(module_db, kind, table, LATER_COLUMNS + FIRST_COLUMN[:10], "a, b, c")


@each_scan_kind
def test_included_columns(module_db, kind):
    check(module_db, kind, "covering", FIRST_COLUMN[:16], "a, b, id")


@each_scan_kind
def test_partial_index(module_db, kind):
    conditions = [f"id % 3 > 0 AND {condition}" for condition in ["true", *FIRST_COLUMN[:10]]]
    check(module_db, kind, "partial", conditions)


@each_scan_kind
def test_expression_index(module_db, kind):
    conditions = ["a + 1 = 41 AND upper(b) > 'C'", "a + 1 < 9", "a + 1 IS NULL", "upper(b) = 'DD'"]
    check(module_db, kind, "expression", conditions, "a, b")


@each_ordered_kind
def test_no_condition(module_db, kind):
    check(module_db, kind, "mixed_directions", ["true"], "a, b, c")


@each_scan_kind
@pytest.mark.parametrize(
    "history",
    [
        "",
        "INSERT INTO t VALUES (40)",
        "INSERT INTO t SELECT NULL FROM generate_series(1, 3000)",
        "INSERT INTO t SELECT generate_series(1, 3000); DELETE FROM t",
        "INSERT INTO t SELECT generate_series(-1500, 1500); DELETE FROM t WHERE abs(a) < 1200",
    ],
    ids=["no-root", "one-row", "all-null", "emptied", "deleted-leaves"],
)
def test_nearly_empty_index(module_db, history, kind):
    module_db.execute(f"CREATE TEMP TABLE t (a int); CREATE INDEX ON t (a); {history}")
    module_db.execute("VACUUM t")
    check(module_db, kind, "t", ["a = 40", "a < 40", "a >= 40", "a IS NULL", "a IS NOT NULL"])


def test_postings_are_there(module_db):
    size = "SELECT pg_relation_size(%s) / 8192"
    assert 5 < value(module_db, size, ["postings_a_idx"]) < 20
    assert value(module_db, size, ["no_postings_a_idx"]) > 30


@each_ordered_kind
@pytest.mark.parametrize("table", ["postings", "no_postings", "descending"])
@pytest.mark.parametrize("condition", ["true", "a = 40", "a > 90", "a IS NULL", "a = 41"])
def test_reversal(module_db, table, condition, kind):
    db = module_db
    force(db, kind)
    query = f"SELECT {'id' if kind == PLAIN else 'a'} FROM {table} WHERE {condition} ORDER BY a"
    assert explain(db, query).startswith(kind)

    # Leaves hold 40 tuples or a few postings, so these turn round on and next to their edges.
    moves = ["FORWARD 1", "BACKWARD 1", "FORWARD 40", "BACKWARD 41", "FORWARD 150", "BACKWARD 39"]
    walk = random.Random(1).choices(moves, k=25)
    walk += ["LAST", "NEXT", "NEXT", "BACKWARD 50", "FIRST", "PRIOR", "PRIOR", "FORWARD 50"]

    def fetch_all():
        with db.transaction():
            db.execute(f"DECLARE c SCROLL CURSOR FOR {query}")
            return [rows(db, f"FETCH {move} FROM c") for move in walk]

    with settings(db, STOCK):
        expected = fetch_all()
    with engine_scans(db):
        assert fetch_all() == expected


@each_ordered_kind
@pytest.mark.parametrize("table", ["postings", "no_postings", "descending"])
@pytest.mark.parametrize("direction", ["ASC", "DESC"])
def test_mark_and_restore(module_db, table, direction, kind):
    """The inner side returns to its mark for each duplicate, on the same leaf or a later one."""
    force(module_db, kind)
    for method in ("hashjoin", "nestloop", "material", "hashagg"):
        module_db.execute(f"SET enable_{method} = off")
    column = "id" if kind == PLAIN else "a"
    query = f"""
        SELECT a, count(*), sum(o.{column} # i.{column}) FROM {table} o JOIN {table} i USING (a)
        GROUP BY a ORDER BY a {direction}"""
    plan = explain(module_db, query)
    assert "Merge Join" in plan
    assert "Sort" not in plan
    assert "Materialize" not in plan
    assert_same_results(module_db, [query], kind)


@each_scan_kind
@pytest.mark.parametrize("table", ["postings", "descending", "mixed_directions"])
def test_rescans(module_db, table, kind):
    """Rescans follow scans that found nothing, had a NULL key, ran out, or stopped midway."""
    force(module_db, kind)
    column = "a" if kind == INDEX_ONLY else "id"
    queries = [
        f"""SELECT ARRAY(SELECT {column} FROM {table} WHERE {condition} LIMIT g % 4 * 15)
            FROM generate_series(0, 120) g, nullif(g * 37 % 103 - 1, 50) k"""
        for condition in ("a = k", "a >= k AND a < k + 3", "a < k AND a > 30", "a = k::int8")
    ]
    assert_same_results(module_db, queries, kind)


@pytest.mark.parametrize("key", ["md5((g % 9)::text)", "md5((g % 9)::text)::uuid"])
@pytest.mark.parametrize("order", ["ASC", "DESC"])
def test_leaving_a_group_from_a_posting_list(module_db, key, order):
    """The next group is sought from the scan's copy of a tuple, which lacks the posting list."""
    db = module_db
    db.execute(f"CREATE TEMP TABLE t AS SELECT {key} AS k FROM generate_series(1, 9000) g")
    db.execute("CREATE INDEX ON t (k) WITH (fillfactor = 10)")
    db.execute("VACUUM ANALYZE t")
    query = f"SELECT DISTINCT k FROM t WHERE k < '{'f' * 32}' ORDER BY k {order}"
    assert DISTINCT_SCAN in explain(db, query)
    assert len(assert_same_rows(db, query)) == 9


def test_bitmaps_combine(module_db):
    force(module_db, BITMAP)
    query = "SELECT id FROM postings WHERE a = 40 OR a < 4 OR a IS NULL"
    assert "BitmapOr" in explain(module_db, query)
    assert len(assert_same_rows(module_db, query)) > 400


def test_update_through_the_index_that_it_changes(db):
    db.execute("CREATE TABLE t AS SELECT generate_series(1, 3000) AS k; CREATE INDEX ON t (k)")
    force(db, PLAIN)
    with counting(db) as grown:
        assert db.execute("UPDATE t SET k = k + 1000 WHERE k > 1000").rowcount == 2000
    assert grown["scans"] == 1
    assert rows(db, "SELECT count(*), max(k) FROM t WHERE k > 2000") == [(2000, 4000)]

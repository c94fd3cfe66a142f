"""Skip scans, arrays and row comparisons at their edges, against sequential scans."""

import random

import pytest

from support.counters import counting, engine_scans, memory_within
from support.oracles import assert_matches_sequential, assert_scrolls, sequential_rows
from support.plans import buffers_of, executed_nodes, explain
from support.queries import rows, text_rows, value
from support.settings import BITMAP, INDEX_ONLY, PLAIN, SCAN_KINDS, each_scan_kind, settings

# Groups of 1 to 4,096 rows, so that one scan filters, jumps within a page and descends.
SCHEMA = """
CREATE TABLE t AS
    SELECT nullif(a, 24) AS a, nullif(g % 200, 199) AS b, g % 3 AS c, a * 10000 + g AS id
    FROM generate_series(0, 38) a, generate_series(1, 1 << a % 13) g ORDER BY hashint4(a + g);
CREATE INDEX t_abi ON t (a, b, id);
CREATE TABLE mixed AS TABLE t;
CREATE INDEX ON mixed (a DESC NULLS LAST, b NULLS FIRST, id DESC);
CREATE TABLE repeats AS SELECT c AS a, b % 7 AS b FROM t;
CREATE INDEX ON repeats (a, b);
CREATE TABLE deep AS TABLE t;
CREATE INDEX ON deep (c, a, b, id);
"""

ORDERS = {
    "t": ("a, b, id", "a DESC, b DESC, id DESC"),
    "mixed": ("a DESC NULLS LAST, b NULLS FIRST, id DESC", "a NULLS FIRST, b DESC NULLS LAST, id"),
    "deep": ("c, a, b, id", "c DESC, a DESC, b DESC, id DESC"),
}

CONDITIONS = [
    "b = 1",
    "b = 198",
    "b = 500",
    "b IS NULL",
    "b IS NOT NULL AND id % 2 = 0 AND b < 3",
    "b BETWEEN 60 AND 62",
    "b > 196",
    "a > 10 AND a <= 25 AND b = 2",
    "a IS NULL AND id > 242000",
    "a IS NOT NULL AND b = 7::int8",
    "id = 120100",
    "b < 5 AND id > 250000",
    "b IN (3, 150, NULL, 3, -1)",
    "a IN (38, 0, 12, 99) AND b IN (1, 198)",
    "a = ANY ('{11, 12, 25}') AND a = ANY ('{12, 25, 37}') AND id > 123000",
    "b > ANY ('{197, 195}')",
    "b = ANY ('{}')",
    "b = ANY ('{NULL, NULL}')",
    "b = ANY ((SELECT NULL::int[])::int[])",
    "b = ANY ('{{1, 2}, {3, 4}}')",
    "b = ANY ('{5, 4294967301}'::int8[])",
    "(a, b) > (37, 190)",
    "(a, b) <= (3, 2)",
    "(a, b, id) >= (12, 100, 122100) AND (a, b) < (12, 103)",
    "(b, id) > (198, 250000)",
    "(a, b) > (36, NULL)",
    "(a, b) >= (25, 5) AND b = 5",
    "a IN (12, 25) AND (b, id) < (1, 121000)",
]


@pytest.fixture(scope="module", autouse=True)
def _tables(load_module):
    load_module(SCHEMA)


@pytest.mark.parametrize("condition", CONDITIONS)
def test_every_kind_of_scan_in_both_directions(module_db, condition):
    queries = [
        f"SELECT a, b, id FROM {table} WHERE {condition} ORDER BY {order}"
        for table, orders in ORDERS.items()
        for order in orders
    ]
    expected = {query: sequential_rows(module_db, query) for query in queries}
    for kind, choice in SCAN_KINDS.items():
        with settings(module_db, choice), counting(module_db) as grown:
            for query in queries:
                assert text_rows(module_db, query) == expected[query], f"{kind}: {query}"
        assert grown["fallback_scans"] == 0, kind
        assert grown["scans"] >= sum(map(bool, expected.values())), kind


@each_scan_kind
@pytest.mark.parametrize("order", ["a, b", "a DESC, b DESC"])
def test_passes_over_leaves(module_db, kind, order):
    query = f"SELECT a, b FROM t WHERE b = 100 AND a IS NOT NULL ORDER BY {order}"
    leaves = value(module_db, "SELECT relpages FROM pg_class WHERE relname = 't_abi'")
    with settings(module_db, SCAN_KINDS[kind]), engine_scans(module_db) as grown:
        nodes = executed_nodes(module_db, query.replace("b = 100", "b = 500"))
        assert_matches_sequential(module_db, query)
    (scan,) = (node for node in nodes if node["Node Type"] == kind)
    assert buffers_of(scan) < leaves
    assert grown["pages_skipped"] > 0


@each_scan_kind
def test_posting_lists(module_db, kind):
    with settings(module_db, SCAN_KINDS[kind]), engine_scans(module_db):
        for order in ("a, b", "a DESC, b DESC"):
            query = f"SELECT * FROM repeats WHERE b IN (0, 6) ORDER BY {order}"
            assert_matches_sequential(module_db, query)


@pytest.mark.parametrize("order", ORDERS["t"])
@pytest.mark.parametrize(
    "condition", ["b = 1", "b > 190", "a IN (1, 12, 38) AND id > 0", "(b, id) < (2, 200000)"]
)
def test_scroll_cursor(module_db, condition, order):
    query = f"SELECT * FROM t WHERE {condition} ORDER BY {order}"
    with settings(module_db, SCAN_KINDS[PLAIN]), engine_scans(module_db):
        assert "Sort" not in explain(module_db, query)
        assert_scrolls(module_db, query, random.Random(query))


@pytest.mark.parametrize("order", ["a", "a DESC"])
@pytest.mark.parametrize("condition", ["b = 1", "b < 120", "t.a IN (3, 12, 25) AND b > 20"])
def test_mark_and_restore(module_db, condition, order):
    # Each outer value comes three times, so the inner scan returns to its mark twice.
    query = f"""SELECT count(*), sum(hashint4(id)::int8 * g)
                FROM (SELECT g, g / 3 AS a FROM generate_series(0, 120) g
                      ORDER BY {order} OFFSET 0) o
                LEFT JOIN t ON t.a = o.a AND {condition}"""
    module_db.execute("""SET enable_hashjoin = off; SET enable_nestloop = off;
                         SET enable_material = off; SET enable_sort = off""")
    with settings(module_db, SCAN_KINDS[INDEX_ONLY]), engine_scans(module_db):
        assert "Merge Left Join" in explain(module_db, query)
        assert "Materialize" not in explain(module_db, query)
        assert_matches_sequential(module_db, query)


@each_scan_kind
def test_rescans_with_new_keys(module_db, kind):
    query = """SELECT x, (SELECT sum(id) FROM t WHERE b = nullif(x, 3)),
                      (SELECT sum(id) FROM t WHERE b = ANY (('{1, NULL, 9, 50}'::int[])[:x])),
                      (SELECT sum(id) FROM t WHERE (a, b) > (38, 190 + nullif(x, 2)))
               FROM generate_series(-1, 5) x"""
    with settings(module_db, SCAN_KINDS[kind]), engine_scans(module_db):
        assert_matches_sequential(module_db, query)


def test_keyset_pagination(module_db):
    page = "SELECT a, b, id FROM t WHERE (a, b, id) > (%s, %s, %s) AND a < 13 AND b >= 0"
    page += " ORDER BY a, b, id LIMIT 333"
    seen = [(-1, 0, 0)]
    with engine_scans(module_db):
        while found := rows(module_db, page, seen[-1]):
            seen += found
    everything = "SELECT a, b, id FROM t WHERE a < 13 AND b >= 0 ORDER BY a, b, id"
    assert [tuple(map(str, row)) for row in seen[1:]] == sequential_rows(module_db, everything)


LIMITS = {
    "int2": ("-32768", "32767"),
    "int4": ("-2147483648", "2147483647"),
    "int8": ("-9223372036854775808", "9223372036854775807"),
    "oid": ("0", "4294967295"),
    "bool": ("false", "true"),
    '"char"': ("", "\\377"),
    "date": ("-infinity", "infinity"),
    "timestamp": ("-infinity", "infinity"),
    "float8": ("-Infinity", "NaN"),
    "numeric": ("-Infinity", "NaN"),
    "uuid": ("0" * 32, "f" * 32),
    "text": ("", "\U0010ffff"),
}


@pytest.mark.parametrize(("type_name", "limits"), LIMITS.items(), ids=LIMITS)
def test_skipping_past_the_ends_of_a_type(module_db, type_name, limits):
    least, greatest = (f"'{limit}'::{type_name}" for limit in limits)
    with module_db.transaction(force_rollback=True):
        module_db.execute(f"""
            CREATE TABLE ends AS SELECT a, b, c
            FROM unnest(ARRAY[{least}, {greatest}, NULL]) a,
                 unnest(ARRAY[{least}, {greatest}]) b, generate_series(1, 700) c;
            CREATE INDEX ON ends (a, b, c); ANALYZE ends""")
        with settings(module_db, SCAN_KINDS[PLAIN]), engine_scans(module_db):
            for condition in ("true", f"a >= {greatest}", f"a > {greatest}", f"b < {least}"):
                for order in ("a, b", "a DESC, b DESC"):
                    query = f"SELECT * FROM ends WHERE {condition} AND c = 350 ORDER BY {order}"
                    assert_matches_sequential(module_db, query)
            assert len(text_rows(module_db, "SELECT DISTINCT a, b FROM ends")) == 6


def test_skipping_from_an_infinite_timestamp_to_a_bound_with_a_zone(db):
    """Stock 18's own skip scan fails here, with "timestamp out of range"."""
    db.execute("""
        CREATE TABLE moments AS
            SELECT CASE WHEN g < 2000 THEN timestamp '-infinity' ELSE '2000-01-01' END AS a, g AS b
            FROM generate_series(1, 4000) g;
        CREATE INDEX ON moments (a, b); ANALYZE moments; SET enable_seqscan = off""")
    with counting(db, "moments_a_b_idx") as counts:
        found = rows(db, "SELECT b FROM moments WHERE b = 5 AND a < timestamptz '2001-01-01'")
    assert found == [(5,)]
    assert counts["pages_skipped"] > 0


@pytest.mark.parametrize("kind", [INDEX_ONLY, BITMAP])
def test_million_element_arrays(module_db, kind):
    # The product of the two arrays' lengths must cost neither memory nor time.
    million = "ARRAY(SELECT generate_series(1999998, 0, -2))"
    query = f"SELECT count(*), sum(id) FROM t WHERE a = ANY ({million}) AND b = ANY ({million})"
    expected = rows(module_db, "SELECT count(*), sum(id) FROM t WHERE a % 2 = 0 AND b % 2 = 0")
    with memory_within(module_db, 2 * 1_000_000 * 64):
        # Before 17, the planner would otherwise leave the second array to a filter.
        module_db.execute("SET cpu_tuple_cost = 100")
        with settings(module_db, SCAN_KINDS[kind]):
            assert "Filter" not in explain(module_db, query)
        with settings(module_db, SCAN_KINDS[kind]), engine_scans(module_db):
            assert rows(module_db, query) == expected


def test_rescans_do_not_accumulate_arrays(module_db):
    query = """SELECT sum((SELECT count(*) FROM t WHERE a = 1 AND id = ANY (keys || x)))
               FROM generate_series(1, %s) x,
                    (SELECT ARRAY(SELECT generate_series(10001, 20000)) OFFSET 0) s (keys)"""
    with settings(module_db, SCAN_KINDS[BITMAP]), engine_scans(module_db):
        assert value(module_db, query, [2]) == 4
        with memory_within(module_db, 4_000_000):
            assert value(module_db, query, [200]) == 400

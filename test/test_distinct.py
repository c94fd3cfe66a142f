"""The loose DISTINCT scan: where it applies, where it must not, and that it really skips."""

import pytest
from psycopg.errors import FeatureNotSupported

from support.oracles import assert_matches_sequential, sequential_rows
from support.partitions import create_partitioned, lists
from support.plans import DISTINCT_SCAN, costed_plan, explain, is_lazy, loose_scans, stock_plan
from support.queries import execute_or_skip, rows, text_rows, value
from support.settings import settings

SCHEMA = """
CREATE TABLE t AS
    SELECT g AS id, nullif(g % 8, 7) AS a, nullif(g / 8 % 5, 4) AS b, hashint4(g) & 1023 AS v,
           ('p' || g % 9 || repeat(' ', g % 2))::char(4) AS padded,
           round(g % 3, g % 2) AS scaled, date '2020-01-01' + g % 90 AS day, g % 3 = 0 AS flag
    FROM generate_series(1, 20000) g ORDER BY hashint4(-g);
CREATE INDEX t_abi ON t (a, b, id);
CREATE INDEX ON t (padded);
CREATE INDEX ON t (scaled);
CREATE INDEX ON t (day DESC NULLS LAST);
CREATE INDEX ON t ((v / 100));
CREATE INDEX ON t (flag) WHERE id > 100;

CREATE TABLE readings AS SELECT a AS device, id AS at, v FROM t;
INSERT INTO readings VALUES (3, NULL, 0);
CREATE INDEX ON readings (device, at);

CREATE TABLE parts (device int, at int, v int) PARTITION BY RANGE (at);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES FROM (0) TO (5000);
CREATE TABLE parts_2 (v int, dropped int, at int, device int);
ALTER TABLE parts_2 DROP dropped;
ALTER TABLE parts ATTACH PARTITION parts_2 FOR VALUES FROM (5000) TO (10000);
CREATE TABLE parts_3 PARTITION OF parts FOR VALUES FROM (10000) TO (19990) PARTITION BY HASH (v);
CREATE TABLE parts_3a PARTITION OF parts_3 FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parts_3b PARTITION OF parts_3 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE parts_unindexed PARTITION OF parts DEFAULT;
INSERT INTO parts SELECT device + at / 7000, at, v FROM readings;
CREATE INDEX ON parts_1 (device, at);
CREATE INDEX ON parts_2 (device, at DESC);
CREATE INDEX ON parts_3 (device DESC, at DESC);

CREATE TABLE parent AS SELECT * FROM readings WHERE at <= 10000;
CREATE TABLE child (extra int) INHERITS (parent);
INSERT INTO child SELECT device + 4, at, v FROM readings WHERE at > 10000;
CREATE INDEX ON parent (device, at);
CREATE INDEX ON child (device, at);

CREATE TABLE blanks AS SELECT rpad('x', 1 + g % 2)::bpchar AS k FROM generate_series(1, 300) g;
CREATE INDEX ON blanks (k);

CREATE TABLE unique_keys AS SELECT g AS k, g AS v FROM generate_series(1, 5000) g;
CREATE INDEX ON unique_keys (k, v);
CREATE TABLE grid AS SELECT x, y FROM generate_series(1, 500) x, generate_series(1, 10) y;
CREATE INDEX ON grid (x, y);
"""


@pytest.fixture(scope="module", autouse=True)
def _tables(load_module):
    load_module(SCHEMA)


def rows_read(db, query):
    """How many rows the query's loose scans took from their index scans."""
    scans = loose_scans(db, query)
    assert scans, explain(db, query)
    return sum(round(scan["Actual Rows"] * scan["Actual Loops"]) for scan in scans)


LATEST = "SELECT DISTINCT ON (device) * FROM"

# Each query, and the number of groups that its loose scans must find.
LOOSE = {
    "SELECT DISTINCT a FROM t": 8,
    "SELECT DISTINCT a FROM t ORDER BY a DESC": 8,
    "SELECT DISTINCT a FROM t ORDER BY a NULLS FIRST": 8,
    "SELECT DISTINCT a FROM t ORDER BY a LIMIT 3": 3,
    "SELECT DISTINCT a, b FROM t ORDER BY a DESC, b DESC": 40,
    "SELECT DISTINCT a, b FROM t ORDER BY b, a DESC": 40,
    "SELECT DISTINCT b FROM t": 40,
    "SELECT DISTINCT b FROM t WHERE a = 2": 5,
    "SELECT DISTINCT b FROM t WHERE a IS NULL": 5,
    "SELECT DISTINCT a, b FROM t WHERE a IN (1, 6, 9)": 10,
    "SELECT DISTINCT a FROM t WHERE b IN (3, 1) ORDER BY a DESC": 8,
    "SELECT DISTINCT a FROM t WHERE a > 2 AND id > 9000": 4,
    "SELECT DISTINCT a FROM t WHERE (a, b) > (4, 2)": 3,
    "SELECT DISTINCT a FROM t WHERE v > 100 AND (a <> 3 OR v < 500)": 8,
    "SELECT DISTINCT a, 'x', NULL::int, a, a + 1 FROM t": 8,
    "SELECT DISTINCT a / 2 FROM t": 8,
    "SELECT DISTINCT extract(month FROM day) FROM t": 90,
    "SELECT DISTINCT day FROM t ORDER BY day NULLS FIRST": 90,
    "SELECT DISTINCT v / 100 FROM t": 11,
    "SELECT DISTINCT flag FROM t WHERE id > 100": 2,
    "SELECT count(*) FROM (SELECT DISTINCT padded FROM t) s": 9,
    "SELECT DISTINCT b FROM t WHERE a = 2 AND a = (SELECT 2)": 5,
    "SELECT DISTINCT b FROM t WHERE a = 2 AND a = (SELECT 3)": 0,
    "SELECT DISTINCT a + 1, a FROM t WHERE now() IS NOT NULL": 8,
    "SELECT a FROM t GROUP BY a": 8,
    "SELECT b + a FROM t GROUP BY a, b HAVING a <> 3 OR b > 2": 32,
    "SELECT a, rank() OVER (ORDER BY a DESC) FROM t GROUP BY a": 8,
    "SELECT count(DISTINCT a) FROM t": 8,
    "SELECT count(DISTINCT scaled) FROM t": 3,
    "SELECT count(DISTINCT a), sum(DISTINCT b), array_agg(DISTINCT a ORDER BY a DESC) FROM t": 40,
    "SELECT count(DISTINCT a) FILTER (WHERE b = 1) FROM t": 40,
    "SELECT a, count(DISTINCT b), max(b) FROM t GROUP BY a HAVING min(b) = 0": 40,
    "SELECT count(DISTINCT a) FROM t WHERE a > (SELECT 100)": 0,
    f"{LATEST} readings ORDER BY device, at": 8,
    f"{LATEST} readings ORDER BY device, at DESC": 8,
    f"{LATEST} readings ORDER BY device, at DESC NULLS LAST": 9,
    f"{LATEST} readings ORDER BY device DESC, at": 8,
    f"{LATEST} readings ORDER BY device DESC, at DESC": 8,
    f"{LATEST} readings WHERE v % 2 = 0 OR v > 99 ORDER BY device, at DESC": 8,
    f"{LATEST} readings WHERE at < 12345 ORDER BY device, at DESC": 8,
    "SELECT DISTINCT ON (device) v + at, readings FROM readings ORDER BY device, at DESC": 8,
    "SELECT DISTINCT ON (a) id, v FROM t WHERE b = 1 ORDER BY a, id DESC": 8,
    "SELECT DISTINCT ON (a) id FROM t ORDER BY a, b, id DESC": 40,
    "SELECT DISTINCT ON (b) id FROM t ORDER BY b, id DESC": 40,
    "SELECT DISTINCT ON (x) * FROM grid ORDER BY x, y DESC": 500,
    "SELECT DISTINCT device FROM parts": 35,
    "SELECT DISTINCT device + 1 FROM parts WHERE now() IS NOT NULL ORDER BY 1 DESC": 35,
    "SELECT count(DISTINCT device) FROM parts": 35,
    "SELECT device FROM parts WHERE at < (SELECT 5000) GROUP BY device": 8,
    f"{LATEST} parts ORDER BY device, at DESC": 35,
    f"{LATEST} parts ORDER BY device DESC, at": 35,
    "SELECT DISTINCT ON (device) parts FROM parts ORDER BY device, at": 35,
    "SELECT DISTINCT device / 2 FROM parent": 16,
    f"{LATEST} parent ORDER BY device, at DESC": 16,
}

LEFT_TO_STOCK = [
    f"{LATEST} readings ORDER BY device, v, at",
    f"{LATEST} parts ORDER BY device, v DESC, at",
    "SELECT DISTINCT a, v FROM t",
    "SELECT DISTINCT flag FROM t",
    "SELECT DISTINCT scaled::text FROM t",
    "SELECT DISTINCT octet_length(k) FROM blanks",
    "SELECT DISTINCT a, count(*) OVER (PARTITION BY a) FROM t",
    "SELECT DISTINCT a, generate_series(1, b) FROM t",
    "SELECT DISTINCT a, random() < 2 FROM t",
    "SELECT DISTINCT a FROM t WHERE random() < 2",
    "SELECT DISTINCT a FROM t WHERE (SELECT random() < 2 + a)",
    "SELECT DISTINCT a FROM t TABLESAMPLE BERNOULLI (0.02) REPEATABLE (1)",
    "SELECT DISTINCT a FROM t JOIN unique_keys ON k = id",
    "SELECT DISTINCT count(*) FROM t GROUP BY a",
    "SELECT a FROM t GROUP BY a HAVING count(*) > 1",
    "SELECT a FROM t GROUP BY a ORDER BY sum(b), a",
    "SELECT a FROM t GROUP BY ROLLUP (a)",
    "SELECT count(DISTINCT a), count(a) FROM t",
    "SELECT count(DISTINCT a) FILTER (WHERE v = 1) FROM t",
    "SELECT a, mode() WITHIN GROUP (ORDER BY b) FROM t GROUP BY a",
    "SELECT DISTINCT k FROM unique_keys",
    "SELECT DISTINCT x, y FROM grid",
    "SELECT count(DISTINCT k) FROM unique_keys",
]


@pytest.mark.parametrize(("query", "groups"), LOOSE.items())
def test_reads_one_row_of_each_group(module_db, query, groups):
    assert_matches_sequential(module_db, query)
    assert rows_read(module_db, query) == groups
    assert DISTINCT_SCAN in explain(module_db, query, options="VERBOSE")


@pytest.mark.parametrize("query", LEFT_TO_STOCK)
def test_keeps_the_stock_plan(module_db, query):
    module_db.execute("SET enable_seqscan = off")
    stock = stock_plan(module_db, query)
    assert costed_plan(module_db, query) == stock


@pytest.mark.parametrize(
    "setting", ["pg_stride.enabled", "pg_stride.enable_distinct_scan", "enable_indexscan"]
)
def test_switches(module_db, setting):
    with settings(module_db, {setting: "off"}):
        assert DISTINCT_SCAN not in explain(module_db, "SELECT DISTINCT a FROM t")


@pytest.mark.parametrize("setting", ["pg_stride.enabled", "pg_stride.enable_distinct_scan"])
def test_switch_reaches_a_prepared_statement(module_db, setting):
    module_db.execute("PREPARE q AS SELECT DISTINCT a FROM t")
    assert DISTINCT_SCAN in explain(module_db, "EXECUTE q")
    module_db.execute(f"SET {setting} = off")
    assert DISTINCT_SCAN not in explain(module_db, "EXECUTE q")


def test_skips_with_skip_scan_off(module_db):
    module_db.execute("SET pg_stride.enable_skip_scan = off")
    assert rows_read(module_db, "SELECT DISTINCT a FROM t") == 8


def test_explain(module_db):
    assert explain(module_db, "SELECT DISTINCT a, b FROM t").splitlines() == [
        "Unique",
        f"  ->  Custom Scan ({DISTINCT_SCAN})",
        "        Prefix Columns: 2",
        "        ->  Index Only Scan using t_abi on t",
    ]


@pytest.mark.parametrize(
    "inner",
    [
        "SELECT DISTINCT b FROM t WHERE a = nullif(x, 3) ORDER BY b LIMIT 2 OFFSET 1",
        "SELECT DISTINCT a FROM t WHERE a >= x ORDER BY a DESC",
        "SELECT DISTINCT a FROM t WHERE a + x <> 5 AND x <> 2 ORDER BY a LIMIT 3",
        "SELECT DISTINCT a FROM t ORDER BY a LIMIT x + 1",
        "SELECT DISTINCT a + x FROM t",
        "SELECT count(DISTINCT padded) FROM t WHERE padded > ('p' || x)::bpchar",
        "SELECT DISTINCT ON (device) at FROM parts WHERE at < x * 3000 ORDER BY device, at DESC",
    ],
)
def test_rescans(module_db, inner):
    query = f"""SELECT * FROM generate_series(-1, 7) x LEFT JOIN LATERAL ({inner}) s ON true
                ORDER BY 1, 2"""
    assert_matches_sequential(module_db, query)
    assert 0 < rows_read(module_db, query) < 300


def test_generic_plan(module_db):
    module_db.execute("SET plan_cache_mode = force_generic_plan")
    query = "SELECT DISTINCT device FROM parts WHERE at < {} ORDER BY 1"
    module_db.execute("PREPARE q (int) AS " + query.format("$1"))
    for bound in (4000, "NULL", 15000):
        actual = text_rows(module_db, f"EXECUTE q({bound})")
        assert actual == sequential_rows(module_db, query.format(bound))
    assert rows_read(module_db, "EXECUTE q(4000)") == 8


def test_scroll_cursor(module_db):
    declare = "DECLARE c SCROLL CURSOR FOR SELECT DISTINCT a FROM t ORDER BY a"
    assert DISTINCT_SCAN in explain(module_db, declare)
    with module_db.transaction():
        module_db.execute(declare)
        assert rows(module_db, "FETCH 3 FROM c") == [(0,), (1,), (2,)]
        assert rows(module_db, "FETCH BACKWARD 2 FROM c") == [(1,), (0,)]
        assert rows(module_db, "FETCH LAST FROM c") == [(None,)]
        assert rows(module_db, "FETCH PRIOR FROM c") == [(6,)]


def test_switching_off_under_an_open_cursor(module_db):
    with module_db.transaction():
        module_db.execute(f"DECLARE c CURSOR FOR {LATEST} readings ORDER BY device, at DESC")
        module_db.execute("SET LOCAL pg_stride.enabled = off")
        expected = rows(module_db, f"{LATEST} readings ORDER BY device, at DESC")
        assert rows(module_db, "FETCH ALL FROM c") == expected


def test_inner_side_of_a_merge_join(module_db):
    module_db.execute("SET enable_hashjoin = off; SET enable_nestloop = off")
    query = """SELECT * FROM (SELECT g / 3 AS a FROM generate_series(0, 30) g) o
               FULL JOIN (SELECT DISTINCT a, b FROM t) s USING (a)"""
    assert "Merge" in explain(module_db, query)
    assert_matches_sequential(module_db, query)
    assert rows_read(module_db, query) == 40


def test_in_a_parallel_worker(module_db, postgres):
    force = "debug_parallel_query" if postgres.major >= 16 else "force_parallel_mode"
    module_db.execute(f"SET {force} = on; SET max_parallel_workers_per_gather = 2")
    query = "SELECT DISTINCT a FROM t"
    assert "Gather" in explain(module_db, query)
    assert_matches_sequential(module_db, query)
    assert rows_read(module_db, query) == 8


def test_leaves_a_group_only_at_a_visible_row(module_db, server, module_database):
    query = f"{LATEST} readings ORDER BY device, at DESC"
    before = text_rows(module_db, query)
    with server.connect(module_database) as writer, writer.transaction(force_rollback=True):
        writer.execute("DELETE FROM readings WHERE device IN (2, 4) AND at > 19900")
        writer.execute("INSERT INTO readings VALUES (1, 99999, 0), (50, 1, 0)")
        assert text_rows(module_db, query) == before
        assert assert_matches_sequential(writer, query) != before
        assert rows_read(writer, query) == 9


def test_row_security(module_db):
    with module_db.transaction(force_rollback=True):
        module_db.execute("""CREATE ROLE distinct_reader; GRANT SELECT ON t TO distinct_reader;
                             ALTER TABLE t ENABLE ROW LEVEL SECURITY;
                             CREATE POLICY most ON t USING (a > 2 AND v > 200);
                             SET ROLE distinct_reader; SET enable_seqscan = off""")
        query = "SELECT DISTINCT a FROM t ORDER BY a"
        assert rows(module_db, query) == [(3,), (4,), (5,), (6,)]
        assert rows_read(module_db, query) == 4


def test_equality_of_another_operator_family(db):
    db.execute("""CREATE TYPE boxed AS (n numeric);
                  CREATE TABLE t AS SELECT ROW(round(g % 3, g % 2))::boxed AS k
                  FROM generate_series(1, 5000) g;
                  CREATE INDEX ON t (k); SET enable_seqscan = off""")
    db.execute("VACUUM ANALYZE t")
    by_image = "SELECT count(*) FROM (SELECT DISTINCT k FROM t ORDER BY k USING *<) s"
    assert value(db, by_image) == 6
    assert DISTINCT_SCAN not in explain(db, by_image)
    assert rows_read(db, "SELECT DISTINCT k FROM t") == 3


def test_collations(db):
    options = "provider = icu, locale = 'und-u-ks-level2', deterministic = false"
    execute_or_skip(db, f"CREATE COLLATION caseless ({options})", FeatureNotSupported)
    db.execute("""CREATE TABLE t AS SELECT (ARRAY['a', 'A', 'b', 'B', 'c'])[1 + g % 5] AS k
                  FROM generate_series(1, 5000) g;
                  CREATE INDEX blind ON t (k COLLATE caseless); SET enable_seqscan = off""")
    db.execute("VACUUM ANALYZE t")
    exact = "SELECT count(DISTINCT k) FROM t"
    caseless = "SELECT count(DISTINCT k COLLATE caseless) FROM t"
    assert (value(db, exact), value(db, caseless)) == (5, 3)
    assert DISTINCT_SCAN not in explain(db, exact)
    assert rows_read(db, caseless) == 3

    db.execute('DROP INDEX blind; CREATE INDEX ON t (k COLLATE "C")')
    assert (value(db, caseless), rows_read(db, caseless)) == (3, 5)
    ordered = 'SELECT DISTINCT k COLLATE "und-x-icu" FROM t ORDER BY 1'
    assert rows(db, ordered) == [("a",), ("A",), ("b",), ("B",), ("c",)]
    assert rows_read(db, ordered) == 5


@pytest.mark.parametrize(
    ("change", "expected"), [("DELETE FROM t", []), ("UPDATE t SET k = NULL", [(None,)])]
)
def test_no_values(db, change, expected):
    db.execute("CREATE TABLE t AS SELECT g % 3 AS k FROM generate_series(1, 5000) g")
    db.execute("CREATE INDEX ON t (k)")
    db.execute("VACUUM ANALYZE t")
    db.execute(change)
    assert rows(db, "SELECT DISTINCT k FROM t") == expected
    assert rows_read(db, "SELECT DISTINCT k FROM t") == len(expected)


def test_filter_whose_rows_may_be_clustered(db):
    """A loose scan would read nearly every row that such a filter rejects, in index order."""
    db.execute("""CREATE TABLE t AS
                      SELECT g % 32 AS tenant, g AS at, g > 27000 AS open, g % 32 / 4 AS region,
                             hashint4(g) & 1023 AS strewn, repeat('x', 30) AS filler
                      FROM generate_series(1, 30000) g;
                  CREATE INDEX ON t (tenant)""")
    db.execute("VACUUM ANALYZE t")
    query = "SELECT DISTINCT tenant FROM t WHERE "
    for clustered in ("at > 27000", "open", "region = 3"):
        assert DISTINCT_SCAN not in explain(db, query + clustered), clustered
    assert rows_read(db, query + "strewn < 500") == 32


def test_beside_the_lazy_partition_scan(db):
    """That scan plans only a sample of the partitions, which a loose scan must not take for all."""
    create_partitioned(db, "t", "part int, k int", "LIST (part)", lists(12))
    db.execute("""INSERT INTO t SELECT g % 12, g % 24 FROM generate_series(1, 12000) g;
                  CREATE INDEX ON t (k); SET pg_stride.lazy_partition_threshold = 4""")
    db.execute("VACUUM ANALYZE t")
    query = "SELECT DISTINCT k FROM t WHERE part = (SELECT {}) ORDER BY k"
    assert is_lazy(db, query.format(0))
    for part in range(12):
        assert rows(db, query.format(part)) == [(part,), (part + 12,)]

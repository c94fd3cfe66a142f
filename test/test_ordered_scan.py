"""Merged groups, NULLs at the other end and deep offsets: where they apply, and what they spare."""

import pytest

from support.feeds import FOLLOWED, SCHEMA, SOME, assert_spares_rows
from support.oracles import assert_matches_sequential, sequential_rows
from support.partitions import create_partitioned
from support.plans import (
    GUARD,
    MERGE_SCAN,
    NULLS_SCAN,
    OFFSET_SCAN,
    buffers_of,
    costed_plan,
    custom_scans,
    executed_plan,
    explain,
    explain_analyze,
    is_lazy,
    stock_plan,
)
from support.queries import rows, text_rows, value
from support.settings import settings


@pytest.fixture(scope="module", autouse=True)
def _tables(load_module):
    load_module(SCHEMA)


POSTS = "SELECT * FROM post WHERE"
FEED = f"{POSTS} {SOME} ORDER BY at DESC LIMIT 20"

# Each query, and the most rows that it may fetch.
MERGED = {
    FEED: 20,
    f"{POSTS} {SOME} ORDER BY at LIMIT 20 OFFSET 30": 50,
    f"{POSTS} {SOME} ORDER BY at LIMIT 300": 300,
    f"{POSTS} {SOME} ORDER BY at FETCH FIRST 5 ROWS WITH TIES": 6,
    f"SELECT author, at FROM post WHERE {SOME} ORDER BY at DESC LIMIT 70": 70,
    f"{POSTS} author = ANY ('{{3, 3, NULL, 14, 99, 15}}') ORDER BY at LIMIT 9": 9,
    f"{POSTS} author = ANY ('{{3, 14, 15, 9999999999}}'::bigint[]) ORDER BY at LIMIT 9": 9,
    f"{POSTS} author = ANY (ARRAY(SELECT id FROM author WHERE team = 2)) ORDER BY at LIMIT 9": 9,
    f"{POSTS} author = ANY (ARRAY(SELECT id FROM author WHERE team < 0)) ORDER BY at LIMIT 9": 0,
    f"{POSTS} author = 3 OR author = 14 OR 15 = author ORDER BY at LIMIT 9": 9,
    f"{POSTS} {SOME} OR author = 7 ORDER BY at LIMIT 9": 9,
    f"{POSTS} author = 7::bigint OR author IN (3, NULL) OR {SOME} ORDER BY at LIMIT 9": 9,
    f"{POSTS} author = 7 OR author = 9999999999 OR author = 8::int2 ORDER BY at LIMIT 9": 9,
    f"{POSTS} author = 7 OR ({SOME} AND NOT hidden) ORDER BY at DESC LIMIT 9": 15,
    f"{POSTS} site = 1 AND (state IN ('new', 'Done') OR state = 'open') ORDER BY at LIMIT 9": 9,
    f"{POSTS} (site, state) IN ((1, 'new'), (2, 'done')) ORDER BY at LIMIT 9": 40,
    f"{POSTS} author BETWEEN 5 AND 20 ORDER BY at DESC LIMIT 9": 9,
    "SELECT * FROM post ORDER BY at LIMIT 9": 9,
    f"{POSTS} {SOME} AND NOT hidden ORDER BY at DESC LIMIT 20": 30,
    f"{POSTS} {SOME} AND at < 31000 ORDER BY at DESC LIMIT 20": 20,
    f"{POSTS} site IN (1, 2) AND (priority, at) < (1, 9000) ORDER BY priority DESC, at LIMIT 9": 9,
    f"{POSTS} {SOME} AND (at > 9000 OR (at = 9000 AND id > 5)) ORDER BY at, id LIMIT 20": 21,
    f"{POSTS} {SOME} ORDER BY score DESC NULLS LAST, id DESC NULLS LAST LIMIT 20": 20,
    f"{POSTS} {SOME} ORDER BY score NULLS FIRST, id LIMIT 150": 150,
    f"{POSTS} {SOME} ORDER BY at DESC NULLS LAST LIMIT 20": 20,
    f"{POSTS} {SOME} ORDER BY at DESC, id LIMIT 20": 21,
    f"{POSTS} {SOME} ORDER BY at, author DESC LIMIT 20": 21,
    f"{POSTS} site = 2 ORDER BY at DESC LIMIT 20": 20,
    f"{POSTS} site IN (1, 2) AND state IN ('done', 'Done') ORDER BY priority, at DESC LIMIT 9": 9,
    f"{POSTS} site = 1 AND state IN ('new', 'open') ORDER BY priority DESC, at DESC LIMIT 9": 9,
    f"{POSTS} site = 1 AND priority IN (0, 2) ORDER BY at LIMIT 9": 9,
    f"{POSTS} state IN ('new', 'Done') ORDER BY day DESC, id LIMIT 9": 400,
    f"{POSTS} {FOLLOWED} ORDER BY at DESC LIMIT 20": 20,
    f"{POSTS} author IN (SELECT unnest('{{3, 9, 14}}'::int[])) ORDER BY at LIMIT 9": 9,
    f"{POSTS} author IN (VALUES (3), (9), (9), (14)) ORDER BY at LIMIT 9": 9,
    f"{POSTS} author IN (SELECT 3 UNION SELECT id FROM author WHERE team = 1)"
    " ORDER BY at LIMIT 9": 9,
    f"{POSTS} EXISTS (SELECT FROM author WHERE id = author AND team = 4) ORDER BY at LIMIT 9": 9,
    "SELECT p.*, name FROM post p JOIN author a ON a.id = author WHERE team = 4"
    " ORDER BY at DESC LIMIT 9": 9,
    "SELECT p.id FROM follow JOIN post p ON author = followee WHERE follower = 1"
    " ORDER BY at DESC LIMIT 30": 30,
    "SELECT p.id, name FROM follow JOIN author a ON a.id = followee JOIN post p ON author = a.id"
    " WHERE follower = 2 AND team < 9 ORDER BY at DESC LIMIT 9": 12,
    f"SELECT p.id, name FROM post p LEFT JOIN author a ON a.id = p.id % 99 WHERE {SOME}"
    " ORDER BY at LIMIT 9": 9,
    "SELECT DISTINCT p.* FROM follow JOIN post p ON author = followee WHERE follower = 1"
    " ORDER BY at DESC LIMIT 9": 40,
    f"SELECT id, (SELECT name FROM author WHERE id = author) FROM post WHERE {SOME}"
    " ORDER BY at LIMIT 9": 9,
    f"SELECT id, random() < 2 FROM post WHERE {SOME} ORDER BY at LIMIT 9": 9,
    f"{POSTS} author IN (SELECT id FROM author ORDER BY name LIMIT 5) ORDER BY at LIMIT 9": 9,
    "SELECT p.id, s.* FROM post p LEFT JOIN LATERAL (SELECT json_agg(followee)::text FROM follow"
    f" WHERE follower = p.author) s ON true WHERE {SOME} ORDER BY at LIMIT 9": 9,
    f"{POSTS} {SOME} ORDER BY at LIMIT 3 FOR UPDATE SKIP LOCKED": 3,
}

BY_SCORE = "SELECT * FROM post ORDER BY score"
AFTER = "score > 59990 OR (score = 59990 AND id > 7) OR score IS NULL"
BEFORE = "score < 20 OR (score = 20 AND id < 7) OR score IS NULL"

NULLS_MOVED = {
    f"{BY_SCORE} DESC NULLS LAST LIMIT 10": 10,
    f"{BY_SCORE} DESC NULLS LAST, id DESC NULLS LAST LIMIT 10": 10,
    f"{BY_SCORE} DESC NULLS LAST, at LIMIT 10": 11,
    f"{BY_SCORE} NULLS FIRST, id LIMIT 1300": 1300,
    "SELECT * FROM post ORDER BY id DESC NULLS LAST LIMIT 10": 10,
    "SELECT * FROM post ORDER BY id NULLS FIRST LIMIT 10": 10,
    f"{POSTS} site = 1 AND state = 'new' AND priority = 1 ORDER BY at DESC NULLS LAST LIMIT 5": 5,
    f"{POSTS} {AFTER} ORDER BY score, id LIMIT 50": 51,
    f"{POSTS} {BEFORE} ORDER BY score DESC NULLS LAST, id DESC LIMIT 50": 51,
}

SKIPPED = {
    "SELECT * FROM post ORDER BY id LIMIT 5 OFFSET 30000": 5,
    "SELECT * FROM post ORDER BY id DESC LIMIT 5 OFFSET 59998": 2,
    "SELECT * FROM post ORDER BY id LIMIT 5 OFFSET 60000": 0,
    "SELECT * FROM post ORDER BY id LIMIT 5 OFFSET 70000": 0,
    f"{BY_SCORE}, id LIMIT 5 OFFSET 20000": 5,
    f"{BY_SCORE} NULLS FIRST, id LIMIT 5 OFFSET 1198": 5,
    f"{BY_SCORE} NULLS FIRST, id LIMIT 5 OFFSET 5000": 5,
    f"{POSTS} author = 3 ORDER BY at DESC LIMIT 5 OFFSET 500": 5,
    f"{POSTS} {SOME} ORDER BY at DESC LIMIT 5 OFFSET 1000": 5,
}

LEFT_TO_STOCK = [
    f"{POSTS} {SOME} ORDER BY at",
    f"{POSTS} {SOME} ORDER BY day, id LIMIT 3000",
    f"{POSTS} {SOME} ORDER BY at + 1 LIMIT 5",
    f"{POSTS} {SOME} AND random() < 2 ORDER BY at LIMIT 5",
    f"{POSTS} {SOME} AND (SELECT random() < 2 + id) ORDER BY at LIMIT 5",
    f"SELECT * FROM post WHERE {SOME} ORDER BY at, random() LIMIT 5",
    f"SELECT generate_series(1, site) FROM post WHERE {SOME} ORDER BY at LIMIT 5",
    f"SELECT id, count(*) OVER () FROM post WHERE {SOME} ORDER BY at LIMIT 5",
    f"SELECT * FROM post TABLESAMPLE SYSTEM (50) WHERE {SOME} ORDER BY at LIMIT 5",
    f"{POSTS} author = 3 ORDER BY at LIMIT 5",
    f"{POSTS} author IN (SELECT id FROM author LIMIT 5) ORDER BY at LIMIT 5",
    f'{POSTS} site IN (1, 2) ORDER BY state COLLATE "C", id LIMIT 5',
    "SELECT * FROM author a LEFT JOIN post ON author = a.id ORDER BY at LIMIT 5",
    "SELECT * FROM post ORDER BY id LIMIT 5 OFFSET 50",
    "SELECT * FROM post WHERE NOT hidden ORDER BY id LIMIT 5 OFFSET 30000",
    "SELECT 1 / (id - 9) FROM post ORDER BY id LIMIT 5 OFFSET 30000",
    "SELECT * FROM post ORDER BY id LIMIT 5 OFFSET 30000 FOR UPDATE",
]


@pytest.mark.parametrize(("query", "most"), MERGED.items())
def test_merges_groups(module_db, query, most):
    assert_spares_rows(module_db, query, MERGE_SCAN, most)


@pytest.mark.parametrize(("query", "most"), NULLS_MOVED.items())
def test_moves_nulls(module_db, query, most):
    assert_spares_rows(module_db, query, NULLS_SCAN, most)


@pytest.mark.parametrize(("query", "most"), SKIPPED.items())
def test_skips_an_offset(module_db, query, most):
    assert_spares_rows(module_db, query, GUARD, most)
    assert "Rows Skipped" in explain_analyze(module_db, query)


@pytest.mark.parametrize("query", LEFT_TO_STOCK)
def test_keeps_the_stock_plan(module_db, query):
    assert GUARD not in explain(module_db, query)


@pytest.mark.parametrize(
    ("query", "most"),
    [
        (f"SELECT * FROM by_time WHERE {SOME} ORDER BY at DESC LIMIT 20", 20),
        (f"SELECT * FROM by_time WHERE {SOME} AND at > 14990 ORDER BY at LIMIT 20", 20),
        (f"SELECT * FROM by_time WHERE {SOME} AND at > (SELECT 31000) ORDER BY at LIMIT 20", 20),
        (f"SELECT * FROM by_time WHERE {FOLLOWED} ORDER BY at LIMIT 20", 20),
        (f"SELECT * FROM by_union WHERE {SOME} ORDER BY at DESC LIMIT 20", 22),
        (f"SELECT * FROM by_author WHERE {SOME} ORDER BY at DESC LIMIT 20", 24),
        (f"SELECT * FROM by_author WHERE {FOLLOWED} ORDER BY at DESC, id LIMIT 20", 25),
    ],
)
def test_partitions(module_db, query, most):
    assert_spares_rows(module_db, query, MERGE_SCAN, most, "by_")


def test_under_the_lazy_partition_scan(db):
    bounds = [f"FROM ({n * 10000}) TO ({(n + 1) * 10000})" for n in range(8)]
    create_partitioned(db, "t", "a int, at int, body text", "RANGE (at)", bounds)
    db.execute("""INSERT INTO t SELECT hashint4(g) & 31, g, repeat('x', 80)
                  FROM generate_series(0, 79999) g;
                  CREATE INDEX ON t (a, at); SET pg_stride.lazy_partition_threshold = 4""")
    db.execute("VACUUM ANALYZE t")
    query = "SELECT * FROM t ORDER BY at DESC LIMIT 10"
    assert is_lazy(db, query)
    assert_spares_rows(db, query, "StrideLazy", 10, "t_")
    assert MERGE_SCAN in explain_analyze(db, query)


def test_explain(module_db):
    query = "SELECT * FROM post WHERE author IN (3, 9, 14) ORDER BY at DESC LIMIT 5"
    assert explain(module_db, query).splitlines() == [
        "Limit",
        f"  ->  Custom Scan ({GUARD})",
        f"        ->  Custom Scan ({MERGE_SCAN})",
        "              Prefix Columns: 1",
        "              ->  Index Scan Backward using post_author_at_idx on post",
        "                    Index Cond: (author = ANY ('{3,9,14}'::integer[]))",
    ]
    assert OFFSET_SCAN in explain(module_db, next(iter(SKIPPED)))


@pytest.mark.parametrize("setting", ["enabled", "enable_skip_scan", "enable_ordered_scan"])
@pytest.mark.parametrize("query", [FEED, next(iter(NULLS_MOVED)), next(iter(SKIPPED))])
def test_switches(module_db, setting, query):
    module_db.execute(f"PREPARE q AS {query}")
    assert GUARD in explain(module_db, "EXECUTE q")
    with settings(module_db, {f"pg_stride.{setting}": "off"}):
        assert GUARD not in explain(module_db, "EXECUTE q")
        assert costed_plan(module_db, query) == stock_plan(module_db, query)
        assert not value(
            module_db, "SELECT bool_or(ordered_scan OR merge_scan) FROM pg_stride_indexes"
        )
    assert GUARD in explain(module_db, "EXECUTE q")


def test_the_view_says_where_they_apply(module_db):
    query = "SELECT ordered_scan, merge_scan FROM pg_stride_indexes WHERE indexrelname = %s"
    assert rows(module_db, query, ["post_pkey"]) == [(True, False)]
    assert rows(module_db, query, ["post_author_at_idx"]) == [(True, True)]


def test_generic_plan(module_db):
    module_db.execute("SET plan_cache_mode = force_generic_plan")
    query = "SELECT * FROM post WHERE author = ANY ({}) AND at < {} ORDER BY at DESC LIMIT 7"
    module_db.execute("PREPARE q (int[], int) AS " + query.format("$1", "$2"))
    for values in (
        ("'{3,9}'", 500),
        ("'{}'", 500),
        ("NULL", 9),
        ("'{3}'", "NULL"),
        ("'{9,1}'", 3e4),
    ):
        call = "EXECUTE q({}, {})".format(*values)
        assert text_rows(module_db, call) == sequential_rows(module_db, query.format(*values))
        assert custom_scans(module_db, call, MERGE_SCAN)


def test_offset_as_a_parameter(module_db):
    module_db.execute("SET plan_cache_mode = force_generic_plan")
    query = "SELECT * FROM post ORDER BY id LIMIT {} OFFSET {}"
    module_db.execute("PREPARE q (int, int) AS " + query.format("$1", "$2"))
    for values in ((3, 0), (3, 1), (3, "NULL"), (0, 500), ("NULL", 59990), (2, 40000)):
        call = "EXECUTE q({}, {})".format(*values)
        assert text_rows(module_db, call) == sequential_rows(module_db, query.format(*values))
    assert custom_scans(module_db, call, OFFSET_SCAN)[0]["Rows Skipped"] == 40000


def test_an_offset_among_ties_keeps_no_rows(module_db):
    module_db.execute("SET work_mem = '64kB'")
    query = "SELECT * FROM post ORDER BY state LIMIT 3000 OFFSET 100"
    assert custom_scans(module_db, query, OFFSET_SCAN)[0]["Actual Rows"] == 3000


def test_offset_beyond_the_rows_that_a_generic_plan_expects(db):
    db.execute(
        """
        CREATE TABLE ticket AS
            SELECT CASE WHEN g % 2 = 0 THEN 0 ELSE g % 1000 END AS project,
                   g * 7919::bigint % 100003 AS at, repeat('x', 100) AS body
            FROM generate_series(1, 100000) g;
        CREATE INDEX ON ticket (project, at);
        SET plan_cache_mode = force_generic_plan
        """
    )
    db.execute("VACUUM ANALYZE ticket")
    query = "SELECT * FROM ticket WHERE project = {} ORDER BY at LIMIT 5 OFFSET 45000"
    db.execute("PREPARE q (int) AS " + query.format("$1"))
    assert text_rows(db, "EXECUTE q(0)") == sequential_rows(db, query.format(0))
    assert custom_scans(db, "EXECUTE q(0)", OFFSET_SCAN)[0]["Rows Skipped"] == 45000


@pytest.mark.parametrize(
    "inner",
    [
        "author IN (SELECT followee FROM follow WHERE follower = x) ORDER BY at DESC LIMIT 4",
        "author IN (x, x + 9, 50, 51) ORDER BY at LIMIT 4",
        f"{SOME} AND at > x * 9000 ORDER BY at, id LIMIT 4",
        f"{FOLLOWED} AND at > x * 9000 ORDER BY at LIMIT 4",
        f"{SOME} AND score < x * 20 ORDER BY score DESC NULLS LAST LIMIT 4",
        "id > x ORDER BY id LIMIT 4 OFFSET 3000",
    ],
)
def test_rescans(module_db, inner):
    query = f"""SELECT x, id FROM generate_series(-1, 7) x
                LEFT JOIN LATERAL (SELECT id, body FROM post WHERE {inner}) s ON body <> ''
                ORDER BY 1, 2"""
    assert_spares_rows(module_db, query, GUARD, 50)


@pytest.mark.parametrize("query", [FEED, *list(SKIPPED)[:1], *list(SKIPPED)[-1:]])
def test_counts_only_visible_rows(module_db, server, module_database, query):
    before = text_rows(module_db, query)
    with server.connect(module_database) as writer, writer.transaction(force_rollback=True):
        writer.execute("DELETE FROM post WHERE id % 997 = 0 OR at > 59990")
        writer.execute("INSERT INTO post (id, author, at) VALUES (-1, 3, 70000), (-2, 9, 70001)")
        assert GUARD in explain(writer, query)
        assert text_rows(module_db, query) == before
        assert assert_matches_sequential(writer, query) != before
    module_db.execute("VACUUM post")


def test_cursors_that_may_rely_on_their_plan_keep_it(module_db):
    assert MERGE_SCAN in explain(module_db, f"DECLARE c NO SCROLL CURSOR FOR {FEED}")
    expected = sequential_rows(module_db, FEED)
    for options in ("", "SCROLL"):
        with module_db.transaction():
            module_db.execute(f"DECLARE c {options} CURSOR FOR {FEED}; MOVE 3 IN c")
            assert text_rows(module_db, "FETCH BACKWARD 1 FROM c") == [expected[1]]

    deep = "SELECT * FROM post ORDER BY id LIMIT 5 OFFSET 30000"
    for query, first in ((deep, 30001), (f"{FEED} FOR UPDATE", int(expected[0][0]))):
        with module_db.transaction(force_rollback=True):
            module_db.execute(f"DECLARE c NO SCROLL CURSOR FOR {query}; FETCH 1 FROM c")
            assert value(module_db, "DELETE FROM post WHERE CURRENT OF c RETURNING id") == first
    module_db.execute("VACUUM post")


def test_row_security(module_db):
    with module_db.transaction(force_rollback=True):
        module_db.execute("""
            CREATE ROLE feed_reader; GRANT SELECT ON post, follow TO feed_reader;
            ALTER TABLE post ENABLE ROW LEVEL SECURITY;
            CREATE POLICY shown ON post USING (NOT hidden);
            CREATE FUNCTION peek(bool) RETURNS bool STABLE COST 0.001 LANGUAGE plpgsql
                AS 'BEGIN ASSERT NOT $1; RETURN true; END';
            SET ROLE feed_reader""")
        for values in (SOME, FOLLOWED):
            query = f"{POSTS} {values} AND peek(hidden) ORDER BY at LIMIT 20"
            assert_spares_rows(module_db, query, MERGE_SCAN, 30)
        assert_matches_sequential(module_db, next(iter(SKIPPED)))


def test_cost_follows_the_groups_and_not_the_table(db):
    db.execute("CREATE TABLE t (a int, b int, c int); CREATE INDEX ON t (a, b)")
    query = "SELECT * FROM t WHERE a IN (1, 5, 9, 13) ORDER BY b DESC LIMIT 10"
    buffers = []
    for low, high in ((1, 20_000), (20_001, 200_000)):
        db.execute(f"INSERT INTO t SELECT g % 20, g, g FROM generate_series({low}, {high}) g")
        db.execute("VACUUM ANALYZE t")
        assert_spares_rows(db, query, MERGE_SCAN, 10, "t")
        buffers.append(buffers_of(executed_plan(db, query)))
    assert buffers[1] <= 2 * buffers[0]


@pytest.mark.parametrize("direction", ["ASC", "DESC"])
@pytest.mark.parametrize("group", ["g % 4", "(g % 4)::text"])
def test_ties_that_span_leaves(db, group, direction):
    """A run may end only between two keys, or the rest of its ties would be lost."""
    db.execute(f"""CREATE TABLE t AS SELECT {group} AS a, (g * g::bigint % 977) / 100 AS b, g AS id
                   FROM generate_series(1, 40000) g;
                   CREATE INDEX ON t (a, b) WITH (fillfactor = 10);
                   SET work_mem = '64MB'; SET cpu_operator_cost = 0.1; SET enable_sort = off""")
    db.execute("VACUUM ANALYZE t")
    query = f"SELECT b, id FROM t ORDER BY b {direction}"
    with db.transaction():
        db.execute("SET LOCAL cursor_tuple_fraction = 0.001")
        declare = f"DECLARE c NO SCROLL CURSOR FOR {query}"
        assert MERGE_SCAN in explain(db, declare)
        db.execute(declare)
        found = rows(db, "FETCH ALL FROM c")
    assert [b for b, _ in found] == [b for b, _ in rows(db, query)]
    assert sorted(found) == sorted(rows(db, query))

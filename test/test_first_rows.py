"""The first rows of each group: min and max, ranks, ties, and all of these below joins."""

import pytest

from support.feeds import FOLLOWED, SCHEMA, SOME, assert_spares_rows
from support.oracles import assert_matches_sequential, sequential_rows
from support.plans import DISTINCT_SCAN, explain, loose_scans
from support.queries import text_rows, value


@pytest.fixture(scope="module", autouse=True)
def _tables(load_module):
    load_module(f"""{SCHEMA}
        UPDATE post SET score = NULL WHERE author = 9;
        CREATE TABLE pairs AS SELECT g / 60 AS a, g AS b FROM generate_series(1, 60000) g;
        CREATE INDEX ON pairs (a, b)""")


def ranked(window, test, source="post", columns="id"):
    numbered = f"SELECT {columns}, {window} AS n FROM {source}"
    return f"SELECT * FROM ({numbered}) s WHERE {test} ORDER BY 1, 2"


NEWEST = "OVER (PARTITION BY author ORDER BY at DESC)"
BY_DAY = "OVER (PARTITION BY state ORDER BY day DESC)"
TEAM = "post JOIN author a ON a.id = author WHERE team = 4"
LATEST = "SELECT DISTINCT ON (author) *"

# Each query, and the most rows that it may fetch. There are 64 authors, NULL among them.
LOOSE = {
    "SELECT author, max(at) FROM post GROUP BY 1 ORDER BY 1": 64,
    "SELECT author, min(at), max(at) - 1 FROM post GROUP BY 1 ORDER BY 1 DESC": 128,
    "SELECT author, min(score) FROM post GROUP BY 1 ORDER BY 1": 64,
    "SELECT author, max(score) FROM post GROUP BY 1 ORDER BY 1": 128,
    "SELECT max(score), min(score), max(author) FROM post GROUP BY author ORDER BY 1, 2, 3": 192,
    f"SELECT author, max(at) FROM post WHERE {SOME} GROUP BY 1 ORDER BY 2 DESC LIMIT 3": 6,
    f"SELECT author, max(at) FROM post WHERE {SOME} AND NOT hidden GROUP BY 1 ORDER BY 1": 12,
    "SELECT author, max(at) FROM post WHERE author = 3 OR author = 9 GROUP BY 1 ORDER BY 1": 2,
    "SELECT author, max(at) FROM post WHERE at < 3000 GROUP BY 1"
    " HAVING min(at) > 9 ORDER BY 1": 128,
    f"SELECT max(at), min(at) FROM post WHERE {SOME}": 12,
    "SELECT site, max(at), count(DISTINCT state) FROM post GROUP BY 1 ORDER BY 1": 60,
    "SELECT state, max(at) FILTER (WHERE priority = 1) FROM post GROUP BY 1 ORDER BY 1": 60,
    f"SELECT author, max(at) FROM post WHERE {FOLLOWED} GROUP BY 1 ORDER BY 1": 5,
    f"SELECT name, max(at) FROM {TEAM} GROUP BY 1 ORDER BY 1": 6,
    "SELECT team, min(at), max(a.id) FROM post JOIN author a ON a.id = author"
    " GROUP BY 1 ORDER BY 1": 64,
    "SELECT a.id, max(at) FROM author a LEFT JOIN post ON author = a.id + 30"
    " GROUP BY 1 ORDER BY 1": 64,
    "SELECT f.followee, max(score) FROM follow f LEFT JOIN post ON author = followee AND NOT hidden"
    " WHERE follower < 2 GROUP BY 1 ORDER BY 1": 30,
    "SELECT DISTINCT name FROM post JOIN author a ON a.id = author ORDER BY 1": 64,
    f"{LATEST} FROM {TEAM} ORDER BY author, at DESC": 6,
    f"SELECT DISTINCT ON (team) * FROM {TEAM} ORDER BY team, name DESC, at DESC": 6,
    f"{LATEST} FROM post WHERE {FOLLOWED} ORDER BY author, at": 5,
    f"{LATEST} FROM post ORDER BY author, at DESC, id": 128,
    f"{LATEST} FROM post ORDER BY author, score DESC NULLS LAST, id DESC": 128,
    f"{LATEST} FROM post ORDER BY author, score NULLS FIRST, id": 128,
    "SELECT DISTINCT ON (state) * FROM post ORDER BY state, day, id DESC": 700,
    ranked(f"row_number() {NEWEST}", "n <= 3"): 192,
    ranked(f"row_number() {NEWEST}", "n = 1"): 64,
    ranked(f"row_number() {NEWEST}", "n < 3"): 192,
    ranked(f"row_number() {NEWEST}", "n BETWEEN 2 AND 3"): 192,
    ranked(f"row_number() {NEWEST}", "2 >= n", f"post WHERE {SOME} AND NOT hidden"): 20,
    ranked(f"row_number() {NEWEST}", "n <= 0"): 64,
    ranked(f"row_number() {NEWEST}", "n <= 2", TEAM, "post.id"): 12,
    ranked("row_number() OVER (PARTITION BY state ORDER BY day, id)", "n <= 200"): 1300,
    ranked(
        "row_number() OVER (PARTITION BY author ORDER BY score DESC NULLS LAST, id DESC)", "n <= 3"
    ): 384,
    ranked(f"rank() {BY_DAY}", "n <= 200"): 1300,
    ranked(f"rank() {BY_DAY}", "n = 1"): 700,
    ranked(f"dense_rank() {BY_DAY}", "n <= 2"): 1300,
    ranked(f"dense_rank() {BY_DAY}", "n <= 2", columns=f"id, rank() {BY_DAY} AS r"): 1300,
    ranked("dense_rank() OVER (PARTITION BY state ORDER BY day, priority)", "n <= 4"): 2600,
}

NEEDS_EVERY_ROW = [
    "SELECT author, max(at), count(*) FROM post GROUP BY 1",
    "SELECT author, max(at), max(day) FROM post GROUP BY 1",
    "SELECT author, max(at) FILTER (WHERE hidden) FROM post GROUP BY 1",
    "SELECT author, max(at) FROM post GROUP BY 1 HAVING sum(at) > 0",
    "SELECT author, max(at + day) FROM post GROUP BY 1",
    "SELECT author, max(at) FROM post JOIN author a ON a.id = author AND team = day GROUP BY 1",
    "SELECT author, max(at), count(*) FROM post JOIN author a ON a.id = author GROUP BY 1",
    "SELECT author, max(at) FROM post JOIN author a ON a.id = author AND random() < 2 + team"
    " GROUP BY 1",
    "SELECT author, max(at) FROM post, LATERAL generate_series(90, day) GROUP BY 1",
    "SELECT name, max(at) FROM post FULL JOIN author a ON a.id = author GROUP BY 1",
    ranked(f"row_number() {NEWEST}", "n > 3"),
    ranked(f"row_number() {NEWEST}", "n <= 3", columns=f"id, lead(id) {NEWEST}"),
    ranked(f"row_number() {NEWEST}", "n <= 3", columns="id, count(*) OVER (PARTITION BY author)"),
    ranked(f"count(*) {NEWEST}", "n <= 3"),
    ranked("rank() OVER (PARTITION BY author)", "n <= 3"),
    ranked("row_number() OVER (PARTITION BY author ORDER BY day, id)", "n <= 3"),
]


@pytest.mark.parametrize(("query", "most"), LOOSE.items())
def test_reads_the_first_rows_of_each_group(module_db, query, most):
    assert_spares_rows(module_db, query, DISTINCT_SCAN, most)


@pytest.mark.parametrize("query", NEEDS_EVERY_ROW)
def test_leaves_no_group_early(module_db, query):
    assert DISTINCT_SCAN not in explain(module_db, query)


@pytest.mark.parametrize("table", ["by_time", "by_author", "by_union"])
@pytest.mark.parametrize(
    "query",
    [
        "SELECT author, min(at), max(at) FROM {} GROUP BY 1 ORDER BY 1",
        "SELECT name, max(at) FROM {} JOIN author a ON a.id = author WHERE team < 3"
        " GROUP BY 1 ORDER BY 1",
        ranked(f"rank() {NEWEST}", "n <= 1", "{}"),
    ],
)
def test_partitions(module_db, query, table):
    assert_spares_rows(module_db, query.format(table), DISTINCT_SCAN, 512, "by_")


def test_count_as_a_parameter(module_db):
    module_db.execute("SET plan_cache_mode = force_generic_plan")
    query = ranked(f"row_number() {NEWEST}", "n <= {}")
    module_db.execute("PREPARE q (int) AS " + query.format("$1"))
    for count in (1, 0, -5, "NULL", 40, 2):
        expected = sequential_rows(module_db, query.format(count))
        assert text_rows(module_db, f"EXECUTE q({count})") == expected
    assert loose_scans(module_db, "EXECUTE q(2)")[0]["Actual Rows"] == 128


@pytest.mark.parametrize("join", ["nestloop", "hashjoin", "mergejoin"])
def test_values_change_between_rescans(module_db, join):
    """A hash table or a sort of the loose scan's rows holds only those of the last values."""
    for other in {"nestloop", "hashjoin", "mergejoin"} - {join}:
        module_db.execute(f"SET enable_{other} = off")
    query = """SELECT x, (SELECT sum(newest) FROM (
                   SELECT max(at) AS newest FROM follow LEFT JOIN post ON author = followee
                   WHERE follower = x GROUP BY followee) s)
               FROM generate_series(0, 5) x ORDER BY 1"""
    module_db.execute("SET jit = off")
    assert "Joined Column" in explain(module_db, query)
    assert_matches_sequential(module_db, query)


def test_a_work_table_is_read_once(module_db):
    query = """WITH RECURSIVE reached (n) AS (
                   SELECT 1 UNION SELECT DISTINCT author + 1 FROM reached JOIN post ON author = n)
               SELECT count(*) FROM reached"""
    assert value(module_db, query) == 63


def test_a_limit_above_the_sub_select_keeps_a_quick_start(module_db):
    query = "SELECT * FROM (SELECT a, max(b) FROM pairs GROUP BY 1) s ORDER BY 1"
    assert DISTINCT_SCAN in explain(module_db, query)
    assert DISTINCT_SCAN not in explain(module_db, f"{query} LIMIT 1")


def test_a_cursor_keeps_the_sort_that_lets_it_go_back(module_db):
    query = "SELECT name, min(at) FROM post JOIN author a ON a.id = author GROUP BY 1 ORDER BY 1"
    assert DISTINCT_SCAN in explain(module_db, f"DECLARE c NO SCROLL CURSOR FOR {query}")
    with module_db.transaction():
        module_db.execute(f"DECLARE c CURSOR FOR {query}; MOVE 2 IN c")
        assert text_rows(module_db, "FETCH PRIOR FROM c") == sequential_rows(module_db, query)[:1]


@pytest.mark.parametrize("direction", ["ASC", "DESC"])
def test_reading_stops_only_between_two_keys(db, direction):
    """The scan takes the first few entries of a long group, and finds the rest by their key."""
    db.execute("""CREATE TABLE t AS SELECT g % 8 AS a, g / 96 AS b, g AS id
                  FROM generate_series(0, 47999) g;
                  CREATE INDEX ON t (a, b) WITH (deduplicate_items = off)""")
    db.execute("VACUUM ANALYZE t")
    query = ranked(f"rank() OVER (PARTITION BY a ORDER BY b {direction})", "n = 1", "t")
    assert_spares_rows(db, query, DISTINCT_SCAN, 104, "t")
    db.execute("UPDATE t SET b = 0 WHERE b < 9; UPDATE t SET b = 499 WHERE b > 490")
    db.execute("VACUUM t")
    assert_spares_rows(db, query, DISTINCT_SCAN, 900, "t")

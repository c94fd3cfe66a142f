"""Indexes whose order has changed under them, as when an upgrade changes a collation."""

from collections import Counter

import pytest

from support.counters import counting, engine_scans
from support.oracles import assert_same_results
from support.plans import DISTINCT_SCAN, explain, reasons_for_giving_up
from support.queries import collect_notices, execute_or_skip, rows, value
from support.settings import (
    INDEX_ONLY,
    PLAIN,
    SEQUENTIAL,
    STOCK,
    each_scan_kind,
    force,
    prefer_parallel_scans,
    settings,
)
from support.tables import OPERATORS, create_integer_class


def word(number):
    """Seven characters, some of them punctuation, which the old collation ignores."""
    return f"translate(left(md5(({number})::text), 7), '0123456789', '-_ -gghhii')"


@pytest.fixture
def old(db):
    """A connection from before the upgrade."""
    execute_or_skip(db, "CREATE COLLATION os (provider = icu, locale = 'en-u-ka-shifted')")
    return db


@pytest.fixture
def upgrade(old, connect, postgres):
    """A function that changes the collation, and returns a connection that sees the change."""

    def change(version="NULL"):
        locale = "colllocale" if postgres.major >= 17 else "colliculocale"
        old.execute("VACUUM ANALYZE")
        old.execute(
            f"UPDATE pg_collation SET {locale} = 'en', collversion = {version}"
            " WHERE collname = 'os'"
        )
        new = connect()
        new.execute("SET statement_timeout = '30s'")
        force(new, INDEX_ONLY)
        return new

    return change


def ours_and_true(db, query):
    """The query's rows from our engine and from a sequential scan, as multisets."""
    with engine_scans(db):
        ours = Counter(rows(db, query))
    with settings(db, SEQUENTIAL):
        return ours, Counter(rows(db, query))


def assert_no_wrong_rows(db, queries):
    """Rows may be missing, and some must be, or the index was in order after all."""
    found = expected = 0
    for query in queries:
        ours, true = ours_and_true(db, query)
        assert not ours - true, query
        found += sum(ours.values())
        expected += sum(true.values())
    assert 0 < found < expected


def features(db):
    return rows(db, "SELECT skip_scan, distinct_scan, why_not FROM pg_stride_indexes")[0]


def create_users(db):
    db.execute(f"""
        CREATE TABLE users (name text COLLATE os PRIMARY KEY, id int);
        INSERT INTO users SELECT {word("g")}, g FROM generate_series(1, 8000) g
        ON CONFLICT DO NOTHING""")


@each_scan_kind
def test_no_row_fails_its_condition_or_comes_twice(old, upgrade, kind):
    create_users(old)
    db = upgrade()
    force(db, kind)
    conditions = []
    for n in range(12):
        one, other = f"{word(n)} COLLATE os", f"{word(n + 50)} COLLATE os"
        conditions += [
            f"name = {one}",
            f"name > {one}",
            f"name BETWEEN least({one}, {other}) AND greatest({one}, {other})",
        ]
    for n in range(1, 100):
        words = f"SELECT {word(f'g * {n}')} FROM generate_series(1, {3 + n % 40}) g"
        conditions.append(f"name = ANY (ARRAY({words}))")
    orders = ["", " ORDER BY name DESC"]
    assert_no_wrong_rows(
        db,
        [f"SELECT name FROM users WHERE {each}{order}" for each in conditions for order in orders],
    )


@pytest.mark.parametrize("order", ["", "ORDER BY name DESC"])
def test_processes_of_a_parallel_scan_read_no_leaf_twice(old, upgrade, order):
    create_users(old)
    old.execute("""CREATE FUNCTION nap(text) RETURNS boolean PARALLEL SAFE COST 1e6
                   LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.005); RETURN true; END'""")
    db = upgrade()
    prefer_parallel_scans(db, workers=2)
    queries = []
    for n in range(1, 13):
        words = ", ".join(word(g * n) for g in range(1, 40 * n))
        queries.append(f"SELECT name FROM users WHERE name IN ({words}) AND nap(name) {order}")
        assert "Parallel Index" in explain(db, queries[-1])
    for query in queries:
        with engine_scans(db):
            found = Counter(rows(db, query))
        with settings(db, SEQUENTIAL):
            assert not found - Counter(rows(db, query))


@pytest.mark.parametrize("cache", ["on", "off"])
def test_delete_by_primary_key_removes_no_other_row(old, upgrade, cache):
    create_users(old)
    db = upgrade()
    force(db, PLAIN)
    db.execute(f"""
        SET pg_stride.enable_key_cache = {cache};
        CREATE FUNCTION remove(text) RETURNS SETOF text LANGUAGE sql
        AS 'DELETE FROM users WHERE name = $1 RETURNING name'""")
    with counting(db) as grown:
        removed = rows(
            db, f"SELECT {word('g')}, r FROM generate_series(1, 8000) g, remove({word('g')}) r"
        )
    assert grown["scans"] == 8000
    assert len(removed) > 100
    assert [pair for pair in removed if pair[0] != pair[1]] == []


@pytest.mark.parametrize("version", ["NULL", "'1.0'"])
def test_probes_find_the_rows_that_stock_finds(old, upgrade, version):
    """Among them are those inserted since, which lie where stock's search leads."""
    create_users(old)
    db = upgrade(version)
    lookup = (
        f"SELECT g, (SELECT id FROM users WHERE name = {word('g')}) FROM generate_series(1, 8000) g"
    )
    assert_same_results(db, [lookup], PLAIN)


def test_a_policy_shows_nobody_elses_rows(old, upgrade):
    create_users(old)
    db = upgrade()
    with db.transaction(force_rollback=True):
        db.execute("""
            ALTER TABLE users ENABLE ROW LEVEL SECURITY;
            CREATE POLICY own ON users USING (name = current_setting('app.name'));
            CREATE FUNCTION seen_by(who text) RETURNS SETOF text LANGUAGE plpgsql AS $$ BEGIN
                PERFORM set_config('app.name', who, true);
                RETURN QUERY SELECT name FROM users;
            END $$;
            SET LOCAL ROLE pg_read_all_data""")
        with counting(db) as grown:
            seen = rows(
                db, f"SELECT {word('g')}, s FROM generate_series(1, 4000) g, seen_by({word('g')}) s"
            )
    assert grown["scans"] == 4000
    assert seen
    assert [pair for pair in seen if pair[0] != pair[1]] == []


@pytest.mark.parametrize("key", ["{}", "{}::numeric", "to_char({}, '0000')", "{} * interval '1s'"])
def test_any_type_is_tested(db, connect, key):
    """Flipping DESC in the catalog reverses an index of any type."""
    db.execute(f"""
        CREATE TABLE t AS SELECT {key.format("g")} AS k, g % 3 AS b FROM generate_series(1, 3000) g;
        CREATE INDEX t_k ON t (k, b);
        UPDATE pg_index SET indoption = '3 0' WHERE indexrelid = 't_k'::regclass""")
    db = connect()
    force(db, PLAIN)
    conditions = ["k < {}", "k = {}", "k > {}", "(k, b) < ({}, 1)"]
    starts = [key.format(n) for n in (700, 2300)]
    assert_no_wrong_rows(
        db, [f"SELECT k FROM t WHERE {each.format(n)}" for each in conditions for n in starts]
    )


def create_groups(db, groups=100, size=2000):
    db.execute(f"""
        CREATE TABLE t (a text COLLATE os, b int);
        INSERT INTO t SELECT {word("g")}, b
        FROM generate_series(1, {groups}) g, generate_series(1, {size}) b;
        CREATE INDEX t_a_b ON t (a, b)""")


SKIPPING = [
    "SELECT a FROM t WHERE b = 7",
    "SELECT a FROM t WHERE b = 20 ORDER BY a DESC, b DESC",
    "SELECT DISTINCT a FROM t",
    "SELECT DISTINCT a FROM t ORDER BY a DESC",
    "SELECT a FROM t WHERE b IN (7, 25, 1500)",
]


@pytest.mark.parametrize("query", SKIPPING)
@pytest.mark.parametrize(("groups", "size"), [(40, 2000), (1000, 30)])
def test_skipping_loses_nothing_and_then_stops(old, upgrade, query, groups, size):
    create_groups(old, groups, size)
    db = upgrade()
    assert features(db)[:2] == (True, True)
    assert (DISTINCT_SCAN in explain(db, query)) == ("DISTINCT" in query)
    ours, true = ours_and_true(db, query)
    assert ours == true

    skips, leaves_groups, why_not = features(db)
    assert (skips, leaves_groups) == (False, False)
    assert "a scan found entries out of order" in why_not
    assert DISTINCT_SCAN not in explain(db, query)
    with counting(db) as grown:
        assert Counter(rows(db, query)) == true
    assert (grown["scans"], grown["pages_skipped"]) == (1, 0)

    db.execute("REINDEX INDEX t_a_b")
    assert features(db)[:2] == (True, True)


PLACE = "CREATE OR REPLACE FUNCTION place(a int) RETURNS int IMMUTABLE RETURN {}"


def create_placed_class(db, operators=OPERATORS):
    """An operator class that sorts integers by place()."""
    db.execute(PLACE.format("a"))
    db.execute("""
        CREATE FUNCTION by_place(a int, b int) RETURNS int IMMUTABLE LANGUAGE plpgsql
        AS 'BEGIN RETURN btint4cmp(public.place(a), public.place(b)); END'""")
    create_integer_class(db, "placed_ops", "by_place", operators)


def create_placed_order(db):
    """ORDER BY reaches that class only through operators that the default class lacks."""
    db.execute("""
        CREATE OPERATOR <# (LEFTARG = int, RIGHTARG = int, FUNCTION = int4lt);
        CREATE OPERATOR ># (LEFTARG = int, RIGHTARG = int, FUNCTION = int4gt)""")
    create_placed_class(db, ["<#", "<=", "=", ">=", ">#"])


def test_a_descent_that_lands_behind_the_scan(db):
    """Some leaves now sort before the range, and send the scan back to where that starts."""
    create_placed_class(db)
    db.execute("""
        CREATE TABLE t AS SELECT 2 AS a, generate_series(1, 20000) AS b;
        CREATE INDEX ON t (a, b placed_ops)""")
    db.execute(PLACE.format("CASE WHEN a BETWEEN 15000 AND 17000 THEN a - 20000 ELSE a END"))
    force(db, PLAIN)
    with counting(db) as grown:
        found = rows(db, "SELECT b FROM t WHERE a IN (1, 2) AND b >= 100 LIMIT 30000")
    assert grown["scans"] == 1
    assert found == [(b,) for b in range(100, 20001) if not 15000 <= b <= 17000]


@pytest.mark.parametrize("query", SKIPPING)
def test_a_group_that_was_continued_elsewhere(db, query):
    """Once 2 sorts before 1, new rows of 1 go behind it. Only the pivots between show that."""
    create_placed_class(db)
    db.execute("""
        CREATE TABLE t AS SELECT a, b FROM (VALUES (1, 2000), (2, 40000), (3, 2000)) g(a, size),
            generate_series(1, size) b;
        CREATE INDEX t_a_b ON t (a placed_ops, b)""")
    db.execute(PLACE.format("CASE a WHEN 2 THEN 0 ELSE a END"))
    db.execute("INSERT INTO t SELECT 1, generate_series(1, 60000)")
    db.execute("VACUUM ANALYZE t")
    force(db, INDEX_ONLY)
    db.execute("SET enable_sort = on")

    assert (DISTINCT_SCAN in explain(db, query)) == ("DISTINCT" in query)
    ours, true = ours_and_true(db, query)
    assert set(ours) == set(true) == {(1,), (2,), (3,)}
    assert "DISTINCT" in query or ours == true


@pytest.mark.parametrize(
    "query", ["SELECT DISTINCT a FROM t", "SELECT a, max(b) FROM t GROUP BY a"]
)
def test_no_group_comes_twice(old, upgrade, query):
    """New rows of a group need not join its old ones."""
    create_groups(old, groups=40, size=500)
    old.execute("UPDATE t SET b = b % 3")
    db = upgrade()
    db.execute(f"INSERT INTO t SELECT {word('g')}, 1 FROM generate_series(1, 40) g")
    db.execute("RESET ALL")
    assert DISTINCT_SCAN in explain(db, query)
    ours, true = ours_and_true(db, query)
    assert ours == true


def test_a_group_that_starts_over_on_the_next_leaf(old, connect, postgres):
    """With numeric ordering, a new 10 goes behind the 9s, which then vanish."""
    locale = "colllocale" if postgres.major >= 17 else "colliculocale"
    old.execute(f"""
        DROP COLLATION os;
        CREATE COLLATION os (provider = icu, locale = 'und');
        CREATE TABLE t AS SELECT a COLLATE os, generate_series(1, size) AS b
            FROM (VALUES ('10', 366), ('9', 3), ('99', 300)) g(a, size);
        CREATE INDEX ON t (a, b);
        UPDATE pg_collation SET {locale} = 'und-u-kn', collversion = NULL WHERE collname = 'os'""")
    db = connect()
    db.execute("INSERT INTO t VALUES ('10', 5); DELETE FROM t WHERE a || '' = '9'")
    db.execute("VACUUM (INDEX_CLEANUP ON) t")
    force(db, PLAIN)
    ours, true = ours_and_true(db, "SELECT a FROM t WHERE b = 5")
    assert ours == true == {("10",): 2, ("99",): 1}


def test_the_first_leaf_shows_disorder_in_a_column_that_is_searched(old, upgrade):
    old.execute(f"""
        CREATE TABLE t (a int, b text COLLATE os);
        INSERT INTO t SELECT a, {word("g")}
        FROM generate_series(1, 20) a, generate_series(1, 2000) g;
        CREATE INDEX ON t (a, b)""")
    db = upgrade()
    for n in range(1, 20):
        db.execute("SELECT pg_stride_reset()")
        ours, true = ours_and_true(db, f"SELECT a FROM t WHERE b = {word(n)}")
        assert ours == true
    assert features(db)[:2] == (False, True)


def test_a_recorded_version_that_differs_stops_skipping(old, upgrade, postgres):
    create_groups(old, groups=20)
    force(old, INDEX_ONLY)
    db = upgrade(version="'1.0'")
    skips, leaves_groups, why_not = features(db)
    assert (skips, leaves_groups) == (False, False)
    assert "column a: collation version mismatch" in why_not
    assert DISTINCT_SCAN not in explain(db, SKIPPING[2])
    with settings(db, STOCK):
        expected = rows(db, SKIPPING[0])
    with counting(db) as grown:
        assert rows(db, SKIPPING[0]) == expected
    assert grown["pages_skipped"] == 0
    assert grown["fallback_scans"] == (postgres.major >= 18)

    db.execute("REINDEX INDEX t_a_b; ALTER COLLATION os REFRESH VERSION")
    assert features(db)[:2] == (True, True)
    assert DISTINCT_SCAN in explain(db, SKIPPING[2])


def test_the_databases_own_collation_is_checked(make_server):
    server = make_server()
    with server.connect() as db:
        execute_or_skip(db, "CREATE DATABASE english TEMPLATE template0 LOCALE 'en_US.UTF-8'")
    with server.connect("english") as db:
        db.execute("CREATE EXTENSION pg_stride; CREATE TABLE t (a text, b int, UNIQUE (a, b))")
        assert features(db)[:2] == (True, True)
        db.execute("UPDATE pg_database SET datcollversion = '2.17' WHERE datname = 'english'")
        assert features(db)[:2] == (False, False)


@pytest.mark.parametrize(("groups", "size"), [(3, 20000), (30, 2000), (3000, 10)])
def test_an_index_that_is_in_order_is_skipped(old, groups, size):
    db = old
    create_groups(db, groups, size)
    db.execute("INSERT INTO t SELECT NULL, generate_series(1, 2000)")
    db.execute("ALTER INDEX t_a_b SET (fillfactor = 10); REINDEX INDEX t_a_b")
    db.execute("VACUUM ANALYZE t")
    force(db, INDEX_ONLY)
    for query in SKIPPING:
        with counting(db) as grown:
            assert_same_results(db, [query], INDEX_ONLY)
        assert size < 2000 or grown["pages_skipped"] > groups
    assert features(db)[:2] == (True, True)


@pytest.mark.parametrize(
    ("fault", "why_not"),
    [
        ("collcollate = 'xx_YY.utf8', collctype = 'xx_YY.utf8'", "locale is not installed"),
        ("collversion = '1.0'", "collation version mismatch"),
    ],
    ids=["missing", "outdated"],
)
def test_a_collation_that_is_not_compared_is_not_opened(db, connect, postgres, fault, why_not):
    db.execute("""
        CREATE COLLATION gone (provider = libc, locale = 'C.utf8');
        CREATE TABLE t AS SELECT g AS id, (g % 5)::text COLLATE gone AS name
            FROM generate_series(1, 10000) g;
        CREATE INDEX by_id ON t (id, name)""")
    db.execute("CREATE TABLE u AS TABLE t; CREATE INDEX by_name ON u (name, id)")
    db.execute("VACUUM ANALYZE")
    db.execute(f"UPDATE pg_collation SET {fault} WHERE collname = 'gone'")
    db = connect()
    notices = collect_notices(db)
    force(db, INDEX_ONLY)

    probes = "SELECT sum((SELECT count(*) FROM t WHERE id = g)) FROM generate_series(1, 10000) g"
    with counting(db) as grown:
        assert value(db, probes) == 10000
        # Stock 18 would skip over the names, and so open their collation itself.
        assert postgres.major >= 18 or value(db, "SELECT count(*) FROM u WHERE id = 7") == 1
    assert grown["cache_hits"] > 9000
    reasons = rows(db, "SELECT why_not FROM pg_stride_indexes")
    assert [why_not in reason for (reason,) in reasons] == [True, True]
    assert notices == []


def test_a_merge_takes_no_group_twice(old, upgrade):
    """New rows of an old group go where the new order puts them, so it lies in two places."""
    fill = f"INSERT INTO t SELECT {word('g % 30')}, g, 0 FROM generate_series({{}}, {{}}) g"
    old.execute("CREATE TABLE t (a text COLLATE os, b int, c int); CREATE INDEX ON t (a, b)")
    old.execute(fill.format(1, 30000))
    db = upgrade()
    db.execute(fill.format(30001, 30600))
    db.execute("RESET enable_sort; RESET enable_seqscan")
    query = "SELECT * FROM t ORDER BY b DESC LIMIT 20"
    assert reasons_for_giving_up(db, query) == ["index out of order"]
    assert [b for _, b, _ in rows(db, query)] == list(range(30600, 30580, -1))


@pytest.mark.parametrize("memory", ["4MB", "64kB"])
def test_a_handover_neither_repeats_a_group_nor_loses_one(old, upgrade, memory):
    """The filter passes the index's first 600 groups, and then only one row of a few."""
    old.execute(f"""CREATE TABLE t AS SELECT {word("g % 2000")} COLLATE os AS a, g AS b,
                        repeat('x', 100) AS body, NULL::jsonb AS mark
                    FROM generate_series(1, 100000) g;
                    UPDATE t SET mark = '{{"k": 1}}'
                    WHERE b % 997 = 0 OR a IN (SELECT DISTINCT a FROM t ORDER BY a LIMIT 600);
                    CREATE INDEX ON t (a, b)""")
    db = upgrade()
    db.execute(f"RESET enable_indexscan; SET enable_sort = off; SET work_mem = '{memory}'")
    marked = "FROM t WHERE mark -> 'k' IS NOT NULL"
    query = f"SELECT DISTINCT ON (a) a, repeat(body, 50) {marked} ORDER BY a, b"
    assert sorted(rows(db, query)) == sorted(set(rows(db, f"SELECT a, repeat(body, 50) {marked}")))

    # That scan has seen the disorder, after which the plan would be stock's.
    db.execute("SELECT pg_stride_reset()")
    assert reasons_for_giving_up(db, query) == ["work limit" if memory == "4MB" else "work_mem"]


@pytest.mark.parametrize("order", ["<#", ">#"])
def test_group_that_is_continued_beyond_another(db, order):
    """The last leaf is as full as a split leaves it, so it splits where the second part begins."""
    create_placed_order(db)
    db.execute(PLACE.format("-a"))
    db.execute("""
        CREATE TABLE parts AS SELECT 2 AS a, generate_series(1, 366 * 30 - 5) AS b
                              UNION ALL SELECT 1, generate_series(1, 5);
        CREATE INDEX ON parts (a placed_ops, b); ANALYZE parts;
        SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off""")
    query = f"SELECT a FROM parts WHERE b = 3 ORDER BY a USING {order}"
    assert ("Backward" in str(explain(db, query))) == (order == ">#")
    with engine_scans(db) as grown:
        assert sorted(rows(db, query)) == [(1,), (2,)]
    assert grown["pages_skipped"] > 0

    db.execute(PLACE.format("a"))
    db.execute("INSERT INTO parts SELECT 2, generate_series(20000, 30000)")
    with engine_scans(db):
        assert sorted(rows(db, query)) == [(1,), (2,)]


def test_group_whose_second_beginning_is_two_levels_above_the_leaves(db):
    """Ten entries fill a leaf, and the first root splits after nine leaves."""
    create_placed_order(db)
    db.execute(PLACE.format("-a"))
    db.execute("""
        CREATE FUNCTION wide(n int) RETURNS text IMMUTABLE RETURN lpad(n::text, 700, '0');
        CREATE TABLE parts (a int, b text COLLATE "C");
        ALTER TABLE parts ALTER b SET STORAGE PLAIN;
        INSERT INTO parts SELECT 2, wide(generate_series(1, 88));
        INSERT INTO parts VALUES (1, wide(1000));
        CREATE INDEX ON parts (a placed_ops, b);
        SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off""")
    db.execute(PLACE.format("a"))
    db.execute("INSERT INTO parts SELECT 2, wide(generate_series(400, 1000)); ANALYZE parts")
    query = "SELECT a FROM parts WHERE b = wide(1000) ORDER BY a USING >#"
    with engine_scans(db) as grown:
        assert rows(db, query) == [(2,), (1,)]
    assert grown["pages_skipped"] > 0

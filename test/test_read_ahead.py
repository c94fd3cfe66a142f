"""Nobody can tell that a join has read its outer side ahead."""

import psycopg
import pytest

from support.counters import counting
from support.executor import assert_batched, assert_not_batched, force_batching, node_counts
from support.oracles import outcome
from support.plans import explain
from support.queries import collect_notices, rows, value
from support.settings import STOCK, settings

SCHEMA = """
    CREATE TABLE t (k int PRIMARY KEY, v int);
    INSERT INTO t SELECT g, g FROM generate_series(1, 20000) g;
    CREATE TABLE twice AS SELECT g / 2 AS k FROM generate_series(2, 20001) g;
    CREATE INDEX ON twice (k);
    CREATE TABLE o AS SELECT g AS id, g * 7 AS k, g / 10.0 AS amount, now() AS at,
        'a'::text COLLATE "C" AS c, 'a'::text COLLATE "POSIX" AS posix
        FROM generate_series(1, 1000) g;
    CREATE FUNCTION noisy(label text, n int) RETURNS int IMMUTABLE LEAKPROOF LANGUAGE plpgsql
        AS $$ BEGIN RAISE NOTICE '% %', label, n; RETURN n; END $$;
"""

JOIN = "SELECT o.id, t.v FROM o LEFT JOIN t ON t.k = o.k"
CHAIN = "SELECT u.v FROM o JOIN t ON t.k = o.k AND t.v % 5 <> 0 LEFT JOIN t u ON u.k = t.v"
TWO_MATCHES = "SELECT o.id FROM o LEFT JOIN twice t ON t.k = o.k"


@pytest.fixture(scope="module", autouse=True)
def tables(load_module):
    load_module(SCHEMA)


@pytest.fixture
def db(module_db):
    force_batching(module_db)
    return module_db


@pytest.mark.parametrize(
    "query",
    [
        f"{JOIN} LIMIT 21",
        f"{JOIN} LIMIT 5 OFFSET 30",
        f"{JOIN} WHERE o.id <= 20 OR o.id = 1000 LIMIT 20",
        f"SELECT * FROM ({JOIN} OFFSET 9 LIMIT 100) s LIMIT 11",
        f"SELECT * FROM ({JOIN} OFFSET 0) s WHERE v % 2 = 0 LIMIT 19",
        f"{JOIN} UNION ALL {JOIN} LIMIT 1021",
        f"{JOIN} FOR UPDATE OF o LIMIT 21",
        *(f"{CHAIN} LIMIT {count}" for count in (9, 21, 30, 47)),
        f"WITH w AS MATERIALIZED ({JOIN}) SELECT * FROM w LIMIT 21",
        f"SELECT ARRAY(SELECT v FROM ({JOIN}) s)",
        f"SELECT id FROM o WHERE id NOT IN (SELECT v FROM ({JOIN}) s) LIMIT 1",
        f"{JOIN} EXCEPT SELECT 1, 7 LIMIT 1",
        "WITH RECURSIVE r AS (SELECT k FROM o WHERE id < 20 UNION ALL"
        " SELECT t.v * 2 FROM r JOIN t ON t.k = r.k) SELECT * FROM r LIMIT 70",
        f"SELECT * FROM ({TWO_MATCHES} ORDER BY -o.id) s LIMIT 1",
    ],
)
def test_no_node_reads_a_row_more_than_in_stock(db, query):
    assert_batched(db, query)


@pytest.mark.parametrize(
    "query",
    [
        f"{JOIN} LIMIT 1",
        f"SELECT EXISTS ({JOIN} WHERE t.v > 500 OR t.v IS NULL)",
        f"{TWO_MATCHES} LIMIT 21",
        f"SELECT generate_series(1, 5), v FROM ({JOIN}) s LIMIT 21",
        f"WITH w AS ({JOIN}) (TABLE w LIMIT 2) UNION ALL (TABLE w LIMIT 21)",
        f"SELECT * FROM (SELECT v, row_number() OVER () AS n FROM ({JOIN}) j) s WHERE n < 21",
        f"SELECT id FROM o above WHERE EXISTS ({JOIN} WHERE o.id >= above.id OFFSET 0) LIMIT 9",
    ],
)
def test_a_join_that_may_be_left_at_any_row_reads_none_ahead(db, query):
    assert_not_batched(db, query)


def test_a_hash_join_looks_at_one_row_before_it_finds_its_table_empty(db):
    lateral = "LATERAL (SELECT v FROM t WHERE t.k = o.k OFFSET 0) l"
    query = f"SELECT l.v FROM o CROSS JOIN {lateral} JOIN o other ON other.id = l.v"
    query += " AND other.id * 2 = 1"
    db.execute("SET enable_hashjoin = on")
    assert "Hash Join" in explain(db, query)
    assert assert_not_batched(db, query) == []


def test_a_cursor_reads_only_what_is_fetched(db):
    read = "SELECT pg_stat_get_xact_tuples_returned('o'::regclass)"
    with counting(db) as grown, db.transaction():
        db.execute(f"DECLARE c NO SCROLL CURSOR FOR {JOIN}")
        before = value(db, read)
        fetched = []
        for count in (1, 21, 2, 50):
            fetched += rows(db, f"FETCH {count} c")
            assert value(db, read) - before == len(fetched)
        fetched += rows(db, "FETCH ALL c")
    assert fetched == [(n, n * 7) for n in range(1, 1001)]
    assert grown["batched_probes"] > 990


def test_a_cursor_starts_again(db):
    with db.transaction():
        db.execute(f"DECLARE c CURSOR WITH HOLD FOR {JOIN}")
        first = rows(db, "FETCH 21 c")
    assert first + rows(db, "FETCH ALL c") == [(n, n * 7) for n in range(1, 1001)]


@pytest.mark.parametrize(
    "condition",
    [
        "o.amount > 1.5",
        "(o.id, o.c) > (5, 'a')",
        "lower(o.c) ILIKE 'A%'",
        "o.id > current_setting('join_collapse_limit')::int",
        "o.at > now() - interval '1 day'",
        "o.id % 2 = 0 AND o.c LIKE 'a%'",
        "o.id IN (SELECT generate_series(1, 500))",
        "o.id > (SELECT min(k) FROM t)",
    ],
)
def test_usual_conditions_are_no_obstacle(db, condition):
    assert_batched(db, f"{JOIN} WHERE {condition}")


# The planner does not try this out for its estimates.
NEVER = "now() + (SELECT interval '300000 years')"

# Each fails at the outer side's tenth row, by when stock has failed above the join at the fifth.
FAILING_OUTER_SIDES = {
    "filter": "SELECT * FROM o WHERE 1 / (id - 10) < 9",
    "output": "SELECT id, k + 0 / (id - 10) AS k FROM o OFFSET 0",
    "zero divisor": "SELECT * FROM o WHERE id < 10 OR id % 0 = 1",
    "pattern": "SELECT * FROM o WHERE id < 10 OR coalesce(c, '') LIKE '%\\'",
    "collations": "SELECT * FROM o WHERE id < 10 OR c < posix",
    "initplan": "SELECT * FROM o WHERE id < 10 OR id > (SELECT 1 / (k - 1) FROM t WHERE k = 1)",
    "constant": f"SELECT * FROM o WHERE id < 10 OR at > {NEVER}",
    "later branch": "SELECT id, k FROM o WHERE id < 10 UNION ALL"
    f" SELECT id, k FROM o WHERE at > {NEVER}",
    "lower join": "SELECT o.id, o.k FROM o JOIN t ON t.k = o.k AND 1 / (t.v - 70) < 9",
    "values": "SELECT * FROM (VALUES (1, 1), (2, 2), (5, 5), (10, 1 / (random() * 0)::int))"
    " v (id, k)",
}


@pytest.mark.parametrize("outer", FAILING_OUTER_SIDES)
def test_the_first_error_is_stocks(db, outer):
    query = f"""SELECT ('x' || nullif(o.id = 5, false))::int, t.v
                FROM ({FAILING_OUTER_SIDES[outer]}) o LEFT JOIN t ON t.k = o.k"""
    assert "t_pkey" in explain(db, query)
    with settings(db, STOCK), pytest.raises(psycopg.errors.InvalidTextRepresentation):
        db.execute(query)
    with pytest.raises(psycopg.errors.InvalidTextRepresentation):
        db.execute(query)


def test_a_key_that_can_fail_is_not_computed_early(db):
    query = """SELECT ('x' || nullif(o.id = 5, false))::int, t.v
               FROM o LEFT JOIN t ON t.k = 1 / (o.id - 10)"""
    assert outcome(db, query, "o")[0] == "22P02"


def test_effects_come_in_stocks_order(db):
    query = "SELECT noisy('above', t.v) FROM o LEFT JOIN t ON t.k = o.k WHERE noisy('o', id) < 20"
    notices = collect_notices(db)
    with settings(db, STOCK):
        db.execute(query)
    expected = notices.copy()
    notices.clear()
    db.execute(query)
    assert notices == expected
    assert notices[:3] == ["o 1", "above 7", "o 2"]


def test_a_setting_that_changes_between_rows(db):
    query = """SELECT set_config('my.least', (o.id + 5)::text, true), t.v
               FROM o LEFT JOIN t ON t.k = o.k WHERE o.id > current_setting('my.least')::int"""
    db.execute("SET my.least = 0")
    assert len(assert_not_batched(db, query)) == 167


@pytest.mark.parametrize(
    "condition", ["o.at > o.local", "o.local > localtimestamp - '2h'::interval"]
)
def test_a_time_zone_that_changes_between_rows(db, condition):
    db.execute("""SET TimeZone = 'UTC';
                  CREATE TEMP TABLE o AS SELECT *, at::timestamp - interval '1h' AS local
                  FROM public.o; ANALYZE o""")
    query = f"{JOIN} WHERE {condition}"
    assert len(assert_batched(db, query)) == 1000
    zone = "'Etc/GMT+9'" if "o.at" in condition else "'Etc/GMT-9'"
    changing = query.replace("o.id,", f"o.id, set_config('TimeZone', {zone}, true),")
    assert len(assert_not_batched(db, changing)) == 1


@pytest.mark.parametrize(
    "output", ["min(stable_flip(o.id))", "flipping(o.id)", "min(o.id::flipper)::int"]
)
def test_a_setting_that_a_users_code_changes(db, output):
    with db.transaction(force_rollback=True):
        db.execute("""
            CREATE FUNCTION flip(sum int, n int) RETURNS int LANGUAGE sql
                RETURN set_config('my.key', (n % 2)::text, true)::int;
            CREATE FUNCTION stable_flip(n int) RETURNS int STABLE LANGUAGE plpgsql
                AS 'BEGIN RETURN flip(0, n); END';
            CREATE AGGREGATE flipping(int) (SFUNC = flip, STYPE = int);
            CREATE DOMAIN flipper AS int CHECK (flip(0, VALUE) >= 0);
            CREATE TABLE pairs AS SELECT k, b FROM t, generate_series(0, 1) b WHERE k < 8000;
            CREATE UNIQUE INDEX ON pairs (k, b); ANALYZE pairs; SET LOCAL my.key = 0""")
        query = f"""SELECT sum(p.b), {output} FROM o LEFT JOIN pairs p
                    ON p.k = o.k AND p.b = current_setting('my.key')::int"""
        assert assert_batched(db, query)[0][0] == "500"


def test_a_key_that_runs_a_users_code_is_computed_once(db):
    with db.transaction(force_rollback=True):
        db.execute("""
            CREATE SEQUENCE checks;
            CREATE DOMAIN counted AS int CHECK (nextval('checks') > 0);
            CREATE TABLE pairs AS SELECT k, 0 AS b FROM t;
            CREATE INDEX ON pairs (k, b); ANALYZE pairs; SET LOCAL my.key = '{0}' """)
        query = """SELECT count(b) FROM o LEFT JOIN LATERAL (SELECT b FROM pairs
                   WHERE k = o.k AND b = (current_setting('my.key')::counted[])[1]
                   LIMIT 1) p ON true"""

        def checks():
            before = value(db, "SELECT nextval('checks')")
            assert value(db, query) == 1000
            return value(db, "SELECT nextval('checks')") - before

        with settings(db, STOCK):
            expected = checks()
        with counting(db) as grown:
            assert checks() == expected
        assert grown["batched_probes"] > 900


def test_locking_a_row_changes_what_a_stable_function_gives(db):
    query = """SELECT t.v FROM o JOIN t ON t.k = o.k
               WHERE o.id > 990 * (txid_current_if_assigned() IS NOT NULL)::int FOR UPDATE OF t"""
    assert len(assert_not_batched(db, query)) == 11


def test_an_index_whose_rows_are_checked_again(db):
    db.execute("""
        CREATE FUNCTION pg_temp.one(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
            AS 'BEGIN RETURN 1; END';
        CREATE TEMP TABLE o AS TABLE public.o; CREATE INDEX ON o USING hash (pg_temp.one(id));
        ANALYZE o; SET enable_seqscan = off""")
    assert len(assert_not_batched(db, f"{JOIN} WHERE pg_temp.one(o.id) = 1")) == 1000


def test_a_system_column_that_the_statement_changes(db):
    db.execute("""
        CREATE FUNCTION pg_temp.lock_next(int) RETURNS int LANGUAGE sql
        AS 'SELECT 1 FROM o WHERE id = $1 + 1 FOR UPDATE';
        CREATE TEMP TABLE o AS TABLE public.o; ANALYZE o""")
    query = """SELECT count(*) FILTER (WHERE is_locked AND v > 0) FROM (
                   SELECT o.xmax::text <> '0' AS is_locked, pg_temp.lock_next(o.id), t.v
                   FROM o LEFT JOIN t ON t.k = o.k WHERE o.id <= 50 OFFSET 0) s"""
    assert value(db, query) == 49


def test_predicate_locks_are_stocks(db):
    locks = """SELECT locktype, relation::regclass::text, page, tuple FROM pg_locks
               WHERE mode = 'SIReadLock' AND pid = pg_backend_pid() ORDER BY 1, 2, 3, 4"""

    def locks_of(query):
        db.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
        counts = node_counts(db, query)
        taken = rows(db, locks)
        db.execute("ROLLBACK")
        return counts, taken

    for column in ("k", "v"):
        query = f"SELECT t.{column} FROM o LEFT JOIN t ON t.k = o.k WHERE o.id % 50 = 0 LIMIT 7"
        with settings(db, STOCK):
            expected = locks_of(query)
        with counting(db) as grown:
            assert locks_of(query) == expected
        assert grown["batched_probes"] == 7

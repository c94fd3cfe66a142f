"""Which plans keep their executors, and that their rows, locks and statistics are stock's."""

import re

import psycopg
import pytest

from support.counters import counting
from support.queries import rows, text_rows, value
from support.settings import STOCK, set_all
from support.short import GENERIC_INDEX_SCANS, LOCKS, kept_executors, resumptions

# Without blocks: the key cache spares some, and an index-only scan pins the visibility map again.
STATISTICS = """
    SELECT oid::regclass::text, pg_stat_get_xact_numscans(oid),
           pg_stat_get_xact_tuples_returned(oid), pg_stat_get_xact_tuples_fetched(oid)
    FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'i') ORDER BY 1"""

KEYS = ["1", "2", "700", "NULL", "-5", "2000", "700"]
PAIRS = ["1, 1", "5, 2", "30, 0", "NULL, 3", "1990, NULL", "2, 7", "5, 2"]
NONE = [""] * 5
ARRAYS = ["'{1,2}'", "'{9}'", "'{1500,3,3,NULL,800}'", "'{}'", "NULL", "'{4,1999}'"]
TEXTS = ["'n1'", "'n2'", "'n1500'", "NULL", "''", "repeat('n', 5000)", "'n77'"]

# The query, and the arguments of each execution.
SERVED = {
    "point": ("SELECT * FROM t WHERE k = $1", KEYS),
    "index-only": ("SELECT k FROM t WHERE k = $1", KEYS),
    "no-columns": ("SELECT FROM t WHERE k = $1", KEYS),
    "no-parameters": ("SELECT v FROM t WHERE k = 7", NONE),
    "no-parameters-index-only": ("SELECT k FROM t WHERE k BETWEEN 7 AND 900", NONE),
    "no-keys": ("SELECT k FROM t ORDER BY k LIMIT 3", NONE),
    "duplicates": ("SELECT k FROM t WHERE a = $1", ["1", "2", "3", "99", "4"]),
    "range": ("SELECT note FROM t WHERE k > $1 AND k < $1 + 500", KEYS),
    "cross-type": ("SELECT v FROM t WHERE k = $1::int8", [*KEYS, "5000000000"]),
    "filter": ("SELECT k FROM t WHERE k >= $1 AND k < $1 + 30 AND v % 7 = $2", PAIRS),
    "projection": ("SELECT v * $2, upper(note) || $1 FROM t WHERE k = $1::int", PAIRS),
    "system-columns": ("SELECT ctid, tableoid, xmin FROM t WHERE k = $1", KEYS),
    "toasted": ("SELECT md5(body), body FROM t WHERE k = $1", ["1", "2", "3", "4", "3"]),
    "limit": ("SELECT v FROM t WHERE k >= $1 ORDER BY k LIMIT 3", KEYS),
    "limit-parameter": ("SELECT v FROM t WHERE k >= $1 ORDER BY k LIMIT $2", PAIRS),
    "offset-parameter": ("SELECT k FROM t WHERE k >= $1 ORDER BY k OFFSET $2 LIMIT 2", PAIRS),
    "limit-without-keys": ("SELECT k FROM t ORDER BY k LIMIT $1", ["1", "0", "3", "0", "2"]),
    "junk-column": ("SELECT note FROM t WHERE k >= $1 ORDER BY k LIMIT 2", KEYS),
    "backward": ("SELECT v FROM t WHERE k <= $1 ORDER BY k DESC LIMIT 400", KEYS),
    "backward-index-only": ("SELECT k FROM t WHERE k <= $1 ORDER BY k DESC", KEYS),
    "array": ("SELECT v FROM t WHERE k = ANY ($1)", ARRAYS),
    "list": ("SELECT k FROM t WHERE k IN ($1, $2, 1000)", PAIRS),
    "constant-list": ("SELECT v FROM t WHERE k IN (5, 1500, 900)", NONE),
    "hashed-filter": (
        "SELECT k FROM t WHERE k > $1 AND v IN (10, 20, 30, 40, 50, 60, 70, 80, 90, 7010)",
        KEYS,
    ),
    "row-comparison": (
        "SELECT a, b FROM t WHERE (a, b) > ($2, $1) ORDER BY a, b LIMIT 4",
        ["1, 1", "5, 2", "NULL, 3", "2, 9", "5, 2"],
    ),
    "null-test": ("SELECT a FROM t WHERE a = $1 AND b IS NULL", ["1", "2", "0", "3", "0"]),
    "text": ("SELECT k FROM t WHERE note = $1", TEXTS),
    "name-index-only": ("SELECT label FROM t WHERE label = $1::name", TEXTS),
    "pattern": ("SELECT k FROM t WHERE k < 30 AND note ~ $1", ["'1'", "'2$'", "'^x'", "'n.5'"]),
    "expression-index": ("SELECT k FROM t WHERE upper(note) = upper($1)", TEXTS),
    "partial-index": ("SELECT v FROM t WHERE v = $1 AND a = 1", ["10", "20", "110", "NULL"]),
    "conditionals": (
        "SELECT CASE a WHEN 1 THEN 'one' ELSE note END, coalesce(b, $2), nullif(a, $2),"
        " greatest(v, $2), a IS DISTINCT FROM $2, (a > 1) IS NOT TRUE FROM t WHERE k = $1",
        PAIRS,
    ),
    "casts": (
        "SELECT v::text, mood::text, ARRAY[a, b]::int8[], note::varchar FROM t WHERE k = $1",
        KEYS,
    ),
    "array-casts": (
        "SELECT ARRAY[mood]::text, ARRAY[a, b]::text FROM t"
        " WHERE k = ANY (('{3,' || $1::int || '}')::int[])",
        KEYS,
    ),
    "time": ("SELECT at + interval '1 day', at < now(), current_user FROM t WHERE k = $1", KEYS),
    "view": ("SELECT double FROM doubled WHERE k = $1", KEYS),
    "materialized-view": ("SELECT v FROM stored WHERE k = $1", KEYS),
    "partition": ("SELECT v FROM part WHERE k = $1", KEYS),
    "unlogged": ("SELECT v FROM unlogged WHERE k = $1", KEYS),
}

DECLINED = {
    "whole-row": "SELECT t FROM t WHERE k = $1",
    "row-constructor": "SELECT ROW(a, b) FROM t WHERE k = $1",
    "row-null-test": "SELECT pair IS NULL FROM t WHERE k = $1",
    "field": "SELECT (pair).x FROM t WHERE k = $1",
    "row-as-text": "SELECT pair::text FROM t WHERE k = $1",
    "text-as-row": "SELECT ('(' || k || ',1)')::pair FROM t WHERE k = $1",
    "text-as-domains": "SELECT ('{' || k || '}')::positive[] FROM t WHERE k = $1",
    "text-as-rows": "SELECT ('{\"(1,' || k || ')\"}')::pair[] FROM t WHERE k = $1",
    "greatest-row": "SELECT greatest(pair, pair) FROM t WHERE k = $1",
    "domain": "SELECT v::positive FROM t WHERE k = $1",
    "own-function": "SELECT plus_one(v) FROM t WHERE k = $1",
    "own-internal-function": "SELECT own_abs(v) FROM t WHERE k = $1",
    "own-function-in-filter": "SELECT v FROM t WHERE k = $1 AND plus_one(v) > 0",
    "own-function-in-key": "SELECT v FROM t WHERE k = plus_one($1)",
    "own-function-in-limit": "SELECT v FROM t WHERE k = $1 LIMIT plus_one($1)",
    "stable-built-in": "SELECT to_jsonb(v) FROM t WHERE k = $1",
    "volatile-built-in": "SELECT random() < 2 FROM t WHERE k = $1",
    "hash-partition-test": "SELECT satisfies_hash_partition('hashed'::regclass, 2, 0, v) FROM t"
    " WHERE k = $1",
    "subquery": "SELECT v FROM t WHERE k = (SELECT $1::int)",
    "row-lock": "SELECT v FROM t WHERE k = $1 FOR KEY SHARE",
    "with-ties": "SELECT a FROM t WHERE a >= $1 ORDER BY a FETCH FIRST 1 ROW WITH TIES",
    "aggregate": "SELECT sum(v) FROM t WHERE k = $1",
    "join": "SELECT s.v FROM t JOIN stored s ON s.k = t.v WHERE t.k = $1",
    "set-returning": "SELECT generate_series(1, a) FROM t WHERE k = $1",
    "writing-cte": "WITH w AS (DELETE FROM unlogged WHERE k = -1) SELECT v FROM t WHERE k = $1",
    "hash-index": "SELECT v FROM hash_indexed WHERE k = $1",
    "catalog": "SELECT typname FROM pg_type WHERE oid = $1::int + 20",
}


@pytest.fixture(scope="module", autouse=True)
def tables(load_module):
    load_module("""
        CREATE TYPE mood AS ENUM ('low', 'high');
        CREATE TYPE pair AS (x int, y int);
        CREATE DOMAIN positive AS int CHECK (VALUE > 0);
        CREATE FUNCTION plus_one(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
            AS 'BEGIN RETURN $1 + 1; END';
        CREATE FUNCTION own_abs(int) RETURNS int IMMUTABLE STRICT LANGUAGE internal AS 'int4abs';
        CREATE TABLE t AS
            SELECT g AS k, g * 10 AS v, g % 10 AS a, nullif(g / 10, 3) AS b, 'n' || g AS note,
                   ('n' || g)::name AS label, 'low'::mood AS mood, (g, 1)::pair AS pair,
                   timestamptz '2020-01-01' + g * interval '1 hour' AS at,
                   (SELECT string_agg(md5(n::text), '') FROM generate_series(g, 500) n
                    WHERE g < 4) AS body
            FROM generate_series(1, 2000) g;
        CREATE UNIQUE INDEX ON t (k);
        CREATE INDEX ON t (a, b);
        CREATE INDEX ON t (note);
        CREATE INDEX ON t (label);
        CREATE INDEX ON t (upper(note));
        CREATE INDEX ON t (v) WHERE a = 1;
        CREATE VIEW doubled AS SELECT k, v * 2 AS double FROM t;
        CREATE MATERIALIZED VIEW stored AS SELECT k, v FROM t;
        CREATE INDEX ON stored (k);
        CREATE UNLOGGED TABLE unlogged AS SELECT k, v FROM t;
        CREATE INDEX ON unlogged (k);
        CREATE TABLE hash_indexed AS SELECT k, v FROM t;
        CREATE INDEX ON hash_indexed USING hash (k);
        CREATE TABLE hashed (k int PRIMARY KEY, v int) PARTITION BY HASH (k);
        CREATE TABLE part PARTITION OF hashed FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        INSERT INTO hashed SELECT k, v FROM t""")


@pytest.fixture(scope="module")
def sessions(shared_server, module_database):
    """One connection with pg_stride on, and one with it off."""
    with (
        shared_server.connect(module_database) as ours,
        shared_server.connect(module_database) as stock,
    ):
        set_all(ours, GENERIC_INDEX_SCANS)
        set_all(stock, {**GENERIC_INDEX_SCANS, **STOCK})
        yield ours, stock


def observe(db, statement):
    """A statement's rows, the locks that it leaves, and what it adds to the statistics."""
    with db.transaction():
        before = rows(db, STATISTICS)
        result = text_rows(db, statement)
        added = {
            name: [new - old for old, new in zip(olds, news, strict=True)]
            for (name, *olds), (_, *news) in zip(before, rows(db, STATISTICS), strict=True)
        }
        return result, rows(db, LOCKS), {name: each for name, each in added.items() if any(each)}


def compare(sessions, query, arguments, with_statistics=True):
    """Return how many of the executions resumed an executor."""
    ours, stock = sessions
    for db in sessions:
        db.execute("DISCARD PLANS")
        db.execute(f"DEALLOCATE ALL; PREPARE q AS {query}")
    before = resumptions(ours)
    for number, each in enumerate(arguments):
        statement = f"EXECUTE q({each})" if each else "EXECUTE q"
        actual, expected = observe(ours, statement), observe(stock, statement)
        # The first execution also plans.
        compared = slice(1 if number == 0 else 3 if with_statistics else 2)
        assert actual[compared] == expected[compared], statement
    return resumptions(ours) - before


@pytest.mark.parametrize("shape", SERVED)
def test_served(server, sessions, shape):
    query, arguments = SERVED[shape]
    # Before 17, stock counts a scan for each element of an array.
    with_statistics = server.major >= 17 or not re.search(r"k (IN|= ANY)", query)
    assert compare(sessions, query, arguments, with_statistics) == len(arguments) - 2
    assert [kept_executors(db) for db in sessions] == [1, 0]


@pytest.mark.parametrize("shape", DECLINED)
def test_declined(server, sessions, shape):
    assert compare(sessions, DECLINED[shape], ["1", "2", "3", "4"]) == 0
    assert kept_executors(sessions[0]) == 0


@pytest.fixture
def generic(module_db):
    set_all(module_db, GENERIC_INDEX_SCANS)
    return module_db


def count_resumed(db, statement, times=4):
    before = resumptions(db)
    for _ in range(times):
        db.execute(statement)
    return resumptions(db) - before


def test_custom_plans_and_unprepared_statements(generic):
    assert count_resumed(generic, "SELECT v FROM t WHERE k = 1") == 0
    generic.execute("PREPARE q AS SELECT v FROM t WHERE k = $1")
    generic.execute("SET plan_cache_mode = force_custom_plan")
    assert count_resumed(generic, "EXECUTE q(1)") == 0
    assert kept_executors(generic) == 0


def test_default_settings_serve_the_generic_plan(module_db):
    module_db.execute("PREPARE q AS SELECT v FROM t WHERE k = $1")
    assert count_resumed(module_db, "EXECUTE q(1)", 10) == 10 - 5 - 2


def test_plan_compiled_just_in_time(generic):
    generic.execute("SET jit = on; SET jit_above_cost = 0")
    generic.execute("PREPARE q AS SELECT v + 1 FROM t WHERE k = $1")
    assert count_resumed(generic, "EXECUTE q(1)") == 0


def test_explain_measures_an_executor_of_its_own(generic):
    generic.execute("PREPARE q AS SELECT v FROM t WHERE k = $1")
    assert count_resumed(generic, "EXECUTE q(1)") == 2
    assert count_resumed(generic, "EXPLAIN EXECUTE q(1)") == 0
    for _ in range(3):
        (explained,) = value(generic, "EXPLAIN (ANALYZE, FORMAT JSON) EXECUTE q(1)")
        assert (explained["Plan"]["Actual Rows"], explained["Plan"]["Actual Loops"]) == (1, 1)
    assert count_resumed(generic, "EXECUTE q(1)") == 4


def test_temporary_table(generic):
    generic.execute("CREATE TEMP TABLE mine AS SELECT k, v FROM t; CREATE INDEX ON mine (k)")
    generic.execute("PREPARE q AS SELECT v FROM mine WHERE k = $1")
    before = resumptions(generic)
    assert [value(generic, f"EXECUTE q({k})") for k in (1, 2, 900, 4)] == [10, 20, 9000, 40]
    generic.execute("BEGIN; EXECUTE q(1)")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="temporary objects"):
        generic.execute("PREPARE TRANSACTION 'short'")
    assert resumptions(generic) - before == 3
    generic.execute("DISCARD TEMP")


def test_each_execution_chooses_its_engine(generic):
    """Near a change of the clocks, a timestamp's comparison with a timestamptz is left to stock."""
    db = generic
    db.execute("CREATE TEMP TABLE times AS SELECT k, at FROM t; CREATE INDEX ON times (at)")
    db.execute("SET timezone = 'America/New_York'")
    query = "SELECT k FROM times WHERE at <= $1::timestamp ORDER BY at DESC LIMIT 1"
    db.execute(f"PREPARE q AS {query}")
    before = resumptions(db)
    for moment, falls_back in [("2020-01-10", 0), ("2020-03-08 02:30", 1)] * 3:
        with counting(db) as grown:
            found = value(db, f"EXECUTE q('{moment}')")
        assert (grown["scans"], grown["fallback_scans"]) == (1 - falls_back, falls_back)
        assert found == value(db, f"SELECT max(k + 0) FROM t WHERE at <= '{moment}'::timestamp")
    assert resumptions(db) - before == 4
    db.execute("DISCARD TEMP")


@pytest.mark.parametrize("name", ["pg_stride.enabled", "pg_stride.enable_short_statements"])
def test_switching_off(generic, name):
    verdicts = """
        SELECT DISTINCT short_statements, why_not_short_statements FROM pg_stride_indexes
        WHERE relid = 't'::regclass"""
    generic.execute("PREPARE q AS SELECT v FROM t WHERE k = $1")
    assert count_resumed(generic, "EXECUTE q(1)") == 2
    assert rows(generic, verdicts) == [(True, None)]
    generic.execute(f"SET {name} = off")
    assert count_resumed(generic, "EXECUTE q(1)") == 0
    assert rows(generic, verdicts) == [(False, f"{name} is off")]
    generic.execute(f"RESET {name}")
    assert count_resumed(generic, "EXECUTE q(1)") >= 2


def test_reset_reaches_another_backends_counts(server, module_database, generic):
    generic.execute("PREPARE q AS SELECT v FROM t WHERE k = $1")
    assert count_resumed(generic, "EXECUTE q(1)") == 2
    with server.connect(module_database) as other:
        other.execute("SELECT pg_stride_reset()")
        assert resumptions(other) == 0
        generic.execute("EXECUTE q(1)")
        assert resumptions(other) == 1

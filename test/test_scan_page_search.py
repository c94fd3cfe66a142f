"""Each value of pg_stride.page_search, with the key cache off so that nothing else guesses."""

import pytest

from support.counters import counting
from support.oracles import assert_same_results
from support.queries import text_rows, value
from support.settings import PLAIN, force
from support.tables import create_integer_class

STRATEGIES = ["auto", "binary", "fibonacci", "interpolation", "exponential"]

# Keys as a function of g, from 1 to 900.
DISTRIBUTIONS = {
    "even": "g * 2",
    "duplicates": "CASE WHEN g BETWEEN 200 AND 750 THEN 2000 ELSE g / 7 * 50 END",
    "geometric": "g + 1.048 ^ g",
    "outliers": "CASE g WHEN 1 THEN -9223372036854775807 WHEN 900 THEN 9223372036854775806"
    " ELSE g END",
    "nulls": "CASE WHEN g % 3 > 0 THEN g END",
}
INDEXES = {"up": "k", "down": "k DESC", "pair": "k, id"}

# Leaves of every size up to just past two Fibonacci numbers, and past the fewest to interpolate.
SMALL_SIZES = range(1, 36)


def boundaries(table):
    """A query that lands before and after each key and each gap, from both sides."""
    searches = [("=", "k"), ("=", "k DESC"), (">", "k"), ("<", "k DESC")]
    columns = ", ".join(
        f"(SELECT id FROM {table} WHERE k {operator} p ORDER BY {order} LIMIT 1)"
        for operator, order in searches
    )
    return f"SELECT p, {columns} FROM unnest((SELECT keys FROM probes WHERE name = '{table}')) p"


@pytest.fixture(scope="module")
def queries(shared_server, module_database):
    tables = {
        f"{name}_{shape}": (key, 900, columns)
        for name, key in DISTRIBUTIONS.items()
        for shape, columns in INDEXES.items()
    }
    tables |= {f"small_{size}": ("g * 2", size, "k") for size in SMALL_SIZES}
    with shared_server.connect(module_database) as db:
        db.execute("CREATE TABLE probes (name text, keys int8[])")
        for table, (key, size, columns) in tables.items():
            db.execute(f"""
                CREATE TABLE {table} AS
                    SELECT g AS id, ({key})::int8 AS k FROM generate_series(1, {size}) g;
                CREATE INDEX ON {table} ({columns}) WITH (deduplicate_items = off);
                INSERT INTO probes SELECT '{table}', array_agg(DISTINCT k + d)
                    FROM {table}, generate_series(-1, 1) d""")
        force(db, PLAIN)
        db.execute("SET pg_stride.enabled = off")
        return {query: text_rows(db, query) for query in map(boundaries, tables)}


def choose(db, strategy):
    force(db, PLAIN)
    db.execute(f"SET pg_stride.enable_key_cache = off; SET pg_stride.page_search = {strategy}")


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_boundary(module_db, queries, strategy):
    choose(module_db, strategy)
    with counting(module_db) as grown:
        for query, expected in queries.items():
            assert text_rows(module_db, query) == expected, query
    assert grown["scans"] == 4 * sum(map(len, queries.values()))
    assert grown["cache_hits"] == 0


@pytest.fixture(scope="module")
def deep(shared_server, module_database):
    """Three levels, whose pivots are truncated to one column, to two, or not at all."""
    with shared_server.connect(module_database) as db:
        db.execute("""
            CREATE TABLE deep AS SELECT g AS id, g / 100 * 2 AS a, g % 100 / 45 * 2 AS b
                FROM generate_series(0, 14999) g;
            CREATE INDEX ON deep (a, b) WITH (fillfactor = 10, deduplicate_items = off);
            CREATE EXTENSION pageinspect""")
        assert value(db, "SELECT level FROM bt_metap('deep_a_b_idx')") == 2


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_inner_pages(module_db, deep, strategy):
    choose(module_db, strategy)
    queries = [
        f"""SELECT (SELECT id FROM deep WHERE {condition} ORDER BY {order} LIMIT 1)
            FROM generate_series(-1, 300) x, generate_series(0, 4, {step}) y"""
        for condition, step in [("a = x", 5), ("a = x AND b = y", 2), ("a = x AND b > y", 3)]
        for order in ("a, b", "a DESC, b DESC")
    ]
    assert_same_results(module_db, queries, PLAIN)


def test_comparisons_are_logarithmic(db):
    """Only a comparison that is not inlined can be counted, and it cannot be interpolated."""
    db.execute("""
        CREATE FUNCTION counted(a int4, b int4) RETURNS int4 LANGUAGE plpgsql AS $$ BEGIN
            PERFORM set_config('test.calls', (current_setting('test.calls')::int + 1)::text, false);
            RETURN btint4cmp(a, b);
        END $$;
        SET test.calls = 0""")
    create_integer_class(db, "counted_ops", "counted")
    db.execute("CREATE TABLE t AS SELECT generate_series(1, 256) AS k")
    db.execute("CREATE INDEX ON t (k counted_ops)")

    def comparisons(strategy):
        choose(db, strategy)
        counts = []
        for key in range(1, 257, 15):
            db.execute("SET test.calls = 0")
            assert value(db, f"SELECT k FROM t WHERE k = {key}") == key
            counts.append(int(value(db, "SHOW test.calls")))
        return counts

    counts = {strategy: comparisons(strategy) for strategy in STRATEGIES}

    # Two more find where the matches end.
    assert max(counts["binary"]) <= 9 + 2
    assert max(counts["fibonacci"]) <= 12 + 2
    assert max(counts["exponential"]) <= 17 + 2
    assert counts["auto"] == counts["interpolation"] == counts["binary"] != counts["fibonacci"]
    assert counts["exponential"][0] < counts["binary"][0]

"""The cache of routes and digests: what it saves, what it keeps, and that it is never trusted.

Most tests load the library into a new connection, which gives them an empty cache of any size.
"""

import pytest

from support.counters import cache_usage, counting
from support.hooks import declare
from support.oracles import assert_same_results, assert_same_rows
from support.plans import buffers_of, executed_plan
from support.queries import rows, value
from support.settings import INDEX_ONLY, PLAIN, STOCK, force, settings
from support.tables import create_keys
from tools.server import throwaway_server

ROWS = 12000

# Keys as functions of g. Evenly spaced ones need only a line; the others need digests.
KEYS = {
    "dense": "g",
    "sparse": "g::int8 * 1000 + hashint4(g / 9) % 4000 * (g % 2)",
    "urls": "'https://example.org/catalogue/' || md5(g::text)",
}


def hit_rate(db, table, first=1, last=ROWS, *, step=7, times=1, key=None):
    """Look up keys that all exist, and return the share that the cache led to their leaf."""
    key = key or KEYS.get(table, "g")
    query = f"""
        SELECT bool_and(EXISTS (SELECT FROM {table} WHERE k = {key} OFFSET 0))
        FROM generate_series(1, {times}) n, generate_series({first} + n * 0, {last}, {step}) g"""
    with counting(db, f"{table}_k") as grown:
        assert value(db, query)
    assert grown["scans"] == times * len(range(first, last + 1, step))
    return grown["cache_hits"] / grown["scans"]


@pytest.fixture(scope="module")
def bare_server(postgres):
    with throwaway_server(postgres, {"autovacuum": "off", "shared_preload_libraries": ""}) as new:
        with new.connect() as db:
            db.execute("CREATE EXTENSION pg_stride; CREATE EXTENSION pg_buffercache")
            for name, key in KEYS.items():
                create_keys(db, name, ROWS, key)
            create_keys(db, "deep", ROWS, fillfactor=10)
        yield new


@pytest.fixture
def session(bare_server):
    with bare_server.connect() as db:
        db.execute("LOAD 'pg_stride'")
        force(db, INDEX_ONLY)
        yield db
    assert "leak" not in bare_server.log_text()


def test_cached_probe_pins_one_page(session):
    hit_rate(session, "deep", times=2)
    query = "SELECT k FROM deep WHERE k = 5010"
    visibility_map = 1
    assert buffers_of(executed_plan(session, query)) == 1 + visibility_map
    for switch in (STOCK, {"pg_stride.enable_key_cache": "off"}):
        with settings(session, switch):
            assert buffers_of(executed_plan(session, query)) == 3 + visibility_map


def test_cached_leaf_looks_hot(session):
    create_keys(session, "cooling", ROWS)
    hit_rate(session, "cooling", 1, 10, step=1)
    counts = """
        SELECT usagecount FROM pg_buffercache
        WHERE relfilenode = pg_relation_filenode('cooling_k')
        ORDER BY relblocknumber DESC LIMIT 1"""
    assert hit_rate(session, "cooling", 9000, 9000) == 0
    for expected in (1, 2, 3, 4, 5, 5):
        assert value(session, counts) == expected
        assert hit_rate(session, "cooling", 9000, 9000) == 1


@pytest.mark.parametrize(("table", "has_digests"), [("dense", False), ("urls", True)])
def test_cache_fills_as_pages_are_visited(session, table, has_digests):
    assert cache_usage(session, "used_bytes") == 0
    hit_rate(session, table)
    assert hit_rate(session, table) > 0.97
    assert cache_usage(session, "routes") > 0
    assert (cache_usage(session, "digests") > 0) == has_digests


def test_without_slot_guesses_there_are_only_routes(session):
    session.execute("SET pg_stride.enable_slot_guess = off")
    hit_rate(session, "urls")
    assert hit_rate(session, "urls") > 0.97
    assert cache_usage(session, "digests") == 0


def test_a_busy_changing_leaf_goes_without_a_digest_for_a_while(session):
    session.execute("CREATE TABLE busy AS SELECT g::numeric AS k FROM generate_series(1, 2000) g")
    session.execute("CREATE INDEX busy_k ON busy (k) WITH (fillfactor = 50)")

    def digests_after(probes):
        hit_rate(session, "busy", 100, 100, times=probes)
        return cache_usage(session, "digests")

    assert digests_after(20) == 1
    session.execute("INSERT INTO busy SELECT g + 0.5 FROM generate_series(1, 20) g")
    assert digests_after(20) == 1
    assert digests_after(100) == 0
    assert digests_after(2000) == 1


def test_hot_pages_keep_their_place_in_a_full_cache(session):
    session.execute("SET pg_stride.cache_size = '32kB'")
    hit_rate(session, "dense")

    # Together these want several times the cache, and outlast the time that protects an object.
    for _ in range(6):
        hit_rate(session, "urls", step=5)
        hit_rate(session, "sparse", step=5)
        assert hit_rate(session, "dense", step=50) > 0.97
    assert (
        0.8 * 32768
        < cache_usage(session, "used_bytes")
        <= cache_usage(session, "size_bytes")
        == 32768
    )


def test_idle_pages_give_way(session):
    session.execute("SET pg_stride.cache_size = '16kB'")
    hit_rate(session, "sparse", times=2)
    assert cache_usage(session, "used_bytes") > 0.8 * 16384
    assert hit_rate(session, "deep", last=3000) == 0
    hit_rate(session, "deep", last=3000, times=60)
    assert hit_rate(session, "deep", last=3000) > 0.9


@pytest.mark.parametrize("size", ["0", "1kB", "8kB", "9kB"])
def test_tiny_cache(session, size):
    session.execute(f"SET pg_stride.cache_size = '{size}'")
    for table in [*KEYS, "deep"]:
        hit_rate(session, table, step=11)
    assert cache_usage(session, "used_bytes") <= cache_usage(session, "size_bytes") <= 9 * 1024


CHANGES = {
    "splits": ["INSERT INTO changing SELECT g * 4 + 1 FROM generate_series(1, 12000) g"],
    "deleted-leaves": ["DELETE FROM changing WHERE k < 24000", "VACUUM changing"],
    "recycled-leaves": [
        "DELETE FROM changing WHERE k < 24000",
        "VACUUM changing",
        "SELECT txid_current()",
        "VACUUM changing",
        "INSERT INTO changing SELECT g * 4 + 1 FROM generate_series(6000, 12000) g",
    ],
    "reindex": ["ALTER INDEX changing_k SET (fillfactor = 40)", "REINDEX INDEX changing_k"],
    "truncate": [
        "TRUNCATE changing",
        "INSERT INTO changing SELECT g * 4 FROM generate_series(12000, 6000, -1) g",
    ],
}


@pytest.mark.parametrize("change", CHANGES)
def test_changed_pages_are_right_and_regain_their_hits(session, change):
    session.execute("DROP TABLE IF EXISTS changing")
    create_keys(session, "changing", ROWS, "g * 4")
    hit_rate(session, "changing", key="g * 4")
    for statement in CHANGES[change]:
        session.execute(statement)

    around = """
        SELECT ARRAY(SELECT k FROM changing WHERE k {} g ORDER BY k {} LIMIT 2)
        FROM generate_series(0, 48100, 61) g"""
    queries = [around.format(">=", "ASC"), around.format("<", "DESC")]
    assert_same_results(session, queries, INDEX_ONLY)
    assert hit_rate(session, "changing", 6000, key="g * 4") > 0.95


def test_root_split_under_a_warm_cache(session):
    session.execute("CREATE TABLE growing (k text); CREATE INDEX growing_k ON growing (k)")
    key = "lpad(g::text, 200, '0')"
    for last in (20, 400, 4000):
        session.execute(f"""
            INSERT INTO growing SELECT {key}
            FROM generate_series((SELECT count(*) + 1 FROM growing), {last}) g""")
        hit_rate(session, "growing", last=last, key=key)
    assert hit_rate(session, "growing", last=4000, key=key) > 0.9


def test_unlogged_index(session):
    create_keys(session, "fleeting", ROWS, "g * 2", persistence="UNLOGGED")
    hit_rate(session, "fleeting", key="g * 2")
    assert hit_rate(session, "fleeting", key="g * 2") > 0.97
    session.execute(f"INSERT INTO fleeting SELECT g * 2 + 1 FROM generate_series(1, {ROWS}) g")
    hit_rate(session, "fleeting", 2)
    assert hit_rate(session, "fleeting", 2) > 0.97


def test_temporary_index_is_not_cached(session):
    create_keys(session, "scratch", ROWS, persistence="TEMP")
    assert hit_rate(session, "scratch") == 0


def assert_survives_scrambling(db, fraction, seeds):
    queries = [
        f"""SELECT ARRAY(SELECT k FROM {table} WHERE k {operator} {key} ORDER BY k {order} LIMIT 2)
            FROM generate_series(0, {ROWS + 50}, 41) g"""
        for table, key in {**KEYS, "deep": "g"}.items()
        for operator, order in (("=", "ASC"), ("<", "DESC"))
    ]
    with settings(db, STOCK):
        expected = [rows(db, query) for query in queries]
    for seed in seeds:
        for table in [*KEYS, "deep"]:
            hit_rate(db, table, step=11)
        db.execute("SELECT scramble_cache(%s, %s)", [seed, fraction])
        with counting(db) as grown:
            assert [rows(db, query) for query in queries] == expected
        assert grown["cache_misses"] > 0
        assert cache_usage(db, "used_bytes") <= cache_usage(db, "size_bytes")


@pytest.mark.parametrize("fraction", [0.002, 0.05, 1.0])
def test_random_bytes_in_the_cache(session, fraction):
    session.execute("SET pg_stride.cache_size = '256kB'")
    declare(session, "scramble_cache")
    assert_survives_scrambling(session, fraction, seeds=range(3))
    for table in KEYS:
        hit_rate(session, table, times=6)
        assert hit_rate(session, table) > 0.9, table


def test_vector_and_portable_searches_agree(session):
    declare(session, "vectors")
    assert value(session, "SELECT vectors(1, 5000)") == 5000


def test_session_preload_gives_a_private_cache(bare_server):
    for _ in range(2):
        with bare_server.connect(options="-c session_preload_libraries=pg_stride") as db:
            force(db, PLAIN)
            assert rows(db, "SELECT shared, size_bytes, used_bytes FROM pg_stride_cache") == [
                (False, 4 * 1024 * 1024, 0)
            ]
            assert hit_rate(db, "dense") > 0.9


def test_leaves_that_are_evicted_between_visits_get_no_digests(make_server):
    server = make_server({"shared_buffers": "1MB", "pg_stride.cache_size": "2MB"})
    key = "lpad(g::text, 8, '0')"
    with server.connect() as db:
        create_keys(db, "cycled", ROWS, key, fillfactor=10)
        force(db, INDEX_ONLY)
        # One key on each of 300 leaves, in turn, through 128 buffers.
        assert hit_rate(db, "cycled", step=40, times=20, key=key) < 0.1
        assert cache_usage(db, "routes") > 0
        assert cache_usage(db, "digests") < 30

        assert hit_rate(db, "cycled", 1, 1600, step=40, times=20, key=key) > 0.8
        assert cache_usage(db, "digests") >= 30


def test_random_bytes_in_the_shared_cache(make_server):
    with make_server({"shared_buffers": "20MB"}).connect() as db:
        declare(db, "scramble_cache")
        assert cache_usage(db, "shared")
        for name, key in {**KEYS, "deep": "g"}.items():
            create_keys(db, name, ROWS, key)
        force(db, INDEX_ONLY)
        assert_survives_scrambling(db, 0.3, seeds=[1])


def test_shared_cache(make_server):
    server = make_server({"shared_buffers": "20MB"})
    with server.connect() as first, server.connect() as second:
        assert rows(first, "SELECT shared, size_bytes FROM pg_stride_cache") == [(True, 1 << 20)]
        create_keys(first, "dense", ROWS)
        force(first, INDEX_ONLY)
        force(second, INDEX_ONLY)
        hit_rate(first, "dense")
        assert hit_rate(second, "dense", 5000, 5000) == 1

    server.restart({"pg_stride.cache_size": 0})
    with server.connect() as db:
        force(db, PLAIN)
        assert hit_rate(db, "dense") == 0
        assert cache_usage(db, "size_bytes") == 0
        assert len(assert_same_rows(db, "SELECT k FROM dense WHERE k > 11990")) == 10
        assert "leaves no memory" in value(db, "SELECT min(why_not) FROM pg_stride_indexes")

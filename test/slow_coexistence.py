"""pg_stride beside extensions that hook the planner or the executor, in either load order.

Those that are tested with every kind of plan for partitions have files of their own.
"""

import pytest

from support.counters import counting
from support.neighbours import LOAD_ORDERS, add_debian_extension, preloading
from support.oracles import assert_same_rows
from support.partitions import create_partitioned, hashes
from support.plans import DISTINCT_SCAN, LAZY_SCAN, explain, is_lazy
from support.queries import installed_version, rows
from support.settings import STOCK, settings

PROBES = """
    SELECT count(*) FROM generate_series(1, 3000) g,
    LATERAL (SELECT FROM t WHERE a = g % 20 AND b = g OFFSET 0) found
"""
DISTINCT = "SELECT DISTINCT a FROM t ORDER BY a"
LAZY = "SELECT b FROM parted WHERE a = (SELECT 7) ORDER BY b"


@pytest.fixture(params=LOAD_ORDERS)
def beside(request, make_server):
    """A function that starts a server with another library, and connects to it."""

    def start(library, options=None):
        server = make_server({**preloading(library, request.param), **(options or {})})
        db = server.connect()
        request.addfinalizer(db.close)
        create_tables(db)
        return server, db

    return start


def create_tables(db):
    db.execute("""
        CREATE TABLE t AS SELECT g % 20 AS a, g AS b FROM generate_series(1, 50000) g;
        CREATE INDEX t_a_b ON t (a, b);
    """)
    create_partitioned(db, "parted", "a int, b int", "HASH (a)", hashes(64))
    db.execute("CREATE INDEX ON parted (a, b)")
    db.execute("INSERT INTO parted SELECT b % 500, b FROM t")
    db.execute("VACUUM ANALYZE")


def use_every_feature(db):
    assert assert_same_rows(db, PROBES) == [("3000",)]
    assert len(assert_same_rows(db, DISTINCT)) == 20
    assert len(assert_same_rows(db, LAZY, ours=False)) == 100
    assert DISTINCT_SCAN in explain(db, DISTINCT)
    assert is_lazy(db, LAZY)


@pytest.mark.parametrize("track", ["top", "all"])
def test_pg_stat_statements(beside, track):
    options = {"pg_stat_statements.track": track, "pg_stat_statements.track_planning": "on"}
    _, db = beside("pg_stat_statements", options)
    db.execute("CREATE EXTENSION pg_stat_statements")
    use_every_feature(db)
    recorded = "SELECT calls, rows FROM pg_stat_statements WHERE toplevel AND query LIKE %s"
    assert rows(db, recorded, ["SELECT DISTINCT a%"]) == [(2, 40)]
    assert rows(db, recorded, ["SELECT b FROM parted%"]) == [(2, 200)]


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_auto_explain(beside, log_format):
    switches = ("analyze", "buffers", "verbose", "nested_statements")
    server, db = beside("auto_explain", {f"auto_explain.log_{name}": "on" for name in switches})
    db.execute(f"SET auto_explain.log_min_duration = 0; SET auto_explain.log_format = {log_format}")
    use_every_feature(db)
    log = server.log_text()
    assert DISTINCT_SCAN in log
    assert LAZY_SCAN in log


def test_hypopg(postgres, beside):
    """A hypothetical index has no pages for us to examine, so it gets stock's plans."""
    add_debian_extension(postgres, "hypopg")
    _, db = beside("hypopg")
    db.execute("CREATE EXTENSION hypopg")
    use_every_feature(db)

    db.execute("DROP INDEX t_a_b")
    for table, columns in (("t", "a, b"), ("parted_7", "b")):
        db.execute(f"SELECT hypopg_create_index('CREATE INDEX ON {table} ({columns})')")
    assert "btree_t_a_b" in explain(db, "SELECT b FROM t WHERE a = 1 AND b = 21")
    for query in ("SELECT a FROM t WHERE b = 21", DISTINCT):
        with settings(db, STOCK):
            expected = explain(db, query)
        assert explain(db, query) == expected
    assert "parted" in explain(db, f"{LAZY} LIMIT 1")
    assert len(assert_same_rows(db, DISTINCT, ours=False)) == 20
    assert len(assert_same_rows(db, LAZY, ours=False)) == 100


def test_pg_partman(postgres, beside):
    add_debian_extension(postgres, "partman")
    _, db = beside("pg_partman_bgw")
    db.execute("""
        CREATE EXTENSION pg_partman;
        CREATE TABLE events (id bigint NOT NULL, note text) PARTITION BY RANGE (id);
        CREATE INDEX ON events (id);
        SET plan_cache_mode = force_generic_plan;
    """)
    version = installed_version(db, "pg_partman")
    native = ", p_type => 'native'" if version < "5" else ""
    db.execute(f"""
        SELECT create_parent('public.events', 'id', p_interval => '100', p_premake => 40{native});
        UPDATE part_config SET retention = '4000', retention_keep_table = false;
        PREPARE find(bigint) AS SELECT id FROM events WHERE id = $1;
    """)
    use_every_feature(db)

    # Maintenance adds partitions ahead of the rows and drops old ones, under the cached plan.
    for top in (2000, 4000, 6000):
        db.execute(f"INSERT INTO events SELECT generate_series({top - 1999}, {top})")
        db.execute("SELECT run_maintenance()")
        assert is_lazy(db, "EXECUTE find(1)")
        assert rows(db, f"EXECUTE find({top})") == [(top,)]
        assert rows(db, "EXECUTE find(5)") == ([(5,)] if top <= 4000 else [])


def test_postgres_fdw_shards(make_server):
    """The remote side runs every query through a cursor."""
    shards = [make_server(), make_server()]
    with make_server().connect() as db:
        db.execute("""
            CREATE EXTENSION postgres_fdw;
            CREATE TABLE sharded (a int, b int) PARTITION BY LIST (a);
            SET pg_stride.lazy_partition_threshold = 1;
        """)
        for number, shard in enumerate(shards):
            with shard.connect() as remote:
                remote.execute(f"""
                    CREATE TABLE t AS SELECT {number} AS a, generate_series(1, 50000) AS b;
                    CREATE INDEX ON t (a, b);
                    ANALYZE t;
                """)
            db.execute(f"""
                CREATE SERVER s{number} FOREIGN DATA WRAPPER postgres_fdw OPTIONS
                    (host '{shard.directory}', port '5432', dbname 'postgres', fetch_size '7');
                CREATE USER MAPPING FOR CURRENT_USER SERVER s{number} OPTIONS (user 'postgres');
                CREATE FOREIGN TABLE shard_{number} PARTITION OF sharded FOR VALUES IN ({number})
                    SERVER s{number} OPTIONS (table_name 't');
            """)

        found = """
            SELECT a, b FROM (VALUES (0, 10), (1, 500), (0, 49990), (1, 10)) v(shard, low),
            LATERAL (SELECT * FROM sharded WHERE a = shard AND b > low AND b <= low + 20 OFFSET 0) r
        """
        with (
            shards[0].connect() as first,
            shards[1].connect() as second,
            counting(first) as on_first,
            counting(second) as on_second,
        ):
            spans = ((0, 11, 31), (1, 501, 521), (0, 49991, 50001), (1, 11, 31))
            expected = [(a, b) for a, low, high in spans for b in range(low, high)]
            assert sorted(rows(db, found)) == sorted(expected)
        assert on_first["scans"] >= 2
        assert on_second["scans"] >= 2

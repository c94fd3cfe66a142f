"""The views, pg_stride_reset, EXPLAIN's STRIDE option and the hint about preloading."""

import psycopg
import pytest
from psycopg import sql

from support.counters import counters, total_scans
from support.plans import executed_plan, explain
from support.queries import collect_notices, rows, value
from support.settings import (
    INDEX_ONLY,
    PLAIN,
    STOCK,
    each_scan_kind,
    force,
    prefer_parallel_scans,
    settings,
)
from support.tables import create_keys

PROBE = "SELECT k FROM t WHERE k = 1234"
FEATURES = (
    "accelerated",
    "inlined_comparison",
    "key_cache",
    "skip_scan",
    "distinct_scan",
    "prefetch",
)
QUIET = "ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF, BUFFERS OFF"


@pytest.fixture(scope="module", autouse=True)
def table(shared_server, module_database):
    with shared_server.connect(module_database) as db:
        create_keys(db, "t", 3000)


@pytest.fixture
def reader(module_db):
    """A connection as a role without privileges, in a transaction that is rolled back."""
    with module_db.transaction(force_rollback=True):
        module_db.execute("CREATE ROLE reader; SET ROLE reader")
        yield module_db


def test_counters_add_up_over_connections(db, connect):
    create_keys(db, "t", 3000)
    assert rows(db, "SELECT relid::regclass::text, schemaname, relname FROM pg_stat_stride") == [
        ("t", "public", "t")
    ]
    assert not any(counters(db, "t_k").values())
    for _ in range(3):
        with connect() as other:
            other.execute(f"{PROBE};" * 5)
    counted = counters(db, "t_k")
    assert counted["scans"] == counted["cache_hits"] + counted["cache_misses"] == 15
    assert counted["cache_hits"] > 0
    assert value(db, "SELECT last_fallback_reason FROM pg_stat_stride") is None


def test_a_copied_database_has_its_own_counters(server, database):
    with server.connect(database) as db:
        create_keys(db, "t", 3000)
        db.execute(PROBE)
    with server.connect() as admin:
        admin.execute(f"CREATE DATABASE twin TEMPLATE {database} STRATEGY file_copy")
        with server.connect("twin") as twin, server.connect(database) as db:
            assert (counters(db, "t_k")["scans"], counters(twin, "t_k")["scans"]) == (1, 0)
        admin.execute("DROP DATABASE twin WITH (FORCE)")


def test_dropped_indexes_give_up_their_counters(make_server):
    """Without preloading there is room for 1,024 indexes, so these fill it."""
    with make_server(preload=False).connect() as db:
        db.execute("LOAD 'pg_stride'; CREATE TEMP TABLE t (k int)")
        force(db, PLAIN)
        db.execute("""
            DO $$ BEGIN
                FOR n IN 1..1300 LOOP
                    DROP INDEX IF EXISTS t_k;
                    CREATE INDEX t_k ON t (k);
                    PERFORM FROM t WHERE k = 1;
                    ASSERT (SELECT scans FROM pg_stride_index_counters(to_regclass('t_k'))) = 1;
                    COMMIT;
                END LOOP;
            END $$""")
        assert total_scans(db) == 1300


def test_reset(module_db):
    module_db.execute(PROBE)
    assert counters(module_db, "t_k")["scans"] > 0
    module_db.execute("SELECT pg_stride_reset()")
    assert not any(counters(module_db, "t_k").values())
    module_db.execute(PROBE)
    assert counters(module_db, "t_k")["scans"] == 1


def test_anyone_may_read_the_views(reader):
    for view in ("pg_stat_stride", "pg_stride_indexes", "pg_stride_cache"):
        assert len(rows(reader, f"TABLE {view}")) == 1


def test_reset_needs_a_grant(reader):
    with pytest.raises(psycopg.errors.InsufficientPrivilege), reader.transaction():
        reader.execute("SELECT pg_stride_reset()")
    reader.execute(f"RESET ROLE; {PROBE}; GRANT EXECUTE ON FUNCTION pg_stride_reset TO reader")
    reader.execute("SET ROLE reader; SELECT pg_stride_reset()")
    assert counters(reader, "t_k")["scans"] == 0


def features(db, index):
    """The features that do not apply to an index, and why."""
    query = f"SELECT why_not, {', '.join(FEATURES)} FROM pg_stride_indexes WHERE indexrelname = %s"
    ((why_not, *applies),) = rows(db, query, [index])
    return {name for name, on in zip(FEATURES, applies, strict=True) if not on}, why_not


@pytest.mark.parametrize(
    ("persistence", "columns", "missing", "why_not"),
    [
        ("", "a, b", set(), None),
        ("UNLOGGED", "b DESC, a", set(), None),
        ("", "a", {"skip_scan"}, "a single key column leaves none to skip"),
        (
            "TEMP",
            "a, b",
            {"key_cache", "prefetch"},
            "temporary indexes are not kept in the key cache; temporary indexes are not read ahead",
        ),
        (
            "",
            "a, span",
            {"inlined_comparison"},
            "column span is compared by its operator class's function",
        ),
        (
            "",
            "span, a",
            {"inlined_comparison", "key_cache"},
            "column span is compared by its operator class's function; "
            "the key cache does not know the order of column span",
        ),
    ],
)
def test_features_of_an_index(module_db, persistence, columns, missing, why_not):
    with module_db.transaction(force_rollback=True):
        module_db.execute(f"CREATE {persistence} TABLE u (a int, b text, span interval)")
        module_db.execute(f"CREATE INDEX i ON u ({columns})")
        assert features(module_db, "i") == (missing, why_not)


@pytest.mark.parametrize(
    ("switch", "missing"),
    [
        ("enabled", set(FEATURES)),
        ("enable_key_cache", {"key_cache"}),
        ("enable_skip_scan", {"skip_scan"}),
        ("enable_distinct_scan", {"distinct_scan"}),
        ("enable_prefetch", {"prefetch"}),
    ],
)
def test_features_follow_the_settings(module_db, switch, missing):
    with module_db.transaction(force_rollback=True):
        module_db.execute(f"CREATE INDEX i ON t (k, k); SET pg_stride.{switch} = off")
        assert features(module_db, "i") == (missing, f"pg_stride.{switch} is off")


def test_indexes_that_cannot_be_read(db, connect):
    db.execute("CREATE TABLE u AS VALUES (1), (1)")
    with pytest.raises(psycopg.errors.UniqueViolation):
        db.execute("CREATE UNIQUE INDEX CONCURRENTLY unfinished ON u (column1)")
    connect().execute("CREATE TEMP TABLE theirs (k int PRIMARY KEY)")
    assert features(db, "unfinished") == (set(FEATURES), "the index is not valid")
    assert features(db, "theirs_pkey") == (set(FEATURES), "the index belongs to another session")


def test_only_the_users_btrees_are_listed(module_db):
    with module_db.transaction(force_rollback=True):
        module_db.execute("""
            CREATE TABLE parent (k int PRIMARY KEY, body text) PARTITION BY LIST (k);
            CREATE TABLE child PARTITION OF parent DEFAULT;
            CREATE INDEX ON child USING hash (k)""")
        for view in ("pg_stat_stride", "pg_stride_indexes"):
            listed = rows(module_db, f"SELECT indexrelname FROM {view} ORDER BY 1")
            assert listed == [("child_pkey",), ("t_k",)]


def test_features_of_what_is_no_index(module_db):
    for oid in ("0", "4294967295", "'t'::regclass", "'pg_stat_stride'::regclass"):
        assert value(module_db, f"SELECT accelerated FROM pg_stride_index_features({oid})") is None


def test_listing_keeps_no_locks(module_db):
    with module_db.transaction():
        assert len(rows(module_db, "TABLE pg_stride_indexes")) == 1
        assert rows(module_db, "SELECT mode FROM pg_locks WHERE relation = 't_k'::regclass") == []


@pytest.mark.parametrize(
    "name", ["two words", 'say "when"', "it's; --", "Заказы", "注文 📦", "order"]
)
def test_identifiers(module_db, name):
    db = module_db
    force(db, PLAIN)
    script = sql.SQL("""
        CREATE SCHEMA {0};
        CREATE TABLE {0}.{0} ({0} interval);
        CREATE INDEX {1} ON {0}.{0} ({0});
        SELECT FROM {0}.{0} WHERE {0} = '1 day'""")
    with db.transaction(force_rollback=True):
        db.execute(script.format(sql.Identifier(name), sql.Identifier(f"{name} index")))
        listed = "SELECT relname, indexrelname, scans FROM pg_stat_stride WHERE schemaname = %s"
        assert rows(db, listed, [name]) == [(name, f"{name} index", 1)]
        quoted = sql.Identifier(name).as_string(db)
        assert f"column {quoted} is compared" in features(db, f"{name} index")[1]


@each_scan_kind
@pytest.mark.parametrize("options", ["VERBOSE", QUIET, f"{QUIET}, FORMAT YAML"])
def test_default_explain_is_stocks(module_db, options, kind):
    force(module_db, kind)
    with settings(module_db, STOCK):
        expected = explain(module_db, PROBE, options=options)
    assert explain(module_db, PROBE, options=options) == expected


@pytest.fixture
def db18(module_db, postgres):
    if postgres.major < 18:
        pytest.skip("EXPLAIN takes an extension's options from 18 on")
    return module_db


def stride_lines(db, query, option="STRIDE"):
    lines = map(str.strip, explain(db, query, options=f"{QUIET}, {option}").splitlines())
    return [line for line in lines if line.startswith(("Stride", "Index Engine"))]


@each_scan_kind
def test_explain_as_text(db18, kind):
    force(db18, kind)
    db18.execute(f"{PROBE};" * 10)
    ours = ["Index Engine: pg_stride", "Stride Scans: 1", "Stride Cache Hits: 1"]
    assert stride_lines(db18, PROBE) == ours
    assert stride_lines(db18, PROBE, "STRIDE off") == []
    assert stride_lines(db18, f"{PROBE} AND (SELECT false)") == []
    with settings(db18, STOCK):
        assert stride_lines(db18, PROBE) == ["Index Engine: stock"]


def test_explain_as_json(db18):
    db18.execute("SET pg_stride.enable_key_cache = off")
    query = "SELECT (SELECT k FROM t WHERE k = g) FROM generate_series(1, 9) g"
    (node,) = executed_plan(db18, query, "STRIDE")["Plans"]
    assert node["Index Engine"] == "pg_stride"
    assert {name: count for name, count in node.items() if name.startswith("Stride")} == {
        "Stride Scans": 9,
        "Stride Fallback Scans": 0,
        "Stride Cache Hits": 0,
        "Stride Cache Misses": 0,
        "Stride Pages Skipped": 0,
        "Stride Pages Prefetched": 0,
        "Stride Heap Pages Prefetched": 0,
        "Stride Batched Probes": 0,
        "Stride Fused Rows": 0,
    }


def test_explain_gives_the_reason_for_stock(db18):
    force(db18, INDEX_ONLY)
    catalog = stride_lines(db18, "SELECT oid FROM pg_class WHERE oid = 1259")
    assert catalog == [
        "Index Engine: stock",
        "Stride Fallback Reason: system catalog or TOAST index",
    ]


def test_explain_shows_a_parallel_scan_as_ours(db18):
    force(db18, INDEX_ONLY)
    prefer_parallel_scans(db18, workers=2)
    query = "SELECT count(*) FROM t WHERE k > 100"
    assert "Parallel Index Only Scan" in explain(db18, query)
    assert stride_lines(db18, query)[0] == "Index Engine: pg_stride"
    db18.execute("SET parallel_leader_participation = off")
    assert stride_lines(db18, query) == ["Index Engine: chosen by each worker"]


def test_explain_option_needs_analyze(db18):
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="STRIDE requires ANALYZE"):
        db18.execute(f"EXPLAIN (STRIDE) {PROBE}")


def hints_from(server, script, **options):
    with server.connect(**options) as db:
        hints = collect_notices(db, lambda notice: notice.message_hint)
        db.execute(script)
    return hints


def test_hint_when_not_preloaded(make_server):
    server = make_server(preload=False)
    hint = ['Add pg_stride to "shared_preload_libraries" and restart the server.']
    assert hints_from(server, "DROP EXTENSION pg_stride; CREATE EXTENSION pg_stride") == hint
    assert hints_from(server, "CREATE TABLE t (k int PRIMARY KEY)") == []
    for view in ("pg_stat_stride", "pg_stride_indexes", "pg_stride_cache"):
        assert hints_from(server, f"TABLE {view}; TABLE {view}") == hint
    per_session = "-c session_preload_libraries=pg_stride"
    assert hints_from(server, "TABLE pg_stat_stride", options=per_session) == []


def test_no_hint_when_preloaded(server):
    script = "BEGIN; CREATE EXTENSION pg_stride; TABLE pg_stride_cache; ROLLBACK"
    assert hints_from(server, script) == []

"""Which engine runs a scan: fallbacks and their reasons, and the settings."""

import psycopg
import pytest

from support.counters import counting, last_fallback
from support.oracles import assert_same_rows
from support.plans import explain
from support.queries import rows, value
from support.settings import (
    PLAIN,
    STOCK,
    each_scan_kind,
    force,
    settings,
)
from support.tables import create_integer_class

TABLE = "CREATE TABLE t AS SELECT generate_series(1, 3000) AS k"


def assert_falls_back(db, query, reason):
    with counting(db, "t_k_idx") as grown:
        result = assert_same_rows(db, query, ours=False)
    assert grown["scans"] == 0
    assert grown["fallback_scans"] > 0
    assert last_fallback(db, "t_k_idx") == reason
    return result


def test_on_conflict_reads_a_dirty_snapshot(db):
    db.execute(f"{TABLE}; CREATE UNIQUE INDEX ON t (k)")
    force(db, PLAIN)
    assert_same_rows(db, "SELECT k FROM t WHERE k = 7")
    with counting(db) as grown:
        assert rows(db, "INSERT INTO t VALUES (7), (0) ON CONFLICT DO NOTHING RETURNING k") == [
            (0,)
        ]
    assert (grown["scans"], grown["fallback_scans"]) == (0, 2)
    assert last_fallback(db, "t_k_idx") == "non-MVCC snapshot"


def test_exclusion_check_reads_a_dirty_snapshot(db):
    db.execute(f"{TABLE}; ALTER TABLE t ADD CONSTRAINT t_k_idx EXCLUDE (k WITH =)")
    force(db, PLAIN)
    assert_same_rows(db, "SELECT k FROM t WHERE k = 7")
    with counting(db) as grown:
        db.execute("INSERT INTO t VALUES (0)")
    assert (grown["scans"], grown["fallback_scans"]) == (0, 1)
    assert last_fallback(db, "t_k_idx") == "non-MVCC snapshot"
    with pytest.raises(psycopg.errors.ExclusionViolation):
        db.execute("INSERT INTO t VALUES (7)")


def test_upsert_shares_an_index_with_our_scan(db):
    db.execute(f"{TABLE}; CREATE UNIQUE INDEX ON t (k)")
    force(db, PLAIN)
    upsert = "INSERT INTO t SELECT k + 5 FROM t WHERE k > 2990 ON CONFLICT DO NOTHING"
    with counting(db) as grown:
        assert db.execute(upsert).rowcount == 5
    assert (grown["scans"], grown["fallback_scans"]) == (1, 10)
    assert last_fallback(db, "t_k_idx") == "non-MVCC snapshot"


def test_planners_look_at_extreme_values_is_not_counted(db):
    db.execute(f"{TABLE}; CREATE INDEX ON t (k); ANALYZE t")
    assert_same_rows(db, "SELECT k FROM t WHERE k = 7")
    with counting(db) as grown:
        explain(db, "SELECT k FROM t WHERE k > 2999")
    assert not any(grown.values())


@each_scan_kind
def test_incomplete_operator_family(module_db, kind):
    """The family compares int4 with int2 and with int8, but not those two with each other."""
    db = module_db
    with db.transaction(force_rollback=True):
        create_integer_class(db, "gappy", "btint4cmp")
        db.execute(f"""
            CREATE FUNCTION opaque(int4, int2) RETURNS int4 RETURN btint42cmp($1, $2);
            ALTER OPERATOR FAMILY gappy USING btree ADD
                OPERATOR 5 > (int4, int2), FUNCTION 1 opaque(int4, int2),
                OPERATOR 5 > (int4, int8), FUNCTION 1 btint48cmp(int4, int8);
            {TABLE}; CREATE INDEX ON t (k gappy DESC)""")
        force(db, kind)
        assert len(assert_same_rows(db, "SELECT k FROM t WHERE k > 2990::int8")) == 10
        query = "SELECT k FROM t WHERE k > 2990::int8 AND k > 2995::int2"
        reason = "operator family lacks a cross-type comparison"
        assert len(assert_falls_back(db, query, reason)) == 5


def test_stock_skips_when_we_may_not(db, postgres):
    """18 plans for its own skip scan, so filtering the whole index would be far slower."""
    db.execute("CREATE TABLE t AS SELECT g % 3 AS a, g AS k FROM generate_series(1, 3000) g")
    db.execute("CREATE INDEX t_k_idx ON t (a, k); SET pg_stride.enable_skip_scan = off")
    force(db, PLAIN)
    query = "SELECT a FROM t WHERE k = 7"
    if postgres.major >= 18:
        reason = "pg_stride.enable_skip_scan is off, and stock code can skip"
        assert assert_falls_back(db, query, reason) == [("1",)]
    else:
        assert assert_same_rows(db, query) == [("1",)]


ZONE_REASON = "timestamp compared with timestamptz where the time zone may change"


@each_scan_kind
@pytest.mark.parametrize("order", ["ASC", "DESC"])
@pytest.mark.parametrize(
    ("column", "argument"), [("timestamp", "timestamptz"), ("timestamptz", "timestamp")]
)
def test_hour_that_the_time_zone_skips(module_db, postgres, column, argument, order, kind):
    """02:30 sorts before 03:00 but compares as 03:30. Rescans far from that night are ours."""
    if column == "timestamp" and postgres.has_assertions:
        pytest.skip("stock's own assertions fail where comparisons disagree with the index")
    db = module_db
    force(db, kind)
    with db.transaction(force_rollback=True):
        db.execute(f"""
            SET LOCAL timezone = 'America/New_York';
            CREATE TABLE t AS SELECT g::{column} AS k
                FROM generate_series(timestamp '2024-03-10', '2024-03-10 06:00', '2 min') g;
            CREATE INDEX ON t (k {order}) WITH (fillfactor = 10)""")
        query = f"""
            SELECT (SELECT count(*) FROM t WHERE k < x AND k > '2024-02-01'::{column}),
                   (SELECT count(*) FROM t WHERE k = x)
            FROM generate_series(0, 59) g, CAST(
                timestamp '2024-03-10 02:00' + g * interval '2 min' + g % 3 * interval '9 days'
                AS {argument}) x"""
        with counting(db) as grown:
            assert_same_rows(db, query, ours=False)
        assert (grown["scans"], grown["fallback_scans"]) == (80, 40)
        assert last_fallback(db, "t_k_idx") == ZONE_REASON

        times = f"'{{2024-03-10 02:30, 2024-03-10 03:10}}'::{argument}[]"
        assert assert_falls_back(db, f"SELECT k FROM t WHERE k = ANY ({times})", ZONE_REASON)


@pytest.mark.parametrize(
    ("column", "condition"),
    [
        ("date", "k = timestamptz '2011-12-31 00:00+14' AND x <= 5"),
        ("timestamptz", "k = ANY ('{2011-12-30, 2011-12-31}'::date[]) AND x <= 5"),
    ],
)
def test_day_that_the_time_zone_skips(db, postgres, column, condition):
    """Samoa had no 30 December 2011, so that date and the next are one instant."""
    if column == "timestamptz" and postgres.has_assertions:
        pytest.skip("stock's own assertions fail where two elements equal one entry")
    db.execute(f"""
        SET timezone = 'Pacific/Apia';
        CREATE TABLE t AS SELECT (date '2011-12-28' + i)::{column} AS k, x
            FROM generate_series(0, 5) i, generate_series(1, 10) x;
        CREATE INDEX t_k_idx ON t (k, x)""")
    force(db, PLAIN)
    found = assert_falls_back(db, f"SELECT x FROM t WHERE {condition}", ZONE_REASON)
    assert {int(x) for (x,) in found} == {1, 2, 3, 4, 5}
    assert assert_same_rows(db, f"SELECT x FROM t WHERE {condition.replace('2011', '2012')}") == []


def test_old_snapshot_threshold(make_server, postgres):
    if postgres.major >= 17:
        pytest.skip("17 removed old_snapshot_threshold")
    with make_server({"old_snapshot_threshold": "1h"}).connect() as db:
        db.execute(f"{TABLE}; CREATE INDEX ON t (k)")
        force(db, PLAIN)
        reason = "old_snapshot_threshold is enabled"
        assert assert_falls_back(db, "SELECT k FROM t WHERE k = 7", reason) == [("7",)]
        assert rows(db, "SELECT accelerated, why_not FROM pg_stride_indexes") == [(False, reason)]


@pytest.fixture(scope="module")
def descending(load_module):
    """Stock rewrites the scan keys of a DESC column in place."""
    load_module("CREATE TABLE d AS SELECT generate_series(1, 3000) k; CREATE INDEX ON d (k DESC)")


@each_scan_kind
def test_engine_changes_between_rescans(module_db, descending, kind):
    db = module_db
    force(db, kind)
    query = """
        SELECT ARRAY(SELECT k FROM d WHERE k > 500 AND k <= g * 100 LIMIT 3)
        FROM generate_series(1, 30) g"""
    with settings(db, STOCK):
        expected = rows(db, query)
    actual = []
    with counting(db) as grown, db.transaction():
        db.execute(f"DECLARE c CURSOR FOR {query}")
        for turn in range(30):
            db.execute(f"SET LOCAL pg_stride.enabled = {turn % 3 != 1}")
            actual += rows(db, "FETCH c")
    assert actual == expected
    assert (grown["scans"], grown["fallback_scans"]) == (20, 0)


@pytest.mark.parametrize("first", [True, False], ids=["begun-on", "begun-off"])
def test_open_scan_keeps_its_engine(module_db, descending, first):
    db = module_db
    force(db, PLAIN)
    assert_same_rows(db, "SELECT k FROM d WHERE k = 7")
    with counting(db) as grown, db.transaction():
        db.execute(f"SET LOCAL pg_stride.enabled = {first}")
        db.execute("DECLARE c CURSOR FOR SELECT k FROM d ORDER BY k")
        fetched = rows(db, "FETCH 500 FROM c")
        db.execute(f"SET LOCAL pg_stride.enabled = {not first}")
        fetched += rows(db, "FETCH ALL FROM c")
    assert fetched == [(k,) for k in range(1, 3001)]
    assert grown["scans"] == first


@each_scan_kind
@pytest.mark.parametrize(
    ("switch", "counter"), [("enabled", "scans"), ("enable_key_cache", "cache_hits")]
)
def test_settings_reach_prepared_statements(module_db, descending, switch, counter, kind):
    db = module_db
    force(db, kind)
    db.execute("SET plan_cache_mode = force_generic_plan")
    db.execute("PREPARE probe AS SELECT k FROM d WHERE k = $1")
    for _ in range(10):
        db.execute("EXECUTE probe(1234)")
    for on in (True, False, True):
        db.execute(f"SET pg_stride.{switch} = {on}")
        with counting(db) as grown:
            assert value(db, "EXECUTE probe(1234)") == 1234
        assert grown[counter] == on


@pytest.mark.parametrize(
    "change",
    [
        "REINDEX INDEX t_k_idx",
        "REINDEX INDEX CONCURRENTLY t_k_idx",
        "ALTER INDEX t_k_idx SET (fillfactor = 50)",
        "ALTER TABLE t ALTER k TYPE int8",
        "CLUSTER t USING t_k_idx",
        "BEGIN; TRUNCATE t; ROLLBACK",
    ],
)
def test_prepared_statement_stays_ours_after_ddl(module_db, change):
    db = module_db
    db.execute(f"{TABLE}; CREATE INDEX ON t (k)")
    force(db, PLAIN)
    db.execute("PREPARE probe AS SELECT count(*) FROM t WHERE k = 1234")
    db.execute("EXECUTE probe;" * 10)
    db.execute(change)
    with counting(db, "t_k_idx") as grown:
        assert value(db, "EXECUTE probe") == 1
    db.execute("DROP TABLE t")
    assert grown["scans"] == 1


@pytest.mark.parametrize(
    ("name", "setting", "explanation"),
    [
        ("page_search", "linear", "auto, binary, fibonacci, interpolation, exponential"),
        ("lazy_partition_threshold", "0", r"outside the valid range .*\(1 \.\. 2147483647\)"),
        ("cache_size", "-2", r"outside the valid range .*\(-1( kB)? \.\. \d+( kB)?\)"),
        ("cache_size", "1TB", r"outside the valid range .*\(-1( kB)? \.\. \d+( kB)?\)"),
        ("cache_size", "5 apples", "Valid units"),
        ("enabled", "perhaps", "requires a Boolean value"),
    ],
)
def test_bad_setting_is_refused_with_its_limits(module_db, name, setting, explanation):
    with pytest.raises(psycopg.errors.InvalidParameterValue, match=explanation):
        module_db.execute(f"ALTER SYSTEM SET pg_stride.{name} = '{setting}'")


def test_misspelt_setting_is_refused(module_db):
    with pytest.raises(psycopg.errors.InvalidName, match="reserved prefix"):
        module_db.execute("SET pg_stride.enable = off")


def test_anyone_may_set_all_but_memory_inserts_and_measuring(module_db):
    restricted = "SELECT name FROM pg_settings WHERE name ~ '^pg_stride' AND context <> 'user'"
    assert {name for (name,) in rows(module_db, restricted)} - {"pg_stride.test_pause"} == {
        "pg_stride.cache_size",
        "pg_stride.enable_insert",
        "pg_stride.max_statements",
        "pg_stride.track_statements",
        "pg_stride.control_fraction",
        "pg_stride.in_control_group",
    }

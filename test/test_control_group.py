"""The control group: who joins it, and that a member stays in it and runs stock code."""

import psycopg
import pytest

from support.counters import counting
from support.plans import explain
from support.queries import rows, value
from support.settings import INDEX_ONLY, force, prefer_parallel_scans
from support.tables import create_keys
from support.tracking import IN_CONTROL, RESET, TRACK, compare, only_tracked
from support.waiting import wait_until

PROBE = "SELECT k FROM t WHERE k = 1234"


@pytest.fixture(scope="module", autouse=True)
def _tables(shared_server, module_database):
    with shared_server.connect(module_database) as db:
        create_keys(db, "t", 20000)
        db.execute("CREATE ROLE application LOGIN; GRANT SELECT ON t TO application")
        yield
        db.execute("DROP OWNED BY application; DROP ROLE application")


@pytest.fixture
def share(module_db, module_database):
    """A function that sets the database's control_fraction. module_db is older, so no member."""

    def set_share(fraction):
        module_db.execute(
            f"ALTER DATABASE {module_database} SET pg_stride.control_fraction = {fraction}"
        )

    yield set_share
    module_db.execute(
        f"ALTER DATABASE {module_database} RESET ALL; ALTER ROLE application RESET ALL"
    )


@pytest.fixture
def joins(server, module_database):
    """A function that says whether one more connection is a member."""

    def connect_once(**options):
        with server.connect(module_database, **options) as db:
            return value(db, IN_CONTROL)

    return connect_once


@pytest.fixture
def member(server, module_database, share):
    share(1)
    with server.connect(module_database) as db:
        yield db


def assert_stock(db, observer):
    assert value(db, IN_CONTROL)
    with counting(observer) as grown:
        assert rows(db, PROBE) == [(1234,)]
    assert not any(grown.values())


def test_none_by_default(joins):
    assert not any(joins() for _ in range(10))


@pytest.mark.parametrize("fraction", [0, 1])
def test_none_or_all(share, joins, fraction):
    share(fraction)
    assert {joins() for _ in range(15)} == {bool(fraction)}


@pytest.mark.parametrize("fraction", [0.2, 0.5])
def test_any_run_of_connections_has_its_share(share, joins, fraction):
    share(fraction)
    members = [joins() for _ in range(50)]
    assert abs(sum(members) - 50 * fraction) <= 2
    for start in range(41):
        assert abs(sum(members[start : start + 10]) - 10 * fraction) <= 1
    # Two pools that connect in turn.
    for pool in (members[::2], members[1::2]):
        assert abs(sum(pool) - 25 * fraction) <= 3


@pytest.mark.parametrize(("database_share", "role_share"), [(0, 1), (1, 0)])
def test_a_role_has_its_own_share(module_db, share, joins, database_share, role_share):
    share(database_share)
    module_db.execute(f"ALTER ROLE application SET pg_stride.control_fraction = {role_share}")
    assert (joins(), joins(user="application")) == (database_share, role_share)


@pytest.mark.parametrize("fraction", [-0.1, 1.1, "NaN"])
def test_share_out_of_range(module_db, fraction):
    with pytest.raises(psycopg.errors.InvalidParameterValue):
        module_db.execute(f"SET pg_stride.control_fraction = '{fraction}'")


@pytest.mark.parametrize(
    "statement",
    [
        "DISCARD ALL",
        "RESET ALL",
        "RESET pg_stride.in_control_group",
        "SET pg_stride.enabled = on",
        "SET pg_stride.enabled = off; RESET pg_stride.enabled",
        "SET pg_stride.control_fraction = 0",
        "BEGIN; SET pg_stride.enabled = off; ROLLBACK",
        "SET SESSION AUTHORIZATION application",
        f"SELECT pg_stride_compare('{PROBE}')",
    ],
)
def test_a_member_stays(member, module_db, statement):
    member.execute(statement)
    assert_stock(member, module_db)


@pytest.mark.parametrize("name", ["in_control_group", "control_fraction", "track_statements"])
def test_only_a_superuser_may_choose(server, module_database, module_db, share, name):
    share(1)
    with server.connect(module_database, user="application") as db:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            db.execute(f"SET pg_stride.{name} = 0")
        assert_stock(db, module_db)
    with pytest.raises(psycopg.OperationalError, match="permission denied to set"):
        server.connect(module_database, user="application", options=f"-c pg_stride.{name}=0")


def test_a_reload_moves_nobody(make_server):
    server = make_server()

    def reload(db, fraction):
        db.execute(f"ALTER SYSTEM SET pg_stride.control_fraction = {fraction}")
        db.execute("SELECT pg_reload_conf()")
        wait_until(lambda: value(db, "SHOW pg_stride.control_fraction") == str(fraction))

    with server.connect() as older:
        reload(older, 1)
        with server.connect() as newer:
            assert (value(older, IN_CONTROL), value(newer, IN_CONTROL)) == (False, True)
            reload(newer, 0)
            assert (value(older, IN_CONTROL), value(newer, IN_CONTROL)) == (False, True)
        with server.connect() as newest:
            assert not value(newest, IN_CONTROL)


def test_workers_follow_their_leader(member, module_db):
    query = "SELECT count(*) FROM t WHERE k > 0"
    for db in (member, module_db):
        force(db, INDEX_ONLY)
        prefer_parallel_scans(db, workers=2)
        db.execute("SET parallel_leader_participation = off")
        with counting(module_db) as grown:
            assert "Workers Launched: 2" in explain(db, query, options="ANALYZE")
        assert any(grown.values()) == (db is module_db)


def test_the_view_of_indexes_gives_the_reason(member):
    reasons = "SELECT accelerated, why_not, why_not_short_statements FROM pg_stride_indexes"
    assert rows(member, reasons) == [(False, *["this connection is in the control group"] * 2)]
    member.execute("SET pg_stride.enabled = off")
    assert rows(member, reasons) == [(False, *["pg_stride.enabled is off"] * 2)]


def test_compare_still_has_two_sides(member, module_db):
    member.execute("SET ROLE application")
    with counting(module_db) as grown:
        assert "index_scan" in compare(member, PROBE, 3, prepared=False)["features"]
    assert grown["scans"] == 4
    with pytest.raises(psycopg.errors.DivisionByZero):
        compare(member, "SELECT 1 / (NOT current_setting('pg_stride.enabled')::bool)::int")
    assert_stock(member, module_db)


def test_calls_count_for_their_group(member, module_db):
    member.execute(TRACK)
    module_db.execute(RESET)
    member.execute(f"{PROBE}; {PROBE}; SET pg_stride.enabled = off; {PROBE}")
    row = only_tracked(module_db)
    assert (row["calls"], row["mean_ms"], row["control_calls"], row["features"]) == (0, None, 2, [])
    module_db.execute(f"{TRACK}; {PROBE}; RESET pg_stride.track_statements")
    row = only_tracked(module_db)
    assert (row["calls"], row["control_calls"]) == (1, 2)
    assert "index_scan" in row["features"]

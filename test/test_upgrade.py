"""Upgrades: of the extension from each released version, and of the ICU under the server."""

import hashlib
import re
from pathlib import Path

import psycopg
import pytest

from support.counters import total_scans
from support.oracles import assert_same_rows
from support.queries import collect_notices, installed_version, rows, value
from support.tables import create_primary_keys
from tools.system import CHECKOUT, require_programs, run

NEWEST = "1.1"

# Databases were made from these scripts, so a change belongs in a new version.
RELEASED = {"1.0": "4780d9b851e71a53577f74730ebe7b5c6764f6dbaee7b5f9c1b8414c0a1a3cb6"}

VIEWS = ["pg_stat_stride", "pg_stride_btrees", "pg_stride_cache", "pg_stride_indexes"]
ARGUMENTS_BY_FUNCTION = {
    "pg_stride_cache_usage": "",
    "pg_stride_compare": "'SELECT k FROM t WHERE k = 7', 1",
    "pg_stride_index_counters": "'t_pkey'::regclass",
    "pg_stride_index_features": "'t_pkey'::regclass",
    "pg_stride_reset": "",
    "pg_stride_totals": "",
}

# Initial privileges decide which grants pg_dump takes to be the user's. From 17, a view's row and
# array types are members too; they are left out as parts of the view.
MEMBERS = """
    SELECT coalesce(c.relname, p.proname, t.typname), pg_describe_object(d.classid, d.objid, 0),
           coalesce(pg_get_viewdef(c.oid), pg_get_functiondef(p.oid),
                    format_type(nullif(t.typbasetype, 0), t.typtypmod)), c.reloptions,
           coalesce(c.relacl, p.proacl, t.typacl)::text, i.initprivs::text,
           obj_description(d.objid, d.classid::regclass::name)
    FROM pg_depend d
    JOIN pg_extension e ON d.refclassid = e.tableoid AND d.refobjid = e.oid
    LEFT JOIN pg_class c ON d.classid = c.tableoid AND d.objid = c.oid
    LEFT JOIN pg_proc p ON d.classid = p.tableoid AND d.objid = p.oid
    LEFT JOIN pg_type t ON d.classid = t.tableoid AND d.objid = t.oid
    LEFT JOIN pg_init_privs i ON i.classoid = d.classid AND i.objoid = d.objid
    WHERE e.extname = 'pg_stride' AND d.deptype = 'e'
      AND NOT EXISTS (SELECT FROM pg_depend part
                      WHERE (part.classid, part.objid, part.deptype) = (d.classid, d.objid, 'i'))
    ORDER BY 2
"""


def recreate(db, version):
    db.execute(f"DROP EXTENSION pg_stride; CREATE EXTENSION pg_stride VERSION '{version}'")
    assert installed_version(db) == version


def update(db):
    db.execute("ALTER EXTENSION pg_stride UPDATE")
    assert installed_version(db) == NEWEST


def assert_works(db):
    db.execute("SELECT pg_stride_reset()")
    assert value(db, "SELECT scans FROM pg_stride_index_counters('t_pkey'::regclass)") == 0
    assert assert_same_rows(db, "SELECT k FROM t WHERE k = 4321", ours=False) == [("4321",)]
    assert value(db, "SELECT scans FROM pg_stat_stride WHERE indexrelname = 't_pkey'") > 0
    assert total_scans(db) > 0
    assert value(db, "SELECT accelerated FROM pg_stride_indexes WHERE indexrelname = 't_pkey'")
    assert value(db, "SELECT shared FROM pg_stride_cache")
    assert value(db, "SELECT same_result FROM pg_stride_compare('SELECT k FROM t WHERE k = 7', 1)")


@pytest.fixture
def role(db):
    db.execute("CREATE ROLE upgrade_reader")
    yield "upgrade_reader"
    db.execute("RESET ROLE; DROP OWNED BY upgrade_reader; DROP ROLE upgrade_reader")


@pytest.mark.parametrize("version", RELEASED)
def test_released_script_is_unchanged(version):
    script = (CHECKOUT / f"sql/pg_stride--{version}.sql").read_bytes()
    assert hashlib.sha256(script).hexdigest() == RELEASED[version]


def test_every_script_refuses_psql():
    for script in (CHECKOUT / "sql").glob("*.sql"):
        first = script.read_text().splitlines()[0]
        assert first.startswith("\\echo Use ") and first.endswith("\\quit"), script.name


def test_creation_without_plpgsql(db):
    db.execute("DROP EXTENSION pg_stride, plpgsql; CREATE EXTENSION pg_stride")
    assert installed_version(db) == NEWEST
    create_primary_keys(db)
    assert_works(db)


def test_creation_without_plpgsql_warns_if_not_preloaded(make_server):
    with make_server(preload=False).connect() as db:
        db.execute("DROP EXTENSION pg_stride, plpgsql")
        notices = collect_notices(db, lambda new: (new.severity, new.message_primary))
        db.execute("CREATE EXTENSION pg_stride")
        assert notices == [("WARNING", "pg_stride is not preloaded")]


@pytest.mark.parametrize("version", RELEASED)
def test_works_before_and_after_the_update(db, version):
    recreate(db, version)
    create_primary_keys(db)
    assert_works(db)
    db.execute("DROP EXTENSION plpgsql")
    update(db)
    assert_works(db)


@pytest.mark.parametrize("version", RELEASED)
def test_update_keeps_users_views_and_grants(db, role, version):
    recreate(db, version)
    create_primary_keys(db)
    names = sorted([*VIEWS, *ARGUMENTS_BY_FUNCTION])
    assert sorted(name for name, *_ in rows(db, MEMBERS)) == names

    # With nothing left to PUBLIC, the role depends on its own grants.
    for view in VIEWS:
        db.execute(f"CREATE VIEW my_{view} AS SELECT * FROM {view}")
        db.execute(f"REVOKE ALL ON {view} FROM PUBLIC; GRANT SELECT ON {view} TO {role}")
    for function, arguments in ARGUMENTS_BY_FUNCTION.items():
        db.execute(f"CREATE VIEW my_{function} AS SELECT f::text FROM {function}({arguments}) f")
        db.execute(f"REVOKE ALL ON FUNCTION {function} FROM PUBLIC")
        db.execute(f"GRANT EXECUTE ON FUNCTION {function} TO {role}")
    db.execute(f"GRANT SELECT ON t, {', '.join(f'my_{name}' for name in names)} TO {role}")

    def assert_access():
        db.execute(f"SET ROLE {role}")
        for view in [*VIEWS, *(f"my_{name}" for name in names)]:
            assert rows(db, f"SELECT * FROM {view}"), view
        db.execute("SET ROLE pg_signal_backend")
        calls = [f"{function}({given})" for function, given in ARGUMENTS_BY_FUNCTION.items()]
        for source in [*VIEWS, *calls]:
            with pytest.raises(psycopg.errors.InsufficientPrivilege, match=source.split("(")[0]):
                db.execute(f"SELECT * FROM {source}")
        db.execute("RESET ROLE")

    assert_access()
    update(db)
    assert_access()


@pytest.mark.parametrize("version", RELEASED)
def test_updated_equals_fresh(db, version):
    assert installed_version(db) == NEWEST
    fresh = rows(db, MEMBERS)
    assert fresh and all(definition for _, _, definition, *_ in fresh)
    recreate(db, version)
    update(db)
    assert rows(db, MEMBERS) == fresh


def test_revoking_compare_covers_the_form_that_the_update_adds(db, role):
    recreate(db, "1.0")
    db.execute("REVOKE ALL ON FUNCTION pg_stride_compare FROM PUBLIC")
    update(db)
    call = "SELECT pg_stride_compare('SELECT 1', prepared => true)"
    db.execute(f"SET ROLE {role}")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        db.execute(call)
    db.execute(f"RESET ROLE; GRANT EXECUTE ON FUNCTION pg_stride_compare(text, int) TO {role}")
    db.execute(f"SET ROLE {role}; {call}")


RELEASED_COLUMNS = ["stock_ms", "stride_ms", "speedup", "rows", "same_result"]
RELEASED_CALLS = [
    "'SELECT 1'",
    "'SELECT 1', 2",
    "'SELECT 1', '2'",
    "'SELECT 1', runs => 2",
    "query => 'SELECT 1'",
    "runs => 2::smallint, query => 'SELECT 1'",
    "'SELECT 1'::text, 2::smallint",
    "'SELECT 1'::varchar",
    "'SELECT 1'::char(8), 2",
    "'SELECT 1'::name",
    "'SELECT 1'::my_text",
    "'SELECT 1'::my_text, '2'",
    "NULL",
    "NULL, NULL",
    "'SELECT 1', NULL",
]


def test_released_calls_of_compare_keep_their_five_columns(db):
    def columns(source, params=None):
        described = db.execute(f"SELECT * FROM {source} LIMIT 0", params).description
        return [column.name for column in described]

    def assert_five_columns():
        for arguments in RELEASED_CALLS:
            assert columns(f"pg_stride_compare({arguments})") == RELEASED_COLUMNS, arguments
        assert columns("pg_stride_compare(%s, %s)", ["SELECT 1", 2]) == RELEASED_COLUMNS

    db.execute("CREATE DOMAIN my_text AS text")
    assert_five_columns()
    recreate(db, "1.0")
    assert_five_columns()
    db.execute("CREATE VIEW mine AS SELECT * FROM pg_stride_compare('SELECT 1', 1)")
    with pytest.raises(psycopg.errors.UndefinedParameter, match=r"version 1\.1"):
        db.execute("SELECT pg_stride_compare('SELECT $1')")

    update(db)
    assert_five_columns()
    # As a dump would restore it.
    definition = value(db, "SELECT pg_get_viewdef('mine')")
    db.execute(f"CREATE VIEW restored AS {definition}")
    for view in ("mine", "restored"):
        assert columns(view) == RELEASED_COLUMNS
        assert rows(db, f"SELECT rows, same_result FROM {view}") == [(1, True)]
    for query in ("'SELECT 1'", "'SELECT 1'::text", "'SELECT 1'::varchar", "'SELECT 1'::my_text"):
        for rest in ("1, NULL", "params => '{}'", "prepared => true", "writes => false"):
            assert columns(f"pg_stride_compare({query}, {rest})") == [*RELEASED_COLUMNS, "features"]


def test_library_links_the_icu_that_it_calls(postgres):
    """ICU's symbols carry its version, so those that the server brings change with a rebuild."""
    require_programs({"nm": "binutils", "readelf": "binutils"})
    library = Path(postgres.config["PKGLIBDIR"]) / "pg_stride.so"
    undefined = run("nm", "--dynamic", "--undefined-only", library).stdout
    calls = re.findall(r" U (u[a-z]*_\w+_(\d+))$", undefined, re.MULTILINE)
    needed = re.findall(r"\(NEEDED\).*\[(libicu.*)\]", run("readelf", "--dynamic", library).stdout)

    for symbol, version in calls:
        part = "i18n" if symbol.startswith("ucol_") else "uc"
        assert f"libicu{part}.so.{version}" in needed, symbol
    # Later majors make the sort key for us.
    expected = postgres.major == 15 and "--with-icu" in postgres.config["CONFIGURE"]
    assert bool(calls) == bool(needed) == expected

"""Each way of loading the library."""

from support.queries import value

DEFINED = "SELECT context FROM pg_settings WHERE name = 'pg_stride.cache_size'"


def test_preloading_fixes_the_cache_size(db):
    assert value(db, DEFINED) == "postmaster"


def test_load_in_one_session(make_server):
    with make_server(preload=False).connect() as db:
        db.execute("LOAD 'pg_stride'")
        assert value(db, DEFINED) == "superuser"


def test_standby_loads_it_too(make_server):
    primary = make_server()
    standby = make_server(standby_of=primary)
    standby.catch_up_with(primary)
    with standby.connect() as db:
        assert value(db, "SELECT pg_is_in_recovery()")
        assert value(db, DEFINED) == "postmaster"

"""Each way of loading the library, and what it brings."""

import pytest
from psycopg.errors import InvalidName, UndefinedFunction

from support.hooks import FUNCTIONS, declaration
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


def test_only_a_test_build_has_the_test_hooks(db, postgres):
    pause = "SET pg_stride.test_pause = 'nowhere'"
    if postgres.has_assertions:
        for name in FUNCTIONS:
            db.execute(declaration(name))
            assert value(db, "SELECT to_regproc(%s)::text", [name]) == name
        db.execute(pause)
        assert value(db, "SHOW pg_stride.test_pause") == "nowhere"
    else:
        with pytest.raises(InvalidName, match="reserved prefix"):
            db.execute(pause)
        for name in FUNCTIONS:
            with pytest.raises(UndefinedFunction, match=f"pg_stride_test_{name}"):
                db.execute(declaration(name))

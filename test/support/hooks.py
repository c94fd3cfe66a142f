"""What only a build with assertions has: pause points and C functions. Others skip the test."""

from contextlib import ExitStack, contextmanager

import pytest

from support.queries import first_column, value
from support.waiting import in_background, waits_for

PAUSE_LOCK = 4242

# The library calls each pg_stride_test_NAME.
FUNCTIONS = {
    "scramble_cache": "(seed int, fraction float8) RETURNS void",
    "changed_lines": "() RETURNS int",
    "vectors": "(seed int, rounds int) RETURNS int",
}


def need_assertions(db):
    if value(db, "SHOW debug_assertions") == "off":
        pytest.skip("needs a build with assertions")


def declaration(name):
    return (
        f"CREATE OR REPLACE FUNCTION {name}{FUNCTIONS[name]}"
        f" AS 'pg_stride', 'pg_stride_test_{name}' LANGUAGE c STRICT"
    )


def declare(db, name):
    need_assertions(db)
    db.execute(declaration(name))


@contextmanager
def pause_point(db, reader, point):
    """During the block, the reader waits when it first passes the point."""
    need_assertions(db)
    db.execute(f"SELECT pg_advisory_lock({PAUSE_LOCK})")
    reader.execute(f"SET pg_stride.test_pause = '{point}'")
    try:
        yield
    finally:
        db.execute(f"SELECT pg_advisory_unlock({PAUSE_LOCK})")


@contextmanager
def paused(db, reader, point, query):
    """Hold the reader's query at a point during the block. Yield the future of its first column."""
    # The query can end only once the pause has.
    with ExitStack() as background, pause_point(db, reader, point):
        future = background.enter_context(in_background(first_column, reader, query))
        assert waits_for(db, reader, future) == "advisory", f"{point}: {future.result()}"
        yield future

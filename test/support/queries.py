"""Running a statement, and getting its rows or notices."""

import psycopg
import pytest


def rows(db, query, params=None):
    return db.execute(query, params).fetchall()


def value(db, query, params=None):
    """The only column of the only row."""
    ((only,),) = rows(db, query, params)
    return only


def first_column(db, query, params=None):
    return [row[0] for row in rows(db, query, params)]


def text_rows(db, query, params=None):
    """The rows as the server prints them, so that NaN equals NaN and 1.0 is not 1.00."""
    result = db.execute(query, params).pgresult
    columns = range(result.nfields)
    raw = ([result.get_value(row, column) for column in columns] for row in range(result.ntuples))
    return [tuple(None if field is None else field.decode() for field in row) for row in raw]


def execute_or_skip(db, statement, refusal=psycopg.Error):
    """Create what not every server can, such as a collation; skip the test if this one cannot."""
    try:
        db.execute(statement)
    except refusal as error:
        pytest.skip(error.diag.message_primary)


def collect_notices(db, part=lambda notice: notice.message_primary):
    """A list that gains a part of each notice that the connection gets from now on."""
    collected = []
    db.add_notice_handler(lambda notice: collected.append(part(notice)))
    return collected


def installed_version(db, extension="pg_stride"):
    return value(db, "SELECT extversion FROM pg_extension WHERE extname = %s", [extension])

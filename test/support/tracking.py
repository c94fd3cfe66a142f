"""Comparing a statement, and reading what was tracked."""

from psycopg.rows import dict_row

TRACK = "SET pg_stride.track_statements = on"
RESET = "SELECT pg_stride_reset_statements()"
IN_CONTROL = "SELECT current_setting('pg_stride.in_control_group')::bool"


def compare(db, query, runs=1, **options):
    """pg_stride_compare's row, as a dict. It has the features if any option is given."""
    named = "".join(f", {name} => %s" for name in options)
    with db.cursor(row_factory=dict_row) as cursor:
        call = f"SELECT * FROM pg_stride_compare(%s, %s{named})"
        return cursor.execute(call, [query, runs, *options.values()]).fetchone()


def tracked(observer):
    """This database's statements, as dicts. The observer's own should not be tracked."""
    with observer.cursor(row_factory=dict_row) as cursor:
        return cursor.execute("""
            SELECT s.* FROM pg_stat_stride_statements s JOIN pg_database d ON d.oid = dbid
            WHERE datname = current_database() ORDER BY calls, queryid
        """).fetchall()


def only_tracked(observer):
    found = tracked(observer)
    assert len(found) == 1, found
    return found[0]

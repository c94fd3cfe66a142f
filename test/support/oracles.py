"""Comparing our rows with those of stock's index scans, sequential scans or unpruned scans."""

from contextlib import nullcontext

import psycopg

from support.counters import engine_scans
from support.plans import explain, is_lazy
from support.queries import text_rows
from support.settings import SEQUENTIAL, STOCK, settings


def stock_rows(db, query, params=None):
    """The query's rows, as text, with pg_stride off."""
    with settings(db, STOCK):
        return text_rows(db, query, params)


def sequential_rows(db, query, params=None):
    """The query's rows, as text, read without any index."""
    with settings(db, SEQUENTIAL):
        return text_rows(db, query, params)


def unpruned_rows(db, query):
    """The query's rows, as text, from all partitions. Stock's own pruning has lost rows."""
    with settings(db, {"enable_partition_pruning": "off"}):
        db.execute("DISCARD PLANS")
        expected = text_rows(db, query)
    db.execute("DISCARD PLANS")
    return expected


def outcome(db, statement, table):
    """A statement's rows and status or its error, and what it does to a table. That is undone."""
    digest = f"SELECT sum(hashtext(tableoid::regclass || r::text)) FROM {table} r"
    try:
        with db.transaction(force_rollback=True):
            result = db.execute(statement)
            returned = sorted(map(repr, result.fetchall())) if result.description else None
            return returned, result.statusmessage, text_rows(db, digest)
    except psycopg.Error as error:
        return error.sqlstate, error.diag.message_primary


def _assert_equal(db, query, params, actual, expected, ordered):
    """Return the rows, sorted if their order is free."""
    if not ordered:
        actual, expected = sorted(actual, key=repr), sorted(expected, key=repr)
    assert actual == expected, f"{query}\n{explain(db, query, params)}"
    return actual


def assert_same_rows(db, query, params=None, *, ordered=True, ours=True):
    """Check that a query gives the same rows with pg_stride off and on, and return them as text.

    Unless `ours` is false, check too that an index scan of ours ran and that none fell back.
    """
    expected = stock_rows(db, query, params)
    proof = engine_scans(db, lambda: explain(db, query, params)) if ours else nullcontext()
    with settings(db, {"pg_stride.enabled": "on"}), proof:
        actual = text_rows(db, query, params)
    return _assert_equal(db, query, params, actual, expected, ordered)


def assert_same_results(db, queries, kind):
    """Check that queries run as our scans of this kind, and give stock's rows in stock's order.

    Only a digest of each result is fetched, so they may be many and large.
    """

    def results():
        summary = "SELECT count(*), md5(string_agg(q::text, ';')) FROM ({}) q"
        return {query: text_rows(db, summary.format(query)) for query in queries}

    for query in queries:
        assert kind in explain(db, query), query
    with settings(db, STOCK):
        expected = results()
    with engine_scans(db) as grown:
        assert results() == expected
    assert grown["scans"] >= len(queries)


def assert_matches_sequential(db, query, params=None):
    """Compare with sequential scans: in order if the query has an ORDER BY, so make that total."""
    actual = text_rows(db, query, params)
    expected = sequential_rows(db, query, params)
    return _assert_equal(db, query, params, actual, expected, "ORDER BY" in query)


def assert_lazy_rows(db, query, *, ordered=False):
    """Check that a lazy scan gives the unpruned rows, from new and from cached leaf plans."""
    expected = unpruned_rows(db, query)
    for _ in range(2):
        actual = _assert_equal(db, query, None, text_rows(db, query), expected, ordered)
    assert is_lazy(db, query), explain(db, query)
    return actual


def assert_scrolls(db, query, rng, moves=40):
    """Move a cursor to and fro, over both ends too, and check each fetch. The order is total."""
    expected = sequential_rows(db, query)
    position = 0
    with db.transaction():
        db.execute(f"DECLARE scrolled SCROLL CURSOR FOR {query}")
        for _ in range(moves):
            count = rng.choice([1, 1, 2, 7, 150, len(expected) // 2 + 1, len(expected) + 1])
            if rng.random() < 0.55:
                fetch, wanted = f"FORWARD {count}", expected[position : position + count]
                position = min(position + count, len(expected) + 1)
            else:
                fetch, wanted = f"BACKWARD {count}", expected[: max(position - 1, 0)][::-1][:count]
                position = max(position - count, 0)
            assert text_rows(db, f"FETCH {fetch} FROM scrolled") == wanted, query
        db.execute("CLOSE scrolled")

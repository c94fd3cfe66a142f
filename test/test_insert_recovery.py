"""Our inserts outlast a crash or a shutdown, and stock code replays them."""

import pytest

from support.inserts import Inserts, attach, check_indexes, counting_inserts
from support.queries import value
from support.small_leaves import GAP, create_table, insert, scattered
from support.written import index_pages, wal_records

MINIMAL = {"wal_level": "minimal", "max_wal_senders": 0, "wal_keep_size": "128MB"}


def insert_between(db, keys):
    attach(db)
    with counting_inserts(db) as made:
        insert(db, scattered(key + GAP // 2 for key in keys))
    assert made.ours > len(keys) * 0.75


def assert_restart_keeps_pages(server, db, mode):
    written = index_pages(db)
    db.close()
    server.restart({"shared_preload_libraries": ""}, mode)
    with server.connect() as restarted:
        check_indexes(restarted)
        found = index_pages(restarted)
    assert [place for place, page in written.items() if page != found[place]] == []


def test_recovery_without_the_library_restores_the_pages(make_server):
    server = make_server()
    with server.connect() as db:
        keys = create_table(db, 200)
        db.execute("CHECKPOINT")
        insert_between(db, keys)
        assert_restart_keeps_pages(server, db, "immediate")


def test_an_unlogged_index_outlasts_a_shutdown(make_server):
    """With no WAL to replay, only a buffer that is marked dirty reaches the disk."""
    server = make_server()
    with server.connect() as db:
        keys = create_table(db, 200, "UNLOGGED")
        insert_between(db, keys)
        assert_restart_keeps_pages(server, db, "fast")


@pytest.mark.parametrize("skip_threshold", ["0", "1GB"], ids=["synced", "logged-whole"])
def test_minimal_wal_skips_only_an_index_that_is_new(make_server, skip_threshold):
    server = make_server({**MINIMAL, "wal_skip_threshold": skip_threshold})
    with server.connect() as db:
        keys = create_table(db, 200)
        start = value(db, "SELECT pg_current_wal_insert_lsn()")
        with db.transaction():
            db.execute("REINDEX INDEX t_k")
            insert_between(db, keys)
        assert [each for each in wal_records(server, db, start) if " t_k " in each] == []
        insert_between(db, [key + 1 for key in keys])
        assert sum(" t_k " in each for each in wal_records(server, db, start)) == len(keys)
        assert_restart_keeps_pages(server, db, "immediate")


def test_a_leaf_bears_the_position_of_its_last_record(db):
    """Otherwise the page could reach the disk before the record does."""
    create_table(db, 200)
    attach(db)
    before = value(db, "SELECT pg_current_wal_insert_lsn()")
    with counting_inserts(db) as made:
        insert(db, [1])
    assert made == Inserts(1, 0)
    assert value(db, "SELECT lsn > %s::pg_lsn FROM page_header(get_raw_page('t_k', 1))", [before])

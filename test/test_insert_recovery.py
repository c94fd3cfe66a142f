"""Stock code replays our inserts after a crash."""

from support.inserts import attach, check_indexes, counting_inserts
from support.small_leaves import GAP, create_table, insert, scattered
from support.written import index_pages


def test_recovery_without_the_library_restores_the_pages(make_server):
    server = make_server()
    with server.connect() as db:
        keys = create_table(db, 200)
        db.execute("CHECKPOINT")
        attach(db)
        with counting_inserts(db) as made:
            insert(db, scattered(key + GAP // 2 for key in keys))
        assert made.ours > 150
        written = index_pages(db)
    server.restart({"shared_preload_libraries": ""}, "immediate")
    with server.connect() as db:
        check_indexes(db)
        assert [place for place, page in index_pages(db).items() if page != written[place]] == []

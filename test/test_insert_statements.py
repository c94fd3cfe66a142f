"""Which statements and tables our insertion reaches, and that reaching them costs no lock."""

import pytest

from support.inserts import (
    INSERTING,
    Inserts,
    check_indexes,
    copy_in,
    copy_out,
    counting_inserts,
    inserts_so_far,
)
from support.partitions import create_partitioned, lists
from support.queries import rows, value
from support.settings import STOCK, set_all
from support.waiting import wait_until
from support.written import assert_written_as_by_stock

MOST_PARTITIONS_TO_REACH = FEWEST_ROWS_TO_REACH = 64
ROWS = 60
# Only these partitions get rows.
USED = 3

NEW_ROWS = f"SELECT g % {USED}, hashint4(g) FROM generate_series(1001, {1000 + ROWS}) g"
SOME = f"SELECT g % {USED} AS p, hashint4(g) AS k FROM generate_series(1, {ROWS}) g"

STATEMENTS = {
    "insert": f"INSERT INTO t {NEW_ROWS}",
    "insert-in-cte": f"WITH new AS (INSERT INTO t {NEW_ROWS} RETURNING k) SELECT FROM new",
    "upsert": f"INSERT INTO t {NEW_ROWS} ON CONFLICT (k, p) DO UPDATE SET k = 0",
    "update": f"UPDATE t SET k = ~t.k FROM ({SOME}) s WHERE t.k = s.k",
    "update-that-moves": f"UPDATE t SET p = (t.p + 1) % {USED} FROM ({SOME}) s WHERE t.k = s.k",
    "merge-insert": f"""
        MERGE INTO t USING ({NEW_ROWS}) s (p, k) ON t.k = s.k
        WHEN NOT MATCHED THEN INSERT VALUES (s.p, s.k)""",
    "merge-update": f"""
        MERGE INTO t USING ({SOME}) s ON t.k = s.k WHEN MATCHED THEN UPDATE SET k = ~t.k""",
    "copy": None,
}


def create(db, partitions=0):
    columns = "p int, k int, padding text DEFAULT repeat('x', 100)"
    if partitions:
        create_partitioned(db, "t", columns, "LIST (p)", lists(partitions))
    else:
        db.execute(f"CREATE TABLE t ({columns})")
    db.execute(f"""
        INSERT INTO t SELECT g % {USED}, hashint4(g) FROM generate_series(1, 300) g;
        CREATE UNIQUE INDEX t_k ON t (k, p) INCLUDE (padding) WITH (fillfactor = 30)""")


def run(db, name):
    if name == "copy":
        return copy_in(db, "t (p, k)", copy_out(db, NEW_ROWS))
    return db.execute(STATEMENTS[name]).rowcount


@pytest.mark.parametrize("name", STATEMENTS)
def test_a_statement_on_partitions(quiet, name):
    written = assert_written_as_by_stock(quiet, lambda db: create(db, 4), lambda db: run(db, name))
    # Stock code may index each partition's first rows.
    assert written.inserts.ours > ROWS * 0.8


def test_an_insert_into_several_indexes_of_three_levels(quiet):
    def prepare(db):
        db.execute("""
            CREATE TABLE source (n int, k int, word text, label name);
            ALTER TABLE source ALTER word SET STORAGE EXTERNAL;
            INSERT INTO source
                SELECT g, CASE WHEN g % 7 > 0 THEN hashint4(g) END,
                       repeat(md5(g::text), CASE g % 9 WHEN 0 THEN 65 ELSE 1 END), md5(g::text)
                FROM generate_series(1, 1400) g;
            CREATE TABLE t (
                gone text, k int, word text, label name, padding text DEFAULT repeat('x', 300));
            ALTER TABLE t DROP gone;
            INSERT INTO t SELECT k, word, label FROM source WHERE n <= 1200""")
        for number, columns in enumerate(("k", "word", "label DESC, (k / 2)", "(k / 2)")):
            db.execute(
                f"CREATE INDEX t_{number} ON t ({columns}) INCLUDE (padding) WITH (fillfactor = 10)"
            )
            assert value(db, f"SELECT level FROM bt_metap('t_{number}')") >= 2

    statement = "INSERT INTO t SELECT k, word, label FROM source WHERE n > 1200"
    written = assert_written_as_by_stock(quiet, prepare, lambda db: db.execute(statement).rowcount)
    assert written.inserts.ours > 4 * written.result * 0.8


@pytest.mark.parametrize("extra", [0, 1])
def test_copy_reaches_many_partitions_only_at_commit(db, connect, extra):
    """Then it reaches only those that got enough rows: here the first, and not the second."""
    create(db, MOST_PARTITIONS_TO_REACH + extra)
    writer = connect()
    writer.execute(INSERTING)
    count = 2 * FEWEST_ROWS_TO_REACH - 1
    text = copy_out(
        db, f"SELECT 1 - g % 2, hashint4(-g) FROM generate_series(1001, {1000 + count}) g"
    )
    with counting_inserts(db) as first:
        copy_in(writer, "t (p, k)", text)
    with counting_inserts(db) as second:
        copy_in(writer, "t (p, k)", "0\t1\n1\t1\n")
    assert first == Inserts(0 if extra else count, 0)
    assert second == Inserts(1 if extra else 2, 0)
    check_indexes(db)


def test_copy_does_not_wait_for_a_partition_that_gets_no_row(db, connect):
    create(db, USED + 1)
    writer = connect()
    writer.execute(f"{INSERTING}; SET lock_timeout = '30s'")
    with counting_inserts(db) as made, db.transaction():
        db.execute(f"LOCK t_{USED}")
        run(writer, "copy")
    assert made == Inserts(ROWS, 0)


@pytest.mark.parametrize("partitions", [0, USED + 1])
def test_the_locks_are_stocks(db, connect, partitions):
    create(db, partitions)
    held = "SELECT relation::regclass::text, mode FROM pg_locks WHERE pid = %s AND relation > 16383"

    def locks(name, changes):
        with connect() as writer, counting_inserts(db) as made:
            set_all(writer, changes)
            with writer.transaction(force_rollback=True):
                run(writer, name)
                found = set(rows(db, held, [writer.info.backend_pid]))
        db.execute("VACUUM (INDEX_CLEANUP ON) t")
        assert (made.ours > 0) == (changes != STOCK), name
        return found

    for name in STATEMENTS:
        assert locks(name, {"pg_stride.enable_insert": "on"}) == locks(name, STOCK), name


def test_logical_replication_from_its_second_transaction_on(make_server):
    publisher = make_server({"wal_level": "logical"})
    subscriber = make_server({"pg_stride.enable_insert": "on"})
    with publisher.connect() as source, subscriber.connect() as db:
        create(source)
        create(db, USED)
        source.execute("ALTER TABLE t REPLICA IDENTITY FULL; CREATE PUBLICATION p FOR TABLE t")
        db.execute(f"""
            CREATE SUBSCRIPTION s CONNECTION 'host={publisher.directory} user=postgres'
            PUBLICATION p WITH (copy_data = false)""")
        everything = "SELECT array_agg((p, k)::text ORDER BY k) FROM t"

        def replicate(name):
            run(source, name)
            wait_until(lambda: value(db, everything) == value(source, everything))

        before = inserts_so_far(db)
        replicate("insert")
        assert inserts_so_far(db) == before
        with counting_inserts(db) as made:
            replicate("update")
        assert made == Inserts(ROWS, 0)
        check_indexes(db)

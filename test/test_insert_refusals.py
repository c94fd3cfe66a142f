"""What our insertion must leave to stock, which then writes or raises what it always does."""

import psycopg
import pytest

from support.index_files import INCOMPLETE_SPLIT, editing_index
from support.inserts import (
    Inserts,
    attach,
    check_indexes,
    counting_inserts,
    insertion,
    inserts_so_far,
)
from support.key_types import incompressible
from support.queries import execute_or_skip, first_column, value
from support.settings import settings
from support.small_leaves import GAP, LEAF, create_table, insert, vacuum, warm
from support.written import (
    assert_written_as_by_stock,
    empty_scratch,
    index_pages,
    scratch_connection,
)


@pytest.fixture
def db(quiet):
    empty_scratch(quiet)
    with scratch_connection(quiet) as connection:
        yield connection


def outcome(db, statement, params=None):
    try:
        return db.execute(statement, params).rowcount
    except (psycopg.IntegrityError, psycopg.errors.ProgramLimitExceeded) as error:
        return error.sqlstate, str(error)


def in_turn(*statements):
    """Work whose result is what came of each statement. Even the first row reaches our code."""

    def work(db):
        db.execute("COPY t FROM '/dev/null'")
        return [outcome(db, statement) for statement in statements]

    return work


def create_unique(db, kind="UNIQUE (k) INCLUDE (padding)"):
    """The keys are 10, 20 and so on, and the table's first page is free."""
    db.execute(f"""
        CREATE TABLE t (k int, v int DEFAULT 0, padding text DEFAULT repeat('x', 400));
        INSERT INTO t SELECT generate_series(-18, -1);
        INSERT INTO t SELECT generate_series(10, 1000, 10);
        DELETE FROM t WHERE k < 0;
        ALTER TABLE t ADD CONSTRAINT t_k {kind};
        CREATE INDEX t_v ON t (v)""")
    vacuum(db)


def test_the_largest_tuple_and_the_next(quiet):
    def prepare(db):
        db.execute("""
            CREATE TABLE t AS SELECT md5(g::text) AS k FROM generate_series(1, 500) g;
            CREATE INDEX t_k ON t (k) WITH (fillfactor = 10)""")

    lengths = (2693, 2700, 4000, 9000, 2692)
    statements = [f"INSERT INTO t VALUES ('{incompressible(length)}')" for length in lengths]
    written = assert_written_as_by_stock(quiet, prepare, in_turn(*statements))
    assert [each == 1 or each[0] for each in written.result] == [*["54000"] * 4, True]
    assert written.inserts.ours == 1


@pytest.mark.parametrize("address", ["lower", "higher"])
def test_a_duplicate_is_refused_wherever_its_row_lies(quiet, address):
    filling = "INSERT INTO t SELECT generate_series(2001, 2030)"
    duplicates = [f"INSERT INTO t VALUES ({key})" for key in (505, 500, 505, 10, 1000)]
    work = in_turn(*([filling] if address == "higher" else []), *duplicates)
    written = assert_written_as_by_stock(quiet, create_unique, work)
    assert [each == 1 or each[0] for each in written.result[-5:]] == [True, *["23505"] * 4]
    assert written.inserts.ours > 0


def test_a_duplicate_is_refused_when_only_the_high_key_shows_it(quiet):
    """A row's versions spread over several leaves, and VACUUM leaves only the last."""

    def prepare(db):
        replace = "DELETE FROM t WHERE k = 500; INSERT INTO t VALUES (500);"
        db.execute(f"""
            CREATE TABLE t (k int, padding text DEFAULT repeat('x', 400));
            INSERT INTO t SELECT generate_series(10, 1000, 10);
            {replace * 20}
            CREATE UNIQUE INDEX t_k ON t (k) INCLUDE (padding) WITH (fillfactor = 60)""")
        vacuum(db)
        assert value(
            db,
            """SELECT bool_or(item.htid IS NOT NULL AND item.data LIKE 'f4 01%')
               FROM generate_series(1, pg_relation_size('t_k') / 8192 - 1) block,
                    bt_page_items('t_k', block) item
               WHERE itemoffset = 1""",
        )

    work = in_turn("INSERT INTO t VALUES (495)", "INSERT INTO t VALUES (500)")
    written = assert_written_as_by_stock(quiet, prepare, work)
    assert written.result[1][0] == "23505"
    assert written.inserts.ours > 0


def test_a_unique_index_leaves_nulls_dead_keys_and_unchanged_keys_to_stock(db):
    create_unique(db)
    db.execute("DELETE FROM t WHERE k + 0 = 500")
    attach(db)
    for statement, expected in (
        ("INSERT INTO t VALUES (305)", Inserts(1, 0)),
        ("INSERT INTO t VALUES (NULL)", Inserts(0, 1)),
        ("INSERT INTO t VALUES (500)", Inserts(0, 1)),
        ("UPDATE t SET v = 1 WHERE k = 700", Inserts(0, 1)),
    ):
        with counting_inserts(db, "t_k") as made:
            db.execute(statement)
        assert made == expected, statement


def test_a_deferred_constraint_rechecks_only_possible_duplicates(db):
    create_unique(db, "UNIQUE (k) INCLUDE (padding) INITIALLY DEFERRED")
    attach(db)
    with db.transaction(force_rollback=True):
        with counting_inserts(db, "t_k") as made:
            insert(db, [505])
        assert made == Inserts(1, 0)
        # A pending check would forbid this.
        db.execute("TRUNCATE t")
    with pytest.raises(psycopg.errors.UniqueViolation), db.transaction():
        insert(db, [600])
    with db.transaction():
        insert(db, [700])
        db.execute("DELETE FROM t WHERE ctid = (SELECT min(ctid) FROM t WHERE k = 700)")
    check_indexes(db)


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE t SET v = 1 WHERE k + 0 <= 100",
        "INSERT INTO t SELECT generate_series(100, 500, 100), 1;"
        " DELETE FROM t WHERE v = 0 AND k % 100 = 0",
    ],
    ids=["unchanged-keys", "five-rechecks"],
)
def test_what_is_bound_to_fail_is_not_attempted(db, statement):
    """Ten vain attempts would make the next insert go to stock untried."""
    create_unique(db, "UNIQUE (k) INCLUDE (padding) INITIALLY DEFERRED")
    attach(db)
    db.execute(statement)
    with counting_inserts(db, "t_k") as made:
        insert(db, [905])
    assert made == Inserts(1, 0)


def test_a_full_leaf_loses_old_versions_rather_than_split(quiet):
    """Stock looks for them only if it is told that the key is unchanged."""

    def prepare(db):
        create_unique(db)
        db.execute("""
            ALTER TABLE t DROP CONSTRAINT t_k;
            CREATE INDEX t_k ON t (k) INCLUDE (padding) WITH (fillfactor = 50)""")

    work = in_turn(*["UPDATE t SET v = v + 1 WHERE k + 0 = 500"] * 20)
    written = assert_written_as_by_stock(quiet, prepare, work)
    kinds = {record.split()[0] for record in written.records if " t_k " in record}
    assert kinds == {"INSERT_LEAF", "DELETE"}
    assert written.inserts.ours > 0


def test_an_interrupted_split_is_finished_first(quiet):
    # Leaves are built in block order, except that the root takes block 3.
    leaf, low = 12, 10 * LEAF

    def prepare(db):
        create_table(db, 200)
        db.execute("REINDEX INDEX t_k")
        with editing_index(quiet, db) as file:
            file.interrupt_split(leaf)

    work = in_turn(*(f"INSERT INTO t VALUES ({low + n})" for n in (1, 2, LEAF + 1)))
    written = assert_written_as_by_stock(quiet, prepare, work)
    assert written.inserts == Inserts(2, 1)
    with scratch_connection(quiet) as db:
        flags = value(db, f"SELECT btpo_flags FROM bt_page_stats('t_k', {leaf})")
        assert not flags & INCOMPLETE_SPLIT
        check_indexes(db)


@pytest.mark.parametrize("suggested_by", ["the cache", "the last insert"])
def test_an_orphan_gets_no_entry_though_the_cache_vouches_for_it(quiet, db, suggested_by):
    if quiet.major < 17:
        pytest.skip("needs pg_buffercache_evict")
    leaf, low = 12, 10 * LEAF
    keys = create_table(db, 200)
    db.execute("CREATE EXTENSION pg_buffercache")
    attach(db)
    insert(db, [low + 1, low + 2] if suggested_by == "the last insert" else [low + 1])
    # As with a real orphan, the leaf's LSN is not that of our own last write.
    with settings(db, {"pg_stride.enable_insert": "off"}):
        insert(db, [low + 3])
    warm(db, keys)
    db.execute("CHECKPOINT")
    with editing_index(quiet, db) as file:
        file.orphan(leaf)
        changed = [file.get(0, "root"), file.get(leaf, "left"), file.get(leaf, "right")]
    db.execute(
        "SELECT pg_buffercache_evict(bufferid) FROM pg_buffercache"
        " WHERE relfilenode = pg_relation_filenode('t_k') AND relblocknumber = ANY (%s)",
        [changed],
    )

    before = index_pages(db)
    with counting_inserts(db) as made:
        insert(db, [low + GAP + 1])
    assert made == Inserts(1, 0)
    assert [block for (_, block), page in index_pages(db).items() if page != before[_, block]] == [
        len(file.pages) - 1
    ]
    db.execute("SET pg_stride.enabled = off")
    assert first_column(db, f"SELECT k FROM t WHERE k = {low + GAP + 1}") == [low + GAP + 1]


def test_a_version_3_index(quiet, db):
    """An empty index differs from an old one only in its metapage."""
    db.execute("CREATE TABLE t (k int); CREATE INDEX t_k ON t (k)")
    with editing_index(quiet, db) as file:
        file.set(0, version=3, deduplicates=False)
    with scratch_connection(quiet, is_inserting=True) as writer:
        insert(writer, [key * 7919 % 1000 for key in range(3000)])
        assert inserts_so_far(writer) == Inserts(0, 2999)
        assert "built before PostgreSQL 12" in insertion(writer, "t_k")[1]
        writer.execute("SELECT bt_index_parent_check('t_k', heapallindexed => true)")


@pytest.mark.parametrize(
    ("version", "reason"), [("'1.0'", "collation version mismatch"), ("NULL", "out of order")]
)
@pytest.mark.parametrize("columns", ["k", "zero, k"])
def test_an_index_whose_collation_has_changed(quiet, version, reason, columns):
    """Only stock's search puts an entry where stock's search will find it."""
    word = "translate(left(md5(g::text), 7), '0123456789', '-_ -gghhii')"
    locale = "colllocale" if quiet.major >= 17 else "colliculocale"

    def prepare(db):
        execute_or_skip(db, "CREATE COLLATION os (provider = icu, locale = 'en-u-ka-shifted')")
        db.execute(f"""
            CREATE TABLE t (k text COLLATE os, zero int DEFAULT 0);
            INSERT INTO t SELECT {word} FROM generate_series(1, 2000) g;
            CREATE INDEX t_k ON t ({columns}) WITH (fillfactor = 50);
            UPDATE pg_collation SET {locale} = 'en', collversion = {version}
            WHERE collname = 'os'""")

    work = in_turn(f"INSERT INTO t SELECT {word} FROM generate_series(2001, 2500) g")
    assert assert_written_as_by_stock(quiet, prepare, work).inserts == Inserts(0, 500)
    with scratch_connection(quiet, is_inserting=True) as db:
        assert reason in insertion(db, "t_k")[1]


def test_attempts_that_keep_failing_become_rare_and_then_resume(quiet):
    """Each key meets its own dead entry."""
    refill = "INSERT INTO t SELECT g * 7919 % 2000 * 10 FROM generate_series(1, 2000) g"

    def buffers_to_refill(is_inserting):
        empty_scratch(quiet)
        db = scratch_connection(quiet, is_inserting)
        db.execute("CREATE TABLE t (k int); " + refill)
        db.execute("CREATE UNIQUE INDEX t_k ON t (k) WITH (fillfactor = 20); DELETE FROM t")
        (explained,) = value(db, f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {refill}")
        return db, explained["Plan"]["Shared Hit Blocks"]

    db, by_stock = buffers_to_refill(False)
    db.close()
    db, ours = buffers_to_refill(True)
    with db:
        assert inserts_so_far(db) == Inserts(0, 1999)
        assert by_stock < ours < by_stock * 1.05
        with counting_inserts(db) as made:
            insert(db, [key * 7919 % 2000 * 10 + 5 for key in range(500)])
        assert made.ours > 400

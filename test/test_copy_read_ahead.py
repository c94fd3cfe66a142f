"""Read-ahead for COPY: when it advises which leaves, and that it changes nothing.

A new index is written past shared buffers, so each of its leaves has to be read.
"""

import re

import pytest

from support.counters import counting
from support.inserts import INSERTING, check_indexes, copy_in, copy_out, counting_inserts
from support.partitions import create_partitioned, hashes
from support.queries import collect_notices, text_rows, value
from support.settings import STOCK, set_all, settings
from support.written import empty_scratch, index_pages, scratch_connection

OLD_ROWS, NEW_ROWS = 1200, 200
NUMBER = "hashint4(g)"
WORD = "md5(g::text)"
PADDING = "padding text DEFAULT repeat('x', 300)"
# A leaf starts with two entries, so few rows make three levels.
INDEX = "CREATE INDEX t_k ON t ({}) INCLUDE (padding) WITH (fillfactor = 10)"

# The columns before the padding, the key, what befalls the table, and the index's columns.
TABLES = {
    "plain": ("k int", NUMBER, "", "k"),
    "dropped-columns": ("a text, b int8, k int", NUMBER, "ALTER TABLE t DROP a, DROP b", "k"),
    "added-column": ("k int", NUMBER, "ALTER TABLE t ADD a text DEFAULT 'a'", "a, k DESC"),
    "many-columns": ("k int, a int, b int, c int, d int, e int", NUMBER, "", "k, a, b, c, d, e"),
    "nulls": ("a text, k int", f"CASE WHEN g % 7 > 0 THEN {NUMBER} END", "", "k NULLS FIRST"),
    "name": ("k name", WORD, "", "k"),
    "numeric": ("k numeric", f"{NUMBER} / 7.0", "", "k"),
    "compressed": ("k text", f"repeat({WORD}, CASE g % 3 WHEN 0 THEN 100 ELSE 1 END)", "", "k"),
    "out-of-line": (
        "k text",
        f"repeat({WORD}, CASE g % 3 WHEN 0 THEN 65 ELSE 1 END)",
        "ALTER TABLE t ALTER k SET STORAGE EXTERNAL",
        "k",
    ),
    "unlogged": ("k int", NUMBER, "ALTER TABLE t SET UNLOGGED", "k"),
}

each_engine = pytest.mark.parametrize("is_inserting", [False, True], ids=["stock", "ours"])


@pytest.fixture
def db(quiet):
    empty_scratch(quiet)
    with scratch_connection(quiet) as connection:
        yield connection


def keys(key, first, count):
    return f"SELECT {key} FROM generate_series({first}, {first + count - 1}) g"


def create(db, declaration="k int", key=NUMBER, change="", index="k"):
    db.execute(f"""
        CREATE TABLE t ({declaration}, {PADDING});
        INSERT INTO t (k) {keys(key, 1, OLD_ROWS)};
        {change}""")
    db.execute(INDEX.format(index))


def load(db, key=NUMBER, batch=0, options=""):
    """Return how many leaves the COPY advised."""
    text = copy_out(db, keys(key, OLD_ROWS + 1 + batch * NEW_ROWS, NEW_ROWS))
    with counting(db) as grown:
        copy_in(db, "t (k)", text, options)
    return grown["pages_prefetched"]


@each_engine
def test_only_leaves_that_get_an_entry_are_advised(db, is_inserting):
    create(db)
    before = index_pages(db)
    db.execute(f"REINDEX INDEX t_k; SET pg_stride.enable_insert = {is_inserting}")
    notices = collect_notices(db)
    with settings(db, {"client_min_messages": "debug2"}), counting_inserts(db) as made:
        counted = load(db)
    assert (made.ours > NEW_ROWS * 0.9) == is_inserting

    runs = re.findall(r'advises blocks (\d+) to (\d+) of "t_k"', "\n".join(notices))
    advised = [block for first, last in runs for block in range(int(first), int(last) + 1)]
    changed = {place[1] for place, page in index_pages(db).items() if page != before[place]}
    assert len(advised) == counted > 0
    assert set(advised) <= changed


@each_engine
def test_nothing_is_advised_when_the_leaves_are_in_memory(db, is_inserting):
    create(db)
    index_pages(db)
    db.execute(f"SET pg_stride.enable_insert = {is_inserting}")
    assert load(db) == 0


@each_engine
@pytest.mark.parametrize(
    "switch", ["pg_stride.enable_prefetch", "pg_stride.enabled", "effective_io_concurrency"]
)
def test_a_switch_stops_the_advice(db, is_inserting, switch):
    create(db)
    db.execute(f"SET pg_stride.enable_insert = {is_inserting}")
    assert load(db) > 0
    with settings(db, {switch: 0}):
        assert load(db, batch=1) == 0


def test_a_statement_that_a_trigger_runs_gets_no_advice(db):
    create(db)
    db.execute(f"""
        CREATE TABLE source (k int);
        CREATE FUNCTION forward() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN INSERT INTO t (k) {keys(NUMBER, OLD_ROWS + 1, NEW_ROWS)}; RETURN NEW; END';
        CREATE TRIGGER forward BEFORE INSERT ON source FOR EACH ROW EXECUTE FUNCTION forward();
        {INSERTING}""")
    with counting(db) as grown, counting_inserts(db) as made:
        copy_in(db, "source", "1\n")
    assert made.ours > 0
    assert grown["pages_prefetched"] == 0


@each_engine
@pytest.mark.parametrize(
    ("columns", "predicate", "is_advised"),
    [("noisy(k)", "", False), ("k", "WHERE noisy(k) <> 0", False), ("k, noisy(k)", "", True)],
    ids=["expression", "predicate", "second-column"],
)
def test_no_expression_is_evaluated_ahead(db, is_inserting, columns, predicate, is_advised):
    create(db)
    db.execute(f"""
        DROP INDEX t_k;
        CREATE FUNCTION noisy(k int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
            $$BEGIN RAISE NOTICE '%', k; RETURN k; END$$;
        {INDEX.format(columns)} {predicate};
        SET pg_stride.enable_insert = {is_inserting}""")
    calls = collect_notices(db)
    assert (load(db) > 0) == is_advised
    assert calls == [key for (key,) in text_rows(db, keys(NUMBER, OLD_ROWS + 1, NEW_ROWS))]


def test_no_key_is_fetched_from_the_toast_table(db):
    create(db, *TABLES["out-of-line"])
    fetched = """
        SELECT pg_stat_get_xact_tuples_returned(indexrelid)
        FROM pg_index JOIN pg_class ON indrelid = reltoastrelid WHERE oid = 't'::regclass"""
    with db.transaction():
        before = value(db, fetched)
        assert load(db, TABLES["out-of-line"][1]) > 0
        assert value(db, fetched) == before
        db.execute("SELECT sum(length(md5(k))) FROM t")
        assert value(db, fetched) > before


def observe(server, changes, prepare, key, options):
    """Load once from disk and once from memory, and return the counts and what was written."""
    empty_scratch(server)
    with scratch_connection(server) as db:
        set_all(db, changes)
        prepare(db)
        with counting_inserts(db) as made:
            advised = load(db, key, 0, options)
            index_pages(db)
            load(db, key, 1, options)
        db.commit()
        written = text_rows(db, "SELECT tableoid::regclass, ctid, k FROM t"), index_pages(db)
        check_indexes(db)
        return advised, made.ours, written


def assert_loads_as_stock(server, prepare, key=NUMBER, options="", is_advised=True):
    *_, by_stock = observe(server, STOCK, prepare, key, options)
    for is_inserting in (False, True):
        changes = {"pg_stride.enable_insert": is_inserting}
        advised, ours, written = observe(server, changes, prepare, key, options)
        assert (advised > 0) == is_advised
        assert (ours > NEW_ROWS) == is_inserting
        # Apart, since pytest would take minutes to show how they differ.
        is_same = written == by_stock
        assert is_same


@pytest.mark.parametrize("name", TABLES)
def test_an_index_of_three_levels(quiet, name):
    """From that height on, our insertion also has the coming leaves fetched from memory."""
    declaration, key, change, index = TABLES[name]

    def prepare(db):
        create(db, declaration, key, change, index)
        assert value(db, "SELECT level FROM bt_metap('t_k')") >= 2

    assert_loads_as_stock(quiet, prepare, key)


def test_rows_that_go_into_freed_space(quiet):
    def prepare(db):
        create(db)
        db.execute("DELETE FROM t WHERE k % 3 = 0")
        db.execute("VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) t")
        db.execute("REINDEX INDEX t_k")

    assert_loads_as_stock(quiet, prepare)


def test_frozen_rows(quiet):
    def prepare(db):
        db.execute("BEGIN")
        create(db)

    assert_loads_as_stock(quiet, prepare, options="(FREEZE)")


def test_rows_that_are_not_batched(quiet):
    def prepare(db):
        create(db)
        db.execute("""
            CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
            CREATE TRIGGER pass BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION pass()""")

    assert_loads_as_stock(quiet, prepare, is_advised=False)


def test_partitions_that_an_earlier_copy_has_filled(quiet):
    def prepare(db):
        create_partitioned(db, "t", f"k int, {PADDING}", "HASH (k)", hashes(3))
        db.execute(f"INSERT INTO t {keys(NUMBER, 1, OLD_ROWS)}; {INDEX.format('k')}")
        # Enough rows to have each partition reached, in so narrow a range that few leaves are read.
        copy_in(db, "t (k)", copy_out(db, keys("g", 1, 300)))

    assert_loads_as_stock(quiet, prepare)

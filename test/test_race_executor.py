"""Batched probes, fused counts and parallel scans against VACUUM, splits and page deletion."""

from contextlib import ExitStack, contextmanager, suppress

import psycopg
import pytest

from support.counters import counting
from support.executor import force_batching
from support.hooks import PAUSE_LOCK, paused
from support.plans import explain
from support.queries import first_column
from support.settings import each_ordered_kind, prefer_parallel_scans
from support.small_leaves import GAP, LEAF, check_index, create_table, delete, insert, probe, vacuum
from support.waiting import in_background, waits_for

KEYS = list(range(0, 5 * GAP, GAP))
VICTIM = 2 * GAP
SURVIVORS = [key for key in KEYS if key != VICTIM]


def join(keys):
    lookup = "SELECT k FROM t WHERE k = wanted OFFSET 0"
    return f"SELECT k FROM unnest(ARRAY{keys}) wanted, LATERAL ({lookup}) found"


def against_vacuum(db, reader, cleaner, point, query):
    """The query's first column, and what a VACUUM that starts at the point waits for."""
    with ExitStack() as background, paused(db, reader, point, query) as result:
        waited_for = waits_for(
            db, cleaner, background.enter_context(in_background(vacuum, cleaner))
        )
    return result.result(), waited_for


@pytest.fixture
def batcher(db, reader):
    """Beside one leaf with a dead entry, whose row has a heap page of its own."""
    create_table(db, 0)
    db.execute("ALTER TABLE t SET (fillfactor = 10)")
    insert(db, KEYS)
    vacuum(db)
    delete(db, VICTIM, VICTIM + 1)
    force_batching(reader)
    reader.execute("SET enable_indexonlyscan = on")
    return reader


@each_ordered_kind
def test_vacuum_passes_a_round_that_is_yet_to_be_joined(db, batcher, kind):
    """It need not wait, and the page that it marks all-visible does not bring the row back."""
    batcher.execute(f"SET enable_indexonlyscan = {'Only' in kind}")
    with paused(db, batcher, "after-probes", join(KEYS)) as result:
        vacuum(db)
    assert result.result() == SURVIVORS


def test_vacuum_waits_until_an_answer_knows_what_is_visible(db, batcher, connect):
    query = join([VICTIM, *SURVIVORS])
    found = against_vacuum(db, batcher, connect(), "before-answer-visibility", query)
    assert found == (SURVIVORS, "BufferPin")


def test_an_index_of_names_is_not_read_ahead(db, reader):
    """Stock's function runs that scan, and would trust the map without a pin."""
    db.execute("""
        CREATE TABLE t (k name, padding char(500) DEFAULT '') WITH (fillfactor = 10);
        INSERT INTO t VALUES ('a'), ('b'), ('c'); CREATE INDEX ON t (k)""")
    vacuum(db)
    db.execute("DELETE FROM t WHERE k || '' = 'b'")
    force_batching(reader)
    reader.execute("SET enable_indexonlyscan = on")
    with paused(db, reader, "after-probes", join("['a', 'b', 'c']::name[]")) as result:
        vacuum(db)
    assert result.result() == ["a", "c"]


@each_ordered_kind
@pytest.mark.parametrize("persistence", ["LOGGED", "UNLOGGED"])
def test_a_row_address_is_reused_before_the_hints(db, batcher, persistence, kind):
    """The join finds the old row dead, and must not mark the new one's entry."""
    db.execute(f"ALTER TABLE t SET {persistence}")
    insert(db, [VICTIM])
    delete(db, VICTIM, VICTIM + 1)
    batcher.execute(f"SET enable_indexonlyscan = {'Only' in kind}")
    with paused(db, batcher, "before-hints", join(KEYS)) as result:
        # Without WAL the scan has kept its pin, for which VACUUM waits.
        db.execute("SET statement_timeout = '500ms'")
        with suppress(psycopg.errors.QueryCanceled):
            vacuum(db)
        db.execute("RESET statement_timeout")
        insert(db, [VICTIM])
    assert result.result() == SURVIVORS
    assert probe(db, KEYS) == KEYS
    check_index(db)


@pytest.mark.parametrize("direction", ["ASC", "DESC"])
def test_an_answer_goes_on_to_leaves_that_have_split(db, reader, direction):
    create_table(db, 20)
    insert(db, [VICTIM] * 100)
    force_batching(reader)
    query = join(KEYS).replace("OFFSET", f"ORDER BY k {direction} OFFSET")
    with paused(db, reader, "after-probes", query) as result:
        insert(db, [VICTIM] * 100 + list(range(1, LEAF, 50)))
    assert result.result() == sorted(KEYS + [VICTIM] * 100)


def test_a_row_is_deleted_between_a_round_and_its_join_under_serializable(db, batcher, connect):
    """The reader then reads a row that the writer has replaced, which must be a conflict."""
    db.execute("CREATE TABLE report (line int)")
    vacuum(db)
    writer = connect()
    batcher.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
    with paused(db, batcher, "after-probes", join(KEYS)) as result:
        writer.execute(f"""BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT * FROM report;
                           DELETE FROM t WHERE k = {GAP}; COMMIT""")
    assert result.result() == SURVIVORS
    with pytest.raises(psycopg.errors.SerializationFailure):
        batcher.execute("INSERT INTO report VALUES (1); COMMIT")


@contextmanager
def stopped_at(db, reader, query):
    """Hold a parallel scan, which no worker has joined, at the row for which wait() is true."""
    db.execute(f"""
        CREATE FUNCTION wait(boolean) RETURNS boolean PARALLEL SAFE COST 1e9 LANGUAGE plpgsql AS $$
        BEGIN PERFORM pg_advisory_xact_lock_shared({PAUSE_LOCK}) WHERE $1; RETURN true; END $$;
        SELECT pg_advisory_lock({PAUSE_LOCK})""")
    prefer_parallel_scans(reader, workers=2)
    reader.execute("SET max_parallel_workers = 0")
    assert "Parallel Index Scan" in explain(reader, query)
    with counting(db) as grown, in_background(first_column, reader, query) as result:
        try:
            assert waits_for(db, reader, result) == "advisory"
            yield result
        finally:
            db.execute(f"SELECT pg_advisory_unlock({PAUSE_LOCK})")
    assert grown["fallback_scans"] == 0


@pytest.mark.parametrize("direction", ["ASC", "DESC"])
@pytest.mark.parametrize("step", [1, 7, 23])
def test_leaves_split_and_die_between_two_turns(db, reader, step, direction):
    keys = create_table(db, 300)
    middle = keys[161]
    doomed = range(middle + LEAF, middle + 4 * LEAF), range(middle - 4 * LEAF, middle - LEAF)
    for span in doomed:
        delete(db, span.start, span.stop)
    wanted = [key for key in keys[::step] if not any(key in span for span in doomed)]
    condition = "k >= 0" if step == 1 else f"k = ANY (ARRAY{keys[::step]})"
    query = f"SELECT k FROM t WHERE {condition} AND wait(k = {middle}) ORDER BY k {direction}"
    with stopped_at(db, reader, query) as result:
        vacuum(db)
        insert(db, range(middle - 6 * LEAF + 1, middle + 6 * LEAF, 100))
    assert result.result() == sorted(wanted, reverse=direction == "DESC")


def test_new_keys_before_the_scans_start_do_not_end_it(db, reader):
    """The next leaf inherits the last one's range, and fills with keys that lie before ours."""
    db.execute("""
        CREATE TABLE t (a int, b int, padding text DEFAULT repeat('x', 400));
        INSERT INTO t SELECT 1, g FROM generate_series(1, 6) g;
        INSERT INTO t SELECT 5, g FROM generate_series(1, 200) g;
        CREATE INDEX ON t (a, b) INCLUDE (padding) WITH (fillfactor = 30);
        DELETE FROM t WHERE a + 0 = 1 AND b > 5 OR a + 0 = 5 AND b < 5; ANALYZE t""")
    prefer_parallel_scans(reader, workers=2)
    reader.execute("SET max_parallel_workers = 0")
    db.execute("""CREATE FUNCTION costly(int) RETURNS boolean PARALLEL SAFE COST 1e9
                  LANGUAGE plpgsql AS 'BEGIN RETURN true; END'""")
    query = "SELECT b FROM t WHERE a = 5 AND b IN (1, 4, 8, 100) AND costly(b)"
    assert "Parallel Index Scan" in explain(reader, query)
    with paused(db, reader, "between-turns", query) as result:
        vacuum(db)
        db.execute("INSERT INTO t SELECT 3, 1000 + g FROM generate_series(1, 60) g")
    assert result.result() == [8, 100]


def test_a_fused_count_keeps_its_leaf_pinned(db, reader, connect):
    create_table(db, 0)
    db.execute("ALTER TABLE t SET (fillfactor = 10)")
    insert(db, range(12))
    vacuum(db)
    delete(db, 10, 11)
    reader.execute("SET enable_indexonlyscan = on")
    query = "SELECT count(*) FROM t WHERE k >= 0"
    with counting(db) as grown:
        assert against_vacuum(db, reader, connect(), "before-fold", query) == ([11], "BufferPin")
    assert grown["fused_rows"] > 0

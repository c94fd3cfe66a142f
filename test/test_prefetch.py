"""Read-ahead: which blocks are advised, and that advice changes no result."""

import os
import re
import subprocess
from collections import defaultdict
from contextlib import contextmanager

import pytest

from support.counters import counting, engine_scans
from support.executor import force_batching
from support.oracles import assert_same_rows
from support.plans import executed_plan, explain
from support.queries import rows, text_rows, value
from support.settings import INDEX_ONLY, STOCK, force, prefer_parallel_scans, settings
from support.tracking import TRACK, only_tracked
from tools.server import throwaway_server

BLOCK = 8192
ROWS = 40_000

# Wide keys give several parents. "scattered" is in no order, so its index grew by random splits.
SCHEMA = f"""
CREATE EXTENSION pg_stride; CREATE EXTENSION pageinspect;
CREATE TABLE ordered AS SELECT g AS k, ''::char(200) AS filler FROM generate_series(1, {ROWS}) g;
CREATE INDEX fresh ON ordered (k) WITH (fillfactor = 10);
CREATE TABLE scattered (k int, a int, b int, pad char(150), filler char(300));
CREATE INDEX grown ON scattered (k, pad);
CREATE INDEX grouped ON scattered (a, b, pad);
INSERT INTO scattered SELECT g, g / 1000, g % 1000, '', ''
    FROM generate_series(1, {ROWS}) g ORDER BY hashint4(g);
"""


@pytest.fixture(scope="module")
def loaded(postgres):
    with throwaway_server(postgres, {"autovacuum": "off", "shared_buffers": "64MB"}) as server:
        file_system = subprocess.check_output(["df", "-P", server.data], text=True)
        if "tmpfs" in file_system or not hasattr(os, "posix_fadvise"):
            pytest.skip("files here cannot be dropped from the kernel's cache")
        with server.connect() as db:
            db.execute(SCHEMA)
            db.execute("VACUUM (FREEZE, ANALYZE)")
        yield server


def drop_caches(server, changes=None):
    server.stop()
    for path in server.data.glob("base/*/*"):
        with path.open("rb") as file:
            os.fdatasync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    server.settings.update(changes or {})
    server.start()


@contextmanager
def cold(server, changes=None):
    """A connection to a server with nothing cached, with settings changed for its life."""
    before = dict(server.settings)
    drop_caches(server, changes)
    try:
        with server.connect() as db:
            force(db, INDEX_ONLY)
            yield db
    finally:
        server.settings = before


@contextmanager
def advice(db):
    """Yield the runs of blocks advised within the block, as ranges by relation name."""
    runs = defaultdict(list)
    failures = []

    def note(notice):
        if found := re.match(
            r'pg_stride advises blocks (\d+) to (\d+) of "(.*)"', notice.message_primary
        ):
            runs[found[3]].append(range(int(found[1]), int(found[2]) + 1))
        elif notice.message_primary.startswith("pg_stride could not open"):
            failures.append(notice.message_primary)

    db.add_notice_handler(note)
    with settings(db, {"client_min_messages": "debug2"}):
        yield runs
    db.remove_notice_handler(note)
    assert not failures
    for name, advised in runs.items():
        size = value(db, "SELECT pg_relation_size(%s)", [name]) // BLOCK
        assert all(run.stop <= size for run in advised)


def blocks_of(runs):
    return {block for run in runs for block in run}


def advised_for(db, query):
    """Run a query cold, check its rows against stock's, and return its advice."""
    with engine_scans(db) as grown, advice(db) as runs:
        found = text_rows(db, query)
    counted = grown["pages_prefetched"] + grown["heap_pages_prefetched"]
    assert counted == sum(len(run) for advised in runs.values() for run in advised)
    assert found == assert_same_rows(db, query)
    return runs


def leaves_holding(db, index, table, condition):
    return {
        block
        for (block,) in rows(
            db,
            f"""SELECT DISTINCT block
                FROM generate_series(1, pg_relation_size(%(index)s) / {BLOCK} - 1) block,
                     bt_page_stats(%(index)s::text, block) page,
                     bt_page_items(%(index)s::text, block) item
                WHERE page.type = 'l' AND item.htid = item.ctid
                  AND item.htid::text IN (SELECT ctid::text FROM {table} WHERE {condition})""",
            {"index": index},
        )
    }


@pytest.mark.parametrize("order", ["ASC", "DESC"])
@pytest.mark.parametrize(
    ("index", "keys", "condition"),
    [
        ("grown", "k", "k BETWEEN 5000 AND 25000"),
        ("grown", "k", f"k = ANY (ARRAY{list(range(7, ROWS, 400))})"),
        ("grouped", "a", "b = 500"),
    ],
    ids=["range", "array", "skip"],
)
def test_advises_the_leaves_that_the_scan_reads(loaded, index, keys, condition, order):
    with cold(loaded) as db:
        runs = advised_for(db, f"SELECT {keys} FROM scattered WHERE {condition} ORDER BY 1 {order}")
        needed = leaves_holding(db, index, "scattered", condition)
    advised = blocks_of(runs[index])
    assert len(advised & needed) > 0.7 * len(needed)

    # A leaf whose range holds an end, or a target under no row, is read without being needed.
    assert len(advised - needed) <= 2 + len(needed) // 10 * (keys == "a" or "ANY" in condition)
    assert "scattered" not in runs


def test_descending_neighbours_share_a_call(loaded):
    with cold(loaded) as db:
        runs = advised_for(db, "SELECT k FROM ordered ORDER BY k DESC")["fresh"]
        leaves = leaves_holding(db, "fresh", "ordered", "true")
    assert len(blocks_of(runs)) > 0.7 * len(leaves)
    assert len(runs) < len(leaves) / 8


def test_advises_heap_pages_that_many_rows_share(loaded):
    with cold(loaded) as db:
        runs = advised_for(db, "SELECT k, filler FROM ordered ORDER BY k DESC")["ordered"]
        size = value(db, "SELECT pg_relation_size('ordered')") // BLOCK
    assert len(blocks_of(runs)) > 0.7 * size


def test_advises_the_few_heap_pages_that_are_missing(loaded):
    with cold(loaded) as db:
        size = value(db, "SELECT pg_relation_size('scattered')") // BLOCK
        missing = set(range(size - size // 20, size))
        db.execute("CREATE EXTENSION IF NOT EXISTS pg_prewarm")
        db.execute("SELECT pg_prewarm('scattered', last_block => %s)", [min(missing) - 1])
        with (loaded.data / value(db, "SELECT pg_relation_filepath('scattered')")).open() as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        runs = advised_for(db, "SELECT k, filler FROM scattered ORDER BY k")["scattered"]
    assert blocks_of(runs) <= missing
    assert len(blocks_of(runs)) > 0.5 * len(missing)


def test_a_limit_wastes_no_more_than_it_uses(loaded):
    with cold(loaded) as db:
        runs = advised_for(db, "SELECT filler FROM scattered WHERE k > 777 ORDER BY k LIMIT 20")
    assert 0 < len(blocks_of(runs["scattered"])) <= 40


def test_ascending_neighbours_are_left_to_the_kernel(loaded):
    with cold(loaded) as db:
        runs = advised_for(db, "SELECT k, ctid FROM ordered ORDER BY k")
    assert len(blocks_of(runs["fresh"]) | blocks_of(runs["ordered"])) <= 4


@pytest.mark.parametrize(
    "condition",
    ["k BETWEEN 1000 AND 1600", f"k = ANY (ARRAY{list(range(3, ROWS, 100))})"],
    ids=["range", "array"],
)
def test_advises_heap_pages_across_leaves(loaded, condition):
    with cold(loaded) as db:
        runs = advised_for(db, f"SELECT filler FROM scattered WHERE {condition} ORDER BY k")
        query = f"SELECT (ctid::text::point)[0]::int FROM scattered WHERE {condition}"
        needed = {block for (block,) in rows(db, query)}
    advised = blocks_of(runs["scattered"])
    assert advised <= needed
    assert len(advised) > 0.8 * len(needed)


@pytest.mark.parametrize("tail", ["WHERE k = 777", "WHERE k > 777 ORDER BY k LIMIT 1"])
def test_short_scans_advise_nothing(loaded, tail):
    with cold(loaded) as db:
        assert not advised_for(db, f"SELECT filler FROM scattered {tail}")


def test_cached_scans_advise_nothing(loaded):
    query = "SELECT filler FROM scattered WHERE k < 20000 ORDER BY k"
    with cold(loaded) as db:
        assert advised_for(db, query)
        assert not advised_for(db, query)


def test_advice_fades_where_the_kernel_has_the_pages(loaded):
    query = "SELECT count(filler) FROM scattered WHERE k > 0"
    with cold(loaded) as db, counting(db) as from_disk:
        assert value(db, query) == ROWS
    loaded.stop()
    loaded.start()
    with loaded.connect() as db, counting(db) as from_kernel:
        force(db, INDEX_ONLY)
        assert value(db, query) == ROWS
    assert 0 < from_kernel["heap_pages_prefetched"] < from_disk["heap_pages_prefetched"] / 2


@pytest.mark.parametrize("setting", ["effective_io_concurrency", "pg_stride.enable_prefetch"])
def test_can_be_switched_off(loaded, setting):
    with cold(loaded, {setting: "0"}) as db:
        assert not advised_for(db, "SELECT filler FROM scattered WHERE k < 500 ORDER BY k")


def test_follows_the_tablespace(loaded):
    with cold(loaded) as db, db.transaction(force_rollback=True):
        db.execute("ALTER TABLESPACE pg_default SET (effective_io_concurrency = 0)")
        assert not advised_for(db, "SELECT filler FROM scattered WHERE k < 500 ORDER BY k")


@pytest.mark.parametrize(
    ("since", "changes", "advises"),
    [
        (15, {"shared_buffers": "1MB"}, True),
        (16, {"debug_io_direct": "data"}, False),
        (18, {"io_method": "sync"}, True),
        (18, {"io_method": "worker"}, True),
    ],
)
def test_io_configurations(loaded, since, changes, advises):
    if loaded.major < since:
        pytest.skip(f"needs PostgreSQL {since}")
    with cold(loaded, changes) as db:
        runs = advised_for(db, "SELECT k, filler FROM scattered WHERE k < 2000 ORDER BY k DESC")
    assert bool(runs["grown"]) == bool(runs["scattered"]) == advises


def test_cursor_reverses_in_mid_read_ahead(loaded):
    def moves(db):
        with db.transaction():
            db.execute("DECLARE c SCROLL CURSOR FOR SELECT k, filler FROM scattered ORDER BY k")
            return [
                [k for k, _ in rows(db, f"FETCH {move} FROM c")]
                for move in ("500", "BACKWARD 300", "900", "BACKWARD ALL", "40")
            ]

    with cold(loaded, {"shared_buffers": "1MB"}) as db:
        with advice(db) as runs:
            ours = moves(db)
        with settings(db, STOCK):
            assert ours == moves(db)
    assert runs["grown"]
    assert runs["scattered"]


def test_dead_rows_hints_and_vacuum(loaded):
    """An index-only scan advises heap pages that are not all-visible, and still sets hints."""
    query = "SELECT k FROM dying WHERE k <= 3000 ORDER BY k"
    with cold(loaded) as db:
        db.execute(
            "CREATE TABLE dying AS SELECT * FROM scattered WHERE k <= 6000 ORDER BY hashint4(k)"
        )
        db.execute("CREATE INDEX dying_k ON dying (k)")
        db.execute("DELETE FROM dying WHERE k % 2 = 0 OR ctid > '(300,0)'")
    with cold(loaded) as db:
        live = len(text_rows(db, query))
        assert value(db, "SELECT heap_pages_prefetched FROM pg_stat_stride WHERE relname = 'dying'")
        plan = executed_plan(db, query)
        assert plan["Heap Fetches"] == live

    # Reading ahead holds no pin, so VACUUM finishes under an open cursor. It truncates afterwards.
    with cold(loaded) as db, loaded.connect() as other:
        other.execute("SET statement_timeout = '20s'")
        with db.transaction(), advice(db) as runs:
            db.execute("DECLARE c CURSOR FOR SELECT k, filler FROM dying ORDER BY k")
            found = rows(db, "FETCH 100 FROM c")
            other.execute("VACUUM (TRUNCATE off) dying")
            found += rows(db, "FETCH ALL FROM c")
        assert runs["dying"]
        assert len(found) == value(db, "SELECT count(*) FROM dying")
        other.execute("VACUUM dying")
        assert value(db, "SELECT pg_relation_size('dying')") <= 301 * BLOCK
    with cold(loaded) as db:
        assert advised_for(db, "SELECT k, filler FROM dying ORDER BY k")["dying"]


def test_temporary_tables_are_not_advised(loaded):
    with cold(loaded, {"temp_buffers": "800kB"}) as db:
        db.execute("CREATE TEMP TABLE passing AS SELECT * FROM scattered WHERE k < 5000")
        db.execute("CREATE INDEX ON passing (k)")
        assert not advised_for(db, "SELECT k, filler FROM passing ORDER BY k DESC")


def test_runs_end_at_segment_boundaries(loaded):
    """A sparse file puts a table's rows on both sides of its first segment's end."""
    with cold(loaded) as db:
        db.execute("CREATE TABLE edge (k int PRIMARY KEY, filler char(900)) WITH (fillfactor = 10)")
        path = loaded.data / value(db, "SELECT pg_relation_filepath('edge')")
        segment = int(value(db, "SELECT setting FROM pg_settings WHERE name = 'segment_size'"))
    loaded.stop()
    os.truncate(path, (segment - 1) * BLOCK)
    loaded.start()
    with loaded.connect() as db:
        db.execute("INSERT INTO edge SELECT g, '' FROM generate_series(1, 200) g")
    with cold(loaded) as db:
        runs = advised_for(db, "SELECT k, filler FROM edge ORDER BY k DESC")["edge"]
        db.execute("DROP TABLE edge")
    assert {segment - 1, segment} <= blocks_of(runs)
    assert not any(segment - 1 in run and segment in run for run in runs)


def test_a_join_advises_its_leaves_and_rows(loaded):
    keys = f"(SELECT abs(hashint4(g)) % {ROWS} AS k FROM generate_series(1, 400) g OFFSET 0)"
    with cold(loaded) as db:
        force_batching(db)
        db.execute(f"CREATE TEMP TABLE wanted AS {keys}")
        runs = advised_for(db, "SELECT o.filler FROM wanted w LEFT JOIN ordered o ON o.k = w.k")
    assert len(blocks_of(runs["fresh"])) > 200
    assert len(blocks_of(runs["ordered"])) > 200


def test_a_parallel_scan_advises_its_leaves_and_rows(loaded):
    query = "SELECT count(filler) FROM scattered WHERE k < 3000"
    with cold(loaded) as db:
        prefer_parallel_scans(db)
        db.execute("SET cpu_tuple_cost = 100")
        assert "Parallel Index Scan" in explain(db, query)
        with engine_scans(db) as grown:
            assert value(db, query) == 2999
    assert grown["pages_prefetched"] > 20
    assert grown["heap_pages_prefetched"] > 200


@pytest.mark.parametrize("setting", ["on", "off"])
def test_is_named_among_a_statements_features(loaded, setting):
    with cold(loaded) as db:
        db.execute(f"SET pg_stride.enable_prefetch = {setting}; {TRACK}")
        db.execute("SELECT count(k) FROM scattered WHERE k > 0")
        assert ("prefetch" in only_tracked(db)["features"]) == (setting == "on")

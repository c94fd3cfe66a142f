"""Many connections and many indexes: memory stays bounded, and full tables fail quietly."""

from contextlib import ExitStack

from support.counters import total_scans
from support.queries import collect_notices, rows, value
from support.settings import force_probes

STATISTICS_CAPACITY = 16384
# The table, and 8 kB of tallies for each backend.
STATISTICS_KB = 1536 + 8 * 256
# One backend's counts can still be in its tallies.
TALLIES = 128
INDEXES_PER_TABLE = 20
# Three leaves under a root, so that each index has a route and digests to cache.
ROWS = 100
CACHE_KB = 256


def create_tables(db, indexes):
    columns = range(INDEXES_PER_TABLE)
    values = ", ".join(f"g AS c{column}" for column in columns)
    count = -(-indexes // INDEXES_PER_TABLE)
    for table in range(count):
        db.execute(
            f"CREATE TABLE t{table} AS SELECT {values} FROM generate_series(1, {ROWS}) g;"
            + "".join(f"CREATE INDEX ON t{table} (c{c}) WITH (fillfactor = 10);" for c in columns)
        )
    return range(count)


def probe_every_index(db, table, probes):
    lookups = " + ".join(
        f"(SELECT c{column} FROM t{table} WHERE c{column} = g * 37 % {ROWS} + 1)"
        for column in range(INDEXES_PER_TABLE)
    )
    expected = INDEXES_PER_TABLE * sum(g * 37 % ROWS + 1 for g in range(probes))
    assert value(db, f"SELECT sum({lookups}) FROM generate_series(0, {probes - 1}) g") == expected


def memory_used(db):
    return value(db, "SELECT sum(used_bytes) FROM pg_backend_memory_contexts")


def test_200_connections_and_5000_indexes(make_server):
    server = make_server({"max_connections": 210, "pg_stride.cache_size": f"{CACHE_KB}kB"})
    with ExitStack() as cleanup:
        stock, ours, *others = (cleanup.enter_context(server.connect()) for _ in range(200))
        tables = create_tables(others[0], 5000)

        stock.execute("SET pg_stride.enabled = off")
        for db in (stock, ours):
            force_probes(db)
            for table in tables:
                probe_every_index(db, table, 40)
        for number, db in enumerate(others):
            force_probes(db)
            for table in tables[number % 50 :: 50]:
                probe_every_index(db, table, 40)

        # Even a connection that has used every index keeps next to nothing for each.
        assert memory_used(ours) - memory_used(stock) < 1024 * 1024
        shared = "SELECT sum(allocated_size) FROM pg_shmem_allocations WHERE name ~ '^pg_stride'"
        assert value(ours, shared) < (CACHE_KB + STATISTICS_KB) * 1024
        ((size, used),) = rows(ours, "SELECT size_bytes, used_bytes FROM pg_stride_cache")
        assert size / 2 < used <= size <= CACHE_KB * 1024
        assert value(ours, "SELECT count(*) FROM pg_stat_stride WHERE scans > 0") == 5000


def test_statistics_table_is_full(make_server):
    server = make_server()
    with server.connect() as db:
        notices = collect_notices(db)
        tables = create_tables(db, STATISTICS_CAPACITY + 500)
        force_probes(db)
        log_before = server.log_text()
        for table in tables:
            probe_every_index(db, table, 2)

        counted = "SELECT count(*) FROM pg_stat_stride WHERE scans > 0"
        assert STATISTICS_CAPACITY / 2 < value(db, counted) <= STATISTICS_CAPACITY + TALLIES
        scans = total_scans(db)
        assert scans >= 2 * INDEXES_PER_TABLE * len(tables)
        assert not notices
        assert "pg_stride" not in server.log_text().removeprefix(log_before)

        db.execute("SELECT pg_stride_reset()")
        probe_every_index(db, tables[-1], 2)
        assert value(db, counted) == INDEXES_PER_TABLE

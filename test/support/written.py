"""The oracle for writes: our insertion leaves the pages and the WAL that stock's does."""

import re
import struct
from contextlib import contextmanager
from dataclasses import dataclass

from support.index_files import PAGE_SIZE
from support.inserts import Inserts, counting_inserts
from support.queries import rows, value
from tools.server import unstarted_server

DELETED = 4
INDEXES = "relkind = 'i' AND relnamespace = current_schema()::regnamespace"

# Nothing may happen at a time of its own choosing: a checkpoint adds page images to the WAL, and
# the background writer's pin keeps a page from being pruned.
QUIET = {
    "autovacuum": "off",
    "checkpoint_timeout": "1d",
    "bgwriter_lru_maxpages": 0,
    "wal_keep_size": "128MB",
}

# A record's lengths and description, without its place in the WAL and its transaction.
RECORD = re.compile(r"\(rec/tot\): ([^,]*),[^,]*,[^,]*,[^,]*, desc: (.*)")
# What else differs from one run to the next.
IDENTIFIER = re.compile(r"(xid|Xid|Horizon|rel):? [\d:/]+")


@dataclass
class Written:
    result: object
    inserts: Inserts
    records: list
    pages: dict


@contextmanager
def quiet_server(postgres, settings=None):
    """A server for assert_written_as_by_stock. It has no checksums, so its files can be edited."""
    with unstarted_server(postgres, {**QUIET, **(settings or {})}) as server:
        server.initdb(*(["--no-data-checksums"] if postgres.major >= 18 else []))
        server.start()
        with server.connect() as db:
            for extension in ("pg_stride", "pageinspect", "amcheck"):
                db.execute(f"CREATE EXTENSION {extension}")
        yield server


def scratch_connection(server, is_inserting=False):
    """A connection whose objects go into the schema that empty_scratch empties."""
    options = f"-c search_path=scratch,public -c pg_stride.enable_insert={is_inserting}"
    return server.connect(options=options)


def empty_scratch(server):
    with server.connect() as db:
        db.execute("DROP SCHEMA IF EXISTS scratch CASCADE; CREATE SCHEMA scratch")


def masked(page):
    """The page without its LSN, its checksum and, if it is deleted, the transaction's number."""
    (flags,) = struct.unpack_from("=H", page, PAGE_SIZE - 4)
    return page[10:24] + page[32 if flags & DELETED else 24 :]


def index_pages(db):
    query = f"""
        SELECT relname, block, get_raw_page(oid::regclass::text, block)
        FROM pg_class, generate_series(0, pg_relation_size(oid) / {PAGE_SIZE} - 1) block
        WHERE {INDEXES}"""
    return {(name, block): masked(page) for name, block, page in db.execute(query, binary=True)}


def wal_position(db):
    """The commit flushes all that comes before it."""
    return value(db, "SELECT pg_logical_emit_message(true, 'flush', '')")


def wal_records(server, db, start):
    """The B-trees' records since `start`, as text that begins with the kind of each."""
    end = wal_position(db)
    # Unless it is given the files, pg_waldump may begin with one that is still blank.
    (files,) = rows(db, "SELECT pg_walfile_name(%s), pg_walfile_name(%s::pg_lsn - 1)", [start, end])
    dump = server.client(
        "pg_waldump", "--rmgr=Btree", "-p", server.data, "-s", start, "-e", end, *files
    )
    for file, name in rows(db, f"SELECT relfilenode, relname FROM pg_class WHERE {INDEXES}"):
        dump = dump.replace(f"/{file} ", f" {name} ")
    return [f"{text} {lengths}" for lengths, text in RECORD.findall(IDENTIFIER.sub(r"\1", dump))]


def observe(server, prepare, work, is_inserting):
    empty_scratch(server)
    with scratch_connection(server) as db:
        prepare(db)
    with scratch_connection(server, is_inserting) as db:
        start = value(db, "SELECT pg_current_wal_insert_lsn()")
        with counting_inserts(db) as inserts:
            result = work(db)
        return Written(result, inserts, wal_records(server, db, start), index_pages(db))


def assert_written_as_by_stock(server, prepare, work):
    """Call both functions, each with a new connection, first without our insertion and then with.

    Returns what the second run wrote, and leaves its tables in the scratch schema.
    """
    stock, ours = (observe(server, prepare, work, each) for each in (False, True))
    assert stock.inserts == Inserts(0, 0)
    assert ours.result == stock.result
    # One by one, since pytest would take minutes to show how two such lists differ.
    for number, (our, their) in enumerate(zip(ours.records, stock.records, strict=False)):
        assert our == their, f"record {number}"
    assert len(ours.records) == len(stock.records)
    assert ours.pages.keys() == stock.pages.keys()
    assert [place for place, page in ours.pages.items() if page != stock.pages[place]] == []
    return ours

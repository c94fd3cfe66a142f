"""Damaged index pages give an error or run into statement_timeout, and never crash the server.

CREATE INDEX writes past shared buffers, so a new index's file can be edited under a running server.
"""

import struct
from contextlib import contextmanager

import psycopg
import pytest

from support.counters import engine_scans
from support.queries import value
from support.settings import BITMAP, INDEX_ONLY, PLAIN, STOCK, force, settings
from tools.server import throwaway_server

PAGE_SIZE = 8192
ROWS = 1200

# Where a field lies in a page, and its format.
FIELDS = {
    "lower": (12, "H"),
    "special": (16, "H"),
    "left": (PAGE_SIZE - 16, "I"),
    "right": (PAGE_SIZE - 12, "I"),
    "level": (PAGE_SIZE - 8, "I"),
    "flags": (PAGE_SIZE - 4, "H"),
}
LEAF, DELETED, HALF_DEAD = 1, 4, 16

# Keys as functions of g, in its order.
KEYS = {
    "int": "g",
    "postings": "g / 10",
    "text": "lpad(g::text, 12, '0')",
    "numeric": "g + 0.123456789",
}


class IndexFile:
    """A two-level index. "leaf" is the block of one in the middle, between "before" and "after"."""

    def __init__(self, path):
        self.content = bytearray(path.read_bytes())
        (self.root,) = self.read(0, 32, "I")
        self.before, self.leaf, self.after = (self.downlink(item) for item in (3, 4, 5))

    def read(self, block, position, layout):
        return struct.unpack_from(f"={layout}", self.content, block * PAGE_SIZE + position)

    def write(self, block, position, layout, *values):
        struct.pack_into(f"={layout}", self.content, block * PAGE_SIZE + position, *values)

    def set(self, block, **fields):
        for name, content in fields.items():
            self.write(block, *FIELDS[name], content)

    def items(self, block):
        return range(2, (self.read(block, *FIELDS["lower"])[0] - 24) // 4 + 1)

    def address(self, block, item):
        return self.read(block, 20 + 4 * item, "I")[0] & 0x7FFF

    def set_address(self, block, item, address):
        (pointer,) = self.read(block, 20 + 4 * item, "I")
        self.write(block, 20 + 4 * item, "I", pointer & ~0x7FFF | address)

    def write_in_tuple(self, block, item, position, layout, *values):
        self.write(block, self.address(block, item) + position, layout, *values)

    def downlink(self, item):
        high, low = self.read(self.root, self.address(self.root, item), "HH")
        return high << 16 | low

    def set_downlink(self, block):
        self.write_in_tuple(self.root, 4, 0, "HH", block >> 16, block & 0xFFFF)


@pytest.fixture(scope="module")
def own_server(postgres):
    options = {"autovacuum": "off", "ignore_checksum_failure": "on", "shared_buffers": "16MB"}
    with throwaway_server(postgres, options) as server:
        with server.connect() as db:
            db.execute("CREATE EXTENSION pg_stride")
            for name, key in KEYS.items():
                db.execute(f"""
                    CREATE TABLE {name}_keys AS
                    SELECT {key} AS k FROM generate_series(1, {ROWS}) g""")
                db.execute(f"VACUUM {name}_keys")
            db.execute("""
                CREATE FUNCTION outcomes(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
                BEGIN
                    FOR g IN 1..400 LOOP
                        BEGIN
                            EXECUTE query USING g;
                        EXCEPTION WHEN OTHERS THEN
                            RETURN NEXT SQLSTATE;
                        END;
                    END LOOP;
                END $$""")
        yield server


@pytest.fixture
def damaged(own_server):
    """A function whose block edits an index on the view "t". Its "db" is the connection."""
    # After a crash, the other tests should not fail as well.
    if "terminated by signal" in own_server.log_text():
        own_server.stop("immediate")
        own_server.log.unlink()
        own_server.start()

    @contextmanager
    def edit(keys="int"):
        db.execute(f"""
            DROP INDEX IF EXISTS damaged;
            CREATE TEMP VIEW t AS TABLE {keys}_keys;
            CREATE INDEX damaged ON {keys}_keys (k) WITH (fillfactor = 10)""")
        path = own_server.data / value(db, "SELECT pg_relation_filepath('damaged')")
        file = IndexFile(path)
        yield file
        path.write_bytes(file.content)

    with own_server.connect() as db:
        edit.db = db
        yield edit


def scans(db, backward=True):
    """Yield a query for each way to read the whole index, with the planner set up for it."""
    for kind in (PLAIN, INDEX_ONLY, BITMAP):
        force(db, kind)
        orders = ["ORDER BY k", "ORDER BY k DESC"][: 1 + backward] if kind != BITMAP else [""]
        for order in orders:
            yield f"SELECT count(*) FROM (SELECT FROM t WHERE k IS NOT NULL {order} OFFSET 0) s"


# Each key is looked up, so every downlink is followed.
PROBES = f"SELECT count((SELECT 1 FROM t WHERE k = g LIMIT 1)) FROM generate_series(1, {ROWS}) g"


def error_of(db, query):
    with pytest.raises(psycopg.Error) as raised:
        db.execute(query)
    assert not db.broken, raised.value
    return raised.value.sqlstate, raised.value.diag.message_primary


def errors_of_probes(db, keys):
    """Probe often enough, through errors, for the cache to summarise the damaged page."""
    force(db, PLAIN)
    key = KEYS[keys].replace("g", "$1")
    with engine_scans(db):
        query = f"SELECT count(*) FROM t WHERE k = {key}"
        states = db.execute("SELECT DISTINCT outcomes(%s)", [query]).fetchall()
    return {state for (state,) in states}


def zero(file, block):
    file.write(block, 0, f"{PAGE_SIZE}x")


STOCKS_ERRORS = {
    "zeroed-leaf": lambda file: zero(file, file.leaf),
    "zeroed-root": lambda file: zero(file, file.root),
    "zeroed-metapage": lambda file: zero(file, 0),
    "leaf-special-space": lambda file: file.set(file.leaf, special=PAGE_SIZE - 8),
    "root-special-space": lambda file: file.set(file.root, special=PAGE_SIZE),
    "leaf-header": lambda file: file.set(file.leaf, lower=0xFFFF),
    "downlink-past-the-end": lambda file: file.set_downlink(5000),
}


@pytest.mark.parametrize("damage", STOCKS_ERRORS)
def test_stocks_error(damaged, damage):
    db = damaged.db
    with damaged() as file:
        STOCKS_ERRORS[damage](file)
    force(db, PLAIN)
    with settings(db, STOCK):
        expected = error_of(db, PROBES)
    assert error_of(db, PROBES) == expected
    if "leaf" in damage:
        assert {error_of(db, query) for query in scans(db)} == {expected}
        assert errors_of_probes(db, "int") == {expected[0]}


BROKEN_LINKS = {
    "downlink-to-the-root": lambda file: file.set_downlink(file.root),
    "downlink-to-the-metapage": lambda file: file.set_downlink(0),
    "downlink-to-no-block": lambda file: file.set_downlink(0xFFFFFFFF),
    "leaf-at-a-wrong-level": lambda file: file.set(file.leaf, level=3),
    "leaf-that-denies-it": lambda file: file.set(file.leaf, flags=0),
    "dead-rightmost-leaf": lambda file: file.set(file.leaf, flags=LEAF | HALF_DEAD, right=0),
    "empty-root": lambda file: file.set(file.root, lower=24),
}


@pytest.mark.parametrize("damage", BROKEN_LINKS)
def test_broken_descent(damaged, damage):
    with damaged() as file:
        BROKEN_LINKS[damage](file)
    force(damaged.db, PLAIN)
    state, message = error_of(damaged.db, PROBES)
    assert state == "XX002"
    assert 'index "damaged"' in message
    assert value(damaged.db, "SELECT pg_relation_size('damaged')") == len(file.content)


BELOW_THE_ROOT = {
    **BROKEN_LINKS,
    **{name: STOCKS_ERRORS[name] for name in ("zeroed-leaf", "downlink-past-the-end")},
}


@pytest.mark.parametrize("damage", BELOW_THE_ROOT)
def test_pricing_a_skip_scan_passes_over_damage(own_server, damage):
    with own_server.connect() as db:
        # The statistics know two groups, so the planner looks. It finds a group on every leaf.
        db.execute(f"""
            DROP TABLE IF EXISTS pairs;
            CREATE TABLE pairs AS SELECT g / 10 AS a, g AS b FROM generate_series(1, {ROWS}) g;
            ALTER TABLE pairs ALTER a SET (n_distinct = 2);
            ANALYZE pairs;
            CREATE INDEX pairs_index ON pairs (a, b) WITH (fillfactor = 10)""")
        path = own_server.data / value(db, "SELECT pg_relation_filepath('pairs_index')")
        file = IndexFile(path)
        BELOW_THE_ROOT[damage](file)
        path.write_bytes(file.content)
        db.execute("EXPLAIN SELECT * FROM pairs WHERE b = 42")


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("target", ["root", "no block"])
def test_broken_sibling_link(damaged, side, target):
    with damaged() as file:
        file.set(file.leaf, **{side: file.root if target == "root" else 0xFFFFFFFF})
    force(damaged.db, PLAIN)
    query = f"SELECT k FROM t ORDER BY k {'DESC' if side == 'left' else ''}"
    state, message = error_of(damaged.db, query)
    assert state == "XX002"
    assert 'index "damaged" has inconsistent links' in message


def assert_reported_as_corrupt(db, keys):
    errors = {error_of(db, query) for query in scans(db)}
    assert errors == {("XX002", 'index "damaged" contains a corrupted tuple')}
    assert errors_of_probes(db, keys) <= {"XX002"}


@pytest.mark.parametrize("address", [PAGE_SIZE - 4, PAGE_SIZE, 0x7FF8])
def test_line_pointer_off_the_page(damaged, address):
    with damaged() as file:
        file.set_address(file.leaf, 20, address)
    assert_reported_as_corrupt(damaged.db, "int")


@pytest.mark.parametrize(
    ("position", "content"),
    [(4, 0x2000 | 0xFFF), (4, 0x2000 | 11), (2, 0xFFF8)],
    ids=["huge-count", "count-past-the-tuple", "offset"],
)
def test_bad_posting_list(damaged, position, content):
    with damaged("postings") as file:
        file.write_in_tuple(file.leaf, 4, position, "H", content)
    assert_reported_as_corrupt(damaged.db, "postings")


@pytest.mark.parametrize("keys", ["text", "numeric"])
@pytest.mark.parametrize("page", ["leaf", "root"])
@pytest.mark.parametrize(
    "header",
    [b"\xff", *(struct.pack("=I", length << 2) for length in (2**30 - 1, 2**29, 1))],
    ids=["127-bytes", "1GB", "512MB", "shorter-than-its-header"],
)
def test_wild_varlena_length(damaged, keys, page, header):
    """Stock reads only as far as the first difference, so it survives these."""
    with damaged(keys) as file:
        block = getattr(file, page)
        items = file.items(block)

        # Behind the length come the first bytes of a numeric, which will do for a text too.
        content = header + struct.pack("=HH", 0x8000, 140)
        file.write_in_tuple(block, items[len(items) // 4], 8, f"{len(content)}s", content)
    assert errors_of_probes(damaged.db, keys) <= {"XX002"}


def close_ring(file, **fields):
    file.set(file.leaf, right=file.after, left=file.after, **fields)
    file.set(file.after, right=file.leaf, left=file.leaf, **fields)


def assert_times_out(db, query):
    state, message = error_of(db, f"SET LOCAL statement_timeout = 30; {query}")
    assert (state, message) == ("57014", "canceling statement due to statement timeout")


def test_ring_of_leaves_honours_the_timeout(damaged):
    db = damaged.db
    with damaged() as file:
        close_ring(file)
    for query in scans(db, backward=False):
        assert_times_out(db, query)
    force(db, PLAIN)
    assert_times_out(db, "SELECT count(*) FROM (SELECT FROM t WHERE k < 140 ORDER BY k DESC) s")


@pytest.mark.parametrize("flag", [HALF_DEAD, DELETED], ids=["half-dead", "deleted"])
def test_ring_of_dead_leaves_honours_the_timeout(damaged, flag):
    db = damaged.db
    with damaged() as file:
        close_ring(file, flags=LEAF | flag)
    for query in scans(db, backward=False):
        assert_times_out(db, query)
    assert_times_out(db, PROBES)


def test_descent_into_a_ring_honours_the_timeout(damaged):
    """The downlink leads left of the key, to a page that is its own right sibling."""
    with damaged() as file:
        file.set_downlink(file.before)
        file.set(file.before, right=file.before)
    force(damaged.db, PLAIN)
    assert_times_out(damaged.db, "SELECT k FROM t WHERE k = 140")

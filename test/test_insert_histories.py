"""Seeded histories of writes leave stock's index pages and stock's WAL."""

import pytest

from support.histories import create_tables, play
from support.inserts import check_indexes, inserts_so_far
from support.key_types import COLLATIONS, DEFINITIONS, TYPES
from support.queries import execute_or_skip
from support.written import assert_written_as_by_stock, quiet_server, scratch_connection

DISTINCT = "g * 104729 % 1000003"
SOME_NULLS = f"CASE WHEN g % 9 > 0 THEN {DISTINCT} END"
TWO_NULLS = f"CASE WHEN g NOT IN (700, 1400) THEN {DISTINCT} END"
FEW = "hashint4(g) & 3"
LONG = "(SELECT string_agg(md5((g * n)::text), '') FROM generate_series(1, 1 + g % 20) n)"
COMPRESSED = "repeat(md5(g::text), 1 + g % 4 * 60)"

INDEX = "CREATE INDEX t_k ON t"
UNIQUE = "CREATE UNIQUE INDEX t_k ON t"
CONSTRAINT = "ALTER TABLE t ADD CONSTRAINT t_k"

# The key's type and values, and the index.
OPTIONS = {
    "unique": ("int8", SOME_NULLS, f"{UNIQUE} (k)"),
    "unique-composite": ("int8", FEW, f"{UNIQUE} (k, id)"),
    "nulls-not-distinct": ("int8", TWO_NULLS, f"{UNIQUE} (k) NULLS NOT DISTINCT"),
    "deferrable": ("int8", DISTINCT, f"{CONSTRAINT} UNIQUE (k) DEFERRABLE"),
    "deferred": ("int8", SOME_NULLS, f"{CONSTRAINT} UNIQUE (k) INITIALLY DEFERRED"),
    "exclusion": ("int8", DISTINCT, f"{CONSTRAINT} EXCLUDE (k WITH =)"),
    "descending": ("int8", SOME_NULLS, f"{INDEX} (k DESC)"),
    "nulls-first": ("int8", SOME_NULLS, f"{INDEX} (k NULLS FIRST)"),
    "include": ("int8", SOME_NULLS, f"{UNIQUE} (k) INCLUDE (pad, v)"),
    "partial": ("int8", DISTINCT, f"{INDEX} (k, pad) WHERE id % 3 > 0"),
    "expression": ("int8", DISTINCT, f"{INDEX} (md5(k::text), (id + v))"),
    "fillfactor": ("int8", "g", f"{INDEX} (k) WITH (fillfactor = 10)"),
    "ascending": ("int8", "g", f"{UNIQUE} (k, pad)"),
    "falling": ("int8", "-g", f"{UNIQUE} (k, pad)"),
    "composite": ("int2", FEW, f"{INDEX} (k DESC, pad, nullif(v, 1) NULLS FIRST, id DESC)"),
    "unknown-second-column": ("int2", FEW, f"{INDEX} (k, (id * interval '1s'))"),
    "posting-lists": ("int8", "hashint4(g) & 31", f"{INDEX} (k, pad)"),
    "wide-posting-lists": ("int8", "hashint4(g) & 127", f"{INDEX} (k, repeat(pad, 6))"),
    "few-values": ("int8", "hashint4(g) & 7", f"{INDEX} (k, repeat(pad, 7))"),
    "no-deduplication": ("int8", FEW, f"{INDEX} (k, pad) WITH (deduplicate_items = off)"),
    "long": ("text", LONG, f"{UNIQUE} (k)"),
    "compressed": ("text", COMPRESSED, f"{INDEX} (k)"),
    "pattern-ops": ("text", "md5(g::text)", f"{INDEX} (k text_pattern_ops)"),
}


@pytest.fixture(scope="module")
def quiet(postgres):
    with quiet_server(postgres) as server:
        with server.connect() as db:
            for definition in DEFINITIONS:
                db.execute(definition)
        yield server


def compare(server, prepare, seed):
    """Returns what was written, and who made the entries of t_k."""
    written = assert_written_as_by_stock(server, prepare, lambda db: play(db, seed))
    with scratch_connection(server) as db:
        check_indexes(db)
        return written, inserts_so_far(db, "t_k")


def with_option(option, persistence=""):
    declaration, key, index = OPTIONS[option]

    def prepare(db):
        create_tables(db, declaration, key, persistence=persistence)
        # The index on v makes its updates add entries to the others, for unchanged keys.
        db.execute(f"{index}; CREATE INDEX ON t (v)")

    return prepare


@pytest.mark.parametrize("name", TYPES)
def test_key_type(quiet, name):
    key_type = TYPES[name]

    def prepare(db):
        if collation := key_type.name.partition(" COLLATE ")[2]:
            execute_or_skip(db, f"CREATE COLLATION {collation} ({COLLATIONS[collation]})")
        create_tables(db, key_type.name, key_type.values.filler, [*key_type.values.edges, None] * 2)
        # Deduplicated, two values would fit in one page.
        db.execute(f"{INDEX} (k) WITH (deduplicate_items = {name != 'bool'})")

    _, inserts = compare(quiet, prepare, name)
    if key_type.hits is None:
        assert inserts.ours == 0
    else:
        assert inserts.ours > 200


@pytest.mark.parametrize("option", OPTIONS)
def test_index_option(quiet, option):
    _, inserts = compare(quiet, with_option(option), option)
    assert inserts.ours > 200


def test_histories_reach_every_kind_of_record(quiet):
    written, _ = compare(quiet, with_option("wide-posting-lists"), 1)
    assert {record.split()[0] for record in written.records} >= {
        *("INSERT_LEAF", "INSERT_POST", "INSERT_UPPER", "SPLIT_L", "SPLIT_R", "NEWROOT"),
        *("DEDUP", "DELETE", "VACUUM", "UNLINK_PAGE"),
    }


def test_an_unlogged_index_gets_no_wal(quiet):
    written, inserts = compare(quiet, with_option("unique", "UNLOGGED"), 1)
    assert inserts.ours > 200
    assert written.records == []

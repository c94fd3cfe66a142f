"""The table of the race tests, whose leaves are so small that a few rows split or empty one."""

from support.counters import counting
from support.queries import first_column, rows
from support.settings import force_probes

# Keys are multiples of this, which leaves room to insert between them.
GAP = 1000
KEYS_PER_LEAF = 5
# The range of keys that a leaf starts with.
LEAF = KEYS_PER_LEAF * GAP


def create_table(db, count, persistence=""):
    """Create t with `count` keys and the index t_k, and return the keys.

    A leaf starts with five entries and splits at about twenty. 2,000 keys make three levels.
    """
    db.execute(f"""
        CREATE EXTENSION IF NOT EXISTS amcheck;
        CREATE EXTENSION IF NOT EXISTS pageinspect;
        CREATE {persistence} TABLE t (k int, padding text DEFAULT repeat('x', 400));
        INSERT INTO t SELECT generate_series(0, {(count - 1) * GAP}, {GAP});
        CREATE INDEX t_k ON t (k) INCLUDE (padding) WITH (fillfactor = 30)
    """)
    force_probes(db)
    vacuum(db)
    return list(range(0, count * GAP, GAP))


def insert(db, keys):
    db.execute("INSERT INTO t SELECT unnest(%s::int[])", [list(keys)])


def delete(db, low, high):
    """Delete low <= k < high without reading the index, which would refresh the cache."""
    db.execute(f"DELETE FROM t WHERE k + 0 >= {low} AND k + 0 < {high}")


def vacuum(db):
    db.execute("VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) t")


def free_deleted_pages(db):
    """A deleted page is reused only once no transaction can still hold a link to it."""
    for _ in range(2):
        db.execute("SELECT pg_current_xact_id()")
        # A dead entry makes VACUUM read the index.
        db.execute("BEGIN; INSERT INTO t VALUES (NULL); ROLLBACK")
        vacuum(db)


def scattered(keys):
    """The keys in a fixed order that jumps from leaf to leaf."""
    return sorted(keys, key=lambda key: key * 2654435761 % 4294967291)


def probe(db, keys):
    """Look each key up with a descent of its own, and return those found."""
    lookup = "SELECT k FROM unnest(%s::int[]) wanted, LATERAL (SELECT k FROM t WHERE k = wanted"
    return first_column(db, f"{lookup} OFFSET 0) found", [list(keys)])


def warm(db, keys):
    """Probe until the cache leads to these keys' leaves."""
    wanted = scattered(keys)
    for _ in range(3):
        assert probe(db, wanted) == wanted
    with counting(db) as grown:
        probe(db, wanted)
    assert grown["cache_hits"] > len(keys) // 2


def pages(db):
    """Each block's type: l for a leaf, i or r above that, d if deleted."""
    blocks = "generate_series(1, pg_relation_size('t_k') / 8192 - 1) block"
    return dict(rows(db, f"SELECT blkno, type FROM {blocks}, bt_page_stats('t_k', block)"))


def count_pages(db, kind):
    return list(pages(db).values()).count(kind)


def check_index(db):
    db.execute("SELECT bt_index_check('t_k', heapallindexed => true)")

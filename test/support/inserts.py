"""Switching our insertion on, counting it, and checking the indexes that it wrote."""

from contextlib import contextmanager
from dataclasses import dataclass

from support.queries import rows
from tools.stress.inserts import check_strictly

INSERTING = "SET pg_stride.enable_insert = on"


@dataclass
class Inserts:
    ours: int = 0
    # Those that reached our callback and were left to stock.
    stock: int = 0


def inserts_so_far(db, index=None):
    """The counts for one index, or summed over the user's indexes."""
    chosen = "indexrelid = %s::regclass" if index else "true"
    sums = "coalesce(sum(inserts), 0)::bigint, coalesce(sum(fallback_inserts), 0)::bigint"
    query = f"SELECT {sums} FROM pg_stat_stride WHERE {chosen}"
    return Inserts(*rows(db, query, [index] if index else None)[0])


@contextmanager
def counting_inserts(db, index=None):
    """Yield counts that, after the block, say who made its index entries."""
    grown = Inserts()
    before = inserts_so_far(db, index)
    yield grown
    after = inserts_so_far(db, index)
    grown.ours, grown.stock = after.ours - before.ours, after.stock - before.stock


def attach(db, table="t"):
    """Switch insertion on, even for a statement's first row. The key cache learns nothing."""
    db.execute(INSERTING)
    copy_in(db, table, "")


def copy_in(db, target, text, options=""):
    with db.cursor().copy(f"COPY {target} FROM STDIN {options}") as copy:
        copy.write(text)


def copy_out(db, query):
    with db.cursor().copy(f"COPY ({query}) TO STDOUT") as copy:
        return b"".join(map(bytes, copy))


def insertion(db, index):
    """Whether pg_stride_indexes promises our insertion, and why not."""
    query = "SELECT leaf_insert, why_not_insert FROM pg_stride_indexes WHERE indexrelid = "
    return rows(db, query + "%s::regclass", [index])[0]


def check_indexes(db):
    assert check_strictly(db) > 0

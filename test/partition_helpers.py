"""What the tests of the lazy partition scan share."""

import re

from helpers import explain, settings, text_rows, value

LAZY_SCAN = "StrideLazyPartitionScan"
EAGER = "SET pg_stride.lazy_partition_threshold = 1; SET plan_cache_mode = force_generic_plan"


def add_partitions(db, table, bounds):
    """Create table_0, table_1 and so on. A bound is what follows FOR VALUES, or DEFAULT."""
    db.execute(
        ";".join(
            f"CREATE TABLE {table}_{number} PARTITION OF {table} "
            + (bound if bound.startswith("DEFAULT") else f"FOR VALUES {bound}")
            for number, bound in enumerate(bounds)
        )
    )


def lists(count):
    return [f"IN ({key})" for key in range(count)]


def ranges(count, width):
    return [f"FROM ({n * width}) TO ({n * width + width})" for n in range(count)]


def hashes(count):
    return [f"WITH (MODULUS {count}, REMAINDER {n})" for n in range(count)]


def is_lazy(db, query):
    return LAZY_SCAN in explain(db, query)


def analyzed(db, query):
    return explain(db, query, options="ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF")


def scanned(db, query):
    """How many partitions the query's only lazy scan reads."""
    (count,) = re.findall(r"Partitions Scanned: (\d+)", analyzed(db, query))
    return int(count)


def unpruned_rows(db, query):
    """The oracle. Stock's own pruning has lost rows, so it is off too."""
    with settings(db, {"enable_partition_pruning": "off"}):
        db.execute("DISCARD PLANS")
        expected = text_rows(db, query)
    db.execute("DISCARD PLANS")
    return expected


def assert_lazy_rows(db, query, *, ordered=False):
    """Check that a lazy scan gives the oracle's rows, from new and from cached leaf plans."""
    arrange = list if ordered else lambda found: sorted(found, key=repr)
    expected = arrange(unpruned_rows(db, query))
    for _ in range(2):
        assert arrange(text_rows(db, query)) == expected, explain(db, query)
    assert is_lazy(db, query), explain(db, query)
    return expected


def locks_held(db, query):
    """The number of the user's relations that the query leaves locked."""
    with db.transaction():
        db.execute(query)
        return value(
            db,
            "SELECT count(*) FROM pg_locks"
            " WHERE pid = pg_backend_pid() AND locktype = 'relation' AND relation >= 16384",
        )

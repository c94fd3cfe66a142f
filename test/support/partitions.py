"""Building partitioned tables."""

# Gives even the smallest of them the lazy scan.
EAGER = "SET pg_stride.lazy_partition_threshold = 1; SET plan_cache_mode = force_generic_plan"
LATE = "SET pg_stride.partition_locking = late"


def add_partitions(db, table, bounds):
    """Create table_0, table_1 and so on. A bound is what follows FOR VALUES, or DEFAULT."""
    db.execute(
        ";".join(
            f"CREATE TABLE {table}_{number} PARTITION OF {table} "
            + (bound if bound.startswith("DEFAULT") else f"FOR VALUES {bound}")
            for number, bound in enumerate(bounds)
        )
    )


def create_partitioned(db, table, columns, key, bounds):
    db.execute(f"CREATE TABLE {table} ({columns}) PARTITION BY {key}")
    add_partitions(db, table, bounds)


def lists(count):
    return [f"IN ({key})" for key in range(count)]


def ranges(count, width):
    return [f"FROM ({n * width}) TO ({n * width + width})" for n in range(count)]


def hashes(count):
    return [f"WITH (MODULUS {count}, REMAINDER {n})" for n in range(count)]

"""Building simple tables and operator classes."""

OPERATORS = ("<", "<=", "=", ">=", ">")


def create_keys(db, name, count, key="g", *, fillfactor=90, persistence=""):
    """A table of one column k, with the index name_k. The key is a function of g, from 1 up.

    The index is built last, so that none of its pages is in shared buffers.
    """
    source = f"SELECT {key} AS k FROM generate_series(1, {count}) g"
    db.execute(f"CREATE {persistence} TABLE {name} AS {source}")
    db.execute(f"VACUUM ANALYZE {name}")
    db.execute(f"CREATE INDEX {name}_k ON {name} (k) WITH (fillfactor = {fillfactor})")


def create_primary_keys(db):
    """The table t, whose primary key k runs from 1 to 10,000."""
    db.execute("CREATE TABLE t (k int PRIMARY KEY)")
    db.execute("INSERT INTO t SELECT generate_series(1, 10000); ANALYZE t")


def create_integer_class(db, name, comparison, operators=OPERATORS):
    """An operator class for int4, in a family of its own."""
    members = "".join(f"OPERATOR {n} {operator}, " for n, operator in enumerate(operators, 1))
    db.execute(
        f"CREATE OPERATOR CLASS {name} FOR TYPE int4 USING btree"
        f" AS {members} FUNCTION 1 {comparison}(int4, int4)"
    )

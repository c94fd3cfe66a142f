"""Probe workloads: a nested-loop join of random keys against an index."""

from collections.abc import Sequence

from bench.dataset import Dataset
from tools.server import Settings

PROBES = 500_000

NESTED_LOOP: Settings = {
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "enable_memoize": "off",
    "enable_bitmapscan": "off",
    "join_collapse_limit": 1,
}


def join(checksum: str, condition: str = "t.k = p.k") -> str:
    """The probes, with a sum that shows whether they found the right rows."""
    return f"SELECT count(*), sum({checksum}) FROM probes p JOIN t ON {condition}"


def keyed_table(
    name: str,
    columns: str,
    values: str,
    rows: int,
    *,
    key: str = "k",
    grown: bool = False,
    setup: Sequence[str] = (),
    settings: Settings | None = None,
) -> Dataset:
    """Table t, with `values` computed from g = 1 to `rows` and indexed, and table probes.

    A grown index is filled by the inserts; any other is built afterwards.
    """
    batch = 1_000_000
    inserts = [
        f"INSERT INTO t SELECT {values}"
        f" FROM (SELECT generate_series({start + 1}, {min(start + batch, rows)}) AS g) s"
        for start in range(0, rows, batch)
    ]
    index = [f"ALTER TABLE t ADD PRIMARY KEY ({key})"]
    probes = (
        f"CREATE TABLE probes (LIKE t); INSERT INTO probes SELECT {values} FROM"
        f" (SELECT 1 + floor(random() * {rows})::int AS g FROM generate_series(1, {PROBES})) s"
    )
    filling = index + inserts if grown else inserts + index
    return Dataset(name, [*setup, f"CREATE TABLE t ({columns})", *filling, probes], settings or {})

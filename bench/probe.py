"""Probe workloads: a nested-loop join of random keys against an index."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bench.dataset import Dataset
from bench.query import Query
from bench.workload import NEVER_SLOWER, STOCK, Result, Side
from tools.server import Server, Settings

PROBES = 500_000

NESTED_LOOP: Settings = {
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "enable_memoize": "off",
    "enable_bitmapscan": "off",
    "join_collapse_limit": 1,
}

UNBATCHED = Side("without batching", {"pg_stride.enable_batched_probes": "off"})
AGAINST_UNBATCHED = Side("pg_stride without batching", UNBATCHED.settings, target=NEVER_SLOWER)
OWN_PLAN = Side(
    "the serial plan that stock picks by itself",
    {**STOCK.settings, **dict.fromkeys(NESTED_LOOP, "on"), "join_collapse_limit": 8},
)


def join(
    checksum: str = "(t.k = p.k)::int", condition: str = "t.k = p.k", probes: str = "probes"
) -> str:
    """The probes, with a sum that shows whether they found the right rows."""
    return f"SELECT count(*), sum({checksum}) FROM {probes} p JOIN t ON {condition}"


@dataclass(frozen=True, kw_only=True)
class Probes(Query):
    """Index-only probes of a keyed_table(), unless `sql` says otherwise."""

    sql: str = join()
    settings: Settings = field(default_factory=lambda: NESTED_LOOP)


@dataclass(frozen=True, kw_only=True)
class WeighedProbes(Probes):
    """Also reports how much of the cache the index took."""

    def measure(self, server: Server, pairs: int) -> list[Result]:
        results = super().measure(server, pairs)
        with server.connect() as connection:
            ((used, size, rows),) = connection.execute(
                "SELECT used_bytes, size_bytes, reltuples FROM pg_stride_cache, pg_class"
                " WHERE oid = 't'::regclass"
            )
        results[0].notes = {
            "Cache MB per million keys": f"{used / rows * 1e6 / 2**20:.2f}",
            "Cache used": f"{used / 2**20:.1f} of {size / 2**20:.0f} MB",
        }
        return results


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

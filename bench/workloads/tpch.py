"""TPC-H at scale 1.

The data comes from `tpchgen-cli` and the queries from DuckDB. There are primary keys, indexes on
the foreign keys and two dates, `shared_buffers = 3GB`, `work_mem = 64MB` and
`random_page_cost = 1.1`. The workload is derived from TPC-H, but these are not TPC-H results and
are not comparable with published ones. A query that scans no index shows the noise.
"""

import json
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bench.dataset import Dataset
from bench.query import Query
from bench.workload import Result, Side
from tools.environment import environment
from tools.server import Server
from tools.system import CHECKOUT, run

BY_REQUEST = True

PRIMARY_KEYS = {
    "region": "r_regionkey",
    "nation": "n_nationkey",
    "supplier": "s_suppkey",
    "customer": "c_custkey",
    "part": "p_partkey",
    "partsupp": "ps_partkey, ps_suppkey",
    "orders": "o_orderkey",
    "lineitem": "l_orderkey, l_linenumber",
}

# The foreign keys and the dates.
INDEXES = [
    "nation (n_regionkey)",
    "supplier (s_nationkey)",
    "customer (c_nationkey)",
    "partsupp (ps_suppkey)",
    "orders (o_custkey)",
    "orders (o_orderdate)",
    "lineitem (l_partkey, l_suppkey)",
    "lineitem (l_suppkey)",
    "lineitem (l_shipdate)",
]

_PRINT_TEXTS = """
import duckdb, json
duckdb.sql("CALL dbgen(sf = 0)")
def column(query): return [text for (text,) in duckdb.sql(query).fetchall()]
print(json.dumps({
    "tables": column("SELECT sql FROM duckdb_tables()"),
    "queries": column("SELECT query FROM tpch_queries() ORDER BY query_nr"),
}))
"""


def _program(name: str) -> Path:
    return environment(CHECKOUT / "bench/requirements-tpch.txt") / "bin" / name


@cache
def _texts() -> dict[str, list[str]]:
    output = run(_program("python"), "-c", _PRINT_TEXTS).stdout
    texts: dict[str, list[str]] = json.loads(output.splitlines()[-1])
    return texts


def generate(server: Server) -> None:
    with tempfile.TemporaryDirectory(prefix="pg_stride-") as directory:
        run(_program("tpchgen-cli"), "csv", "--scale-factor=1", f"--output-dir={directory}")
        copies = [
            f"\\copy {table} FROM '{directory}/{table}.csv' CSV HEADER" for table in PRIMARY_KEYS
        ]
        script = "\n".join([*_texts()["tables"], *copies])
        server.client("psql", "-Xq", "--set=ON_ERROR_STOP=1", stdin=script)


TPCH = Dataset(
    "tpch",
    [
        generate,
        *(f"ALTER TABLE {table} ADD PRIMARY KEY ({key})" for table, key in PRIMARY_KEYS.items()),
        *(f"CREATE INDEX ON {index}" for index in INDEXES),
    ],
    {"shared_buffers": "3GB", "work_mem": "64MB", "random_page_cost": 1.1},
)


@dataclass(frozen=True, kw_only=True)
class TpchQuery(Query):
    number: int

    def sql_of(self, side: Side) -> str:
        return _texts()["queries"][self.number - 1]

    def measure(self, server: Server, pairs: int) -> list[Result]:
        results = super().measure(server, pairs)
        # Many of the queries use no index, so a scan of ours cannot be demanded.
        with server.connect() as connection:
            ((scans,),) = connection.execute("SELECT scans FROM pg_stride_totals()")
        if not scans:
            results[0].title += " (no index scan)"
        return results


WORKLOADS = [
    TpchQuery(
        name=f"tpch-{number:02}",
        title=f"Query {number}",
        number=number,
        dataset=TPCH,
        sql="",
        counter=None,
        seconds=1,
    )
    for number in range(1, 23)
]

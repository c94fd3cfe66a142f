"""Data sets that several groups of workloads use."""

from bench.dataset import Dataset
from bench.probe import keyed_table
from tools.server import Server

INT4 = keyed_table("int4", "k int4, v int4", "g, g % 1000", 10_000_000)


def random_int8(name: str, rows: int, shared_buffers: str = "2GB") -> Dataset:
    return keyed_table(
        name,
        "k int8, v int4",
        "hashint8extended(g, 0), g",
        rows,
        grown=True,
        settings={"shared_buffers": shared_buffers},
    )


INT8_GROWN = random_int8("int8-grown", 5_000_000)


def pgbench_tables(scale: int) -> Dataset:
    def initialize(server: Server) -> None:
        server.client("pgbench", "--initialize", "--init-steps=dtgp", f"--scale={scale}")

    return Dataset(f"pgbench-{scale}", [initialize])

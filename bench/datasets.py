"""Data sets that several groups of workloads use."""

from collections.abc import Sequence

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


def urls(name: str, collation: str, setup: Sequence[str] = ()) -> Dataset:
    url = "'https://www.example.com/catalogue/' || left(md5(g::text), 10) || '/item-' || g"
    return keyed_table(name, f"k text COLLATE {collation}", url, 3_000_000, setup=setup)


def collated_urls(name: str, definition: str) -> Dataset:
    return urls(name, "english", [f"CREATE COLLATION english ({definition})"])


C_URLS = urls("url-c", '"C"')
ICU_URLS = collated_urls("url-icu", "provider = icu, locale = 'en-US'")
LIBC_URLS = collated_urls("url-libc", "provider = libc, locale = 'en_US.UTF-8'")


def pgbench_tables(scale: int) -> Dataset:
    def initialize(server: Server) -> None:
        server.client("pgbench", "--initialize", "--init-steps=dtgp", f"--scale={scale}")

    return Dataset(f"pgbench-{scale}", [initialize])


def select_only(scale: int) -> str:
    """The script of pgbench -S."""
    return (
        f"\\set aid random(1, {100_000 * scale})\n"
        "SELECT abalance FROM pgbench_accounts WHERE aid = :aid;\n"
    )


ACCOUNTS_CHECK = "SELECT aid, abalance FROM pgbench_accounts WHERE aid = 54321"

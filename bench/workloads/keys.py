"""Random probes of other keys.

The probes are index-only, except in rows that say "with the heap fetch". Those read the same
tables, whose rows hold only the key, with `enable_indexonlyscan = off`.
"""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bench.dataset import prewarm
from bench.datasets import C_URLS, ICU_URLS, INT8_GROWN, LIBC_URLS
from bench.probe import OWN_PLAN, Probes, WeighedProbes, join, keyed_table
from bench.workload import NEVER_SLOWER, OURS, Result, Sample, Side
from tools.server import Server

# The eighth power puts half of the keys in the first week of five years; g keeps them distinct.
SKEWED_TIME = (
    "timestamptz '2020-01-01 UTC' + interval '1 microsecond'"
    " * (floor(((hashint4(g) & 2147483647) / 2147483648::float8) ^ 8 * 37600000) * 4194304 + g)"
)


@dataclass(frozen=True, kw_only=True)
class ProbesDuringInserts(Probes):
    def measure(self, server: Server, pairs: int) -> list[Result]:
        done = threading.Event()

        def insert() -> float:
            # Another seed gives keys that are new, and as random as the others.
            statement = (
                "INSERT INTO t SELECT hashint8extended(g, 1), 0"
                " FROM generate_series(%s::int8, %s::int8) g"
            )
            start, count = time.monotonic(), 0
            with server.connect() as connection:
                while not done.is_set():
                    connection.execute(statement, [count, count + 9], prepare=True)
                    count += 10
            return count / (time.monotonic() - start)

        with ThreadPoolExecutor() as pool:
            rate = pool.submit(insert)
            try:
                results = super().measure(server, pairs)
            finally:
                done.set()
        results[0].notes["Inserts a second"] = f"{rate.result():,.0f}"
        return results


@dataclass(frozen=True, kw_only=True)
class ProbesWithSmallCache(Probes):
    def measure(self, server: Server, pairs: int) -> list[Result]:
        with server.connect() as connection:
            for _ in range(2):
                self.sample(connection, OURS)
            ((needed,),) = connection.execute("SELECT used_bytes FROM pg_stride_cache")
        server.restart({"pg_stride.cache_size": f"{needed // 10 // 1024}kB"})
        prewarm(server)
        results = super().measure(server, pairs)
        with server.connect() as connection:
            ((size,),) = connection.execute("SELECT size_bytes FROM pg_stride_cache")
        results[0].notes["Cache used"] = f"{size / 1024:,.0f} kB; needs {needed / 1024:,.0f}"
        return results


@dataclass(frozen=True, kw_only=True)
class FirstProbes(Probes):
    """Each sample is a new connection's first query, after another has warmed the cache."""

    def measure(self, server: Server, pairs: int) -> list[Result]:
        with server.connect() as connection:
            for _ in range(2):
                self.sample(connection, Side("warm-up", sql=join()))

        def first_query(side: Side) -> Sample:
            with server.connect() as connection:
                return self.sample(connection, side, least=0)

        return self.results(server.major, self.rounds(pairs, first_query))


def with_heap_fetch(probes: Probes) -> Probes:
    """These tables hold only their keys, so only a setting makes a probe visit the heap."""
    return Probes(
        name=f"{probes.name}-heap",
        title=f"{probes.title}, with the heap fetch",
        dataset=probes.dataset,
        sql=probes.sql,
        settings={**probes.settings, "enable_indexonlyscan": "off"},
        counter="batched_probes",
        target=None if probes.dataset is ICU_URLS else 4,
        rivals=[OWN_PLAN],
    )


ALSO_WITH_HEAP_FETCH = ("probe-uuid", "probe-url", "probe-url-icu", "probe-composite")

KEY_TYPES = [
    WeighedProbes(
        name="probe-int8",
        title="Probes of random int8, 5M rows, index grown by inserts",
        dataset=INT8_GROWN,
        target={18: 2.5},
    ),
    WeighedProbes(
        name="probe-uuid",
        title="Probes of uuid, 5M rows",
        dataset=keyed_table("uuid", "k uuid", "md5(g::text)::uuid", 5_000_000),
        target={18: 2.5},
    ),
    WeighedProbes(
        name="probe-url",
        title="Probes of URLs with a 34-byte common prefix, C collation, 3M rows",
        dataset=C_URLS,
        target={18: 2.5},
    ),
    WeighedProbes(
        name="probe-url-icu",
        title="Probes of URLs under ICU en-US, 3M rows",
        dataset=ICU_URLS,
        target=2.5,
    ),
    WeighedProbes(
        name="probe-url-libc",
        title="Probes of URLs under libc en_US.UTF-8, 3M rows",
        dataset=LIBC_URLS,
        target=2.5,
    ),
    WeighedProbes(
        name="probe-citext",
        title="Probes of citext e-mail addresses, 3M rows",
        dataset=keyed_table(
            "citext",
            "k citext",
            "left(md5(g::text), 12) || '@Example.com'",
            3_000_000,
            setup=["CREATE EXTENSION citext"],
        ),
    ),
    WeighedProbes(
        name="probe-enum",
        title="Probes of (enum with a label added in the middle, int8 id), 3M rows",
        dataset=keyed_table(
            "enum",
            "state state, id int8",
            "('{new,open,review,done}'::state[])[1 + g % 4], g",
            3_000_000,
            key="state, id",
            setup=[
                "CREATE TYPE state AS ENUM ('new', 'open', 'done')",
                "ALTER TYPE state ADD VALUE 'review' BEFORE 'done'",
            ],
        ),
        sql=join("t.id", "t.state = p.state AND t.id = p.id"),
    ),
    WeighedProbes(
        name="probe-numeric",
        title="Probes of numeric(14,2), 3M rows",
        dataset=keyed_table(
            "numeric",
            "k numeric(14, 2)",
            "abs(hashint8extended(g, 0) % 100000000000000) * 0.01",
            3_000_000,
        ),
        target={18: 2},
    ),
    WeighedProbes(
        name="probe-skewed-time",
        title="Probes of strongly skewed timestamptz, 3M rows",
        dataset=keyed_table("skewed-time", "k timestamptz", SKEWED_TIME, 3_000_000),
        target={18: 2.5},
    ),
    WeighedProbes(
        name="probe-composite",
        title="Probes of (int4 tenant, int8 id), 5M rows",
        dataset=keyed_table(
            "composite",
            "tenant int4, id int8",
            "(hashint4(g) & 2147483647) % 1000, g",
            5_000_000,
            key="tenant, id",
        ),
        sql=join("t.id", "t.tenant = p.tenant AND t.id = p.id"),
        target={18: 2.5},
    ),
]

WORKLOADS = [
    *KEY_TYPES,
    *(with_heap_fetch(probes) for probes in KEY_TYPES if probes.name in ALSO_WITH_HEAP_FETCH),
    ProbesDuringInserts(
        name="probe-during-inserts",
        title="Probes of int8 while another connection inserts into the index",
        dataset=INT8_GROWN,
        writes=True,
        all_cpus=True,
    ),
    ProbesWithSmallCache(
        name="probe-small-cache",
        title="Probes of int8 with a tenth of the cache that the index needs",
        dataset=INT8_GROWN,
        target=NEVER_SLOWER,
    ),
    FirstProbes(
        name="probe-new-connection",
        title="A new connection's first 1,000 probes of int8",
        dataset=INT8_GROWN,
        sql=join(probes="(SELECT k FROM probes LIMIT 1000)"),
        seconds=2,
    ),
]

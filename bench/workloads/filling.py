"""Filling an empty cache.

A row gives the worst of a query's first 50 executions after a restart, against the same execution
of stock's. Building a summary takes a fixed time, which weighs most on a statement of one probe.
"""

from dataclasses import dataclass, replace

from bench.dataset import prewarm
from bench.datasets import INT8_GROWN
from bench.probe import NESTED_LOOP, join
from bench.query import Query
from bench.workload import OURS, STOCK, Result, Sample, Side
from bench.workloads.skip import GROUPS_OF, NO_SEQSCAN
from tools.server import Server

# No execution may take more than 1.2 times stock's time.
TARGET = 0.83

# Warms the connection, and leaves the cache empty.
UNCACHED = Side("no cache", {"pg_stride.enable_key_cache": "off"})


@dataclass(frozen=True, kw_only=True)
class Filling(Query):
    """A pair is the nth execution of each side after a restart. The worst n is reported."""

    executions: int = 50

    def measure(self, server: Server, pairs: int) -> list[Result]:
        samples: list[dict[Side, list[Sample]]] = [
            {STOCK: [], OURS: []} for _ in range(self.executions)
        ]
        order = self.sides
        for _ in range(pairs):
            server.restart()
            prewarm(server)
            with server.connect() as connection:
                for side in (STOCK, UNCACHED):
                    self.sample(connection, side)
                for nth in samples:
                    for side in order:
                        nth[side].append(self.sample(connection, side, least=0))
            order.reverse()
        results = [self.results(server.major, nth)[0] for nth in samples]
        worst = min(results, key=lambda result: result.ratio)
        return [
            replace(
                worst,
                rows_match=all(result.rows_match for result in results),
                path_ran=all(result.path_ran for result in results),
                notes={"Execution": str(results.index(worst) + 1)},
            )
        ]


WORKLOADS = [
    *(
        Filling(
            name=f"filling-skip-{groups}",
            title=f"Worst execution while filling: a skip scan of {groups:,} leaves, once each",
            dataset=GROUPS_OF[10_000_000 // groups],
            sql="SELECT count(*) FROM t WHERE b = 1",
            settings=NO_SEQSCAN,
            target=TARGET,
        )
        for groups in (100, 10_000)
    ),
    *(
        Filling(
            name=f"filling-probes-{count}",
            title=f"Worst execution while filling: probing {count:,} of an int8 index's keys",
            dataset=INT8_GROWN,
            sql=join(probes=f"(SELECT k FROM probes LIMIT {count})"),
            settings=NESTED_LOOP,
            target=TARGET,
        )
        for count in (1, 100, 10_000)
    ),
]

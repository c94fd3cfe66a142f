"""Joins.

These add to the probes under [integer primary keys](#integer-primary-keys), on the same table.
"""

from bench.cold import ColdQuery
from bench.datasets import INT4
from bench.pgbench import Pgbench
from bench.probe import AGAINST_UNBATCHED, NESTED_LOOP, OWN_PLAN, Probes, join
from bench.workload import NEVER_SLOWER


def short_join(name: str, title: str, condition: str, limit: str = "") -> Pgbench:
    query = f"SELECT a.k, b.v FROM t a JOIN t b ON b.k = a.v WHERE {condition} ORDER BY a.k {limit}"
    return Pgbench(
        name=name,
        title=title,
        dataset=INT4,
        sql=f"\\set k random(1, 9990000)\n{query};\n",
        check=query.replace(":k", "54321"),
        settings=NESTED_LOOP,
        target=NEVER_SLOWER,
        rivals=[AGAINST_UNBATCHED],
        warm_up_seconds=2,
    )


WORKLOADS = [
    Probes(
        name="join-chain",
        title="A chain of two joins with the heap fetch, the second an anti join",
        dataset=INT4,
        sql=f"{join('t.v')} WHERE NOT EXISTS (SELECT FROM t u WHERE u.k = t.k / 2 AND u.v = 0)",
        counter="batched_probes",
        rivals=[AGAINST_UNBATCHED, OWN_PLAN],
    ),
    ColdQuery(
        name="cold-probes",
        title="10,000 cold probes with the heap fetch",
        dataset=INT4,
        sql=join("t.v", probes="(SELECT k FROM probes LIMIT 10000)"),
        settings=NESTED_LOOP,
        counter="heap_pages_prefetched",
        target=2,
    ),
    short_join("join-20", "A join of 20 rows", "a.k BETWEEN :k AND :k + 19"),
    short_join("join-100", "A join of 100 rows", "a.k BETWEEN :k AND :k + 99"),
    short_join("join-limit-1", "LIMIT 1 over a join", "a.k >= :k", "LIMIT 1"),
]

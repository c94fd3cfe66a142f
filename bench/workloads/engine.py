"""Integer primary keys."""

from dataclasses import dataclass

from bench.dataset import prewarm
from bench.datasets import ACCOUNTS_CHECK, INT4, pgbench_tables, select_only
from bench.pgbench import Pgbench
from bench.probe import OWN_PLAN, UNBATCHED, Probes, WeighedProbes, join
from bench.workload import OURS, STOCK, Result, Side
from tools.server import Server, unstarted_server
from tools.system import run

STRATEGIES = ("binary", "fibonacci", "interpolation", "exponential")
NO_CACHE = {"pg_stride.enable_key_cache": "off"}
NO_SLOT_GUESS = {"pg_stride.enable_slot_guess": "off"}


@dataclass(frozen=True, kw_only=True)
class AgainstUnloaded(Pgbench):
    """The stock side is a second server, with a copy of the data and without the library."""

    def measure(self, server: Server, pairs: int) -> list[Result]:
        settings = {**server.settings, "shared_preload_libraries": ""}
        with unstarted_server(server.postgres, settings) as bare:
            server.stop()
            run("cp", "-a", server.data, bare.data, as_server=True)
            for each in (server, bare):
                each.start()
                prewarm(each)
            return self.results(server.major, self.take_turns({STOCK: bare, OURS: server}, pairs))


WORKLOADS = [
    WeighedProbes(
        name="probe-int4",
        title="Random probes of a 10M-row int4 primary key, index-only",
        dataset=INT4,
        sql=join("t.k"),
        target=7,
        rivals=[OWN_PLAN],
        variants=[
            UNBATCHED,
            Side("inlined comparator alone", {**NO_CACHE, "pg_stride.page_search": "binary"}),
            *(
                Side(
                    f"with the route, {name} search, no slot guess or batching",
                    {**UNBATCHED.settings, **NO_SLOT_GUESS, "pg_stride.page_search": name},
                )
                for name in STRATEGIES
            ),
        ],
    ),
    Probes(
        name="probe-int4-heap",
        title="Random probes of a 10M-row int4 primary key, with the heap fetch",
        dataset=INT4,
        sql=join("t.v"),
        target=6,
        rivals=[OWN_PLAN],
        variants=[UNBATCHED],
    ),
    AgainstUnloaded(
        name="loaded-but-off",
        title="pgbench -S -M prepared, scale 1: loaded but off, against not loaded",
        dataset=pgbench_tables(1),
        sql=select_only(1),
        check=ACCOUNTS_CHECK,
        settings={"pg_stride.enabled": "off"},
        counter=None,
        target=0.98,
        seconds=6,
    ),
]

"""Also compares a query with a plain run of its own plan: order, errors and each node's rows."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from tools import executor_paths
from tools.fuzz.executor.queries import HazardousQuery, read_whole
from tools.fuzz.oracle import STOCK, Difference, Oracle, Result, Settings, first_difference
from tools.fuzz.queries import Query
from tools.plans import EXPLAIN_VERBOSE_JSON, Node, parse_plan

SAME_PLAN = "comparisons with the same plan"
SAME_ERROR = "queries that fail alike"
ERROR_AVOIDED = "queries that stop short of an error"

_DATETIME_OVERFLOW = "22008"
_PLAIN = {"pg_stride.enable_batched_probes": "off", "pg_stride.enable_fused_aggregates": "off"}
_COUNTED = re.compile(r"Actual (Rows|Loops)|Rows Removed by (Join )?Filter|Cache (Hits|Misses)")


def count_name(path: str) -> str:
    return f"queries with {path}"


class ExecutorOracle(Oracle):
    def check(
        self, queries: Sequence[Query], planner: Settings, variants: Sequence[Settings]
    ) -> Difference | None:
        for number, query in enumerate(queries):
            settings = {**planner, **variants[number % len(variants)]}
            if problem := self._judge_execution(query, settings):
                return Difference(query, settings, problem)
        harmless = [query for query in queries if not isinstance(query, HazardousQuery)]
        self.counts["queries"] += len(queries) - len(harmless)
        return super().check(harmless, planner, variants)

    def _judge_execution(self, query: Query, settings: Settings) -> str | None:
        before = self._work_done()
        (actual,) = self.run([query], settings)
        work = self._work_done() - before
        plan = self._executed_plan(query, settings)
        if plan:
            self.counts.update(map(count_name, executor_paths.paths_run(plan, work)))

        # Which process reads which row is a matter of timing.
        if "Gather" in str(self.run([query], settings, "EXPLAIN ")):
            return None
        twin, expected = self._run_twin(query, settings)
        is_stock = STOCK.items() <= twin.items()
        name = "stock" if is_stock else "the unbatched, unfused plan"
        self.counts[SAME_PLAN] += 1
        self.counts[f"{SAME_PLAN} run by stock"] += is_stock
        if actual != expected:
            return f"unlike {name}: {first_difference(actual, expected)}"
        if isinstance(query, HazardousQuery):
            self._count_errors(query, twin, expected)

        ours, theirs = _row_counts(plan), _row_counts(self._executed_plan(query, twin))
        if ours != theirs:
            return f"EXPLAIN ANALYZE unlike {name}: {first_difference(ours, theirs)}"
        return None

    def _run_twin(self, query: Query, settings: Settings) -> tuple[Settings, Result]:
        """Runs the same plan in stock if it has that plan, and otherwise in our plainest way."""
        if self._order_must_match(query, settings):
            twin = {**settings, **STOCK}
            (result,) = self.run([query], twin)
            if not self._is_fault_of_stock(query, result):
                return twin, result
        twin = {**settings, **_PLAIN}
        return twin, self.run([query], twin)[0]

    def _is_fault_of_stock(self, query: Query, result: Result) -> bool:
        """Stock 18's skip scan steps from an infinite timestamp to one that it cannot convert."""
        return (
            self.connection.info.server_version >= 180000
            and "timestamptz" in str(query)
            and isinstance(result, str)
            and result.startswith(_DATETIME_OVERFLOW)
            and "timestamp out of range" in result
        )

    def _count_errors(self, query: HazardousQuery, settings: Settings, result: Result) -> None:
        if _is_data_exception(result):
            self.counts[SAME_ERROR] += 1
        elif _is_data_exception(self.run([read_whole(query)], settings)[0]):
            self.counts[ERROR_AVOIDED] += 1

    def _work_done(self) -> Counter[str]:
        self.connection.execute("RESET ALL")
        return executor_paths.work_done(self.connection, "t")

    def _executed_plan(self, query: Query, settings: Settings) -> Node | None:
        (result,) = self.run([query], settings, EXPLAIN_VERBOSE_JSON)
        return None if isinstance(result, str) else parse_plan(result[0][0])


def _is_data_exception(result: Result) -> bool:
    return isinstance(result, str) and result.startswith("22")


def _row_counts(plan: Node | None) -> Result:
    return list(_counts_below(plan)) if plan else "an error"


def _counts_below(node: Node) -> Iterator[tuple[str, ...]]:
    # A bitmap's count has dead entries, and before 17 an entry that two passes found twice.
    if not node["Node Type"].startswith("Bitmap") or "Relation Name" in node:
        counts = (f"{name} {value}" for name, value in node.items() if _COUNTED.fullmatch(name))
        yield (node["Node Type"], *counts)
    for child in node.get("Plans", []):
        yield from _counts_below(child)

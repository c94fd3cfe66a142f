"""Runs queries with pg_stride, with stock index scans and with sequential scans, and compares."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import psycopg

from tools.fuzz.queries import DisorderedQuery, Query
from tools.rows import Row, run_statements
from tools.server import Connection
from tools.trials import scan_totals

Settings = Mapping[str, str]
# The rows, or the SQLSTATE and message of an error.
Result = list[Row] | str

EXPLAIN = "EXPLAIN (VERBOSE) "
EXPLAIN_ANALYZE = "EXPLAIN (ANALYZE, VERBOSE) "

STOCK = {"pg_stride.enabled": "off"}
_UNPRUNED = {**STOCK, "enable_partition_pruning": "off"}
_UNINDEXED = {
    "enable_seqscan": "on",
    "enable_indexscan": "off",
    "enable_indexonlyscan": "off",
    "enable_bitmapscan": "off",
}
_WORK_DONE = """
SELECT coalesce(sum(cache_hits), 0)::int8, coalesce(sum(pages_skipped), 0)::int8,
       coalesce(sum(pages_prefetched + heap_pages_prefetched), 0)::int8 FROM pg_stat_stride
"""
_NODES = re.compile(
    r"Index Only Scan|Index Scan|Backward|Bitmap Heap|Merge Join|Custom Scan \(.*?\)"
)
_TRAILING_ZEROS = re.compile(r"(?<=\d)\.0*$|(?<=\.)(\d*[1-9])0+$")


@dataclass(frozen=True)
class Difference:
    query: Query
    settings: Settings
    problem: str


def set_commands(settings: Settings) -> list[str]:
    return ["RESET ALL", *(f"SET {name} = '{value}'" for name, value in settings.items())]


def sequential_settings(settings: Settings) -> Settings:
    return {"timezone": settings.get("timezone", "UTC"), **_UNPRUNED, **_UNINDEXED}


class Oracle:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.counts: Counter[str] = Counter()

    def check(
        self, queries: Sequence[Query], planner: Settings, variants: Sequence[Settings]
    ) -> Difference | None:
        """Run the queries under each variant of pg_stride's settings; return what differs first."""
        if disordered := [query for query in queries if isinstance(query, DisorderedQuery)]:
            return self._check_disordered(disordered, planner, variants)
        # Ours go first, so that it is they that meet dead entries and mark them.
        results = [self.run(queries, {**planner, **variant}) for variant in variants]
        stock = self.run(queries, {**planner, **STOCK})
        whole = [query for query in queries if not query.is_partial]
        sequential = iter(self.run(whole, sequential_settings(planner)))

        for number, query in enumerate(queries):
            reference = None if query.is_partial else next(sequential)
            if isinstance(stock[number], str) or isinstance(reference, str):
                self.counts["refused by stock"] += 1
                continue
            self.counts["queries"] += 1
            self.counts["comparisons"] += len(variants)
            self.counts["queries with rows"] += bool(stock[number])
            for variant, actual in zip(variants, results, strict=True):
                settings = {**planner, **variant}
                if problem := self._judge(
                    query, settings, actual[number], stock[number], reference
                ):
                    return Difference(query, settings, problem)
        accepted = [q for q, rows in zip(queries, stock, strict=True) if not isinstance(rows, str)]
        return self._explain(accepted, {**planner, **variants[0]})

    def reset_counters(self) -> None:
        """Move the server's counts into the summary."""
        ours, stock = scan_totals(self.connection)
        hits, skipped, ahead = self.connection.execute(_WORK_DONE).fetchall()[0]
        self.counts.update({"scans by pg_stride": ours, "scans left to stock": stock})
        self.counts.update(
            {"key cache hits": hits, "pages skipped": skipped, "pages read ahead": ahead}
        )
        self.connection.execute("SELECT pg_stride_reset()")

    def _check_disordered(
        self, queries: Sequence[DisorderedQuery], planner: Settings, variants: Sequence[Settings]
    ) -> Difference | None:
        """Stock's index scans are no reference here: they lose rows, and can return wrong ones."""
        references = self.run([query.candidates for query in queries], sequential_settings(planner))
        for query, candidates in zip(queries, references, strict=True):
            if isinstance(candidates, str):
                self.counts["refused by stock"] += 1
                continue
            self.counts.update(("queries", "disordered queries"))
            self.counts["queries with rows"] += bool(candidates)
            for variant in variants:
                settings = {**planner, **variant}
                if problem := self._judge_disordered(query, settings, candidates):
                    return Difference(query, settings, f"on an index out of order, {problem}")
        return None

    def _judge_disordered(
        self, query: DisorderedQuery, settings: Settings, candidates: list[Row]
    ) -> str | None:
        # Half of the runs meet the disorder unwarned; a reset forgets that it was seen.
        if self.counts["disordered queries"] % 2:
            self.reset_counters()
        before = scan_totals(self.connection)
        (actual,) = self.run([query], settings)
        after = scan_totals(self.connection)
        if isinstance(actual, str):
            if query.is_flipped or isinstance(self.run([query], {**settings, **STOCK})[0], str):
                self.counts["disordered errors tolerated"] += 1
                return None
            return f"an error that stock does not raise: {actual}"
        if after[1] > before[1]:
            self.counts["disordered runs left to stock"] += 1
            return None
        self.counts["comparisons"] += 1
        self.counts["disordered comparisons by pg_stride"] += after[0] > before[0]

        if wrong := list(Counter(actual).keys() - set(candidates)):
            return f"{len(wrong)} rows fail the conditions: {wrong[:3]!s:.300}"
        if query.is_flipped:
            return None
        if repeated := list(Counter(actual) - Counter(candidates)):
            return f"{len(repeated)} rows are repeated: {repeated[:3]!s:.300}"
        if query.may_lose_rows or len(actual) == query.limit:
            return None
        self.counts["disordered comparisons that may lose nothing"] += 1
        if not (lost := _lost(query, actual, candidates)):
            return None
        (pruned,) = self.run([query.candidates], {**settings, **STOCK, **_UNINDEXED})
        if not isinstance(pruned, str) and not _lost(query, actual, pruned):
            self.counts["pruned wrongly by stock"] += 1
            return None
        return (
            f"{len(lost)} {'groups' if query.group_columns else 'rows'} are lost: {lost[:3]!s:.300}"
        )

    def _explain(self, queries: Sequence[Query], settings: Settings) -> Difference | None:
        """EXPLAIN must work too. Counts the plans' nodes, to show what the run covered."""
        for query, plan in zip(queries, self.run(queries, settings, EXPLAIN), strict=True):
            nodes = set(_NODES.findall(str(plan)))
            self.counts.update(f"plans with {node}" for node in nodes)
            is_ours = any("Stride" in node for node in nodes)
            analyzed = self.run([query], settings, EXPLAIN_ANALYZE) if is_ours else []
            if errors := [result for result in (plan, *analyzed) if isinstance(result, str)]:
                return Difference(query, settings, f"EXPLAIN failed: {errors[0]}")
        return None

    def run(self, queries: Sequence[Query], settings: Settings, prefix: str = "") -> list[Result]:
        """Run all in one round trip, or one by one if that fails."""
        preamble = set_commands(settings)
        scripts = [query.statements(prefix) for query in queries]
        try:
            statements = [statement for script in scripts for statement in script]
            answers = iter(run_statements(self.connection, preamble + statements)[len(preamble) :])
            return [[row for _ in script for row in next(answers)] for script in scripts]
        except psycopg.Error as error:
            if self.connection.broken:
                raise
            self.connection.execute("DEALLOCATE ALL")
            if len(queries) == 1:
                return [f"{error.sqlstate}: {error}"]
            return [self.run([query], settings, prefix)[0] for query in queries]

    def _judge(
        self,
        query: Query,
        settings: Settings,
        actual: Result,
        stock: Result,
        sequential: Result | None,
    ) -> str | None:
        if actual == stock and (sequential is None or _equivalent(query, actual, sequential)):
            return None
        if sequential is None:
            (sequential,) = self.run([query], sequential_settings(settings))

        if not _equivalent(query, actual, sequential):
            (unpruned,) = self.run([query], {**settings, **_UNPRUNED})
            if _equivalent(query, actual, stock) and _equivalent(query, unpruned, sequential):
                self.counts["pruned wrongly by stock"] += 1
                return None
            culprit = "stock's index scan differs too" if actual == stock else "wrong rows"
            return f"{culprit}: {_contrast(query, actual, sequential)}"

        if _equivalent(query, stock, sequential) and self._order_must_match(query, settings):
            return f"not stock's order: {first_difference(actual, stock)}"
        return None

    def _order_must_match(self, query: Query, settings: Settings) -> bool:
        """Whether even the rows that ORDER BY leaves free must come as they do from stock."""
        ours, stock = (
            str(self.run([query], each, "EXPLAIN (COSTS OFF) "))
            for each in (settings, {**settings, **STOCK})
        )
        # Before 17, stock makes a pass for each array element, which need not be in index order.
        has_passes = self.connection.info.server_version < 170000 and " ANY " in stock
        return ours == stock and "Gather" not in stock and not has_passes


def _equivalent(query: Query, one: Result, other: Result) -> bool:
    """Whether two results are equal in all that SQL determines."""
    if isinstance(one, str) or isinstance(other, str) or len(one) != len(other):
        return False
    if one == other:
        return True
    if count := query.sorted_columns:
        pairs = ((a[:count], b[:count]) for a, b in zip(one, other, strict=True))
        if any(a != b and blurred(a) != blurred(b) for a, b in pairs):
            return False
    if query.is_partial or Counter(one) == Counter(other):
        return True
    return query.is_grouped and Counter(map(blurred, one)) == Counter(map(blurred, other))


def _lost(query: DisorderedQuery, actual: list[Row], candidates: list[Row]) -> list[Row]:
    if count := query.group_columns:
        found, wanted = ({row[:count] for row in rows} for rows in (actual, candidates))
        alike = set(map(blurred, found))
        return [group for group in wanted - found if blurred(group) not in alike]
    return list((Counter(candidates) - Counter(actual)).elements())


def blurred(row: Row) -> Row:
    """Remove what can tell equal values apart: case, padding, scale and the sign of zero."""
    texts = (text and _TRAILING_ZEROS.sub(r"\1", text.lower().rstrip(" ")) for text in row)
    return tuple("0" if text == "-0" else text for text in texts)


def _contrast(query: Query, actual: Result, expected: Result) -> str:
    if isinstance(actual, str) or isinstance(expected, str) or query.is_partial:
        return first_difference(actual, expected)
    missing, extra = Counter(expected) - Counter(actual), Counter(actual) - Counter(expected)
    if not missing and not extra:
        return first_difference(actual, expected)
    return (
        f"{missing.total()} missing {list(missing)[:3]!s:.300},"
        f" {extra.total()} extra {list(extra)[:3]!s:.300}"
    )


def first_difference(actual: Result, expected: Result) -> str:
    if isinstance(actual, str) or isinstance(expected, str):
        return f"{actual!s:.300}, expected {expected!s:.300}"
    at = next(n for n in range(len(actual) + 1) if actual[n : n + 1] != expected[n : n + 1])
    return (
        f"{len(actual)} rows against {len(expected)}; row {at + 1} is"
        f" {actual[at : at + 1]!s:.300}, expected {expected[at : at + 1]!s:.300}"
    )

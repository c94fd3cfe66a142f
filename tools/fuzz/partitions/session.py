"""One seed's run: a schema, then cases that are played with pg_stride on and off."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from random import Random

import psycopg

from tools.fuzz.oracle import Settings
from tools.fuzz.partitions.cases import Action, Case, make_case
from tools.fuzz.partitions.outcomes import SEARCH_PATH, Outcome, Player, script
from tools.fuzz.partitions.schema import Schema, make_schema
from tools.fuzz.partitions.verdict import difference
from tools.fuzz.session import crash_report
from tools.server import Server
from tools.trials import connect_when_ready, stride_choices

BATCHES = 5
BATCH_SIZE = 10
LAZY_PLANS = "partition cases with the lazy scan"
REMEMBERED_PLANS = "partition cases with a remembered plan"

_SHRINK_SECONDS = 15
_STOCK = {"pg_stride.enabled": "off"}
_LOOPS = {"enable_hashjoin": "off", "enable_mergejoin": "off"}
_PLANNERS: Sequence[tuple[Settings, float]] = (
    ({}, 8),
    (_LOOPS, 3),
    ({**_LOOPS, "enable_seqscan": "off", "enable_material": "off"}, 4),
    ({"enable_seqscan": "off", "enable_sort": "off"}, 2),
    ({"enable_partitionwise_join": "on", "enable_partitionwise_aggregate": "on"}, 1),
    ({"constraint_exclusion": "on"}, 1),
)
# Stock under other plans. What it gives under one of them is no fault of ours: a custom plan
# evaluates more while planning than a generic one, and stock's pruning has faults of its own.
_SECOND_OPINIONS: Sequence[Settings] = (
    {"plan_cache_mode": "force_custom_plan"},
    {"plan_cache_mode": "force_generic_plan"},
    {"enable_partition_pruning": "off"},
)


@dataclass(frozen=True)
class Find:
    seed: int
    setup: Sequence[str]
    case: Case
    settings: Settings
    problem: str


class PartitionSession:
    def __init__(self, server: Server, counts: Counter[str]) -> None:
        self.server = server
        self.counts = counts
        self.players: list[Player] = []
        with server.connect() as connection:
            self.choices = stride_choices(connection)

    def run(self, seed: int) -> Find | None:
        random = Random(seed)
        schema = make_schema(random, self.server.major)
        self.counts["partition schemas"] += 1
        with closing(self):
            self._load(schema.statements)
            for batch in range(BATCHES):
                # Apart, so that a new setting does not change a seed's statements.
                settings = self._settings(Random(f"{seed}/{batch}"), schema)
                for _ in range(BATCH_SIZE):
                    case = make_case(random, schema)
                    if problem := self._check(case, settings):
                        return Find(seed, schema.statements, case, settings, problem)
        return None

    def shrink(self, find: Find) -> Find:
        """Leave out steps and settings while the difference remains. The schema is still loaded."""
        deadline = time.monotonic() + _SHRINK_SECONDS
        counts, self.counts = self.counts, Counter()

        def attempt(case: Case, settings: Settings) -> bool:
            nonlocal find
            if time.monotonic() > deadline:
                return False
            self._connect()
            if problem := self._check(case, settings):
                find = replace(find, case=case, settings=settings, problem=problem)
            return bool(problem)

        with closing(self):
            if not attempt(find.case, find.settings):
                find = replace(find, problem=f"{find.problem}\nIt needs the seed's earlier cases.")
            else:
                for number in reversed(range(len(find.case.steps))):
                    steps = find.case.steps[:number] + find.case.steps[number + 1 :]
                    attempt(replace(find.case, steps=steps), find.settings)
                for name in list(find.settings):
                    attempt(find.case, {n: v for n, v in find.settings.items() if n != name})
        self.counts = counts
        return find

    def script(self, find: Find) -> Iterator[str]:
        """The lines of a psql script that shows the difference in an empty database."""
        yield f"-- Seed {find.seed} on {self.server.postgres.version}"
        yield from (f"-- {line}" for line in find.problem.splitlines())
        yield from (f"{statement};" for statement in (SEARCH_PATH, *find.setup))
        for side, settings in (("on", find.settings), ("off", {**find.settings, **_STOCK})):
            yield f"\\echo With pg_stride {side}"
            yield from script(find.case, settings)

    def close(self) -> None:
        while self.players:
            self.players.pop().connection.close()

    def _connect(self) -> None:
        """New connections, so that no plan is left from before."""
        self.close()
        self.players = [Player(self.server.connect()) for _ in ("ours", "stock")]

    def _load(self, setup: Sequence[str]) -> None:
        with self.server.connect() as connection:
            for statement in (SEARCH_PATH, *setup):
                connection.execute(statement.encode())
        self._connect()

    def _settings(self, random: Random, schema: Schema) -> Settings:
        planners, weights = zip(*_PLANNERS, strict=True)
        modes = ("auto", "auto", "auto", "force_generic_plan")
        settings = {**random.choices(planners, weights)[0], "plan_cache_mode": random.choice(modes)}
        if not schema.is_wide or random.random() < 0.3:
            settings["pg_stride.lazy_partition_threshold"] = "1"
        for name, values in self.choices.items():
            if name == "pg_stride.partition_locking":
                settings[name] = random.choice(values)
        return settings

    def _check(self, case: Case, settings: Settings) -> str | None:
        """Like _compare, but a crash is a difference too."""
        try:
            return self._compare(case, settings)
        except psycopg.OperationalError:
            if not any(player.connection.broken for player in self.players):
                raise
        side = "crash" if self.players[0].connection.broken else "crash with pg_stride off"
        with connect_when_ready(self.server) as connection:
            connection.execute("DROP FUNCTION IF EXISTS app.f")
        return f"{side}: {crash_report(self.server)}"

    def _compare(self, case: Case, settings: Settings) -> str | None:
        our_player, stock_player = self.players
        ours = our_player.play(case, settings)
        stock = stock_player.play(case, {**settings, **_STOCK})
        self._count(case, ours, stock)
        opinions: list[list[Outcome]] = []
        actions = [Action.CHANGE, *(step.action for step in case.steps)]
        for number, (action, actual, expected) in enumerate(
            zip(actions, ours, stock, strict=False)
        ):
            if not (problem := difference(case.statement, action, actual, expected)):
                continue
            opinions = opinions or [
                stock_player.play(case, {**settings, **_STOCK, **other})
                for other in _SECOND_OPINIONS
            ]
            if all(difference(case.statement, action, actual, each[number]) for each in opinions):
                return f"step {number}: {problem}"
            self.counts["partition steps where stock's plans disagree"] += 1
        return None

    def _count(self, case: Case, ours: Sequence[Outcome], stock: Sequence[Outcome]) -> None:
        self.counts["partition cases"] += 1
        self.counts["partition cases refused by stock"] += bool(stock[0].sqlstate)
        for step, actual, expected in zip(case.steps, ours[1:], stock[1:], strict=False):
            if step.action is Action.EXECUTE:
                self.counts["partition comparisons"] += 1
                self.counts["partition comparisons of writes"] += bool(expected.contents)
                self.counts["partition comparisons with rows"] += bool(expected.rows)
                self.counts["partition comparisons with errors"] += bool(expected.sqlstate)
                self.counts["partition comparisons with warnings"] += bool(expected.warnings)
            elif step.action is Action.EXPLAIN:
                self._count_plan(str(actual.rows), str(expected.rows))

    def _count_plan(self, ours: str, stock: str) -> None:
        if "StrideLazyPartitionScan" in ours:
            self.counts[LAZY_PLANS] += 1
        elif "Subplans Removed" not in ours and _has_parameter(ours) and not _has_parameter(stock):
            self.counts[REMEMBERED_PLANS] += 1


def _has_parameter(plan: str) -> bool:
    """Before 17, the results of sub-selects are printed as parameters too."""
    return "$1" in plan and "InitPlan" not in plan

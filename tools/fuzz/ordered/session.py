"""One seed's run: tables, then batches of cases with changes to the tables between them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

import psycopg

from tools import plans
from tools.fuzz.oracle import Settings, sequential_settings, set_commands
from tools.fuzz.ordered.cases import Case, Values, Way, bind, make_case
from tools.fuzz.ordered.schema import Schema, make_changes, make_schema
from tools.fuzz.ordered.verdict import Expectation, difference
from tools.fuzz.session import crash_report, prepare_database
from tools.rows import Row, run_statements
from tools.server import Server
from tools.trials import connect_when_ready, stride_choices

BATCHES = 5
BATCH_SIZE = 12

_KEYSET_BOUND = "a row comparison derived from OR"
_NEEDED = (
    plans.MERGE_SCAN,
    plans.NULLS_SCAN,
    plans.OFFSET_SCAN,
    plans.KEYSET_SCAN,
    plans.GUARD,
    plans.JOINED_VALUES,
    plans.ROWS_SKIPPED,
    plans.GAVE_UP,
    plans.GAVE_UP_MIDWAY,
    _KEYSET_BOUND,
    *(f"{plans.DISTINCT_SCAN} for {shape}" for shape in ("extremes", "distinct on", "window")),
    *(f"{plans.GUARD} {way.value}" for way in (Way.GENERIC, Way.LATERAL)),
    *(f"{plans.MERGE_SCAN} {where}" for where in ("on partitions", "under row locks")),
)
FEATURES = tuple(f"ordered cases with {feature}" for feature in _NEEDED)

_DATABASE = "ordered"
# On tables this small, stock's plan costs too little to be replaced unless rows are dear.
_DEAR_ROWS = {"cpu_tuple_cost": "0.3", "cpu_operator_cost": "0.05", "random_page_cost": "1"}
_PLANNERS: Sequence[tuple[Settings, float]] = (
    ({}, 2),
    ({"random_page_cost": "1.1"}, 2),
    (_DEAR_ROWS, 4),
    ({"cpu_operator_cost": "0.1"}, 3),
    ({"cpu_operator_cost": "0.02", "random_page_cost": "0.1", "seq_page_cost": "0.1"}, 2),
    ({**_DEAR_ROWS, "enable_seqscan": "off", "enable_bitmapscan": "off"}, 2),
    ({**_DEAR_ROWS, "enable_hashjoin": "off", "enable_hashagg": "off"}, 1),
    ({"enable_sort": "off", "enable_seqscan": "off", "enable_hashagg": "off"}, 2),
    ({"max_parallel_workers_per_gather": "1", "parallel_setup_cost": "0"}, 0.3),
)


@dataclass(frozen=True)
class Find:
    seed: int
    setup: Sequence[str]
    case: Case
    settings: Settings
    problem: str


class OrderedSession:
    def __init__(self, server: Server, counts: Counter[str]) -> None:
        self.server = server
        self.counts = counts
        with server.connect() as connection:
            connection.execute(f"CREATE DATABASE {_DATABASE}")
        self.connection = server.connect(_DATABASE)
        self.prelude, self.types, self.collations = prepare_database(self.connection)
        self.choices = stride_choices(self.connection)

    def run(self, seed: int) -> Find | None:
        random = Random(seed)
        schema = make_schema(random, self.types, self.collations)
        setup = list(schema.statements)
        self._execute(setup)
        self.counts["ordered schemas"] += 1
        for batch in range(BATCHES):
            for number in range(BATCH_SIZE):
                # Apart, so that a new setting does not change a seed's statements.
                settings = self._settings(Random(f"{seed}/{batch}/{number}"))
                case = make_case(random, schema)
                if problem := self._check(case, settings, schema):
                    return Find(seed, setup, case, settings, problem)
            changes = make_changes(random, schema)
            self._execute(changes)
            setup += changes
        return None

    def shrink(self, find: Find) -> Find:
        """Leave out runs and settings while the difference remains. The tables are still loaded."""
        counts, self.counts = self.counts, Counter()

        def attempt(case: Case, settings: Settings) -> None:
            nonlocal find
            if problem := self._check(case, settings, None):
                find = replace(find, case=case, settings=settings, problem=problem)

        for values in find.case.runs:
            attempt(replace(find.case, runs=[values]), find.settings)
            attempt(replace(find.case, runs=[values], way=Way.LITERAL), find.settings)
        for name in list(find.settings):
            attempt(find.case, {n: v for n, v in find.settings.items() if n != name})
        self.counts = counts
        return find

    def script(self, find: Find) -> Iterator[str]:
        """The lines of a psql script that shows the difference in an empty database."""
        yield f"-- Seed {find.seed} on {self.server.postgres.version}"
        yield from (f"-- {line}" for line in find.problem.splitlines())
        yield self.prelude
        case = find.case
        ours = [*case.commands(), *case.commands("EXPLAIN ANALYZE ")]
        stock = ["SET pg_stride.enabled = off", *case.commands()]
        commands = (*find.setup, *set_commands(find.settings), "BEGIN", *ours, *stock, "ROLLBACK")
        yield from (f"{command};" for command in commands)

    def _settings(self, random: Random) -> Settings:
        planners, weights = zip(*_PLANNERS, strict=True)
        settings = {
            name: random.choice(values)
            for name, values in self.choices.items()
            if random.random() < 0.3
        }
        settings["work_mem"] = random.choice(("64kB", "4MB", "4MB"))
        settings["min_parallel_table_scan_size"] = "0"
        return {**settings, **random.choices(planners, weights)[0]}

    def _execute(self, statements: Sequence[str]) -> None:
        for statement in ("RESET ALL", *statements):
            self.connection.execute(statement.encode())

    def _play(self, commands: Sequence[str], settings: Settings) -> list[list[Row]] | str:
        """The rows of each command, or an error."""
        before = [*set_commands(settings), "BEGIN"]
        try:
            return run_statements(self.connection, [*before, *commands])[len(before) :]
        except psycopg.Error as error:
            if self.connection.broken:
                raise
            return f"{error.sqlstate}: {error}"
        finally:
            if not self.connection.broken:
                self.connection.execute("ROLLBACK")

    def _check(self, case: Case, settings: Settings, schema: Schema | None) -> str | None:
        """Like _compare, but a crash is a difference too."""
        try:
            return self._compare(case, settings, schema)
        except psycopg.OperationalError:
            if not self.connection.broken:
                raise
        connect_when_ready(self.server).close()
        self.connection = self.server.connect(_DATABASE)
        return f"crash: {crash_report(self.server)}"

    def _compare(self, case: Case, settings: Settings, schema: Schema | None) -> str | None:
        self.counts["ordered cases"] += 1
        # Ours goes first, so that it is the one that meets dead entries.
        results = self._play(case.commands(), settings)
        queries = list(dict.fromkeys(case.references))
        references = self._play(queries, sequential_settings({}))
        if isinstance(references, str):
            self.counts["ordered cases refused by stock"] += 1
            return None
        if isinstance(results, str):
            if self._play(case.commands(), {**settings, "pg_stride.enabled": "off"}) != results:
                return f"an error that stock does not raise: {results}"
            self.counts["ordered cases refused by stock"] += 1
            return None

        runs = zip(case.runs, case.references, case.answers(results), strict=True)
        for number, (values, query, actual) in enumerate(runs, 1):
            self.counts["ordered comparisons"] += 1
            self.counts["ordered comparisons with rows"] += bool(actual)
            expected = _expectation(case, values, references[queries.index(query)])
            if problem := difference(actual, expected):
                return f"run {number}: {problem}"

        explained = self._play(case.commands(plans.EXPLAIN_JSON), settings)
        if isinstance(explained, str):
            return f"EXPLAIN fails: {explained}"
        executed = [plans.parse_plan(rows[0][0]) for rows in explained if rows]
        is_partitioned = schema is not None and schema.is_partitioned
        features = {name for plan in executed for name in _features(case, plan, is_partitioned)}
        self.counts.update(f"ordered cases with {name}" for name in features)
        return None


def _expectation(case: Case, values: Values, reference: Sequence[Row]) -> Expectation:
    statement, page = case.statement, case.statement.page

    def number(text: str) -> int:
        return int(bind(text, values).strip("()"))

    limit = None if page.limit is None else number(page.limit)
    flags = (page.with_ties, statement.is_numbered, statement.is_grouped)
    return Expectation(reference, limit, number(page.offset), *flags)


def _features(case: Case, plan: plans.Node, is_partitioned: bool) -> Iterator[str]:
    ran = plans.features_run(plan)
    nodes = list(plans.executed_nodes(plan))
    yield from ran
    if plans.GUARD in ran:
        yield f"{plans.GUARD} {case.way.value}"
    if plans.DISTINCT_SCAN in ran:
        yield f"{plans.DISTINCT_SCAN} for {case.statement.shape}"
    for name in ran & {plans.MERGE_SCAN, plans.DISTINCT_SCAN}:
        if is_partitioned:
            yield f"{name} on partitions"
        if any(node["Node Type"] == "LockRows" for node in nodes):
            yield f"{name} under row locks"
        if case.statement.source.joined:
            yield f"{name} under a join"
    if case.statement.source.has_keyset and any("ROW(" in n.get("Index Cond", "") for n in nodes):
        yield _KEYSET_BOUND

"""One seed's run: a table, then batches of queries with changes to the table between them."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import TypeVar

import psycopg

from tools.executor_paths import FREE_WORKERS
from tools.fuzz.disorder import DROP_ORDERS, ORDER_DEFINITIONS, RECONNECT, Disorder, make_disorder
from tools.fuzz.oracle import (
    EXPLAIN,
    EXPLAIN_ANALYZE,
    Difference,
    Oracle,
    Settings,
    sequential_settings,
    set_commands,
)
from tools.fuzz.queries import DisorderedQuery, Query, make_query
from tools.fuzz.schema import SCRAMBLE, Table, make_changes, make_table
from tools.fuzz.values import CITEXT, DEFINITIONS, TYPES, Type
from tools.server import Connection, Server
from tools.trials import connect_when_ready, random_stride_settings, stride_choices

T = TypeVar("T")

BATCHES = 10
BATCH_SIZE = 100
# Enough visits for the key cache to have built its routes and digests.
_WARMING_RUNS = 12
_SHRINK_SECONDS = 30

_SCRAMBLER = """
CREATE FUNCTION scramble_cache(seed int, fraction float8) RETURNS void
AS 'pg_stride', 'pg_stride_test_scramble_cache' LANGUAGE c;
"""
_IGNORE_CASE = """
CREATE COLLATION ignore_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
"""
_CHANGE_SETTINGS = "RESET ALL; SET enable_seqscan = off"
_EMPTY_DATABASE = "DISCARD TEMP; DROP SCHEMA public CASCADE; CREATE SCHEMA public"
_HAS_CITEXT = "SELECT FROM pg_available_extensions WHERE name = 'citext'"
_COLLATIONS = ("C", "POSIX", "C.utf8", "en_US.utf8", "en-US-x-icu", "sv-x-icu", "pg_c_utf8")
_CRASH_REPORT = re.compile("TRAP:|PANIC:|terminated by signal|runtime error:|SUMMARY:")


def _off(*methods: str) -> dict[str, str]:
    return {f"enable_{method}": "off" for method in methods}


INDEXED = _off("seqscan", "bitmapscan", "hashjoin", "mergejoin")
_ORDERED = {**INDEXED, **_off("sort", "hashagg", "memoize")}
_MERGING = _off("seqscan", "bitmapscan", "hashjoin", "nestloop", "material")
_PARALLEL = {**_off("seqscan"), "max_parallel_workers_per_gather": "1", **FREE_WORKERS}
# Dear entries and free descents make the planner choose to skip.
SKIPPING = {**_ORDERED, "cpu_index_tuple_cost": "1", "cpu_tuple_cost": "1", "random_page_cost": "0"}
_PLANNERS: Sequence[tuple[Settings, float]] = (
    (INDEXED, 30),
    (_ORDERED, 15),
    (SKIPPING, 20),
    ({**INDEXED, **_off("sort", "indexonlyscan")}, 8),
    (_off("seqscan", "indexscan", "hashjoin", "mergejoin"), 10),
    ({"random_page_cost": "1"}, 6),
    (_MERGING, 7),
    (_PARALLEL, 1),
)


@dataclass(frozen=True)
class Find:
    seed: int
    setup: Sequence[str]
    difference: Difference


def crash_report(server: Server) -> str:
    """What the server's log says about its last crash."""
    reasons = [line for line in server.log_text().splitlines() if _CRASH_REPORT.search(line)]
    return "\n".join(reasons[-2:])


def prepare_database(connection: Connection, extras: str = "") -> tuple[str, list[Type], list[str]]:
    """Returns the script that it ran, and the types and collations that columns may then have."""
    prelude = "CREATE EXTENSION pg_stride;" + DEFINITIONS + extras
    known = "SELECT collname FROM pg_collation WHERE collname = ANY (%s) ORDER BY 1"
    collations = [name for (name,) in connection.execute(known, [list(_COLLATIONS)])]
    if "en-US-x-icu" in collations:
        prelude += _IGNORE_CASE
        collations.append("ignore_case")
    types = list(TYPES)
    if connection.execute(_HAS_CITEXT).rowcount:
        prelude += "CREATE EXTENSION citext;"
        types.append(CITEXT)
    connection.execute(prelude.encode())
    return prelude, types, collations


def common_settings(random: Random) -> Settings:
    return {
        "plan_cache_mode": "force_generic_plan",
        "timezone": random.choice(("UTC", "UTC", "America/New_York", "Asia/Kolkata")),
    }


class Session:
    def __init__(self, server: Server, oracle: type[Oracle] = Oracle, functions: str = "") -> None:
        self.server = server
        self.oracle = oracle(server.connect())
        self.can_scramble = server.postgres.has_assertions
        extras = ORDER_DEFINITIONS + functions + (_SCRAMBLER if self.can_scramble else "")
        self.prelude, self.types, self.collations = prepare_database(self.connection, extras)
        if server.postgres.has_assertions:
            # Stock fails an assertion of its own when it splits a leaf between 'a' and 'a '.
            self.types = [type for type in self.types if type.name != "bpchar"]
        self.loaded: Sequence[str] = ()
        self.choices = stride_choices(self.connection)

    @property
    def connection(self) -> Connection:
        return self.oracle.connection

    @property
    def counts(self) -> Counter[str]:
        return self.oracle.counts

    def close(self) -> None:
        """Leave the database empty, for another session."""
        self.connection.execute(_EMPTY_DATABASE)
        self.connection.close()

    def run(self, seed: int, variants: int, is_disordered: bool) -> Find | None:
        random = Random(seed)
        disorder = None
        if is_disordered:
            disorder = make_disorder(random, self.server.major, "ignore_case" in self.collations)
            self.counts[f"disordered tables with {disorder.name}"] += 1
        table = self._table(random, disorder)
        setup = table.statements
        self._load(setup)
        for _ in range(BATCHES):
            planner, queries = self._batch(random, table)
            chosen = [random_stride_settings(random, self.choices) for _ in range(variants)]
            if difference := self._check(queries, planner, chosen):
                return Find(seed, setup, difference)
            if random.random() < 0.6:
                changes = self._changes(random, table)
                self.counts.update("cache scrambles" for line in changes if SCRAMBLE in line)
                setup += changes
                self._execute(changes)
        self.counts["tables"] += 1
        self.oracle.reset_counters()
        return None

    def shrink(self, find: Find) -> Find:
        """Leave out statements, conditions, fetches and settings while the difference remains."""
        deadline = time.monotonic() + _SHRINK_SECONDS
        counts, self.oracle.counts = self.counts, Counter()

        def reduce(parts: Sequence[T], rebuild: Callable[[tuple[T, ...]], Find]) -> None:
            nonlocal find
            kept = tuple(parts)
            for position in reversed(range(len(kept))):
                fewer = kept[:position] + kept[position + 1 :]
                if time.monotonic() < deadline and (smaller := self._replay(rebuild(fewer))):
                    find, kept = smaller, fewer

        def varied(query: Query | None = None, settings: Settings | None = None) -> Find:
            old = find.difference
            new = Difference(query or old.query, old.settings if settings is None else settings, "")
            return replace(find, difference=new)

        if self._replay(find):
            query = find.difference.query
            reduce(query.conditions, lambda kept: varied(replace(query, conditions=kept)))
            query = find.difference.query
            reduce(query.fetches, lambda kept: varied(replace(query, fetches=kept)))
            reduce(find.setup, lambda kept: replace(find, setup=kept))
            reduce(list(find.difference.settings.items()), lambda kept: varied(None, dict(kept)))
        self.oracle.counts = counts
        return find

    def script(self, find: Find) -> Iterator[str]:
        """The lines of a psql script that shows the difference in an empty database."""
        query = "; ".join(find.difference.query.statements())
        ((locale,),) = self.connection.execute("SELECT datcollate FROM pg_database LIMIT 1")
        yield f"-- Seed {find.seed} on {self.server.postgres.version} with locale {locale}"
        yield from (f"-- {line}" for line in find.difference.problem.splitlines())
        yield self.prelude
        for line in (*find.setup, *set_commands(find.difference.settings)):
            yield line if line == RECONNECT else f"{line};"
        yield "BEGIN;\n\\o /dev/null"
        yield from [f"{query};"] * _WARMING_RUNS
        for prefix in (EXPLAIN, EXPLAIN_ANALYZE):
            yield "; ".join(find.difference.query.statements(prefix)) + ";"
        yield f"\\o\n{query};\nSET pg_stride.enabled = off;"
        if isinstance(find.difference.query, DisorderedQuery):
            yield "-- All the rows that it may return"
            yield "; ".join(set_commands(sequential_settings(find.difference.settings))) + ";"
            query = "; ".join(find.difference.query.candidates.statements())
        yield f"{query};\nCOMMIT;"

    def _table(self, random: Random, disorder: Disorder | None) -> Table:
        return make_table(random, self.types, self.collations, disorder)

    def _batch(self, random: Random, table: Table) -> tuple[Settings, list[Query]]:
        planner = self._planner_settings(random, table.disorder is not None)
        size = BATCH_SIZE // (20 if "parallel_setup_cost" in planner else 1)
        if table.disorder:
            size //= 4  # These tables are larger, and their queries return more rows.
        joins_only = "enable_nestloop" in planner
        return planner, [make_query(random, table, joins_only) for _ in range(size)]

    def _changes(self, random: Random, table: Table) -> list[str]:
        return make_changes(random, table, self.can_scramble)

    def _planner_settings(self, random: Random, is_disordered: bool) -> Settings:
        left_out = (_MERGING, _PARALLEL) if is_disordered else ()
        profiles, weights = zip(*(p for p in _PLANNERS if p[0] not in left_out), strict=True)
        return {
            **random.choices(profiles, weights)[0],
            # A scan that goes round in circles may return rows all the while.
            **({"statement_timeout": "5s"} if is_disordered else {}),
            **common_settings(random),
        }

    def _check(
        self, queries: Sequence[Query], planner: Settings, variants: Sequence[Settings]
    ) -> Difference | None:
        """Like Oracle.check, but a crash is a difference too."""
        try:
            return self.oracle.check(queries, planner, variants)
        except psycopg.OperationalError:
            if not self.connection.broken:
                raise
        self.oracle.connection = connect_when_ready(self.server)
        problem = f"crash: {crash_report(self.server)}"
        if len(queries) > 1 and queries[0] != queries[1]:
            # Recovery has emptied an unlogged table, and a temporary one is gone.
            self._load(self.loaded)
            for query in queries:
                if found := self._check([query] * 2, planner, variants):
                    return found
            problem += "\nNo single query repeats it; run the seed again."
        return Difference(queries[0], {**planner, **variants[0]}, problem)

    def _replay(self, find: Find) -> Find | None:
        try:
            self._load(find.setup)
        except psycopg.Error:
            if self.connection.broken:
                self.oracle.connection = connect_when_ready(self.server)
            return None
        settings = find.difference.settings
        ours = {name: value for name, value in settings.items() if name.startswith("pg_stride.")}
        difference = self._check([find.difference.query] * _WARMING_RUNS, settings, [ours])
        return replace(find, difference=difference) if difference else None

    def _load(self, setup: Sequence[str]) -> None:
        self.loaded = setup
        self._execute(["DROP TABLE IF EXISTS t", DROP_ORDERS, "SELECT pg_stride_reset()", *setup])

    def _execute(self, statements: Sequence[str]) -> None:
        self.connection.execute(_CHANGE_SETTINGS)
        for statement in statements:
            if statement == RECONNECT:
                self.connection.close()
                self.oracle.connection = self.server.connect()
                statement = _CHANGE_SETTINGS
            try:
                self.connection.execute(statement.encode())
            except psycopg.errors.UniqueViolation:
                pass  # Two updates can give two rows one id.
            except psycopg.InternalError:
                # Stock's insertion and VACUUM can notice that an index is out of order.
                if RECONNECT not in self.loaded:
                    raise
                self.counts["disordered changes refused"] += 1

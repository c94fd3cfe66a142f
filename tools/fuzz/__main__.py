"""Compares pg_stride with stock PostgreSQL on random schemas, queries and settings."""

import argparse
import re
import secrets
import time
from collections import Counter
from collections.abc import Callable, Sequence

import psycopg

from tools import postgres
from tools.fuzz.executor.session import FEATURES as EXECUTOR_FEATURES
from tools.fuzz.executor.session import ExecutorSession
from tools.fuzz.ordered.session import FEATURES as ORDERED_FEATURES
from tools.fuzz.ordered.session import Find as OrderedFind
from tools.fuzz.ordered.session import OrderedSession
from tools.fuzz.partitions.session import LAZY_PLANS, REMEMBERED_PLANS, PartitionSession
from tools.fuzz.partitions.session import Find as PartitionFind
from tools.fuzz.session import Find, Session, crash_report
from tools.postgres import Installation
from tools.server import Server, unstarted_server
from tools.stage import stage, workspace
from tools.system import HarnessError, note, run, run_main

_REPORT_SECONDS = 60
_DISORDERED_EVERY = 6
_PARTS = ("indexes", "executor", "partitions", "ordered")
_QUERIES_PER_CASE = 30
_OUTLINE = re.compile(r"(TABLE|INDEX ON) t \(|^CREATE (COLLATION|OR REPLACE)|^UPDATE pg_")

# A run in which one of these counts stays at zero has shown nothing about it.
ESSENTIALS = (
    "comparisons",
    "scans by pg_stride",
    "executor comparisons",
    "partition comparisons",
    "ordered comparisons",
)
FEATURES = (
    "key cache hits",
    "pages skipped",
    "plans with Custom Scan (StrideDistinctScan)",
    "plans with Custom Scan (StrideLazyPartitionScan)",
    *(f"executor {name}" for name in EXECUTOR_FEATURES),
    LAZY_PLANS,
    REMEMBERED_PLANS,
    *ORDERED_FEATURES,
)

_SETTINGS = {
    "autovacuum": "off",
    "max_parallel_workers_per_gather": 0,
    "max_parallel_maintenance_workers": 0,
    "synchronize_seqscans": "off",
    "statement_timeout": "60s",
    # Small enough that entries are evicted, and that scrambling it is quick.
    "pg_stride.cache_size": "256kB",
    "log_min_error_statement": "panic",
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pg", help="18, 18-assert or the path of a pg_config")
    parser.add_argument("--queries", type=int, default=50_000, help="stop after this many")
    parser.add_argument(
        "--cases",
        type=int,
        help=f"in each other part; one for {_QUERIES_PER_CASE} queries by default",
    )
    parser.add_argument("--only", choices=_PARTS, help="leave out the other parts")
    parser.add_argument("--seed", type=int, help="the first table's; each next one adds 1")
    parser.add_argument("--variants", type=int, default=2, help="settings to try on each query")
    parser.add_argument("--finds", type=int, default=1, help="stop after this many differences")
    parser.add_argument("--locale", default=_usual_locale(), help="the database's default")
    parser.add_argument("--buffers", default="16MB", help="1MB makes scans read ahead from disk")
    parser.add_argument("--disordered", action="store_true", help="put every index out of order")
    parser.add_argument(
        "--require-features",
        action="store_true",
        help="fail unless the key cache, skipping and each of our plan nodes and fast paths ran",
    )
    arguments = parser.parse_args()
    seed = secrets.randbelow(10**9) if arguments.seed is None else arguments.seed
    only = "indexes" if arguments.disordered else arguments.only
    parts = [only] if only else _PARTS
    settings = {**_SETTINGS, "shared_buffers": arguments.buffers}
    with unstarted_server(stage(postgres.get(arguments.pg)), settings) as server:
        server.initdb(f"--locale={arguments.locale}")
        server.start()
        note(f"fuzzing {server.postgres.version} from seed {seed}")
        counts: Counter[str] = Counter()
        started = time.monotonic()
        try:
            if "indexes" in parts:
                fuzz_indexes(server, seed, arguments, counts)
            if "executor" in parts:
                fuzz_executor(server, seed, arguments, counts)
            if "partitions" in parts:
                fuzz_partitions(server, seed, arguments, counts)
            if "ordered" in parts:
                fuzz_ordered(server, seed, arguments, counts)
        finally:
            for name, count in sorted({"differences": 0, **counts}.items()):
                print(f"{count:>12,} {name}")
            print(f"{time.monotonic() - started:>12,.0f} seconds")
    required = ESSENTIALS + FEATURES if arguments.require_features else ESSENTIALS
    return exit_status(counts, [name for name in required if _part_of(name) in parts])


def _part_of(count: str) -> str:
    parts = {"executor": "executor", "partition": "partitions", "ordered": "ordered"}
    return parts.get(count.split()[0], "indexes")


def _usual_locale() -> str:
    """Most databases have a libc collation, which takes other code than C does."""
    return "en_US.utf8" if "en_US.utf8" in run("locale", "-a").stdout.split() else "C"


def fuzz_indexes(
    server: Server, first_seed: int, arguments: argparse.Namespace, counts: Counter[str]
) -> None:
    # Stock's VACUUM fails an assertion where it cannot find a leaf's parent by its key.
    can_disorder = not server.postgres.has_assertions
    if arguments.disordered and not can_disorder:
        raise HarnessError("--disordered needs a build without assertions")
    session = Session(server)
    session.oracle.counts = counts
    if not session.can_scramble:
        note("the cache is not scrambled: only a build with assertions has the scrambler")

    def run_seed(seed: int) -> None:
        is_disordered = arguments.disordered or (can_disorder and seed % _DISORDERED_EVERY == 0)
        if find := session.run(seed, arguments.variants, is_disordered):
            counts["differences"] += 1
            part = "--disordered" if is_disordered else "--only=indexes"
            _report(session, session.shrink(find), server.postgres, f"--queries=1 {part}")

    _run_seeds(server, run_seed, first_seed, counts, "queries", arguments.queries, arguments.finds)
    session.close()


def fuzz_executor(
    server: Server, first_seed: int, arguments: argparse.Namespace, counts: Counter[str]
) -> None:
    session = ExecutorSession(server)

    def run_seed(seed: int) -> None:
        find = session.run(seed, arguments.variants, is_disordered=False)
        counts.update({f"executor {name}": count for name, count in session.counts.items()})
        session.counts.clear()
        if find:
            counts["differences"] += 1
            _report(session, session.shrink(find), server.postgres, "--cases=1 --only=executor")

    _run_seeds(
        server, run_seed, first_seed, counts, "executor queries", _cases(arguments), arguments.finds
    )
    session.close()


def fuzz_partitions(
    server: Server, first_seed: int, arguments: argparse.Namespace, counts: Counter[str]
) -> None:
    session = PartitionSession(server, counts)

    def run_seed(seed: int) -> None:
        if find := session.run(seed):
            counts["differences"] += 1
            _report_case(session, session.shrink(find), server.postgres)

    _run_seeds(
        server, run_seed, first_seed, counts, "partition cases", _cases(arguments), arguments.finds
    )


def fuzz_ordered(
    server: Server, first_seed: int, arguments: argparse.Namespace, counts: Counter[str]
) -> None:
    session = OrderedSession(server, counts)

    def run_seed(seed: int) -> None:
        if find := session.run(seed):
            counts["differences"] += 1
            _report_ordered(session, session.shrink(find), server.postgres)

    _run_seeds(
        server, run_seed, first_seed, counts, "ordered cases", _cases(arguments), arguments.finds
    )


def _cases(arguments: argparse.Namespace) -> int:
    return int(arguments.cases or max(1, arguments.queries // _QUERIES_PER_CASE))


def _run_seeds(
    server: Server,
    run_seed: Callable[[int], None],
    seed: int,
    counts: Counter[str],
    unit: str,
    amount: int,
    finds: int,
) -> None:
    reported = time.monotonic()
    while counts[unit] < amount and counts["differences"] < finds:
        try:
            run_seed(seed)
        except psycopg.Error as error:
            problem = f"{error}\n{crash_report(server)}"
            raise HarnessError(
                f"seed {seed} could not load or change a table: {problem}"
            ) from error
        if time.monotonic() > reported + _REPORT_SECONDS:
            reported = time.monotonic()
            note(f"{counts[unit]:,} {unit}, up to seed {seed}")
        seed += 1


def exit_status(counts: Counter[str], required: Sequence[str]) -> int:
    if counts["differences"]:
        return 1
    missing = [name for name in required if not counts[name]]
    for name in missing:
        note(f"error: the run had no {name}")
    return int(bool(missing))


def _report(session: Session, find: Find, installation: Installation, options: str) -> None:
    path = workspace(installation) / f"fuzz-{find.seed}.sql"
    path.write_text("\n".join(session.script(find)) + "\n")
    outline = [statement for statement in find.setup if _OUTLINE.search(statement)]
    note(f"\nseed {find.seed}: {find.difference.problem}")
    for line in (*outline, *find.difference.query.statements()):
        note(f"  {line:.600};")
    note(f"  with {dict(find.difference.settings)}")
    note(f"To reproduce: psql -f {path}, or make fuzz FUZZ='--seed={find.seed} {options}'")


def _report_case(
    session: PartitionSession, find: PartitionFind, installation: Installation
) -> None:
    path = workspace(installation) / f"fuzz-partitions-{find.seed}.sql"
    path.write_text("\n".join(session.script(find)) + "\n")
    note(f"\nseed {find.seed}: {find.problem}")
    steps = (step.sql or "ROLLBACK; BEGIN" for step in find.case.steps)
    for line in filter(None, (find.case.definition, *steps)):
        note(f"  {line:.600};")
    note(f"  with {dict(find.settings)} and role {find.case.role}")
    options = f"--only=partitions --seed={find.seed} --cases=1"
    note(f"To reproduce: psql -f {path}, or make fuzz FUZZ='{options}'")


def _report_ordered(session: OrderedSession, find: OrderedFind, installation: Installation) -> None:
    path = workspace(installation) / f"fuzz-ordered-{find.seed}.sql"
    path.write_text("\n".join(session.script(find)) + "\n")
    note(f"\nseed {find.seed}: {find.problem}")
    outline = [line for line in find.setup if line.startswith(("CREATE TABLE t ", "CREATE INDEX"))]
    for line in (*outline, *find.case.commands()):
        note(f"  {line:.900};")
    note(f"  with {dict(find.settings)}")
    options = f"--only=ordered --seed={find.seed} --cases=1"
    note(f"To reproduce: psql -f {path}, or make fuzz FUZZ='{options}'")


if __name__ == "__main__":
    run_main(main)

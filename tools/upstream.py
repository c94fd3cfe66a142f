"""Runs PostgreSQL's own regression and isolation suites with pg_stride preloaded."""

import argparse
import re
import shutil
import textwrap
from collections import Counter
from pathlib import Path

from tools import postgres, source
from tools.postgres import Installation
from tools.psql_diff import Kind, differences
from tools.server import Server, Settings, throwaway_server
from tools.stage import stage, workspace
from tools.system import HarnessError, make_server_directory, run, run_main

# With the planner's features off, no output may differ. In the other runs, plan text and the
# order of unordered results may.
EXACT_RUN = "stock-plans"
_STOCK_PLANS: Settings = {
    "pg_stride.enable_skip_scan": "off",
    "pg_stride.enable_distinct_scan": "off",
    "pg_stride.enable_lazy_partitions": "off",
}

# Forced generic plans change stock's output too. So this run must match one without the library,
# exactly. It takes twice as long as the others, and is made only if it is named.
GENERIC_RUN = "generic-plans"

RUNS: dict[str, Settings] = {
    EXACT_RUN: _STOCK_PLANS,
    "all-features": {},
    "eager-partitions": {"pg_stride.lazy_partition_threshold": 1},
    GENERIC_RUN: {**_STOCK_PLANS, "plan_cache_mode": "force_generic_plan"},
}

# Our inserts may change no output, so every run has them.
_SETTINGS: Settings = {"max_prepared_transactions": 2, "pg_stride.enable_insert": "on"}

# Each suite's directory, driver, schedule and database.
SUITES = {
    "regress": ("pg_regress", "parallel_schedule", "regression"),
    "isolation": ("pg_isolation_regress", "isolation_schedule", "isolation_regression"),
}

# The suites drop most of their indexes, whose counts outlast them but are in no view.
_COUNTS = """
SELECT sum(inserts), sum(fallback_inserts), sum(short_statements)
FROM pg_extension e, generate_series(16384, e.oid::int8) index,
     pg_stride_write_counters(index::oid), pg_stride_executor_counters(index::oid)
WHERE extname = 'pg_stride'
"""

_SHOWN_FOR_EACH_TEST = 5


def main() -> int:
    parser = argparse.ArgumentParser(prog="check-upstream", description=__doc__)
    parser.add_argument(
        "runs", nargs="*", help=f"some of {', '.join(RUNS)}; by default, all but {GENERIC_RUN}"
    )
    parser.add_argument("--pg", help="the major; 18 by default")
    parser.add_argument("--suite", choices=SUITES, help="only this suite")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.runs) - set(RUNS):
        raise HarnessError(f"the runs are {', '.join(RUNS)}, not {', '.join(unknown)}")

    major = (arguments.pg or "18").removesuffix("-assert")
    if not major.isdigit():
        raise HarnessError("the suites come with the source, so PG must be a major such as 18")
    installation = stage(postgres.get(f"{major}-assert"))

    outcomes: Counter[bool] = Counter()
    for name in arguments.runs or [name for name in RUNS if name != GENERIC_RUN]:
        outcomes += _check(installation, name, [arguments.suite] if arguments.suite else [*SUITES])
    print(f"{outcomes[True]} passed, {outcomes[False]} failed")
    return 1 if outcomes[False] else 0


def _check(installation: Installation, name: str, suites: list[str]) -> Counter[bool]:
    """Make one run, and count the tests that passed and failed."""
    print(f"{installation.version}, {name}", flush=True)
    output = workspace(installation) / "upstream" / name
    shutil.rmtree(output, ignore_errors=True)
    outcomes: Counter[bool] = Counter()
    counts: Counter[str] = Counter()
    settings = {**_SETTINGS, **RUNS[name]}

    if name == GENERIC_RUN:
        with throwaway_server(installation, {**settings, "shared_preload_libraries": ""}) as server:
            for suite in suites:
                _run_suite(server, suite, output / "stock" / suite)

    with throwaway_server(installation, settings) as server:
        for suite in suites:
            total = _run_suite(server, suite, output / suite)
            if name == GENERIC_RUN:
                unlike = _unlike_stock(output / "stock" / suite, output / suite)
            else:
                unlike = _unlike_expected(output / suite)
            failed, reasons = _account(output / suite, unlike, name in (EXACT_RUN, GENERIC_RUN))
            outcomes += Counter({True: total - failed, False: failed})
            print(f"  {suite}: {total} tests, {failed} failed", flush=True)
            for reason, count in reasons.most_common():
                print(f"    {count} differences: {reason}")
            counts += _count(server, suite)

        shutil.copy(server.log, output)
        with server.connect() as connection:
            connection.execute("CREATE EXTENSION pg_stride")
            ((ours, stock),) = connection.execute("SELECT * FROM pg_stride_totals()")
    print(f"  {ours:,} scans were ours, and {stock:,} fell back to stock code")
    print(f"  {counts['inserts']:,} inserts were ours, and {counts['fallbacks']:,} fell back")
    print(f"  {counts['short']:,} executions resumed a kept executor")
    print(f"  the output, each difference and the server's log are in {output}")
    if ours == 0 or counts["inserts"] == 0 or (name == GENERIC_RUN and counts["short"] == 0):
        outcomes[False] += 1
    return outcomes


def _count(server: Server, suite: str) -> Counter[str]:
    _, _, database = SUITES[suite]
    with server.connect(database) as connection:
        connection.execute("CREATE EXTENSION pg_stride")
        ((inserts, fallbacks, short),) = connection.execute(_COUNTS)
    return Counter(inserts=int(inserts), fallbacks=int(fallbacks), short=int(short))


def _run_suite(server: Server, suite: str, output: Path) -> int:
    """Return the number of tests that ran."""
    driver, schedule, _ = SUITES[suite]
    tests = source.build_tree(server.postgres.name) / "src/test"
    make_server_directory(output)
    # As the server's account, because some tests have the server write into the results.
    result = run(
        server.postgres.program(driver),
        f"--bindir={server.postgres.config['BINDIR']}",
        f"--inputdir={tests / suite}",
        f"--dlpath={tests / 'regress'}",
        f"--schedule={tests / suite / schedule}",
        cwd=output,
        env=server.client_environment,
        as_server=True,
        check=False,
    )
    summary = re.search(r"(?:All|of) (\d+) tests (?:passed|failed)", result.stdout)
    if not summary:
        raise HarnessError(
            f"{driver} did not finish:\n{result.stdout}\n{server.log_text()[-4000:]}"
        )
    return int(summary[1])


def _unlike_expected(output: Path) -> list[tuple[Path, Path]]:
    """The expected and the actual output of each test that the suite's driver failed."""
    diffs = output / "regression.diffs"
    text = diffs.read_text(errors="replace") if diffs.exists() else ""
    pairs = re.findall(r"^diff -\S+ (\S+) (\S+)$", text, re.MULTILINE)
    return [(Path(expected), Path(actual)) for expected, actual in pairs]


def _unlike_stock(stock: Path, ours: Path) -> list[tuple[Path, Path]]:
    """Stock's output and ours where they differ, unless the suite expects both, as alternatives."""
    unexpected = {actual.name for each in (stock, ours) for _, actual in _unlike_expected(each)}
    pairs = [(stock / "results" / name, ours / "results" / name) for name in sorted(unexpected)]
    return [pair for pair in pairs if pair[0].read_bytes() != pair[1].read_bytes()]


def _account(
    output: Path, unlike: list[tuple[Path, Path]], exact: bool
) -> tuple[int, Counter[str]]:
    """Return how many tests failed, and how many differences each reason accounts for."""
    failed = 0
    reasons: Counter[str] = Counter()
    with (output / "differences.txt").open("w") as listing:
        for expected, test in unlike:
            found = list(differences(*(f.read_text(errors="replace") for f in (expected, test))))
            wrong = [each for each in found if exact or each.kind is Kind.OTHER]
            for each in found:
                entry = f"{test.name}:{each.line}: {each.reason}: {each.statement}"
                print(entry, file=listing)
                if each in wrong[:_SHOWN_FOR_EACH_TEST]:
                    print(f"  {textwrap.shorten(entry, 150)}")
            reasons.update(each.reason for each in found)
            if wrong or not found:
                print(f"  {test.stem} FAILED; compare {expected} with {test}")
                failed += 1
    return failed, reasons


if __name__ == "__main__":
    run_main(main)

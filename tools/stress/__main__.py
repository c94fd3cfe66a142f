"""Compares pg_stride's scans with sequential scans under churn, DDL, crashes and replication."""

import argparse
import secrets
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack

import psycopg

from tools import postgres
from tools.postgres import MAJORS, Installation
from tools.stage import stage, workspace
from tools.stress.scenarios import SCENARIOS, Trial
from tools.stress.workers import WrongRows
from tools.system import HarnessError, note, run_main


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", help=f"some of: {', '.join(SCENARIOS)}")
    parser.add_argument("--pg", help="18, 18-assert or the path of a pg_config")
    parser.add_argument("--seconds", type=float, default=60, help="for each scenario")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--stock", action="store_true", help="check the test: pg_stride is off")
    arguments = parser.parse_args()
    if unknown := set(arguments.scenarios) - set(SCENARIOS):
        parser.error(f"no scenario is named {unknown.pop()}; choose from {', '.join(SCENARIOS)}")
    seed = secrets.randbelow(10**9) if arguments.seed is None else arguments.seed
    staged = stage(postgres.get(arguments.pg or f"{MAJORS[0]}-assert"))
    scenarios = arguments.scenarios or list(SCENARIOS)
    return stress(staged, seed, arguments.seconds, scenarios, arguments.stock)


def stress(
    staged: Installation, seed: int, seconds: float, scenarios: Sequence[str], is_stock: bool
) -> int:
    """Return the exit status."""
    note(f"stressing {staged.version} with seed {seed}")
    totals: Counter[str] = Counter()
    for name in scenarios:
        with ExitStack() as cleanup:
            trial = Trial(staged, seed, seconds, cleanup, is_stock)
            try:
                try:
                    SCENARIOS[name](trial)
                finally:
                    trial.check_logs()
            except (WrongRows, HarnessError, psycopg.Error) as error:
                _report(trial, name, error)
                return 1
        note(f"{name}: {trial.counts['comparisons']:,} comparisons, no difference")
        totals += trial.counts
    for name, count in sorted(totals.items()):
        print(f"{count:>12,} {name}")
    return 0


def _report(trial: Trial, scenario: str, error: Exception) -> None:
    stem = workspace(trial.postgres) / f"stress-{scenario}-{trial.seed}"
    note(f"\n{scenario} failed with seed {trial.seed}: {error}")
    stem.with_suffix(".log").write_text("\n".join(server.log_text() for server in trial.servers))
    note(f"The server's log is {stem}.log")
    if isinstance(error, WrongRows):
        stem.with_suffix(".sql").write_text("".join(f"{line};\n" for line in error.script))
        note(f"The query, with the rows that its snapshot saw: psql -f {stem}.sql")
    note(f"A race may need the whole run: make stress STRESS='{scenario} --seed={trial.seed}'")


if __name__ == "__main__":
    run_main(main)

"""Searches for statements that do over 1.5 times as much work with pg_stride as without."""

import argparse
import secrets
from collections import Counter
from pathlib import Path

from tools import postgres
from tools.regret.search import SERVER_SETTINGS, Regret, search
from tools.server import throwaway_server
from tools.stage import stage, workspace
from tools.system import note, run_main


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pg", help="18, 18-assert or the path of a pg_config")
    parser.add_argument("--seed", type=int, help="the first table's; each next one adds 1")
    parser.add_argument("--tables", type=int, default=20, help="stop after this many")
    parser.add_argument("--rows", type=int, default=100_000, help="in each table")
    parser.add_argument("--rounds", type=int, default=3, help="statements of each shape per table")
    arguments = parser.parse_args()
    if arguments.rows < 1000:
        parser.error("--rows must be at least 1000")
    first = secrets.randbelow(10**9) if arguments.seed is None else arguments.seed
    counts = Counter({"regrets": 0})
    staged = stage(postgres.get(arguments.pg))
    with throwaway_server(staged, SERVER_SETTINGS) as server, server.connect() as connection:
        note(f"searching {staged.version} from seed {first}")
        for seed in range(first, first + arguments.tables):
            found = search(connection, seed, arguments.rows, arguments.rounds, counts)
            for number, regret in enumerate(found, 1):
                counts["regrets"] += 1
                _report(regret, workspace(staged) / f"regret-{seed}-{number}.sql")
    for name, count in sorted(counts.items()):
        print(f"{count:>12,} {name}")
    return int(counts["regrets"] > 0)


def _report(regret: Regret, path: Path) -> None:
    path.write_text("\n".join(regret.script()) + "\n")
    note(f"\nseed {regret.seed}, {regret.shape}: {regret.ratio:.2f} times; {regret.summary}")
    note(f"  {regret.tables.description}\n  {regret.sql:.300}")
    note(f"To reproduce: psql -f {path}")


if __name__ == "__main__":
    run_main(main)

"""Merges results into docs/benchmarks.json, and writes the page and its charts from that."""

import argparse
from pathlib import Path

from bench import charts, page, published
from bench.report import Run
from bench.workload import MIN_PAIRS
from tools.system import CHECKOUT, HarnessError, note, run_main


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench-docs", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="by default, bench/results/*.json")
    parser.add_argument("--docs", type=Path, default=CHECKOUT / "docs")
    arguments = parser.parse_args()
    data, manual = arguments.docs / "benchmarks.json", arguments.docs / "benchmarks.md"

    files = arguments.files or sorted(CHECKOUT.glob("bench/results/*.json"))
    runs = published.merge([*published.load(data), *map(_read, files)])
    if not runs:
        raise HarnessError("there are no results; run make bench first")
    before, after = page.surroundings(manual)

    data.write_text(published.dumps(runs))
    # As rounded there, so that the page follows from that file alone.
    runs = published.load(data)
    manual.write_text(before + page.render(runs) + after)
    for file in [data, manual, *charts.draw(runs, arguments.docs / "images")]:
        print(f"wrote {file}")


def _read(file: Path) -> Run:
    try:
        run = Run.load(file)
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise HarnessError(f"{file} is not a file of make bench's results: {error}") from error
    print(f"read {file}: {', '.join(dict.fromkeys(result.name for result in run.results))}")
    if brief := {r.name for r in run.results if r.pairs and r.pairs < MIN_PAIRS}:
        note(f"warning: fewer than {MIN_PAIRS} pairs in {', '.join(sorted(brief))}")
    return run


if __name__ == "__main__":
    run_main(main)

"""Writes results into docs/benchmarks.md, and their charts into docs/images/."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench import charts, workloads
from bench.report import Run, misses_target, number, speedup, spread
from bench.workload import NEVER_SLOWER, Result
from tools.system import CHECKOUT, HarnessError, run_main

BEGIN = "<!-- make bench-docs writes from here -->"
END = "<!-- to here -->"
_WORST_CASES = 8

# The chart of each kind of curve, which stands above its group's table.
_GROUP_CHARTS = {"group size": "skip-scan", "partitions": "partitions"}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench-docs", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="by default, bench/results/*.json")
    parser.add_argument("--docs", type=Path, default=CHECKOUT / "docs")
    arguments = parser.parse_args()
    runs = merge(arguments.files or sorted(CHECKOUT.glob("bench/results/*.json")))

    page = arguments.docs / "benchmarks.md"
    before, _, rest = page.read_text().partition(BEGIN)
    _, end, after = rest.partition(END)
    if not end:
        raise HarnessError(f"{page} must hold the lines {BEGIN} and {END}")
    page.write_text("\n\n".join([before + BEGIN, *sections(runs), END + after]))
    for file in [page, *charts.draw(runs, arguments.docs / "images")]:
        print(f"wrote {file}")


def merge(files: Sequence[Path]) -> list[Run]:
    """One run for each major, newest first. A later file's results replace an earlier one's."""
    by_major: dict[int, Run] = {}
    for file in files:
        run = Run.load(file)
        by_major.setdefault(run.major, run).replace(run.results)
    if not by_major:
        raise HarnessError("there are no results; run make bench first")

    current = {workload.name for group in workloads.groups() for workload in group.workloads}
    for run in by_major.values():
        run.results = [result for result in run.results if result.name in current]
        if invalid := sorted({result.name for result in run.results if not result.is_valid}):
            raise HarnessError(
                f"on {run.major}, rows differed or our path did not run in {', '.join(invalid)}"
            )
    return [by_major[major] for major in sorted(by_major, reverse=True)]


def sections(runs: Sequence[Run]) -> Iterator[str]:
    yield "## Results"
    yield "\n".join(f"- {run.version} on {run.machine}" for run in runs)
    yield "![Speed-up by workload](images/speedups.png)"
    yield from _worst_cases(runs)

    for group in sorted(workloads.groups(), key=lambda group: group.by_request):
        found = [
            [r for workload in group.workloads for r in run.results if r.name == workload.name]
            for run in runs
        ]
        measured = [
            (run.major, results) for run, results in zip(runs, found, strict=True) if results
        ]
        if not measured:
            continue
        yield f"### {group.title}"
        yield f"`make bench BENCH={group.name}`"
        images = {_GROUP_CHARTS[r.curve[0]] for results in found for r in results if r.curve}
        for image in sorted(images | ({"tpch"} & {group.name})):
            yield f"![{group.title}](images/{image}.png)"
        yield _group_table(measured)
        notes = [
            f"- {result.title}, on {major}; {name}: {text}."
            for major, results in measured
            for result in results
            for name, text in result.notes.items()
        ]
        if notes:
            yield "\n".join(notes)


def _worst_cases(runs: Sequence[Run]) -> Iterator[str]:
    titles = {r.name: r.title for run in runs for r in run.results if r.kind == "main"}
    everything = [(run.major, result) for run in runs for result in run.results]
    everything.sort(key=lambda entry: entry[1].ratio)

    def table(entries: Sequence[tuple[int, Result]]) -> str:
        rows = [
            [
                f"`{r.name}`",
                r.title if r.kind == "main" else f"{titles[r.name]}: {r.title}",
                str(major),
                _speedup_cell(r),
                _target_cell(r),
            ]
            for major, r in entries
        ]
        return _table(["Name", "Workload", "PostgreSQL", "Speed-up", "Target"], rows, 2)

    mains = [entry for entry in everything if entry[1].kind == "main"]
    losses = sum(result.ratio < NEVER_SLOWER for _, result in mains)
    yield "### Worst cases"
    yield table(mains[: max(losses, _WORST_CASES)])
    if missed := [entry for entry in everything if misses_target(entry[1])]:
        yield "### Targets missed"
        yield table(missed)


def _group_table(measured: Sequence[tuple[int, Sequence[Result]]]) -> str:
    headings = ["Workload"]
    for major, _ in measured:
        headings += [f"Stock {major}", "pg_stride", "Speed-up", "Target"]
    keyed = [{(r.name, r.kind, r.title): r for r in results} for _, results in measured]

    rows = []
    for key in dict.fromkeys(key for results in keyed for key in results):
        _, kind, title = key
        row = [title if kind == "main" else f"↳ {title}"]
        for result in (results.get(key) for results in keyed):
            row += _cells(result) if result else [""] * 4
        rows.append(row)
    return _table(headings, rows, 1)


def _cells(result: Result) -> list[str]:
    figures = [f"{number(figure)} {result.unit}" for figure in (result.baseline, result.ours)]
    return [*figures, _speedup_cell(result), _target_cell(result)]


def _speedup_cell(result: Result) -> str:
    return f"**{speedup(result.ratio)}** ({spread(result)})"


def _target_cell(result: Result) -> str:
    if result.target is None:
        return ""
    return f"{result.target:g}×{', missed' if misses_target(result) else ''}"


def _table(headings: list[str], rows: list[list[str]], text_columns: int) -> str:
    rule = ["---"] * text_columns + ["--:"] * (len(headings) - text_columns)
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, rule, *rows])


if __name__ == "__main__":
    run_main(main)

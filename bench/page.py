"""The generated part of docs/benchmarks.md."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from bench import summary, workloads
from bench.report import Run, misses_target, number, speedup, spread
from bench.workload import NEVER_SLOWER, Result
from bench.workloads import Group
from tools.system import HarnessError

BEGIN = "<!-- make bench-docs writes from here -->"
END = "<!-- to here -->"
_WORST_CASES = 8

# The charts that stand above a group's table.
_GROUP_CHARTS = {"skip": "skip-scan", "partitions": "partitions", "tpch": "tpch"}


class _Entry(NamedTuple):
    group: Group
    run: Run
    result: Result

    @property
    def source(self) -> tuple[str, str]:
        return self.run.release, self.run.machine


def surroundings(page: Path) -> tuple[str, str]:
    """The page's text before and after the generated part."""
    before, _, rest = page.read_text().partition(BEGIN)
    _, end, after = rest.partition(END)
    if not end:
        raise HarnessError(f"{page} must hold the lines {BEGIN} and {END}")
    return f"{before}{BEGIN}\n\n", f"\n\n{END}{after}"


def render(runs: Sequence[Run]) -> str:
    groups = sorted(workloads.groups(), key=lambda group: group.by_request)
    entries = [
        _Entry(group, run, result)
        for group in groups
        for workload in group.workloads
        for run in runs
        for result in run.results
        if result.name == workload.name
    ]
    parts = [
        "## Results",
        "The chart and the worst cases repeat rows of the sections below, which name their setups.",
        "![Speed-up by workload](images/speedups.png)",
        "### Worst cases and missed targets",
        _worst_cases(entries),
    ]
    for group in groups:
        if own := [entry for entry in entries if entry.group is group]:
            parts += _section(group, own)
    return "\n\n".join(parts)


def _worst_cases(entries: Sequence[_Entry]) -> str:
    mains = [entry.result for entry in entries if entry.result.kind == "main"]
    labels = {result.name: result.label for result in mains}
    least = sorted(mains, key=lambda result: result.ratio)[:_WORST_CASES]

    rows = []
    for group, run, result in sorted(entries, key=lambda entry: entry.result.ratio):
        is_main = result.kind == "main"
        if misses_target(result) or (is_main and (result in least or result.ratio < NEVER_SLOWER)):
            anchor = re.sub(r"[^\w -]", "", group.title.lower()).replace(" ", "-")
            rows.append(
                [
                    f"[`{result.name}`](#{anchor})",
                    result.label if is_main else f"{labels[result.name]}: {result.title}",
                    str(run.major),
                    _speedup_cell(result),
                    _target_cell(result),
                ]
            )
    return _table(["Name", "Workload", "PostgreSQL", "Speed-up", "Target"], rows, 2)


def _section(group: Group, entries: Sequence[_Entry]) -> Iterator[str]:
    yield f"### {group.title}"

    # The commonest release and machine go unmarked.
    sources = [source for source, _ in Counter(entry.source for entry in entries).most_common()]
    marks = {source: "†" * position for position, source in enumerate(sources)}
    setups = [
        (f"Marked {mark}: " if mark else "") + _setup([e for e in entries if e.source == source])
        for source, mark in marks.items()
    ]
    yield f"`make bench BENCH={group.name}`: " + "\n".join(setups)

    forced = {entry.result.forced for entry in entries}
    shared = forced.pop() if len(forced) == 1 else ""
    if text := "\n".join(filter(None, [shared and f"In every row: {shared}.", group.text])):
        yield text
    if group.name in _GROUP_CHARTS and any(e.result.curve or group.name == "tpch" for e in entries):
        yield f"![{group.title}](images/{_GROUP_CHARTS[group.name]}.png)"
    if group.name == summary.GROUP:
        yield from _summary(entries)
    yield _group_table(entries, marks, say_forced=not shared)


def _summary(entries: Sequence[_Entry]) -> Iterator[str]:
    rows = [
        [str(major), *row]
        for major in sorted({entry.run.major for entry in entries}, reverse=True)
        for row in summary.rows(entry.result for entry in entries if entry.run.major == major)
    ]
    if rows:
        yield _table(["PostgreSQL", *summary.HEADINGS], [*rows, ["", *summary.TARGETS]], 2)
        yield summary.CAVEAT


def _setup(entries: Sequence[_Entry]) -> str:
    release, machine = entries[0].source
    # Without the packager's suffix, which would list one version twice.
    versions = sorted({e.run.version.split()[1] for e in entries}, reverse=True)
    return f"pg_stride {release} with PostgreSQL {' and '.join(versions)} on {machine}."


def _group_table(
    entries: Sequence[_Entry], marks: Mapping[tuple[str, str], str], say_forced: bool
) -> str:
    majors = sorted({entry.run.major for entry in entries}, reverse=True)
    has_targets = any(entry.result.target for entry in entries)
    notes = list(dict.fromkeys(heading for entry in entries for heading in entry.result.notes))
    headings = ["Workload"]
    for major in majors:
        headings += [f"Stock {major}", "pg_stride", "Speed-up"]
    headings += ["Target"] * has_targets + notes

    by_row: dict[tuple[str, str], dict[int, _Entry]] = {}
    for entry in entries:
        result = entry.result
        title = result.label if say_forced else result.title
        key = (result.name, title if result.kind == "main" else f"↳ {result.title}")
        by_row.setdefault(key, {})[entry.run.major] = entry

    rows = []
    for (_, title), found in by_row.items():
        row = [title]
        for major in majors:
            row += _cells(found[major], marks) if major in found else [""] * 3
        if has_targets:
            row.append(_shared_cell({m: _target_cell(e.result) for m, e in found.items()}))
        for heading in notes:
            row.append(_shared_cell({m: e.result.notes.get(heading, "") for m, e in found.items()}))
        rows.append(row)
    return _table(headings, rows, 1)


def _cells(entry: _Entry, marks: Mapping[tuple[str, str], str]) -> list[str]:
    result = entry.result
    figures = [f"{number(figure)} {result.unit}" for figure in (result.baseline, result.ours)]
    return [*figures, f"{_speedup_cell(result)} {marks[entry.source]}".rstrip()]


def _shared_cell(by_major: Mapping[int, str]) -> str:
    """One cell for all majors, which names them only if they differ."""
    if len(set(by_major.values())) == 1:
        return next(iter(by_major.values()))
    return "<br>".join(f"{major}: {text}" for major, text in by_major.items() if text)


def _speedup_cell(result: Result) -> str:
    missed = ", missed" if misses_target(result) else ""
    return f"**{speedup(result.ratio)}** ({spread(result)}){missed}"


def _target_cell(result: Result) -> str:
    return "" if result.target is None else f"{result.target:g}×"


def _table(headings: list[str], rows: list[list[str]], text_columns: int) -> str:
    rule = ["---"] * text_columns + ["--:"] * (len(headings) - text_columns)
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, rule, *rows])

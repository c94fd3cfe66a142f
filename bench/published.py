"""The figures of docs/benchmarks.md, kept as data so that some can be measured again alone."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from bench import workloads
from bench.report import Run
from bench.workload import Result
from tools.system import HarnessError


def load(path: Path) -> list[Run]:
    return [Run.from_json(run) for run in json.loads(path.read_text())] if path.exists() else []


def dumps(runs: Sequence[Run]) -> str:
    """JSON with a line for each result, so that a diff shows what was measured."""
    blocks = []
    for run in runs:
        opening = json.dumps(asdict(replace(run, results=[])), ensure_ascii=False)
        results = ",\n".join(f"  {_line(result)}" for result in run.results)
        blocks.append(f"{opening.removesuffix(']}')}\n{results}\n]}}")
    return "[" + ",\n".join(blocks) + "]\n"


def _line(result: Result) -> str:
    fields = {
        name: float(f"{value:.6g}") if isinstance(value, float) else value
        for name, value in asdict(result).items()
        if value or name not in ("curve", "notes", "forced")
    }
    return json.dumps(fields, ensure_ascii=False)


def merge(runs: Sequence[Run]) -> list[Run]:
    """Each current workload's last results on each major, in one run for each setup."""
    order = [workload.name for group in workloads.groups() for workload in group.workloads]
    last = {(run.major, result.name): run for run in runs for result in run.results}

    merged: dict[tuple[str, str, str], Run] = {}
    for name in order:
        for run in (run for (_, measured), run in last.items() if measured == name):
            results = [result for result in run.results if result.name == name]
            if not run.release:
                raise HarnessError(f"{name} on {run.major} names no release; measure it again")
            if not all(result.is_valid for result in results):
                raise HarnessError(
                    f"on {run.major}, rows differed or our path did not run in {name}"
                )
            merged.setdefault(run.setup, replace(run, results=[])).results += results
    return sorted(merged.values(), key=lambda run: (-run.major, run.setup))

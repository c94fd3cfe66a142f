"""A run's results: their JSON file, and the cells of their tables."""

import json
import os
import platform
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.markup import escape
from rich.table import Table

from bench.workload import Result
from tools.system import CHECKOUT


@dataclass
class Run:
    major: int
    version: str
    machine: str
    # pg_stride's. Files that are older than this field lack it.
    release: str = ""
    results: list[Result] = field(default_factory=list)

    @property
    def setup(self) -> tuple[str, str, str]:
        return self.release, self.machine, self.version

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @staticmethod
    def load(path: Path) -> "Run":
        return Run.from_json(json.loads(path.read_text()))

    @staticmethod
    def from_json(saved: dict[str, Any]) -> "Run":
        return Run(**{**saved, "results": [Result(**result) for result in saved["results"]]})

    def replace(self, results: Sequence[Result]) -> None:
        """Add results, in place of any earlier ones of the same workloads."""
        names = {result.name for result in results}
        self.results = [*(old for old in self.results if old.name not in names), *results]


def current_release() -> str:
    return str(json.loads((CHECKOUT / "META.json").read_text())["version"])


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    cpu = model[1] if model else platform.machine()
    return f"{cpu}, {os.cpu_count()} CPUs, {memory:.0f} GB, {platform.system()}"


def number(value: float) -> str:
    """Three significant digits, or all of a larger whole number."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def speedup(ratio: float) -> str:
    return f"{ratio:.2f}×" if ratio < 10 else f"{number(ratio)}×"


def spread(result: Result) -> str:
    return f"{speedup(result.low)[:-1]}–{speedup(result.high)[:-1]}"


def misses_target(result: Result) -> bool:
    return result.target is not None and round(result.ratio, 2) < result.target


def verdict(result: Result) -> str:
    if not result.rows_match:
        return "ROWS DIFFER"
    return "match" if result.path_ran else "match, BUT OUR PATH DID NOT RUN"


def print_table(results: Sequence[Result], detailed: bool = True) -> None:
    table = Table("Workload", box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in ["Stock", "pg_stride", "Speed-up", *(["Range", "Target"] if detailed else [])]:
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("Rows")

    for result in results:
        name = f"{result.name} ({result.forced})" if result.forced else result.name
        main_label = name if detailed else result.label
        colour = "red" if result.ratio < 0.97 else "green" if result.ratio > 1.03 else "default"
        target = f"{result.target:g}×" if result.target else ""
        details = [spread(result), f"[red]missed {target}" if misses_target(result) else target]
        table.add_row(
            escape(main_label if result.kind == "main" else f"  {result.title}"),
            f"{number(result.baseline)} {result.unit}",
            f"{number(result.ours)} {result.unit}",
            f"[bold {colour}]{speedup(result.ratio)}",
            *(details if detailed else []),
            verdict(result) if result.is_valid else f"[red]{verdict(result)}",
        )

    console = _console()
    console.print(table)
    for result in results if detailed else []:
        for name, value in result.notes.items():
            console.print(escape(f"{result.name}: {name}: {value}"))


def print_rows(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print cells that were written for the page."""
    table = Table(*headings, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        cells = [escape(cell.replace("`", "")) for cell in row]
        table.add_row(*(f"[red]{cell}" if cell.endswith("missed") else cell for cell in cells))
    _console().print(table)


def _console() -> Console:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 150
    return console

"""The application's statements taken together, against the targets for the whole list."""

import statistics
from collections.abc import Iterable, Sequence

from bench.report import speedup
from bench.workload import NEVER_SLOWER, Result
from bench.workloads import app

GROUP = "app"
MEAN_TARGET = 4
GAIN = 1.2

HEADINGS = ["Statements", "Geometric mean", "Median", f"Above {GAIN}×", "Least"]
TARGETS = ["Target", f"{MEAN_TARGET}×", "", "more than half", f"{NEVER_SLOWER}×"]
CAVEAT = (
    "The list leans towards slow statements and counts each once, so its mean is not the speed-up"
    " of an application. The `django` group weighs requests by how often they come."
)


def rows(results: Iterable[Result]) -> list[list[str]]:
    """The unprepared and the prepared statements' rows; none unless all have valid results."""
    found = {r.name: r for r in results if r.kind == "main" and r.is_valid}
    if any(workload.name not in found for workload in app.WORKLOADS):
        return []
    return [
        _row(label, [found[w.name] for w in app.WORKLOADS if w.prepared == prepared])
        for label, prepared in [("unprepared", False), ("prepared", True)]
    ]


def _row(label: str, results: Sequence[Result]) -> list[str]:
    ratios = [result.ratio for result in results]
    mean = statistics.geometric_mean(ratios)
    gains = sum(ratio > GAIN for ratio in ratios)
    least = min(results, key=lambda result: result.ratio)
    return [
        f"{len(ratios)} {label}",
        _marked(speedup(mean), round(mean, 2) >= MEAN_TARGET),
        speedup(statistics.median(ratios)),
        _marked(f"{gains} ({gains / len(ratios):.0%})", 2 * gains > len(ratios)),
        _marked(f"{speedup(least.ratio)} (`{least.name}`)", round(least.ratio, 2) >= NEVER_SLOWER),
    ]


def _marked(cell: str, met: bool) -> str:
    return cell if met else f"{cell}, missed"

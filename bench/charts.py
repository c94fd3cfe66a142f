"""Draws the results of some runs, in one colour for each major."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator

from bench.report import Run, speedup
from bench.workload import Result
from bench.workloads import app

_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7"]
_GROUP_SIZE = "group size"
_PARTITIONS = "partitions"
# Groups with so many workloads that they would swamp the chart of all the others.
_LONG = {"app", "tpch"}

# The README's chart, from the top: the application's statements, unprepared, down to some that gain
# nothing, and then other kinds of work. Each label needs no context.
_HEADLINE_STATEMENTS = [
    "job_claim_queues",
    "feed_in",
    "cursor_or",
    "window_top3",
    "deep_offset",
    "ev_latest",
    "status_in_page",
    "group_max",
    "count_by_status",
    "list_page",
    "get_by_pk",
    "update_by_pk",
]
_HEADLINE = {
    **{f"app-{name}": app.about(name) for name in _HEADLINE_STATEMENTS},
    "django-mix": "A mix of requests through Django, in wall time",
    "sysbench-read-write": "sysbench, read-write",
    "pgbench-select": "pgbench, select-only",
    "probe-uuid-heap": "Join probes of a uuid key, with the heap fetch",
    "cold-heap": "Range scan of scattered rows from disk",
}


def draw(runs: Sequence[Run], directory: Path) -> list[Path]:
    """Write each chart for which there are results, and return the files."""
    runs = [
        Run(major, "", "", results=[r for run in runs if run.major == major for r in run.results])
        for major in sorted({run.major for run in runs}, reverse=True)
    ]
    charts = {
        "headline": _speedups(runs, lambda result: result.name in _HEADLINE, _HEADLINE),
        "speedups": _speedups(runs, lambda result: not result.curve and result.group not in _LONG),
        "tpch": _speedups(runs, lambda result: result.group == "tpch"),
        "skip-scan": _skip_curve(runs),
        "partitions": _partition_curve(runs),
    }
    directory.mkdir(parents=True, exist_ok=True)
    files = []
    for name, figure in charts.items():
        if figure:
            files.append(directory / f"{name}.png")
            figure.savefig(files[-1], dpi=110, bbox_inches="tight")
    return files


def _speedups(
    runs: Sequence[Run], wanted: Callable[[Result], bool], labels: Mapping[str, str] | None = None
) -> Figure | None:
    """A bar from 1× to each workload's median, and a whisker over its range.

    The greatest is at the top, unless there are labels, which then give the order.
    """
    runs = [run for run in runs if any(map(wanted, run.results))]
    shown = [{r.name: r for r in run.results if r.kind == "main" and wanted(r)} for run in runs]
    firsts = {name: result for results in reversed(shown) for name, result in results.items()}
    if not firsts:
        return None
    names = sorted(firsts, key=lambda name: firsts[name].ratio)
    if labels:
        names = [name for name in reversed(list(labels)) if name in firsts]

    titles = [_tick_label(firsts[name], labels) for name in names]
    lines = max(len(runs), *(len(title.splitlines()) for title in titles))
    figure, axes = _new_chart(7, 0.8 + len(names) * (0.12 + 0.17 * lines))
    thickness = 0.8 / len(runs)
    for position, (run, results) in enumerate(zip(runs, shown, strict=True)):
        for number, (name, result) in enumerate(results.items()):
            y = names.index(name) + 0.4 - (position + 0.5) * thickness
            label = None if number else f"PostgreSQL {run.major}"
            axes.barh(y, result.ratio - 1, thickness, left=1, color=_COLOURS[position], label=label)
            axes.hlines(y, result.low, result.high, color="#333333", linewidth=0.8)
            margin = axes.get_yaxis_transform()
            axes.text(1.1, y, speedup(result.ratio), transform=margin, ha="right", va="center")

    everything = [result for results in shown for result in results.values()]
    low = min(1, *(result.low for result in everything))
    high = max(1.1, *(result.high for result in everything))
    axes.set_xscale("log")
    axes.set_xlim(low * (low / high) ** 0.02, high * (high / low) ** 0.02)
    _label_ratios(axes.xaxis, high / low)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(names)), titles)
    axes.set_ylim(-0.6, len(names) - 0.4)
    axes.yaxis.grid(False)
    axes.set_xlabel("Speed-up over stock PostgreSQL (median and range, log scale)")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=len(runs), frameon=False)
    return figure


def _tick_label(result: Result, labels: Mapping[str, str] | None) -> str:
    title = labels[result.name] if labels else result.title
    return f"{title}\n({result.forced})" if result.forced else title


def _label_ratios(axis: Axis, span: float) -> None:
    if span < 4:
        ticks = [0.5, 0.67, 0.8, 1, 1.25, 1.5, 2, 3]
    elif span < 300:
        ticks = [0.2, 0.5, 1, 2, 3, 5, 10, 20, 50, 100, 200]
    else:
        ticks = [0.1, 1, 3, 10, 30, 100, 300, 1000, 10_000]
    axis.set_major_locator(FixedLocator(ticks))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}×"))


def _skip_curve(runs: Sequence[Run]) -> Figure | None:
    curves = _curves(runs, _GROUP_SIZE)
    if not curves:
        return None
    figure, axes = _new_chart(7, 4)
    for major, colour, sizes, results in curves:
        ratios = [result.ratio for result in results]
        axes.plot(sizes, ratios, "o-", color=colour, label=f"PostgreSQL {major}")
        lows, highs = [r.low for r in results], [r.high for r in results]
        axes.fill_between(sizes, lows, highs, color=colour, alpha=0.2, linewidth=0)
    axes.axhline(1, color="black", linewidth=0.8)
    _finish_curve(axes, "Rows for each value of the skipped column", "Speed-up over stock")
    forced = {result.forced for *_, results in curves for result in results}
    axes.set_title(", ".join(["Skip scan", *sorted(forced - {""})]))
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    _label_ratios(axes.yaxis, high / low)
    return figure


def _partition_curve(runs: Sequence[Run]) -> Figure | None:
    curves = _curves(runs, _PARTITIONS)
    if not curves:
        return None
    figure, axes = _new_chart(7, 4)
    for major, colour, counts, results in curves:
        ours, stock = [r.ours for r in results], [r.baseline for r in results]
        axes.plot(counts, ours, "o-", color=colour, label=f"pg_stride on {major}")
        axes.plot(counts, stock, "o--", color=colour, mfc="white", label=f"stock {major}")
    _finish_curve(axes, "Partitions", "Transactions a second")
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))
    return figure


def _curves(runs: Sequence[Run], axis: str) -> list[tuple[int, str, list[float], list[Result]]]:
    """For each run that has the curve: its major, its colour, and the points in order."""
    curves = []
    for run, colour in zip(runs, _COLOURS, strict=False):
        points = {r.curve[1]: r for r in run.results if r.curve and r.curve[0] == axis}
        if points:
            curves.append((run.major, colour, sorted(points), [points[x] for x in sorted(points)]))
    return curves


def _new_chart(width: float, height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height))
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e4e4e4")
    axes.set_axisbelow(True)
    return figure, axes


def _finish_curve(axes: Axes, across: str, up: str) -> None:
    axes.set(xscale="log", xlabel=across, ylabel=up)
    axes.minorticks_off()
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))
    axes.legend(frameon=False)

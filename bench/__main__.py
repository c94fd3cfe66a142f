"""Runs workloads with pg_stride off and on in turn, and reports the speed-ups."""

import argparse
import time
from pathlib import Path

import psycopg

from bench import charts, dataset, report, summary, workloads
from bench.workload import MIN_PAIRS, Result, Workload
from tools import postgres
from tools.postgres import Installation
from tools.stage import stage
from tools.system import CHECKOUT, HarnessError, note, run_main


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="workloads (shell patterns) or groups; by default, the usual ones")
    add("--pg", help="15 to 18, or the path of a pg_config")
    add("--pairs", type=int, default=MIN_PAIRS, help="the least number of pairs")
    add("--json", type=Path, help="where results are merged in; bench/results/MAJOR.json")
    add("--list", action="store_true", help="only list the groups and workloads")
    add("--load", action="store_true", help="only load the data sets")
    add("--clear", action="store_true", help="only delete all loaded data sets")
    arguments = parser.parse_intermixed_args()
    if arguments.pairs < 1:
        parser.error("--pairs must be at least 1")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    if arguments.list:
        _list_workloads()
        return 0
    if arguments.clear:
        dataset.clear_cache()
        return 0

    selected = workloads.select(arguments.names)
    installation = stage(postgres.get(arguments.pg))
    # Loading writes much; doing it all first keeps that out of the measurements.
    failed = [workload.name for _, workload in selected if not _load(workload, installation)]
    selected = [(group, workload) for group, workload in selected if workload.name not in failed]
    if arguments.load:
        return 1 if failed else 0
    if installation.has_assertions:
        note("warning: this PostgreSQL has assertions, so its figures mean little")

    path = arguments.json or CHECKOUT / f"bench/results/{installation.major}.json"
    run = _run_to_extend(path, installation)
    results: list[Result] = []
    for position, (group, workload) in enumerate(selected, 1):
        start = time.monotonic()
        try:
            with dataset.cached_cluster(installation, workload.dataset) as data:
                measured = workload.run(installation, data, arguments.pairs)
        except (HarnessError, psycopg.Error) as error:
            note(f"{workload.name} failed: {error}")
            failed.append(workload.name)
            continue
        for result in measured:
            result.group = group.name
        if not all(result.is_valid for result in measured):
            failed.append(workload.name)
        results += measured
        run.replace(measured)
        run.save(path)
        outcome = f"{report.speedup(measured[0].ratio)} ({time.monotonic() - start:.0f} s)"
        note(f"[{position}/{len(selected)}] {workload.name}: {outcome}")

    print(f"\npg_stride {run.release} with {run.version} on {run.machine}")
    report.print_table(results)
    charts.draw([run], path.with_suffix(""))
    print(f"The results are in {path}, and their charts in {path.with_suffix('')}/")
    _print_summary(run, results)
    if failed:
        note(f"error: no valid figure for {', '.join(failed)}")
    return 1 if failed else 0


def _print_summary(run: report.Run, measured: list[Result]) -> None:
    """Earlier results of the file count too, so that one statement can be measured again."""
    fresh = {result.name for result in measured if result.group == summary.GROUP}
    if not fresh:
        return
    if not (rows := summary.rows(run.results)):
        print("There is no summary until all of the application's statements have valid results.")
        return
    report.print_rows(summary.HEADINGS, [*rows, summary.TARGETS])
    if earlier := {result.name for result in run.results if result.group == summary.GROUP} - fresh:
        print(f"{len(earlier)} of these results are from earlier runs.")
    print(summary.CAVEAT)


def _load(workload: Workload, installation: Installation) -> bool:
    try:
        workload.dataset.cached_directory(installation)
    except (HarnessError, psycopg.Error) as error:
        note(f"the data of {workload.name} could not be loaded: {error}")
        return False
    return True


def _list_workloads() -> None:
    for group in workloads.groups():
        print(f"{group.name}: {group.title}{' (only when named)' if group.by_request else ''}")
        for workload in group.workloads:
            print(f"  {workload.name:28} {workload.title}")


def _run_to_extend(path: Path, installation: Installation) -> report.Run:
    """Earlier results stay in the file if they are from the same release, server and machine."""
    machine, release = report.describe_machine(), report.current_release()
    fresh = report.Run(installation.major, installation.version, machine, release)
    if path.exists():
        earlier = report.Run.load(path)
        if earlier.setup == fresh.setup:
            return earlier
    return fresh


if __name__ == "__main__":
    run_main(main)

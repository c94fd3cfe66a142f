"""A few of an application's statements, on throwaway servers."""

import argparse
import tempfile
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from rich.console import Console

from bench import report
from bench.workload import Result, Workload
from bench.workloads import app
from tools import postgres
from tools.stage import stage
from tools.system import make_server_directory, note, run_main

# The application's statements, unprepared. Neighbours that share a data set load it once.
STATEMENTS = [
    "feed_in",
    "cursor_or",
    "deep_offset",
    "status_in_page",
    "window_top3",
    "job_claim_queues",
    "get_by_pk",
    "ev_latest",
]
# Stock reads only the one row, so most of the time is planning and the round trip.
GAINS_NOTHING = "get_by_pk"
PAIRS = 3


def main() -> int:
    parser = argparse.ArgumentParser(prog="demo", description=__doc__)
    parser.add_argument("--pg", help="15 to 18, or the path of a pg_config")
    installation = postgres.get(parser.parse_args().pg)
    note(f"building pg_stride for {installation.version}")
    installation = stage(installation)

    results: list[Result] = []
    for dataset, users in groupby(map(_workload, STATEMENTS), lambda workload: workload.dataset):
        with tempfile.TemporaryDirectory(prefix="pg_stride-") as directory:
            make_server_directory(Path(directory))
            data = Path(directory) / "data"
            dataset.load(installation, data)
            for workload in users:
                with Console(stderr=True).status(workload.title):
                    (result,) = workload.run(installation, data, PAIRS)
                note(f"  {result.label}: {report.speedup(result.ratio)}")
                results.append(result)

    report.print_table(results, detailed=False)
    print(
        "These are an issue tracker's statements, mostly slow ones; make bench BENCH=app has all."
    )
    print("Each figure is a median, from one server with pg_stride.enabled off and on in turn.")
    return 0 if all(result.is_valid for result in results) else 1


def _workload(name: str) -> Workload:
    unprepared, _ = app.statements(name)
    remark = " (nothing to gain here)" if name == GAINS_NOTHING else ""
    return replace(unprepared.abridged(), title=app.about(name) + remark)


if __name__ == "__main__":
    run_main(main)

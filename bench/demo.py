"""A few of the benchmark's workloads, on throwaway servers."""

import argparse
import tempfile
from itertools import groupby
from pathlib import Path

from rich.console import Console

from bench import report, workloads
from bench.workload import Result
from tools import postgres
from tools.stage import stage
from tools.system import make_server_directory, note, run_main

# Neighbours that share a data set load it once.
WORKLOADS = [
    "probe-int4",
    "probe-int4-heap",
    "probe-url",
    "skip-planned",
    "distinct",
    "partitions-update-from-arrays",
]
PAIRS = 3


def main() -> int:
    parser = argparse.ArgumentParser(prog="demo", description=__doc__)
    parser.add_argument("--pg", help="15 to 18, or the path of a pg_config")
    installation = postgres.get(parser.parse_args().pg)
    note(f"building pg_stride for {installation.version}")
    installation = stage(installation)

    results: list[Result] = []
    chosen = [workload.abridged() for _, workload in workloads.select(WORKLOADS)]
    for dataset, users in groupby(chosen, lambda workload: workload.dataset):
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
    print("Each figure is a median, from one server with pg_stride.enabled off and on in turn.")
    return 0 if all(result.is_valid for result in results) else 1


if __name__ == "__main__":
    run_main(main)

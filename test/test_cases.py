"""Kinds of query that have broken PostgreSQL or other extensions: the output must be stock's."""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.counters import counters, total_scans
from support.plans import DISTINCT_SCAN
from support.settings import STOCK
from tools.plans import MERGE_SCAN

CASES = {case.stem: case for case in sorted((Path(__file__).parent / "cases").glob("*.sql"))}


# Every other case that has partitions must run the lazy scan.
PARTITIONS_LEFT_TO_STOCK = {
    "cursor_current_of_and_dml": "only cursors, row locks and writes prune at run time",
    "distinct_on_order_mismatch": "no condition is on the partition key",
    "parallel_append_initplan": "its plans are parallel",
}
# These have enough partitions for the default threshold.
LAZY_BY_DEFAULT = {"in_list_order_with_gap_column", "many_partitions_generic_plan"}
WITH_DISTINCT_SCAN = {
    "distinct_few_values",
    "distinct_gating_and_rescan",
    "distinct_on_order_mismatch",
    "group_min_max_odd_predicates",
    "inet_uuid_bytea_keys",
    "text_keys_collations",
}
WITH_MERGE_SCAN = {"in_list_order_with_gap_column"}
WITH_SKIP_SCAN = {"missing_leading_column", "skip_scan_null_neighbours"}

EAGERLY = {"pg_stride.lazy_partition_threshold": 1}
LOG_PLANS = {
    "session_preload_libraries": "auto_explain",
    "auto_explain.log_min_duration": 0,
    "auto_explain.log_analyze": "on",
    "auto_explain.log_timing": "off",
}


@dataclass
class Run:
    output: str
    scans: int
    pages_skipped: int
    # Nodes that ran, and were not just planned. Known only with LOG_PLANS.
    lazy_scans: int
    distinct_scans: int
    merge_scans: int


@pytest.fixture
def run_case(server, module_db):
    """A function that runs a case in an empty database, with some settings."""

    def run(name, changes):
        options = " ".join(f"-c {setting}={chosen}" for setting, chosen in changes.items())
        arguments = ["-XqAt", "--set=ON_ERROR_STOP=1", "--dbname=a_case", "--file", CASES[name]]
        module_db.execute("CREATE DATABASE a_case STRATEGY file_copy")
        try:
            before, log_start = total_scans(module_db), len(server.log_text())
            output = server.client("psql", *arguments, env={"PGOPTIONS": options})
            scans, log = total_scans(module_db) - before, server.log_text()[log_start:]
            with server.connect("a_case") as db:
                db.execute("CREATE EXTENSION pg_stride")
                skipped = counters(db)["pages_skipped"]
        finally:
            module_db.execute("DROP DATABASE a_case WITH (FORCE)")
        lazy_scans = len(re.findall(r"Partitions Scanned: [1-9]", log))
        distinct_scans = len(re.findall(rf"\({DISTINCT_SCAN}\).*\(actual ", log))
        merge_scans = len(re.findall(rf"\({MERGE_SCAN}\).*\(actual ", log))
        return Run(output, scans, skipped, lazy_scans, distinct_scans, merge_scans)

    return run


def has_partitions(name):
    return "PARTITION OF" in CASES[name].read_text()


@pytest.mark.parametrize("case", CASES)
def test_case(case, run_case):
    stock = run_case(case, STOCK)
    assert stock.output
    assert stock.scans == 0

    ways = [({}, case in LAZY_BY_DEFAULT)]
    if has_partitions(case):
        ways.append((EAGERLY, case not in PARTITIONS_LEFT_TO_STOCK))
    for changes, is_lazy_due in ways:
        # Logging instruments the plan, so there is also a run without.
        plain, logged = run_case(case, changes), run_case(case, changes | LOG_PLANS)
        for run in (plain, logged):
            assert run.output == stock.output, changes
            assert run.scans > 0, changes
            assert run.pages_skipped > 0 or case not in WITH_SKIP_SCAN, changes
        assert (logged.lazy_scans > 0) == is_lazy_due, changes
        assert (logged.distinct_scans > 0) == (case in WITH_DISTINCT_SCAN), changes
        assert logged.merge_scans > 0 or case not in WITH_MERGE_SCAN, changes


@pytest.mark.parametrize(
    ("case", "switch", "evidence"),
    [
        ("boolean_partition_key", "enable_lazy_partitions", "lazy_scans"),
        ("distinct_few_values", "enable_distinct_scan", "distinct_scans"),
        ("in_list_order_with_gap_column", "enable_ordered_scan", "merge_scans"),
        *((case, "enable_skip_scan", "pages_skipped") for case in sorted(WITH_SKIP_SCAN)),
    ],
)
def test_the_evidence_comes_only_from_its_feature(run_case, case, switch, evidence):
    run = run_case(case, {**EAGERLY, **LOG_PLANS, f"pg_stride.{switch}": "off"})
    assert getattr(run, evidence) == 0


def test_the_lists_name_real_cases():
    listed = WITH_DISTINCT_SCAN | WITH_MERGE_SCAN | WITH_SKIP_SCAN
    assert not listed - CASES.keys()
    assert all(map(has_partitions, [*PARTITIONS_LEFT_TO_STOCK, *LAZY_BY_DEFAULT]))

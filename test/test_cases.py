"""Kinds of query that have broken PostgreSQL or other extensions: the output must be stock's."""

from pathlib import Path

import pytest

from support.counters import total_scans

CASES = sorted((Path(__file__).parent / "cases").glob("*.sql"))
LEFT_TO_STOCK = {"parallel_index_scan"}


@pytest.fixture
def run_case(server, module_db):
    """Runs a case in an empty database; returns its output and how many scans were ours."""

    def scans():
        return total_scans(module_db)

    def run(case, options):
        module_db.execute("CREATE DATABASE a_case STRATEGY file_copy")
        try:
            before = scans()
            arguments = ["-XqAt", "--set=ON_ERROR_STOP=1", "--dbname=a_case", "--file", case]
            return server.client("psql", *arguments, env={"PGOPTIONS": options}), scans() - before
        finally:
            module_db.execute("DROP DATABASE a_case WITH (FORCE)")

    return run


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_case(case, run_case):
    expected, ours = run_case(case, "-c pg_stride.enabled=off")
    assert expected
    assert ours == 0

    ways = [""]
    if "PARTITION BY" in case.read_text():
        ways.append("-c pg_stride.lazy_partition_threshold=1")
    for options in ways:
        actual, ours = run_case(case, options)
        assert actual == expected, options
        assert ours > 0 or case.stem in LEFT_TO_STOCK, options

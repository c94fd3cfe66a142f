"""Kinds of query that have broken PostgreSQL or other extensions: the output must be stock's."""

from pathlib import Path

import pytest

CASES = sorted((Path(__file__).parent / "cases").glob("*.sql"))


def output(server, case, options):
    """Run a case in an empty database."""
    with server.connect() as connection:
        connection.execute("CREATE DATABASE a_case STRATEGY file_copy")
        try:
            arguments = ["-XqAt", "--set=ON_ERROR_STOP=1", "--dbname=a_case", "--file", case]
            return server.client("psql", *arguments, env={"PGOPTIONS": options})
        finally:
            connection.execute("DROP DATABASE a_case WITH (FORCE)")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_case(case, server):
    expected = output(server, case, "-c pg_stride.enabled=off")
    assert expected

    ways = [""]
    if "PARTITION BY" in case.read_text():
        ways.append("-c pg_stride.lazy_partition_threshold=1")
    for options in ways:
        assert output(server, case, options) == expected, options

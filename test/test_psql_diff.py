"""check-upstream may excuse only plan text and the order of unordered results."""

import pytest

from tools.psql_diff import Kind, differences


def table(statement, header, *rows):
    lines = [statement, f" {header} ", "-" * (len(header) + 2), *(f" {row}" for row in rows)]
    return "\n".join([*lines, f"({len(rows)} rows)", "", ""])


@pytest.mark.parametrize(
    ("statement", "header", "after", "kinds"),
    [
        ("SELECT a FROM t;", "a", [1, 2], []),
        ("EXPLAIN SELECT a FROM t;", "QUERY PLAN", [3], [Kind.PLAN]),
        ("SELECT a FROM t;", "a", [2, 1], [Kind.ORDER]),
        ("SELECT a\nFROM t ORDER\nBY a;", "a", [2, 1], [Kind.OTHER]),
        ("EXECUTE p;", "a", [2, 1], [Kind.OTHER]),
        ("SELECT a FROM t;", "a", [1], [Kind.OTHER]),
        ("SELECT a FROM t;", "a", [1, 2, 2], [Kind.OTHER]),
    ],
)
def test_kinds(statement, header, after, kinds):
    earlier = table("SELECT b FROM t ORDER BY b;", "b", 1, 2)
    expected = earlier + table(statement, header, 1, 2)
    actual = earlier + table(statement, header, *after)
    assert [difference.kind for difference in differences(expected, actual)] == kinds


def test_an_error_in_place_of_a_plan_is_unexplained():
    expected = table("EXPLAIN SELECT 1;", "QUERY PLAN", "Result")
    actual = "EXPLAIN SELECT 1;\nERROR:  oops\n"
    assert {difference.kind for difference in differences(expected, actual)} == {Kind.OTHER}

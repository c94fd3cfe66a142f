"""The fuzzer for ordered shapes accepts any choice among ties, and nothing else."""

import pytest

from tools.fuzz.ordered.verdict import Expectation, difference

# b, c and d tie.
ORDERED = [(place, "t", "0", row) for place, row in zip("12225", "abcde", strict=True)]


@pytest.mark.parametrize(
    ("page", "right", "wrong"),
    [
        ({"limit": 2}, ["ab", "ad"], ["a", "abc", "ba", "ae", "ax"]),
        ({"limit": 3, "offset": 2}, ["bce", "dbe"], ["bbe", "bcd", "abe"]),
        ({"limit": 2, "with_ties": True}, ["abcd", "adcb"], ["ab", "abcde", "abcc"]),
        ({"limit": 1, "offset": 9}, [""], ["e"]),
    ],
)
def test_pages(page, right, wrong):
    for answer in (*right, *wrong):
        problem = difference([(row,) for row in answer], Expectation(ORDERED, **page))
        assert (problem is None) == (answer in right), answer


def test_a_tie_may_take_the_last_number_of_its_group():
    reference = [("1", "t", "1", "a"), ("2", "t", "2", "b"), ("2", "f", "3", "c")]
    expected = Expectation(reference, is_numbered=True)
    assert not difference([("1", "a"), ("2", "c")], expected)
    assert difference([("1", "a"), ("3", "c")], expected)
    assert difference([("1", "a"), ("2", "b"), ("3", "c")], expected)

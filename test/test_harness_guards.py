"""The short checks that CI runs must fail where they would otherwise show nothing."""

from collections import Counter
from dataclasses import replace

import pytest

from tools.fuzz.__main__ import ESSENTIALS, FEATURES, exit_status
from tools.mutants.__main__ import faults_of
from tools.mutants.catalog import Mutant

REQUIRED = ESSENTIALS + FEATURES


@pytest.mark.parametrize("absent", REQUIRED)
def test_a_fuzzer_run_that_missed_something_fails(capsys, absent):
    assert exit_status(Counter(set(REQUIRED) - {absent}), REQUIRED) == 1
    assert capsys.readouterr().err == f"error: the run had no {absent}\n"


def test_a_full_fuzzer_run_fails_only_on_a_difference():
    assert exit_status(Counter(REQUIRED), REQUIRED) == 0
    assert exit_status(Counter([*REQUIRED, "differences"]), REQUIRED) == 1


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"file": "moved.c"}, "no file moved.c"),
        ({"check": "b > a"}, "0 times"),
        ({"check": "a"}, "2 times"),
        ({"test": "test_gone.py::test_one"}, "no test"),
        ({"test": "test_a.py::test_one"}, "no test"),
        ({"test": "test_a.py::TestIt::test_two"}, "no test"),
    ],
)
def test_a_mutant_that_is_out_of_date_is_reported(tmp_path, change, fault):
    (tmp_path / "a.c").write_text("if (a <\n\tb) f(a);")
    (tmp_path / "test").mkdir()
    (tmp_path / "test/test_a.py").write_text("class TestIt:\n    def test_one(self): ...")
    mutant = Mutant("a.c", "a < b", "false", "test_a.py::TestIt::test_one")
    assert list(faults_of(mutant, tmp_path)) == []
    (found,) = faults_of(replace(mutant, **change), tmp_path)
    assert fault in found

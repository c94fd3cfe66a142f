"""The short checks that CI runs must fail where they would otherwise show nothing."""

from collections import Counter
from dataclasses import replace

import pytest

from tools.fuzz.__main__ import ESSENTIALS, FEATURES, exit_status
from tools.layers import violations
from tools.mutants.__main__ import faults_of
from tools.mutants.mutant import Mutant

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


LAYERED = {
    "README.md": "| `./` | Top |\n| `left/`, `right/` | Peers |\n| `compat/` | Bottom |\n",
    "hooks.c": '#include "left/a.h"\nplanner_hook = plan;\n',
    "left/a.h": "extern void stride_a(void);\n",
    "left/a.c": '#include "left/a.h"\n#include "left/b.h"\nvoid\nstride_a(void) {}\n',
    "left/b.h": '#include "compat/c.h"\n/* Not planner_hook = plan, nor PG_VERSION_NUM. */\n',
    "right/d.h": '#include "postgres.h"\n',
    "compat/c.h": "#if PG_VERSION_NUM\n",
}


@pytest.mark.parametrize(
    ("file", "text", "violation"),
    [
        ("compat/e.c", '#include "left/b.h"', "not in a lower layer"),
        ("right/e.c", '#include "left/b.h"', "not in a lower layer"),
        ("right/e.c", '#include "../left/b.h"', "not in a lower layer"),
        ("left/b.c", '#include "left/a.h"', "one another: left/a, left/b"),
        ("right/e.h", "extern void stride_a(void);", "e.c does not define"),
        ("right/e.c", "planner_hook = plan;", "installs a hook"),
        ("right/e.c", "#if PG_VERSION_NUM", "only compat/"),
        ("new/e.c", "", "new/ is missing from the table"),
    ],
)
def test_code_in_the_wrong_layer_is_reported(tmp_path, file, text, violation):
    def write(name, content):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)

    for name, content in LAYERED.items():
        write(name, content)
    assert violations(tmp_path) == []
    write(file, text)
    (found,) = violations(tmp_path)
    assert violation in found

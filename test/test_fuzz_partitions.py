"""The fuzzer for partitions tells a fault from what a change of plan may alter."""

from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from tools.fuzz.partitions.cases import Action, make_case
from tools.fuzz.partitions.outcomes import Outcome, Player
from tools.fuzz.partitions.schema import make_schema
from tools.fuzz.partitions.session import PartitionSession
from tools.fuzz.partitions.statements import Statement
from tools.fuzz.partitions.verdict import difference

READ = Statement("scan", "", (), is_ordered=False, is_write=False, returns_rows=True)
ORDERED = replace(READ, is_ordered=True)
WRITE = replace(READ, is_write=True)
ONE, TWO = ("1",), ("2",)


@pytest.mark.parametrize(
    ("statement", "ours", "stock", "problem"),
    [
        (READ, Outcome([ONE, ONE]), Outcome([ONE]), "wrong rows"),
        (ORDERED, Outcome([ONE, TWO]), Outcome([TWO, ONE]), "wrong order"),
        (WRITE, Outcome(contents=[ONE]), Outcome(contents=[TWO]), "contents"),
        (WRITE, Outcome(status="DELETE 1"), Outcome(status="DELETE 2"), "status"),
        (READ, Outcome(sqlstate="22012"), Outcome(), "error 22012"),
        (READ, Outcome(sqlstate="XX000"), Outcome(sqlstate="22012"), "error XX000"),
        (WRITE, Outcome(), Outcome(sqlstate="23503"), "no error"),
        (READ, Outcome(warnings=["unreached"]), Outcome(), "warnings"),
        (READ, Outcome(warnings=["returned 1"] * 2), Outcome(warnings=["returned 1"]), "warnings"),
    ],
)
def test_a_difference_is_named(statement, ours, stock, problem):
    assert problem in difference(statement, Action.EXECUTE, ours, stock)


@pytest.mark.parametrize(
    ("statement", "ours", "stock"),
    [
        (READ, Outcome([ONE, TWO]), Outcome([TWO, ONE])),
        (READ, Outcome([ONE]), Outcome(sqlstate="22012")),
        (READ, Outcome(), Outcome(warnings=["unreached"])),
        (WRITE, Outcome(sqlstate="23503"), Outcome(sqlstate="23514")),
    ],
)
def test_what_depends_on_the_plan_is_no_difference(statement, ours, stock):
    assert difference(statement, Action.EXECUTE, ours, stock) is None


def test_a_seed_fixes_its_statements():
    def generate(seed):
        random = Random(seed)
        schema = make_schema(random, 18)
        cases = [make_case(random, schema) for _ in range(50)]
        return schema.statements, [(case.definition, case.steps) for case in cases]

    assert generate(1) == generate(1) != generate(2)


def test_stock_passes_and_a_lost_row_is_found(make_server, monkeypatch):
    session = PartitionSession(make_server({"pg_stride.enabled": "off"}), Counter())
    assert session.run(1) is None
    assert session.counts["partition comparisons with rows"] > 100
    assert session.counts["partition comparisons of writes"] > 10

    play = Player.play

    def lose_a_row(player, case, settings):
        first = 0 if "pg_stride.enabled" in settings else 1
        return [replace(each, rows=each.rows[first:]) for each in play(player, case, settings)]

    monkeypatch.setattr(Player, "play", lose_a_row)
    find = session.shrink(session.run(1))
    assert "wrong rows: 1 missing" in find.problem
    assert len(find.case.steps) == 1

"""The benchmark's `app` group, and the client that times its statements."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from bench import dataset, workloads
from bench.dataset import Dataset
from bench.statement import Statement, with_literals
from bench.workload import NEVER_SLOWER, OURS, STOCK, hand_rewrite
from bench.workloads import app
from tools.server import Server
from tools.system import HarnessError

BASE = Statement(name="test", title="test", dataset=Dataset("none", []), sql="", seconds=0)
SIDE = "current_setting('pg_stride.enabled')"

each_protocol = pytest.mark.parametrize("prepared", [False, True])


def test_every_statement_runs_both_ways_and_every_promise_has_its_workload() -> None:
    names = {workload.name.removeprefix("app-") for workload in app.WORKLOADS}
    unprepared = {name for name in names if not name.endswith("-prepared")}
    assert names - unprepared == {f"{name}-prepared" for name in unprepared}
    assert set(app.PROMISES) <= names


def test_a_pattern_selects_the_statements_on_events_which_all_have_targets() -> None:
    on_events = [workload for _, workload in workloads.select(["app-ev_*"])]
    assert on_events == [workload for workload in app.WORKLOADS if workload.dataset is app.EVENTS]
    assert min(workload.target for workload in on_events) == NEVER_SLOWER


def test_every_other_statement_with_a_higher_target_has_a_proof_and_a_hand_rewrite() -> None:
    for workload in app.WORKLOADS:
        if workload.dataset is app.SAAS:
            assert workload.target >= NEVER_SLOWER
            assert (workload.target > 1) == bool(workload.plan) == bool(workload.rivals)


@each_protocol
@pytest.mark.parametrize(("rewrite", "match"), [("$1::int + 0", True), ("$1::int + 1", False)])
def test_a_hand_rewrite_runs_on_stock_with_the_same_values(
    shared_server: Server, prepared: bool, rewrite: str, match: bool
) -> None:
    rival = hand_rewrite(f"SELECT {rewrite} WHERE {SIDE} = 'off'", target=0.5)
    workload = replace(
        BASE, sql="SELECT $1::int", values="VALUES (1), (2)", prepared=prepared, rivals=[rival]
    )
    main, against = workload.measure(shared_server, 3)
    assert main.is_valid
    assert (against.kind, against.target, against.rows_match) == ("rival", 0.5, match)


def test_late_locking_is_set_on_our_side_only_and_named_in_the_title() -> None:
    for _, workload in workloads.select(["partitions"]):
        late = workload.settings_of(OURS).get("pg_stride.partition_locking") == "late"
        assert late == ("partition_locking = late" in workload.title)
        assert "pg_stride.partition_locking" not in workload.settings_of(STOCK)


def test_literals_replace_whole_parameter_numbers() -> None:
    values = [b"it's $2", None, *[b""] * 7, b"ten"]
    assert with_literals("$1, $2, $10", values) == "'it''s $2', NULL, 'ten'"


@each_protocol
@pytest.mark.parametrize(
    ("sql", "fields", "match"),
    [
        ("SELECT $1::int", {}, True),
        (f"SELECT $1::int = 2 AND {SIDE} = 'on'", {}, False),
        (f"SELECT $1::int, {SIDE}", {"volatile": True}, True),
        (f"SELECT $1::int WHERE {SIDE} = 'on'", {"volatile": True}, False),
        (f"SELECT $1::float8 + length({SIDE}) * 1e-13", {}, True),
        (f"SELECT $1::int, s FROM unnest('{{on,off}}'::text[]) s ORDER BY s = {SIDE}", {}, True),
        (
            f"SELECT $1::int, s FROM unnest('{{on,off}}'::text[]) s ORDER BY s = {SIDE}",
            {"ordered": True},
            False,
        ),
    ],
)
def test_rows_are_compared(
    shared_server: Server, prepared: bool, sql: str, fields: dict[str, bool], match: bool
) -> None:
    workload = replace(BASE, sql=sql, values="VALUES (1), (2)", prepared=prepared, **fields)
    (result,) = workload.measure(shared_server, 2)
    assert result.rows_match == match


@each_protocol
def test_writes_are_rolled_back(make_server: Callable[[], Server], prepared: bool) -> None:
    server = make_server()
    with server.connect() as connection:
        connection.execute("CREATE TABLE t (k int PRIMARY KEY)")
        workload = replace(BASE, sql="INSERT INTO t VALUES (1)", writes=True, prepared=prepared)
        assert workload.measure(server, 1)[0].is_valid
        assert connection.execute("TABLE t").fetchall() == []


@each_protocol
def test_an_error_fails_the_workload(shared_server: Server, prepared: bool) -> None:
    workload = replace(BASE, sql="SELECT 1 / $1::int", values="VALUES (1), (0)", prepared=prepared)
    with pytest.raises(HarnessError, match="division by zero"):
        workload.measure(shared_server, 1)


@each_protocol
@pytest.mark.parametrize("proof", ["plan", "stock_plan"])
def test_text_in_both_plans_proves_nothing(
    shared_server: Server, prepared: bool, proof: str
) -> None:
    workload = replace(BASE, sql="SELECT $1::int", values="SELECT 1", prepared=prepared)
    assert not replace(workload, **{proof: "Result"}).measure(shared_server, 1)[0].path_ran


def test_a_pair_that_spans_a_tick_is_taken_again(
    shared_server: Server, monkeypatch: pytest.MonkeyPatch
) -> None:
    workload = replace(BASE, sql="SELECT 1", tick_seconds=1e-6)
    with pytest.raises(HarnessError, match="no pair fitted"):
        workload.measure(shared_server, 1)

    ticks = itertools.chain([0], itertools.repeat(1))
    monkeypatch.setattr(Statement, "_tick", lambda _: next(ticks))
    assert workload.measure(shared_server, 1)[0].pairs == 1


@pytest.mark.parametrize(("ages", "expected"), [(False, 1), (True, 2)])
def test_data_that_ages_is_loaded_again_on_a_new_day(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, ages: bool, expected: int
) -> None:
    loads = []
    monkeypatch.setenv("PG_STRIDE_CACHE", str(tmp_path))
    monkeypatch.setattr(Dataset, "load", lambda *_: loads.append(1))
    postgres = SimpleNamespace(name="18", config={"CONFIGURE": ""})
    for day in ["2030-01-01", "2030-01-01", "2030-01-02", "2030-01-02"]:
        monkeypatch.setattr(dataset, "_today", lambda day=day: day)
        Dataset("test", [], ages=ages).cached_directory(postgres)
    assert len(loads) == expected


def test_unanalyzed_steps_make_another_data_set(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("PG_STRIDE_CACHE", str(tmp_path))
    monkeypatch.setattr(Dataset, "load", lambda *_: None)
    postgres = SimpleNamespace(name="18", config={"CONFIGURE": ""})
    analyzed, stale = Dataset("test", ["a", "b"]), Dataset("test", ["a"], unanalyzed=["b"])
    assert analyzed.cached_directory(postgres) != stale.cached_directory(postgres)

"""Hints are obeyed where a statement would otherwise get one of our plans for partitions."""

import re
from dataclasses import replace

import pytest

from support import plan_kinds
from support.neighbours import LOAD_ORDERS, require_installed, server_beside
from support.plan_kinds import (
    ALONE,
    JOINED,
    REFUSED,
    REMEMBERED,
    STATEMENTS,
    assert_fast_path,
    each_of,
    execute,
    last_plan,
    observe,
    run_all,
)
from support.settings import STOCK, set_all

HINT_TABLE = {"pg_hint_plan.enable_hint_table": "on"}


@pytest.fixture(scope="module", params=LOAD_ORDERS)
def shared_server(request, postgres):
    require_installed(request.config, "pg_hint_plan")
    options = {"compute_query_id": "on"}
    with server_beside(postgres, "pg_hint_plan", request.param, options) as running:
        yield running


@pytest.fixture(scope="module", autouse=True)
def tables(shared_server, module_database):
    with shared_server.connect(module_database) as db:
        db.execute("CREATE EXTENSION pg_hint_plan")
        plan_kinds.create_tables(db)


@pytest.fixture
def outcome(server, module_database):
    """A function that gives a statement's rows and plan, from a new connection."""

    def run(statement, changes=None, options="COSTS OFF"):
        with server.connect(module_database) as db:
            set_all(db, changes or {})
            return run_all(db, statement), last_plan(db, statement, options)

    return run


@pytest.fixture
def stored_hint(server, module_db, outcome, statement):
    """Puts the statement's hint in the hint table, which is still switched off."""
    if server.major < 17:
        pytest.skip("before 17, the hint table does not go by query id")
    _, plan = outcome(statement, STOCK, "VERBOSE")
    module_db.execute(
        "INSERT INTO hint_plan.hints (query_id, application_name, hints) VALUES (%s, '', %s)",
        [int(re.search(r"Query Identifier: (\S+)", plan)[1]), hint_for(statement)],
    )
    yield
    module_db.execute("DELETE FROM hint_plan.hints")


def hint_for(statement):
    """Asks for the kind of scan that the planner would not choose."""
    table = "events" if "events" in statement.text else "parted"
    return f"{'IndexScan' if statement.kind == REFUSED else 'SeqScan'}({table})"


def assert_obeyed(outcome, plain, hinted):
    expected = outcome(hinted, STOCK)
    assert expected[1] != outcome(plain, STOCK)[1], "the hint changes nothing"
    assert outcome(hinted) == expected


@each_of(STATEMENTS)
def test_no_hint(server, module_database, statement):
    observe(server, module_database, statement)


@each_of(ALONE + JOINED)
def test_hint_in_a_comment(outcome, statement):
    hinted = replace(statement, text=f"/*+ {hint_for(statement)} */ {statement.text}")
    assert_obeyed(outcome, statement, hinted)


@each_of(ALONE + JOINED)
def test_hint_in_the_table(outcome, stored_hint, statement):
    assert_obeyed(outcome, statement, statement.with_settings(HINT_TABLE))


@each_of([statement for statement in ALONE if statement.kind == REMEMBERED])
def test_hint_table_overrides_a_remembered_plan(module_db, outcome, stored_hint, statement):
    results, plan = outcome(statement.with_settings(HINT_TABLE), STOCK)
    assert run_all(module_db, statement) == results
    assert_fast_path(module_db, statement)

    set_all(module_db, HINT_TABLE)
    assert execute(module_db, statement, statement.keys[-1]) == results[-1]
    assert last_plan(module_db, statement) == plan

"""Another extension's hooks get the calls that stock makes, whichever library is loaded first."""

from collections import Counter, namedtuple
from contextlib import contextmanager

import pytest

from support import plan_kinds
from support.hook_trace import built_hook_trace
from support.neighbours import BEFORE, LOAD_ORDERS, server_beside
from support.plan_kinds import LAZY, REFUSED, REMEMBERED, REPLANNED, STATEMENTS, each_of, observe
from support.queries import collect_notices

Call = namedtuple("Call", "event query_id subject")

PATH_EVENTS = {"relation", "relation_paths", "join_paths", "upper_paths"}
EXECUTOR_EVENTS = {"start", "permissions", "started", "finish", "end"}


@pytest.fixture(scope="module")
def library(postgres):
    with built_hook_trace(postgres) as built:
        yield built


@pytest.fixture(scope="module", params=LOAD_ORDERS)
def order(request):
    return request.param


@pytest.fixture(scope="module")
def shared_server(postgres, library, order):
    with server_beside(postgres, library, order, {"compute_query_id": "on"}) as running:
        yield running


@pytest.fixture(scope="module", autouse=True)
def tables(shared_server, module_database):
    with shared_server.connect(module_database) as db:
        plan_kinds.create_tables(db)


@contextmanager
def tracing(db):
    """Yield a list that, after the block, holds the calls that were made in it."""
    calls = []
    notices = collect_notices(db)
    db.execute("SET hook_trace.enabled = on")
    yield calls
    db.execute("SET hook_trace.enabled = off")
    for notice in notices:
        source, event, query_id, subject = notice.split()
        assert source == "hook_trace"
        calls.append(Call(event, int(query_id), int(subject)))


def assert_planning_nests(calls):
    """Path hooks run only inside the planner hook, whose plan has its query's id."""
    planning = []
    for call in calls:
        if call.event == "planner":
            planning.append(call.query_id)
        elif call.event == "planned":
            assert call.query_id == planning.pop(), "the plan has another id than its query"
        elif call.event in PATH_EVENTS:
            assert planning, f"the {call.event} hook ran outside the planner hook"
    assert planning == []


def assert_executions_pair(calls):
    """A query is started once and ended once, and keeps its id in between."""
    running = {}
    for event, query_id, subject in calls:
        if event == "start":
            assert subject not in running, "a query was started twice"
            running[subject] = query_id
        elif subject:
            assert subject in running, f"{event} came with no start"
            assert query_id == running[subject], f"the query id had changed by {event}"
            if event == "end":
                del running[subject]
    assert running == {}, "a query was never ended"


def executor_calls(calls):
    return [(call.event, call.query_id) for call in calls if call.event in EXECUTOR_EVENTS]


def plannings(calls):
    """The calls of the planner hook by query id, and how many had no id."""
    by_id = Counter(call.query_id for call in calls if call.event == "planner")
    anonymous = by_id.pop(0, 0)
    return by_id, anonymous


@each_of(STATEMENTS)
def test_calls_are_stocks(server, module_database, order, statement):
    stock, ours = observe(server, module_database, statement, tracing)
    assert {call.event for call in stock} >= EXECUTOR_EVENTS | PATH_EVENTS - {"join_paths"}
    assert all(call.query_id for call in stock if call.event == "start")

    for calls in (stock, ours):
        assert_planning_nests(calls)
        assert_executions_pair(calls)
    assert executor_calls(ours) == executor_calls(stock)

    stock_by_id, stock_anonymous = plannings(stock)
    our_by_id, our_anonymous = plannings(ours)
    assert our_by_id.keys() == stock_by_id.keys()
    assert our_by_id <= stock_by_id

    # The fast paths show in the calls too. Only a hook that ours calls sees all of them.
    if statement.kind in (LAZY, REPLANNED) or (statement.kind == REFUSED and order == BEFORE):
        assert our_anonymous > stock_anonymous
    if statement.kind == REMEMBERED and order == BEFORE:
        # Sparing the trial generic plan would account for one.
        assert our_by_id.total() < stock_by_id.total() - 1

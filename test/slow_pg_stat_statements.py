"""pg_stat_statements records what it does with stock, for every kind of plan for partitions."""

from contextlib import contextmanager

import pytest

from support import plan_kinds
from support.neighbours import LOAD_ORDERS, require_installed, server_beside
from support.plan_kinds import STATEMENTS, each_of, observe
from support.queries import rows

ENTRIES = """
    SELECT queryid, toplevel, query, calls, rows, plans FROM pg_stat_statements
    WHERE query NOT LIKE '%pg_stat_statements%'
"""


@pytest.fixture(scope="module", params=LOAD_ORDERS)
def shared_server(request, postgres):
    require_installed(request.config, "pg_stat_statements")
    options = {"pg_stat_statements.track_planning": "on"}
    with server_beside(postgres, "pg_stat_statements", request.param, options) as running:
        yield running


@pytest.fixture(scope="module", autouse=True)
def tables(shared_server, module_database):
    with shared_server.connect(module_database) as db:
        db.execute("CREATE EXTENSION pg_stat_statements")
        plan_kinds.create_tables(db)


@contextmanager
def recording(db):
    """Yield two dicts that, after the block, hold each entry's calls and rows, and its plans."""
    executions, plans = {}, {}
    db.execute("SELECT pg_stat_statements_reset()")
    yield executions, plans
    for *entry, calls, returned, planned in rows(db, ENTRIES):
        executions[tuple(entry)] = (calls, returned)
        plans[tuple(entry)] = planned


@pytest.mark.parametrize("track", ["top", "all"])
@each_of(STATEMENTS)
def test_entries_are_stocks(server, module_database, statement, track):
    tracked = statement.with_settings({"pg_stat_statements.track": track})
    (stock_executions, stock_plans), (executions, plans) = observe(
        server, module_database, tracked, recording
    )
    assert sum(stock_plans.values()) > 0
    assert executions == stock_executions
    # A remembered plan is not made again, so there may be fewer.
    for entry, most in stock_plans.items():
        assert min(most, 1) <= plans[entry] <= most, entry

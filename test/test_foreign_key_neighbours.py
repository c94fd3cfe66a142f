"""An extension that checks each query's permissions still sees the query of each foreign key."""

import pytest

from support.foreign_keys import assert_like_stock, copy, insert, tables, verdicts
from support.hook_trace import built_hook_trace
from support.neighbours import LOAD_ORDERS, server_beside
from support.queries import collect_notices


@pytest.fixture(scope="module")
def library(postgres):
    with built_hook_trace(postgres) as built:
        yield built


@pytest.fixture(scope="module", params=LOAD_ORDERS)
def shared_server(request, postgres, library):
    with server_beside(postgres, library, request.param) as running:
        yield running


def test_checks_are_stocks(db):
    assert_like_stock(db, tables(), insert(1, 2), copy(3), checks=(0, 0))
    assert verdicts(db) == {(False, "another extension audits or restricts each query's access")}

    notices = collect_notices(db)
    db.execute(f"SET hook_trace.enabled = on; {insert(1, 1, 1)}")
    assert sum(notice.startswith("hook_trace permissions") for notice in notices) == 1 + 3

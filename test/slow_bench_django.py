"""The request mix's querysets are the statements of queries.sql. This installs Django."""

import json
import re

import pytest

from bench import dataset
from bench.django_client import Request, django_client
from bench.request_mix import text_values
from bench.statement import with_literals
from bench.workloads import app
from bench.workloads.django import STATEMENTS

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def saas(postgres):
    with (
        dataset.cached_cluster(postgres, app.SAAS) as data,
        dataset.serve(postgres, data, {"autovacuum": "off"}, copy=True) as server,
    ):
        yield server


@pytest.fixture(scope="module")
def clients(saas):
    with django_client(saas, {}, False) as plain, django_client(saas, {}, True) as prepared:
        yield plain, prepared


def shape(sql):
    """Django binds constants too, and sends a value once for each use."""
    return re.sub(r"\$\d+|'[^']*'|\b\d+\b", "?", sql)


@pytest.mark.parametrize("name", STATEMENTS)
def test_the_orm_sends_the_statement_and_gets_its_rows(saas, clients, name):
    statement = STATEMENTS[name]
    values = text_values(saas, statement)[0]
    with saas.connect() as connection, connection.transaction(force_rollback=True):
        connection.execute("SET pg_stride.enabled = off")
        cursor = connection.execute(with_literals(statement.sql, [v.encode() for v in values]))
        rows = cursor.fetchall() if cursor.description else [[cursor.rowcount]]
    expected = json.loads(json.dumps(rows, default=str))
    assert expected

    arrange = list if statement.ordered else lambda rows: sorted(rows, key=repr)
    for client in clients:
        _, (found,) = client.serve([Request(statement.writes, [(name, values)])])
        assert arrange(found) == arrange(expected)
    plain, prepared = clients
    assert not plain.prepared_statements()
    assert shape(prepared.prepared_statements()[-1]) == shape(statement.sql)


def test_a_write_is_rolled_back_and_leaves_statements_prepared(saas):
    values = text_values(saas, STATEMENTS["update_by_pk"])[0]
    read = Request(False, [("get_by_pk", values)])
    with django_client(saas, {}, True) as client:
        _, (before, updated, after) = client.serve(
            [read, Request(True, [("update_by_pk", values)]), read]
        )
        assert (updated, after) == ([[1]], before)
        assert len(client.prepared_statements()) == 2

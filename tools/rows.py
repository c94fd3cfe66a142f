"""Runs many statements in one round trip and returns their rows as the server prints them."""

from collections.abc import Sequence
from typing import Any, cast

from psycopg import postgres
from psycopg.adapt import Transformer
from psycopg.pq import Format

from tools.server import Connection

Row = tuple[str | None, ...]

_TEXT = postgres.types["text"].oid


def run_statements(connection: Connection, statements: Sequence[str]) -> list[list[Row]]:
    """The rows of each statement. As text, NaN equals NaN and 1.0 is not 1.00."""
    cursor = connection.execute(";\n".join(statements).encode())
    transformer = Transformer(connection)
    results: list[list[Row]] = []
    for _ in statements:
        result = cursor.pgresult
        if result is not None and result.ntuples:
            transformer.set_pgresult(result, set_loaders=False)
            transformer.set_loader_types([_TEXT] * result.nfields, Format.TEXT)
            results.append(transformer.load_rows(0, result.ntuples, cast(Any, tuple)))
        else:
            results.append([])
        cursor.nextset()
    return results

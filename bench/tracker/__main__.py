"""Serves requests on one connection. Each line of its input, and of its output, is JSON.

The argument is Django's OPTIONS for the database. bench/django_client.py is the other end.
"""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import Any

import django
from django.conf import settings
from django.db import connection, models, transaction


def main() -> None:
    options = json.loads(sys.argv[1])
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres", "OPTIONS": options}
    settings.configure(
        DATABASES={"default": database}, INSTALLED_APPS=["bench.tracker"], TIME_ZONE="UTC"
    )
    django.setup()
    # The models can be imported only now.
    queries = import_module("bench.tracker.queries")

    connection.ensure_connection()
    _reply(connection.connection.info.backend_pid)
    for line in sys.stdin:
        requests = json.loads(line)
        _reply(_prepared_statements() if requests is None else _serve(queries, requests))


def _reply(message: object) -> None:
    print(json.dumps(message, default=str), flush=True)


def _serve(queries: Any, requests: list[Any]) -> tuple[float, list[list[list[object]]]]:
    """The seconds that the requests took, and the rows of each of their statements."""
    seconds, results = 0.0, []
    for writes, calls in requests:
        start = time.perf_counter()
        with _rolled_back() if writes else nullcontext():
            fetched = [list(getattr(queries, name)(*values)) for name, values in calls]
        seconds += time.perf_counter() - start
        results += [[list(_columns(item)) for item in items] for items in fetched]
    return seconds, results


@contextmanager
def _rolled_back() -> Iterator[None]:
    with transaction.atomic():
        yield
        # psycopg drops all its prepared statements at a rollback that it knows of.
        connection.connection.pgconn.exec_(b"ROLLBACK")


def _columns(item: Any) -> Iterator[object]:
    """The row from which the ORM made an item: its fields, annotations and related objects."""
    if isinstance(item, models.Model):
        yield from (value for name, value in vars(item).items() if name != "_state")
        for related in item._state.fields_cache.values():
            yield from _columns(related)
    elif isinstance(item, dict):
        yield from item.values()
    else:
        yield item


def _prepared_statements() -> list[str]:
    texts = "SELECT statement FROM pg_prepared_statements ORDER BY prepare_time"
    return [text for (text,) in connection.connection.execute(texts, prepare=False)]


if __name__ == "__main__":
    main()

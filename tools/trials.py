"""What the fuzzer and the stress test share."""

import re
import time
from collections.abc import Mapping, Sequence
from random import Random

import psycopg

from tools.server import Connection, Server

Choices = Mapping[str, Sequence[str]]

# In a server's log. Signal 9 is the stress test's own doing.
TROUBLE = re.compile(
    r"TRAP:|PANIC:|terminated by signal (?!9)|was not closed|past chunk end|\w+ leak\b"
)


def stride_choices(connection: Connection) -> Choices:
    """The values to try for each of pg_stride's settings, the likelier ones repeated."""
    listed = connection.execute(
        "SELECT name, enumvals FROM pg_settings WHERE context = 'user' AND name <> %s"
        " AND name ~ '^pg_stride[.](?!test_)' AND vartype IN ('bool', 'enum') ORDER BY name",
        ["pg_stride.enabled"],
    )
    return {
        **{name: values or ["on"] * 5 + ["off"] for name, values in listed},
        "pg_stride.lazy_partition_threshold": ["1", "1", "1", "3"],
        "pg_stride.batched_probe_threshold": ["0", "0", "3", "32"],
        "effective_io_concurrency": ["0", "1", "16"],
    }


def random_stride_settings(random: Random, choices: Choices) -> dict[str, str]:
    return {name: random.choice(values) for name, values in choices.items()}


def scan_totals(connection: Connection) -> tuple[int, int]:
    """How many scans of the whole server were ours, and how many went to stock."""
    return connection.execute("SELECT scans, fallback_scans FROM pg_stride_totals()").fetchall()[0]


def connect_when_ready(server: Server, timeout: float = 120) -> Connection:
    """Connect to a server that may be recovering from a crash."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            connection = server.connect()
            # A postmaster that has not yet seen the crash accepts a connection, only to end it.
            connection.execute("SELECT pg_sleep(0.05)")
            return connection
        except psycopg.OperationalError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def check_indexes(connection: Connection, schema_oid: str) -> int:
    """Run amcheck on a schema's indexes, which raises an error on a fault. Return their number."""
    checked = connection.execute(
        "SELECT bt_index_parent_check(oid, heapallindexed => true)"
        " FROM pg_class JOIN pg_index ON indexrelid = oid"
        f" WHERE relnamespace = {schema_oid} AND relkind = 'i' AND indisvalid"
    )
    return checked.rowcount

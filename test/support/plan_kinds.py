"""Statements that get each kind of plan for a partitioned table, with proof that they got it."""

import re
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import timedelta

import pytest

from support.partitions import create_partitioned, ranges
from support.plans import LAZY_SCAN, explain
from support.queries import text_rows, value
from support.settings import STOCK, set_all

PARTITIONS = 64

REMEMBERED = "a remembered stock plan for one partition"
NARROWED = "a stock plan for the partitions that survive"
REPLANNED = "a stock plan, made once a narrowed one has lacked a partition"
LAZY = "the lazy scan"
REFUSED = "a stock plan, made once the lazy scan has proved a poor choice"
# For statements whose plans EXPLAIN does not show, or that may get any.
UNCHECKED = "any plan"

GENERIC = {"plan_cache_mode": "force_generic_plan"}
LATE = {"pg_stride.partition_locking": "late"}

# Two partitions, each often enough to be remembered, and then the first again.
REPEATED_KEYS = (75,) * 7 + (301,) * 5 + (76,) * 2


@dataclass(frozen=True)
class Statement:
    """Runs once for each key, which is both its $1 and the setting app.k."""

    name: str
    kind: str
    text: str
    keys: tuple = (75, 301)
    settings: dict = field(default_factory=dict)

    @property
    def is_prepared(self):
        return "$1" in self.text or self.kind == REPLANNED

    def command(self, key):
        if not self.is_prepared:
            return self.text
        return f"EXECUTE tested({key})" if "$1" in self.text else "EXECUTE tested"

    def with_settings(self, changes):
        return replace(self, settings={**self.settings, **changes})


_BY_PARAMETER = "parted.k = $1 AND parted.id = 5"
_BY_SETTING = "parted.k = current_setting('app.k')::int AND parted.id = 5"
_RECENT = "events.at > now() - interval '2 days' AND events.id = 5"
_WITH_PICKS = "SELECT parted.v, picks.k FROM parted JOIN picks USING (id) WHERE"
_CHANGING_KEYS = (75, 75, 301)


def _reads_and_writes(name, kind, table, condition, keys=Statement.keys):
    texts = {
        "select": f"SELECT v FROM {table} WHERE {condition}",
        "for-update": f"SELECT v FROM {table} WHERE {condition} FOR UPDATE",
        "update": f"UPDATE {table} SET v = v + 1 WHERE {condition} RETURNING v",
        "delete": f"DELETE FROM {table} WHERE {condition} RETURNING v",
    }
    return [Statement(f"{name}-{verb}", kind, text, keys) for verb, text in texts.items()]


# These read only parted or events.
ALONE = [
    *_reads_and_writes("parameter", REMEMBERED, "parted", _BY_PARAMETER, REPEATED_KEYS),
    *_reads_and_writes("now", NARROWED, "events", _RECENT),
    *_reads_and_writes("changed-setting", REPLANNED, "parted", _BY_SETTING, _CHANGING_KEYS),
    Statement("setting", NARROWED, f"SELECT v FROM parted WHERE {_BY_SETTING}"),
    Statement(
        "unnest",
        NARROWED,
        "SELECT v FROM unnest(ARRAY[75, 301]) u(k) JOIN parted USING (k) WHERE id = 5",
    ),
    Statement(
        "values",
        NARROWED,
        "SELECT v FROM (VALUES (75, 5), (301, 6)) u(k, id) JOIN parted USING (k, id)",
    ),
    Statement("sub-select", LAZY, "SELECT v FROM parted WHERE k = (SELECT 75) AND id = 5"),
    Statement("latest", LAZY, "SELECT v FROM parted ORDER BY k DESC, id DESC LIMIT 3"),
    Statement("min-max", LAZY, "SELECT min(k), max(k) FROM parted"),
    Statement(
        "generic", LAZY, "SELECT v FROM parted WHERE k >= $1 AND k < $1 + 12 AND id = 5"
    ).with_settings(GENERIC),
]

# These read picks or every_key too.
JOINED = [
    Statement("join", LAZY, "SELECT parted.v FROM picks JOIN parted USING (k, id)"),
    Statement(
        "join-sub-select",
        LAZY,
        "SELECT v FROM parted WHERE k = (SELECT max(k) FROM picks) AND id = 5",
    ),
    Statement("join-generic", LAZY, f"{_WITH_PICKS} {_BY_PARAMETER}", settings=GENERIC),
    Statement("join-parameter", UNCHECKED, f"{_WITH_PICKS} {_BY_PARAMETER}", REPEATED_KEYS),
    Statement("join-changed-setting", REPLANNED, f"{_WITH_PICKS} {_BY_SETTING}", _CHANGING_KEYS),
    Statement(
        "join-now", NARROWED, f"SELECT v, k FROM events JOIN picks USING (id) WHERE {_RECENT}"
    ),
    Statement(
        "join-all", REFUSED, "SELECT count(*), sum(v) FROM every_key JOIN parted USING (k, id)"
    ),
]

# These reach parted from inside another statement.
NESTED = [
    Statement("function", UNCHECKED, "SELECT look_up($1)", REPEATED_KEYS),
    Statement(
        "foreign-key", UNCHECKED, "INSERT INTO notes VALUES ($1, 5) RETURNING k", REPEATED_KEYS
    ),
]

LOCKED_LATE = [
    replace(statement.with_settings(LATE), name=f"{statement.name}-late")
    for statement in ALONE + JOINED
    if statement.kind == LAZY
]

STATEMENTS = ALONE + JOINED + NESTED + LOCKED_LATE


def each_of(statements):
    return pytest.mark.parametrize("statement", statements, ids=lambda statement: statement.name)


def create_partitioned_tables(db):
    """Create parted and events, empty."""
    columns = "k int, id int, v int, PRIMARY KEY (k, id)"
    create_partitioned(db, "parted", columns, "RANGE (k)", ranges(PARTITIONS, 10))
    now = value(db, "SELECT now()")
    days = [
        f"FROM ('{now - timedelta(days=age)}') TO ('{now - timedelta(days=age - 1)}')"
        for age in range(PARTITIONS, 0, -1)
    ]
    columns = "at timestamptz, id int, v int, PRIMARY KEY (id, at)"
    create_partitioned(db, "events", columns, "RANGE (at)", days)


def create_tables(db):
    """Create all that the statements use. Rows of events are half a day from any bound."""
    create_partitioned_tables(db)
    db.execute(f"""
        INSERT INTO parted SELECT k, id, k * 100 + id
        FROM generate_series(0, {PARTITIONS * 10 - 1}) k, generate_series(0, 99) id;
        INSERT INTO events SELECT now() - (age + 0.5) * interval '1 day', id, age * 1000 + id
        FROM generate_series(0, {PARTITIONS - 1}) age, generate_series(0, 999) id;

        CREATE TABLE picks (k int NOT NULL, id int NOT NULL);
        INSERT INTO picks VALUES (75, 5), (301, 5), (512, 9);
        CREATE TABLE every_key AS SELECT k, id FROM parted;
        CREATE TABLE notes (k int, id int, FOREIGN KEY (k, id) REFERENCES parted);

        CREATE FUNCTION look_up(wanted int) RETURNS int LANGUAGE plpgsql AS $$
        DECLARE
            result int;
        BEGIN
            SELECT v INTO STRICT result FROM parted WHERE k = wanted AND id = 5;
            RETURN result;
        END $$;
    """)
    db.execute("VACUUM ANALYZE")


def prepare(db, statement):
    set_all(db, statement.settings)
    if statement.is_prepared:
        db.execute(f"PREPARE tested AS {statement.text}")


def execute(db, statement, key, send=text_rows):
    """Run a statement once, through send(db, command), and undo what it wrote."""
    with db.transaction(force_rollback=True):
        db.execute(f"SET LOCAL app.k = {key}")
        return send(db, statement.command(key))


def run_all(db, statement):
    """Run a statement in a connection that has run no other. Return the rows for each key."""
    prepare(db, statement)
    results = [execute(db, statement, key) for key in statement.keys]
    assert all(results), "the statement finds no rows"
    return results if "ORDER BY" in statement.text else [sorted(rows) for rows in results]


def last_plan(db, statement, options="COSTS OFF"):
    """After run_all, the plan for the last key."""
    return execute(
        db, statement, statement.keys[-1], lambda db, command: explain(db, command, options=options)
    )


def partitions_planned(plan):
    """Those that a plan shows, and those that the executor removed at its start."""
    shown = set(re.findall(r"Scan .*on ((?:parted|events)_\d+)", plan))
    return len(shown) + sum(map(int, re.findall(r"Subplans Removed: (\d+)", plan)))


def assert_planned_as(kind, plan):
    if kind == UNCHECKED:
        return
    message = f"expected {kind}:\n{plan}"
    assert (LAZY_SCAN in plan) == (kind == LAZY), message
    if kind == REMEMBERED:
        assert "$1" in plan and partitions_planned(plan) == 1, message
    elif kind == NARROWED:
        # At most three survive, and the table's first partition is always planned.
        assert 1 <= partitions_planned(plan) <= 4, message
    elif kind in (REFUSED, REPLANNED):
        assert partitions_planned(plan) == PARTITIONS, message


def assert_fast_path(db, statement):
    """After run_all, check that the statement has its kind of plan."""
    assert_planned_as(statement.kind, last_plan(db, statement))


def observe(server, database, statement, watch=nullcontext):
    """Check that a statement gives stock's rows by its kind of plan, on new connections.

    `watch(db)` is a context manager around the runs. Return what it yields for stock and for us.
    """
    with server.connect(database) as stock, server.connect(database) as ours:
        set_all(stock, STOCK)
        with watch(stock) as seen_with_stock:
            expected = run_all(stock, statement)
        with watch(ours) as seen_with_ours:
            assert run_all(ours, statement) == expected
        assert_fast_path(ours, statement)
    return seen_with_stock, seen_with_ours

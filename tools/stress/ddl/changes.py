"""The DDL. Each change yields transactions that keep the ledger's invariants.

None can deadlock with stock's statements: it locks one table exclusively, or a parent before its
partitions, or several partitions in the order of their bounds.
"""

from collections.abc import Callable, Generator
from random import Random

from tools.stress.ddl import ledger
from tools.stress.ddl.ledger import LASTING_KEYS, LOWER_BOUNDS, NESTED_KEYS, TRANSIENT_KEY, State

Transactions = Generator[str, None, None]
Change = Callable[[Random, State], Transactions]

CHANGES: list[Change] = []


def _change(change: Change) -> Change:
    CHANGES.append(change)
    return change


def _some_leaf(random: Random, state: State) -> str:
    return random.choice(ledger.leaves(state.focus))


def _some_table(random: Random, state: State) -> str:
    return random.choice(
        ("ledger", f"ledger_{random.choice(NESTED_KEYS)}", _some_leaf(random, state))
    )


def _keep(table: str) -> str:
    return f"CREATE TEMPORARY TABLE kept ON COMMIT DROP AS TABLE {table}"


def _reload(table: str) -> str:
    return f"LOCK {table}; {_keep(table)}; TRUNCATE {table}; INSERT INTO {table} TABLE kept"


def _some_partition(random: Random, state: State) -> tuple[str, str, str]:
    """A leaf's parent, name and bound."""
    key = state.focus
    if key not in NESTED_KEYS:
        return "ledger", f"ledger_{key}", f"FOR VALUES IN ({key})"
    suffix = random.choice(list(LOWER_BOUNDS))
    return f"ledger_{key}", f"ledger_{key}_{suffix}", LOWER_BOUNDS[suffix]


def _on_an_index(leaf: str, command: str) -> str:
    """Indexes get new names when their partition is replaced."""
    index = f"SELECT min(indexrelid)::regclass FROM pg_index WHERE indrelid = '{leaf}'::regclass"
    return f"DO $$ BEGIN EXECUTE format('{command}', ({index})); END $$"


def _new_versions(leaf: str) -> str:
    """An index that is built after this lacks the rows that older snapshots see."""
    return f"UPDATE {leaf} SET id = -1 - id; UPDATE {leaf} SET id = -1 - id"


@_change
def truncate_and_reload(random: Random, state: State) -> Transactions:
    yield _reload(_some_leaf(random, state))


@_change
def truncate_a_parent(random: Random, state: State) -> Transactions:
    yield _reload(random.choice(("ledger", f"ledger_{random.choice(NESTED_KEYS)}")))


@_change
def truncate_in_order(random: Random, state: State) -> Transactions:
    keys = sorted(random.sample(LASTING_KEYS, 3))
    yield "; DROP TABLE kept; ".join(_reload(ledger.leaves(key)[0]) for key in keys)


@_change
def roll_back_a_truncation(random: Random, state: State) -> Transactions:
    yield f"BEGIN; TRUNCATE {_some_leaf(random, state)}; SELECT pg_sleep(0.01); ROLLBACK"


@_change
def vacuum_full(random: Random, state: State) -> Transactions:
    yield f"VACUUM FULL {_some_leaf(random, state)}"


@_change
def cluster(random: Random, state: State) -> Transactions:
    leaf = _some_leaf(random, state)
    yield _on_an_index(leaf, f"CLUSTER {leaf} USING %s")


@_change
def vacuum_and_analyze(random: Random, state: State) -> Transactions:
    yield f"{random.choice(('ANALYZE', 'VACUUM ANALYZE'))} {_some_table(random, state)}"


@_change
def drop_and_create(random: Random, state: State) -> Transactions:
    parent, leaf, bound = _some_partition(random, state)
    yield (
        f"LOCK ONLY {parent}; LOCK {leaf}; {_keep(leaf)}; DROP TABLE {leaf};"
        f" CREATE TABLE {leaf} PARTITION OF {parent} {bound}; INSERT INTO {leaf} TABLE kept"
    )


@_change
def swap(random: Random, state: State) -> Transactions:
    parent, leaf, bound = _some_partition(random, state)
    yield (
        f"LOCK ONLY {parent}; ALTER TABLE {parent} DETACH PARTITION {leaf};"
        f" CREATE TABLE fresh (LIKE {leaf}); INSERT INTO fresh TABLE {leaf}; DROP TABLE {leaf};"
        f" ALTER TABLE fresh RENAME TO {leaf}; ALTER TABLE {parent} ATTACH PARTITION {leaf} {bound}"
    )


@_change
def split_the_default(random: Random, state: State) -> Transactions:
    """Rows move out of the default partition, and then back into it."""
    parent = f"ledger_{random.choice(NESTED_KEYS)}"
    yield (
        f"LOCK {parent}; CREATE TABLE split (LIKE {parent});"
        f" INSERT INTO split TABLE {parent}_rest; DELETE FROM {parent}_rest;"
        f" ALTER TABLE {parent} ATTACH PARTITION split FOR VALUES IN (2)"
    )
    yield "SELECT pg_sleep(0.03)"
    yield f"LOCK {parent}; {_keep('split')}; DROP TABLE split; INSERT INTO {parent} TABLE kept"


def _detach_and_attach(state: State, how: str) -> Transactions:
    name = f"ledger_{TRANSIENT_KEY}"
    attach = f"ATTACH PARTITION {name} FOR VALUES IN ({TRANSIENT_KEY})"
    for command in (f"DETACH PARTITION {name} {how}", attach):
        state.moves += 1
        yield f"ALTER TABLE ledger {command}"
        state.moves += 1
        yield "SELECT pg_sleep(0.03)"


@_change
def detach(random: Random, state: State) -> Transactions:
    yield from _detach_and_attach(state, "")


@_change
def detach_concurrently(random: Random, state: State) -> Transactions:
    yield from _detach_and_attach(state, "CONCURRENTLY")


@_change
def create_and_drop_index(random: Random, state: State) -> Transactions:
    yield f"CREATE INDEX passing ON {_some_table(random, state)} (k, id)"
    yield "SELECT pg_sleep(0.03)"
    yield "DROP INDEX passing"


@_change
def reindex(random: Random, state: State) -> Transactions:
    yield _on_an_index(_some_leaf(random, state), "REINDEX INDEX %s")


# In the next two the writer pauses. The primary does not wait for a standby's statements before
# it stops maintaining an index, so there even stock could miss the rows written just then.


@_change
def create_and_drop_index_concurrently(random: Random, state: State) -> Transactions:
    leaf = _some_leaf(random, state)
    with state.writing:
        yield _new_versions(leaf)
        yield f"CREATE INDEX CONCURRENTLY passing ON {leaf} (k, id) INCLUDE (amount)"
        yield "SELECT pg_sleep(0.03)"
        yield "DROP INDEX CONCURRENTLY passing"


@_change
def reindex_concurrently(random: Random, state: State) -> Transactions:
    leaf = _some_leaf(random, state)
    with state.writing:
        yield _new_versions(leaf)
        yield f"REINDEX TABLE CONCURRENTLY {leaf}"


def _fill_notes(leaf: str) -> str:
    return f"UPDATE {leaf} SET note = 1, is_blank = false WHERE is_blank"


def _blank_notes(leaf: str) -> str:
    return f"UPDATE {leaf} SET note = NULL, is_blank = true WHERE id % 2 = 0"


@_change
def set_not_null(random: Random, state: State) -> Transactions:
    leaf = _some_leaf(random, state)
    with state.writing:
        yield _fill_notes(leaf)
        yield f"ALTER TABLE {leaf} ALTER note SET NOT NULL"
        yield "SELECT pg_sleep(0.05)"
        yield f"ALTER TABLE {leaf} ALTER note DROP NOT NULL; {_blank_notes(leaf)}"


@_change
def validate_constraint(random: Random, state: State) -> Transactions:
    leaf = _some_leaf(random, state)
    with state.writing:
        yield f"ALTER TABLE {leaf} ADD CONSTRAINT filled CHECK (NOT is_blank) NOT VALID"
        yield "SELECT pg_sleep(0.02)"
        yield f"{_fill_notes(leaf)}; ALTER TABLE {leaf} VALIDATE CONSTRAINT filled"
        yield "SELECT pg_sleep(0.05)"
        yield f"ALTER TABLE {leaf} DROP CONSTRAINT filled; {_blank_notes(leaf)}"


@_change
def add_and_drop_column(random: Random, state: State) -> Transactions:
    # A volatile default rewrites the table.
    yield f"ALTER TABLE ledger ADD extra float8 DEFAULT {random.choice(('1', 'random()'))}"
    yield "ALTER TABLE ledger DROP extra"


@_change
def alter_type(random: Random, state: State) -> Transactions:
    yield "ALTER TABLE ledger ALTER amount TYPE int8"
    yield "ALTER TABLE ledger ALTER amount TYPE int"


@_change
def replace_function(random: Random, state: State) -> Transactions:
    yield ledger.define_generation(state.generation + 1)
    state.generation += 1


@_change
def alter_a_leaf(random: Random, state: State) -> Transactions:
    leaf = _some_leaf(random, state)
    yield f"ALTER TABLE {leaf} SET (fillfactor = {random.choice((20, 100))})"
    yield f"ALTER TABLE {leaf} RENAME TO renamed"
    yield f"ALTER TABLE renamed RENAME TO {leaf}"
    # A partition's own policies do not count in a query on its parent.
    yield f"ALTER TABLE {leaf} {random.choice(('ENABLE', 'DISABLE'))} ROW LEVEL SECURITY"

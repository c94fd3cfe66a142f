"""The partitioned table, its invariants, and what the workers know of its state.

Each key k has ROWS rows, with ids from 0. Their amounts and the key's account add up to zero.
A row's note is NULL exactly if is_blank. Its j is id % 3, unless the id is MOVABLE or more.
"""

import threading
from dataclasses import dataclass, field

ROWS = 60
MOVABLE = 45
# These have a partition with three of its own, by j. The last of the three is a default.
NESTED_KEYS = (1, 4)
# Its partition is detached at times. DETACH CONCURRENTLY allows no default beside it.
TRANSIENT_KEY = 6
LASTING_KEYS = range(TRANSIENT_KEY)
LOWER_BOUNDS = {"a": "FOR VALUES IN (0)", "b": "FOR VALUES IN (1)", "rest": "DEFAULT"}

FUNCTIONS = """
CREATE FUNCTION slowly(key int, seconds float8) RETURNS int LANGUAGE plpgsql AS $$
BEGIN PERFORM pg_sleep(seconds); RETURN key; END $$;

CREATE FUNCTION books(key int, seconds float8) RETURNS TABLE (n int8, balance int8)
STABLE LANGUAGE plpgsql AS $$
DECLARE held int8 := (SELECT amount FROM account WHERE k = key);
BEGIN
  PERFORM pg_sleep(seconds);
  SELECT count(*), sum(amount) + held INTO n, balance FROM ledger WHERE k = key;
  RETURN NEXT;
END $$;

CREATE FUNCTION total(key int, seconds float8) RETURNS TABLE (n int8, balance int8)
LANGUAGE plpgsql AS $$
BEGIN
  SELECT count(*), sum(amount) + (SELECT amount FROM account WHERE k = key) INTO n, balance
  FROM ledger WHERE k = key AND slowly(0, seconds / 60) = 0;
  RETURN NEXT;
END $$;
"""


@dataclass
class State:
    # Held by the writer, and by DDL whose updates or constraints would be in its way.
    writing: threading.Lock = field(default_factory=threading.Lock)
    # The key that most DDL and most statements aim at, so that they meet.
    focus: int = 0
    # What generation() returns on the primary, at least.
    generation: int = 0
    # Goes up before and after each DETACH and each ATTACH of the transient key's partition.
    moves: int = 0

    def transient_presence(self, moves_before: int) -> bool | None:
        """Whether that partition has been attached all the while; None if that is not known."""
        if self.moves != moves_before or moves_before % 2:
            return None
        return moves_before % 4 == 0


def leaves(key: int) -> list[str]:
    """In the order in which PostgreSQL locks them."""
    if key in NESTED_KEYS:
        return [f"ledger_{key}_{suffix}" for suffix in LOWER_BOUNDS]
    return [f"ledger_{key}"]


def define_generation(number: int) -> str:
    """It uses "who" twice, so it is inlined only where that argument is cheap."""
    return (
        "CREATE OR REPLACE FUNCTION generation(id int, who text) RETURNS int STABLE LANGUAGE sql"
        f" AS $$ SELECT CASE WHEN id >= 0 AND who = who THEN {number} END $$"
    )


def create() -> list[str]:
    statements = [
        "CREATE TABLE ledger (k int, j int, id int, amount int, note int, is_blank bool,"
        " PRIMARY KEY (k, j, id)) PARTITION BY LIST (k)"
    ]
    for key in range(TRANSIENT_KEY + 1):
        partition = f"CREATE TABLE ledger_{key} PARTITION OF ledger FOR VALUES IN ({key})"
        if key not in NESTED_KEYS:
            statements.append(partition)
            continue
        statements.append(f"{partition} PARTITION BY LIST (j)")
        statements += (
            f"CREATE TABLE ledger_{key}_{suffix} PARTITION OF ledger_{key} {bound}"
            for suffix, bound in LOWER_BOUNDS.items()
        )
    keys = f"generate_series(0, {TRANSIENT_KEY}) k"
    return [
        *statements,
        "INSERT INTO ledger SELECT k, id % 3, id, 0, nullif(id % 2, 0), id % 2 = 0"
        f" FROM {keys}, generate_series(0, {ROWS - 1}) id",
        f"CREATE TABLE account AS SELECT k, 0 AS amount FROM {keys}",
        "CREATE INDEX ON ledger (id)",
        "ANALYZE ledger, account",
        define_generation(0),
    ]

"""Playing a schedule of statements with stock's foreign-key checks and with ours.

support/schedules.py describes the steps.
"""

from dataclasses import dataclass

from support.queries import first_column, rows, text_rows
from support.schedules import Outcome, assert_same_outcome, new_schema, run_steps

DEFERRED = "DEFERRABLE INITIALLY DEFERRED"
VIOLATION, READ_ONLY, DENIED, SERIALIZATION = "23503", "25006", "42501", "40001"
LEVELS = ("READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE")

PARENT = """
    CREATE TABLE parent (k int PRIMARY KEY, note text);
    INSERT INTO parent SELECT generate_series(1, 9);"""

# Which indexes are locked depends on stock's plan, and on whether it was cached.
TABLE_LOCKS = """
    SELECT relname, mode FROM pg_locks JOIN pg_class c ON c.oid = relation
    WHERE pid = pg_backend_pid() AND relation >= 16384 AND relkind IN ('r', 'p') ORDER BY 1, 2"""

# Both, so that a step which switches one of them on leaves stock in charge.
_STOCK = "-c pg_stride.enabled=off -c pg_stride.enable_foreign_key_probe=off"


def tables(options=""):
    """The table parent, with keys 1 to 9, and an empty child. The options are the foreign key's."""
    return f"{PARENT} CREATE TABLE child (k int REFERENCES parent {options}, note text);"


def insert(*keys):
    return f"INSERT INTO child VALUES {', '.join(f'({key})' for key in keys)}"


def copy(*keys):
    """As in psql, the data follows the statement."""
    return "COPY child (k) FROM STDIN\n" + "".join(f"{key}\n" for key in keys)


@dataclass
class Play(Outcome):
    # How many checks a probe settled, and how many it left to stock.
    checks: tuple = (0, 0)


def referenced_indexes(db):
    return first_column(db, "SELECT DISTINCT conindid FROM pg_constraint WHERE contype = 'f'")


def checks(db, indexes=None):
    """The checks that probes settled, and those left to stock. A dropped index's count too."""
    query = """
        SELECT coalesce(sum(foreign_key_checks), 0)::int,
               coalesce(sum(fallback_foreign_key_checks), 0)::int
        FROM unnest(%s::oid[]) i, pg_stride_write_counters(i)"""
    return rows(db, query, [indexes or referenced_indexes(db)])[0]


def verdicts(db):
    """What pg_stride_indexes says of the referenced indexes."""
    query = "SELECT foreign_key_probe, why_not_foreign_key FROM pg_stride_indexes"
    return set(rows(db, f"{query} WHERE foreign_key_probe IS NOT NULL"))


def _contents(db):
    """Each table's rows. A row's xmax shows that it has been locked."""
    names = "SELECT oid::regclass::text FROM pg_class WHERE relnamespace = 's'::regnamespace"
    return {
        name: sorted(text_rows(db, f"SELECT t::text, xmax <> '0' FROM ONLY {name} t"))
        for name in first_column(db, f"{names} AND relkind = 'r'")
    }


def play(db, setup, steps, *, stock=False):
    new_schema(db, setup)
    indexes = set(referenced_indexes(db))
    result = Play(**vars(run_steps(db, steps, _STOCK if stock else "")))
    result.checks = checks(db, list(indexes.union(referenced_indexes(db))))
    result.events.append(_contents(db))
    return result


def assert_like_stock(db, setup, *steps, checks, errors=(), waits=()):
    """Compare answers, errors, notices, waits, and the rows that are left and were locked.

    The keywords say what must have happened, as in Play. None accepts whatever stock does.
    """
    stock = play(db, setup, steps, stock=True)
    ours = play(db, setup, steps)
    assert stock.checks == (0, 0)
    assert_same_outcome(ours, stock, errors, waits)
    assert checks is None or ours.checks == checks, f"checked {ours.checks}, not {checks}"
    return ours

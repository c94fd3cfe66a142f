"""Playing a schedule of statements with stock's foreign-key checks and with ours.

A step is a statement for session "a", or one that starts with "b: " or "c: " for another session.
One that blocks is left waiting while the next steps run. The tables are in the schema "s", which
is made anew for each play.
"""

import re
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass

import psycopg

from support.queries import collect_notices, first_column, rows, text_rows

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
_ERROR_FIELDS = (
    *("severity", "message_primary", "message_detail", "message_hint", "context"),
    *("statement_position", "internal_position", "internal_query", "schema_name", "table_name"),
    *("column_name", "datatype_name", "constraint_name", "source_file", "source_function"),
)


def tables(options=""):
    """The table parent, with keys 1 to 9, and an empty child. The options are the foreign key's."""
    return f"{PARENT} CREATE TABLE child (k int REFERENCES parent {options}, note text);"


def insert(*keys):
    return f"INSERT INTO child VALUES {', '.join(f'({key})' for key in keys)}"


def copy(*keys):
    """As in psql, the data follows the statement."""
    return "COPY child (k) FROM STDIN\n" + "".join(f"{key}\n" for key in keys)


@dataclass
class Play:
    events: list
    # The SQLSTATEs, and the kinds of lock that were waited for.
    errors: list
    waits: list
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


def _without_oids(text):
    return text and re.sub(r"(constraint|OID|trigger|process|transaction) \d+", r"\1 N", text)


def _execute(db, statement):
    """The SQLSTATE, if any, and all else that the client gets."""
    try:
        if statement.startswith("COPY"):
            command, _, data = statement.partition("\n")
            with db.cursor().copy(command) as stream:
                stream.write(data)
            return None, None
        cursor = db.execute(statement)
        return None, (cursor.statusmessage, cursor.description and cursor.fetchall())
    except psycopg.Error as error:
        assert error.sqlstate not in (None, "42601"), f"{statement}: {error}"
        return error.sqlstate, {f: _without_oids(getattr(error.diag, f)) for f in _ERROR_FIELDS}


def _awaited_lock(db, session, future):
    """Wait until a step blocks, and return on what; or None if it finishes."""
    query = "SELECT locktype, mode FROM pg_locks WHERE pid = %s AND NOT granted"
    while not wait([future], timeout=0.01).done:
        if found := rows(db, query, [session.info.backend_pid]):
            return found[0]
    return None


def _contents(db):
    """Each table's rows. A row's xmax shows that it has been locked."""
    names = "SELECT oid::regclass::text FROM pg_class WHERE relnamespace = 's'::regnamespace"
    return {
        name: sorted(text_rows(db, f"SELECT t::text, xmax <> '0' FROM ONLY {name} t"))
        for name in first_column(db, f"{names} AND relkind = 'r'")
    }


def _run_steps(db, steps, options):
    result, sessions, running = Play([], [], []), {}, {}
    with ThreadPoolExecutor(3) as pool, ExitStack() as cleanup:
        for step in steps:
            name, statement = re.fullmatch(r"(?:([bc]): )?(.*)", step, re.DOTALL).groups("a")
            if name not in sessions:
                session = psycopg.connect(
                    db.info.dsn, options=options, autocommit=True, prepare_threshold=None
                )
                cleanup.callback(session.close)
                cleanup.callback(lambda s=session, n=name: n in running and s.cancel())
                sessions[name] = session, collect_notices(session)
            assert name not in running, f"still waiting before {step}: {result.events}"
            future = pool.submit(_execute, sessions[name][0], statement)

            # This step first, since it may set the others free.
            for other, pending in {name: future, **running}.items():
                session, notices = sessions[other]
                if lock := _awaited_lock(db, session, pending):
                    result.events.append((step, other, "waits", lock))
                    result.waits += [lock[0]] if other == name else []
                    running[other] = pending
                else:
                    sqlstate, answer = pending.result()
                    result.events.append((step, other, sqlstate, answer, notices.copy()))
                    result.errors += [sqlstate] if sqlstate else []
                    notices.clear()
                    running.pop(other, None)
        assert not running, f"still waiting at the end: {result.events}"
    return result


def play(db, setup, steps, *, stock=False):
    db.execute("DROP SCHEMA IF EXISTS s CASCADE; CREATE SCHEMA s; SET search_path = s, public")
    db.execute(setup)
    indexes = set(referenced_indexes(db))
    result = _run_steps(db, steps, f"-c search_path=s,public {_STOCK if stock else ''}")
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
    for our_event, stock_event in zip(ours.events, stock.events, strict=True):
        assert our_event == stock_event, f"\nours:  {our_event}\nstock: {stock_event}"
    assert errors is None or ours.errors == list(errors), f"{ours.errors}: {ours.events}"
    assert ours.waits == list(waits), f"waited for {ours.waits}"
    assert checks is None or ours.checks == checks, f"checked {ours.checks}, not {checks}"
    return ours

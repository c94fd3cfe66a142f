"""Playing a schedule of statements in up to three sessions, and recording all that they get.

A step is a statement for session "a", or one that starts with "b: " or "c: " for another session.
One that blocks is left waiting while the next steps run. The tables are in the schema "s", which
is made anew for each play.
"""

import re
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass

import psycopg

from support.queries import collect_notices, rows

_ERROR_FIELDS = (
    *("severity", "message_primary", "message_detail", "message_hint", "context"),
    *("statement_position", "internal_position", "internal_query", "schema_name", "table_name"),
    *("column_name", "datatype_name", "constraint_name", "source_file", "source_function"),
)


@dataclass
class Outcome:
    events: list
    # The SQLSTATEs, and the kinds of lock that were waited for.
    errors: list
    waits: list


def new_schema(db, setup):
    db.execute("DROP SCHEMA IF EXISTS s CASCADE; CREATE SCHEMA s; SET search_path = s, public")
    db.execute(setup)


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


def run_steps(db, steps, options, after_step=lambda step: None):
    """The options are those of each session's connection."""
    options = f"-c search_path=s,public {options}"
    result, sessions, running = Outcome([], [], []), {}, {}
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
            after_step(step)
        assert not running, f"still waiting at the end: {result.events}"
    return result


def assert_same_outcome(ours, stock, errors, waits):
    """With errors=None, whichever stock raises are accepted."""
    for our_event, stock_event in zip(ours.events, stock.events, strict=True):
        assert our_event == stock_event, f"\nours:  {our_event}\nstock: {stock_event}"
    assert errors is None or ours.errors == list(errors), f"{ours.errors}: {ours.events}"
    assert ours.waits == list(waits), f"waited for {ours.waits}"

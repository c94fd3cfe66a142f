"""Plays a case on one connection, and records all that a client can see of each step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import psycopg

from tools.fuzz.oracle import Settings
from tools.fuzz.partitions.cases import Action, Case, Step
from tools.rows import Row, run_statements
from tools.server import Connection

_CONTENTS = (
    "SELECT (SELECT sum(hashtext(tableoid::regclass || t::text)) FROM t) AS digest,"
    " (SELECT sum(hashtext(c::text)) FROM c)"
)
_UNDO = "ROLLBACK TO step; RELEASE step"
_CLEAN_UP = "ROLLBACK; RESET ROLE; DEALLOCATE ALL; DROP FUNCTION IF EXISTS f"
SEARCH_PATH = "SET search_path = app, public"


@dataclass(frozen=True)
class Outcome:
    rows: Sequence[Row] = ()
    # A digest of the tables after a write.
    contents: Sequence[Row] = ()
    # Such as "UPDATE 3".
    status: str = ""
    warnings: Sequence[str] = ()
    sqlstate: str = ""
    message: str = ""


class Player:
    """It keeps its connection, so the plans of functions and foreign keys stay warm."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.warnings: list[str] = []
        self.settings: Settings = {}
        connection.add_notice_handler(self._record)
        connection.execute(f"{SEARCH_PATH}; SET client_min_messages = warning; SET app.rank = 0")

    def play(self, case: Case, settings: Settings) -> list[Outcome]:
        """The outcome of the definition, and then of each step."""
        # Setting one of pg_stride's switches may discard the cached plans.
        commands = [f"RESET {name}" for name in self.settings if name not in settings]
        commands += (f"SET {n} = '{v}'" for n, v in settings.items() if self.settings.get(n) != v)
        self.settings = settings
        run_statements(self.connection, commands)
        outcomes = [self._attempt([case.definition or "SELECT"], "")]
        if not outcomes[0].sqlstate:
            run_statements(self.connection, [f"SET ROLE {case.role}", "BEGIN"])
            for step in case.steps:
                outcomes.append(self._attempt(_commands(case, step), _UNDO))
            run_statements(self.connection, [_CLEAN_UP])
        return outcomes

    def _attempt(self, commands: Sequence[str], recovery: str) -> Outcome:
        self.warnings = []
        try:
            cursor = self.connection.execute("; ".join(commands).encode())
        except psycopg.Error as error:
            if self.connection.broken:
                raise
            warnings = sorted(self.warnings)
            run_statements(self.connection, [recovery])
            message = error.diag.message_primary or ""
            return Outcome(warnings=warnings, sqlstate=error.sqlstate or "?", message=message)
        rows: list[Row] = []
        contents: list[Row] = []
        statuses = []
        while result := cursor.pgresult:
            (contents if result.nfields and result.fname(0) == b"digest" else rows).extend(
                tuple(_text(result.get_value(row, column)) for column in range(result.nfields))
                for row in range(result.ntuples)
            )
            statuses.append(cursor.statusmessage or "")
            if not cursor.nextset():
                break
        status = ", ".join(each for each in statuses if each[-1:].isdigit())
        return Outcome(rows, contents, status, sorted(self.warnings))

    def _record(self, notice: psycopg.errors.Diagnostic) -> None:
        self.warnings.append(notice.message_primary or "")


def script(case: Case, settings: Settings) -> Iterator[str]:
    """What a player sends, as the lines of a psql script."""
    yield from (f"SET {name} = '{value}';" for name, value in settings.items())
    yield f"SET app.rank = 0; {case.definition};"
    yield f"SET ROLE {case.role}; BEGIN;"
    for step in case.steps:
        yield f"{'; '.join(_commands(case, step))};"
        if step.action is Action.CHANGE:
            yield f"\\if :ERROR\n{_UNDO};\n\\endif"
    yield f"{_CLEAN_UP}; RESET ALL; {SEARCH_PATH};"


def _commands(case: Case, step: Step) -> list[str]:
    if step.action is Action.RESTART:
        return ["ROLLBACK", "BEGIN"]
    if step.action is Action.CHANGE:
        return ["SAVEPOINT step", step.sql]
    is_write = case.statement.is_write and step.action is Action.EXECUTE
    return ["SAVEPOINT step", step.sql, *["SET LOCAL ROLE NONE", _CONTENTS] * is_write, _UNDO]


def _text(value: bytes | None) -> str | None:
    return None if value is None else value.decode()

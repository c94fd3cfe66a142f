"""Sorts the differences between two outputs of a PostgreSQL test into harmless ones and others."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import Enum

_RULE = re.compile(r"-+(\+-+)*")
_FOOTER = re.compile(r"\(\d+ rows?\)")
# The suites also print plans through functions with names like explain_filter.
_PLAN_HEADER = re.compile(r"QUERY PLAN|\w*explain\w*")


class Kind(Enum):
    PLAN = "plan text"
    ORDER = "order of an unordered result"
    OTHER = "UNEXPLAINED"


@dataclass(frozen=True)
class Difference:
    kind: Kind
    # In the actual output.
    line: int
    statement: str
    # The custom scans in a plan that differs. With none, costing chose another stock plan.
    custom_scans: tuple[str, ...] = ()

    @property
    def reason(self) -> str:
        if self.kind is not Kind.PLAN:
            return str(self.kind.value)
        return f"plan with {' and '.join(self.custom_scans) or 'other stock nodes'}"


@dataclass(frozen=True)
class _Block:
    """A line of text, or a table's header with its rows."""

    line: int
    text: str
    rows: tuple[str, ...] | None = None


def differences(expected: str, actual: str) -> Iterator[Difference]:
    old, new = list(_blocks(expected)), list(_blocks(actual))
    old_texts, new_texts = ([block.text for block in blocks] for blocks in (old, new))
    if old_texts == new_texts:
        spans = [("equal", 0, len(old), 0, len(new))]
    else:
        spans = [*SequenceMatcher(None, old_texts, new_texts, autojunk=False).get_opcodes()]

    for tag, old_start, old_end, new_start, _ in spans:
        if tag != "equal":
            line = new[new_start].line if new_start < len(new) else len(actual.splitlines())
            yield Difference(Kind.OTHER, line, _statement_before(new, new_start))
            continue
        for position, before in enumerate(old[old_start:old_end], new_start):
            after = new[position]
            if before.rows != after.rows:
                statement = _statement_before(new, position)
                kind = _kind(before, after, statement)
                scans = set(re.findall(r"Custom Scan \((.+?)\)", "".join(after.rows or ())))
                yield Difference(kind, after.line, statement, tuple(sorted(scans)))


def _kind(before: _Block, after: _Block, statement: str) -> Kind:
    if _PLAN_HEADER.fullmatch(after.text):
        return Kind.PLAN
    if sorted(before.rows or ()) == sorted(after.rows or ()) and not _is_ordered(statement):
        return Kind.ORDER
    return Kind.OTHER


def _is_ordered(statement: str) -> bool:
    # What a prepared statement or a cursor stands for cannot be seen here.
    return bool(re.search(r"\b(order\s+by|execute|fetch)\b", statement, re.IGNORECASE))


def _blocks(output: str) -> Iterator[_Block]:
    lines = output.splitlines()
    position = 0
    while position < len(lines):
        footer = _footer_of_table_at(lines, position)
        if footer is None:
            yield _Block(position + 1, lines[position])
            position += 1
        else:
            header = "|".join(cell.strip() for cell in lines[position].split("|"))
            yield _Block(position + 1, header, tuple(lines[position + 2 : footer]))
            position = footer + 1


def _footer_of_table_at(lines: list[str], start: int) -> int | None:
    rule = lines[start + 1] if start + 1 < len(lines) else ""
    # A rule is as wide as its header, which tells it from a SQL comment.
    if not _RULE.fullmatch(rule) or len(rule) != len(lines[start]) or lines[start].startswith("--"):
        return None
    for position in range(start + 2, len(lines)):
        if _FOOTER.fullmatch(lines[position]):
            return position
        if not lines[position]:
            break
    return None


def _statement_before(blocks: list[_Block], position: int) -> str:
    """The echoed lines since the end of the previous statement or table."""
    lines: list[str] = []
    for block in reversed(blocks[:position]):
        code = block.text.split("--")[0].strip()
        if block.rows is not None or (lines and code.endswith(";")):
            break
        if code and not re.match(r"[A-Z]+:  ", code):
            lines.insert(0, code)
    return " ".join(lines)

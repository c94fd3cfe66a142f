"""Column types. Each turns an integer, the rank, into a value, so that near ranks sort nearby."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

_MOMENT = datetime(2000, 1, 1)
_DIGITS = "0 9-aAbBzZ_éÉß中"


def quoted(text: str | None) -> str:
    return "NULL" if text is None else "'" + text.replace("'", "''") + "'"


@dataclass(frozen=True)
class Type:
    name: str
    # Ranks run from -reach to reach.
    reach: int
    render: Callable[[int], str]
    extremes: tuple[str, ...]
    # Types of one family have operators between them that an index can use.
    family: str = ""
    # Greater ranks give strictly greater values, so ranks can be partition bounds.
    is_monotonic: bool = False

    @property
    def is_text(self) -> bool:
        return self.family in ("text", "bpchar")

    def value(self, rank: int) -> str:
        return self.render(max(-self.reach, min(rank, self.reach)))


def _integer(name: str, bits: int) -> Type:
    top = 2 ** (bits - 1)
    extremes = (-top, -top + 1, -1, 0, top - 2, top - 1)
    return Type(name, top - 1, str, tuple(map(str, extremes)), "integer", True)


def _word(rank: int) -> str:
    digits = f"{abs(rank):x}"
    return ("A" if rank < 0 else "a") + "".join(_DIGITS[int(digit, 16) % 15] for digit in digits)


def _noise(seed: int, length: int) -> str:
    """Text that does not compress."""
    return hashlib.shake_128(str(seed).encode()).hexdigest(length // 2)


def _text(name: str, render: Callable[[int], str], family: str = "text") -> Type:
    return Type(name, 2**30, render, ("", " ", "a", "a ", "A", "a\t", "é", "\U0010ffff"), family)


def _day(rank: int) -> str:
    return (_MOMENT + timedelta(days=rank)).date().isoformat()


def _moment(rank: int) -> str:
    """Midnight for most ranks, so that dates and timestamps are often equal."""
    return _day(rank) + ("" if rank % 4 else " 02:30:00.000001")


def _numeric(rank: int) -> str:
    return f"{rank}e-2" if rank % 3 else f"{rank}000e-5"


_INFINITIES = ("-infinity", "infinity")
_FLOATS = (*_INFINITIES, "NaN", "0", "-0", "1e-40", "3.4e38", "-3.4e38", "0.1")
_MOMENTS = (*_INFINITIES, "4713-01-01 BC", "294276-12-30", "2021-03-14 02:30", "2021-11-07 01:30")
_NUMERICS = (*_INFINITIES, "NaN", "0", "0.00", "1", "1.0", "1e60", "-1e60", "1e-60", "9" * 30)
_WIDE_PREFIX = _noise(0, 400)

INTEGERS = (_integer("int2", 16), _integer("int4", 32), _integer("int8", 64))

# Pivots keep these keys whole, which makes a tree of a few hundred rows three levels tall.
WIDE = (
    _text("text", lambda rank: _WIDE_PREFIX + _word(rank)),
    _text("text", lambda rank: _word(rank) + _noise(rank, 500)),
)

TYPES = (
    *INTEGERS,
    *WIDE,
    Type("small_integer", 10**6, str, ("0",), "integer", True),
    Type("oid", 2**31 - 1, lambda r: str(r + 2**31), ("0", "1", "4294967295"), "", True),
    Type("date", 700_000, _day, (*_INFINITIES, "4713-01-01 BC", "5874897-12-31"), "time", True),
    Type("timestamp", 700_000, _moment, _MOMENTS, "time", True),
    Type("timestamptz", 700_000, _moment, _MOMENTS, "time", True),
    Type(
        "time",
        43_199_999_999,
        lambda rank: (_MOMENT + timedelta(hours=12, microseconds=rank)).time().isoformat(),
        ("00:00", "24:00"),
        is_monotonic=True,
    ),
    Type("float4", 2**22, lambda rank: str(rank / 4), _FLOATS, "float", True),
    Type("float8", 2**50, lambda r: str(r / 4), (*_FLOATS, "1e308", "5e-324"), "float", True),
    Type("numeric", 10**24, _numeric, _NUMERICS, is_monotonic=True),
    Type("numeric(14,2)", 10**13, _numeric, ("NaN", "0"), is_monotonic=True),
    Type("bool", 2, lambda rank: "tf"[rank % 2], ("t", "f")),
    Type("uuid", 2**127 - 1, lambda r: f"{r + 2**127:032x}", ("0" * 32, "f" * 32), "", True),
    Type("bytea", 2**60, lambda r: "\\x" + f"{abs(r):016x}"[: 16 - r % 3 * 2], ("", "\\x00")),
    Type("bytea", 2**30, lambda r: f"\\x{abs(r):08x}" + "00" * (r % 9), ("\\xff", "\\x0000")),
    _text("text", _word),
    _text("text", lambda rank: "https://www.example.com/articles/" + _word(rank)),
    _text("text", lambda rank: "x" * 700 + _word(rank)),  # compressed within the index tuple
    _text("varchar", _word),
    _text("name", _word),
    _text("char(12)", _word, "bpchar"),
    _text("bpchar", lambda rank: _word(rank // 2) + " " * (rank % 2), "bpchar"),
    Type("interval", 10**9, lambda rank: f"{rank} seconds", ("0",), is_monotonic=True),
    Type("inet", 32767, lambda r: f"10.0.{(r + 32768) >> 8}.{r & 255}", ("::", "0.0.0.0/0")),
    Type('"char"', 12, lambda rank: chr(ord("m") + rank), ("", "\\377")),
    Type("grade", 2, lambda rank: "edcba"[rank + 2], ("a", "e"), is_monotonic=True),
    Type("amended", 2, lambda rank: "vwxyz"[rank + 2], ("v", "z"), is_monotonic=True),
    _text("label", _word),
)

CITEXT = _text("citext", _word, family="")

DEFINITIONS = """
CREATE DOMAIN small_integer AS int4;
CREATE DOMAIN label AS text;
CREATE TYPE grade AS ENUM ('e', 'd', 'c', 'b', 'a');
-- Labels added out of order get odd OIDs, which do not compare as the labels do.
CREATE TYPE amended AS ENUM ('w', 'z');
ALTER TYPE amended ADD VALUE 'y' BEFORE 'z';
ALTER TYPE amended ADD VALUE 'x' BEFORE 'y';
ALTER TYPE amended ADD VALUE 'v' BEFORE 'w';
"""

RELATIVES = {
    family: [each for each in TYPES if each.family == family and each.name != "small_integer"]
    for family in ("integer", "time", "float")
}

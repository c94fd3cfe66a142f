"""The types of the partition key. Each maps small integers, its ranks, to values in order."""

from dataclasses import dataclass


@dataclass(frozen=True)
class KeyType:
    name: str
    # Expressions for the value of rank {}. The first is immutable, the others stable.
    constant: str
    stable: tuple[str, ...]
    # The types of a parameter that the key can be compared with.
    relatives: tuple[str, ...]

    @property
    def is_time(self) -> bool:
        return self.name.startswith("timestamp")

    def literal(self, rank: int | None) -> str:
        return f"{'NULL' if rank is None else self.constant.format(rank)}::{self.name}"


# Rank 0 lies half a day before the load and ranks are a day apart. So now() stays between
# ranks 0 and 1, and a seed selects the same rows whenever it is run.
MOMENT = """DO $$ BEGIN EXECUTE format(
  'CREATE FUNCTION moment(rank int) RETURNS timestamptz IMMUTABLE LANGUAGE sql RETURN'
  ' to_timestamp(%s + rank * 86400::float8)', extract(epoch FROM now())::int8 - 43200);
END $$"""

_FROM_NOW = (
    "now() + {} * interval '24 hours'",
    "localtimestamp + {} * interval '24 hours'",
    "date_bin('24 hours', now(), moment(0)) + {} * interval '24 hours'",
    "date_bin('24 hours', statement_timestamp(), moment(0)) + {} * interval '24 hours'",
)
_NUMBER = ("{} + (now() IS NULL)::int", "steady({})")
_TIMES = ("timestamptz", "timestamp")

KEY_TYPES = (
    KeyType("int", "({})", _NUMBER, ("int", "int", "int8", "int2")),
    KeyType("int", "({})", _NUMBER, ("int",)),
    KeyType("int8", "({})", _NUMBER, ("int8", "int")),
    KeyType("text", "('k' || (500 + {})::text)", ("concat('k', 500 + {})",), ("text", "varchar")),
    KeyType("timestamptz", "moment({})", _FROM_NOW, ("timestamptz",)),
    KeyType("timestamptz", "moment({})", _FROM_NOW, _TIMES),
    KeyType("timestamp", "timezone('UTC', moment({}))", _FROM_NOW, _TIMES),
)

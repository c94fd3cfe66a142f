"""The key types that test_key_types.py compares with stock. A new type is one line of TYPES."""

import base64
import datetime
import random
from dataclasses import dataclass

from hypothesis import strategies as st


@dataclass(frozen=True)
class Values:
    """Values, as text: an SQL expression of g for ordinary ones, then awkward and random ones."""

    filler: str
    edges: list[str]
    strategy: st.SearchStrategy


@dataclass(frozen=True)
class KeyType:
    name: str
    values: Values
    # The share of probes that the cache must lead to their leaf; None if it is not used.
    hits: float | None = 0.5


def incompressible(length):
    return base64.b64encode(random.Random(length).randbytes(length)).decode()[:length]


def integers(bits, signed=True):
    least = -(2 ** (bits - 1)) if signed else 0
    greatest = least + 2**bits - 1
    powers = [sign * 2**n + d for n in (0, 8, 15, 16, 31) for sign in (1, -1) for d in (-1, 0)]
    edges = [least, least + 1, greatest - 1, greatest, *powers]
    return Values(
        f"hashint4(g) % {min(greatest // 2, 2**31 - 1)} + {0 if signed else 2**31}::int8",
        [str(edge) for edge in edges if least <= edge <= greatest],
        st.integers(least, greatest),
    )


def floats(bits, *extremes):
    edges = ["NaN", "-NaN", "Infinity", "-Infinity", "0", "-0", "0.1", "1", "1.0000001", "16777217"]
    edges += [sign + extreme for extreme in extremes for sign in "+-"]
    return Values("hashint4(g) / 1e6", edges, st.floats(width=bits))


def moments(*edges):
    edges = ["infinity", "-infinity", "4713-01-01 BC", "1999-12-31", "2000-01-01", *edges]
    return Values("timestamp '2000-01-01' + hashint4(g) * interval '1s'", edges, st.datetimes())


def strings(*edges):
    # The largest that fits an index tuple beside an int4, and one that fits only compressed.
    largest, compressed = incompressible(2687), "compressible " * 400
    edges = [
        *("", " ", "  ", "a", "a ", "a  ", " a", "a\t", "a\x01", "A", "ab", "aB", "a b", "a-b"),
        *("ä", "a\u0308", "Ä", "ß", "ss", "ch", "æ", "ae", "item 9", "item 10", "\u00ad"),
        *("яблоко", "Яблоко", "東京", "한글", "ไก่", "🙂", "\U0010ffff"),
        *(start + last for start in ("x" * 125, "é" * 200, largest, compressed) for last in "ab"),
        *edges,
    ]
    return Values(
        "(ARRAY['https://example.org/', 'Straße ', 'москва/'])[g % 3 + 1] || left(md5(g::text), 9)",
        edges,
        st.text(st.characters(codec="utf-8", exclude_characters="\0"))
        | st.text("aAäb -", max_size=4),
    )


TEXT = strings()
NAMES = strings("n" * 62, "n" * 63, "n" * 62 + "o")
BYTES = Values(
    "int8send(hashint4(g) % 70000)",
    [
        r"\x" + digits
        for digits in (
            *("", "00", "0000", "0001", "01", "0100", "010000", "7f", "80", "ff", "ff00", "ffff"),
            *(start + last for start in ("00" * 5000, "ff" * 300) for last in ("", "00", "01")),
            *(random.Random(0).randbytes(2687).hex() + last for last in ("00", "01")),
        )
    ],
    st.binary().map(lambda content: r"\x" + content.hex()),
)
NUMERICS = Values(
    "round(hashint4(g) / 1e5, g % 5)",
    [
        *("NaN", "Infinity", "-Infinity", "0", "-0", "0.000", "1", "1.0", "1." + "0" * 70),
        *(
            sign + magnitude
            for sign in "+-"
            for magnitude in (
                *("9999", "10000", "10000.0001", "0.0001", "0.00009999", "1e255", "1e256"),
                *("1e-256", "1e-257", "1e131071", "1e-16383", "1." + "1" * 300 + "2"),
                *("1." + "1" * 300 + "3", "7" * 6000, "7" * 5999 + "8"),
            )
        ),
    ],
    st.decimals(allow_nan=False),
)
UUIDS = Values(
    "md5(g::text)",
    [
        first * 15 + middle + second * 15 + last
        for first, second in ("00", "0f", "f0", "ff", "78")
        for middle, last in ("00", "01", "10", "ff")
    ],
    st.uuids(),
)
TIMES = Values(
    "time '0:00' + hashint4(g) * interval '1ms'",
    ["00:00", "00:00:00.000001", "23:59:59.999999", "24:00"],
    st.times(),
)
MONEY = Values(
    "hashint4(g)",
    ["-92233720368547758.08", "-0.01", "0", "92233720368547758.07"],
    st.integers(-(10**15), 10**15),
)
INTERVALS = Values(
    "hashint4(g) * interval '1s'",
    ["0", "1 day", "24 hours", "1 month", "30 days", "-178000000 years"],
    st.timedeltas(max_value=datetime.timedelta(9999), min_value=datetime.timedelta(0)).map(
        lambda length: f"{length.total_seconds():f} seconds"
    ),
)
ADDRESSES = Values(
    "inet '128.0.0.0' + hashint4(g)", ["0.0.0.0/0", "10.0.0.0/8", "::/0", "::1"], st.ip_addresses()
)

LABELS = [f"label {n}" for n in range(0, 80, 2)]
# So many in one gap that PostgreSQL has to renumber them all.
ADDED_LABELS = [f"added {n}" for n in range(30)]
ENUMS = Values("'label ' || g % 40 * 2", ADDED_LABELS, st.sampled_from(LABELS + ADDED_LABELS))

DEFINITIONS = [
    "CREATE EXTENSION citext",
    "CREATE DOMAIN whole AS int8",
    "CREATE DOMAIN email AS citext",
    f"CREATE TYPE label AS ENUM ({', '.join(map(repr, LABELS))})",
    *(f"ALTER TYPE label ADD VALUE '{added}' BEFORE 'label 40'" for added in ADDED_LABELS),
]

# Each is created if the server can; otherwise the types that use it are skipped.
COLLATIONS = {
    "libc": "provider = libc, locale = 'en_US.UTF-8'",
    "icu": "provider = icu, locale = 'en-US'",
    "icu_czech_numeric": "provider = icu, locale = 'cs-u-kn-true'",
    "icu_insensitive": "provider = icu, locale = 'und-u-ks-level1', deterministic = false",
    "builtin": "provider = builtin, locale = 'C.UTF-8'",
}

TYPES = {
    "int2": KeyType("int2", integers(16)),
    "int4": KeyType("int4", integers(32)),
    "int8": KeyType("int8", integers(64)),
    "oid": KeyType("oid", integers(32, signed=False)),
    "bool": KeyType("bool", Values("g % 3 = 0", ["true", "false"], st.booleans())),
    "money": KeyType("money", MONEY),
    "float4": KeyType("float4", floats(32, "1e-45", "3.4028235e38")),
    "float8": KeyType("float8", floats(64, "5e-324", "1.7976931348623157e308")),
    "numeric": KeyType("numeric", NUMERICS),
    "date": KeyType("date", moments("5874897-12-31")),
    "time": KeyType("time", TIMES),
    "timestamp": KeyType("timestamp", moments("294276-12-31 23:59:59.999999")),
    "timestamptz": KeyType("timestamptz", moments("2000-01-01 01:00+01", "294276-12-31")),
    "uuid": KeyType("uuid", UUIDS),
    "bytea": KeyType("bytea", BYTES),
    "name": KeyType("name", NAMES),
    "text": KeyType("text", TEXT),
    "varchar": KeyType("varchar", TEXT),
    "char": KeyType("char(40)", TEXT),
    "bpchar": KeyType("bpchar", TEXT),
    "text-builtin": KeyType("text COLLATE builtin", TEXT),
    "text-libc": KeyType("text COLLATE libc", TEXT),
    "char-libc": KeyType("char(40) COLLATE libc", TEXT),
    "text-icu": KeyType("text COLLATE icu", TEXT),
    "name-icu": KeyType("name COLLATE icu", NAMES),
    "text-contractions": KeyType("text COLLATE icu_czech_numeric", TEXT, hits=0),
    "text-nondeterministic": KeyType("text COLLATE icu_insensitive", TEXT),
    "char-nondeterministic": KeyType("bpchar COLLATE icu_insensitive", TEXT),
    "enum": KeyType("label", ENUMS),
    "domain": KeyType("whole", integers(64)),
    "citext": KeyType("citext", TEXT),
    "citext-domain": KeyType("email", TEXT),
    "citext-icu": KeyType("citext COLLATE icu", TEXT),
    "interval": KeyType("interval", INTERVALS, hits=None),
    "inet": KeyType("inet", ADDRESSES, hits=None),
}

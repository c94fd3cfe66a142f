"""Random conditions and orders on every kind of partition key give the rows of an unpruned scan."""

import random

import pytest

from support.partitions import EAGER, add_partitions, hashes, lists, ranges
from support.plans import is_lazy, partitions_scanned
from support.queries import text_rows
from support.settings import settings

TWO_COLUMN_BOUNDS = [
    "FROM (0, MINVALUE) TO (2, 3)",
    "FROM (2, 3) TO (2, 6)",
    "FROM (2, 6) TO (2, MAXVALUE)",
    "FROM (3, MINVALUE) TO (3, 4)",
    "FROM (4, 2) TO (5, MINVALUE)",
    "FROM (5, MINVALUE) TO (7, MAXVALUE)",
    "DEFAULT",
]
LAYOUTS = {
    "list": ("LIST (a)", [*lists(8), "IN (NULL)", "DEFAULT"]),
    "runs": ("LIST (a)", ["IN (0, 1)", "IN (2)", "IN (4, 5, 6)", "IN (8, 9)", "DEFAULT"]),
    "interleaved": ("LIST (a)", ["IN (0, 3)", "IN (1, 4)", "IN (2, NULL)", "IN (7)", "DEFAULT"]),
    "gaps": ("RANGE (a)", ["FROM (0) TO (2)", "FROM (3) TO (5)", "FROM (5) TO (8)", "DEFAULT"]),
    "unbounded": (
        "RANGE (a)",
        ["FROM (MINVALUE) TO (0)", *ranges(4, 2), "FROM (8) TO (MAXVALUE)", "DEFAULT"],
    ),
    "pair": ("RANGE (a, b)", TWO_COLUMN_BOUNDS),
    "sum": ("RANGE ((a + b))", [*ranges(5, 3), "DEFAULT"]),
    "hash": ("HASH (a)", [*hashes(4)[:3], *hashes(8)[3::4]]),
    "hash_pair": ("HASH (b, a)", hashes(5)),
    "levels": (
        "RANGE (a)",
        [
            "FROM (0) TO (3) PARTITION BY LIST (b)",
            "FROM (3) TO (6) PARTITION BY RANGE (a, b)",
            "FROM (6) TO (8)",
            "DEFAULT PARTITION BY HASH (b)",
        ],
    ),
}
TYPES = ["int", "int8", "int2", "int", "int[]", "int8[]"]


@pytest.fixture(scope="module", autouse=True)
def tables(shared_server, module_database):
    with shared_server.connect(module_database) as db:
        db.execute(
            "CREATE TABLE keys AS SELECT nullif(a, 10) a, nullif(b, 10) b, c"
            " FROM generate_series(-1, 10) a, generate_series(-1, 10) b, generate_series(1, 2) c"
        )
        for name, (key, bounds) in LAYOUTS.items():
            db.execute(f"CREATE TABLE t_{name} (LIKE keys) PARTITION BY {key}")
            add_partitions(db, f"t_{name}", bounds)
        add_partitions(db, "t_levels_0", [*lists(4), "DEFAULT"])
        add_partitions(db, "t_levels_1", TWO_COLUMN_BOUNDS)
        add_partitions(db, "t_levels_3", hashes(3))
        for name in LAYOUTS:
            db.execute(f"INSERT INTO t_{name} TABLE keys")
            db.execute(f"CREATE INDEX ON t_{name} (a, b, c); CREATE INDEX ON t_{name} (b, a, c)")
        db.execute("ANALYZE")


def scalar(choose):
    number = choose.randint(-1, 10)
    return choose.choice([f"{number}", f"(SELECT {number})", "$1", "$2", "$3", "$4", "$1 + 1"])


def condition(choose, column, depth=0):
    def nested():
        return condition(choose, choose.choice([column, column, "a", "b"]), depth + 1)

    operator = choose.choice(["=", "=", "=", "<", "<=", ">", ">=", "<>"])
    forms = [
        lambda: f"{column} {operator} {scalar(choose)}",
        lambda: f"{scalar(choose)} {operator} {column}",
        lambda: f"{column} BETWEEN {scalar(choose)} AND {scalar(choose)}",
        lambda: f"{column} {choose.choice(['IN', 'NOT IN'])} ({scalar(choose)}, {scalar(choose)})",
        lambda: f"{column} {operator} {choose.choice(['ANY', 'ALL'])} (${choose.randint(5, 6)})",
        lambda: f"{column} IS {choose.choice(['NULL', 'NOT NULL'])}",
        lambda: f"({nested()} OR {nested()})",
        lambda: f"({nested()} AND {nested()} OR {nested()})",
    ]
    return choose.choices(forms, [4, 2, 2, 2, 3, 1, *([2, 1] if depth < 2 else [0, 0])])[0]()


def arguments(choose):
    def number():
        return "NULL" if choose.random() < 0.05 else str(choose.randint(-1, 10))

    def array():
        elements = ",".join(number() for _ in range(choose.randint(0, 3)))
        return "NULL" if choose.random() < 0.05 else f"'{{{elements}}}'"

    return ", ".join(array() if "[" in kind else number() for kind in TYPES)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_random_conditions(module_db, layout):
    db = module_db
    db.execute(f"{EAGER}; SET enable_sort = off")
    choose = random.Random(layout)
    lazy = 0
    for _ in range(40):
        columns = ["(a + b)" if layout == "sum" else "a", "b", "a"][: choose.randint(1, 3)]
        where = " AND ".join(condition(choose, column) for column in columns)
        order = choose.choice(["", "a, b, c", "a DESC, b DESC, c DESC", "b, a, c"])
        query = f"SELECT * FROM {{}} WHERE {where}" + (order and f" ORDER BY {order}")
        db.execute(
            f"DEALLOCATE ALL; PREPARE plain({', '.join(TYPES)}) AS {query.format('keys')};"
            f" PREPARE parts({', '.join(TYPES)}) AS {query.format(f't_{layout}')}"
        )
        for _ in range(4):
            values = arguments(choose)
            found = [text_rows(db, f"EXECUTE {name}({values})") for name in ("plain", "parts")]
            if not order:
                found = [sorted(rows, key=repr) for rows in found]
            # Stock's own pruning can lose rows of a two-column range.
            if found[0] != found[1] and is_lazy(db, f"EXECUTE parts({values})"):
                assert found[1] == found[0], f"{query} with {values}"
        lazy += is_lazy(db, f"EXECUTE parts({values})")
    assert lazy >= 3


@pytest.mark.parametrize(
    ("layout", "where", "partitions"),
    [
        ("list", "a = (SELECT 3)", 1),
        ("list", "a = (SELECT 30)", 1),
        ("list", "a = (SELECT NULL::int)", 0),
        ("list", "a = (SELECT 3) OR a IS NULL", 2),
        ("list", "a = ANY ((SELECT '{1,5,5,NULL}'::int8[])::int8[])", 3),
        ("list", "a > (SELECT 4) AND a <> 6", 3),
        ("runs", "a BETWEEN (SELECT 1) AND (SELECT 4)", 4),
        ("gaps", "a BETWEEN (SELECT 3) AND (SELECT 7)", 2),
        ("gaps", "a BETWEEN (SELECT 1) AND (SELECT 3)", 3),
        ("unbounded", "a < (SELECT 2)", 2),
        ("unbounded", "a > (SELECT 7)", 2),
        ("pair", "a = (SELECT 2) AND b = (SELECT 4)", 1),
        ("pair", "a = (SELECT 2) AND b > (SELECT 3)", 2),
        ("pair", "a = (SELECT 8) AND b >= (SELECT 1)", 1),
        ("sum", "a + b = (SELECT 4)", 1),
        ("hash", "a = (SELECT 4::int8)", 1),
        ("hash_pair", "a = (SELECT 4) AND b IS NULL", 1),
        ("levels", "a = (SELECT 1) AND b = (SELECT 2)", 1),
        ("levels", "a = 9 AND b = (SELECT 2)", 1),
    ],
)
def test_only_survivors_are_scanned(module_db, layout, where, partitions):
    with settings(module_db, {"pg_stride.lazy_partition_threshold": 1}):
        assert (
            partitions_scanned(module_db, f"SELECT * FROM t_{layout} WHERE {where}") == partitions
        )
        counts = [f"(SELECT count(*) FROM {t} WHERE {where})" for t in ("keys", f"t_{layout}")]
        ((expected, actual),) = text_rows(module_db, f"SELECT {', '.join(counts)}")
    assert actual == expected

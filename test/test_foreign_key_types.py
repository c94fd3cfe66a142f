"""A probe finds the parents that stock finds, and no others, for each kind of key."""

import pytest
from psycopg import sql

from support.foreign_keys import DEFERRED, VIOLATION, assert_like_stock, insert, tables, verdicts
from support.key_types import COLLATIONS, DEFINITIONS, TYPES, incompressible
from support.queries import execute_or_skip, first_column, value

PROBED = {(True, None)}
CAST = {(False, "a column must be cast to be compared")}
COLLATION = {(False, "a column is compared in another collation than the index's")}

# Each in a subtransaction, so that a missing parent ends only its own statement.
TRY_EACH = """
    DO $$ DECLARE candidate record; BEGIN
        FOR candidate IN TABLE candidates LOOP
            BEGIN INSERT INTO child VALUES (candidate.k);
            EXCEPTION WHEN foreign_key_violation THEN NULL; END;
        END LOOP;
    END $$"""


@pytest.fixture(scope="module", autouse=True)
def definitions(shared_server, module_database):
    with shared_server.connect(module_database) as db:
        for definition in DEFINITIONS:
            db.execute(definition)
        db.execute("""
            CREATE DOMAIN c_text AS text COLLATE "C";
            CREATE TYPE pair AS (n numeric, s text)""")


@pytest.fixture
def db(module_db):
    return module_db


def need_collation(db, declaration):
    if (name := declaration.partition(" COLLATE ")[2]) in COLLATIONS:
        execute_or_skip(db, f"CREATE COLLATION IF NOT EXISTS public.{name} ({COLLATIONS[name]})")


def load(table, declaration, texts):
    literal = sql.Literal(list(texts)).as_string(None)
    cast = declaration.partition(" COLLATE ")[0]
    return f"INSERT INTO {table} SELECT unnest({literal}::text[])::{cast} ON CONFLICT DO NOTHING;"


def compare(db, parent, child, parents, candidates, index="k"):
    """Try each candidate alone, then the accepted ones together. Return their number."""
    need_collation(db, parent)
    need_collation(db, child)
    setup = f"""
        CREATE TABLE parent (k {parent});
        CREATE UNIQUE INDEX ON parent ({index});
        CREATE TABLE child (k {child} REFERENCES parent (k));
        CREATE TABLE candidates (k {child});
        {load("parent", parent, parents)} {load("candidates", child, candidates)}"""
    again = "INSERT INTO child SELECT k FROM child, generate_series(1, 2)"
    ours = assert_like_stock(db, setup, TRY_EACH, again, checks=None)
    accepted = value(db, "SELECT count(*) FROM child") // 3
    assert 0 < accepted < len(candidates)
    probed = verdicts(db) == PROBED
    assert ours.checks == ((3 * accepted, len(candidates) - accepted) if probed else (0, 0))
    return accepted


@pytest.mark.parametrize("name", [name for name in TYPES if name != "name-icu"])
def test_key_type(db, name):
    declaration, values = TYPES[name].name, TYPES[name].values
    filler = f"SELECT DISTINCT ({values.filler})::text FROM generate_series(1, 10) g ORDER BY 1"
    candidates = list(dict.fromkeys([*values.edges, *first_column(db, filler)]))
    compare(db, declaration, declaration, candidates[::2], candidates)
    assert verdicts(db) == PROBED


# The parent's type, the child's, the parent's keys, those tried, how many exist, and the verdict.
MIXED = {
    "int8-int2": ("int8", "int2", ["-1", "65538"], ["-1", "2"], 1, PROBED),
    "int2-int8": ("int2", "int8", ["-1", "2"], ["-1", "65538", "4294967298"], 1, PROBED),
    "float": ("float8", "float4", ["0.5", "0.1", "0"], ["0.5", "0.1", "-0"], 2, PROBED),
    "date-timestamp": ("date", "timestamp", ["2000-1-1"], ["2000-1-1", "2000-1-1 1:00"], 1, PROBED),
    "timestamptz-date": ("timestamptz", "date", ["2000-1-1"], ["2000-1-1", "2000-1-2"], 1, PROBED),
    "domain-int4": ("whole", "int4", ["-1"], ["-1", "1"], 1, PROBED),
    "int4-domain": ("int4", "whole", ["1"], ["1", "4294967297"], 1, PROBED),
    "text-varchar": ("text", "varchar(5)", ["a"], ["a", "a "], 1, PROBED),
    "varchar-text": ("varchar(2)", "text", ["ab"], ["ab", "abc"], 1, PROBED),
    "char-varchar": ("char(3)", "varchar", ["a"], ["a", "a    ", "b"], 2, PROBED),
    "name-text": ("name", "text", ["n" * 63], ["n" * 63, "n" * 64], 1, PROBED),
    "inet-cidr": ("inet", "cidr", ["10.0.0.0/8"], ["10.0.0.0/8", "10.0.0.0/9"], 1, PROBED),
    "array": (
        "int[]",
        "int[]",
        ["{1,NULL}", "{}"],
        ["{1,NULL}", "{}", "[0:1]={1,NULL}"],
        2,
        PROBED,
    ),
    "record": ("pair", "pair", ["(1,a)", "(,)"], ["(1.0,a)", "(,)", "(1,)"], 2, PROBED),
    "range": ("int4range", "int4range", ["[1,3)"], ["[1,2]", "empty"], 1, PROBED),
    "jsonb": ("jsonb", "jsonb", ["[1]"], ["[1.0]", "1"], 1, PROBED),
    "collations": ('text COLLATE "C"', 'text COLLATE "POSIX"', ["a"], ["a", "A"], 1, PROBED),
    "numeric-int4": ("numeric", "int4", ["1.0", "2.5"], ["1", "2"], 1, CAST),
    "text-char": ("text", "char(3)", ["a", "b  "], ["a", "b"], 1, CAST),
    "text-name": ("text", "name", ["a"], ["a", "A"], 1, COLLATION),
    "collated-domain": ("text", "c_text", ["a"], ["a", "A"], 1, COLLATION),
}


@pytest.mark.parametrize("name", MIXED)
def test_other_types(db, name):
    *arguments, accepted, verdict = MIXED[name]
    assert compare(db, *arguments) == accepted
    assert verdicts(db) == verdict


def test_nondeterministic_collation(db):
    declaration = "text COLLATE icu_insensitive"
    assert compare(db, declaration, declaration, ["a"], ["a", "A", "ä", "b"]) == 3
    assert verdicts(db) == PROBED


def test_collations_that_stocks_query_cannot_choose_between(db):
    declaration = TYPES["name-icu"].name
    need_collation(db, declaration)
    setup = f"""
        CREATE TABLE parent (k {declaration} PRIMARY KEY);
        INSERT INTO parent VALUES ('a');
        CREATE TABLE child (k {declaration} REFERENCES parent)"""
    assert_like_stock(db, setup, insert("'a'"), checks=(0, 0), errors=["42P22"])
    assert verdicts(db) == COLLATION


def test_index_in_another_collation(db):
    index = "k COLLATE icu_insensitive"
    need_collation(db, index)
    assert compare(db, "text", "text", ["a"], ["a", "A"], index) == 1
    assert verdicts(db) == COLLATION


@pytest.mark.parametrize("index", ["k DESC", "k text_pattern_ops"])
def test_index_options(db, index):
    assert compare(db, "text", "text", ["a", "b", "c"], ["a", "c", "d"], index) == 2
    assert verdicts(db) == PROBED


@pytest.mark.parametrize("listed", ["a, b, c", "c, a, b", "b, a, c"])
@pytest.mark.parametrize("index", ["(a, b, c)", "(b DESC, c, a) INCLUDE (note)"])
def test_composite_key(db, index, listed):
    setup = f"""
        CREATE TABLE parent (note text, c text, b int8, a int);
        CREATE UNIQUE INDEX ON parent {index};
        INSERT INTO parent (a, b, c) VALUES (1, 2, 'x'), (3, 4, 'y');
        CREATE TABLE child (a int, b int, c varchar,
                            FOREIGN KEY ({listed}) REFERENCES parent ({listed}))"""
    known = ["1, 2, 'x'"] * 3
    missing = ["2, 1, 'x'", "3, 2, 'x'", "1, 4, 'x'", "1, 2, 'y'"]
    steps = [insert(*known, last) for last in ("3, 4, 'y'", *missing)]
    assert_like_stock(db, setup, *steps, checks=(16, 4), errors=[VIOLATION] * 4)


@pytest.mark.parametrize(("match", "violations"), [("SIMPLE", 0), ("FULL", 2)])
def test_nulls_are_stocks(db, match, violations):
    # Zeros, which a NULL's datum would find.
    setup = f"""
        CREATE TABLE parent (a int, b int, UNIQUE NULLS NOT DISTINCT (a, b));
        INSERT INTO parent VALUES (1, 1), (0, 0), (0, 1), (1, 0), (1, NULL), (NULL, NULL);
        CREATE TABLE child (a int, b int, FOREIGN KEY (a, b) REFERENCES parent (a, b) MATCH {match})
        """
    steps = [insert("1, 1", last) for last in ("NULL, NULL", "1, NULL", "NULL, 1")]
    assert_like_stock(db, setup, *steps, checks=(3, 0), errors=[VIOLATION] * violations)


def test_self_reference(db):
    setup = "CREATE TABLE child (k int PRIMARY KEY, up int REFERENCES child)"
    steps = [insert("1, 1"), insert("2, 3", "3, 2", "4, 1"), insert("5, 5", "6, 7")]
    assert_like_stock(db, setup, *steps, checks=(5, 1), errors=[VIOLATION])


@pytest.mark.parametrize("storage", ["EXTENDED", "EXTERNAL"])
def test_long_keys_that_differ_at_the_end(db, storage):
    """On both sides of the longest key that is remembered, then compressed or out of line."""
    starts = [*map(incompressible, (53, 54, 55, 56, 200, 2600)), "x " * 4500]
    setup = f"""
        CREATE TABLE parent (k text PRIMARY KEY);
        {load("parent", "text", [start + "a" for start in starts])}
        CREATE TABLE child (k text REFERENCES parent);
        ALTER TABLE child ALTER k SET STORAGE {storage}"""
    steps = [insert(*(f"'{start}{last}'" for last in "aaaab")) for start in starts]
    assert_like_stock(db, setup, *steps, checks=(28, 7), errors=[VIOLATION] * 7)


def test_remembered_keys_grow_to_their_limit(db):
    setup = """
        CREATE TABLE parent AS SELECT generate_series(1, 5000) AS k;
        ALTER TABLE parent ADD PRIMARY KEY (k);
        CREATE TABLE child (k int REFERENCES parent)"""
    statement = "INSERT INTO child SELECT g % 4500 + 1 FROM generate_series(1, 6000) g"
    assert_like_stock(db, setup, statement, checks=(6000, 0))


def test_missing_key_among_remembered_ones(db):
    """They fill a third of the places, so some missing keys are sure to meet one."""
    setup = f"{tables()} INSERT INTO parent SELECT generate_series(10, 100)"
    steps = [insert(*list(range(1, 101)) * 2, missing) for missing in range(101, 131)]
    assert_like_stock(db, setup, *steps, checks=(6000, 30), errors=[VIOLATION] * 30)


def test_long_second_column(db):
    """The key does not fit, and must not be remembered by its first column alone."""
    start = "x" * 60
    setup = f"""
        CREATE TABLE parent (a int, b text, PRIMARY KEY (a, b));
        INSERT INTO parent VALUES (1, '{start}a');
        CREATE TABLE child (LIKE parent, FOREIGN KEY (a, b) REFERENCES parent)"""
    statement = insert(*(f"1, '{start}{last}'" for last in "aaab"))
    assert_like_stock(db, setup, statement, checks=(3, 1), errors=[VIOLATION])


@pytest.mark.parametrize(
    ("parent", "child", "key"),
    [
        ("int4", "int8", "g"),
        ("timestamp", "date", "date '2000-01-01' + g"),
        # A few are stored compressed.
        ("text", "varchar", "g || repeat('x ', CASE WHEN g % 7 = 0 THEN 2000 ELSE 3 END)"),
    ],
    ids=["integers", "moments", "text"],
)
def test_index_of_three_levels(db, parent, child, key):
    """Only then are the next rows' keys read ahead, among them NULLs and those of dead rows."""
    setup = f"""
        CREATE TABLE parent AS SELECT ({key})::{parent} AS k, g, repeat('.', 500) AS padding
            FROM generate_series(1, 3000) g;
        CREATE UNIQUE INDEX ON parent (k, padding) WITH (fillfactor = 10);
        CREATE TABLE child (k {child}, g int, padding text DEFAULT repeat('.', 500),
                            FOREIGN KEY (k, padding) REFERENCES parent (k, padding) {DEFERRED})"""
    fill = f"""
        INSERT INTO child SELECT CASE WHEN g % 10 > 0 THEN {key} END, g
        FROM generate_series(2901, {{}}) g ORDER BY g > 3000, hashint4(g)"""
    steps = ["BEGIN", fill.format(3005), "DELETE FROM child WHERE g > 3000 OR g % 10 = 1", "COMMIT"]
    assert_like_stock(db, setup, *steps, fill.format(3001), checks=(170, 1), errors=[VIOLATION])

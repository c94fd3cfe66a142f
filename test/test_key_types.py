"""Each key type's order, on awkward and random values, compared with stock."""

import hypothesis
import pytest
from hypothesis import strategies as st
from psycopg.errors import WrongObjectType

from support.counters import counting
from support.executor import BATCHING
from support.key_types import COLLATIONS, DEFINITIONS, TEXT, TYPES, incompressible
from support.oracles import assert_same_results, assert_same_rows
from support.queries import execute_or_skip, rows, value
from support.settings import INDEX_ONLY, PLAIN, STOCK, force, settings
from support.tables import OPERATORS, create_integer_class

FILLER_ROWS = 300


@pytest.fixture(scope="module", autouse=True)
def definitions(shared_server, module_database):
    with shared_server.connect(module_database) as db:
        for definition in DEFINITIONS:
            db.execute(definition)


@pytest.fixture
def db(module_db):
    """Tests share a database, each in a transaction that is rolled back."""
    with module_db.transaction(force_rollback=True):
        force(module_db, PLAIN)
        yield module_db


def need_collation(db, declaration):
    if name := declaration.partition(" COLLATE ")[2]:
        execute_or_skip(db, f"CREATE COLLATION {name} ({COLLATIONS[name]})")


def load(db, table, type_name, texts):
    cast = type_name.partition(" COLLATE ")[0]
    db.execute(f"INSERT INTO {table} (k) SELECT unnest(%s::text[])::{cast}", [texts])


def create_tables(db, declaration, values, operator_class="", argument=None):
    """Table "up" has its index on k, and "down" on (k DESC, id). Arguments come from "probes"."""
    db.execute(f"CREATE TABLE up (id serial, k {declaration})")
    db.execute(f"CREATE TABLE probes (k {argument or declaration})")
    filler = f"SELECT ({values.filler})::text FROM generate_series(1, {FILLER_ROWS}) g"
    load(db, "up", declaration, [*value(db, f"SELECT ARRAY({filler})"), *values.edges * 2, None])
    db.execute(f"""
        CREATE TABLE down (LIKE up INCLUDING DEFAULTS);
        INSERT INTO down TABLE up;
        CREATE INDEX up_k ON up (k {operator_class}) WITH (fillfactor = 15);
        CREATE INDEX down_k ON down (k {operator_class} DESC NULLS LAST, id) WITH (fillfactor = 15)
        """)


def searches(operators=OPERATORS, column="id"):
    """Queries that start at each probe, in both directions, and that end at it."""
    less, at_most, equal, at_least, greater = operators
    up, down = f"k USING {less}", f"k USING {greater}"
    inner = [
        f"up WHERE k {equal} p.k",
        f"up WHERE k {greater} p.k ORDER BY {up} LIMIT 2",
        f"up WHERE k {less} p.k ORDER BY {down} LIMIT 2",
        f"up WHERE k {at_least} p.k AND k {at_most} p.k ORDER BY {down}",
        f"down WHERE k {equal} p.k AND id > 5 LIMIT 4",
        f"down WHERE k {at_most} p.k ORDER BY {down} NULLS LAST, id LIMIT 2",
        f"down WHERE k {at_least} p.k ORDER BY {up} NULLS FIRST, id DESC LIMIT 2",
    ]
    arrays = ", ".join(f"ARRAY(SELECT {column} FROM {query})" for query in inner)
    return [f"SELECT {arrays} FROM probes p"]


def warm_hit_rate(db, equal="="):
    """Find each row again and again, until routes and digests are built and used."""
    for table, condition in (("up", "true"), ("down", "id = o.id")):
        lookup = f"SELECT 1 FROM {table} WHERE k {equal} o.k AND {condition} LIMIT 1"
        query = f"SELECT count(k) = count(({lookup})) FROM {table} o"
        assert value(db, query)
    with counting(db, "down_k") as grown:
        assert value(db, query)
    return grown["cache_hits"] / grown["scans"]


def batched_probes(db):
    """Join the probes to both tables, and compare with stock."""
    with counting(db) as grown, settings(db, BATCHING):
        for table in ("up", "down"):
            lookup = f"SELECT id FROM {table} WHERE k = p.k OFFSET 0"
            assert_same_rows(db, f"SELECT * FROM probes p LEFT JOIN LATERAL ({lookup}) l ON true")
    return grown["batched_probes"]


@pytest.mark.parametrize("key", TYPES.values(), ids=TYPES)
def test_type(db, key):
    need_collation(db, key.name)
    create_tables(db, key.name, key.values)
    load(db, "probes", key.name, key.values.edges)

    assert_same_results(db, searches(), PLAIN)
    hit_rate = warm_hit_rate(db)
    if key.hits is None:
        assert hit_rate == 0
    else:
        assert hit_rate > key.hits
    with settings(db, {"enable_indexonlyscan": "on"}):
        assert_same_results(db, searches(column="md5(k::text)"), INDEX_ONLY)
    assert (batched_probes(db) > 0) == (key.hits is not None)

    texts = st.lists(key.values.strategy.map(str), min_size=5, max_size=15)

    # Without shrinking, a failure shows the rows that the cache had really seen.
    @hypothesis.settings(max_examples=4, phases=[hypothesis.Phase.generate])
    @hypothesis.given(stored=texts, absent=texts)
    def random_values_agree(stored, absent):
        db.execute("DELETE FROM probes")
        for table, content in (("up", stored), ("down", stored), ("probes", stored + absent)):
            load(db, table, key.name, content)
        assert_same_results(db, searches(), PLAIN)

    random_values_agree()


@pytest.fixture
def enum_sessions(connect):
    """A reader that has not yet looked up any label, and the connection that made its table."""
    other = connect()
    other.execute("""
        CREATE TYPE state AS ENUM ('new', 'open', 'done');
        CREATE TABLE t AS SELECT s, id FROM unnest(enum_range(NULL::state)) s,
            generate_series(1, 3000) id;
        CREATE INDEX ON t (s, id)""")
    db = connect()
    force(db, PLAIN)
    return db, other


def test_labels_are_added_under_a_warm_cache(enum_sessions):
    db, other = enum_sessions
    assert rows(db, "SELECT inlined_comparison, key_cache FROM pg_stride_indexes") == [(True, True)]
    probes = "SELECT count((SELECT 1 FROM t WHERE s = o.s AND id = o.id)) = count(*) FROM t o"
    queries = [
        "SELECT s, id FROM t WHERE s > 'new' AND s <= 'open' AND id < 3 ORDER BY s, id",
        "SELECT s FROM t WHERE id = 7 ORDER BY s DESC",
    ]
    for batch in range(3):
        for n in range(batch * 15, batch * 15 + 15):
            other.execute(f"ALTER TYPE state ADD VALUE 'step {n}' BEFORE 'open'")
            other.execute(f"INSERT INTO t SELECT 'step {n}', generate_series(1, 200)")
        assert_same_results(db, queries, PLAIN)
        assert value(db, probes)
        with counting(db) as grown:
            assert value(db, probes)
        assert grown["cache_hits"] > 0.9 * grown["scans"]


def test_labels_in_their_first_order_need_no_catalog(enum_sessions):
    """Stock does not wait for pg_enum here, and we would wait with a page locked."""
    db, other = enum_sessions
    with other.transaction(), counting(db) as grown:
        other.execute("LOCK pg_enum")
        db.execute("SET lock_timeout = '1s'")
        probes = "SELECT count((SELECT 1 FROM t WHERE s = o.s AND id = o.id)) FROM t o"
        assert value(db, probes) == 9000
    assert grown["cache_hits"] > 8000


CROSS_TYPES = [
    *((a, b) for a in ("int2", "int4", "int8") for b in ("int2", "int4", "int8") if a != b),
    *(("float4", "float8"), ("float8", "float4"), ("name", "text"), ("text", "name")),
    *(("date", "timestamp"), ("timestamptz", "date"), ("timestamp", "timestamptz")),
]


@pytest.mark.parametrize(("column", "argument"), CROSS_TYPES)
def test_cross_type_arguments(db, column, argument):
    """The wider type's edges lie outside the narrower one's range."""
    create_tables(db, column, TYPES[column].values, argument=argument)
    load(db, "probes", argument, TYPES[argument].values.edges)
    assert warm_hit_rate(db) > 0.5
    assert_same_results(db, searches(), PLAIN)


@pytest.mark.parametrize("name", ["text", "bpchar", "bytea", "numeric", "text-icu", "text-libc"])
def test_toasted_arguments(db, name):
    key = TYPES[name]
    need_collation(db, key.name)
    create_tables(db, key.name, key.values)
    assert warm_hit_rate(db) > 0.5

    # The longest edges are stored compressed, and then out of line.
    longest = sorted(key.values.edges, key=len)[-4:]
    load(db, "probes", key.name, longest)
    db.execute("ALTER TABLE probes ALTER k SET STORAGE EXTERNAL")
    load(db, "probes", key.name, [*longest, longest[-1] + "12" * 4000])
    assert value(db, "SELECT count(pg_column_compression(k)) FROM probes") > 0
    toast = "SELECT pg_relation_size(reltoastrelid) FROM pg_class WHERE oid = 'probes'::regclass"
    assert value(db, toast) > 0
    assert_same_results(db, searches(), PLAIN)


@pytest.mark.parametrize(
    ("start", "last_row"),
    [(incompressible(2684), 60), ("compressible " * 400, 600)],
    ids=["largest", "compressed"],
)
def test_long_keys_that_differ_only_at_their_end(db, start, last_row):
    """They are longer than any image, so the cache can only mislead."""
    db.execute("CREATE TABLE t (id int, k text); CREATE INDEX ON t (k, id)")
    db.execute(
        f"INSERT INTO t SELECT g, %s || lpad(g::text, 4) FROM generate_series(1, {last_row}) g",
        [start],
    )
    queries = [
        f"SELECT (SELECT id FROM t WHERE k {test} LIMIT 1) FROM t o"
        for test in ("= o.k", "> o.k ORDER BY k", "< o.k ORDER BY k DESC")
    ]
    assert_same_results(db, queries, PLAIN)


@pytest.mark.parametrize("name", ["text", "bpchar"])
def test_pattern_operator_classes(db, name):
    create_tables(db, name, TEXT, f"{name}_pattern_ops")
    load(db, "probes", name, TEXT.edges)
    assert warm_hit_rate(db) > 0.5
    assert_same_results(db, searches(("~<~", "~<=~", "=", "~>=~", "~>~")), PLAIN)
    assert len(assert_same_rows(db, "SELECT id FROM up WHERE k LIKE 'москва/%'")) == 100


def test_custom_operator_class(db):
    """A known type in an order of its own: by its last three digits."""
    operators = [f"#{operator}" for operator in OPERATORS]
    db.execute("""
        CREATE FUNCTION by_ending(a int4, b int4) RETURNS int4 LANGUAGE plpgsql IMMUTABLE STRICT
        AS 'BEGIN RETURN btint4cmp(a % 1000, b % 1000) * 1000; END'""")
    for number, operator in enumerate(OPERATORS):
        db.execute(f"""
            CREATE FUNCTION ending_{number}(a int4, b int4) RETURNS bool LANGUAGE plpgsql
                IMMUTABLE STRICT AS 'BEGIN RETURN by_ending(a, b) {operator} 0; END';
            CREATE OPERATOR #{operator}
                (FUNCTION = ending_{number}, LEFTARG = int4, RIGHTARG = int4)""")
    create_integer_class(db, "ending_ops", "by_ending", operators)
    create_tables(db, "int4", TYPES["int4"].values, "ending_ops")
    load(db, "probes", "int4", TYPES["int4"].values.edges)
    assert warm_hit_rate(db, "#=") == 0
    assert_same_results(db, searches(operators), PLAIN)


def test_custom_class_with_a_known_function(db):
    create_integer_class(db, "borrowed_ops", "btint4cmp")
    create_tables(db, "int4", TYPES["int4"].values, "borrowed_ops")
    load(db, "probes", "int4", TYPES["int4"].values.edges)
    assert warm_hit_rate(db) > 0.5
    assert_same_results(db, searches(), PLAIN)


def test_databases_default_collation(server):
    """Before 18 the default has no locale object, and takes a path of its own."""
    with server.connect() as admin:
        options = "TEMPLATE template0 STRATEGY file_copy LOCALE 'en_US.UTF-8'"
        execute_or_skip(admin, f"CREATE DATABASE localised {options}", WrongObjectType)
        with server.connect("localised") as db:
            db.execute("CREATE EXTENSION pg_stride")
            force(db, PLAIN)
            create_tables(db, "text", TEXT)
            load(db, "probes", "text", TEXT.edges)
            assert warm_hit_rate(db) > 0.5
            assert_same_results(db, searches(), PLAIN)
        admin.execute("DROP DATABASE localised WITH (FORCE)")


# Of every width and alignment, each with two values in their order.
COLUMN_TYPES = [
    ("int2", "-1", "1"),
    ("text", "", "é"),
    ("int8", "-5000000000", "7"),
    ("bool", "false", "true"),
    ("numeric", "1.50", "NaN"),
    ("float8", "-0", "Infinity"),
    ("char(3)", "a", "a b"),
    ("uuid", "0" * 32, "0" * 31 + "1"),
    ("bytea", r"\x", r"\x00"),
    ("date", "-infinity", "2020-02-29"),
    ("interval", "1 day", "1 month"),
]


@pytest.mark.parametrize("shift", [0, 5], ids=["int2-first", "float8-first"])
def test_32_columns(db, shift):
    """A row has one rare value and at most one NULL, so ties run to every depth."""
    columns, order = [], []
    for n in range(32):
        name, common, rare = COLUMN_TYPES[(n + shift) % len(COLUMN_TYPES)]
        columns.append(f"""
            (CASE WHEN g % 32 = {n} THEN '{rare}' WHEN g / 32 * 5 <> {n} THEN '{common}' END)
            ::{name} AS c{n}""")
        order.append(f"c{n} {('ASC', 'DESC', 'ASC NULLS FIRST')[n % 3]}")
    db.execute(f"""
        CREATE TABLE t AS SELECT g AS id, {", ".join(columns)} FROM generate_series(0, 383) g;
        CREATE INDEX ON t ({", ".join(order)})""")

    def matching(count, last):
        tests = [f"c{n} = o.c{n}" for n in range(count)] + [f"c{count} {last}"]
        return f"SELECT ARRAY(SELECT id FROM t WHERE {' AND '.join(tests)} LIMIT 3) FROM t o"

    queries = [
        matching(count, last)
        for count in (1, 9, 21, 31)
        for last in (f"= o.c{count}", f"> o.c{count}", "IS NULL")
    ]
    with counting(db) as grown:
        assert_same_results(db, queries, PLAIN)
    assert grown["cache_hits"] > 0
    with settings(db, STOCK):
        assert any(ids for (ids,) in rows(db, matching(31, "= o.c31")))

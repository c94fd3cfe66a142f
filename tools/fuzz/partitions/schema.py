"""A random schema: the partitioned table t, a small table o to join it to, and its child c."""

from dataclasses import dataclass, field
from itertools import pairwise
from random import Random

from tools.fuzz.partitions.keys import KEY_TYPES, MOMENT, KeyType

ROLE = "tenant"
# The values of j, the second key, are below this.
SECOND_KEYS = 4
DEFAULT_THRESHOLD = 32

_START = (
    "DROP SCHEMA IF EXISTS app CASCADE",
    "CREATE SCHEMA app",
    f"DO $$ BEGIN CREATE ROLE {ROLE}; EXCEPTION WHEN duplicate_object THEN END $$",
    MOMENT,
)
_PLPGSQL = {
    "steady(n int) RETURNS int STABLE": "RETURN n",
    "unsteady(n anyelement) RETURNS anyelement": "RETURN n",
    "fails() RETURNS int STABLE": "RAISE 'unreached'",
    "warns() RETURNS int STABLE": "RAISE WARNING 'unreached'; RETURN 0",
    "reports(n int) RETURNS int": "RAISE WARNING 'returned %', n; RETURN n",
    "rejects(n int) RETURNS int": "IF n = 3 THEN RAISE SQLSTATE 'UF001'; END IF; RETURN n",
    "leaks(hidden bool) RETURNS bool STABLE COST 0.001": (
        "IF hidden AND row_security_active('t') THEN RAISE WARNING 'leaked'; END IF; RETURN true"
    ),
    "after(command text, n anyelement) RETURNS anyelement SECURITY DEFINER": (
        "EXECUTE command; RETURN n"
    ),
    "audit() RETURNS trigger": (
        "RAISE WARNING '% % of % in %', TG_WHEN, TG_OP, coalesce(NEW.id, OLD.id), TG_TABLE_NAME;"
        " IF TG_OP = 'DELETE' THEN RETURN OLD; END IF; RETURN NEW"
    ),
}
_SQL = {
    "highest() RETURNS int": "SELECT 7",
    # It uses "who" twice, so it is inlined only where that argument is cheap.
    "allowed(a int, bonus int, who text) RETURNS bool": (
        "SELECT who = 'boss' OR (who <> '' AND a <= highest() + bonus)"
    ),
    "all_t() RETURNS SETOF t": "SELECT * FROM t",
}


@dataclass(frozen=True)
class Row:
    id: int
    rank: int | None
    j: int


@dataclass(frozen=True)
class Partition:
    name: str
    parent: str
    bound: str
    is_leaf: bool


@dataclass
class Schema:
    major: int
    key: KeyType
    ranks: range
    # The definitions of the columns of t.
    columns: list[str]
    has_second_key: bool
    has_policy: bool
    partitions: list[Partition] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)

    @property
    def unique_key(self) -> str:
        return "k, j, id" if self.has_second_key else "k, id"

    @property
    def leaves(self) -> list[str]:
        return [partition.name for partition in self.partitions if partition.is_leaf]

    @property
    def is_wide(self) -> bool:
        """Whether it has enough partitions for the default settings."""
        return len(self.leaves) >= DEFAULT_THRESHOLD


def make_schema(random: Random, major: int) -> Schema:
    key = random.choice(KEY_TYPES)
    count = random.choice((3, 4, 5, 6, 8, DEFAULT_THRESHOLD + 2))
    reach = count * random.choice((1, 1, 2))
    columns = ["id int NOT NULL", f"k {key.name}", "j int NOT NULL", "a int", "s text"]
    columns.append("hidden bool DEFAULT false")
    # Drawn for every major, so that a seed's other choices do not depend on it.
    storage = random.choice((None, "STORED", "VIRTUAL"))
    generated = f" GENERATED ALWAYS AS (a * 2) {storage if major >= 18 else 'STORED'}"
    columns.append("g int" + (generated if storage else " DEFAULT 4"))
    random.shuffle(columns)
    ranks = range(2 - reach, 3)
    schema = Schema(major, key, ranks, columns, random.random() < 0.5, random.random() < 0.4)

    schema.statements += _START
    _create_tree(random, schema, count)
    schema.statements += _functions(key)
    _load(random, schema)
    schema.statements += _indexes(random, schema)
    schema.statements += _neighbours(random, schema)
    schema.statements += _rules_of_access(random, schema)
    schema.statements += random.choice((["VACUUM ANALYZE t, o, c"], ["ANALYZE t, o, c"], []))
    return schema


def _create_tree(random: Random, schema: Schema, count: int) -> None:
    clause, bounds = _first_level(random, schema, count)
    columns = list(schema.columns)
    columns.insert(random.randrange(len(columns)), "gone int")
    has_dropped = random.random() < 0.5
    create = f"CREATE TABLE t ({', '.join(columns if has_dropped else schema.columns)}) {clause}"
    schema.statements.append(create + "; ALTER TABLE t DROP gone" * has_dropped)
    _create_partitions(random, schema, "t", bounds, random.choice((0, 0.3)))


def _create_partitions(
    random: Random, schema: Schema, parent: str, bounds: list[str], nested_share: float
) -> None:
    for number, bound in enumerate(bounds):
        name = f"{parent}_{number}"
        is_nested = random.random() < nested_share
        clause, lower = _lower_level(random, schema) if is_nested else ("", [])
        if random.random() < 0.25:
            columns = ", ".join(random.sample(schema.columns, len(schema.columns)))
            schema.statements.append(
                f"CREATE TABLE {name} (gone int, {columns}) {clause}; ALTER TABLE {name} DROP gone;"
                f" ALTER TABLE {parent} ATTACH PARTITION {name} {bound}"
            )
        else:
            schema.statements.append(f"CREATE TABLE {name} PARTITION OF {parent} {bound} {clause}")
        schema.partitions.append(Partition(name, parent, bound, not is_nested))
        _create_partitions(random, schema, name, lower, nested_share / 3)


def _first_level(random: Random, schema: Schema, count: int) -> tuple[str, list[str]]:
    # Where a time hashes to would depend on the day of the run.
    strategies = ("LIST", "RANGE", "RANGE", "RANGE" if schema.key.is_time else "HASH")
    strategy = random.choice(strategies)
    if strategy == "HASH":
        return "PARTITION BY HASH (k)", _hash_bounds(count)
    default = ["DEFAULT"] * (random.random() < 0.5)
    values = [schema.key.literal(rank) for rank in schema.ranks]
    if strategy == "LIST":
        values += ["NULL"] * random.randrange(2)
        step = len(schema.ranks) // count
        groups = [values[n : n + step] for n in range(0, len(values), step)]
        if random.random() < 0.3:
            groups = [values[n::count] for n in range(count)]
        bounds = [f"FOR VALUES IN ({', '.join(group)})" for group in groups]
        return "PARTITION BY LIST (k)", bounds + default

    points = values[:: len(values) // count]
    key = "k"
    if schema.has_second_key and random.random() < 0.3:
        key, points = "k, j", [f"{point}, {random.randrange(SECOND_KEYS)}" for point in points]
    elif random.random() < 0.5:
        points = ["MINVALUE", *points[1:], "MAXVALUE"]
    bounds = [f"FOR VALUES FROM ({low}) TO ({high})" for low, high in pairwise(points)]
    return f"PARTITION BY RANGE ({key})", bounds + default


def _lower_level(random: Random, schema: Schema) -> tuple[str, list[str]]:
    by_id = (
        ("PARTITION BY HASH (id)", _hash_bounds(2)),
        ("PARTITION BY RANGE (id)", ["FOR VALUES FROM (0) TO (40)", "DEFAULT"]),
    )
    by_j = ("PARTITION BY LIST (j)", ["FOR VALUES IN (0)", "FOR VALUES IN (1, 3)", "DEFAULT"])
    return by_j if schema.has_second_key and random.random() < 0.7 else random.choice(by_id)


def _hash_bounds(count: int) -> list[str]:
    return [f"FOR VALUES WITH (MODULUS {count}, REMAINDER {n})" for n in range(count)]


def _functions(key: KeyType) -> list[str]:
    plpgsql = {
        **_PLPGSQL,
        f"count_of(key {key.name}) RETURNS int8 STABLE": (
            "RETURN (SELECT count(*) FROM t WHERE k = key)"
        ),
    }
    sql = {
        **_SQL,
        f"rows_of(key {key.name}) RETURNS SETOF t": "SELECT * FROM t WHERE k = key",
        f"sum_of(key {key.name}) RETURNS int8": "SELECT sum(a) FROM t WHERE k = key",
        f"chosen() RETURNS {key.name}": f"SELECT {key.literal(0)}",
    }
    return [
        *(
            f"CREATE FUNCTION {head} LANGUAGE plpgsql AS $$ BEGIN {body}; END $$"
            for head, body in plpgsql.items()
        ),
        *(f"CREATE FUNCTION {h} STABLE LANGUAGE sql AS $$ {body} $$" for h, body in sql.items()),
    ]


def _load(random: Random, schema: Schema) -> None:
    """Some keys have no rows and one has many. Rows that have no partition are left out."""
    ranks = [None, *schema.ranks, schema.ranks.stop + 1]
    weights = [random.choice((0, 1, 1, 1)) for _ in ranks]
    weights[random.randrange(1, len(ranks))] = random.choice((1, len(ranks)))
    values = []
    for id, rank in enumerate(random.choices(ranks, weights, k=random.choice((40, 120, 400)))):
        schema.rows.append(Row(id, rank, random.randrange(SECOND_KEYS)))
        a = "NULL" if random.random() < 0.15 else random.randrange(10)
        s = random.choice(("12", "1.5", "abc"))
        row = (id, schema.key.literal(rank), schema.rows[-1].j, a, f"'{s}'", random.random() < 0.2)
        values.append(f"({', '.join(map(str, row))})")
    schema.statements.append(
        f"DO $$ DECLARE r record; BEGIN FOR r IN VALUES {', '.join(values)} LOOP"
        " BEGIN INSERT INTO t (id, k, j, a, s, hidden)"
        " VALUES (r.column1, r.column2, r.column3, r.column4, r.column5, r.column6);"
        " EXCEPTION WHEN check_violation THEN END; END LOOP; END $$"
    )


def _indexes(random: Random, schema: Schema) -> list[str]:
    shared = random.sample(("k", "k DESC, a", "a", "id", "j, k"), random.randrange(3))
    own = random.choices(schema.leaves, k=random.randrange(3))
    return [
        f"ALTER TABLE t ADD CONSTRAINT t_key UNIQUE ({schema.unique_key})",
        *(f"CREATE INDEX ON t ({columns})" for columns in shared),
        *(f"CREATE INDEX ON {leaf} (id) WHERE a > 2" for leaf in own),
    ]


def _neighbours(random: Random, schema: Schema) -> list[str]:
    key, unique_key = schema.key, schema.unique_key
    rows = [
        f"({n}, {key.literal(row.rank)}, {row.j}, {row.id}, '{('int', 'text', 'numeric')[n % 3]}')"
        for n, row in enumerate(random.choices(schema.rows, k=random.choice((1, 3, 6))))
    ]
    statements = [
        f"CREATE TABLE o (n int, k {key.name}, j int, id int, type_name text)",
        f"INSERT INTO o VALUES {', '.join(rows)}",
        f"CREATE TABLE c (k {key.name}, j int, id int)",
        "INSERT INTO c SELECT k, j, id FROM t WHERE id % 3 = 0",
        f"CREATE VIEW v WITH (security_invoker, security_barrier = {random.random() < 0.5}) AS"
        " SELECT * FROM t WHERE a IS DISTINCT FROM 1",
    ]
    if random.random() < 0.3:
        statements[2] += " PARTITION BY LIST (k); CREATE TABLE c_rest PARTITION OF c DEFAULT"
        statements[2] += "".join(
            f"; CREATE TABLE c_{n} PARTITION OF c FOR VALUES IN ({key.literal(rank)})"
            for n, rank in enumerate(schema.ranks[-4:])
        )
    if random.random() < 0.5:
        delete, update = random.choices(("CASCADE", "CASCADE", "SET NULL", "NO ACTION"), k=2)
        statements.append(
            f"ALTER TABLE c ADD FOREIGN KEY ({unique_key}) REFERENCES t ({unique_key})"
            f" ON DELETE {delete} ON UPDATE {update}"
        )
    if random.random() < 0.3:
        statements.append(
            f"CREATE TRIGGER audit {random.choice(('BEFORE', 'AFTER'))} INSERT OR UPDATE OR DELETE"
            " ON t FOR EACH ROW EXECUTE FUNCTION audit()"
        )
    return statements


def _rules_of_access(random: Random, schema: Schema) -> list[str]:
    """The role has no grant on a partition, and a partition's own policy must not count."""
    statements = [f"GRANT ALL ON SCHEMA app TO {ROLE}", f"GRANT ALL ON t, o, c, v TO {ROLE}"]
    if schema.has_policy:
        own = random.choice(schema.key.stable).format("current_setting('app.rank')::int")
        policy = random.choice((f"k = {own}", f"k >= {own}", "k IN (SELECT k FROM o)", "true"))
        statements += [
            "ALTER TABLE t ENABLE ROW LEVEL SECURITY",
            f"CREATE POLICY own ON t USING ({policy} AND NOT hidden)",
            f"ALTER TABLE {random.choice(schema.leaves)} ENABLE ROW LEVEL SECURITY",
        ]
    return statements

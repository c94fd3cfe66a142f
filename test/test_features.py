"""Each feature is named and counted where it runs, and nowhere else."""

from collections import Counter
from dataclasses import dataclass, replace

import pytest
from psycopg.rows import dict_row

from support.executor import BATCHING
from support.inserts import INSERTING
from support.partitions import add_partitions, create_partitioned, hashes, ranges
from support.plans import explain
from support.queries import rows, value
from support.settings import set_all
from support.tracking import RESET, TRACK, compare, only_tracked

# The planner takes the test of "mark" to pass nearly every row.
SCHEMA = """
CREATE TABLE t AS
    SELECT g AS id, hashint4(g) & 31 AS a, at, g / 3 AS b, nullif(at, 5) AS score,
           CASE WHEN at < 60 OR at % 5000 = 0 THEN '{"k": 1}'::jsonb END AS mark,
           repeat('x', 60) AS body
    FROM generate_series(1, 60000) g, LATERAL (SELECT g * 7919 % 60013 AS at) s;
ALTER TABLE t ADD PRIMARY KEY (id);
CREATE INDEX t_a_at ON t (a, at);
CREATE INDEX t_b_id ON t (b, id);
CREATE INDEX t_score ON t (score);
CREATE TABLE picks AS SELECT g * 97 AS id FROM generate_series(1, 200) g;
CREATE TABLE child (id int REFERENCES t);
CREATE TABLE keys AS SELECT generate_series(1, 3000) AS k;
CREATE INDEX keys_k ON keys (k);
"""

# These follow from others, or from what happens to be cached.
INCIDENTAL = {"index_scan", "key_cache", "prefetch"}
PLAN_COUNTERS = {
    "distinct_scans",
    "merge_scans",
    "nulls_scans",
    "offset_scans",
    "keyset_scans",
    "plans_given_up",
    "remembered_plans",
    "early_prunings",
    "lazy_scans",
}
CALLS = 12

# Skips from one group to the next are batched too.
UNBATCHED = (("pg_stride.enable_batched_probes", "off"),)


@dataclass(frozen=True)
class Use:
    """A statement that moves one counter of one relation. Its $1 is 75."""

    counter: str
    relation: str
    features: str
    switch: str
    text: str
    setup: tuple = ()
    prepared: bool = False

    @property
    def is_write(self):
        return self.text.startswith("INSERT")


# fmt: off
USES = {
    "skip": Use("scans", "t_a_at", "skip_scan", "skip_scan",
                "SELECT a FROM t WHERE at = 75", UNBATCHED),
    "distinct": Use("distinct_scans", "t_a_at", "distinct_scan", "distinct_scan",
                    "SELECT DISTINCT a FROM t", UNBATCHED),
    "merge": Use("merge_scans", "t_a_at", "ordered_scan", "ordered_scan",
                 "SELECT * FROM t WHERE a IN (1, 2, 3) ORDER BY at LIMIT 10"),
    "nulls": Use("nulls_scans", "t_score", "ordered_scan", "ordered_scan",
                 "SELECT * FROM t ORDER BY score DESC NULLS LAST LIMIT 10"),
    "offset": Use("offset_scans", "t_score", "ordered_scan", "ordered_scan",
                  "SELECT * FROM t ORDER BY score LIMIT 10 OFFSET 3000"),
    "keyset-node": Use("keyset_scans", "t_b_id", "ordered_scan", "ordered_scan",
                       "SELECT * FROM t WHERE b > 19980 OR (b = 19980 AND id > 1)"
                       " ORDER BY b, id LIMIT 15"),
    "keyset-bound": Use("keyset_scans", "t_b_id", "ordered_scan", "ordered_scan",
                        "SELECT * FROM t WHERE b > 900 OR (b = 900 AND id > 1)"
                        " ORDER BY b, id LIMIT 15"),
    "gave-up": Use("plans_given_up", "t_a_at", "distinct_scan gave_up", "distinct_scan",
                   "SELECT DISTINCT a FROM t WHERE mark -> 'k' IS NOT NULL AND score > 100"),
    "batched": Use("batched_probes", "t_pkey", "batched_probes", "batched_probes",
                   "SELECT a FROM picks LEFT JOIN t USING (id)", tuple(BATCHING.items())),
    "fused": Use("fused_rows", "t_pkey", "fused_aggregates", "fused_aggregates",
                 "SELECT count(*) FROM t WHERE id < 3000"),
    "short": Use("short_statements", "t_pkey", "short_statements", "short_statements",
                 "SELECT a FROM t WHERE id = $1", prepared=True),
    "remembered": Use("remembered_plans", "parted", "remembered_plan", "lazy_partitions",
                      "SELECT v FROM parted WHERE k = $1 AND id = 5", prepared=True),
    "early": Use("early_prunings", "parted", "early_pruning", "lazy_partitions",
                 "SELECT v FROM parted WHERE k = current_setting('app.k')::int AND id = 5",
                 (("app.k", 75),)),
    "lazy": Use("lazy_scans", "parted", "lazy_scan", "lazy_partitions",
                "SELECT v FROM parted WHERE k = (SELECT 75) AND id = 5"),
    "insert": Use("inserts", "keys_k", "insert", "insert",
                  "INSERT INTO keys SELECT generate_series(1, 50)",
                  (("pg_stride.enable_insert", "on"),)),
    "foreign-key": Use("foreign_key_checks", "t_pkey", "foreign_key_probe", "foreign_key_probe",
                       "INSERT INTO child TABLE picks"),
}
# fmt: on

each_use = pytest.mark.parametrize("use", USES.values(), ids=USES)


@pytest.fixture(scope="module", autouse=True)
def _tables(shared_server, module_database, load_module):
    with shared_server.connect(module_database) as db:
        columns = "k int, id int, v int, PRIMARY KEY (k, id)"
        create_partitioned(db, "parted", columns, "RANGE (k)", ranges(32, 10))
        db.execute("""INSERT INTO parted SELECT k, id, 0
                      FROM generate_series(0, 319) k, generate_series(0, 99) id""")
    load_module(SCHEMA)


@pytest.fixture
def client(server, module_database):
    """A tracked connection, which module_db observes."""
    with server.connect(module_database) as db:
        db.execute(TRACK)
        yield db


def numbers(db, view, name):
    """A view's counts by relation and column."""
    with db.cursor(row_factory=dict_row) as cursor:
        return Counter(
            {
                (row[name], column): count
                for row in cursor.execute(f"TABLE {view}")
                for column, count in row.items()
                if isinstance(count, int) and not column.endswith("relid")
            }
        )


def all_counts(db):
    by_index = numbers(db, "pg_stat_stride", "indexrelname")
    return by_index + numbers(db, "pg_stat_stride_partitioned", "relname")


def call(client, observer, use, prefix=""):
    """Make CALLS calls, and return how the counters grew."""
    set_all(client, dict(use.setup))
    command = use.text
    if use.prepared:
        client.execute(f"DEALLOCATE ALL; PREPARE q AS {use.text}")
        command = "EXECUTE q(75)"
    observer.execute(RESET)
    before = all_counts(observer)
    for _ in range(CALLS):
        client.execute(prefix + command)
    return all_counts(observer) - before


def compared_features(db, use):
    params = ["75"] if use.prepared else None
    report = compare(db, use.text, params=params, prepared=use.prepared, writes=use.is_write)
    assert report["same_result"]
    return set(report["features"])


@each_use
def test_named_and_counted(client, module_db, use):
    expected = set(use.features.split())
    grown = call(client, module_db, use)
    assert set(only_tracked(module_db)["features"]) - INCIDENTAL == expected
    assert compared_features(client, use) - INCIDENTAL == expected

    count = grown[use.relation, use.counter]
    assert count == CALLS if use.counter in PLAN_COUNTERS and not use.prepared else count > 0
    others = {key for key in grown if key[1] in PLAN_COUNTERS} - {(use.relation, use.counter)}
    assert others == ({("t_a_at", "distinct_scans")} if "gave_up" in expected else set())


@each_use
def test_the_documented_switch_stops_it(client, module_db, use):
    switch = (f"pg_stride.enable_{use.switch}", "off")
    grown = call(client, module_db, replace(use, setup=(*use.setup, switch)))
    named = set(only_tracked(module_db)["features"]) | compared_features(client, use)
    assert named.isdisjoint(use.features.split())
    assert use.counter == "scans" or grown[use.relation, use.counter] == 0


@each_use
def test_plain_explain_counts_nothing(client, module_db, use):
    grown = call(client, module_db, use, prefix="EXPLAIN ")
    assert not grown


def test_the_control_group_uses_none(server, module_database, module_db):
    options = "-c pg_stride.control_fraction=1 -c pg_stride.track_statements=on"
    for name, use in USES.items():
        with server.connect(module_database, options=options) as member:
            assert not call(member, module_db, use), name
        row = only_tracked(module_db)
        assert (row["features"], row["calls"], row["control_calls"]) == ([], 0, CALLS), name


def test_index_scan_and_key_cache(module_db):
    def features(query):
        return set(compare(module_db, query, 5, prepared=False)["features"])

    assert features("SELECT * FROM picks") == set()
    assert features("SELECT a FROM t WHERE id = 75") == {"index_scan", "key_cache"}
    module_db.execute("SET pg_stride.enable_key_cache = off")
    assert features("SELECT a FROM t WHERE id = 75") == {"index_scan"}


def test_features_add_up_over_calls(client, module_db):
    use = USES["distinct"]
    call(client, module_db, use)
    client.execute(f"SET pg_stride.enable_distinct_scan = off; {use.text}")
    row = only_tracked(module_db)
    assert row["calls"] == CALLS + 1
    assert "distinct_scan" in row["features"]


@pytest.mark.parametrize("name", ["keyset-bound", "early", "lazy", "merge"])
def test_a_cached_plan_counts_at_each_execution(client, module_db, name):
    use = USES[name]
    set_all(client, dict(use.setup))
    client.execute(f"PREPARE q AS {use.text}")
    assert (
        call(client, module_db, replace(use, text="EXECUTE q"))[use.relation, use.counter] == CALLS
    )


def test_a_keyset_bound_on_an_index_that_lost_is_not_counted(client, module_db):
    text = (
        "SELECT * FROM t WHERE (b > 9 OR (b = 9 AND id > 1)) AND score = 75 ORDER BY b, id LIMIT 5"
    )
    assert "t_b_id" not in explain(client, text)
    grown = call(client, module_db, replace(USES["keyset-bound"], text=text))
    assert not any(counter in PLAN_COUNTERS for _, counter in grown)


def test_keysets_of_a_table_and_a_partition_count_once_each(db):
    db.execute("""
        CREATE TABLE plain AS SELECT g / 5 AS b, g AS id FROM generate_series(1, 20000) g;
        CREATE TABLE whole (LIKE plain) PARTITION BY RANGE (id);
        CREATE TABLE part PARTITION OF whole DEFAULT;
        INSERT INTO whole TABLE plain;
        CREATE INDEX ON plain (b, id);
        CREATE INDEX ON whole (b, id);
        ANALYZE plain, whole""")
    page = "(SELECT * FROM {} WHERE b > 90 OR (b = 90 AND id > 1) ORDER BY b, id LIMIT 15)"
    db.execute(f"{page.format('plain')} UNION ALL {page.format('whole')}")
    counts = "SELECT indexrelname, keyset_scans FROM pg_stat_stride ORDER BY 1"
    assert rows(db, counts) == [("part_b_id_idx", 1), ("plain_b_id_idx", 1)]


def test_rollup_adds_up_every_level(db):
    create_partitioned(db, "p", "k int, v int", "RANGE (k)", ["FROM (0) TO (100)"])
    db.execute(
        "CREATE TABLE mid PARTITION OF p FOR VALUES FROM (100) TO (300) PARTITION BY HASH (k)"
    )
    add_partitions(db, "mid", hashes(3))
    db.execute(f"""CREATE INDEX p_k ON p (k, v); CREATE INDEX own ON mid_0 (v);
                   CREATE TABLE alone (k int PRIMARY KEY); SET enable_seqscan = off; {INSERTING};
                   INSERT INTO p SELECT g % 300, g FROM generate_series(1, 9000) g""")
    db.execute("VACUUM ANALYZE")
    db.execute("""SELECT count(*) FROM p WHERE k > 5; SELECT FROM p WHERE k = 150;
                  SELECT FROM mid_0 WHERE v = 1; SELECT FROM alone WHERE k = 1""")

    def assert_sums(partitions):
        expected = Counter({("p_k", "partitions"): partitions})
        for (index, column), count in numbers(db, "pg_stat_stride", "indexrelname").items():
            is_part = index.endswith("k_v_idx") and value(db, attached, [index])
            expected["p_k" if is_part else index, column] += count
        found = numbers(db, "pg_stat_stride_rollup", "indexrelname")
        assert found == expected
        assert found["p_k", "scans"] >= partitions

    attached = "SELECT relispartition FROM pg_class WHERE relname = %s"
    names = "SELECT indexrelname, relname FROM pg_stat_stride_rollup ORDER BY 1"
    assert rows(db, names) == [("alone_pkey", "alone"), ("own", "mid_0"), ("p_k", "p")]
    assert rows(db, "SELECT relname FROM pg_stat_stride_partitioned ORDER BY 1") == [
        ("mid",),
        ("p",),
    ]
    assert_sums(4)
    db.execute("DROP TABLE mid_1; ALTER TABLE mid DETACH PARTITION mid_2")
    assert_sums(2)


def test_rollup_has_every_column(module_db):
    def columns(view):
        return [column.name for column in module_db.execute(f"TABLE {view}").description]

    rolled_up = columns("pg_stat_stride_rollup")
    rolled_up.remove("partitions")
    assert rolled_up == columns("pg_stat_stride")


def test_reset_clears_them_all(client, module_db):
    for name in ("gave-up", "lazy", "early"):
        assert call(client, module_db, USES[name])
    module_db.execute("SELECT pg_stride_reset()")
    assert not all_counts(module_db)

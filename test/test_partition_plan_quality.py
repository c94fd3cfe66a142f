"""Uneven partitions and skewed values do not lead to a worse plan than stock's."""

import pytest

from support.partitions import create_partitioned, lists, ranges
from support.plans import buffers_of, executed_nodes, executed_plan, explain, is_lazy
from support.queries import value
from support.settings import STOCK, settings


def work(db, query):
    """Rows that the plan's nodes return or discard."""
    counts = ("Actual Rows", "Rows Removed by Filter", "Rows Removed by Join Filter")
    return sum(
        node["Actual Loops"] * sum(node.get(count, 0) for count in counts)
        for node in executed_nodes(db, query)
    )


@pytest.mark.parametrize(
    ("query", "rare"),
    [
        ("SELECT * FROM t WHERE k = $1 AND status = $2 ORDER BY id DESC LIMIT 20", "escalated"),
        ("SELECT max(id) FROM t WHERE k = $1 AND status = $2", "spam"),
        ("SELECT max(id) FROM t WHERE k = (SELECT $1) AND status = $2", "spam"),
        ("SELECT * FROM t WHERE k = $1 AND ($2 IS NULL OR status = $2)", "escalated"),
    ],
)
def test_a_rare_value_after_many_common_ones(db, query, rare):
    columns = "k int, id int, status text, PRIMARY KEY (k, id)"
    create_partitioned(db, "t", columns, "LIST (k)", lists(100))
    db.execute(f"""
        INSERT INTO t SELECT k, id, CASE WHEN id = 1 THEN 'escalated' ELSE 'open' END
            FROM generate_series(0, 99) k,
                generate_series(1, CASE k WHEN 1 THEN 20000 ELSE 9 END) id;
        CREATE INDEX ON t (status);
        ANALYZE t;
        PREPARE p(int, text) AS {query}
    """)
    for _ in range(10):
        db.execute("EXECUTE p(1, 'open')")
    assert buffers_of(executed_plan(db, f"EXECUTE p(1, '{rare}')")) < 60


def test_a_long_array_stays_a_constant_which_is_hashed(db):
    create_partitioned(db, "t", "k int, v int", "RANGE (k)", ranges(40, 1000))
    db.execute("""
        INSERT INTO t SELECT g, g FROM generate_series(0, 39999) g; ANALYZE t;
        PREPARE p(int, int, int[]) AS
            SELECT count(*) FROM t WHERE k >= $1 AND k < $2 AND v = ANY ($3)
    """)
    run = f"EXECUTE p(0, 3000, '{{{','.join(map(str, range(100)))}}}')"
    assert [value(db, run) for _ in range(8)] == [100] * 8
    assert "$3" not in explain(db, run)


@pytest.mark.parametrize("since", ["38 + 0 * length(now()::text)", "(SELECT 38)"])
def test_rows_only_in_the_newest_partition(db, since):
    create_partitioned(db, "t", "day int, customer int, status text", "LIST (day)", lists(40))
    db.execute("""
        INSERT INTO t SELECT g / 2000, g, CASE WHEN g >= 78000 THEN 'open' ELSE 'done' END
            FROM generate_series(0, 78999) g;
        CREATE INDEX ON t (status);
        ANALYZE t
    """)
    query = f"""
        SELECT count(*) FROM t a JOIN t b USING (customer)
        WHERE a.day >= {since} AND a.status = 'open' AND b.day >= {since} AND b.status = 'open'
    """
    with settings(db, STOCK):
        stock = work(db, query)
    assert work(db, query) <= 1.5 * stock


@pytest.mark.parametrize("analyzed", ["never", "while empty", "when full"])
def test_one_large_partition_without_an_index_is_not_probed_for_each_row(db, analyzed):
    create_partitioned(db, "t", "k int, v int", "LIST (k)", lists(40))
    db.execute("""
        INSERT INTO t SELECT g % 40, g FROM generate_series(1, 4000) g WHERE g % 40 <> 17;
        CREATE TABLE wanted AS SELECT 17 AS k, g AS v FROM generate_series(1, 30) g;
        ANALYZE wanted
    """)
    db.execute("ANALYZE t" if analyzed == "while empty" else "")
    db.execute("INSERT INTO t SELECT 17, g FROM generate_series(1, 30000) g")
    db.execute("ANALYZE t" if analyzed == "when full" else "")
    assert not is_lazy(db, "SELECT * FROM wanted JOIN t USING (k, v)")


def test_a_cached_scan_notices_that_a_partition_has_filled(db):
    create_partitioned(db, "t", "k int, id int, PRIMARY KEY (k, id)", "LIST (k)", lists(40))
    db.execute("""
        ANALYZE t; PREPARE p AS SELECT * FROM t WHERE k = (SELECT 9) AND id = 5; EXECUTE p;
        INSERT INTO t SELECT 9, generate_series(1, 20000)
    """)
    assert is_lazy(db, "EXECUTE p")
    assert buffers_of(executed_plan(db, "EXECUTE p")) < 30


def test_a_prepared_scan_that_keeps_planning_every_partition_is_left_to_stock(db):
    create_partitioned(db, "t", "k int, v int", "RANGE (k)", ranges(100, 1000))
    db.execute("""
        INSERT INTO t SELECT g, g % 2 * 2 FROM generate_series(0, 99999) g; ANALYZE t;
        SET max_parallel_workers_per_gather = 0;
        PREPARE p(int) AS SELECT * FROM t WHERE v / 2 + v = $1 ORDER BY k DESC LIMIT 1
    """)
    assert is_lazy(db, "EXECUTE p(1)")
    for _ in range(8):
        db.execute("EXECUTE p(1)")
    assert not is_lazy(db, "EXECUTE p(1)")


@pytest.mark.parametrize(("tenant", "stays_lazy"), [(7, True), (77, False)])
def test_a_prepared_scan_whose_limit_is_never_filled_is_left_to_stock(db, tenant, stays_lazy):
    create_partitioned(db, "t", "k int, tenant int", "RANGE (k)", ranges(200, 200))
    db.execute(f"""
        INSERT INTO t SELECT g, g % 10 FROM generate_series(0, 39999) g;
        CREATE INDEX ON t (tenant, k); ANALYZE t;
        PREPARE p(int) AS SELECT * FROM t WHERE tenant = {tenant} AND k < $1 ORDER BY k DESC LIMIT 9
    """)
    assert is_lazy(db, "EXECUTE p(39000)")
    for _ in range(20):
        db.execute("EXECUTE p(39000)")
    assert is_lazy(db, "EXECUTE p(39000)") == stays_lazy


def test_statistics_serve_a_role_that_can_read_only_the_table(db):
    db.execute("CREATE TYPE state AS ENUM ('done', 'open')")
    create_partitioned(db, "t", "k int, state state", "RANGE (k)", ranges(40, 3000))
    db.execute("""
        INSERT INTO t SELECT g, CASE g % 3000 WHEN 7 THEN 'open'::state ELSE 'done' END
            FROM generate_series(0, 119999) g;
        CREATE INDEX ON t (k); CREATE INDEX ON t (state); ANALYZE t;
        GRANT SELECT ON t TO pg_monitor; SET ROLE pg_monitor
    """)
    query = "SELECT * FROM t WHERE state = 'open' ORDER BY k LIMIT 5"
    assert is_lazy(db, query)
    assert work(db, query) < 100


def test_partitions_that_their_constraints_rule_out_are_not_read(db):
    create_partitioned(db, "t", "k int PRIMARY KEY, id int", "RANGE (k)", ranges(40, 1000))
    db.execute("INSERT INTO t SELECT g, g FROM generate_series(0, 39999) g; ANALYZE t")
    for n in range(40):
        db.execute(f"ALTER TABLE t_{n} ADD CHECK (id >= {n * 1000} AND id < {n * 1000 + 1000})")
    assert work(db, "SELECT * FROM t WHERE id >= 39500 ORDER BY k LIMIT 5") < 1000


def test_partitions_with_other_statistics_do_not_share_a_plan(db):
    create_partitioned(db, "t", "k int, store int, sku int", "LIST (k)", lists(8))
    db.execute("""
        INSERT INTO t SELECT k, CASE k WHEN 5 THEN 0 ELSE g END, CASE k WHEN 5 THEN g ELSE 0 END
            FROM generate_series(0, 7) k, generate_series(0, 9999) g;
        CREATE INDEX ON t (store); CREATE INDEX ON t (sku); ANALYZE t;
        SET pg_stride.lazy_partition_threshold = 1
    """)
    lookup = "SELECT count(*) FROM t WHERE k = o.k AND store = o.n AND sku = o.n"
    query = f"SELECT ({lookup}) FROM (VALUES (1, 0), (5, 0), (2, 0)) o(k, n)"
    assert is_lazy(db, query)
    assert work(db, query) < 100


@pytest.mark.parametrize("key", ["9 + 0 * length(now()::text)", "(SELECT 9)"])
def test_rows_that_no_estimate_has_seen_are_not_joined_each_with_each(db, key):
    create_partitioned(db, "t", "k int, id int, status text", "LIST (k)", lists(60))
    db.execute("""
        INSERT INTO t SELECT g % 60, g, 'done' FROM generate_series(1, 60000) g; ANALYZE t;
        INSERT INTO t SELECT 9, g, 'failed' FROM generate_series(1, 500) g
    """)
    failed = f"(SELECT id FROM t WHERE k = {key} AND status = 'failed')"
    assert work(db, f"SELECT * FROM {failed} a JOIN {failed} b USING (id)") < 10_000


def test_an_underestimated_join_does_not_read_a_partition_for_each_row(db):
    create_partitioned(
        db, "t", "k int, id int, code int, PRIMARY KEY (k, id)", "LIST (k)", lists(40)
    )
    db.execute("""
        INSERT INTO t SELECT g % 40, g, g FROM generate_series(1, 80000) g;
        CREATE TABLE o AS SELECT g % 40 AS k, g AS code FROM generate_series(1, 2000) g;
        ANALYZE
    """)
    query = "SELECT * FROM o JOIN t USING (k, code) WHERE o.k * 0 = 0"
    assert work(db, query) < 300_000


@pytest.mark.parametrize(
    "query",
    [
        "SELECT max(k) FROM t WHERE id = $1",
        "SELECT * FROM t JOIN o a USING (id) JOIN o b USING (id) WHERE k = $1 ORDER BY id LIMIT 1",
    ],
)
def test_a_generic_plan_that_stock_adopts_and_runs_faster_is_not_lost(db, connect, query):
    create_partitioned(db, "t", "k int, id int, PRIMARY KEY (id, k)", "LIST (k)", lists(40))
    db.execute("""
        INSERT INTO t SELECT g % 40, g / 40 FROM generate_series(0, 39999) g;
        CREATE TABLE o (id int PRIMARY KEY); INSERT INTO o SELECT generate_series(0, 999); ANALYZE
    """)
    for enabled in ("off", "on"):
        session = connect()
        session.execute(f"SET pg_stride.enabled = {enabled}; PREPARE p(int) AS {query}")
        for _ in range(20):
            session.execute("EXECUTE p(7)")
        assert value(session, "SELECT generic_plans FROM pg_prepared_statements") >= 10

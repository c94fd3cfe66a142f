"""Remembered custom plans: when they are used, and that only time tells them from stock's."""

import pytest

from support.counters import locks_held, stored_plans, tables_locked
from support.oracles import outcome
from support.partitions import add_partitions, create_partitioned, hashes, lists
from support.plans import explain, is_remembered
from support.queries import collect_notices, rows, value
from support.settings import STOCK, settings
from support.waiting import in_background, waits_for

PARTITIONS = 40
BY_KEY = "WHERE k = $1 AND id = $2"


def create_table(db):
    """t_7 has other columns than the rest. In t_3 one batch is far larger than all others."""
    columns = "k int, id int, batch int, note varchar(8), PRIMARY KEY (k, id)"
    create_partitioned(db, "t", columns, "LIST (k)", lists(PARTITIONS))
    db.execute(f"""
        DROP TABLE t_7;
        CREATE TABLE t_7 (gone int, note varchar(8), batch int, id int NOT NULL, k int NOT NULL);
        ALTER TABLE t_7 DROP gone;
        ALTER TABLE t ATTACH PARTITION t_7 FOR VALUES IN (7);
        INSERT INTO t SELECT k, id, CASE WHEN k = 3 AND id > 99 THEN 0 ELSE id / 4 END, id
            FROM generate_series(0, {PARTITIONS - 1}) k, generate_series(1, 1500) id;
        CREATE INDEX ON t (batch);
        ANALYZE t
    """)


@pytest.fixture(scope="module")
def tables(shared_server, module_database):
    with shared_server.connect(module_database) as db:
        create_table(db)
        db.execute("CREATE VIEW some_of_t AS SELECT id, note, k FROM t WHERE id > 0")


@pytest.fixture
def ready(tables, module_db):
    return module_db


def prepare(db, statement, arguments="1, 5"):
    """Prepare it as p, and have it planned until the plan could be remembered."""
    db.execute(f"PREPARE p(int, int) AS {statement}")
    for _ in range(3):
        explain(db, f"EXECUTE p({arguments})")


def assert_as_stock(db, arguments):
    with settings(db, {**STOCK, "plan_cache_mode": "force_custom_plan"}):
        expected = outcome(db, f"EXECUTE p({arguments})", "t")
    assert outcome(db, f"EXECUTE p({arguments})", "t") == expected
    return expected


@pytest.mark.parametrize(
    "statement",
    [
        f"SELECT * FROM t {BY_KEY}",
        f"SELECT t, tableoid::regclass FROM t {BY_KEY}",
        f"SELECT note FROM t {BY_KEY} AND k > (SELECT -1) LIMIT 21",
        "SELECT count(*) FROM t WHERE $1 = k AND batch = $2",
        "SELECT max(id) FROM t WHERE k = $1",
        "SELECT * FROM t WHERE k = $1 AND id > $2 ORDER BY id LIMIT 10",
        f"SELECT * FROM t {BY_KEY} FOR UPDATE",
        f"UPDATE t SET note = note || $2 {BY_KEY} RETURNING *",
        f"UPDATE t SET k = k + 1, id = -id {BY_KEY} RETURNING tableoid::regclass, t",
        f"UPDATE some_of_t SET note = 'new' {BY_KEY}",
        f"DELETE FROM t {BY_KEY} RETURNING note",
        "DELETE FROM t WHERE k = $1 AND batch = $2",
    ],
)
def test_same_outcome_in_every_kind_of_partition(ready, statement):
    prepare(ready, statement)
    assert is_remembered(ready, "EXECUTE p(1, 6)")
    for key in (1, 2, 2, 2, 7, 7, 7, 3, PARTITIONS - 1, PARTITIONS, "NULL"):
        assert_as_stock(ready, f"{key}, 6")
    assert_as_stock(ready, "1, NULL")
    assert is_remembered(ready, "EXECUTE p(7, 6)")


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT * FROM t WHERE k = $1 AND id > $2",
        "SELECT * FROM t WHERE k = $1 AND batch > $2 ORDER BY id DESC LIMIT 20",
        "SELECT * FROM t WHERE k = $1 AND ($2 IS NULL OR id = $2)",
        "SELECT * FROM t WHERE k IN ($1, 2) AND id = $2",
        "SELECT * FROM t a JOIN t b USING (k, id) WHERE a.k = $1 AND a.id = $2",
        f"SELECT /*+ SeqScan(t) */ * FROM t {BY_KEY}",
    ],
)
def test_values_that_could_change_the_plan_get_their_own(ready, statement):
    prepare(ready, statement)
    ours = explain(ready, "EXECUTE p(1, 5)")
    with settings(ready, STOCK):
        assert ours == explain(ready, "EXECUTE p(1, 5)")


def test_a_partition_with_a_common_value_is_planned_for_each(ready):
    prepare(ready, "SELECT * FROM t WHERE k = $1 AND batch = $2")
    assert is_remembered(ready, "EXECUTE p(2, 0)")
    assert "Seq Scan" in explain(ready, "EXECUTE p(3, 0)")


def test_a_statement_that_long_kept_several_partitions_is_remembered_in_the_end(ready):
    ready.execute("""
        SET plan_cache_mode = force_custom_plan;
        PREPARE p(int, int) AS SELECT * FROM t WHERE k BETWEEN $1 AND $2 AND batch = 5
    """)
    assert not any(is_remembered(ready, "EXECUTE p(1, 2)") for _ in range(40))
    assert [is_remembered(ready, "EXECUTE p(1, 1)") for _ in range(40)][-3:] == [True] * 3


def test_a_constant_key_is_left_to_the_generic_plan(ready):
    prepare(ready, "SELECT * FROM t WHERE k = 1 AND id = $1")
    for _ in range(5):
        ready.execute("EXECUTE p(1, 1)")
    assert value(ready, "SELECT generic_plans FROM pg_prepared_statements") == 3


@pytest.mark.parametrize(
    "statement",
    [
        f"SELECT * FROM t {BY_KEY}",
        f"UPDATE t SET note = '' {BY_KEY}",
        "SELECT * FROM t WHERE k = $1 AND id > $2",
        "SELECT * FROM t a JOIN t b USING (k, id) WHERE a.k = $1 AND a.id = $2",
    ],
)
def test_every_execution_has_the_locks_of_a_custom_plan(ready, statement):
    ready.execute(f"PREPARE p(int, int) AS {statement}")
    for key in range(10, 20):
        with ready.transaction(force_rollback=True):
            assert locks_held(ready, f"EXECUTE p({key}, 5)") <= 10
    ours = tables_locked(ready, "EXECUTE p(19, 5)")
    with settings(ready, {**STOCK, "plan_cache_mode": "force_custom_plan"}):
        assert ours == tables_locked(ready, "EXECUTE p(19, 5)")


def test_the_generic_plan_gets_its_trial_once_many_partitions_are_kept(ready):
    ready.execute("PREPARE p(int, int) AS SELECT count(*) FROM t WHERE k BETWEEN $1 AND $2")
    for arguments in ["1, 1"] * 7 + ["0, 39"] * 9:
        ready.execute(f"EXECUTE p({arguments})")
    assert value(ready, "SELECT generic_plans FROM pg_prepared_statements") > 0


def test_the_generic_plan_gets_its_trial_once_we_are_switched_off(ready):
    prepare(ready, f"SELECT * FROM t {BY_KEY}")
    assert max(locks_held(ready, "EXECUTE p(1, 5)") for _ in range(6)) <= 10
    with settings(ready, STOCK):
        assert max(locks_held(ready, "EXECUTE p(1, 5)") for _ in range(2)) > PARTITIONS


@pytest.mark.parametrize(
    ("statement", "usual", "unusual"),
    [
        ("SELECT * FROM t WHERE k = $1 AND $2 <> 0 AND id = 10 / $2", 5, 0),
        ("SELECT 1 / (id - 5) + $2 FROM t WHERE k = $1 AND id = 5", 1, "NULL"),
        ("SELECT 1 / (id - 5) + nullif($2, 0) FROM t WHERE k = $1 AND id = 5", 1, 0),
        ("UPDATE t SET batch = 1 / (id - 5) + $2 WHERE k = $1 AND id = 5", 1, "NULL"),
        ("UPDATE t SET batch = coalesce($2, batch) WHERE k = $1 AND id = 5", 1, "NULL"),
        ("SELECT * FROM t WHERE k = $1 AND id = 5 AND (id > 0 AND batch > 0) = ($2 > 0)", 1, 0),
    ],
)
def test_a_value_that_spares_a_custom_plan_part_of_an_expression(ready, statement, usual, unusual):
    prepare(ready, statement, f"1, {usual}")
    assert is_remembered(ready, f"EXECUTE p(1, {usual})")
    assert assert_as_stock(ready, f"1, {unusual}")[0] != "22012"


@pytest.mark.parametrize(
    "output", ["1 / (id - 5) > 0 OR $2 > 0", "CASE WHEN $2 > 0 THEN id ELSE 1 / 0 END"]
)
def test_an_output_that_branches_on_a_parameter(ready, output):
    ready.execute("SET plan_cache_mode = force_custom_plan")
    prepare(ready, f"SELECT {output} FROM t WHERE k = $1 AND id = 5")
    assert assert_as_stock(ready, "1, 5")[1] == "SELECT 1"


@pytest.mark.parametrize("condition", ["$2 = 5", "k IN (1, 2)", "(k < 2 OR k > 8)"])
def test_a_false_condition_locks_no_partition(ready, condition):
    prepare(ready, f"SELECT * FROM t WHERE k = $1 AND id = 5 AND {condition}")
    assert is_remembered(ready, "EXECUTE p(1, 5)")
    assert tables_locked(ready, "EXECUTE p(4, 0)") == {("t", "AccessShareLock")}


def test_a_bad_value_fails_even_without_a_row(ready):
    prepare(ready, f"UPDATE t SET note = $2::text || '....' {BY_KEY}")
    assert is_remembered(ready, "EXECUTE p(1, 5)")
    assert assert_as_stock(ready, "1, 99999")[0] == "22001"


@pytest.mark.parametrize(
    "change",
    [
        {"pg_stride.enable_lazy_partitions": "off"},
        {"pg_stride.lazy_partition_threshold": PARTITIONS + 1},
        {"enable_indexscan": "off"},
    ],
)
def test_settings_take_effect_at_once(ready, change):
    prepare(ready, f"SELECT * FROM t {BY_KEY}")
    with settings(ready, change):
        assert not is_remembered(ready, "EXECUTE p(1, 5)")
    assert is_remembered(ready, "EXECUTE p(1, 5)")


def test_partitions_share_a_plan_and_memory_is_bounded(ready):
    prepare(ready, f"SELECT * FROM t {BY_KEY}")
    assert all(is_remembered(ready, f"EXECUTE p({key}, 5)") for key in range(8, PARTITIONS))
    assert stored_plans(ready) == 1

    ready.execute("""
        DO $$ BEGIN FOR n IN 1..1500 LOOP FOR run IN 1..3 LOOP
          EXECUTE format('SELECT %s FROM t WHERE k = $1 AND id = 1', n) USING 1;
        END LOOP; END LOOP; END $$
    """)
    memory = "SELECT sum(total_bytes) FROM pg_backend_memory_contexts WHERE name LIKE 'pg_stride%'"
    assert stored_plans(ready) > 100
    assert value(ready, memory) < 10 * 2**20


@pytest.mark.parametrize(
    "change",
    [
        "DROP INDEX t_batch_idx",
        "REINDEX TABLE CONCURRENTLY t_1",
        "ALTER TABLE t ALTER batch TYPE bigint",
        "ALTER TABLE t DETACH PARTITION t_1",
        "DROP TABLE t_1; CREATE TABLE other PARTITION OF t DEFAULT; INSERT INTO t VALUES (1, 1, 5)",
        "ALTER TABLE t_1 ALTER note DROP NOT NULL; UPDATE t_1 SET note = NULL WHERE id = 20",
    ],
)
def test_a_change_to_the_table_is_followed(db, change):
    create_table(db)
    db.execute("ALTER TABLE t_1 ALTER note SET NOT NULL")
    prepare(db, "SELECT id FROM t WHERE k = $1 AND batch = $2 AND note IS NOT NULL")
    assert is_remembered(db, "EXECUTE p(1, 5)")
    db.execute(change)
    for _ in range(4):
        assert_as_stock(db, "1, 5")


def test_a_virtual_column_is_followed(db):
    if db.info.server_version < 180000:
        pytest.skip("virtual columns are new in 18")
    create_table(db)
    db.execute("ALTER TABLE t ADD worked_out int GENERATED ALWAYS AS (id * 2)")
    prepare(db, f"SELECT worked_out FROM t {BY_KEY}")
    assert is_remembered(db, "EXECUTE p(1, 5)")
    db.execute("ALTER TABLE ONLY t ALTER worked_out SET EXPRESSION AS (id * 3)")
    assert value(db, "EXECUTE p(1, 5)") == 15


def test_a_partition_that_has_filled_is_planned_again(db):
    create_partitioned(db, "t", "k int, id int, PRIMARY KEY (k, id)", "LIST (k)", lists(PARTITIONS))
    db.execute("ANALYZE t")
    prepare(db, f"SELECT * FROM t {BY_KEY}")
    assert is_remembered(db, "EXECUTE p(1, 5)")
    db.execute("INSERT INTO t SELECT 1, generate_series(1, 20000)")
    assert all("t_1_pkey" in explain(db, "EXECUTE p(1, 5)") for _ in range(4))


def test_a_redefined_function_is_followed(db):
    create_table(db)
    define = "CREATE OR REPLACE FUNCTION f(int) RETURNS int {} LANGUAGE plpgsql AS '{}'"
    db.execute(define.format("STRICT", "BEGIN RETURN 1; END"))
    prepare(db, f"SELECT f(NULL) FROM t {BY_KEY}")
    assert is_remembered(db, "EXECUTE p(1, 5)")
    db.execute(define.format("", "BEGIN RETURN 2; END"))
    assert value(db, "EXECUTE p(1, 5)") == 2


@pytest.mark.parametrize("call", ["setting()", "inlined()", "by_default()"])
def test_a_function_that_claims_to_be_immutable_is_called_each_time(db, call):
    create_table(db)
    db.execute("""
        CREATE FUNCTION setting() RETURNS text IMMUTABLE LANGUAGE plpgsql
            AS $$ BEGIN RETURN current_setting('app.x'); END $$;
        CREATE FUNCTION inlined() RETURNS text STABLE RETURN setting();
        CREATE FUNCTION by_default(text = setting()) RETURNS text LANGUAGE plpgsql
            AS 'BEGIN RETURN $1; END';
        SET app.x = 'a'
    """)
    prepare(db, f"SELECT {call} FROM t {BY_KEY}")
    db.execute("SET app.x = 'b'")
    assert value(db, "EXECUTE p(1, 5)") == "b"


def test_policies_and_privileges_are_the_current_roles(db):
    create_table(db)
    db.execute("ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY odd ON t USING (id % 2 = 1)")
    prepare(db, f"SELECT id FROM t {BY_KEY}")
    for role, expected in (("pg_read_all_data", []), ("NONE", [(6,)])):
        db.execute(f"SET ROLE {role}")
        assert [rows(db, "EXECUTE p(1, 6)") for _ in range(4)] == [expected] * 4
        assert is_remembered(db, "EXECUTE p(1, 6)")
    db.execute("SET ROLE pg_monitor")
    assert [outcome(db, "EXECUTE p(1, 6)", "t")[0] for _ in range(5)] == ["42501"] * 5


def test_a_partitions_own_trigger_fires(db):
    create_table(db)
    db.execute("""
        CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN RAISE NOTICE '%', NEW; RETURN NEW; END $$;
        CREATE TRIGGER tell BEFORE UPDATE ON t_2 FOR EACH ROW EXECUTE FUNCTION tell()
    """)
    prepare(db, f"UPDATE t SET note = 'new' {BY_KEY}")
    told = collect_notices(db)
    assert is_remembered(db, "EXECUTE p(2, 5)")
    db.execute("EXECUTE p(1, 5); EXECUTE p(2, 5)")
    assert told == ["(2,5,1,new)"]


def test_a_row_that_changes_meanwhile_is_checked_again(db, connect):
    create_table(db)
    prepare(db, f"UPDATE t SET batch = batch + 1 {BY_KEY} RETURNING batch")
    assert is_remembered(db, "EXECUTE p(2, 5)")
    other = connect()
    other.execute("BEGIN; UPDATE t SET batch = 100 WHERE k = 2 AND id = 5")
    with in_background(rows, db, "EXECUTE p(2, 5)") as result:
        assert waits_for(connect(), db, result)
        other.execute("COMMIT")
    assert result.result() == [(101,)]


def test_foreign_keys_are_checked_and_cascade(db):
    create_table(db)
    reference = "k int, id int, FOREIGN KEY (k, id) REFERENCES t ON DELETE CASCADE"
    create_partitioned(db, "child", reference, "LIST (k)", lists(PARTITIONS))
    db.execute("CREATE INDEX ON child (id); ANALYZE child")
    for key in range(10, 20):
        assert locks_held(db, f"INSERT INTO child VALUES ({key}, 1), ({key}, 2)") <= 10
    plans = stored_plans(db)
    assert plans > 0
    assert outcome(db, "INSERT INTO child VALUES (10, -1)", "child")[0] == "23503"
    for key in range(10, 20):
        assert locks_held(db, f"DELETE FROM t WHERE k = {key} AND id = 1") <= 10
    assert stored_plans(db) > plans
    assert rows(db, "SELECT id, count(*) FROM child GROUP BY id") == [(2, 10)]


def test_several_levels(db):
    bounds = [f"{bound} PARTITION BY HASH (id)" for bound in lists(12)]
    create_partitioned(db, "t", "k int, id int, note text", "LIST (k)", bounds)
    for number in range(12):
        add_partitions(db, f"t_{number}", hashes(3))
    db.execute("INSERT INTO t SELECT g % 12, g / 12, g FROM generate_series(0, 599) g; ANALYZE t")
    prepare(db, f"UPDATE t SET note = 'new' {BY_KEY} AND note <> '' RETURNING *")
    for key in (1, 2):
        for number in range(9):
            assert assert_as_stock(db, f"{key}, {number}")[1] == "UPDATE 1"
        assert is_remembered(db, f"EXECUTE p({key}, 5)")
        assert len({name for name, _ in tables_locked(db, f"EXECUTE p({key}, 5)")}) == 3

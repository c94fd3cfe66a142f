"""pg_stride_compare with values, as a prepared statement, and with writes."""

from contextlib import suppress

import psycopg
import pytest
from psycopg import errors

from support.neighbours import AFTER, server_beside
from support.queries import collect_notices, rows, value
from support.tracking import compare
from support.waiting import in_background, waits_for

SCHEMA = """
CREATE EXTENSION pg_stat_statements;
CREATE TABLE t AS
    SELECT g AS id, g % 10 AS a, nullif(g % 4, 0) AS b, 'name ' || g AS name,
           timestamptz '2020-01-01' + g * interval '1 day' AS at, md5(g::text)::uuid AS token
    FROM generate_series(1, 5000) g;
ALTER TABLE t ADD PRIMARY KEY (id);
CREATE INDEX ON t (a, at);
CREATE TABLE log (id serial, note text);
CREATE SEQUENCE calls;

-- The planner calls it once for each plan that it makes.
CREATE FUNCTION planned() RETURNS bool IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE 'planned with %', current_setting('pg_stride.enabled');
    RETURN true;
END $$;
CREATE FUNCTION write_log() RETURNS int LANGUAGE sql AS 'INSERT INTO log VALUES (0) RETURNING id';
"""

ON = "current_setting('pg_stride.enabled')::bool"
CONTENTS = "SELECT md5(string_agg(t::text, '' ORDER BY id)), (SELECT count(*) FROM log) FROM t"

either_way = pytest.mark.parametrize("prepared", [False, True], ids=["unprepared", "prepared"])


@pytest.fixture(scope="module")
def shared_server(postgres):
    with server_beside(postgres, "pg_stat_statements", AFTER) as server:
        yield server


@pytest.fixture(scope="module", autouse=True)
def _tables(load_module):
    load_module(SCHEMA)


def assert_rows(db, query, count, **options):
    report = compare(db, query, **options)
    assert (report["rows"], report["same_result"]) == (count, True)


@either_way
@pytest.mark.parametrize(
    ("condition", "params", "count"),
    [
        ("id = $1", ["7"], 1),
        ("id BETWEEN $2 AND $1", ["20", "11"], 10),
        ("id >= $1 AND id < $1 + 3", ["7"], 3),
        ("id = $2", ["unused", "7"], 1),
        ("id = $1", [None], 0),
        ("b IS NOT DISTINCT FROM $1", [None], 1250),
        ("id = ANY ($1)", ["{1,2,NULL,3}"], 3),
        ("name = ANY ($1)", ['{"name 1","name 2"}'], 2),
        ("name = $1", ["' OR ''='"], 0),
        ("name > $1 LIMIT $2 OFFSET $3", ["", "5", None], 5),
        ("$1::int IS NULL OR id = $1", ["7"], 1),
        ("id < $1 AND '$2' <> $$ $3 $$ /* $4 */ -- $5", ["3"], 2),
        ("id IN ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)", list(map(str, range(11))), 10),
        ("at < date $1 AND id > length($1)", ["2020-01-15"], 3),
        ("id = 1", [], 1),
        ("id = 1", None, 1),
    ],
)
def test_values(module_db, condition, params, count, prepared):
    query = f"SELECT * FROM t WHERE {condition}"
    assert_rows(module_db, query, count, params=params, prepared=prepared)


@pytest.mark.parametrize(
    ("condition", "params"),
    [
        ("id = 7 AND name <> 'x' OR id = -1", ["7", "x", "-1"]),
        ("at > now() - interval '1000 years'", ["1000 years"]),
        ("at > now() - INTERVAL '1000' YEAR", ["1000"]),
        ("at < date '2020-02-01'", ["2020-02-01"]),
        ("at < timestamp with time zone '2020-02-01'", ["2020-02-01"]),
        ("at::time < time '01:00'", ["01:00"]),
        ("extract(year FROM at) = 2021", ["year", "2021"]),
        ("at AT TIME ZONE 'Asia/Tokyo' < '2020-02-01'", ["Asia/Tokyo", "2020-02-01"]),
        ("name LIKE 'name 1_' ESCAPE '!' AND true", ["name 1_", "!", "true"]),
        ("token = uuid 'c4ca4238a0b923820dcc509a6f75849b'", ["c4ca4238a0b923820dcc509a6f75849b"]),
        ("id < numeric '7.5'", ["7.5"]),
        ("at < timestamp(0) '2020-02-01'", ["2020-02-01"]),
        ("id < dec(3, 1) '7.5'", ["7.5"]),
        ("name = name 'name 1'", ["name 1"]),
        ("id = 1 AND path '((0,0),(1,1))' IS NOT NULL", ["1", "((0,0),(1,1))"]),
    ],
)
def test_text_from_pg_stat_statements(module_db, condition, params):
    module_db.execute("SELECT pg_stat_statements_reset()")
    count = len(rows(module_db, f"SELECT id FROM t WHERE {condition}"))
    call = """SELECT c.rows, same_result
              FROM (SELECT query FROM pg_stat_statements WHERE query ^@ 'SELECT id' OFFSET 0) s,
                   pg_stride_compare(query, 1, params => %s, prepared => %s) c"""
    assert count > 0
    for prepared in (False, True):
        assert rows(module_db, call, [params, prepared]) == [(count, True)]


@pytest.mark.parametrize(
    "query",
    ["SELECT DISTINCT ON (abs(id)) $1::int FROM t", "SELECT 1 OPERATOR(pg_catalog.=) $1"],
)
def test_a_parameter_after_a_bracket_stays_one(module_db, query):
    """A bad literal would fail where it stands in the statement."""
    with pytest.raises(errors.InvalidTextRepresentation) as caught:
        compare(module_db, query, params=["x"])
    assert caught.value.diag.internal_position is None


def test_a_value_that_becomes_a_literal_is_quoted(module_db):
    for text in ("x' || 'y", "x\\"):
        with pytest.raises(errors.InvalidDatetimeFormat) as caught:
            compare(module_db, "SELECT interval $1", params=[text])
        assert f'"{text}"' in caught.value.diag.message_primary


@pytest.mark.parametrize("options", [{}, {"params": None}, {"params": ["1"]}])
def test_missing_value_says_what_to_do(module_db, options):
    with pytest.raises(errors.UndefinedParameter, match=r"no parameter \$2") as caught:
        compare(module_db, "SELECT * FROM t WHERE id = $2 AND a = $1", **options)
    assert "params => ARRAY[" in caught.value.diag.message_hint


@either_way
@pytest.mark.parametrize(
    ("query", "params", "message"),
    [
        ("SELECT $1::int", ["1", "2"], r"no use for the value of \$2"),
        ("SELECT 1", ["1"], r"no use for the value of \$1"),
        ("SELECT $0", ["1"], r"no parameter \$0"),
        ("SELECT $1::int, $2::int", [["1"], ["2"]], "one dimension"),
        ("SELECT $1::int", ["x"], "invalid input syntax for type integer"),
        ("SELECT $1 IS NULL", ["1"], r"data type of parameter \$1"),
        ("SELECT $1::information_schema.cardinal_number", ["-1"], "violates check constraint"),
        ("SELECT $1, 'open", ["1"], "unterminated quoted string"),
    ],
)
def test_bad_values(module_db, query, params, message, prepared):
    with pytest.raises(psycopg.Error, match=message):
        compare(module_db, query, params=params, prepared=prepared)


@either_way
@pytest.mark.parametrize("output", ["count($1)", "concat(name, $1)", "generate_series($1, $1)"])
def test_value_of_unknown_type_says_what_to_do(module_db, output, prepared):
    with pytest.raises((errors.IndeterminateDatatype, errors.AmbiguousFunction)) as caught:
        compare(module_db, f"SELECT {output} FROM t", params=["1"], prepared=prepared)
    assert "$1::int" in caught.value.diag.message_hint


def test_write_sees_what_the_calling_statement_changed(db):
    db.execute("CREATE TABLE p AS SELECT g AS id, 0 AS v FROM generate_series(1, 9) g")
    inner = "SELECT rows FROM pg_stride_compare('UPDATE p SET v = 9 WHERE id < 5', writes => true)"
    assert rows(db, f"UPDATE p SET v = 1 WHERE id < 3 RETURNING ({inner})") == [(4,), (4,)]
    assert rows(db, "SELECT sum(v) FROM p") == [(2,)]


def test_warns_if_not_preloaded(make_server):
    with make_server(preload=False).connect() as db:
        notices = collect_notices(db, lambda new: new.message_primary)
        db.execute("SELECT pg_stride_compare('SELECT 1')")
        assert notices == ["pg_stride is not preloaded"]


@pytest.mark.parametrize("flag", ["prepared", "writes"])
def test_null_flag(module_db, flag):
    with pytest.raises(errors.NullValueNotAllowed, match=flag):
        compare(module_db, "SELECT 1", **{flag: None})


@pytest.mark.parametrize(
    ("query", "params"),
    [
        ("SELECT * FROM t WHERE id = $1 AND planned()", ["7"]),
        ("SELECT * FROM t WHERE a IN ($1, $2) AND planned() ORDER BY at LIMIT 5", ["1", "2"]),
    ],
    ids=["lookup", "feed"],
)
def test_only_an_unprepared_statement_is_planned_at_each_run(module_db, query, params):
    module_db.execute("SET plan_cache_mode = force_generic_plan")
    plans = collect_notices(module_db)
    compare(module_db, query, 20, params=params, prepared=True)
    assert sorted(plans) == ["planned with off", "planned with on"]
    plans.clear()
    compare(module_db, query, 20, params=params)
    assert plans.count("planned with off") == plans.count("planned with on") == 21


def test_prepared_is_timed_past_its_custom_plans(module_db):
    query = "SELECT name FROM t WHERE id = $1 AND planned()"
    plans = collect_notices(module_db)
    assert "short_statements" in compare(module_db, query, params=["7"], prepared=True)["features"]
    assert plans.count("planned with off") == plans.count("planned with on") == 6
    assert "short_statements" not in compare(module_db, query, 20, params=["7"])["features"]


def test_planning_is_timed_unless_the_plan_is_cached(module_db):
    module_db.execute("""CREATE FUNCTION pg_temp.slow() RETURNS int IMMUTABLE LANGUAGE plpgsql
                         AS 'BEGIN PERFORM pg_sleep(0.1); RETURN 1; END'""")
    for prepared in (False, True):
        report = compare(
            module_db, "SELECT pg_temp.slow()", 3 if prepared else 1, prepared=prepared
        )
        assert (report["stock_ms"] < 100, report["stride_ms"] < 100) == (prepared, prepared)


def test_prepared_finds_different_rows_and_orders(module_db):
    flipped = f"CASE WHEN {ON} THEN id ELSE -id END"
    for query, same in {
        f"SELECT {flipped} FROM t WHERE id < $1": False,
        f"SELECT id FROM (SELECT id FROM t WHERE id < $1 ORDER BY {flipped}) s": True,
        "SELECT name FROM t WHERE id < $1 ORDER BY a, name, b": True,
    }.items():
        assert compare(module_db, query, params=["30"], prepared=True)["same_result"] == same


@pytest.mark.parametrize(
    ("late", "error"),
    [
        ("id > 0", ()),
        ("1 / (id - id) = 0", errors.DivisionByZero),
        ("pg_cancel_backend(pg_backend_pid()) AND pg_sleep(60) IS NULL", errors.QueryCanceled),
    ],
    ids=["success", "error", "cancel"],
)
def test_prepared_leaves_no_plan_or_lock(module_db, late, error):
    db = module_db
    db.execute("ALTER SEQUENCE calls RESTART")
    query = f"SELECT 'tried' FROM t WHERE id = $1 AND (nextval('calls') < 16 OR {late})"
    with db.transaction():
        with suppress(error), db.transaction():
            compare(db, query, 3, params=["7"], prepared=True, writes=True)
        assert value(db, "SELECT last_value FROM calls") == (16 if error else 20)
        locks = "SELECT FROM pg_locks WHERE relation IN ('t'::regclass, 't_pkey'::regclass)"
        assert rows(db, locks) == []
    compare(db, "SELECT 'tried' FROM t WHERE id = $1", params=["7"], prepared=True)
    left = """SELECT name FROM pg_backend_memory_contexts
              WHERE ident ^@ 'SELECT ''tried' OR ident = 'kept by pg_stride'"""
    assert rows(db, left) == []
    assert rows(db, "TABLE pg_prepared_statements") == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("DROP INDEX changing_id_idx", None),
        ("ALTER TABLE changing ALTER hidden TYPE oid", None),
        ("ALTER TABLE changing ALTER shown TYPE oid", "must not change result type"),
        ("DROP TABLE changing", "does not exist"),
    ],
)
def test_table_changes_between_prepared_runs(server, module_database, module_db, change, message):
    db = module_db
    db.execute("""DROP TABLE IF EXISTS changing; ALTER SEQUENCE calls RESTART;
                  CREATE TABLE changing AS SELECT id, a AS shown, b AS hidden FROM t;
                  CREATE INDEX ON changing (id); ANALYZE changing""")
    pause = "CASE WHEN nextval('calls') = 16 THEN pg_advisory_xact_lock(1)::text ELSE '' END"
    query = f"SELECT shown, {pause} FROM changing WHERE id = $1 ORDER BY shown, hidden"
    options = {"params": ["7"], "prepared": True, "writes": True}
    with server.connect(module_database) as trier, server.connect(module_database) as changer:
        db.execute("SELECT pg_advisory_lock(1)")
        with in_background(lambda: compare(trier, query, 5, **options)) as trial:
            assert waits_for(db, trier, trial) == "advisory"
            with in_background(changer.execute, change) as changed:
                assert waits_for(db, changer, changed) == "relation"
                db.execute("SELECT pg_advisory_unlock(1)")
                changed.result()
        if message:
            with pytest.raises(psycopg.Error, match=message):
                trial.result()
        else:
            assert (trial.result()["rows"], trial.result()["same_result"]) == (1, True)


WRITES = {
    "INSERT INTO t (id) VALUES (-$1::int), (0)": 2,
    "INSERT INTO t (id) VALUES ($1) ON CONFLICT (id) DO UPDATE SET a = t.a + 1 RETURNING a": 1,
    "UPDATE t SET a = a + 1 WHERE id < $1 RETURNING *": 6,
    "UPDATE t SET a = 0 WHERE id = -$1::int": 0,
    "DELETE FROM t WHERE id <= $1": 7,
    "MERGE INTO t USING (SELECT $1::int AS id) s ON t.id = s.id WHEN MATCHED THEN DELETE": 1,
    "WITH d AS (DELETE FROM t WHERE id < $1 RETURNING id) SELECT * FROM d ORDER BY id": 6,
    "SELECT name FROM t WHERE id < $1 ORDER BY a FOR UPDATE": 6,
    "SELECT write_log() FROM t WHERE id = $1": 1,
}


@either_way
@pytest.mark.parametrize("query", WRITES)
def test_write_needs_the_flag_and_is_rolled_back(module_db, query, prepared):
    db = module_db
    before = rows(db, CONTENTS)
    notices = collect_notices(db, lambda notice: (notice.severity, notice.message_primary))
    with pytest.raises(errors.ReadOnlySqlTransaction):
        compare(db, query, params=["7"], prepared=prepared)
    assert notices == []
    assert_rows(db, query, WRITES[query], params=["7"], prepared=prepared, writes=True)
    assert notices == [("WARNING", "each run is rolled back, but sequences still advance")]
    assert rows(db, CONTENTS) == before


def test_refusal_names_the_flag(module_db):
    with pytest.raises(errors.ReadOnlySqlTransaction) as caught:
        compare(module_db, "DELETE FROM t")
    assert "writes => true" in caught.value.diag.message_hint


@either_way
@pytest.mark.parametrize(
    "query", ["TRUNCATE t", "COMMIT", "SELECT * INTO u FROM t", "DO 'BEGIN END'", "EXPLAIN TABLE t"]
)
def test_the_flag_allows_no_utility(module_db, query, prepared):
    with pytest.raises(errors.FeatureNotSupported, match="accepts only SELECT, INSERT"):
        compare(module_db, query, prepared=prepared, writes=True)


def test_sequences_advance(module_db):
    before = value(module_db, "SELECT nextval('log_id_seq')")
    assert_rows(module_db, "INSERT INTO log DEFAULT VALUES", 1, runs=3, writes=True)
    assert value(module_db, "SELECT nextval('log_id_seq')") == before + 9


@either_way
def test_returned_and_counted_rows_are_compared(module_db, prepared):
    for query in (
        f"UPDATE t SET a = {ON}::int WHERE id = 1 RETURNING a",
        f"DELETE FROM t WHERE id = 1 AND {ON}",
    ):
        assert not compare(module_db, query, prepared=prepared, writes=True)["same_result"]


@either_way
@pytest.mark.parametrize(
    ("rule", "returning", "count"),
    [
        ("ALSO DELETE FROM log WHERE id = new.id", "RETURNING id", 1),
        ("INSTEAD INSERT INTO log VALUES (new.id) RETURNING log.id", "RETURNING id", 1),
        ("INSTEAD DELETE FROM t WHERE id < new.id", "", 0),
        ("ALSO NOTIFY ruled", "", 1),
        ("INSTEAD NOTIFY ruled", "", 0),
        ("INSTEAD NOTHING", "", 0),
    ],
)
def test_rules(module_db, rule, returning, count, prepared):
    db = module_db
    with db.transaction(force_rollback=True):
        db.execute(f"CREATE TABLE ruled (id int); CREATE RULE r AS ON INSERT TO ruled DO {rule}")
        before = rows(db, CONTENTS)
        query = f"INSERT INTO ruled VALUES ($1) {returning}"
        assert_rows(db, query, count, params=["7"], prepared=prepared, writes=True)
        assert (rows(db, CONTENTS), rows(db, "TABLE ruled")) == (before, [])


def test_triggers_fire_unless_deferred(db):
    db.execute("""
        CREATE TABLE t (id int); CREATE TABLE audit (name name);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN INSERT INTO audit VALUES (TG_NAME); RAISE NOTICE '%', TG_NAME; RETURN NEW; END $$;
        CREATE TRIGGER early BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION note();
        CREATE TRIGGER late AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION note();
        CREATE CONSTRAINT TRIGGER deferred AFTER INSERT ON t INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION note()""")
    notices = collect_notices(db)
    assert_rows(db, "INSERT INTO t VALUES (1)", 1, writes=True)
    assert notices[1:] == ["early", "late"] * 4
    assert rows(db, "TABLE audit") == []


def test_callers_work_survives_and_rows_are_unlocked(server, module_database, module_db):
    db = module_db
    with db.transaction(force_rollback=True), server.connect(module_database) as other:
        db.execute("INSERT INTO log VALUES (-1, 'mine')")
        assert_rows(db, "DELETE FROM log", 1, writes=True)
        assert_rows(db, "UPDATE t SET a = 0 WHERE id = 1", 1, writes=True)
        assert rows(db, "TABLE log") == [(-1, "mine")]
        other.execute("SELECT FROM t WHERE id = 1 FOR UPDATE NOWAIT")


@pytest.mark.parametrize(
    ("restriction", "error"),
    [
        ("SET TRANSACTION READ ONLY", errors.ReadOnlySqlTransaction),
        ("SET LOCAL ROLE pg_read_all_data", errors.InsufficientPrivilege),
    ],
)
def test_the_flag_grants_nothing(module_db, restriction, error):
    with pytest.raises(error), module_db.transaction():
        module_db.execute(restriction)
        compare(module_db, "DELETE FROM t", writes=True)


def test_standby(server, module_database, make_server):
    with make_server(standby_of=server).connect(module_database) as db:
        for writes in (False, True):
            query = "SELECT * FROM t WHERE id = $1"
            assert_rows(db, query, 1, params=["7"], prepared=True, writes=writes)
        with pytest.raises(errors.ReadOnlySqlTransaction):
            compare(db, "DELETE FROM t", writes=True)

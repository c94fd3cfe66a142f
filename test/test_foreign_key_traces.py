"""Probes leave no trace in the catalogs, the statistics or memory, and need no extension."""

import re

import pytest
from psycopg.errors import ForeignKeyViolation

from support.foreign_keys import (
    DEFERRED,
    VIOLATION,
    assert_like_stock,
    checks,
    copy,
    insert,
    tables,
)
from support.hooks import need_assertions
from support.queries import collect_notices, first_column, rows, value
from support.waiting import wait_until

DROP, CREATE = "DROP EXTENSION pg_stride", "CREATE EXTENSION pg_stride SCHEMA public"
DESCRIPTION = "SELECT shobj_description(oid, 'pg_database') FROM pg_database WHERE oid = 1"

# A leak of the smallest allocation in each check is several times this.
SLACK = 32 * 1024
MEMORY = "SELECT sum(used_bytes) FROM pg_backend_memory_contexts WHERE name <> 'AfterTriggerEvents'"


def test_catalogs_and_dump_are_unchanged(db, server, database):
    def state():
        dump = server.client("pg_dump", "--schema-only", database)
        triggers = "SELECT xmin::text, t::text, pg_get_triggerdef(oid) FROM pg_trigger t"
        # Recent versions fence a dump with a random key.
        return re.sub(r"\\(un)?restrict .*", "", dump), rows(db, triggers)

    db.execute(tables())
    before = state()
    db.execute(insert(1, 2))
    assert checks(db) == (2, 0)
    assert state() == before


def test_ddl_copies_and_changes_stocks_triggers(module_db):
    setup = f"""{tables()}
        CREATE TABLE whole (k int REFERENCES parent, note text) PARTITION BY LIST (k)"""
    functions = "SELECT tgrelid::regclass::text, tgfoid, tgdeferrable FROM pg_trigger ORDER BY 1, 2"
    assert_like_stock(
        module_db,
        setup,
        *(insert(1), "ALTER TABLE child ALTER CONSTRAINT child_k_fkey DEFERRABLE", functions),
        *(insert(2), "ALTER TABLE child ALTER CONSTRAINT child_k_fkey NOT DEFERRABLE"),
        *(insert(3), "ALTER TABLE whole ATTACH PARTITION child DEFAULT", functions),
        *(insert(4), "ALTER TABLE whole DETACH PARTITION child", functions, insert(99)),
        checks=(4, 1),
        errors=[VIOLATION],
    )


def test_extension_is_dropped_before_the_insert(module_db):
    steps = [insert(1), DROP, insert(2), copy(3, 99), f"b: {insert(4)}", CREATE]
    assert_like_stock(module_db, tables(), *steps, checks=(4, 1), errors=[VIOLATION])


@pytest.mark.parametrize("session", ["", "b: "], ids=["same-session", "other-session"])
def test_extension_is_dropped_before_the_commit(module_db, session):
    steps = ["BEGIN", insert(1, 2), session + DROP, "COMMIT", CREATE]
    assert_like_stock(module_db, tables(DEFERRED), *steps, checks=(2, 0))


def test_extension_is_dropped_during_copy(db, connect):
    db.execute(tables())
    with (
        pytest.raises(ForeignKeyViolation),
        connect().cursor().copy("COPY child (k) FROM STDIN") as stream,
    ):
        stream.write("1\n")
        wait_until(lambda: rows(db, "SELECT 1 FROM pg_stat_progress_copy"))
        db.execute(DROP)
        stream.write("2\n99\n")
    db.execute(CREATE)
    assert checks(db) == (2, 1)


def test_database_that_never_had_the_extension(server):
    with server.connect() as db, db.transaction(force_rollback=True):
        db.execute(f"{tables()} {insert(1, 2)}")
        db.execute(CREATE)
        assert checks(db) == (2, 0)


def test_load_without_preloading(make_server):
    server = make_server(preload=False)
    with server.connect() as db:
        db.execute(f"{tables(DEFERRED)} {DESCRIPTION}")
        db.execute(f"BEGIN; {insert(1)}; LOAD 'pg_stride'; {insert(2)}; COMMIT")
        assert checks(db) == (2, 0)
        with pytest.raises(ForeignKeyViolation):
            db.execute(insert(3, 99))
        assert checks(db) == (3, 1)


def test_borrowed_function_still_works(db, server, database):
    db.execute(f"{tables()} COMMENT ON DATABASE {database} IS 'a remark'")
    listing = server.client("psql", "-X", "-d", database, "-c", insert(1), "-c", r"\l+")
    assert "a remark" in listing
    described = f"""
        INSERT INTO child SELECT k, shobj_description(d.oid, 'pg_database')
        FROM parent, pg_database d WHERE datname = '{database}' RETURNING note"""
    assert first_column(db, described) == ["a remark"] * 9
    assert value(db, "SELECT shobj_description(NULL, 'pg_database')") is None
    assert checks(db) == (10, 0)


def test_explain_names_the_constraint(module_db):
    options = "ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF, BUFFERS OFF"
    assert_like_stock(module_db, tables(), f"EXPLAIN ({options}) {insert(1, 2)}", checks=(2, 0))


@pytest.mark.parametrize("write", [insert, copy])
def test_no_function_call_is_tracked(module_db, write):
    calls = "SELECT pg_stat_get_xact_function_calls('shobj_description'::regproc)"
    steps = ["SET track_functions = 'all'", "BEGIN", write(1, 2), calls, "COMMIT"]
    assert_like_stock(module_db, tables(), *steps, checks=(2, 0))


def test_borrowed_function_needs_no_privilege(module_db):
    setup = f"""{tables()}
        GRANT USAGE ON SCHEMA s TO pg_monitor;
        GRANT INSERT ON child TO pg_monitor"""
    revoke = "REVOKE EXECUTE ON FUNCTION shobj_description FROM PUBLIC"
    steps = ["BEGIN", revoke, "SET LOCAL ROLE pg_monitor", insert(1), DESCRIPTION, "ROLLBACK"]
    assert_like_stock(module_db, setup, *steps, checks=(1, 0), errors=["42501"])


def test_caches_are_discarded_at_every_chance(module_db):
    need_assertions(module_db)
    steps = ["SET debug_discard_caches = 1", insert(1, 1, 1, 99), copy(2)]
    ours = assert_like_stock(module_db, tables(), *steps, checks=None, errors=[VIOLATION])
    # COPY finds its trigger rebuilt, and so may be stock's.
    assert ours.checks in ((3, 1), (4, 1))


@pytest.mark.parametrize("options", ["", DEFERRED], ids=["immediate", "deferred"])
def test_memory_is_flat_within_a_statement(db, options):
    # The table of remembered keys has its final size by the first measurement.
    db.execute(f"""
        CREATE TABLE parent AS SELECT generate_series(1, 20000)::text AS k;
        ALTER TABLE parent ADD PRIMARY KEY (k);
        CREATE TABLE child (k text REFERENCES parent {options});
        CREATE FUNCTION measure() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN RAISE NOTICE '%', ({MEMORY}); RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER z AFTER INSERT ON child {options} FOR EACH ROW
            WHEN (NEW.k IN ('1', '5000', '20000')) EXECUTE FUNCTION measure()""")
    sizes = collect_notices(db, lambda notice: int(notice.message_primary))
    db.execute("INSERT INTO child SELECT generate_series(1, 20000)")
    assert checks(db) == (20000, 0)
    assert sizes[2] - sizes[1] < SLACK


def test_memory_is_flat_over_statements(db):
    db.execute(tables())
    sizes = collect_notices(db, lambda notice: int(notice.message_primary))
    db.execute(f"""DO $$ BEGIN FOR n IN 1..5000 LOOP
        {insert(1, 2, 3)};
        IF n IN (1, 500, 5000) THEN RAISE NOTICE '%', ({MEMORY}); END IF;
    END LOOP; END $$""")
    assert checks(db) == (15000, 0)
    assert sizes[2] - sizes[1] < SLACK

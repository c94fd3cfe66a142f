"""Every kind of plan for partitions beside TimescaleDB, alone and joined with hypertables."""

import pytest

from support import plan_kinds
from support.neighbours import LOAD_ORDERS, require_installed, server_beside
from support.plan_kinds import ALONE, JOINED, STATEMENTS, each_of, observe, run_all
from support.settings import STOCK, set_all

# Without workers, no job changes a table or reports anywhere.
OPTIONS = {"timescaledb.telemetry_level": "off", "timescaledb.max_background_workers": 0}

# Each schema has hypertables that hide some of the tables in public. The numbers are chunk widths.
HYPERTABLES = {
    "partners": {"picks": "'k', 200", "every_key": "'k', 200"},
    "subjects": {"parted": "'k', 10", "events": "'at', interval '1 day'"},
}


@pytest.fixture(scope="module", params=LOAD_ORDERS)
def shared_server(request, postgres):
    require_installed(request.config, "timescaledb")
    with server_beside(postgres, "timescaledb", request.param, OPTIONS) as running:
        yield running


@pytest.fixture(scope="module", autouse=True)
def tables(shared_server, module_database):
    with shared_server.connect(module_database) as db:
        db.execute("CREATE EXTENSION timescaledb")
        plan_kinds.create_tables(db)
        for schema, ranges in HYPERTABLES.items():
            db.execute(f"CREATE SCHEMA {schema}")
            for table, chunks in ranges.items():
                db.execute(f"""
                    CREATE TABLE {schema}.{table} (LIKE {table} INCLUDING INDEXES);
                    SELECT create_hypertable('{schema}.{table}', by_range({chunks}));
                    INSERT INTO {schema}.{table} TABLE {table};
                """)
        db.execute("VACUUM ANALYZE")


@each_of(STATEMENTS)
def test_partitioned_table(server, module_database, statement):
    observe(server, module_database, statement)


@each_of(JOINED)
def test_joined_with_a_hypertable(server, module_database, statement):
    observe(server, module_database, statement.with_settings({"search_path": "partners, public"}))


@each_of(ALONE + JOINED)
def test_hypertable(server, module_database, module_db, statement):
    on_hypertables = statement.with_settings({"search_path": "subjects, public"})
    set_all(module_db, STOCK)
    with server.connect(module_database) as db:
        assert run_all(db, on_hypertables) == run_all(module_db, statement)

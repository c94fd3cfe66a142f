"""Every kind of plan for partitions beside Citus, on local and on distributed tables.

The server is its own worker, so the shards' plans are ours too.
"""

from dataclasses import replace

import pytest

from support import plan_kinds
from support.neighbours import BEFORE, require_installed, server_beside
from support.plan_kinds import (
    ALONE,
    JOINED,
    STATEMENTS,
    assert_planned_as,
    each_of,
    last_plan,
    observe,
    run_all,
)
from support.settings import STOCK, set_all
from tools.server import PORT

OPTIONS = {
    "citus.enable_statistics_collection": "off",
    "citus.node_conninfo": "sslmode=disable",
    # The shards' connections need app.k too.
    "citus.propagate_set_commands": "local",
    "citus.shard_count": 2,
    "max_locks_per_transaction": 256,
}


@pytest.fixture(scope="module")
def shared_server(request, postgres):
    """Citus refuses to be loaded after another library that has hooks."""
    require_installed(request.config, "citus")
    with server_beside(postgres, "citus", BEFORE, OPTIONS) as running:
        # Once the extension exists, Citus would otherwise look for itself on localhost.
        running.restart({"citus.local_hostname": running.directory})
        yield running


@pytest.fixture(scope="module", autouse=True)
def tables(shared_server, module_database):
    """Three schemas have distributed tables that hide some of the local ones in public."""
    with shared_server.connect(module_database) as db:
        db.execute("CREATE EXTENSION citus")
        host = [str(shared_server.directory), PORT]
        db.execute("SELECT citus_set_coordinator_host(%s, %s)", host)
        db.execute("SELECT citus_set_node_property(%s, %s, 'shouldhaveshards', true)", host)
        plan_kinds.create_tables(db)

        db.execute("CREATE SCHEMA partners; CREATE SCHEMA plain; CREATE SCHEMA partitioned")
        copies = ["partners.picks", "partners.every_key", "plain.parted", "plain.events"]
        for copy in copies:
            db.execute(f"CREATE TABLE {copy} (LIKE {copy.split('.')[1]} INCLUDING INDEXES)")
        db.execute("SET search_path = partitioned")
        plan_kinds.create_partitioned_tables(db)
        db.execute("RESET search_path")
        for copy in [*copies, "partitioned.parted", "partitioned.events"]:
            db.execute("SELECT create_distributed_table(%s, 'id')", [copy])
            db.execute(f"INSERT INTO {copy} TABLE {copy.split('.')[1]}")
            db.execute(f"VACUUM ANALYZE {copy}")


@pytest.fixture
def assert_local_rows(server, module_database, module_db):
    """A function that checks a statement against stock on local tables, and returns its plan."""

    def check(statement, schemas):
        distributed = statement.with_settings({"search_path": f"{schemas}, public"})
        set_all(module_db, STOCK)
        with server.connect(module_database) as db:
            assert run_all(db, distributed) == run_all(module_db, statement)
            # Citus explains a cached plan's subplans without their locks, which fails an assertion.
            plan = last_plan(db, replace(distributed, kind=plan_kinds.UNCHECKED))
        assert "Custom Scan (Citus" in plan
        return plan

    return check


@each_of(STATEMENTS)
def test_local_table(server, module_database, statement):
    observe(server, module_database, statement)


@each_of(JOINED)
def test_local_table_joined_to_a_distributed_one(assert_local_rows, statement):
    if statement.name == "join-generic":
        pytest.skip("Citus cannot make a generic plan for this join")
    plan = assert_local_rows(statement, "partners")
    # In the others, Citus reads all of the local table or knows the key.
    if statement.name in ("join-sub-select", "join-now"):
        assert_planned_as(statement.kind, plan)


@each_of(ALONE + JOINED)
def test_distributed_table(assert_local_rows, statement):
    assert_local_rows(statement, "plain, partners")


@each_of(ALONE + JOINED)
def test_distributed_partitioned_table(assert_local_rows, statement):
    plan = assert_local_rows(statement, "partitioned, partners")
    # Citus evaluates or rewrites the keys of most others before a shard sees them.
    if statement.name in ("now-select", "latest", "min-max"):
        assert_planned_as(statement.kind, plan)

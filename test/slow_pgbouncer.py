"""The control group behind pgbouncer, which gives a client any connection for each transaction."""

import os
import re
import shutil
import signal
from contextlib import ExitStack, contextmanager

import psycopg
import pytest

from support.neighbours import AFTER, preloading, unpack_debian_packages
from support.queries import rows, value
from support.tables import create_keys
from support.tracking import IN_CONTROL, RESET
from support.waiting import wait_until
from tools.server import PORT, SUPERUSER
from tools.system import run

POOL = 10
POOLER_PORT = PORT + 1
PROBE = "SELECT k FROM t WHERE k = 1234"

# It listens only on a socket beside the server's.
CONFIGURATION = """
[databases]
postgres = host={directory} port={port} user={user}
[pgbouncer]
listen_addr =
listen_port = {pooler_port}
unix_socket_dir = {directory}
pidfile = {directory}/pgbouncer.pid
logfile = {directory}/pgbouncer.log
auth_type = any
admin_users = {user}
pool_mode = transaction
default_pool_size = {pool}
server_round_robin = 1
server_reset_query_always = {resets:d}
"""


@pytest.fixture(scope="module")
def unpacked():
    if not shutil.which("apt-get"):
        pytest.skip("pgbouncer is taken from Debian's package")
    needs = run("apt-cache", "depends", "pgbouncer").stdout
    libraries = re.findall(r"Depends: (lib(?:c-ares|cares|event)\S*)", needs)
    return unpack_debian_packages("pgbouncer", *libraries)


@contextmanager
def pooler(unpacked, server, resets):
    """With resets, it sends DISCARD ALL after each transaction."""
    file = server.directory / "pgbouncer.ini"
    file.write_text(
        CONFIGURATION.format(
            directory=server.directory,
            port=PORT,
            user=SUPERUSER,
            pooler_port=POOLER_PORT,
            pool=POOL,
            resets=resets,
        )
    )
    libraries = {"LD_LIBRARY_PATH": ":".join(map(str, unpacked.glob("lib/*-linux-*")))}
    run(unpacked / "sbin/pgbouncer", "--daemon", file, env=libraries, as_server=True)
    pid_file = server.directory / "pgbouncer.pid"
    pid = int(wait_until(lambda: pid_file.exists() and pid_file.read_text()))
    try:
        wait_until((server.directory / f".s.PGSQL.{POOLER_PORT}").exists)
        yield
    finally:
        os.kill(pid, signal.SIGTERM)
        wait_until(lambda: not pid_file.exists())


def connect_through(server, database="postgres"):
    return psycopg.connect(
        host=str(server.directory),
        port=POOLER_PORT,
        dbname=database,
        user=SUPERUSER,
        autocommit=True,
        prepare_threshold=None,
    )


def members_by_pid(server):
    """Take every connection of the pool at once, and ask each."""
    with ExitStack() as stack:
        clients = [stack.enter_context(connect_through(server)) for _ in range(POOL)]
        for client in clients:
            stack.enter_context(client.transaction())
        return {value(db, "SELECT pg_backend_pid()"): value(db, IN_CONTROL) for db in clients}


@pytest.mark.parametrize("resets", [False, True], ids=["plain", "discard-all"])
def test_trial_behind_a_pool(unpacked, make_server, resets):
    server = make_server(preloading("pg_stat_statements", AFTER))
    with server.connect() as admin, pooler(unpacked, server, resets):
        admin.execute("CREATE EXTENSION pg_stat_statements")
        create_keys(admin, "t", 20000)
        older = members_by_pid(server)

        admin.execute("ALTER SYSTEM SET pg_stride.track_statements = on")
        admin.execute("ALTER SYSTEM SET pg_stride.control_fraction = 0.2")
        admin.execute("SELECT pg_reload_conf()")
        wait_until(lambda: value(admin, "SHOW pg_stride.control_fraction") == "0.2")
        assert members_by_pid(server) == older == dict.fromkeys(older, False)

        with connect_through(server, "pgbouncer") as console:
            console.execute("RECONNECT")
        alive = "SELECT FROM pg_stat_activity WHERE pid = ANY (%s)"
        wait_until(lambda: not rows(admin, alive, [list(older)]))
        members = members_by_pid(server)
        assert 1 <= sum(members.values()) <= 3

        admin.execute(f"{RESET}; SELECT pg_stride_reset()")
        for protocol in ("simple", "extended"):
            options = [f"--port={POOLER_PORT}", f"--protocol={protocol}", "--no-vacuum", "--file=-"]
            server.client("pgbench", *options, "--client=4", "--transactions=250", stdin=PROBE)
        assert members_by_pid(server) == members

        ((calls, control_calls, all_calls, features, low, high),) = rows(
            admin,
            """SELECT s.calls, control_calls, p.calls, features, speedup_low, speedup_high
               FROM pg_stat_stride_statements s
               JOIN pg_stat_statements p USING (userid, dbid, queryid)
               WHERE query ^@ 'SELECT k FROM t'""",
        )
        assert calls + control_calls == all_calls == 2000
        assert 100 < control_calls < 800
        assert "index_scan" in features
        assert 0 < low < high
        assert value(admin, "SELECT scans FROM pg_stat_stride WHERE relname = 't'") == calls

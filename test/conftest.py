"""Fixtures: the staged build, servers and databases. docs/contributing.md lists them."""

import itertools
import re
from contextlib import ExitStack

import hypothesis
import pytest

from support.settings import force_probes
from support.written import quiet_server
from tools import postgres as installations
from tools.server import throwaway_server, unstarted_server
from tools.stage import stage
from tools.system import HarnessError, forget_foreign_environment

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")

# Autovacuum would change plans and visibility maps behind a test's back.
TEST_SETTINGS = {"autovacuum": "off", "max_prepared_transactions": 2}
TROUBLE = re.compile(r"TRAP:|PANIC:|terminated by signal|resource was not closed|\w+ leak\b")

database_numbers = itertools.count()


def pytest_addoption(parser):
    parser.addoption("--pg", help="18, 18-assert or the path of a pg_config")


@pytest.fixture(scope="session")
def postgres(request):
    """The PostgreSQL under test, with this checkout's pg_stride installed."""
    return request.config.staged


def pytest_sessionstart(session):
    """Fetch and build before any test's time limit starts to run."""
    forget_foreign_environment()
    try:
        session.config.staged = stage(installations.get(session.config.getoption("--pg")))
    except HarnessError as error:
        pytest.exit(str(error), returncode=2)


def pytest_report_header(config):
    assertions = ", with assertions" if config.staged.has_assertions else ""
    return f"{config.staged.version}{assertions}"


@pytest.fixture(scope="session")
def shared_server(postgres):
    with throwaway_server(postgres, TEST_SETTINGS) as running:
        yield running


@pytest.fixture
def server(shared_server):
    """The preloaded server that tests share. A crash or a leak in its log fails the test."""
    start = shared_server.log.stat().st_size
    yield shared_server
    with shared_server.log.open(errors="replace") as log:
        log.seek(start)
        written = log.read()
    if TROUBLE.search(written):
        shared_server.restart(mode="immediate")
        pytest.fail(f"the server's log shows trouble:\n{written[-6000:]}", pytrace=False)


def fresh_database(server):
    name = f"test_{next(database_numbers)}"
    with server.connect() as connection:
        connection.execute(f"CREATE DATABASE {name} STRATEGY file_copy")
    with server.connect(name) as connection:
        connection.execute("CREATE EXTENSION pg_stride")
    yield name
    with server.connect() as connection:
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def database(server):
    """The name of a new database with the extension created."""
    yield from fresh_database(server)


@pytest.fixture
def connect(server, database):
    """A function that opens another connection to the test's database."""
    with ExitStack() as cleanup:

        def open_connection(**options):
            connection = server.connect(database, **options)
            cleanup.callback(connection.close)
            return connection

        yield open_connection


@pytest.fixture
def db(connect):
    """An autocommit connection to the test's database."""
    return connect()


@pytest.fixture
def reader(connect):
    """A second connection, which reads through plain index scans."""
    connection = connect()
    force_probes(connection)
    return connection


@pytest.fixture(scope="module")
def module_database(shared_server):
    """Like database, but one for all tests of a file, for data that is slow to load."""
    yield from fresh_database(shared_server)


@pytest.fixture(scope="module")
def load_module(shared_server, module_database):
    """A function that runs a script in module_database, and then VACUUM ANALYZE."""

    def load(script):
        with shared_server.connect(module_database) as connection:
            connection.execute(script)
            connection.execute("VACUUM ANALYZE")

    return load


@pytest.fixture
def module_db(server, module_database):
    """A new connection to module_database."""
    with server.connect(module_database) as connection:
        yield connection


@pytest.fixture
def make_server(postgres):
    """A function that starts a server of the test's own, or a standby of one.

    The extension is created in the database "postgres".
    """
    with ExitStack() as cleanup:

        def start(settings=None, *, preload=True, standby_of=None, initdb=()):
            inherited = standby_of.settings if standby_of else TEST_SETTINGS
            library = {} if preload else {"shared_preload_libraries": ""}
            chosen = {**inherited, **library, **(settings or {})}
            new = cleanup.enter_context(unstarted_server(postgres, chosen))
            if standby_of:
                new.clone_as_standby_of(standby_of)
                new.start()
                return new
            new.initdb(*initdb)
            new.start()
            with new.connect() as connection:
                connection.execute("CREATE EXTENSION pg_stride")
            return new

        yield start


@pytest.fixture(scope="module")
def quiet(postgres):
    """A server for one file, on which pages and WAL can be compared with stock's."""
    with quiet_server(postgres) as server:
        yield server

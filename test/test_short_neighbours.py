"""Other extensions see every execution of a short statement, whichever is loaded first."""

import re

import pytest

from support.hook_trace import built_hook_trace
from support.neighbours import AFTER, LOAD_ORDERS, server_beside
from support.queries import collect_notices, rows
from support.settings import STOCK, set_all
from support.short import GENERIC_INDEX_SCANS, TABLE, kept_executors, resumptions

PREPARE = """
    PREPARE q AS SELECT abs(v) + 1, nullif(v, 0) FROM t
    WHERE k >= abs($1::int) AND v IN (10, 20, 30, 40, 50, 60, 70, 80, 90) AND note <> ''
    ORDER BY k LIMIT $2::int8 + 1"""
CALLS = [f"EXECUTE q({k}, {k % 3})" for k in range(1, 6)]
CALLS += ["SELECT f(g) FROM generate_series(1, 5) g"]
RESUMED = 3 + 3


@pytest.fixture(scope="module")
def library(postgres):
    with built_hook_trace(postgres) as built:
        yield built


@pytest.fixture(scope="module", params=LOAD_ORDERS)
def order(request):
    return request.param


@pytest.fixture(scope="module")
def shared_server(postgres, library, order):
    libraries = f"pg_stat_statements,auto_explain,{library}"
    with server_beside(postgres, libraries, order) as running:
        yield running


@pytest.fixture(scope="module", autouse=True)
def tables(load_module):
    load_module(f"""
        CREATE EXTENSION pg_stat_statements; {TABLE}
        CREATE FUNCTION f(key int) RETURNS int LANGUAGE plpgsql
            AS 'DECLARE r int; BEGIN SELECT k INTO r FROM t WHERE k = key; RETURN r; END'""")


@pytest.fixture
def compare(server, module_database, order):
    """A function that runs a script with stock and with us, and returns the same notices."""

    def run(script, chosen, resumed):
        with server.connect(module_database) as db:
            set_all(db, {**GENERIC_INDEX_SCANS, **chosen})
            db.execute(f"SELECT pg_stat_statements_reset(); {PREPARE}")
            before, notices = resumptions(db), collect_notices(db)
            answers = [db.execute(statement) for statement in script]
            seen = [cursor.description and cursor.fetchall() for cursor in answers], notices.copy()
            assert resumptions(db) - before == resumed
            return seen

    def both(script, resumed=RESUMED, tidy=str):
        stock_rows, stock_notices = run(script, STOCK, 0)
        our_rows, notices = run(script, {}, resumed if order == AFTER else 0)
        assert our_rows == stock_rows
        assert [*map(tidy, notices)] == [*map(tidy, stock_notices)]
        return our_rows, notices

    return both


def test_view_names_the_load_order(module_db, order):
    set_all(module_db, GENERIC_INDEX_SCANS)
    module_db.execute("SELECT f(g) FROM generate_series(1, 5) g")
    verdicts = """
        SELECT short_statements, why_not_short_statements FROM pg_stride_indexes
        WHERE indexrelid = 't_k'::regclass"""
    ((served, reason),) = rows(module_db, verdicts)
    assert served == kept_executors(module_db) == (order == AFTER)
    assert served or "put pg_stride first in shared_preload_libraries" in reason


def test_pg_stat_statements(compare):
    entries = """
        SELECT query, toplevel, calls, rows FROM pg_stat_statements
        WHERE query LIKE '%FROM t%' AND query NOT LIKE '%pg_stat%' ORDER BY 1, 2"""
    answers, _ = compare(["SET pg_stat_statements.track = 'all'", *CALLS, entries])
    assert [entry[2:] for entry in answers[-1]] == [(5, 11), (5, 5)]


def without_times(notice):
    return re.sub(r"duration: \S+", "", notice)


EXPLAINING = """
    SET auto_explain.log_level = notice; SET auto_explain.log_nested_statements = on;
    SET auto_explain.log_verbose = on; SET auto_explain.log_timing = off;
    SET auto_explain.log_min_duration = 0"""


def test_auto_explain(compare):
    _, notices = compare([EXPLAINING, *CALLS], tidy=without_times)
    assert sum("using t_k" in notice for notice in notices) == 10


def test_auto_explain_analyzes_a_new_executor(compare):
    analyze = "SET auto_explain.log_analyze = {}".format
    script = [*CALLS, EXPLAINING, analyze("on"), *CALLS, analyze("off"), *CALLS]
    _, notices = compare(script, RESUMED + 10, without_times)
    assert sum("using t_k" in notice and "loops=1" in notice for notice in notices) == 10


def without_addresses(notice):
    return notice.rpartition(" ")[0]


def test_hooks_get_stocks_calls(compare):
    """The first round plans. The second has only the executor's, permission and function hooks."""
    script = [*CALLS, "SET hook_trace.enabled = on", *CALLS]
    _, notices = compare(script, RESUMED + 10, without_addresses)
    events = [notice.split()[1] for notice in notices]
    assert events.count("permissions") == events.count("end") == 11
    assert events.count("function") > 5 * 9


@pytest.mark.parametrize(
    ("addition", "resumed"),
    [("callback", 5), ("wrapper", 5), ("context", 1), ("instrument", 1), ("slot", 1)],
)
def test_extension_adds_to_the_executor(compare, addition, resumed):
    """What it has added is gone by the next execution, with the whole executor if need be."""
    prepared = CALLS[:5]
    script = [
        *prepared,
        f"SET hook_trace.enabled = on; SET hook_trace.addition = {addition}",
        *prepared,
        "RESET hook_trace.addition",
        *prepared,
    ]
    compare(script, 3 + resumed + (5 if resumed == 5 else 4), without_addresses)

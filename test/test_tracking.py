"""pg_stat_stride_statements: what it lists, what a call's time covers, and who sees it."""

import math
import statistics
import time
from contextlib import contextmanager, suppress

import psycopg
import pytest
from psycopg import errors

from support.inserts import copy_in, copy_out
from support.neighbours import LOAD_ORDERS, preloading
from support.queries import rows, value
from support.settings import prefer_parallel_scans
from support.tracking import RESET, TRACK, only_tracked, tracked
from support.waiting import in_background, waits_for
from support.wire import bind, execute, parse, wire

SCHEMA = """
CREATE TABLE t AS SELECT g AS k, 0 AS v FROM generate_series(1, 5000) g;
ALTER TABLE t ADD PRIMARY KEY (k);
CREATE TABLE plain (k int);
CREATE MATERIALIZED VIEW one AS SELECT v FROM t WHERE k = 1;

CREATE FUNCTION look_up(wanted int) RETURNS int LANGUAGE plpgsql
AS 'BEGIN RETURN (SELECT v FROM t WHERE k = wanted); END';
CREATE FUNCTION look_up_in_sql(int) RETURNS int LANGUAGE sql AS 'SELECT v FROM t WHERE k = $1';
CREATE FUNCTION folded(seconds float8) RETURNS int IMMUTABLE LANGUAGE plpgsql
AS 'BEGIN PERFORM pg_sleep(seconds), count(*) FROM plain; RETURN 1; END';
CREATE PROCEDURE commits(seconds float8) LANGUAGE plpgsql
AS 'BEGIN PERFORM pg_sleep(seconds); COMMIT; PERFORM look_up(1); COMMIT; END';
CREATE PROCEDURE naps(float8) LANGUAGE sql AS 'SELECT pg_sleep($1)';

CREATE FUNCTION nap() RETURNS trigger LANGUAGE plpgsql
AS 'BEGIN PERFORM pg_sleep(NEW.seconds), look_up(1), look_up_in_sql(1); RETURN NULL; END';
CREATE TABLE triggered (seconds float8);
CREATE TRIGGER nap AFTER INSERT ON triggered FOR EACH ROW EXECUTE FUNCTION nap();
CREATE TABLE deferred (seconds float8);
CREATE CONSTRAINT TRIGGER nap AFTER INSERT ON deferred INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION nap();
"""

PROBE = "SELECT v FROM t WHERE k = 7"
BY_KEY = "SELECT v FROM t WHERE k = %s"

# In seconds: a time that must be counted, and one that must not, which no stall should reach.
NAP = 0.03
IDLE = 0.3


@pytest.fixture(scope="module", autouse=True)
def _tables(load_module):
    load_module(SCHEMA)


@pytest.fixture
def observer(module_db):
    """A connection that is not tracked."""
    return module_db


@pytest.fixture
def client(server, module_database, observer):
    """A connection that is tracked, starting from an empty view."""
    with server.connect(module_database) as connection:
        connection.execute(TRACK)
        observer.execute(RESET)
        yield connection


def seconds(statement):
    return statement["calls"] * statement["mean_ms"] / 1000


def send_in_every_way(db):
    """Twelve calls of one statement."""
    db.execute(PROBE)
    db.execute(f"{PROBE}; {PROBE}")
    db.execute(PROBE, binary=True)
    with db.transaction():
        db.execute(PROBE)
    for _ in range(4):
        db.execute(PROBE, prepare=True)
    with db.pipeline():
        for _ in range(3):
            db.execute(PROBE)


def test_one_row_however_it_is_sent(client, observer):
    send_in_every_way(client)
    statement = only_tracked(observer)
    (plan,) = value(client, f"EXPLAIN (VERBOSE, FORMAT JSON) {PROBE}")
    assert statement["queryid"] == plan["Query Identifier"]
    assert (statement["calls"], statement["control_calls"]) == (12, 0)
    assert "index_scan" in statement["features"]
    empty = ("control_mean_ms", "speedup", "speedup_low", "speedup_high")
    assert [statement[name] for name in empty] == [None] * 4
    assert statement["conclusive"] is False


@pytest.mark.parametrize("order", LOAD_ORDERS)
def test_joins_to_pg_stat_statements(make_server, order):
    server = make_server(preloading("pg_stat_statements", order))
    with server.connect() as observer, server.connect() as db:
        observer.execute(f"{SCHEMA}; CREATE EXTENSION pg_stat_statements; CREATE ROLE other")
        db.execute(TRACK)
        send_in_every_way(db)
        db.execute("PREPARE q (int) AS SELECT k FROM t WHERE k = $1")
        for key in range(10):
            db.execute(f"EXECUTE q({key})")
            db.execute("UPDATE t SET v = v + 1 WHERE k = %s", [key], prepare=True)
        db.execute("SELECT look_up(1); DO 'BEGIN PERFORM look_up(1); END'")
        db.execute("CALL commits(0)")
        db.execute("CREATE TABLE copied AS TABLE t; REFRESH MATERIALIZED VIEW one")
        copy_in(db, "plain", "1\n")
        copy_out(db, PROBE)
        db.execute("BEGIN; DECLARE c CURSOR FOR TABLE t; FETCH c; FETCH c; COMMIT")
        db.execute("SET ROLE other; SELECT 1; RESET ROLE; SELECT 1")
        joined = rows(
            observer,
            """SELECT split_part(p.query, ' ', 1), s.calls, p.calls
               FROM pg_stat_stride_statements s
               LEFT JOIN pg_stat_statements p USING (userid, dbid, queryid) ORDER BY 1, 2""",
        )
    assert all(ours == theirs for _, ours, theirs in joined), joined
    assert [(verb, calls) for verb, calls, _ in joined] == [
        ("CALL", 1),
        *[("COPY", 1)] * 2,
        ("CREATE", 1),
        ("DECLARE", 1),
        ("DO", 1),
        ("FETCH", 2),
        ("PREPARE", 10),
        ("REFRESH", 1),
        *[("SELECT", 1)] * 3,
        ("SELECT", 12),
        ("UPDATE", 10),
    ]


def test_statement_prepared_before_tracking_began(server, module_database, observer):
    with server.connect(module_database) as db:
        db.execute("PREPARE q AS SELECT k FROM t WHERE k = 1")
        for tracking in ("off", "on"):
            observer.execute(RESET)
            db.execute(f"SET pg_stride.track_statements = {tracking}")
            for key in range(10):
                db.execute(BY_KEY, [key], prepare=True)
                db.execute("EXECUTE q")
    found = tracked(observer)
    assert [statement["calls"] for statement in found] == [10, 10]
    assert all("short_statements" in statement["features"] for statement in found)


@pytest.mark.parametrize(
    "statement",
    [
        f"SELECT pg_sleep({NAP}), look_up(1), look_up_in_sql(2)",
        f"SELECT v FROM t WHERE k = folded({NAP})",
        f"INSERT INTO triggered VALUES ({NAP})",
        f"INSERT INTO triggered VALUES ({NAP}) RETURNING *",
        f"WITH i AS (INSERT INTO triggered VALUES ({NAP})) SELECT 1",
        f"CALL commits({NAP})",
        f"DO 'BEGIN CALL commits({NAP}); END'",
        f"DO 'BEGIN PERFORM look_up(1) / 0; EXCEPTION WHEN OTHERS THEN CALL naps({NAP}); END'",
        f"CREATE TEMP TABLE made AS SELECT pg_sleep({NAP})::text, look_up(1)",
    ],
)
@pytest.mark.parametrize("extended", [False, True], ids=["simple", "extended"])
def test_planning_and_nested_work_count_toward_the_statement(client, observer, statement, extended):
    client.execute(statement, binary=extended)
    found = only_tracked(observer)
    assert found["calls"] == 1
    assert seconds(found) >= NAP
    assert "index_scan" in found["features"]


def test_execute_includes_planning(client, observer):
    client.execute(f"PREPARE q AS SELECT folded({NAP})")
    client.execute("EXECUTE q")
    assert seconds(only_tracked(observer)) >= NAP


@pytest.mark.parametrize("options", [{}, {"prepare": True}], ids=["simple", "prepared"])
def test_waiting_for_a_lock_counts(client, observer, options):
    client.execute(PROBE, **options)
    observer.execute(RESET)
    observer.execute("BEGIN; LOCK t")
    with in_background(lambda: client.execute(PROBE, **options)) as call:
        assert waits_for(observer, client, call) == "relation"
        time.sleep(IDLE / 3)
        observer.execute("COMMIT")
    assert seconds(only_tracked(observer)) >= IDLE / 3


def test_time_between_calls_does_not_count(client, observer):
    with client.transaction():
        client.execute(PROBE, prepare=True)
        time.sleep(IDLE)
        client.execute(PROBE, prepare=True)
    assert seconds(only_tracked(observer)) < IDLE


@pytest.mark.parametrize("pipelined", [False, True], ids=["one-message", "pipeline"])
def test_neighbours_keep_their_own_times_and_features(client, observer, pipelined):
    statements = [f"SELECT pg_sleep({IDLE}) FROM t WHERE k = 1", "SELECT 1", "SELECT 1"]
    if pipelined:
        with client.pipeline():
            for statement in statements:
                client.execute(statement)
    else:
        client.execute(";".join(statements))
    slow, quick = tracked(observer)
    assert seconds(quick) < IDLE <= seconds(slow)
    assert (quick["calls"], quick["features"]) == (2, [])


@pytest.mark.parametrize(
    "text",
    [
        f"SELECT pg_sleep({NAP}) FROM t WHERE k < 4",
        f"UPDATE t SET v = 0 WHERE k < 4 RETURNING pg_sleep({NAP})",
    ],
    ids=["select", "update"],
)
def test_portal_that_is_read_in_parts_is_one_call(server, module_database, observer, text):
    observer.execute(RESET)
    with wire(server, module_database) as send:
        send(parse(TRACK), bind(), execute(), parse("BEGIN"), bind(), execute())
        assert send(parse(text), bind("p"), execute("p", 1)) == 1
        send(parse("SELECT 1"), bind(), execute(), bind(), execute())
        time.sleep(2 * IDLE)
        assert send(execute("p", 1), execute("p")) == 2
        send(parse("COMMIT"), bind(), execute())
    portal, between = tracked(observer)
    assert (portal["calls"], between["calls"], between["features"]) == (1, 2, [])
    assert 3 * NAP <= seconds(portal) < 2 * IDLE


def test_planning_at_bind_counts_but_no_pause_after_it(server, module_database, observer):
    observer.execute(RESET)
    with wire(server, module_database) as send:
        send(parse(TRACK), bind(), execute(), parse("BEGIN"), bind(), execute())
        send(parse(f"SELECT folded({NAP})"), bind("p"))
        time.sleep(IDLE)
        assert send(execute("p")) == 1
    assert NAP <= seconds(only_tracked(observer)) < IDLE


def test_a_commit_is_not_the_next_statements_time(client, observer):
    client.execute(f"BEGIN; INSERT INTO deferred VALUES ({IDLE})")
    observer.execute(RESET)
    client.execute("COMMIT; SELECT 1")
    assert seconds(only_tracked(observer)) < IDLE


def test_cursor_that_runs_at_the_commit_has_no_row_of_its_own(client, observer):
    client.execute(f"DECLARE held CURSOR WITH HOLD FOR {PROBE}")
    assert only_tracked(observer)["calls"] == 1


def test_commit_is_not_counted(client, observer):
    client.execute(f"INSERT INTO deferred VALUES ({IDLE})")
    client.execute("SELECT 1; SELECT 1")
    client.execute("BEGIN; INSERT INTO deferred VALUES (0.0); COMMIT; SELECT 1")
    insert, select = tracked(observer)
    assert (insert["calls"], select["calls"]) == (2, 3)
    assert insert["features"] == select["features"] == []
    assert seconds(insert) + seconds(select) < IDLE


@pytest.mark.parametrize(
    "failing",
    [
        "SELECT 1 / v FROM t WHERE k = 4000",
        "SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(60) FROM t WHERE k = 1",
        "DO 'BEGIN PERFORM 1 / look_up(4000); END'",
        "SELECT folded(0) / 0",
        "INSERT INTO t VALUES (look_up(4000) + 1)",
    ],
)
def test_failed_call_leaves_nothing(client, observer, failing):
    for extended in (False, True):
        with pytest.raises(psycopg.Error):
            client.execute(failing, binary=extended)
        client.execute("SELECT 1", binary=extended)
    statement = only_tracked(observer)
    assert (statement["calls"], statement["features"]) == (2, [])


def test_time_since_a_failure_does_not_count(client, observer):
    with suppress(errors.DivisionByZero):
        client.execute("SELECT 1 / v FROM t WHERE k = 4000")
    time.sleep(IDLE)
    client.execute(PROBE)
    assert seconds(only_tracked(observer)) < IDLE


def test_other_utilities_are_not_listed(client, observer):
    client.execute(f"EXPLAIN {PROBE}; EXPLAIN ANALYZE {PROBE}; SHOW work_mem; ANALYZE plain")
    client.execute("BEGIN; ALTER TABLE plain ADD FOREIGN KEY (k) REFERENCES t; ROLLBACK")
    assert tracked(observer) == []


def test_parallel_workers_add_no_calls(client, observer):
    prefer_parallel_scans(client, workers=2)
    client.execute("SET parallel_leader_participation = off")
    client.execute("SELECT sum(v) FROM t")
    assert only_tracked(observer)["calls"] == 1


@pytest.mark.parametrize(
    "change", ["pg_stride.track_statements", "pg_stride.enabled", "compute_query_id"]
)
def test_nothing_is_recorded_when_off(client, observer, change):
    client.execute(f"SET {change} = off")
    send_in_every_way(client)
    client.execute("CALL commits(0)")
    assert tracked(observer) == []
    client.execute(f"SET {change} = on")
    client.execute("SELECT 1")
    assert only_tracked(observer)["calls"] == 1


def test_concurrent_calls_are_all_counted(server, module_database, observer):
    observer.execute(RESET)
    options = ["--no-vacuum", "--client=4", "--transactions=500", "--protocol=prepared", "--file=-"]
    environment = {"PGOPTIONS": "-c pg_stride.track_statements=on"}
    server.client("pgbench", *options, module_database, stdin=PROBE, env=environment)
    assert only_tracked(observer)["calls"] == 2000


@contextmanager
def as_role(db, role):
    with db.transaction(force_rollback=True):
        db.execute(f"SET LOCAL ROLE {role}")
        yield


def test_who_sees_which_statement_it_is(client, observer):
    for role in ("pg_signal_backend", "pg_checkpoint"):
        client.execute(f"SET ROLE {role}; SELECT 1")
    known = (
        "SELECT userid::regrole::text, queryid IS NOT NULL, calls FROM pg_stat_stride_statements"
    )
    for role, sees in {
        "pg_checkpoint": (True, False),
        "pg_read_all_data": (False, False),
        "pg_read_all_stats": (True, True),
        "pg_monitor": (True, True),
    }.items():
        with as_role(observer, role):
            assert rows(observer, f"{known} ORDER BY 1") == [
                ("pg_checkpoint", sees[0], 1),
                ("pg_signal_backend", sees[1], 1),
            ]


def test_each_database_has_its_own_row(server, client, observer):
    with server.connect() as elsewhere:
        elsewhere.execute(TRACK)
        for db in (client, elsewhere):
            db.execute("SELECT 1")
    distinct = "count(DISTINCT dbid), count(DISTINCT queryid), max(calls)"
    assert rows(observer, f"SELECT {distinct} FROM pg_stat_stride_statements") == [(2, 1, 1)]


@pytest.mark.parametrize("reset", [RESET, "SELECT pg_stride_reset()"])
def test_reset(client, observer, reset):
    client.execute(f"{PROBE}; {PROBE}")
    with pytest.raises(errors.InsufficientPrivilege), as_role(observer, "pg_monitor"):
        observer.execute(reset)
    assert only_tracked(observer)["calls"] == 2
    observer.execute(reset)
    assert tracked(observer) == []
    scans = value(observer, "SELECT scans FROM pg_stat_stride WHERE indexrelname = 't_pkey'")
    assert (scans > 0) == (reset == RESET)
    client.execute(PROBE)
    assert only_tracked(observer)["calls"] == 1


def test_full_table_keeps_what_is_called_and_a_restart_empties_it(make_server):
    server = make_server({"pg_stride.max_statements": 100, "pg_stride.track_statements": "on"})
    with server.connect() as db:
        for width in range(1, 301):
            db.execute(f"SELECT {', '.join(['1'] * width)}; SELECT")
        *rare, frequent = tracked(db)
        assert frequent["calls"] == 300
        # The table is made of whole buckets of 16.
        assert 100 <= len(rare) < 116
        assert {statement["calls"] for statement in rare} == {1}
    server.restart()
    with server.connect() as db:
        assert tracked(db) == []


def test_not_preloaded(make_server):
    with make_server(preload=False).connect() as db:
        db.execute(f"LOAD 'pg_stride'; {TRACK}; SET pg_stride.control_fraction = 1")
        db.execute("SELECT 1; DO 'BEGIN END'; SELECT pg_stride_reset()")
        for statement in ("TABLE pg_stat_stride_statements", RESET):
            with pytest.raises(
                errors.ObjectNotInPrerequisiteState, match="only if it is preloaded"
            ):
                db.execute(statement)


class Experiment:
    """Calls of one statement that sleeps, and the time that the view gave each."""

    def __init__(self, run, observer):
        self.run, self.observer = run, observer
        self.times = {"": [], "control_": []}

    def call(self, group, naps):
        self.run(f"SET pg_stride.in_control_group = {bool(group)}")
        times = self.times[group]
        for nap in naps:
            self.run(f"SELECT pg_sleep({nap:.3f})")
            row = only_tracked(self.observer)
            times.append(row[f"{group}calls"] * row[f"{group}mean_ms"] - sum(times))
            assert times[-1] >= nap * 1000
        return row

    def interval(self):
        """By the delta method, for the logarithm of the ratio of the means."""
        ours, control = self.times.values()
        counts = [len(ours), len(control)]
        spreads = [statistics.variance(t) / statistics.mean(t) ** 2 for t in (ours, control)]
        pooled = sum(s * n for s, n in zip(spreads, counts, strict=True)) / sum(counts)
        variance = sum(max(s, pooled) / n for s, n in zip(spreads, counts, strict=True))
        margin = math.exp(statistics.NormalDist().inv_cdf(0.995) * math.sqrt(variance))
        ratio = statistics.mean(control) / statistics.mean(ours)
        return pytest.approx((ratio / margin, ratio, ratio * margin), rel=1e-3)


def interval(row):
    return row["speedup_low"], row["speedup"], row["speedup_high"]


@pytest.mark.parametrize(
    ("quick", "slow"), [("", "control_"), ("control_", "")], ids=["gain", "loss"]
)
def test_clear_difference_is_conclusive_from_thirty_calls(client, observer, quick, slow):
    experiment = Experiment(client.execute, observer)
    assert interval(experiment.call(slow, [NAP] * 30)) == (None, None, None)
    row = experiment.call(quick, [0] * 29)
    assert interval(row) == (None, pytest.approx(row["control_mean_ms"] / row["mean_ms"]), None)
    assert not row["conclusive"]
    row = experiment.call(quick, [0])
    assert interval(row) == experiment.interval()
    assert row["conclusive"]
    assert (row["speedup"] > 1) == (slow == "control_")


def test_difference_that_one_call_makes_is_not_conclusive(client, observer):
    experiment = Experiment(client.execute, observer)
    experiment.call("", [0] * 29 + [IDLE / 2])
    row = experiment.call("control_", [0] * 29 + [IDLE])
    assert interval(row) == experiment.interval()
    assert not row["conclusive"]


def test_a_control_group_that_met_no_slow_call_yet_shows_no_loss(client, observer):
    experiment = Experiment(client.execute, observer)
    experiment.call("", ([0.001] * 49 + [0.15]) * 6)
    row = experiment.call("control_", [0.001] * 30)
    assert interval(row) == experiment.interval()
    assert not row["conclusive"]


def test_no_difference_is_conclusive_within_five_percent(client, observer):
    """On a busy machine the interval may be too wide, and then the verdict must say so."""
    experiment = Experiment(client.execute, observer)
    for _ in range(30):
        experiment.call("", [0.01])
        row = experiment.call("control_", [0.01])
    low, speedup, high = interval(row)
    assert interval(row) == experiment.interval()
    assert row["conclusive"] == (high / speedup < 1.05 or low > 1.05 or high < 1 / 1.05)


def test_call_that_is_read_in_parts_is_one_sample(server, module_database, observer):
    observer.execute(RESET)
    with wire(server, module_database) as send:

        def run(text):
            if text.startswith("SET"):
                send(parse(text), bind(), execute())
            else:
                parts = [execute(limit=1)] * 3
                assert send(parse(f"{text} FROM generate_series(1, 3)"), bind(), *parts) == 3

        run(TRACK)
        experiment = Experiment(run, observer)
        experiment.call("", [0] * 29 + [NAP])
        row = experiment.call("control_", [0] * 28 + [NAP] * 2)
    assert interval(row) == experiment.interval()

"""Short statements: counting the executions that resume a kept executor, and playing schedules.

A cached plan's first run only notes it. The second keeps its executor, and the third resumes that.
"""

from itertools import pairwise

from support.queries import value
from support.schedules import assert_same_outcome, new_schema, run_steps

CANCELED, DENIED, DIVISION_BY_ZERO = "57014", "42501", "22012"

# Every cached plan is generic from its first run, and reads an index if it can.
GENERIC_INDEX_SCANS = {
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_sort": "off",
}

TABLE = """
    CREATE TABLE t (k int NOT NULL, v int, note text);
    INSERT INTO t SELECT g, g * 10, 'n' || g FROM generate_series(1, 20) g;
    CREATE UNIQUE INDEX t_k ON t (k);"""

_STATEMENTS_IN_LOOP = 5

LOOKUP = "SELECT v FROM t WHERE k = $1"

# It changes nothing, and so leaves plans valid.
LOCK_INDEX = "b: BEGIN; ALTER INDEX t_k SET TABLESPACE pg_default"

LOCKS = """
    SELECT relation::regclass::text, mode FROM pg_locks
    WHERE pid = pg_backend_pid() AND relation >= 16384 ORDER BY 1, 2"""


def resumptions(db):
    """Over the database's indexes."""
    return value(db, "SELECT coalesce(sum(short_statements), 0)::bigint FROM pg_stat_stride")


def kept_executors(db):
    query = "SELECT count(*) FROM pg_backend_memory_contexts WHERE ident = 'kept by pg_stride'"
    return value(db, query)


def used_memory(db):
    return value(db, "SELECT sum(used_bytes)::bigint FROM pg_backend_memory_contexts")


class _CountedStep(str):
    resumes: int


def resumed(step, times=1):
    """A step during which kept executors must be resumed exactly so often."""
    counted = _CountedStep(step)
    counted.resumes = times
    return counted


def anew(step):
    """A step that must resume none."""
    return resumed(step, 0)


def warm(step="EXECUTE q(1)"):
    """Steps after which the statement has a kept executor, whether it had a plan or not."""
    return step, step, resumed(step)


def prepared(query=LOOKUP, arguments="1"):
    """Steps that prepare a query as q, and leave it with a kept executor."""
    return f"PREPARE q AS {query}", *warm(f"EXECUTE q({arguments})")


def _play(db, setup, steps, enabled):
    new_schema(db, setup)
    # By OID, so as to count indexes that have been dropped, or are yet to be committed.
    count = """
        SELECT sum(short_statements)::int
        FROM generate_series(0, 200) n,
             pg_stride_executor_counters(('s'::regnamespace::oid::int8 + n)::oid)"""
    totals = [0]
    chosen = {**GENERIC_INDEX_SCANS, "pg_stride.enabled": enabled}
    options = " ".join(f"-c {name}={setting}" for name, setting in chosen.items())
    outcome = run_steps(db, steps, options, lambda _: totals.append(value(db, count)))
    return outcome, [after - before for before, after in pairwise(totals)]


def assert_like_stock(db, setup, *steps, errors=(), waits=()):
    """Compare answers, errors, notices and waits, and check the steps made by resumed and anew.

    The keywords give the SQLSTATEs and the kinds of lock waited for. Returns our events.
    """
    assert any(isinstance(step, _CountedStep) for step in steps), "no step is counted"
    stock, stock_counts = _play(db, setup, steps, "off")
    ours, counts = _play(db, setup, steps, "on")
    assert not any(stock_counts)
    assert_same_outcome(ours, stock, errors, waits)
    for number, (step, count) in enumerate(zip(steps, counts, strict=True)):
        wanted = getattr(step, "resumes", count)
        assert count == wanted, f"step {number}, {step}, resumed {count}, not {wanted}: {counts}"
    return ours.events


def _create_loop(db):
    """The function churn(n), which runs several short statements n times over the table t."""
    db.execute("""
        CREATE FUNCTION churn(n int) RETURNS int8 LANGUAGE plpgsql AS $$
        DECLARE
            found_v int; found_note text; total int8 := 0; key int;
        BEGIN
            FOR i IN 1..n LOOP
                key := i % 20 + 1;
                SELECT v INTO found_v FROM t WHERE k = key;
                total := total + found_v;
                SELECT upper(note) || i INTO found_note FROM t WHERE k >= key AND note ~ '^n'
                    ORDER BY k LIMIT 1;
                PERFORM k FROM t WHERE k = ANY (ARRAY[key, key + 1, 3]);
                PERFORM v FROM t WHERE note = 'n' || key;
                PERFORM k FROM t WHERE k < key::int8 ORDER BY k DESC LIMIT 2;
            END LOOP;
            RETURN total;
        END $$""")


def assert_memory_is_flat(db, executions):
    """Measured in one transaction, whose end would free whatever was leaked into it."""
    db.execute(f"{TABLE} CREATE INDEX ON t (note)")
    _create_loop(db)
    rounds = executions // _STATEMENTS_IN_LOOP
    with db.transaction():
        db.execute("SELECT churn(200)")
        before, _, early = resumptions(db), used_memory(db), used_memory(db)
        assert value(db, "SELECT churn(%s)", [rounds]) == rounds * 105
        late = used_memory(db)
        assert resumptions(db) - before == executions
    # A leak of the smallest allocation in one of the statements is several times this.
    assert late - early < 32 * 1024

"""Short statements.

Each reads one row by its primary key, so starting and ending the executor is much of its time.
"""

from dataclasses import replace

from bench.datasets import ACCOUNTS_CHECK, pgbench_tables, select_only
from bench.pgbench import Pgbench
from bench.query import Query
from bench.sysbench import SBTEST, Sysbench
from bench.workload import NEVER_SLOWER

SCALE = 100

SELECT_ONLY = Pgbench(
    name="pgbench-select",
    title=f"pgbench -S -M prepared, scale {SCALE}, one client",
    dataset=pgbench_tables(SCALE),
    sql=select_only(SCALE),
    check=ACCOUNTS_CHECK,
    counter="short_statements",
    target=1.25,
    # Long enough to visit each of the 27,000 leaves a few times.
    warm_up_seconds=6,
    turn_seconds=0.1,
    seconds=6,
)

LOOP = f"""
CREATE FUNCTION pg_temp.point_selects() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  account int := 1;
  branch int;
  total bigint := 0;
BEGIN
  FOR i IN 1..100000 LOOP
    account := (account::int8 * 48271 + i) % {100_000 * SCALE} + 1;
    SELECT bid INTO branch FROM pgbench_accounts WHERE aid = account;
    total := total + branch;
  END LOOP;
  RETURN total;
END $$
"""


def not_served(name: str, title: str, statement: str, protocol: str) -> Pgbench:
    """The table is small, so that the index has little to gain and would hide no loss."""
    return Pgbench(
        name=name,
        title=title,
        dataset=pgbench_tables(1),
        sql=f"\\set aid random(1, 100000)\n{statement}",
        check=statement.replace(":aid", "54321"),
        options=[f"--protocol={protocol}"],
        target=NEVER_SLOWER,
        seconds=3,
    )


POINT = "SELECT abalance FROM pgbench_accounts WHERE aid = :aid"

WORKLOADS = [
    SELECT_ONLY,
    replace(
        SELECT_ONLY,
        name="pgbench-select-not-kept",
        title=f"pgbench -S -M prepared, scale {SCALE}, enable_short_statements off",
        our_settings={"pg_stride.enable_short_statements": "off"},
        counter="scans",
        target=None,
    ),
    replace(
        SELECT_ONLY,
        name="pgbench-pipeline",
        title=f"pgbench -S -M prepared, scale {SCALE}, in pipelines of 20",
        sql=f"\\startpipeline\n{select_only(SCALE) * 20}\\endpipeline",
        target=1.6,
        warm_up_seconds=3,
    ),
    replace(
        SELECT_ONLY,
        name="pgbench-4-clients",
        title=f"pgbench -S -M prepared, scale {SCALE}, four clients on all CPUs",
        options=["--protocol=prepared", "--client=4", "--jobs=4"],
        all_cpus=True,
        target=None,
    ),
    replace(
        SELECT_ONLY,
        name="pgbench-tracked",
        title=f"pgbench -S -M prepared, scale {SCALE}, with pg_stat_statements",
        server_settings={"shared_preload_libraries": "pg_stride,pg_stat_statements"},
        target=None,
    ),
    Query(
        name="plpgsql-loop",
        title=f"A PL/pgSQL loop of 100,000 point selects, scale {SCALE}",
        dataset=pgbench_tables(SCALE),
        setup=LOOP,
        sql="SELECT pg_temp.point_selects()",
        counter="short_statements",
        target=2.2,
        seconds=10,
    ),
    Sysbench(
        name="sysbench-point-select",
        title="sysbench oltp_point_select, 1M rows, one thread",
        dataset=SBTEST,
        script="oltp_point_select",
        sql="SELECT c FROM sbtest1 WHERE id = 54321",
        transactions=100_000,
        counter="short_statements",
        target=1.2,
        seconds=50,
    ),
    not_served("short-unprepared", "A point select, unprepared", POINT, "simple"),
    not_served("short-unnamed", "A point select, planned for each value", POINT, "extended"),
    not_served(
        "short-join",
        "A prepared join of one row to another",
        "SELECT a.abalance, b.bbalance FROM pgbench_accounts a JOIN pgbench_branches b USING (bid)"
        " WHERE aid = :aid",
        "prepared",
    ),
    not_served(
        "short-whole-row",
        "A prepared point select of a row as JSON",
        "SELECT to_json(a) FROM pgbench_accounts a WHERE aid = :aid",
        "prepared",
    ),
]

"""Work with little or nothing to gain.

A queue's few leaves change constantly and stay in the CPU's cache, so there is little to save.
"""

import time
from dataclasses import dataclass, replace

from bench.dataset import Dataset
from bench.datasets import ACCOUNTS_CHECK, INT4, pgbench_tables
from bench.pgbench import Pgbench
from bench.probe import AGAINST_UNBATCHED, Probes, join, keyed_table
from bench.query import Query
from bench.workload import NEVER_SLOWER, STOCK, Result, Sample, Side, Workload, startup_options
from tools.server import Server

TEN_TABLES = Dataset(
    "ten-tables",
    [
        f"CREATE TABLE t{n} AS SELECT g AS id, g % 100 AS kind, (g * 7) % 10000 AS next"
        f" FROM generate_series(0, 9999) g;"
        f" ALTER TABLE t{n} ADD PRIMARY KEY (id); CREATE INDEX ON t{n} (kind, next)"
        for n in range(10)
    ],
)
TEN_TABLE_JOIN = " ".join(f"JOIN t{n} ON t{n}.id = t{n - 1}.next" for n in range(1, 10))

# Each channel's new jobs land on the page that holds its dead ones, so the index stays small only
# if scans mark those as dead.
QUEUES = Dataset(
    "queues",
    [
        f"""
        CREATE TABLE {table} (channel int, id bigserial, PRIMARY KEY (channel, id));
        INSERT INTO {table} SELECT g % 50 FROM generate_series(1, 1000) g;
        CREATE PROCEDURE work_on_{table}(INOUT checksum bigint) LANGUAGE plpgsql AS $$
        DECLARE job bigint;
        BEGIN
          FOR i IN 1..5000 LOOP
            INSERT INTO {table} VALUES (i % 50);
            DELETE FROM {table} WHERE channel = i % 50 AND id = (
              SELECT id FROM {table} WHERE channel = i % 50
              ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING id INTO job;
            checksum := checksum + job * i;
            COMMIT;
          END LOOP;
        END $$
        """
        for table in ("stock_queue", "our_queue")
    ],
)


@dataclass(frozen=True, kw_only=True)
class Queue(Query):
    """Each side does the same work on a table of its own, so the indexes' growth compares."""

    def sql_of(self, side: Side) -> str:
        return self.sql.format(table="stock_queue" if side is STOCK else "our_queue")

    def measure(self, server: Server, pairs: int) -> list[Result]:
        with server.connect() as connection:
            samples = self.rounds(pairs, lambda side: self.sample(connection, side, least=0))
            ((stock, ours),) = connection.execute(
                "SELECT pg_indexes_size('stock_queue'), pg_indexes_size('our_queue')"
            )
        (speed,) = self.results(server.major, samples)
        ratio = stock / ours
        size = replace(speed, kind="variant", title="its index's size afterwards", unit="kB")
        size.baseline, size.ours = stock / 1024, ours / 1024
        size.ratio = size.low = size.high = ratio
        return [speed, size]


@dataclass(frozen=True, kw_only=True)
class ReadWrite(Pgbench):
    """pgbench's own default script."""

    def measure(self, server: Server, pairs: int) -> list[Result]:
        script = server.client("pgbench", "--show-script=tpcb-like")
        return Pgbench.measure(replace(self, sql=script), server, pairs)


@dataclass(frozen=True, kw_only=True)
class NewConnections(Workload):
    """The time runs from connecting until the rows have come."""

    def measure(self, server: Server, pairs: int) -> list[Result]:
        with server.connect() as monitor:

            def visit(side: Side) -> Sample:
                options = startup_options(self.settings_of(side))
                before = self.read_counter(monitor)
                start = time.perf_counter()
                with server.connect(options=options) as connection:
                    rows = connection.execute(self.sql).fetchall()
                    seconds = time.perf_counter() - start
                growth = self.read_counter(monitor) - before
                return Sample(seconds, rows, self.counter_agrees(side, growth))

            return self.results(server.major, self.rounds(pairs, visit))


READ_WRITE = ReadWrite(
    name="pgbench-read-write",
    title="pgbench's read-write script, scale 10, two clients",
    dataset=pgbench_tables(10),
    sql="",
    check="SELECT sum(bbalance) = (SELECT sum(tbalance) FROM pgbench_tellers)"
    " FROM pgbench_branches",
    options=["--protocol=prepared", "--client=2", "--scale=10"],
    writes=True,
    all_cpus=True,
    target=NEVER_SLOWER,
    warm_up_seconds=0.1,
    turn_seconds=0.2,
    seconds=12,
)

QUEUE = Queue(
    name="queue",
    title="A queue table: 5,000 inserts and deletes",
    dataset=QUEUES,
    sql="CALL work_on_{table}(0)",
    settings={"enable_seqscan": "off", "enable_bitmapscan": "off"},
    writes=True,
    target=NEVER_SLOWER,
)

WORKLOADS = [
    Probes(
        name="one-page",
        title="Probes of a one-page index",
        dataset=keyed_table("one-page", "k int4", "g", 100),
        target=NEVER_SLOWER,
    ),
    Probes(
        name="ascending",
        title="Probes in ascending order, 10M-row int4 key",
        dataset=INT4,
        sql=join(probes="(SELECT generate_series(1, 500000) AS k)"),
        target=NEVER_SLOWER,
        rivals=[AGAINST_UNBATCHED],
    ),
    Probes(
        name="other-type",
        title="Probes of a type that is not specialised (interval), 100,000 rows",
        dataset=keyed_table("interval", "k interval", "g * interval '61 seconds'", 100_000),
        target=NEVER_SLOWER,
    ),
    Pgbench(
        name="no-index",
        title="A statement that uses no index, on a one-row table",
        dataset=pgbench_tables(1),
        sql="SELECT count(filler) FROM pgbench_branches;\n",
        check="SELECT count(filler) FROM pgbench_branches",
        counter=None,
        target=NEVER_SLOWER,
        seconds=4,
    ),
    NewConnections(
        name="new-connections",
        title="One query for each new connection",
        dataset=pgbench_tables(1),
        sql=ACCOUNTS_CHECK,
        target=NEVER_SLOWER,
        seconds=4,
    ),
    Query(
        name="planning",
        title="Planning a 10-table join",
        dataset=TEN_TABLES,
        sql=f"EXPLAIN (COSTS OFF) SELECT t9.id FROM t0 {TEN_TABLE_JOIN} WHERE t0.id < 50",
        settings={"join_collapse_limit": 10},
        counter=None,
        target=NEVER_SLOWER,
    ),
    READ_WRITE,
    QUEUE,
]

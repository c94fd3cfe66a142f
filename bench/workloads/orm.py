"""An ORM's point statements.

They are unprepared, with literals, and timed over the first 2,000 executions of a new connection
for each side.
"""

import time
from contextlib import ExitStack
from dataclasses import dataclass

from psycopg import ClientCursor

from bench.dataset import Dataset
from bench.workload import NEVER_SLOWER, Result, Sample, Side, Workload, apply_settings
from tools.server import Connection, Server

EXECUTIONS = 2000
TURN = 50

TRACKER = Dataset(
    "tracker",
    [
        """
        CREATE EXTENSION citext;
        CREATE FUNCTION u(k int, n bigint) RETURNS uuid IMMUTABLE RETURN encode(
            int8send(hashint8extended(n, k)) || int8send(hashint8extended(n, k + 100)),
            'hex')::uuid;
        CREATE TYPE status AS ENUM ('open', 'in_progress', 'review', 'done', 'wontfix');
        CREATE TABLE tenant AS SELECT u(1, g) id, ('tenant-' || g)::varchar(50) slug,
            'free'::varchar(20) plan FROM generate_series(0, 99) g;
        CREATE TABLE app_user AS SELECT u(2, g) id, u(1, g % 100) tenant_id,
            (left(md5(g::text), 10) || '@Example.com')::citext email,
            left(md5('n' || g), 12)::varchar(150) username, g % 20 <> 0 is_active,
            timestamptz '2024-01-01 UTC' + g * interval '5 min' date_joined
            FROM generate_series(0, 99999) g;
        CREATE TABLE project AS SELECT u(3, g) id, u(1, g % 100) tenant_id,
            ('Project ' || g)::varchar(100) name FROM generate_series(0, 1999) g;
        CREATE TABLE issue AS SELECT u(4, g) id, u(1, p % 100) tenant_id, u(3, p) project_id,
            u(2, p % 100 + 100 * (g % 20)) author_id, (enum_range(NULL::status))[1 + g % 5] status,
            (g % 7)::smallint priority, (md5(g::text) || ' needs looking at')::varchar(200) title,
            timestamptz '2024-01-01 UTC' + g * interval '1 min' created_at,
            NULL::timestamptz deleted_at
            FROM (SELECT g, floor(2000 * random() ^ 3)::int p FROM generate_series(0, 599999) g) s;
        ALTER TABLE tenant ADD PRIMARY KEY (id), ADD UNIQUE (slug);
        ALTER TABLE app_user ADD PRIMARY KEY (id), ADD UNIQUE (email), ADD UNIQUE (username);
        ALTER TABLE project ADD PRIMARY KEY (id);
        ALTER TABLE issue ADD PRIMARY KEY (id), ADD FOREIGN KEY (tenant_id) REFERENCES tenant,
            ADD FOREIGN KEY (project_id) REFERENCES project,
            ADD FOREIGN KEY (author_id) REFERENCES app_user;
        CREATE INDEX ON app_user (tenant_id);
        CREATE INDEX ON project (tenant_id);
        CREATE INDEX ON issue (tenant_id, status, created_at);
        CREATE INDEX ON issue (project_id);
        CREATE INDEX ON issue (author_id, created_at);
        CREATE INDEX ON issue (status, priority)
        """,
        """
        CREATE TABLE event (id bigint, created_at timestamptz, device_id int, value float8)
            PARTITION BY RANGE (created_at);
        CREATE FUNCTION event_time(n bigint) RETURNS timestamptz IMMUTABLE
            RETURN to_timestamp(1700000000 + n * 34.56);
        DO $$ BEGIN FOR day IN 0..399 LOOP
            EXECUTE format('CREATE TABLE event_%s PARTITION OF event FOR VALUES FROM (%L) TO (%L)',
                           day, event_time(day * 2500), event_time((day + 1) * 2500));
        END LOOP; END $$;
        INSERT INTO event SELECT g, event_time(g), floor(random() * 200), random()
            FROM generate_series(0, 979999) g;
        ALTER TABLE event ADD PRIMARY KEY (id, created_at);
        CREATE INDEX ON event (created_at);
        CREATE INDEX ON event (device_id, created_at)
        """,
    ],
)


@dataclass(frozen=True, kw_only=True)
class FirstExecutions(Workload):
    """Each pair is two new connections, which take short turns at the same statements."""

    # Gives the values of one execution from its number g. They are sent as literals.
    values: str

    def measure(self, server: Server, pairs: int) -> list[Result]:
        samples: dict[Side, list[Sample]] = {side: [] for side in self.sides}
        with server.connect() as monitor:
            values = monitor.execute(
                f"SELECT {self.values} FROM generate_series(1, {EXECUTIONS}) g"
            )
            statements = [ClientCursor(monitor).mogrify(self.sql, row).encode() for row in values]
            for _ in range(3 * pairs):
                for side, sample in self._pair(server, monitor, statements).items():
                    samples[side].append(sample)
        return self.results(server.major, samples)

    def _pair(
        self, server: Server, monitor: Connection, statements: list[bytes]
    ) -> dict[Side, Sample]:
        order = self.sides
        seconds = dict.fromkeys(order, 0.0)
        growth = dict.fromkeys(order, 0)
        rows: dict[Side, list[bytes | None]] = {side: [] for side in order}
        with ExitStack() as cleanup:
            clients = {side: cleanup.enter_context(server.connect()) for side in order}
            for side, client in clients.items():
                apply_settings(client, self.settings_of(side))
            for first in range(0, len(statements), TURN):
                for side in order:
                    before = self.read_counter(monitor)
                    start = time.perf_counter()
                    results = [clients[side].pgconn.exec_(s) for s in statements[first:][:TURN]]
                    seconds[side] += time.perf_counter() - start
                    growth[side] += self.read_counter(monitor) - before
                    rows[side] += (r.get_value(0, n) for r in results for n in range(r.nfields))
                order.reverse()
        return {
            side: Sample(
                seconds[side] / len(statements), rows[side], self.counter_agrees(side, growth[side])
            )
            for side in order
        }

    def read_counter(self, connection: Connection) -> int:
        """Reading the view for 1,200 indexes would empty the CPU's caches between turns."""
        return int(connection.execute("SELECT scans FROM pg_stride_totals()").fetchall()[0][0])


WORKLOADS = [
    FirstExecutions(
        name="select-related",
        title="A four-table join by primary key",
        dataset=TRACKER,
        sql="SELECT * FROM issue JOIN tenant ON issue.tenant_id = tenant.id"
        " JOIN project ON issue.project_id = project.id"
        " JOIN app_user ON issue.author_id = app_user.id WHERE issue.id = %s LIMIT 21",
        values="u(4, g * 7919 % 600000)",
        target=NEVER_SLOWER,
    ),
    FirstExecutions(
        name="event-by-key",
        title="One row of 400 partitions by primary key",
        dataset=TRACKER,
        sql="SELECT * FROM event WHERE id = %s AND created_at = %s",
        values="g * 7919 % 980000, event_time(g * 7919 % 980000)",
        target=NEVER_SLOWER,
    ),
]

"""Writes.

`pg_stride.enable_insert` is on, except for the foreign keys and where a row says otherwise. The
large table starts at 3M rows, grown by inserts, with a random uuid key and indexes on a random
`int8`, on 16 random characters in the "C" collation, and on an ascending timestamp. The foreign
keys lead at random to parents of 1M and 10,000 rows. Both sides add to the same tables in turn.
Full-page writes are on, so the first turns after the checkpoint are left out, except from disk.
"""

from dataclasses import replace

from bench.dataset import Dataset
from bench.load import ColdLoad, Load
from bench.workload import NEVER_SLOWER, Side
from bench.workloads.never_slower import QUEUE, READ_WRITE

OWN_INSERTS = {"pg_stride.enable_insert": "on"}
FEW_BUFFERS = {"shared_buffers": "128MB"}


def random_rows(count: int) -> str:
    return (
        "SELECT md5(random()::text)::uuid, (random() * 9e18)::int8, left(md5(random()::text), 16),"
        f" clock_timestamp() FROM generate_series(1, {count})"
    )


def stage(rows: str) -> str:
    return f"TRUNCATE staged; INSERT INTO staged {rows}"


def row_by_row(statement: str) -> str:
    loop = f"FOR r IN SELECT * FROM staged LOOP {statement}; END LOOP"
    return f"DO $$ DECLARE r staged; BEGIN {loop}; END $$"


SCATTERED_KEYS = Dataset(
    "scattered-keys",
    [
        'CREATE TABLE t (id uuid PRIMARY KEY, n int8, s text COLLATE "C", at timestamptz);'
        " CREATE INDEX ON t (n); CREATE INDEX ON t (s); CREATE INDEX ON t (at);"
        " CREATE UNLOGGED TABLE staged (LIKE t)",
        f"INSERT INTO t {random_rows(3_000_000)}",
    ],
)

PARENTS = Dataset(
    "parents",
    [
        "CREATE TABLE customers AS SELECT generate_series(1, 1000000) AS id, 0 AS visits;"
        " CREATE TABLE products AS SELECT generate_series(1, 10000) AS id;"
        " ALTER TABLE customers ADD PRIMARY KEY (id); ALTER TABLE products ADD PRIMARY KEY (id)",
        *(
            f"CREATE TABLE {table} (id bigserial PRIMARY KEY,"
            f" customer int REFERENCES customers {timing},"
            f" product int REFERENCES products {timing})"
            for table, timing in [("orders", ""), ("deferred_orders", "INITIALLY DEFERRED")]
        ),
        "CREATE UNLOGGED TABLE staged (customer int, product int)",
    ],
)

ASCENDING_KEYS = Dataset(
    "ascending-keys",
    [
        "CREATE TABLE t (id bigserial PRIMARY KEY, at timestamptz DEFAULT clock_timestamp());"
        " CREATE INDEX ON t (at)",
        "INSERT INTO t SELECT FROM generate_series(1, 3000000)",
    ],
)


def random_orders(count: int) -> str:
    return (
        "SELECT 1 + floor(random() * 1000000), 1 + floor(random() * 10000)"
        f" FROM generate_series(1, {count})"
    )


SCATTERED_INSERT = Load(
    name="insert-select",
    title="INSERT ... SELECT of 25,000 rows into the large table",
    dataset=SCATTERED_KEYS,
    setup=stage(random_rows(25_000)),
    sql="INSERT INTO t SELECT * FROM staged",
    our_settings=OWN_INSERTS,
    target=1.7,
    seconds=6,
)

COLD_COPY = ColdLoad(
    name="copy-cold",
    title="COPY of 10,000 rows into the large table, from disk",
    dataset=SCATTERED_KEYS,
    setup=f"COPY ({random_rows(10_000)}) TO {{file}}",
    sql="COPY t FROM {file}",
    our_settings=OWN_INSERTS,
    server_settings=FEW_BUFFERS,
    variants=[Side("with `enable_insert` off", {"pg_stride.enable_insert": "off"}, target=1.5)],
    counter="pages_prefetched",
    target=1.5,
)

FOREIGN_KEYS = Load(
    name="foreign-keys",
    title="INSERT ... SELECT of 25,000 rows with two foreign keys",
    dataset=PARENTS,
    setup=stage(random_orders(25_000)),
    sql="INSERT INTO orders (customer, product) SELECT * FROM staged",
    counter="foreign_key_checks",
    target=2.5,
    seconds=6,
)

ASCENDING = Load(
    name="ascending-inserts",
    title="INSERT ... SELECT of 25,000 rows into two ascending indexes",
    dataset=ASCENDING_KEYS,
    sql="INSERT INTO t SELECT FROM generate_series(1, 25000)",
    our_settings=OWN_INSERTS,
    target=NEVER_SLOWER,
    seconds=1,
)

UPSERTS = Load(
    name="upserts-do-nothing",
    title="10,000 upserts that all conflict, and do nothing",
    dataset=PARENTS,
    setup=stage(f"SELECT DISTINCT ON (1) * FROM ({random_orders(12_000)}) s LIMIT 10000"),
    sql="INSERT INTO customers SELECT customer, 1 FROM staged ON CONFLICT DO NOTHING",
    our_settings=OWN_INSERTS,
    counter=None,
    target=NEVER_SLOWER,
    seconds=2,
)

WORKLOADS = [
    replace(
        SCATTERED_INSERT,
        name="copy",
        title="COPY of 25,000 rows into the large table",
        setup=f"COPY ({random_rows(25_000)}) TO {{file}}",
        sql="COPY t FROM {file}",
    ),
    SCATTERED_INSERT,
    replace(
        SCATTERED_INSERT,
        name="insert-row-by-row",
        title="The same rows one at a time, from PL/pgSQL",
        sql=row_by_row("INSERT INTO t VALUES (r.id, r.n, r.s, r.at)"),
        target=1.4,
    ),
    replace(
        SCATTERED_INSERT,
        name="update-indexed",
        title="UPDATE of the `int8` in 20,000 of its rows, which are neighbours in time",
        setup=stage("SELECT * FROM t ORDER BY at OFFSET random() * 2900000 LIMIT 1"),
        sql="UPDATE t SET n = (random() * 9e18)::int8 WHERE ctid = ANY (ARRAY(SELECT ctid FROM t"
        " WHERE at >= (SELECT at FROM staged) ORDER BY at LIMIT 20000))",
        target=1.3,
    ),
    COLD_COPY,
    Load(
        name="copy-kernel-cached",
        title="The same from the kernel's cache, with `enable_insert` off",
        dataset=SCATTERED_KEYS,
        setup=COLD_COPY.setup,
        sql=COLD_COPY.sql,
        server_settings=FEW_BUFFERS,
        counter=None,
        target=NEVER_SLOWER,
    ),
    FOREIGN_KEYS,
    replace(
        FOREIGN_KEYS,
        name="foreign-keys-copy",
        title="The same by COPY, with both keys deferred",
        setup=f"COPY ({random_orders(25_000)}) TO {{file}}",
        sql="COPY deferred_orders (customer, product) FROM {file}",
    ),
    replace(
        FOREIGN_KEYS,
        name="foreign-keys-row-by-row",
        title="The same rows one at a time, from PL/pgSQL",
        sql=row_by_row("INSERT INTO orders (customer, product) VALUES (r.customer, r.product)"),
        target=None,
    ),
    replace(
        FOREIGN_KEYS,
        name="foreign-keys-null",
        title="25,000 rows in which both keys are NULL",
        setup=stage("SELECT FROM generate_series(1, 25000)"),
        counter=None,
        target=NEVER_SLOWER,
        seconds=1,
    ),
    ASCENDING,
    replace(
        ASCENDING,
        name="ascending-row-by-row",
        title="10,000 such rows one at a time, from PL/pgSQL",
        sql="DO $$ BEGIN FOR i IN 1..10000 LOOP INSERT INTO t DEFAULT VALUES; END LOOP; END $$",
    ),
    UPSERTS,
    replace(
        UPSERTS,
        name="upserts-do-update",
        title="The same, updating a column without an index",
        sql="INSERT INTO customers SELECT customer, 1 FROM staged"
        " ON CONFLICT (id) DO UPDATE SET visits = customers.visits + 1",
    ),
    replace(READ_WRITE, name="pgbench-own-inserts", our_settings=OWN_INSERTS),
    replace(QUEUE, name="queue-own-inserts", our_settings=OWN_INSERTS),
]

"""sysbench's OLTP scripts.

They run as sysbench ships them, with one thread on one table of 1M rows; `oltp_point_select` is
among the short statements. `oltp_delete` would soon find its favoured rows gone, so it draws its
keys uniformly and stops before a tenth of the table is deleted. With the default settings
pg_stride has no part in `oltp_insert`, so that row shows the noise.
"""

from dataclasses import replace

from bench.sysbench import ROWS, SBTEST, Sysbench

BY_ID = "SELECT id, k, c FROM sbtest1 WHERE id BETWEEN 500000 AND 500099 ORDER BY id"
POINTS = "SELECT id, k, c FROM sbtest1 WHERE k IN (499000, 500000, 501000) ORDER BY id"
RANGES = (
    "SELECT count(k) FROM sbtest1 WHERE k BETWEEN 499000 AND 499005 OR k BETWEEN 501000 AND 501005"
)

DELETES = 5000


def script(name: str, transactions: int, check: str = BY_ID, writes: bool = False) -> Sysbench:
    return Sysbench(
        name=f"sysbench-{name.removeprefix('oltp_').replace('_', '-')}",
        title=f"sysbench {name}",
        dataset=SBTEST,
        script=name,
        sql=check,
        transactions=transactions,
        writes=writes,
        seconds=15,
    )


INSERT = script("oltp_insert", 10_000, writes=True)

WORKLOADS = [
    script("oltp_read_only", 1000),
    script("oltp_read_write", 1000, writes=True),
    script("oltp_write_only", 3000, writes=True),
    script("oltp_update_index", 10_000, writes=True),
    script("oltp_update_non_index", 10_000, writes=True),
    replace(INSERT, counter=None),
    replace(
        INSERT,
        name="sysbench-insert-own",
        title="sysbench oltp_insert, with enable_insert on",
        our_settings={"pg_stride.enable_insert": "on"},
        counter="inserts",
    ),
    replace(
        script("oltp_delete", DELETES, writes=True),
        options=["--rand-type=uniform"],
        # The warm-up is a turn too.
        most_pairs=ROWS // 10 // DELETES - 1,
    ),
    script("select_random_points", 500, POINTS),
    script("select_random_ranges", 200, RANGES),
]

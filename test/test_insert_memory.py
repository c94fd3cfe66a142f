"""A backend's memory stays flat however many entries one statement makes."""

import pytest

from support.inserts import INSERTING, copy_in, copy_out, counting_inserts
from support.key_types import COLLATIONS
from support.queries import collect_notices, execute_or_skip

EARLY, ROWS = 4000, 20_000

# A leak of the smallest allocation for each row is several times this.
SLACK = 32 * 1024


@pytest.mark.parametrize("collation", ["libc", "icu"])
def test_memory_is_flat_over_a_copy(db, collation):
    """The constraint measures at the same place in two batches, and leaves COPY its batches."""
    execute_or_skip(db, f"CREATE COLLATION chosen ({COLLATIONS[collation]})")
    db.execute(f"""
        CREATE FUNCTION report_memory() RETURNS bool LANGUAGE plpgsql AS $$ BEGIN
            RAISE NOTICE '%', (SELECT sum(used_bytes) FROM pg_backend_memory_contexts);
            RETURN true;
        END $$;
        CREATE TABLE t (
            n int CHECK (CASE WHEN n IN (1, {EARLY}, {ROWS}) THEN report_memory() END),
            k text COLLATE chosen, padding text DEFAULT repeat('x', 10));
        INSERT INTO t SELECT 0, md5(g::text) FROM generate_series(-2000, 0) g;
        CREATE INDEX t_k ON t (k) WITH (fillfactor = 10);
        CREATE UNIQUE INDEX ON t (padding, k);
        {INSERTING}""")
    text = copy_out(db, f"SELECT g, md5(g::text) FROM generate_series(1, {ROWS}) g")
    reports = collect_notices(db)
    with counting_inserts(db) as made:
        copy_in(db, "t (n, k)", text)
    assert made.ours > 2 * ROWS * 0.9
    _, early, late = map(int, reports)
    assert late - early < SLACK

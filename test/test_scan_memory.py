"""A backend's memory stays flat however often a scan starts again."""

import pytest

from support.counters import counting
from support.queries import rows
from support.settings import BITMAP, INDEX_ONLY, PLAIN, force

RESCANS = 1_000_000

# A leak of the smallest allocation in each of the fewest rescans below is several times this.
SLACK = 32 * 1024

# The condition, the kind of scan, and by how much to divide the number of rescans.
SHAPES = {
    "point": ("k = g % 2000", INDEX_ONLY, 1),
    "cross-type-range": ("k > (g % 1000)::int8 AND k > 0::int2", PLAIN, 25),
    "bitmap": ("k = g % 2000", BITMAP, 25),
    "text-bounds": ("s >= (g % 2000)::text AND s > '0'", INDEX_ONLY, 25),
    "compressed-argument": ("s >= (SELECT s FROM compressed) AND s > (g % 900)::text", PLAIN, 25),
    "array": ("s = ANY (ARRAY[g::text, '5', '77'])", PLAIN, 25),
    "row": ("(s, n) > ((g % 2000)::text, 0)", PLAIN, 25),
    "skip": ("s > (g % 900)::text AND n = 3", INDEX_ONLY, 25),
}


@pytest.fixture(scope="module", autouse=True)
def tables(shared_server, module_database):
    with shared_server.connect(module_database) as db:
        db.execute("""
            CREATE TABLE t AS SELECT g AS k, (g / 2)::text AS s, g % 5::numeric AS n
                FROM generate_series(0, 1999) g;
            CREATE INDEX ON t (k);
            CREATE INDEX ON t (s, n);
            CREATE TABLE compressed AS SELECT repeat('1', 2100) AS s;
            CREATE FUNCTION memory() RETURNS int8 LANGUAGE plpgsql AS
                'BEGIN RETURN (SELECT sum(used_bytes) FROM pg_backend_memory_contexts); END'""")
        db.execute("VACUUM ANALYZE t")


@pytest.mark.parametrize("shape", SHAPES)
def test_memory_is_flat(module_db, shape):
    condition, kind, divisor = SHAPES[shape]
    count = RESCANS // divisor
    force(module_db, kind)
    query = f"""
        SELECT array_agg(memory()) FILTER (WHERE g IN (1, 5000, {count})),
               count((SELECT 1 FROM t WHERE {condition} LIMIT 1))
        FROM (SELECT generate_series(1, {count}) AS g) s"""
    with counting(module_db) as grown:
        (((_, early, late), found),) = rows(module_db, query)
    assert grown["scans"] == found == count
    assert late - early < SLACK

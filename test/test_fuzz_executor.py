"""A few of the fuzzer's seeds for batched joins, fused aggregates and parallel scans."""

import pytest

from tools.fuzz.executor.session import FEATURES, ExecutorSession

SEEDS = range(1, 5)


def test_each_fast_path_runs_and_agrees_with_stock(make_server):
    server = make_server({"max_parallel_workers_per_gather": 0, "pg_stride.cache_size": "256kB"})
    with server.connect() as connection:
        connection.execute("DROP EXTENSION pg_stride")  # The session creates it.
    session = ExecutorSession(server)
    try:
        # Plans differ between builds, so some need more seeds to reach every path.
        for seed in [*SEEDS, *range(1000, 1030)]:
            if seed not in SEEDS and all(session.counts[name] for name in FEATURES):
                break
            if find := session.run(seed, variants=2, is_disordered=False):
                pytest.fail(f"seed {seed}: {find.difference}", pytrace=False)
    finally:
        session.connection.close()
    assert [name for name in FEATURES if not session.counts[name]] == []

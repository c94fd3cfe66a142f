"""A few of the fuzzer's seeds whose index was built under another order than it is read in."""

import pytest

from tools.fuzz.session import Session

SEEDS = {
    "a changed collation": [7, 9, 10],
    "a changed operator class": [5, 19],
    "a flipped DESC": [2],
}


@pytest.mark.parametrize("kind", SEEDS)
def test_an_index_out_of_order(postgres, make_server, kind):
    if postgres.has_assertions:
        pytest.skip("stock fails its own assertions on such an index")
    server = make_server({"max_parallel_workers_per_gather": 0, "pg_stride.cache_size": "256kB"})
    with server.connect() as connection:
        connection.execute("DROP EXTENSION pg_stride")  # The session creates it.
    session = Session(server)
    try:
        if "ignore_case" not in session.collations:
            pytest.skip("the seeds need ICU")
        for seed in SEEDS[kind]:
            if find := session.run(seed, variants=2, is_disordered=True):
                pytest.fail(f"seed {seed}: {find.difference}", pytrace=False)
    finally:
        session.connection.close()
    assert session.counts[f"disordered tables with {kind}"] == len(SEEDS[kind])
    assert session.counts["disordered comparisons by pg_stride"] > 100 * len(SEEDS[kind])

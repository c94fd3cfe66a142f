"""Index-only probes of ten times the rows."""

from bench.datasets import random_int8
from bench.probe import WeighedProbes

BY_REQUEST = True

WORKLOADS = [
    WeighedProbes(
        name="large-int8",
        title="Probes of random int8, 50M rows, index grown by inserts",
        dataset=random_int8("int8-large", 50_000_000, shared_buffers="4GB"),
    )
]

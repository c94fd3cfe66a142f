"""Probes with huge pages.

The server has `huge_pages = on`, so the kernel must have set aside 1,200 of them, as with
`sysctl vm.nr_hugepages=1200`.
"""

from dataclasses import replace

from bench.workloads import engine

BY_REQUEST = True

WORKLOADS = [
    replace(
        probes,
        name=f"huge-{probes.name}",
        server_settings={"huge_pages": "on"},
        target=None,
        variants=(),
        rivals=(),
    )
    for probes in engine.WORKLOADS
    if probes.name in ("probe-int4", "probe-int4-heap")
]

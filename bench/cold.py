"""Cold runs: nothing is in shared buffers or in the kernel's page cache."""

import os
import random
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

from bench.query import Query
from bench.workload import STOCK, Result, Sample, Side, apply_settings
from tools.server import Server

_BLOCK = 8192
_ADVICE_DEPTH = 64


@dataclass(frozen=True, kw_only=True)
class ColdQuery(Query):
    # 18's I/O workers need a CPU too.
    all_cpus: bool = True
    # Whether to measure what the device allows for as many random reads.
    against_device: bool = False

    def prepare(self, server: Server) -> None:
        """Nothing is to be warm."""

    def measure(self, server: Server, pairs: int) -> list[Result]:
        def cold_sample(side: Side) -> Sample:
            restart_cold(server)
            with server.connect() as connection:
                # The catalogs are not what is being measured.
                connection.execute(f"EXPLAIN {self.sql_of(side)}")
                return self.sample(connection, side, least=0)

        results = self.results(server.major, self.rounds(pairs, cold_sample))
        if self.against_device:
            results[0].notes |= self._device_limit(server, results[0])
        return results

    def _device_limit(self, server: Server, result: Result) -> dict[str, str]:
        restart_cold(server)
        with server.connect() as connection:
            apply_settings(connection, self.settings_of(STOCK))
            ((plans,),) = connection.execute(f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {self.sql}")
        reads = plans[0]["Plan"]["Shared Read Blocks"]

        file = max(_relation_files(server), key=lambda path: path.stat().st_size)
        available = range(file.stat().st_size // _BLOCK)
        blocks = random.Random(0).sample(available, min(reads, len(available)))
        serial, advised = (
            statistics.median(_time_reads(file, blocks, depth) for _ in range(3)) * 1000
            for depth in (0, _ADVICE_DEPTH)
        )
        notes = {
            "Reads": f"{len(blocks):,}",
            "Device's limit": f"{serial / advised:.1f}× ({serial:,.0f}→{advised:,.0f} ms)",
        }
        if advised < serial:
            notes["Share saved"] = f"{(result.baseline - result.ours) / (serial - advised):.0%}"
        return notes


def _relation_files(server: Server) -> list[Path]:
    return [path for path in server.data.glob("base/*/*") if path.is_file()]


def restart_cold(server: Server) -> None:
    server.stop()
    # Only clean pages can be dropped.
    os.sync()
    for file in _relation_files(server):
        with file.open("rb") as opened:
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    server.start()


def _time_reads(file: Path, blocks: list[int], depth: int) -> float:
    with file.open("rb") as opened:
        descriptor = opened.fileno()
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        start = time.perf_counter()
        for position, block in enumerate(blocks):
            if depth and position + depth < len(blocks):
                ahead = blocks[position + depth] * _BLOCK
                os.posix_fadvise(descriptor, ahead, _BLOCK, os.POSIX_FADV_WILLNEED)
            os.pread(descriptor, _BLOCK, block * _BLOCK)
        return time.perf_counter() - start

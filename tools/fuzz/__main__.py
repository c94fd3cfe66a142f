"""Compares pg_stride with stock PostgreSQL on random schemas, queries and settings."""

import argparse
import itertools
import re
import secrets
import time
from collections import Counter
from collections.abc import Sequence

import psycopg

from tools import postgres
from tools.fuzz.queries import DisorderedQuery
from tools.fuzz.session import Find, Session
from tools.postgres import Installation
from tools.server import Server, unstarted_server
from tools.stage import stage, workspace
from tools.system import HarnessError, note, run, run_main

_REPORT_SECONDS = 60
_DISORDERED_EVERY = 6
_OUTLINE = re.compile(r"(TABLE|INDEX ON) t \(|^CREATE (COLLATION|OR REPLACE)|^UPDATE pg_")

# A run in which one of these counts stays at zero has shown nothing about it.
ESSENTIALS = ("comparisons", "scans by pg_stride")
FEATURES = (
    "key cache hits",
    "pages skipped",
    "plans with Custom Scan (StrideDistinctScan)",
    "plans with Custom Scan (StrideLazyPartitionScan)",
)

_SETTINGS = {
    "autovacuum": "off",
    "max_parallel_workers_per_gather": 0,
    "max_parallel_maintenance_workers": 0,
    "synchronize_seqscans": "off",
    "statement_timeout": "60s",
    # Small enough that entries are evicted, and that scrambling it is quick.
    "pg_stride.cache_size": "256kB",
    "log_min_error_statement": "panic",
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pg", help="18, 18-assert or the path of a pg_config")
    parser.add_argument("--queries", type=int, default=50_000, help="stop after this many")
    parser.add_argument("--seed", type=int, help="the first table's; each next one adds 1")
    parser.add_argument("--variants", type=int, default=2, help="settings to try on each query")
    parser.add_argument("--finds", type=int, default=1, help="stop after this many differences")
    parser.add_argument("--locale", default=_usual_locale(), help="the database's default")
    parser.add_argument("--buffers", default="16MB", help="1MB makes scans read ahead from disk")
    parser.add_argument("--disordered", action="store_true", help="put every index out of order")
    parser.add_argument(
        "--require-features",
        action="store_true",
        help="fail unless the key cache, skipping, the DISTINCT scan and the lazy scan all ran",
    )
    arguments = parser.parse_args()
    seed = secrets.randbelow(10**9) if arguments.seed is None else arguments.seed
    settings = {**_SETTINGS, "shared_buffers": arguments.buffers}
    with unstarted_server(stage(postgres.get(arguments.pg)), settings) as server:
        server.initdb(f"--locale={arguments.locale}")
        server.start()
        return fuzz(
            server,
            seed,
            arguments.queries,
            arguments.variants,
            arguments.finds,
            arguments.disordered,
            ESSENTIALS + FEATURES if arguments.require_features else ESSENTIALS,
        )


def _usual_locale() -> str:
    """Most databases have a libc collation, which takes other code than C does."""
    return "en_US.utf8" if "en_US.utf8" in run("locale", "-a").stdout.split() else "C"


def fuzz(
    server: Server,
    first_seed: int,
    queries: int,
    variants: int,
    finds: int,
    disordered: bool,
    required: Sequence[str],
) -> int:
    """Return the exit status."""
    # Stock's VACUUM fails an assertion where it cannot find a leaf's parent by its key.
    can_disorder = not server.postgres.has_assertions
    if disordered and not can_disorder:
        raise HarnessError("--disordered needs a build without assertions")
    note(f"fuzzing {server.postgres.version} from seed {first_seed}")
    session = Session(server)
    if not session.can_scramble:
        note("the cache is not scrambled: only a build with assertions has the scrambler")
    counts = session.counts
    started = reported = time.monotonic()
    try:
        for seed in itertools.count(first_seed):
            is_disordered = disordered or (can_disorder and seed % _DISORDERED_EVERY == 0)
            if find := session.run(seed, variants, is_disordered):
                counts["differences"] += 1
                _report(session, session.shrink(find), server.postgres)
            if counts["queries"] >= queries or counts["differences"] >= finds:
                break
            if time.monotonic() > reported + _REPORT_SECONDS:
                reported = time.monotonic()
                note(f"{counts['queries']:,} queries, up to seed {seed}")
    except psycopg.Error as error:
        raise HarnessError(f"seed {seed} could not load or change its table: {error}") from error
    finally:
        for name, count in sorted({"differences": 0, **counts}.items()):
            print(f"{count:>12,} {name}")
        print(f"{time.monotonic() - started:>12,.0f} seconds")
    return exit_status(counts, required)


def exit_status(counts: Counter[str], required: Sequence[str]) -> int:
    if counts["differences"]:
        return 1
    missing = [name for name in required if not counts[name]]
    for name in missing:
        note(f"error: the run had no {name}")
    return int(bool(missing))


def _report(session: Session, find: Find, installation: Installation) -> None:
    path = workspace(installation) / f"fuzz-{find.seed}.sql"
    path.write_text("\n".join(session.script(find)) + "\n")
    outline = [statement for statement in find.setup if _OUTLINE.search(statement)]
    note(f"\nseed {find.seed}: {find.difference.problem}")
    for line in (*outline, *find.difference.query.statements()):
        note(f"  {line:.600};")
    note(f"  with {dict(find.difference.settings)}")
    flag = " --disordered" * isinstance(find.difference.query, DisorderedQuery)
    note(f"To reproduce: psql -f {path}, or make fuzz FUZZ='--seed={find.seed} --queries=1{flag}'")


if __name__ == "__main__":
    run_main(main)
